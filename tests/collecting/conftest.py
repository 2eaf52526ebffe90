import os
import socket

import pytest

from archiver.collecting.run import Run
from tests.support.collectors import Nowhere, loopback_only
from tests.support.social_servers import BlueskyApi, MastodonServer
from tests.support.x_server import XServer


@pytest.fixture(scope="session")
def nowhere():
    with Nowhere() as server:
        yield server


@pytest.fixture(autouse=True)
def no_real_service(monkeypatch, tmp_path, nowhere):
    """A developer's own credentials and .env must not reach a test, nor a test any host but this one.

    The settings also hold for a collector in a process of its own.
    """
    for name in list(os.environ):
        if name.startswith(("X_", "BLUESKY_", "MASTODON_", "KAFKA_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in nowhere.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(socket, "getaddrinfo", loopback_only(socket.getaddrinfo))
    monkeypatch.chdir(tmp_path)
    nowhere.requests.clear()
    yield
    assert not nowhere.requests, "the test called a service that it had not started"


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
def mastodon(serving):
    return serving(MastodonServer())


@pytest.fixture
def bluesky_api(serving):
    return serving(BlueskyApi())


@pytest.fixture
def waits(monkeypatch):
    """The waits that a collector asks for, which then take no time."""
    asked, wait = [], Run.wait

    def note(run, seconds):
        asked.extend([seconds] * (seconds > 0))
        wait(run, min(seconds, 0.001))

    monkeypatch.setattr(Run, "wait", note)
    return asked
