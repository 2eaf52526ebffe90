"""Fixtures that start the cloud's emulators on loopback, and point the clients at them with dummy credentials."""

import os
import secrets
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests

from tests.support.servers import until

PROJECT = "test-project"
OFFLINE = {
    "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy-secret", "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull, "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true", "DO_NOT_TRACK": "1",
}  # fmt: skip


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextmanager
def emulator(folder, program, *arguments, **env):
    """Yields its URL. The last argument is the option that takes its port."""
    port, programs = free_port(), Path(os.environ["ARCHIVE_TEST_EMULATORS"]) / "bin"
    with (folder / f"{program}.log").open("w") as log:
        process = subprocess.Popen(
            [programs / program, *arguments, str(port)],
            cwd=folder,
            env=os.environ | OFFLINE | env,
            stdout=log,
            stderr=log,
        )
    try:
        until(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None, (folder / f"{program}.log").read_text()
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    """The variables that lead to the emulators. They are also set in this process."""
    folder = tmp_path_factory.mktemp("cloud")
    shared = {"BQEMU_ENABLE_FORMAT_EXTENSIONS": "false", "BQEMU_GCS_LOCAL_ROOT": str(folder / "gcs/.cloudstorage")}
    with (
        emulator(folder, "gcp-storage-emulator", "-d", folder / "gcs", "start", "-H", "127.0.0.1", "--port") as gcs,
        emulator(folder, "moto_server", "-H", "127.0.0.1", "-p") as s3,
        emulator(
            folder, "bqemulator", "start", "--project", PROJECT, "--grpc-port", "0", "--rest-port", **shared
        ) as bq,
        pytest.MonkeyPatch.context() as patch,
    ):
        env = OFFLINE | {"STORAGE_EMULATOR_HOST": gcs, "AWS_ENDPOINT_URL": s3, "BIGQUERY_EMULATOR_HOST": bq}
        for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "ARCHIVE_BIGQUERY"))]:
            patch.delenv(name)
        for name, value in env.items():
            patch.setenv(name, value)
        yield env


def new_bucket(cloud, scheme):
    name = f"bucket-{secrets.token_hex(4)}"
    if scheme == "s3":
        requests.put(f"{cloud['AWS_ENDPOINT_URL']}/{name}").raise_for_status()
    else:
        requests.post(f"{cloud['STORAGE_EMULATOR_HOST']}/storage/v1/b", json={"name": name}).raise_for_status()
    return f"{scheme}://{name}"


def new_dataset(cloud):
    """A dataset's name, and the official client."""
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import bigquery

    endpoint = {"api_endpoint": cloud["BIGQUERY_EMULATOR_HOST"]}
    client = bigquery.Client(PROJECT, AnonymousCredentials(), client_options=endpoint)
    return client.create_dataset(f"set_{secrets.token_hex(4)}").dataset_id, client
