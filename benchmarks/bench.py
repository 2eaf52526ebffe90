"""What the benchmarks share: one server, a scratch folder, peers, and a way to time a whole process."""

import contextlib
import shutil
import subprocess
import sys
import threading
import time
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import orjson
import psutil
from pymongo import MongoClient

from archiver import Archive
from archiver.mongo.access import DATABASE
from archiver.mongo.server import Server
from archiver.progress import LOGGED
from archiver.zstd import zstd
from benchmarks import real, tweets

HELD = "held"  # how the names start of the archives that have an embedded server of their own, as a user's has
LARGEST_PLAIN = 1_000_000  # posts. A larger input is compressed, to save the disk.

FETCH_TOOLS = """
import asyncio, os, sys
from rattler import VirtualPackage, install, solve
async def main():
    await install(await solve(["conda-forge"], ["mongo-tools"], virtual_packages=VirtualPackage.detect()), sys.argv[1], show_progress=False)
asyncio.run(main())
os._exit(0)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the largest of its processes but for mongod, at its peak


class Bench:
    def __init__(self, folder, posts, file, repeats, only=""):
        self.folder, self.posts, self.file, self.repeats = Path(folder).absolute(), posts, file, repeats
        self.only = only
        self.folder.mkdir(parents=True, exist_ok=True)
        self.server = Server(self.folder / "db")
        self._uri = self.server.start(LOGGED, keep=True)
        self.client = MongoClient(self._uri)

    def uri(self, name):
        return self._uri.replace(f"/{DATABASE}", f"/{name}")

    def archive(self, name):
        return Archive(self.folder / name, None if name.startswith(HELD) else self.uri(name))

    def command(self, name, *arguments):
        server = [] if name.startswith(HELD) else ["--mongo", self.uri(name)]
        return [sys.executable, "-m", "archiver", "--dir", self.folder / name, *server, *arguments]

    def clear(self, name):
        """Drop it, and wait until the server has written all that earlier runs left it."""
        Server(self.folder / name / "db").stop()
        self.client.drop_database(name)
        shutil.rmtree(self.folder / name, ignore_errors=True)
        self.settle()

    def settle(self):
        self.client.admin.command("fsync")

    def stop(self):
        for folder in (self.server.folder, *self.folder.glob(f"{HELD}*/db")):
            Server(folder).stop()

    def generated(self, name, records):
        """An input file of these records, made once."""
        return self._written(f"{name}.jsonl", lambda: (orjson.dumps(record) + b"\n" for record in records()))

    def input(self, posts=None):
        """Generated tweets or, if a file was given, its tweets, repeated under new ids."""
        posts = posts or self.posts
        name = f"{self._kind}-{posts}.jsonl{'.zst' if posts > LARGEST_PLAIN else ''}"
        if self.file:
            return self._written(name, lambda: real.repeated(Path(self.file), posts))
        return self._written(name, lambda: (orjson.dumps(tweet) + b"\n" for tweet in tweets.Stream(posts)))

    @property
    def _kind(self):
        return Path(self.file).stem if self.file else "stream"

    def _written(self, name, lines):
        path, draft = self.folder / name, self.folder / f"{name}.part"
        if not path.exists():
            with zstd.open(draft, "wb", level=1) if name.endswith(".zst") else draft.open("wb") as file:
                file.writelines(lines())
            draft.rename(path)
        return path

    @cached_property
    def loaded(self):
        """The name of an archive that holds the input."""
        name = f"{HELD}-{self._kind}-{self.posts}"
        is_new = not (self.folder / name).exists()
        run = measure(self.command(name, "import", self.input()))
        if is_new:
            print(f"\nImporting {self.posts:,} tweets took {run.seconds:,.1f} s and {run.megabytes:,.0f} MB.")
        with self.archive(name) as archive:
            archive.server.start(LOGGED, keep=True)
            archive.database().client.admin.command("fsync")
        return name

    def tool(self, name):
        if not shutil.which(name) and not (self.folder / "tools").exists():
            subprocess.run([sys.executable, "-c", FETCH_TOOLS, self.folder / "tools"], check=True)
        return shutil.which(name) or self.folder / "tools" / "bin" / name

    def twarc(self):
        """twarc-csv needs older libraries, and so an environment of its own."""
        home = self.folder / "twarc"
        if not (home / "bin" / "twarc2").exists():
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            subprocess.run(
                [home / "bin" / "pip", "install", "-q", "twarc-csv", "pandas<2.2", "setuptools<80"], check=True
            )
        return home / "bin" / "twarc2"

    def median(self, once):
        return sorted(once() for _ in range(self.repeats))[self.repeats // 2]


def measure(command):
    start = time.perf_counter()
    process = psutil.Popen([str(part) for part in command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    peak, ended = [0], threading.Event()

    def watch():
        while not ended.wait(0.1):
            with contextlib.suppress(psutil.Error):
                ours = [each for each in (process, *process.children(recursive=True)) if each.name() != "mongod"]
                peak.append(max(each.memory_info().rss for each in ours))

    threading.Thread(target=watch, daemon=True).start()
    said = process.communicate()[1]
    seconds = time.perf_counter() - start
    ended.set()
    if process.returncode:
        raise SystemExit(f"{command[0]} failed: {said.decode()}")
    return Run(seconds, max(peak) / 1e6)


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|---{'|---:' * (len(header) - 1)}|", flush=True)
    for row in rows:
        cells = (
            f"{cell:,.{2 if cell < 10 else 1 if cell < 100 else 0}f}" if isinstance(cell, float) else str(cell)
            for cell in row
        )
        print(f"| {' | '.join(cells)} |", flush=True)
