"""Writes that survive a crash, and the locks that keep writers apart."""

import fcntl
import os
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]

_SYNCS_AT_ONCE = 16


def sync(path: Path | str) -> None:
    """Make a file's content, or a folder's list of names, durable."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def sync_all(paths: Iterable[Path]) -> None:
    """Sync many files or folders at once, since a disk commits those that wait together."""
    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as threads:
        list(threads.map(sync, paths))


def sync_descriptor(descriptor: int) -> None:
    """Wait until what was written is on the disk. On macOS, `fsync` leaves it in the drive's own cache."""
    if sys.platform == "darwin":
        with suppress(OSError):  # network drives do not have it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` whole or not at all."""
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.draft")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if path.exists():
            draft.chmod(path.stat().st_mode & 0o777 | 0o600)
        yield draft
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)
        os.close(descriptor)


def remove_drafts(folder: Path) -> None:
    """Delete what killed writers left of their drafts."""
    for draft in folder.glob(f".*.{'[0-9a-f]' * 8}.draft"):
        with abandoned(draft) as free:
            if free and draft.stat().st_size:  # an empty one may be about to be locked
                draft.unlink()


@contextmanager
def locked(
    path: Path, *, shared: bool = False, create: bool = True, on_wait: Callable[[], None] | None = None
) -> Iterator[None]:
    """Hold the lock of a file or folder. The system releases it when its holder dies."""
    if create and not os.access(path.parent, os.W_OK):
        # In a read-only folder there may be no lock file. The folder's own lock then serves those who only read.
        path, create = path if os.access(path, os.R_OK) else path.parent, False
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() or not create else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        if not _try_lock(descriptor, mode):
            if on_wait:
                on_wait()
            fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def abandoned(path: Path) -> Iterator[bool]:
    """Whether the file exists and no live process holds its lock. If so, we hold it meanwhile."""
    try:
        descriptor = os.open(path, os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY)
    except FileNotFoundError:
        yield False
        return
    try:
        yield _try_lock(descriptor, fcntl.LOCK_EX) and path.exists()
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
