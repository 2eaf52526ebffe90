"""The embedded server: one mongod per archive, on loopback, started on demand and shared."""

import fcntl
import os
import platform
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from archiver.durable import abandoned, locked, replacing
from archiver.errors import ArchiveError, UsageError
from archiver.mongo import access
from archiver.mongo.install import WAY_OUT, mongod
from archiver.post import Json
from archiver.progress import Progress
from archiver.settings import machine_memory

_START_SECONDS = 300  # recovery after a crash can be slow
_IDLE_SECONDS = 120

# Processes that outlive this one. Holding them keeps Python from warning that they still run.
_detached: list["subprocess.Popen[bytes]"] = []


class Server:
    """The mongod whose files are in this folder, which is an archive's db/."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.start_lock = self.folder / "start.lock"  # held to start or stop the server
        self.last_used = self.folder / "last-used"  # its time is that of the last use
        self.keep_running = self.folder / "keep-running"  # exists while the server must not stop when idle
        self.shared = self.folder / "shared"  # exists once a user has been given a URI
        self._alive = self.folder / "alive.lock"  # held by mongod itself, so it is free exactly when mongod is gone
        self._log = self.folder / "mongod.log"

    def start(self, progress: Progress, *, keep: bool = False) -> str:
        """Make sure that the server runs, and return its URI. Unless kept, it stops when it has been idle."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with locked(self.start_lock):
            self.last_used.touch()
            settings, process = self.settings(), None
            if self.is_running() and self._was_moved(settings):
                self.halt(signal.SIGKILL)  # it can no longer find its files, so it cannot stop in order
            elif self.is_running() and "owner_password" not in settings:
                self.halt()  # version 0.1.0 started it, and its watchdog knows nothing of the owner
            if not self.is_running():
                self.keep_running.unlink(missing_ok=True)
                settings, process = self._launch(settings, mongod(progress))
            self._wait(settings["port"], process)
            if not settings.get("has_owner"):
                access.create_users(settings)
                self._save(settings | {"has_owner": True})
            if keep:
                self.keep_running.touch()
            self.last_used.touch()
        return access.uri(settings)

    def uri_for_people(self) -> str:
        """With it, people can read everything and keep collections of their own, but cannot alter ours."""
        self.shared.touch()
        return access.uri(self.settings(), access.PERSON)

    def stop(self) -> bool:
        """Stop the server. False if it was not running."""
        if not self.folder.exists():
            return False
        with locked(self.start_lock):
            self.keep_running.unlink(missing_ok=True)
            return self.halt()

    def restart(self, progress: Progress) -> None:
        keep = self.keep_running.exists()
        self.stop()
        self.start(progress, keep=keep)

    def serves(self, address: str) -> bool:
        """Whether the server that gave out this URI is still up."""
        settings = self.settings()
        return "owner_password" in settings and access.uri(settings) == address and self.is_running()

    def is_running(self) -> bool:
        # Checking takes alive.lock for a moment. The folder's lock keeps two processes that check at once from taking
        # each other for the server. No file is made, since the watchdog checks while the folder may be being deleted.
        with locked(self.folder, create=False), abandoned(self._alive) as free:
            return self._alive.exists() and not free

    def settings(self) -> Json:
        """The data folder's name, the port and the passwords. They are empty before the first start."""
        try:
            settings: Json = orjson.loads((self.folder / "server.json").read_bytes())
        except (FileNotFoundError, orjson.JSONDecodeError):
            return {}
        return settings if isinstance(settings, dict) and settings.keys() >= {"data", "password", "port"} else {}

    def halt(self, how: signal.Signals = signal.SIGTERM) -> bool:
        """Stop the server. The caller holds `start_lock`."""
        if not self.is_running():
            return False
        deadline, is_signalled = time.monotonic() + _START_SECONDS, False
        while self.is_running():
            with suppress(OSError, ValueError, KeyError):  # mongod writes its id a moment after it starts
                if not is_signalled:
                    os.kill(int((self.folder / self.settings()["data"] / "mongod.lock").read_text()), how)
                    is_signalled = True
            if time.monotonic() > deadline:
                raise ArchiveError(f"MongoDB did not stop. Its log is {self._log}.")
            time.sleep(0.02)
        return True

    def _was_moved(self, settings: Json) -> bool:
        """Whether the path by which the running server knows its folder no longer leads there."""
        known_as = Path(settings.get("folder", ""))
        return not known_as.exists() or not known_as.samefile(self.folder)

    def _save(self, settings: Json) -> None:
        with replacing(self.folder / "server.json") as draft:
            draft.chmod(0o600)
            draft.write_bytes(orjson.dumps(settings))

    def _launch(self, settings: Json, binary: Path) -> tuple[Json, "subprocess.Popen[bytes]"]:
        idle_seconds = _idle_seconds()
        if not settings and any(self.folder.glob("data-*/*")):
            # Starting afresh would leave those files, with their posts, where `erase` does not reach them.
            raise ArchiveError(f"MongoDB's passwords are lost, because server.json cannot be read. {self._way_out()}")
        if not settings or not (self.folder / settings["data"]).is_dir():
            # A new name, so that a server whose db/ was deleted under it cannot write among the new files.
            settings = {"data": f"data-{secrets.token_hex(4)}", "password": access.new_password(), "port": 0}
            (self.folder / settings["data"]).mkdir()
        settings |= {"port": _free_port(settings["port"]), "folder": str(self.folder)}
        settings.setdefault("owner_password", access.new_password())
        self._save(settings)
        (self.folder / settings["data"] / "mongod.lock").write_bytes(b"")
        with self._alive.open("w") as alive, self._log.open("w") as log:
            fcntl.flock(alive, fcntl.LOCK_EX)
            command = [str(binary), *_options(self.folder / settings["data"], settings["port"])]
            process = _detach(command, stdout=log, stderr=log, pass_fds=[alive.fileno()], env=_environment())
        watchdog = [sys.executable, "-P", "-m", "archiver.mongo.watchdog"]
        _detach([*watchdog, str(self.folder), str(process.pid), str(idle_seconds)])
        return settings, process

    def _wait(self, port: int, process: "subprocess.Popen[bytes] | None") -> None:
        deadline = time.monotonic() + _START_SECONDS
        while (process.poll() is None if process else self.is_running()) and time.monotonic() < deadline:
            # Another program may have taken the port, so the log must say that it is our server that listens.
            if not process or b"Waiting for connections" in self._log.read_bytes():
                with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=5):
                    return
            time.sleep(0.01)
        raise ArchiveError(f"MongoDB did not start: {self._why(process)}. Its log is {self._log}. {self._way_out()}")

    def _way_out(self) -> str:
        return f"The posts are safe in raw/: delete {self.folder} and run `archive load`. {WAY_OUT}"

    def _why(self, process: "subprocess.Popen[bytes] | None") -> str:
        if process and process.returncode == -signal.SIGILL:
            return "this processor lacks instructions that it needs (AVX on x86)"
        lines = self._log.read_text(errors="replace").splitlines() if self._log.exists() else []
        for line in lines:
            if '"s":"F"' in line or '"s":"E"' in line:
                with suppress(ValueError, KeyError):
                    entry = orjson.loads(line)
                    return f"{entry['msg']} {entry.get('attr', '')}"[:300]
        return lines[-1][:300] if lines else "it gave no reason"


def _idle_seconds() -> float:
    """Read here and not by the watchdog, whose errors no one would see."""
    given = os.environ.get("ARCHIVE_IDLE_SECONDS", "").strip() or str(_IDLE_SECONDS)
    try:
        return float(given)
    except ValueError:
        raise UsageError(f"ARCHIVE_IDLE_SECONDS must be a number of seconds, such as 600, not {given!r}.") from None


def _options(data: Path, port: int) -> list[str]:
    memory = machine_memory() / (1 << 30)  # in gigabytes
    working = int(max(0.1, min(memory / 24, 1)) * (1 << 30))  # for a query to group or sort in, before it uses the disk
    return [
        f"--dbpath={data}",
        f"--port={port}",
        "--bind_ip=127.0.0.1",
        "--nounixsocket",
        "--auth",
        "--quiet",
        "--slowms=2000000000",  # a slow query's log line would quote posts
        f"--wiredTigerCacheSizeGB={max(0.25, min(memory / 4, 8)):.2f}",
        # A load dirties pages faster than the defaults expect, and pages that are written early are written again.
        "--wiredTigerEngineConfigString=eviction_dirty_target=25,eviction_dirty_trigger=50,"
        "eviction_updates_target=20,eviction_updates_trigger=45,"
        "log=(prealloc=false,file_max=16MB)",  # a journal file takes all its room at once, however small the archive
        "--wiredTigerJournalCompressor=none",
        "--setParameter=internalInsertMaxBatchSize=500",
        "--setParameter=internalQueryFrameworkControl=forceClassicEngine",  # groups posts twice as fast in this build
        f"--setParameter=internalDocumentSourceGroupMaxMemoryBytes={working}",
        f"--setParameter=internalQueryMaxBlockingSortMemoryUsageBytes={working}",
        "--setParameter=diagnosticDataCollectionEnabled=false",
        "--setParameter=indexBuildMinAvailableDiskSpaceMB=0",  # by default it builds no index with under 500 MB free
        "--setParameter=ttlMonitorEnabled=false",  # or an index that someone adds could delete posts
    ]


def _environment() -> dict[str, str]:
    """MongoDB 8's allocator crashes on Linux 6.19 to 7.0.13 unless glibc keeps rseq (SERVER-121912)."""
    kernel = tuple(map(int, re.findall(r"\d+", platform.release())[:3]))
    affected = sys.platform == "linux" and (6, 19) <= kernel <= (7, 0, 13)
    return {**os.environ, **({"GLIBC_TUNABLES": "glibc.pthread.rseq=1"} if affected else {})}


def _free_port(wanted: int) -> int:
    """The last port if it is still free, so that a saved Compass connection keeps working."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", wanted))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _detach(command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
    _detached[:] = [process for process in _detached if process.poll() is None]
    _detached.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options))
    return _detached[-1]
