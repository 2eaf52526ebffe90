"""The raw/ folder: the archive's identity, its sources and their segments."""

import hashlib
import os
import secrets
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import BinaryIO

import orjson
import xxhash

from archiver.durable import abandoned, locked, remove_drafts, replacing, sync, sync_descriptor
from archiver.errors import DamageError
from archiver.post import Json
from archiver.raw import journal, staging
from archiver.raw.segment import (
    FORMAT,
    OPEN,
    SegmentWriter,
    check_format,
    outline,
    read_frame,
    seal_block,
    sound_frames,
)
from archiver.raw.sources import COLLECTED, IMPORTED, Catalog, Source, imported

IDENTITY, SOURCES, ERASURES = "archive.json", "sources.jsonl", "erasures.jsonl"
STRAYS = "unnamed"


class RawStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._catalog: tuple[bytes, Catalog] | None = None  # with the hash of the list that it was made from

    def exists(self) -> bool:
        return (self.folder / IDENTITY).exists() or (self.folder / SOURCES).exists()

    def is_writable(self) -> bool:
        return os.access(self.folder, os.W_OK)

    def create(self) -> None:
        """Make raw/ unless it is there, and tidy up after writers that died."""
        for kind in (IMPORTED, COLLECTED):
            (self.folder / kind).mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        with locked(self.folder / "lists.lock"):
            if not self.exists():
                with replacing(self.folder / IDENTITY) as draft:
                    draft.write_bytes(journal.encode({"format": FORMAT, "id": uuid.uuid4().hex}))
                sync(self.folder.parent)
        self.id()
        self.recover()

    def id(self) -> str:
        path = self.folder / IDENTITY
        entries = journal.read(path).entries
        if not entries or "id" not in entries[0]:
            raise DamageError(
                f"{path} is damaged or missing. Put it back from a backup, or recover everything into a new "
                f"archive: archive --dir NEW import {self.folder}"
            )
        check_format(entries[0]["format"], str(self.folder))
        return str(entries[0]["id"])

    def lineage(self) -> set[str]:
        """The ids of this archive and of those from whose backups it was recovered."""
        return lineage_in(journal.read(self.folder / IDENTITY).entries)

    def descend_from(self, ids: set[str]) -> None:
        """Note that this archive was recovered from those, so that it may carry on their backups."""
        if new := sorted(ids - self.lineage()):
            self.raise_format()
            journal.append(self.folder / IDENTITY, lambda _: [{"recovered_from": new}], mends="recovered_from")

    def catalog(self) -> Catalog:
        """It is made again only when the list has changed, since a list of many small files takes seconds."""
        path = self.folder / SOURCES
        content = path.read_bytes() if path.exists() else b""
        digest, known = xxhash.xxh3_128_digest(content), self._catalog
        if not known or known[0] != digest:
            self._catalog = known = digest, Catalog(journal.entries_in(content))
        return known[1]

    def sources(self) -> list[Source]:
        """Every source, oldest first."""
        return list(self.catalog().sources)

    def raise_format(self) -> None:
        """Mark an older archive with today's format before writing to it, so that an older program refuses it."""
        path = self.folder / IDENTITY
        if any(entry.get("format", FORMAT) < FORMAT for entry in journal.entries(path)):
            with locked(self.folder / "lists.lock"), replacing(path) as draft:
                first, *rest = journal.entries(path)
                draft.write_bytes(b"".join(map(journal.encode, [first | {"format": FORMAT}, *rest])))

    def add_sources(self, sources: list[Source], staged: staging.Staging | None = None) -> list[Source]:
        """List sources whose segments are in place or staged. Returns those that were not yet listed."""
        if not sources:
            return []
        added: list[Source] = []
        replaced: list[Source] = []

        def unlisted(entries: Iterator[Json]) -> list[Json]:
            catalog, lines = Catalog(entries), {}
            newest = {source.name: source for source in catalog.sources if not source.damage}
            needed = set[str]()
            for source in sources:
                listed = catalog.by_identity.get(identity := source.identity)
                if listed and listed.pieces != source.pieces and all(map(self.holds_whole, listed.segments)):
                    source.pieces = listed.pieces  # another import has stored it meanwhile
                needed.update(source.segments)
                is_held = listed and listed.pieces == source.pieces and not catalog.is_overruled(listed)
                if not is_held and identity not in lines:
                    lines[identity] = source.entry(newest.get(source.name))
                    (replaced if listed else added).append(source)
            if staged:
                staged.publish(needed)
            self.sync_folders()
            return list(lines.values())

        self.raise_format()
        journal.append(self.folder / SOURCES, unlisted, mends="segment")
        if replaced:
            self.delete_unneeded()
        return added

    def delete_unneeded(self) -> None:
        """Delete the segments that no source needs any more, or that a dead import placed but did not list."""
        with locked(self.folder / "lists.lock"), staging.abandoned_segments(self.folder) as unlisted:
            found = journal.read(self.folder / SOURCES)
            catalog = Catalog(found.entries)
            for segment in () if found.damaged else (catalog.listed_segments | unlisted) - catalog.segments().keys():
                (self.folder / segment).unlink(missing_ok=True)

    def list_strays(self) -> list[Source]:
        """Make a source of each segment that has none, as a killed import of format 1 left. Its name is lost."""
        listed, strays = self.catalog().listed_segments, []
        for path in (self.folder / IMPORTED).glob(f"{'[0-9a-f]' * 64}.zst"):
            if (segment := imported(path.stem)) not in listed:
                with self.open(segment) as file:
                    length = sum(frame.length for frame in outline(file).frames)
                strays.append(Source.of_segment(f"{STRAYS}/{path.stem}", segment, length))
        if strays and journal.read(self.folder / SOURCES).damaged:  # the damaged line may still show the name
            raise DamageError(f"raw/{SOURCES} is damaged, so not every file can be searched. Run `archive verify`.")
        return self.add_sources(strays)

    def sync_folders(self) -> None:
        for kind in (IMPORTED, COLLECTED):
            sync(self.folder / kind)

    def size(self, segment: str) -> int:
        """A sealed segment's size on disk; 0 if there is none."""
        return _size(f"{self.folder}/{segment}")  # making a Path takes longer than the system call

    def open(self, segment: str) -> BinaryIO:
        """A segment's file, whether or not it is sealed yet."""
        # The sealed name is tried again because the writer may rename the file between the first two tries.
        for name in (segment, segment + OPEN, segment):
            with suppress(FileNotFoundError):
                return open(f"{self.folder}/{name}", "rb")  # noqa: PTH123
        raise DamageError("it is missing")

    def content(self, segment: str) -> Iterator[tuple[Json, bytes]]:
        """Each frame's note and bytes."""
        with self.open(segment) as file:
            for frame in outline(file).frames:
                yield frame.note, read_frame(file, frame)

    def is_intact(self, segment: str) -> bool:
        try:
            with self.open(segment) as file:
                found = outline(file)
                is_sound = len(sound_frames(file, found)) == len(found.frames)
        except DamageError:
            return False
        return is_sound and not found.damage and belongs(segment, found.header, found.seal)

    def holds_whole(self, segment: str) -> bool:
        """Whether the segment is intact, and lacks nothing but what this archive has erased."""
        if not self.size(segment) or not self.is_intact(segment):
            return False
        with self.open(segment) as file:
            return not lacks_posts(outline(file).header)

    def drafting(self, header: Json) -> AbstractContextManager[SegmentWriter]:
        """A segment with no name yet. It is deleted unless `publish` names it."""
        return SegmentWriter(self.folder / f"{IMPORTED}/{secrets.token_hex(8)}.zst{OPEN}", header).discarding()

    def publish(self, writer: SegmentWriter, segment: str) -> None:
        writer.seal()
        writer.path.replace(self.folder / segment)

    def stamp(self) -> str:
        """A cheap value that changes whenever there is something new to load."""
        sizes = [(name, _size(self.folder / name)) for name in (SOURCES, ERASURES)]
        sizes += sorted((path.name, _size(path)) for path in (self.folder / COLLECTED).glob("*.zst*"))
        sizes.append((IMPORTED, (self.folder / IMPORTED).stat().st_mtime_ns))
        return xxhash.xxh3_64_hexdigest(orjson.dumps(sizes))

    def recover(self) -> None:
        """Delete dead imports' drafts; drop the torn tail of dead collectors' segments, and seal them."""
        if not self.is_writable():
            return
        remove_drafts(self.folder)
        if staging.has_abandoned(self.folder):
            self.delete_unneeded()
        for kind in (IMPORTED, COLLECTED):
            remove_drafts(self.folder / kind)
            for path in (self.folder / kind).glob(f"*{OPEN}"):
                with abandoned(path) as dead:
                    if dead and kind == COLLECTED:
                        self._seal(path)
                    elif dead:
                        path.unlink()

    def _seal(self, path: Path) -> None:
        segment = f"{COLLECTED}/{path.name.removesuffix(OPEN)}"
        with path.open("r+b") as file:
            found = outline(file)
            if not (found.header or found.frames or found.damage):
                path.unlink()
                return
            if not found.seal:
                digest = hashlib.sha256()
                for frame in found.frames:
                    with suppress(DamageError):  # kept as it is, for `verify` to name
                        digest.update(read_frame(file, frame))
                file.truncate(found.end)
                file.seek(found.end)
                count = found.frames[-1].number + 1 if found.frames else 0
                file.write(seal_block(count, sum(frame.length for frame in found.frames), digest.hexdigest()))
                file.flush()
            sync_descriptor(file.fileno())
        if found.header:
            source = Source.of_segment(found.header["name"], segment)
            source.dataset = found.header.get("dataset")
            self.add_sources([source])
        path.replace(self.folder / segment)
        sync(path.parent)


def lineage_in(identity: list[Json]) -> set[str]:
    return {each for entry in identity for each in (entry.get("id"), *entry.get("recovered_from", ())) if each}


def lacks_posts(header: Json | None) -> bool:
    """Whether a segment with this header may have been redacted in another archive, for erasures that are not ours."""
    return bool(header and header.get("redacted") and not header.get("from_whole"))


def belongs(segment: str, header: Json | None, seal: Json | None) -> bool:
    """Whether this header and seal are those of the segment so named, and not of a file put in its place."""
    if header and "segment" in header:
        return bool(header["segment"] == segment)
    return not header or not seal or imported(seal["sha256"]) == segment


def _size(path: Path | str) -> int:
    try:
        return os.stat(path).st_size  # noqa: PTH116
    except FileNotFoundError:
        return 0
