"""Copying an archive to a folder or a bucket, from which `archive import` recovers it."""

import hashlib
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal

from archiver import own_files, settings
from archiver.buckets import Bucket, Object, scheme_of
from archiver.durable import PathLike, locked, remove_drafts, replacing
from archiver.errors import ArchiveError, UsageError, plural
from archiver.load.erasures import erased_in
from archiver.post import Json
from archiver.raw import journal
from archiver.raw.media import FETCHED, MEDIA, MediaStore, forgotten_in, name_of, records_in
from archiver.raw.segment import OPEN, outline
from archiver.raw.sources import COLLECTED, IMPORTED, Catalog, segments_in, without_withdrawn
from archiver.raw.store import ERASURES, IDENTITY, SOURCES, RawStore
from archiver.stores import Stores
from archiver.workers import in_order

_SEAL_BYTES = 256  # the end of a segment, which holds the hash of its content
_AT_ONCE = 8  # media files. Most are small, so the time goes in waiting for the disk or the bucket.


@dataclass
class BackedUp:
    to: str
    copied: int = 0  # segments
    media: int = 0  # pictures and videos copied
    bytes: int = 0
    already_there: int = 0
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        copied = plural(self.copied, "data file")
        if self.media:
            copied += f" and {plural(self.media, 'media file')}"
        had = f", which had {self.already_there:,} already" if self.already_there else ""
        return " ".join([f"Copied {copied} to {self.to}{had}.", *self.notes])


class Folder:
    """A local folder with the methods of a `Bucket`."""

    def __init__(self, path: Path) -> None:
        self.path, self.url = path, str(path)

    def objects(self, within: str) -> dict[str, Object]:
        found = filter(Path.is_file, [self.path / within, *(self.path / within).rglob("[!.]*")])
        return {path.relative_to(self.path).as_posix(): Object(path.stat().st_size, None) for path in found}

    def open(self, name: str) -> IO[bytes]:
        return (self.path / name).open("rb")

    def put(self, file: Path, name: str) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.path / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self.path / name) as draft:
            shutil.copyfile(file, draft)

    def remove(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def tidy(self) -> None:
        """Make the folders that an archive has, and delete the drafts that a killed backup left."""
        for kind in (IMPORTED, COLLECTED):
            (self.path / "raw" / kind).mkdir(mode=0o700, exist_ok=True)
            remove_drafts(self.path / "raw" / kind)
        for folder in (self.path / "raw" / MEDIA).glob("??"):
            remove_drafts(folder)


def place_for(stores: Stores, to: PathLike) -> Folder | Bucket:
    if not os.fspath(to).strip():  # as from a shell variable that is not set
        raise UsageError("Name a folder or a bucket to back up to.")
    if scheme_of(os.fspath(to)):
        return Bucket(os.fspath(to))
    path = Path(to).expanduser().absolute()
    if path.resolve() == stores.folder.resolve():
        raise UsageError(f"{path} is the archive itself. Back up to another folder.")
    stores.refuse_within(path, "Back up to another folder.")
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path} is a file. Back up to a folder or a bucket.")
    return Folder(path)


def backup(stores: Stores, to: PathLike, *, check: bool = False) -> BackedUp:
    """Copy the sealed segments that are new or were rewritten, the lists in raw/, and the archive's own files.

    With `check`, every copy is read back, and replaced if it differs. `problems` is empty if all is backed up.
    """
    place = place_for(stores, to)
    stores.require()
    stores.raw.recover()
    state = stores.working_folder / "state"
    state.mkdir(mode=0o700, exist_ok=True)
    say = stores.progress.say
    with (
        locked(state / "backup.lock", on_wait=lambda: say("Waiting for another backup of this archive.")),
        locked(stores.raw.folder / "load.lock", shared=True),  # so that no erasure rewrites a segment meanwhile
    ):
        copy = _Backup(stores, place)
        copy.claim()
        copy.erasures()  # first, so that erased posts stay out of a recovery even if this backup is cut short
        copy.segments(check)
        copy.media(check)
        copy.own_files()
    return copy.done


class _Backup:
    """One run of `backup`. "Ours" is what the archive has, and "theirs" is what the backup has."""

    def __init__(self, stores: Stores, place: Folder | Bucket) -> None:
        self._stores, self._raw, self._place = stores, stores.raw, place
        self._held = {
            name: held
            for part in ("raw", "queries", "state", settings.NAME)
            for name, held in place.objects(part).items()
        }
        self.done = BackedUp(place.url)

    def claim(self) -> None:
        """Mark the place as this archive's backup. Raises if it holds anything else."""
        identity = self._their_list(IDENTITY)
        if self._held and not (identity and identity[0].get("id") in self._raw.lineage()):
            what = "another archive, or its backup" if identity else f"{min(self._held)} and is no backup of ours"
            raise ArchiveError(f"{self._place.url} holds {what}, so it was left alone. Name a new place.")
        # The backup keeps the id of the archive that began it. Archives recovered from it know that id too.
        ours = self._our_list(IDENTITY)
        lines = [ours[0] | {"id": identity[0]["id"]}, *identity[1:]] if identity else ours
        self._write(f"raw/{IDENTITY}", b"".join(map(journal.encode, lines)))
        if f"raw/{SOURCES}" not in self._held:  # `import` knows a backup by this list
            self._write(f"raw/{SOURCES}", b"")
        if isinstance(self._place, Folder):
            self._place.tidy()

    def erasures(self) -> None:
        ours = self._our_list(ERASURES)
        theirs = [entry for entry in self._their_list(ERASURES) if entry not in ours]
        if missing := sorted({post_id for entry in theirs for post_id in entry["ids"]} - erased_in(self._raw).ids):
            raise ArchiveError(
                "The backup lists an erasure that this archive lacks, so it was left alone. Recover the backup into a "
                f"new archive, or erase the same posts here: archive erase {' '.join(missing[:20])}"
            )
        if ours:
            self._write(f"raw/{ERASURES}", b"".join(map(journal.encode, [*ours, *theirs])))

    def segments(self, check: bool) -> None:
        raw, done, progress = self._raw, self.done, self._stores.progress
        entries = without_withdrawn(self._our_list(SOURCES))  # or a line could follow its withdrawal, and undo it
        names = {segment: reading.name for segment, reading in Catalog(entries).segments().items()}
        still_open = {segment for segment in names if (raw.folder / (segment + OPEN)).exists()}
        progress.start("Backing up", sum(map(raw.size, names)))
        for segment, name in names.items():
            if segment in still_open:
                continue
            if self._is_current(segment, check):
                done.already_there += 1
            elif raw.is_intact(segment):
                self._place.put(raw.folder / segment, f"raw/{segment}")
                self._held[f"raw/{segment}"] = Object(raw.size(segment), None)
                done.copied += 1
                done.bytes += raw.size(segment)
            else:
                origin = self._place.url if f"raw/{segment}" in self._held else "the original file"
                done.problems.append(
                    f"raw/{segment}, which holds {name}, is damaged or missing here, so it was not copied. "
                    f"To mend it, import {origin}."
                )
            progress.advance(raw.size(segment))
        if still_open:
            done.notes.append("What a running collector has not yet sealed is left for the next backup.")
        # The backup's own lines stay, so that it keeps any source that the archive has lost.
        copied = [entry for entry in entries if all(f"raw/{segment}" in self._held for segment in segments_in(entry))]
        lines = {journal.encode(entry): entry for entry in (*self._their_list(SOURCES), *copied)}
        self._write(f"raw/{SOURCES}", b"".join(lines))
        catalog = Catalog(lines.values())
        for segment in catalog.listed_segments - catalog.segments().keys():
            if f"raw/{segment}" in self._held:
                self._place.remove(f"raw/{segment}")

    def media(self, check: bool) -> None:
        """The backup keeps its records and files, except those that an erasure or a removal has taken here."""
        done = self.done
        ours, theirs = self._our_list(FETCHED), self._their_list(FETCHED)
        sizes = {record.sha256: record.size for record in records_in(ours) if record.sha256}
        if sizes:
            self._stores.progress.start("Backing up pictures and videos", sum(sizes.values()))
        forgotten = forgotten_in(ours) - {entry["id"] for entry in ours}
        listed = {entry["id"]: entry for entry in (*theirs, *ours)}
        staying = [entry for entry in listed.values() if entry["id"] not in forgotten]
        # In this order, a backup that is cut short leaves no file without the record by which it can be deleted.
        named = [record.sha256 for record in records_in(staying)]
        for sha256 in {record.sha256 for record in records_in(theirs) if record.sha256}.difference(named):
            self._place.remove(f"raw/{name_of(sha256)}")
        if staying:
            self._write(f"raw/{FETCHED}", b"".join(map(journal.encode, staying)))
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            outcomes = in_order(
                lambda sha256: threads.submit(self._copy_media, sha256, sizes[sha256], check), sizes, 2 * _AT_ONCE
            )
            for (sha256, size), outcome in zip(sizes.items(), outcomes, strict=True):
                if outcome == "held":
                    done.already_there += 1
                elif outcome == "copied":
                    done.media += 1
                    done.bytes += size
                else:
                    done.problems.append(
                        f"raw/{name_of(sha256)} is damaged or missing here, so it was not copied. Run `archive verify`."
                    )
                self._stores.progress.advance(size)

    def own_files(self) -> None:
        for name in own_files.found_in(self._stores.folder):
            content, held = (self._stores.folder / name).read_bytes(), self._read(name) or b""
            if name == settings.NAME and (content := own_files.without_passwords(ours := content)) != ours:
                self.done.notes.append(f"{name} holds a password, for which its copy has ${{PASSWORD}}.")
            if name == own_files.SLACK_SENT:  # a list that only grows
                content = b"".join(b"\n" + key for key in dict.fromkeys([*held.split(), *content.strip(b"\0").split()]))
            is_another_key = name == own_files.PSEUDONYM_KEY and content != held
            if own_files.is_sound(name, held) and (is_another_key or not own_files.is_sound(name, content)):
                what = "is not the key that was backed up" if is_another_key else "is empty or no longer parses"
                self.done.problems.append(
                    f"{name} {what}, so the copy in {self._place.url} was kept. Put that back, or delete it there."
                )
            else:
                self._write(name, content)

    def _is_current(self, segment: str, check: bool) -> bool:
        held = self._held.get(f"raw/{segment}")
        if not held or held.size != self._raw.size(segment):
            return False
        if not check and not _is_redacted(self._raw, segment):
            return True
        # An erasure rewrites a segment under its name, and may by chance leave its size as it was.
        start = 0 if check else max(0, held.size - _SEAL_BYTES)
        with self._raw.open(segment) as ours, self._place.open(f"raw/{segment}") as theirs:
            return _digest(ours, start) == _digest(theirs, start)

    def _copy_media(self, sha256: str, size: int, check: bool) -> Literal["held", "copied", "damaged"]:
        store, name = MediaStore(self._raw), f"raw/{name_of(sha256)}"
        if self._has_file(name, sha256, size, check):
            return "held"
        if not store.is_intact(sha256):
            return "damaged"
        self._place.put(store.path(sha256), name)
        return "copied"

    def _has_file(self, name: str, sha256: str, size: int, check: bool) -> bool:
        if name not in self._held or self._held[name].size != size:
            return False
        if not check:
            return True
        with self._place.open(name) as theirs:
            return _digest(theirs, 0).hex() == sha256

    def _our_list(self, name: str) -> list[Json]:
        found = journal.read(self._raw.folder / name)
        if found.damaged:
            self.done.problems.append(
                f"raw/{name} is damaged at line {min(found.damaged)}, which was not copied. Run `archive verify`."
            )
        return found.entries

    def _their_list(self, name: str) -> list[Json]:
        return journal.parse(self._read(f"raw/{name}") or b"").entries

    def _read(self, name: str) -> bytes | None:
        if name not in self._held:
            return None
        with self._place.open(name) as file:
            return file.read()

    def _write(self, name: str, content: bytes) -> None:
        if self._read(name) != content:
            with tempfile.NamedTemporaryFile() as file:
                file.write(content)
                file.flush()
                self._place.put(Path(file.name), name)
            self._held[name] = Object(len(content), None)


def _is_redacted(raw: RawStore, segment: str) -> bool:
    if not (raw.folder / ERASURES).exists():
        return False
    with raw.open(segment) as file:
        return bool((outline(file).header or {}).get("redacted"))


def _digest(file: IO[bytes], start: int) -> bytes:
    file.seek(start)
    digest = hashlib.sha256()
    while chunk := file.read(1 << 20):
        digest.update(chunk)
    return digest.digest()
