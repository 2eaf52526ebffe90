"""Running a collector, and reading what it stored."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from archiver.collecting import collect
from archiver.raw.recorder import messages_in
from tests.support.commands import command
from tests.support.servers import Answer, StandIn


class Nowhere(StandIn):
    """Stands in for each service that a test has not started."""

    def __init__(self):
        super().__init__()
        self.env = dict.fromkeys(("X_API_URL", "BLUESKY_API_URL", "MASTODON_URL"), self.url)
        self.env["BLUESKY_JETSTREAM_URL"] = self.url.replace("http", "ws")

    def answer(self, request):
        return Answer({}, 404)


def loopback_only(getaddrinfo):
    """The same function, failing the test before it looks up any other host."""

    def guarded(host, *arguments, **options):
        assert host in ("127.0.0.1", "localhost", "::1"), f"a test tried to reach {host}"
        return getaddrinfo(host, *arguments, **options)

    return guarded


def stored(archive):
    """Every message in raw/, in order."""
    frames = [frame for source in archive.raw.sources() for frame in archive.raw.content(source.segments[0])]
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
