"""Turning the paths that a user names into files to read."""

import glob
import os
import re
import stat
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from archiver import own_files, settings
from archiver.buckets import Bucket, scheme_of
from archiver.errors import UsageError
from archiver.importing import pairs, takeouts
from archiver.raw import journal
from archiver.raw.media import FETCHED, FILE_NAME
from archiver.raw.segment import OPEN
from archiver.raw.store import ERASURES, IDENTITY, SOURCES
from archiver.stores import OWN_FOLDERS

SEGMENT = re.compile(r"(?:imported|collected)/\w[\w.-]*\.zst")
FOLDERS_KEPT = 3  # of those above a file's name

_IN_RAW = re.compile(
    rf"{SEGMENT.pattern}(?:\{OPEN})?|{IDENTITY}|{SOURCES}|{ERASURES}|{FETCHED}|{FILE_NAME.pattern}|\w+\.lock"
)
_WORKING_FILES = "another archive's working files"
_SETTLED_NS = 2_000_000_000  # some file systems keep times to two seconds


@dataclass(slots=True)
class Input:
    name: str  # relative, with "/" between its parts
    open: Callable[[], IO[bytes]]
    size: int | None = None
    named: bool = False  # by the user, and not just found in a folder
    stamp: str | None = None  # if this is the same next time, so is the content
    remote: bool = False
    folder: str | None = None  # the last few folders above its name


@dataclass
class OtherArchive:
    """Another archive, a backup, or a copy of a raw/."""

    raw: dict[str, Input] = field(default_factory=dict)  # by path within raw/
    own_files: dict[str, Input] = field(default_factory=dict)  # by path within the archive's folder


@dataclass
class Inputs:
    files: list[Input] = field(default_factory=list)
    archives: list[OtherArchive] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # name to reason
    problems: list[str] = field(default_factory=list)


def gather(paths: Sequence[str | os.PathLike[str]], own_folder: Path) -> Inputs:
    """Each file is named relative to the folder that holds all the paths given."""
    names = [os.fspath(path) for path in paths]
    buckets = [Bucket(name) for name in names if scheme_of(name)]
    names = [name for name in names if not scheme_of(name)]
    local = [path for name in names if name != "-" for path in _paths_meant(name)]
    base = os.path.commonpath([path.parent for path in local]) if local else ""
    inputs = Inputs()
    found: set[str] = set()
    named: set[str] = set()
    for path in local:
        if path.is_dir():
            found.update(_Walk(own_folder.resolve(), base, inputs).files(path, set()))
        else:
            found.update(map(str, takeouts.companions(path) + pairs.companions(path)))
            named.add(str(path))
    in_order = sorted(found | named, key=lambda path: path.replace("/", "\0"))  # a folder's files stay together
    folder = _last_folders(base.removeprefix(str(Path.home())))
    files = [_local(path, base, folder, path in named) for path in in_order] + _remote(buckets)
    if "-" in names:
        files.append(Input("stdin", lambda: os.fdopen(os.dup(sys.stdin.fileno()), "rb"), named=True))
    _set_archives_apart(files, inputs)
    return inputs


def _paths_meant(name: str) -> list[Path]:
    """No shell has expanded a pattern such as `*.jsonl` if it comes from Python or a job, or was quoted."""
    if (path := _absolute(name)).exists():
        return [path]
    matches = glob.glob(os.path.expanduser(name), recursive=True)  # noqa: PTH111, PTH207
    if not matches:
        raise UsageError(f"There is no file or folder {path}. Nothing was imported.")
    return list(map(_absolute, matches))


def _absolute(name: str) -> Path:
    """Links are not followed, so that a file keeps the name that the user gave it."""
    return Path("/", os.path.normpath(Path(name).expanduser().absolute()).lstrip("/"))


@dataclass
class _Walk:
    own_folder: Path
    base: str
    inputs: Inputs

    def files(self, folder: Path, above: set[Path]) -> Iterator[str]:
        """Yields paths as text, since making a `Path` for each of a million files takes longer than listing them."""
        real = folder.resolve()
        if reason := self._why_not(folder, real, above):
            self.inputs.skipped[f"{_name(str(folder), self.base)}/"] = reason
            return
        try:
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
                found = Path(entry) if entry.is_symlink() else entry
                if found.is_dir():
                    yield from self.files(Path(entry), above | {real})
                elif real == self.own_folder and entry.name == settings.NAME:
                    self.inputs.skipped[_name(entry.path, self.base)] = "this archive's own"
                elif found.is_file() or not Path(entry).exists():  # a broken link is reported when it is opened
                    yield entry.path
                else:
                    self.inputs.skipped[_name(entry.path, self.base)] = "a pipe or a device, not a file"
        except OSError as error:
            self.inputs.problems.append(f"{folder} could not be read: {error.strerror}.")

    def _why_not(self, folder: Path, real: Path, above: set[Path]) -> str | None:
        if real in above:
            return "a link to a folder that holds it"
        if folder.name in (".git", "__MACOSX"):
            return "a program's own folder"
        is_own_part = real.parent == self.own_folder and real.name in (*OWN_FOLDERS, "queries")
        if above and (real == self.own_folder or is_own_part):
            return "this archive's own"
        if above and real.name in ("db", "mirror") and (real.parent / "raw" / IDENTITY).exists():
            return _WORKING_FILES
        return None


def _name(path: str, base: str) -> str:
    return os.fsencode(path.removeprefix(base).lstrip("/")).decode(errors="replace")


def _last_folders(path: str) -> str | None:
    """The end of a folder's path: enough to tell files of one name apart, without keeping the user's whole path."""
    return "/".join(_name(path, "").split("/")[-FOLDERS_KEPT:]) or None


def _local(path: str, base: str, folder: str | None, named: bool) -> Input:
    name = _name(path, base)
    file = Input(name, lambda: open(path, "rb"), named=named, folder=folder)  # noqa: PTH123, SIM115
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
        for key, (size, version) in objects.items():
            name, stamp = f"{root.relative_to(base)}/{key}".rstrip("/"), version and f"{size} {version}"
            files.append(Input(name, partial(bucket.open, key), size, not key, stamp, True, _last_folders(base)))
    return files


def _set_archives_apart(files: list[Input], inputs: Inputs) -> None:
    """Only what an archive itself writes is taken as part of it. Any other file in its folder is an ordinary one."""
    lists = [file for file in files if file.name.rpartition("/")[2] in (IDENTITY, SOURCES)]
    for root in sorted({file.name.removesuffix(IDENTITY).removesuffix(SOURCES) for file in filter(_is_list, lists)}):
        other, others = OtherArchive(), []
        home = root.removesuffix("raw/") if f"/{root}".endswith("/raw/") else None
        for file in files:
            in_home = file.name.removeprefix(home) if home is not None and file.name.startswith(home) else ""
            if file.name.startswith(root) and _IN_RAW.fullmatch(file.name.removeprefix(root)):
                other.raw[file.name.removeprefix(root)] = file
            elif own_files.is_one(in_home):
                other.own_files[in_home] = file
            elif in_home.startswith(("db/", "mirror/", "state/")):
                inputs.skipped[f"{home}{in_home.partition('/')[0]}/"] = _WORKING_FILES
            else:
                others.append(file)
        inputs.archives.append(other)
        files = others
    inputs.files = files


def _is_list(file: Input) -> bool:
    """Whether it is one of the lists in a raw/, and not somebody's file of the same name."""
    with suppress(OSError), file.open() as opened:
        return bool(journal.parse(opened.read(1 << 16)).entries)
    return False
