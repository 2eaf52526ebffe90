"""There is no Docker engine here. Compose checks the file, and what its containers would run is run directly."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from pymongo import MongoClient
from pymongo.errors import OperationFailure

from archiver import Archive
from archiver.mongo import install
from archiver.progress import LOGGED
from tests.support.commands import command, run
from tests.support.emulators import free_port, is_listening
from tests.support.invented import ids, post_id, save, tweet
from tests.support.servers import until

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[1]
SECRETS = {
    name: f"dummy-{name.lower()}"
    for name in ("MONGO_ROOT_PASSWORD", "MONGO_WRITER_PASSWORD", "MONGO_ANALYST_PASSWORD", "ARCHIVE_TOKEN")
}


def compose(env, *options):
    program = Path(os.environ["ARCHIVE_TEST_COMPOSE"]) / "bin/docker-compose"
    line = [program, "--env-file", os.devnull, *options, "config", "--format", "json"]
    return subprocess.run(line, cwd=ROOT, env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    return json.loads(compose(SECRETS, "--profile", "*").stdout)["services"]


@contextmanager
def started(line, **options):
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.fixture
def mongo(services, tmp_path, mongosh_home):
    """A mongod that is set up as the image does it. Yields a function that gives a user's URI."""
    port, env = free_port(), os.environ | services["mongo"]["environment"]
    (tmp_path / "data").mkdir()
    server = [install.mongod(LOGGED), "--auth", "--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket"]

    def uri(user, database="tweet_archive"):
        return f"mongodb://{user}:{SECRETS[f'MONGO_{user.upper()}_PASSWORD']}@127.0.0.1:{port}/{database}"

    with started([*server, *services["mongo"]["command"], "--dbpath", tmp_path / "data"], env=env):
        until(lambda: is_listening(port))
        with MongoClient("127.0.0.1", port) as client:
            client.admin.command("createUser", "root", pwd=SECRETS["MONGO_ROOT_PASSWORD"], roles=["root"])
        subprocess.run(["mongosh", "--quiet", uri("root", "admin"), *ROOT.glob("mongo-init/*.js")], env=env, check=True)
        check = [word.replace("mongo/", f"127.0.0.1:{port}/") for word in services["mongo"]["healthcheck"]["test"][1:]]
        assert subprocess.run(check, env=env).returncode == 0
        assert subprocess.run(check, env=env | {"MONGO_ANALYST_PASSWORD": "wrong"}).returncode != 0
        yield uri


def test_every_service_is_checked_and_listens_only_on_loopback(services):
    assert json.loads(compose(SECRETS).stdout)["services"].keys() == {"mongo", "scheduler", "dashboard"}
    assert services.keys() == {"mongo", "scheduler", "dashboard", "postgres", "kafka"}
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or (volume["read_only"] and Path(volume["source"]).exists())


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    done = compose({key: value for key, value in SECRETS.items() if key != name})
    assert done.returncode != 0
    assert name in done.stderr


def test_the_writer_does_everything_and_the_analyst_only_reads(mongo, tmp_path):
    with Archive(tmp_path / "a", mongo("writer")) as writer, Archive(tmp_path / "a", mongo("analyst")) as analyst:
        run(writer, "import", save(tmp_path / "a.jsonl", tweet(1, "a wonderful day"), tweet(2)))
        for stage in ("$limit", "$skip"):  # a view is made, then changed
            (writer.folder / "queries/mine.json").write_text(json.dumps([{stage: 2}]))
            writer.publish_views()
        assert list(analyst.database()["mine"].find()) == []
        for arguments in (["rebuild"], ["erase", "--yes", post_id(2)], ["query", "sentiment"], ["verify"]):
            run(writer, *arguments)
        assert "positive" in run(analyst, "query", "scored-posts", "--format", "csv").stdout
        run(analyst, "status")
        run(analyst, "export", "ids", tmp_path / "ids.txt")
        assert (tmp_path / "ids.txt").read_text().split() == [post_id(1)]
        assert "does not allow" in run(analyst, "rebuild", status=1).stderr
        assert ids(analyst) == [post_id(1)]
        with pytest.raises(OperationFailure, match="not authorized"):
            writer.database().client["other"]["things"].insert_one({})


def test_the_scheduler_and_the_dashboard_become_healthy_on_an_empty_volume(mongo, services, tmp_path):
    archive, port = Archive(tmp_path / "volume", mongo("writer")), str(free_port())
    archive.folder.mkdir()
    shutil.copy(services["scheduler"]["volumes"][1]["source"], archive.folder / "archive.toml")
    env = os.environ | SECRETS | {"ARCHIVE_DIR": str(archive.folder)}

    def here(words):
        swaps = {"0.0.0.0": "127.0.0.1", "python": sys.executable}
        return [swaps.get(word, word).replace("8000", port).replace("$$", "$") for word in words]

    def is_healthy(name):
        kind, *words = here(services[name]["healthcheck"]["test"])
        return subprocess.run(words, shell=kind == "CMD-SHELL", env=env, capture_output=True).returncode == 0

    assert not is_healthy("scheduler")
    with started(command(archive, *services["scheduler"]["command"]), env=env):
        until(lambda: is_healthy("scheduler"))
        with started(command(archive, *here(services["dashboard"]["command"])), env=env):
            until(lambda: is_healthy("dashboard"))
            run(archive, "run")
    assert not is_healthy("scheduler")
    assert {path.name for path in (archive.folder / "exports").iterdir()} == {"posts.parquet", "report.html"}
