import os

import pytest

from archiver.collecting.run import Run
from tests.support.x_server import XServer


@pytest.fixture(autouse=True)
def no_real_service(monkeypatch, tmp_path):
    """A developer's own credentials and .env must not reach a test."""
    for name in list(os.environ):
        if name.startswith(("X_", "BLUESKY_", "MASTODON_", "KAFKA_")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def no_endless_run(monkeypatch):
    """A stream that never gets its posts fails its test, and does not hang it."""
    monkeypatch.setattr("archiver.collecting._FOR_EVER", 30)


@pytest.fixture
def serving(monkeypatch):
    """Starts a stand-in, and points the environment at it."""
    started = []

    def start(server):
        started.append(server.__enter__())
        for name, value in getattr(server, "env", {}).items():
            monkeypatch.setenv(name, value)
        return server

    yield start
    for server in started:
        server.__exit__()


@pytest.fixture
def x(serving):
    return serving(XServer())


@pytest.fixture
def waits(monkeypatch):
    """The waits that a collector asks for, which then take no time."""
    asked, wait = [], Run.wait

    def note(run, seconds):
        asked.extend([seconds] * (seconds > 0))
        wait(run, min(seconds, 0.001))

    monkeypatch.setattr(Run, "wait", note)
    return asked
