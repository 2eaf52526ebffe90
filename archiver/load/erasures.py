"""Carrying out the erasures that raw/ lists: in the database, and in the segments."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import orjson

from archiver.errors import ArchiveError, DamageError
from archiver.formats.redaction import Erased, redact
from archiver.mongo.database import Database, chunks
from archiver.post import Json
from archiver.raw import journal
from archiver.raw.segment import outline, read_frame
from archiver.raw.store import ERASURES, RawStore


def listed(raw: RawStore) -> list[Json]:
    found = journal.read(raw.folder / ERASURES)
    if found.damaged:
        raise ArchiveError(
            f"raw/{ERASURES} is damaged at line {min(found.damaged)}, so erased posts could come back. "
            "Put it back from a backup, or delete that line, rebuild, and erase those posts again."
        )
    return found.entries


def erased_in(raw: RawStore) -> Erased:
    path = raw.folder / ERASURES
    return _erased(raw.folder, path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else Erased()


@lru_cache(maxsize=1)
def _erased(folder: Path, size: int, changed: int) -> Erased:
    entries = listed(RawStore(folder))
    return Erased(*({value for entry in entries for value in entry[key]} for key in ("ids", "records")))


def forget(db: Database, erasure: Json) -> None:
    """Take out of the database all that the erased posts' records gave, and mark those records to be loaded again.

    A post that shares a record with an erased one may owe it a count or an author, so it is worked out afresh too.
    Until the lists of sightings go, last of all, this can be run again after a crash.
    """
    erased, affected = set(erasure["ids"]), set(erasure["ids"])
    for listing in _listings(db, erased):
        entries = orjson.loads(listing["entries"])
        records = {entry[2] for entry in entries if entry[0] in erased}
        affected.update(entry[0] for entry in entries if entry[2] in records)
    stale = {(listing["segment"], listing["frame"]) for listing in _listings(db, affected, entries=False)}
    stale |= {(segment, frame) for segment, frame in erasure["frames"]}
    for ids in chunks(affected):
        db["all_posts"].delete_many({"_id": {"$in": ids}})
        db["tweets"].delete_many({"_id": {"$in": ids}})
    by_segment: dict[str, list[int]] = {}
    for segment, frame in stale:
        by_segment.setdefault(segment, []).append(frame)
    for group in chunks(by_segment.items(), 100):
        db["segments"].update_many({"segment": {"$in": [segment for segment, _ in group]}}, {"$unset": {"size": ""}})
    for name in ("frames", "rejects", "notices", "sightings"):
        for group in chunks(by_segment.items(), 1000):
            db[name].delete_many({"$or": [{"segment": key, "frame": {"$in": numbers}} for key, numbers in group]})


def _listings(db: Database, ids: set[str], *, entries: bool = True) -> Iterator[Json]:
    wanted = {"segment": 1, "frame": 1, **({"entries": 1} if entries else {})}
    for chunk in chunks(ids):
        yield from db["sightings"].find({"ids": {"$in": chunk}}, wanted, batch_size=20)


def redact_segment(raw: RawStore, segment: str, erased: Erased) -> None:
    """If a sealed segment holds erased posts, put a copy without them in its place."""
    with raw.open(segment) as file:
        found = outline(file)
        if found.damage:
            raise DamageError("; ".join(found.damage[:3]))
        changed = False
        with raw.drafting({**(found.header or {}), "segment": segment, "redacted": True}) as writer:
            for frame in found.frames:
                data = read_frame(file, frame)
                kept, layout = redact(data, frame.note.get("layout", {}), erased)
                changed = changed or kept is not data
                writer.append(kept, {**frame.note, "layout": layout})
            if changed:
                raw.publish(writer, segment)
                raw.sync_folders()
