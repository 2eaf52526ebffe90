"""python -m benchmarks.collecting [SOURCE]... [--posts N]

Each collector reads from a stand-in on loopback, while loading runs beside it. The stand-in shares the machine.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import tempfile
import threading
import time
from itertools import count, cycle, islice

import orjson
import psutil
from websockets.frames import Frame, Opcode
from websockets.sync.server import serve

from archiver.raw.segment import outline
from benchmarks import dialects
from benchmarks.bench import Bench, table
from benchmarks.tweets import Stream
from tests.support.servers import Streamed
from tests.support.social_servers import MastodonServer
from tests.support.x_server import XServer

SAMPLE, BATCH = 5000, 25
STEADY_RATE, STEADY_POSTS = 250, 3000  # X's stream at its fastest, for 12 seconds
FIRST_ID = 1_800_000_000_000_000_000
MARK = b"1999999999999999999"


def x_line(tweet):
    (page,) = dialects.v2_pages([tweet])
    return {"data": page["data"][0], "includes": page["includes"]}


def jetstream_event(tweet):
    event = dialects.jetstream(tweet)
    return {**event, "commit": {**event["commit"], "rkey": tweet["id_str"]}}


def mastodon_status(tweet):
    return {
        **dialects.mastodon(tweet),
        "id": tweet["id_str"],
        "uri": f"https://social.example/statuses/{tweet['id_str']}",
    }


def messages(shape):
    """Without end, each with an id of its own. Generating whole posts would be slower than collecting them."""
    tweets = ({**tweet, "id": int(MARK), "id_str": MARK.decode()} for tweet in Stream(SAMPLE))
    templates = [orjson.dumps(shape(tweet)).split(MARK) for tweet in tweets]
    return ((b"%d" % number).join(parts) for number, parts in zip(count(FIRST_ID), cycle(templates)))


@contextlib.contextmanager
def stdin(chunks):
    def write():
        with open(writing, "wb") as pipe:  # noqa: PTH123
            for chunk in chunks:
                pipe.write(chunk)
                pipe.flush()

    reading, writing = os.pipe()
    threading.Thread(target=write, daemon=True).start()
    yield [], {"stdin": reading}
    os.close(reading)


@contextlib.contextmanager
def stream(chunks):
    with XServer() as x:
        x.connections = [Streamed(chunks)]
        yield ["rain"], {"env": os.environ | x.env}


@contextlib.contextmanager
def bluesky(chunks):
    def send(connection):
        for chunk in chunks:
            connection.socket.sendall(chunk)
        list(connection)

    with serve(send, "127.0.0.1", 0, ping_interval=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield ["--url", f"ws://127.0.0.1:{server.socket.getsockname()[1]}"], {}


@contextlib.contextmanager
def mastodon(chunks):
    with MastodonServer() as server:
        server.connections["rain"] = [Streamed(chunks)]
        yield ["rain", "--stream"], {"env": os.environ | server.env}


# Each source's stand-in, the shape of its messages, and how one goes on the wire.
SOURCES = {
    "stdin": (stdin, lambda tweet: tweet, lambda message: message + b"\n"),
    "stream": (stream, x_line, lambda message: message + b"\r\n"),
    "bluesky": (bluesky, jetstream_event, lambda message: Frame(Opcode.TEXT, message).serialize(mask=False)),
    "mastodon": (mastodon, mastodon_status, lambda message: b"event: update\ndata: %s\n\n" % message),
}


@contextlib.contextmanager
def collector(bench, name, posts, pace=lambda chunks: chunks):
    serving, shape, wire = SOURCES[name]
    source = map(wire, islice(messages(shape), posts))
    bench.clear(name)
    with serving(pace(iter(lambda: b"".join(islice(source, BATCH)), b""))) as (arguments, options):
        limit = [] if name == "stdin" else ["--max-posts", posts]
        command = [str(part) for part in bench.command(name, "collect", name, *arguments, *limit, "--json")]
        with psutil.Popen(command, stdout=subprocess.PIPE, **options) as process:
            yield process
            report = orjson.loads(process.stdout.read())
    if report["new_posts"] != posts:
        raise SystemExit(f"{name} was sent {posts:,} posts, and reported {report}")


def flat_out(bench, name):
    """Bytes a message; posts a second into raw/ and into MongoDB; the collector's memory in each half of the run."""
    memory = []
    with collector(bench, name, bench.posts) as process:
        while process.poll() is None:
            memory.append((time.time(), process.memory_info().rss / 1e6))
            time.sleep(0.1)
        loaded = time.time()
    raw, notes, stored = bench.archive(name).raw, [], 0
    for source in raw.sources():
        with raw.open(source.segments[0]) as file:
            notes += [frame.note for frame in outline(file).frames]
            stored = os.fstat(file.fileno()).st_mtime
    start = notes[0]["received"] / 1000
    middle = (start + stored) / 2
    halves = [max(size for at, size in memory if low < at <= high) for low, high in ((0, middle), (middle, stored))]
    size = sum(note["length"] for note in notes) / bench.posts
    return size, bench.posts / (stored - start), bench.posts / (loaded - start), *halves


def latency(bench, name):
    """The median and the longest time from a post's sending to its being in `posts`, at a steady rate."""
    sent, waits, posts = [], [], bench.client[name].posts

    def pace(chunks):
        while "posts" not in bench.client[name].list_collection_names():  # the collector is still starting
            time.sleep(0.05)
        start = time.time()
        for number, chunk in enumerate(chunks):
            time.sleep(max(0, start + number * BATCH / STEADY_RATE - time.time()))
            sent.append(time.time())
            yield chunk

    with collector(bench, name, STEADY_POSTS, pace):
        while len(waits) < STEADY_POSTS // BATCH:
            time.sleep(0.05)
            arrived = posts.count_documents({}) // BATCH
            waits += [time.time() - at for at in sent[len(waits) : arrived]]
    return statistics.median(waits), max(waits)


def collectors(bench, names=SOURCES):
    def row(name):
        figures = *flat_out(bench, name), *latency(bench, name)
        bench.clear(name)
        return f"`collect {name}`", *figures

    header = ["", "bytes a post", "posts/s into raw/", "posts/s loaded", "MB, first half", "MB, second half"]
    header += [f"{kind} wait at {STEADY_RATE}/s, s" for kind in ("median", "longest")]
    table(f"Collecting {bench.posts:,} posts", header, map(row, names))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sources", nargs="*", help=f"any of {', '.join(SOURCES)}; default: all")
    parser.add_argument("--posts", type=int, default=1_000_000, help="how many each collector is sent")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(scratch, arguments.posts, None, 1)
        try:
            collectors(bench, arguments.sources or SOURCES)
        finally:
            bench.server.stop()
