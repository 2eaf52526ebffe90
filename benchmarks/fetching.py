"""`fetch media` against hosts on loopback: its rate beside what politeness allows, and its memory."""

import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from archiver.fetching import DELAY
from benchmarks.bench import measure, table

LATENCY = 0.1
MEGABYTE = 10**6


class _Host(BaseHTTPRequestHandler):
    """/SIZE/NAME is a video of that many bytes, unlike any other."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.times.append(time.perf_counter())
        time.sleep(self.server.latency)
        size, start = int(self.path.split("/")[1]), b"\0\0\0\x10ftypisom" + self.path.encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(start) + size))
        self.end_headers()
        self.wfile.write(start)
        for sent in range(0, size, MEGABYTE):
            self.wfile.write(bytes(min(MEGABYTE, size - sent)))


@contextmanager
def _hosts(count, latency):
    """Their addresses, and the times at which any of them was asked."""
    times = []
    with ExitStack() as stack:
        servers = [stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Host)) for _ in range(count)]
        for server in servers:
            server.latency, server.times = latency, times
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(server.shutdown)
        yield [f"http://127.0.0.1:{server.server_port}" for server in servers], times


def _fetch(bench, hosts, files, size, latency=LATENCY, delay=DELAY):
    """The whole command's run, and the rate of its requests from the first to the end of the last one's turn."""
    with _hosts(hosts, latency) as (addresses, times):
        posts = (
            {
                "id_str": str(10**18 + number),
                "created_at": "Fri Sep 08 04:16:00 +0000 2023",
                "text": "A picture",
                "user": {"id_str": "7", "screen_name": "example"},
                "entities": {"media": [{"media_url": f"{addresses[number % hosts]}/{size}/{number}"}]},
            }
            for number in range(files)
        )
        bench.clear("fetching")
        (bench.folder / "fetching.jsonl").unlink(missing_ok=True)  # the ports are new each time
        measure(bench.command("fetching", "import", bench.generated("fetching", lambda: posts)))
        run = measure(bench.command("fetching", "fetch", "media", "--allow-host", "127.0.0.1", "--delay", delay))
    if (held := sum(1 for _ in (bench.folder / "fetching/raw/media").glob("*/*"))) != files:
        raise SystemExit(f"{held:,} of {files:,} files were kept.")
    bench.clear("fetching")
    return run, files / (max(times) - min(times) + max(delay, latency))


def rate_and_memory(bench):
    """At the default --posts, that is 30 seconds of requests for each rate, 100,000 files and a video of 1 GB."""
    scale = bench.posts / 100_000

    def rates():
        for hosts in (1, 50):
            files, allowed = hosts * max(4, round(120 * scale)), hosts / DELAY
            run, rate = _fetch(bench, hosts, files, 20_000)
            yield hosts, f"{files:,}", allowed, rate, f"{rate / allowed:.0%}", f"{files / run.seconds / allowed:.0%}"

    def memory():
        for files, size in ((bench.posts // 10, 1000), (bench.posts, 1000), (1, round(1000 * MEGABYTE * scale))):
            run, _ = _fetch(bench, min(50, files), files, size, delay=0)
            yield f"{files:,}", f"{size:,}", run.seconds, run.megabytes

    header = ("Hosts", "Files", "Allowed a second", "Requests a second", "Share", "Share, with starting and ending")
    table("Fetching from hosts that answer in 100 ms", header, rates())
    table("Fetching with no delay", ("Files", "Bytes each", "Seconds", "Peak MB"), memory())
