"""Taking out of the database what some frames gave, so that the next load works those posts out again.

Each function deletes the lists of sightings last. Until then it can be run again after a crash.
"""

from collections.abc import Iterable

from archiver.load import sightings
from archiver.mongo.database import Database, chunks
from archiver.post import Json

_GIVEN_BY_FRAMES = ("frames", "rejects", "notices", "sightings")

FrameAt = tuple[str, int]  # a segment's key and a frame's number


def forget_erased(db: Database, erasure: Json) -> int:
    """Forget all that the erased posts' records gave. Returns how many collected posts will be loaded again.

    A post that shares a record with an erased one may owe it a count or an author, so it is worked out afresh too.
    """
    erased = set(erasure["ids"])
    rewritten = {(segment, frame) for segment, frame in erasure["frames"]}
    neighbours = set(erasure.get("neighbours", ()))
    for listing in sightings.listings(db, erased):
        rewritten.add((listing.segment, listing.frame))
        records = {entry.start for entry in listing.entries if entry.post_id in erased}
        neighbours.update(entry.post_id for entry in listing.entries if entry.start in records)
    _forget_posts(db, erased)
    forgotten = _forget_posts(db, neighbours - erased)
    _unload(db, rewritten, _GIVEN_BY_FRAMES)
    return forgotten


def forget_readings(db: Database, readings: list[str]) -> int:
    """Forget all that these readings gave. Returns how many collected posts were among it."""
    forgotten = 0
    for some in chunks(readings):
        of_readings = {"reading": {"$in": some}}
        for listing in db["sightings"].find(of_readings, {"ids": 1}, batch_size=20):
            forgotten += _forget_posts(db, listing["ids"])
        segments = db["segments"].distinct("segment", {"_id": {"$in": some}})
        # Notices and set-aside records are the same under every reading, so the others load theirs again.
        _mark_incomplete(db, segments)
        for name in _GIVEN_BY_FRAMES[:-1]:
            db[name].delete_many({"segment": {"$in": segments}})
        db["sightings"].delete_many(of_readings)
        db["segments"].delete_many({"_id": {"$in": some}})
    return forgotten


def _forget_posts(db: Database, ids: Iterable[str]) -> int:
    """Delete the posts, and the checkpoint of every frame that has a sighting of one."""
    forgotten = 0
    for some in chunks(ids):
        listings = db["sightings"].find({"ids": {"$in": some}}, ["segment", "frame"])
        _unload(db, {(listing["segment"], listing["frame"]) for listing in listings}, ["frames"])
        db["all_posts"].delete_many({"_id": {"$in": some}})
        forgotten += db["tweets"].delete_many({"_id": {"$in": some}}).deleted_count
    return forgotten


def _unload(db: Database, frames: set[FrameAt], collections: Iterable[str]) -> None:
    by_segment: dict[str, list[int]] = {}
    for segment, frame in frames:
        by_segment.setdefault(segment, []).append(frame)
    _mark_incomplete(db, by_segment)
    for name in collections:
        for group in chunks(by_segment.items(), 1000):
            db[name].delete_many({"$or": [{"segment": key, "frame": {"$in": numbers}} for key, numbers in group]})


def _mark_incomplete(db: Database, segments: Iterable[str]) -> None:
    for some in chunks(segments):
        db["segments"].update_many({"segment": {"$in": some}}, {"$set": {"incomplete": True}})
