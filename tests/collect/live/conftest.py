import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from archiver.collect.live.run import Run
from archiver.collecting import collect
from archiver.raw.recorder import messages_in
from tests.collect.live.x_server import XServer
from tests.conftest import command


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


def stored(archive):
    """Every message in raw/, in order."""
    frames = [frame for source in archive.raw.sources() for frame in archive.raw.content(source.segment)]
    return [message for note, data in frames for message in messages_in(data, note)]


def gaps(archive):
    return list(archive.query("gaps"))


@contextmanager
def collecting(archive, *arguments, **options):
    """A collector in a thread, which is stopped in order at the end. Yields its future."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(collect, archive, *arguments, stop=stop, **options)
        try:
            yield running
        finally:
            stop.set()
        running.result()


@contextmanager
def started(archive, *arguments, **options):
    """The real command in a process of its own, which is killed at the end if it still runs."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command(archive, "collect", *arguments), **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()
