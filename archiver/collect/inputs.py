"""Turning the paths that a user names into files to read."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from archiver.buckets import Bucket, scheme_of
from archiver.collect import takeouts
from archiver.errors import UsageError
from archiver.raw.store import IDENTITY, IMPORTED, SOURCES

_SETTLED_NS = 2_000_000_000  # some file systems keep times to two seconds


@dataclass(slots=True)
class Input:
    name: str  # relative, with "/" between its parts
    open: Callable[[], IO[bytes]]
    size: int | None = None
    named: bool = False  # by the user, and not just found in a folder
    stamp: str | None = None  # if this is the same next time, so is the content
    remote: bool = False


@dataclass
class Inputs:
    files: list[Input] = field(default_factory=list)
    archives: list[list[Input]] = field(default_factory=list)  # the files of each other archive's raw/
    problems: list[str] = field(default_factory=list)


def gather(paths: Sequence[str | os.PathLike[str]], own_folder: Path) -> Inputs:
    """Each file is named relative to the folder that holds all the paths given."""
    names = [os.fspath(path) for path in paths]
    buckets = [Bucket(name) for name in names if scheme_of(name)]
    names = [name for name in names if not scheme_of(name)]
    local = [_absolute(name) for name in names if name != "-"]
    if missing := [path for path in local if not path.exists()]:
        raise UsageError(f"There is no file or folder {missing[0]}. Nothing was imported.")
    base = os.path.commonpath([path.parent for path in local]) if local else ""
    inputs = Inputs()
    found: set[str] = set()
    named: set[str] = set()
    for path in local:
        if path.is_dir():
            found.update(_walk(path, own_folder.resolve(), set(), inputs.problems))
        else:
            found.update(map(str, takeouts.companions(path)))
            named.add(str(path))
    in_order = sorted(found | named, key=lambda path: path.replace("/", "\0"))  # a folder's files stay together
    files = [_local(path, base, path in named) for path in in_order] + _remote(buckets)
    if "-" in names:
        files.append(Input("stdin", lambda: os.fdopen(os.dup(sys.stdin.fileno()), "rb"), named=True))
    _set_archives_apart(files, inputs)
    return inputs


def _absolute(name: str) -> Path:
    """Links are not followed, so that a file keeps the name that the user gave it."""
    return Path("/", os.path.normpath(Path(name).expanduser().absolute()).lstrip("/"))


def _walk(folder: Path, own_folder: Path, above: set[Path], problems: list[str]) -> Iterator[str]:
    """Paths as text, since a `Path` for each of a million files costs more than reading their names."""
    real = folder.resolve()
    if real in above or (real == own_folder and above) or folder.name in (".git", "__MACOSX"):
        return
    try:
        if (folder / "raw" / IMPORTED).is_dir():
            yield from _walk(folder / "raw", own_folder, above | {real}, problems)
            return
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            found = Path(entry) if entry.is_symlink() else entry
            if found.is_dir():
                yield from _walk(Path(entry), own_folder, above | {real}, problems)
            elif found.is_file() or not Path(entry).exists():  # a broken link is reported when it is opened
                yield entry.path
    except OSError as error:
        problems.append(f"{folder} could not be read: {error.strerror}.")


def _local(path: str, base: str, named: bool) -> Input:
    name = os.fsencode(path.removeprefix(base).lstrip("/")).decode(errors="replace")
    file = Input(name, lambda: open(path, "rb"), named=named)  # noqa: PTH123, SIM115
    with suppress(OSError):  # reported when it is opened
        if stat.S_ISREG((facts := os.stat(path)).st_mode):  # noqa: PTH116
            file.size = facts.st_size
            if time.time_ns() - facts.st_ctime_ns > _SETTLED_NS:
                file.stamp = f"{facts.st_ino} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
    return file


def _remote(buckets: list[Bucket]) -> list[Input]:
    roots = [PurePosixPath("/", bucket.name, bucket.key) for bucket in buckets]
    base = os.path.commonpath([root.parent for root in roots] or [PurePosixPath("/")])
    files = []
    for bucket, root in zip(buckets, roots, strict=True):
        objects = bucket.objects()
        if not objects:
            raise UsageError(f"There is nothing at {bucket.url}. Nothing was imported.")
        # Of an archive, as of one on disk, only raw/ is read.
        archives = [key.removesuffix(f"raw/{SOURCES}") for key in objects if f"/{key}".endswith(f"/raw/{SOURCES}")]
        for key, (size, version) in objects.items():
            if not any(key.startswith(each) and not key.startswith(f"{each}raw/") for each in archives):
                name = f"{root.relative_to(base)}/{key}".rstrip("/")
                stamp = version and f"{size} {version}"
                files.append(Input(name, partial(bucket.open, key), size, not key, stamp, remote=True))
    return files


def _set_archives_apart(files: list[Input], inputs: Inputs) -> None:
    names = {file.name for file in files}
    roots = {name.removesuffix(SOURCES) for name in names if name.rpartition("/")[2] == SOURCES}
    roots = {
        root for root in roots if root + IDENTITY in names or any(n.startswith(f"{root}{IMPORTED}/") for n in names)
    }
    for root in sorted(roots):
        inside = [file for file in files if file.name.startswith(root)]
        files = [file for file in files if not file.name.startswith(root)]
        inputs.archives.append([Input(file.name.removeprefix(root), file.open, file.size) for file in inside])
    inputs.files = files
