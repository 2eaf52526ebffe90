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

import psutil
from pymongo import MongoClient

from archiver import Archive
from archiver.mongo.access import DATABASE
from archiver.mongo.server import Server
from archiver.progress import LOGGED
from benchmarks import tweets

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
    megabytes: float  # the largest of its processes, at its peak


class Bench:
    def __init__(self, folder, posts, file, repeats):
        self.folder, self.posts, self.file, self.repeats = Path(folder).absolute(), posts, file, repeats
        self.folder.mkdir(parents=True, exist_ok=True)
        self.server = Server(self.folder / "db")
        self._uri = self.server.start(LOGGED, keep=True)
        self.client = MongoClient(self._uri)

    def uri(self, name):
        return self._uri.replace(f"/{DATABASE}", f"/{name}")

    def archive(self, name):
        return Archive(self.folder / name, self.uri(name))

    def command(self, name, *arguments):
        return [sys.executable, "-m", "archiver", "--dir", self.folder / name, "--mongo", self.uri(name), *arguments]

    def clear(self, name):
        """Drop it, and wait until the server has written all that earlier runs left it."""
        self.client.drop_database(name)
        shutil.rmtree(self.folder / name, ignore_errors=True)
        self.settle()

    def settle(self):
        self.client.admin.command("fsync")

    def generated(self, name, records):
        """An input file, made once."""
        path = self.folder / f"{name}.jsonl"
        if not path.exists():
            tweets.write(path.with_suffix(".part"), records()).rename(path)
        return path

    def input(self, posts=None):
        posts = posts or self.posts
        return Path(self.file) if self.file else self.generated(f"stream-{posts}", lambda: tweets.Stream(posts))

    @cached_property
    def loaded(self):
        """The name of an archive that holds the input."""
        name = f"held{self.posts}"
        measure(self.command(name, "import", self.input()))
        self.settle()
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
                peak.append(max(each.memory_info().rss for each in [process, *process.children(recursive=True)]))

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
