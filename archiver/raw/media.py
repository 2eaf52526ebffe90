"""Pictures and videos in raw/media/, and the list that says where each came from and where links led.

A file is placed before its record is listed, and deleted after its record is taken out. Meanwhile its name stands in
media/unsettled, so that the next writer can tell what a killed one left from a file whose record was lost.
"""

import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from archiver.durable import locked, remove_drafts, replacing, sync, sync_all
from archiver.post import Json
from archiver.raw import journal, media_types
from archiver.raw.sources import now
from archiver.raw.store import RawStore

FETCHED, MEDIA = "fetched.jsonl", "media"
FILE, LINK = "file", "link"
FILE_NAME = re.compile(rf"{MEDIA}/[0-9a-f]{{2}}/[0-9a-f]{{64}}")

_UNSETTLED = "unsettled"
_BLOCK = 1 << 20


def _new_id() -> str:
    return secrets.token_hex(8)


class Fetched(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """A record of what was found at an address that a post shows."""

    id: str = msgspec.field(default_factory=_new_id)
    kind: str  # FILE or LINK
    address: str  # as the post has it
    post: str  # one post that showed it
    at: str = msgspec.field(default_factory=now)
    failure: str = ""  # why there is no file, or no page at the destination
    is_passing: bool = False  # the destination's host was busy, so the next fetch asks again

    sha256: str = ""
    type: str = ""
    size: int = 0
    origin: str = ""  # the address that gave the file, or its name in an export

    destination: str = ""
    title: str = ""

    @classmethod
    def of(cls, entry: Json) -> "Fetched":
        return msgspec.convert(entry, cls)

    def entry(self) -> Json:
        return dict(msgspec.to_builtins(self))

    @property
    def is_from_export(self) -> bool:
        return bool(self.sha256) and "://" not in self.origin

    @property
    def finding(self) -> tuple[str | bool, ...]:
        """What the record says. A second record with the same finding is not kept."""
        return self.kind, self.address, self.sha256, self.is_from_export, self.destination, self.failure

    def renewed(self, post: str) -> "Fetched":
        """The same finding as a record of its own, for this post."""
        origin = "" if self.is_from_export and post != self.post else self.origin  # which names the other post
        return msgspec.structs.replace(self, id=_new_id(), post=post, origin=origin)


class Draft(NamedTuple):
    """A file that is written, and not yet in the archive."""

    path: Path
    sha256: str
    type: str
    size: int

    @classmethod
    def write(cls, path: Path, chunks: Iterable[bytes]) -> "Draft":
        """Write the chunks to a file. If `chunks` raises, the file is deleted."""
        digest, head, size = hashlib.sha256(), b"", 0
        try:
            with path.open("wb") as file:
                for chunk in chunks:
                    digest.update(chunk)
                    head += chunk[: media_types.HEAD - len(head)]
                    size += file.write(chunk)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        return cls(path, digest.hexdigest(), media_types.type_of(head), size)

    def record(self, address: str, post: str, origin: str) -> Fetched:
        return Fetched(
            kind=FILE, address=address, post=post, origin=origin, sha256=self.sha256, type=self.type, size=self.size
        )


def name_of(sha256: str) -> str:
    """A file's path within raw/."""
    return f"{MEDIA}/{sha256[:2]}/{sha256}"


def records_in(entries: Iterable[Json]) -> Iterator[Fetched]:
    return (Fetched.of(entry) for entry in entries if "forgets" not in entry)


def forgotten_in(entries: Iterable[Json]) -> set[str]:
    """The ids of the records that went with their posts. They are kept so that a backup lets go of those too."""
    return {record_id for entry in entries for record_id in entry.get("forgets", ())}


class MediaStore:
    def __init__(self, raw: RawStore) -> None:
        self._raw, self.folder, self.list = raw, raw.folder / MEDIA, raw.folder / FETCHED

    def path(self, sha256: str) -> Path:
        return self._raw.folder / name_of(sha256)

    def records(self) -> Iterator[Fetched]:
        return records_in(journal.entries(self.list))

    def files(self) -> dict[str, int]:
        """The size of each file that a record names, by its hash."""
        return {record.sha256: record.size for record in self.records() if record.sha256}

    def has_size(self, sha256: str, size: int) -> bool:
        return self.path(sha256).is_file() and self.path(sha256).stat().st_size == size

    def is_intact(self, sha256: str) -> bool:
        if not self.path(sha256).is_file():
            return False
        with self.path(sha256).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == sha256

    def add(self, entries: list[Json], drafts: list[Draft]) -> None:
        """Durably place the files, then list the entries. A file that is held already is replaced, and so mended."""
        if not entries and not drafts:
            return
        sync_all(draft.path for draft in drafts)
        self._raw.raise_format()
        with self._changing({draft.sha256 for draft in drafts if not self.path(draft.sha256).exists()}):
            for draft in drafts:
                self.path(draft.sha256).parent.mkdir(exist_ok=True)
                draft.path.replace(self.path(draft.sha256))
            sync_all({self.folder, *(self.path(draft.sha256).parent for draft in drafts)})
            self._append(entries)

    def forget(self, records: list[Fetched]) -> None:
        """Take the records out of the list, and delete the files that no other record names."""
        if not records:
            return
        ids, hashes = {record.id for record in records}, {record.sha256 for record in records if record.sha256}
        with self._changing(hashes):
            with self.list.open("rb") as lines, replacing(self.list) as draft, draft.open("wb") as kept:
                for line in lines:
                    found = journal.parse(line)
                    if not found.torn and not any(entry["id"] in ids for entry in found.entries):
                        kept.write(line.removesuffix(b"\n") + b"\n")
                kept.write(journal.encode({"id": _new_id(), "forgets": sorted(ids)}))
            self._settle()

    def recover(self) -> None:
        """Finish what a killed writer left."""
        if (self.folder / _UNSETTLED).exists() and self._raw.is_writable():
            with locked(self._raw.folder / "lists.lock"):
                self._settle()

    def strays(self) -> list[str]:
        """The files in media/ that no record names, as paths within raw/."""
        found = {path.relative_to(self._raw.folder).as_posix() for path in self.folder.rglob("[!.]*") if path.is_file()}
        return sorted(found - {f"{MEDIA}/{_UNSETTLED}", *map(name_of, [*self._unsettled(), *self.files()])})

    @contextmanager
    def _changing(self, hashes: set[str]) -> Iterator[None]:
        """Hold the lock during a change. If it is cut short, these files stay only if a record names them."""
        with locked(self._raw.folder / "lists.lock"):
            self.folder.mkdir(exist_ok=True)
            self._settle()
            with replacing(self.folder / _UNSETTLED) as draft:
                draft.write_text("\n".join(sorted(hashes)))
            yield
            (self.folder / _UNSETTLED).unlink(missing_ok=True)

    def _unsettled(self) -> set[str]:
        path = self.folder / _UNSETTLED
        return set(path.read_text().split()) if path.exists() else set()

    def _settle(self) -> None:
        remove_drafts(self.folder)
        if unsettled := self._unsettled():
            for sha256 in unsettled - self.files().keys():
                self.path(sha256).unlink(missing_ok=True)
        (self.folder / _UNSETTLED).unlink(missing_ok=True)
        self._end_last_line()

    def _end_last_line(self) -> None:
        """Drop a line that was torn as it was appended. A whole one that has only lost its end stays."""
        if not self.list.exists():
            return
        with self.list.open("r+b") as file:
            file.seek(max(0, (size := file.seek(0, os.SEEK_END)) - _BLOCK))
            last = file.read().rpartition(b"\n")[2]
            if journal.parse(last).torn:
                file.truncate(size - len(last))
            elif last:
                file.write(b"\n")

    def _append(self, entries: list[Json]) -> None:
        """Unlike `journal.append`, this does not read the list, which has a line for each of millions of addresses."""
        with self.list.open("ab") as file:
            file.writelines(map(journal.encode, entries))
        sync(self.list)
        sync(self._raw.folder)
