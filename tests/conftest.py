"""Every test that needs MongoDB gets a database of its own on one real embedded server."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from pymongo import MongoClient

from archiver import Archive
from archiver.mongo import install
from archiver.mongo.access import DATABASE
from archiver.mongo.server import Server
from archiver.progress import LOGGED
from archiver.query import engines
from archiver.query.engines import duckdb
from tests.support.collectors import Nowhere

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# A shell's background job starts with Ctrl-C ignored, and would pass that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

for _name in ("ARCHIVE_DIR", "ARCHIVE_MONGO_URI", "ARCHIVE_PSEUDONYM_KEY"):
    os.environ.pop(_name, None)


@pytest.fixture(scope="session", autouse=True)
def no_default_service():
    """No collector that a test starts, even from an example in the docs, gets to a service's real address."""
    with Nowhere() as nowhere, pytest.MonkeyPatch.context() as patch:
        for name, value in nowhere.env.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def server_uri(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server") / "db")
    uri = server.start(LOGGED)
    with MongoClient(uri) as client:  # while it is connected, the server is not idle
        client.admin.command("ping")
        yield uri
    server.stop()


def archives(server_uri, folder):
    """Yields a function that makes a new archive, and afterwards drops the databases of all that it made."""
    made = []

    def make():
        name = f"test_{secrets.token_hex(6)}"
        made.append((name, Archive(folder / f"archive-{len(made)}", server_uri.replace(f"/{DATABASE}", f"/{name}"))))
        return made[-1][1]

    yield make
    with MongoClient(server_uri) as client:
        for name, archive in made:
            archive.close()
            client.drop_database(name)


@pytest.fixture
def new_archive(server_uri, tmp_path):
    yield from archives(server_uri, tmp_path)


@pytest.fixture(scope="module")
def new_module_archive(server_uri, tmp_path_factory):
    yield from archives(server_uri, tmp_path_factory.mktemp("module"))


@pytest.fixture
def archive(new_archive):
    """An archive that does not exist on disk until something is written to it."""
    return new_archive()


@pytest.fixture(params=["MongoDB", "mirror"])
def each_way(request, monkeypatch):
    """Runs the test again as on a large archive: from the mirror, in many batches."""
    monkeypatch.setattr(engines, "FEW", 1 if request.param == "mirror" else 10**9)
    monkeypatch.setattr(duckdb, "BATCH", 3)


@pytest.fixture
def embedded(tmp_path):
    """An archive with an embedded server of its own."""
    with Archive(tmp_path / "embedded") as archive:
        yield archive
    archive.server.stop()


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("ARCHIVE_CORPUS"):
        pytest.skip("ARCHIVE_CORPUS names no folder of real files")
    return Path(os.environ["ARCHIVE_CORPUS"])


@pytest.fixture(scope="session")
def postgres_uri():
    """A real PostgreSQL on loopback, for heavy tests. It refuses to run as root."""
    as_user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        if as_user:
            shutil.chown(folder, "nobody")

        def pg(*arguments):
            subprocess.run(
                [*arguments, "-D", f"{folder}/data"], check=True, cwd=folder, stdout=subprocess.DEVNULL, **as_user
            )

        pg("initdb", "-A", "trust", "-E", "UTF8", "-U", "postgres", "--no-sync", "--locale=C")
        pg("pg_ctl", "start", "-w", "-l", f"{folder}/log", "-o", f"-p {port} -h 127.0.0.1 -k {folder}")
        yield f"postgresql://postgres@127.0.0.1:{port}/postgres"
        pg("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture
def mongosh_home(tmp_path, monkeypatch):
    """A home folder in which mongosh makes no outside request."""
    config = tmp_path / "home" / ".mongodb" / "mongosh" / "config"
    config.parent.mkdir(parents=True)
    config.write_text('{"enableTelemetry": false, "updateURL": "", "snippetIndexSourceURLs": ""}')
    monkeypatch.setenv("ARCHIVE_CACHE_DIR", str(install.mongod(LOGGED).parents[2]))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
