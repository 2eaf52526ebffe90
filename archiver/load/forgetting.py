"""Taking out of the database what some frames gave, so that their posts are worked out again without them.

Each function deletes the lists of sightings last. Until then it can be run again after a crash.
"""

from collections.abc import Iterable
from typing import Any

from archiver.errors import DamageError
from archiver.load import accounts, codings, sightings
from archiver.load.batch import Batch, Batcher, part_of
from archiver.load.erasures import erased_in
from archiver.load.write import write
from archiver.mirror.changes import Changes
from archiver.mongo.database import Database, chunks
from archiver.post import Json
from archiver.raw.store import RawStore

# The `_id` of each document in these starts with its segment's key.
_GIVEN_BY_FRAMES = ("frames", "rejects", "notices", "codings", "sightings")
_FEW = 20_000  # posts, whose other records are read singly. For more, all cores read whole frames.

FrameAt = tuple[str, int]  # a segment's key and a frame's number


def forget(reworker: Any, erasures: list[Json], readings: list[str]) -> int:
    """Forget these erasures' posts and these readings. Returns how many collected posts the loader will put back."""
    forgotten = sum(forget_erased(reworker.db, erasure) for erasure in erasures)
    return forgotten + forget_readings(reworker.raw, reworker.db, readings)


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
    for some in chunks(erased):
        labels = db["codings"].find({"about": {"$in": some}}, ["segment", "frame"])
        rewritten.update((label["segment"], label["frame"]) for label in labels)
    _forget_posts(db, erased)
    forgotten = _forget_posts(db, neighbours - erased)
    _unload(db, rewritten, ["frames"])
    for segment, frame in rewritten:
        _forget_labels(db, f"{segment}:{frame}:")
        accounts.forget_handles(db, sightings.id_starts_with(f"{segment}:{frame}:"))
    _unload(db, rewritten, _GIVEN_BY_FRAMES)
    return forgotten


def forget_readings(raw: RawStore, db: Database, readings: list[str]) -> int:
    """Forget all that these readings gave. Returns how many collected posts were taken out and left to the loader."""
    segments: set[str] = set()
    for some in chunks(readings):
        # Once this has begun it must be finished, even if their source is imported again after a crash.
        db.durable("segments").update_many({"_id": {"$in": some}}, {"$set": {"stale": True}})
        segments.update(db["segments"].distinct("segment", {"_id": {"$in": some}}))
    forgotten = _rework_posts(raw, db, readings)
    for reading in readings:
        _forget_deletions(db, reading)
    # Notices and set-aside records are the same under every reading, so the others load theirs again.
    _mark_incomplete(db, segments)
    for segment in segments:
        _forget_labels(db, segment)
        accounts.forget_handles(db, sightings.id_starts_with(segment))
        for name in _GIVEN_BY_FRAMES[:-1]:
            db[name].delete_many(sightings.id_starts_with(segment))
    for reading in readings:
        db["sightings"].delete_many(sightings.of_reading(reading))
        db["segments"].delete_one({"_id": reading})
    return forgotten


def _rework_posts(raw: RawStore, db: Database, stale: list[str]) -> int:
    """Make the posts that the stale readings saw anew, from the other records that hold them."""
    ids: set[str] = set()
    for post_id in (post_id for reading in stale for post_id in sightings.seen_in(db, reading)):
        ids.add(post_id)
        if len(ids) > _FEW:
            return sum(_forget_posts(db, sightings.seen_in(db, reading)) for reading in stale)
    forgotten = _delete_posts(db, list(ids))
    readings, changes, done = raw.catalog().readings, Changes(db, None), set[str]()
    for listing in sightings.listings(db, ids, reading={"$nin": stale}):
        entries = [entry for entry in listing.entries if entry.post_id in ids]
        if not entries or listing.key in done or listing.reading not in readings:
            continue
        done.add(listing.key)
        batches: list[Batch] = []
        batcher = Batcher(raw, erased_in(raw), batches.append)
        try:
            is_read = batcher.add_again(part_of(raw, readings[listing.reading], listing.frame), entries)
        except DamageError:
            is_read = False
        if is_read:
            batcher.flush()
            for batch in batches:
                forgotten -= write(db, batch, changes)
        else:  # the loader reads the whole frame, or reports its damage
            _unload(db, {(listing.segment, listing.frame)}, ["frames"])
    return forgotten


def _forget_deletions(db: Database, reading: str) -> None:
    """Any other frame with a notice of the same deletion is loaded again, and marks the post anew."""
    for some in chunks(sightings.deleted_in(db, reading)):
        others = db["sightings"].find({"ids": {"$in": some}, "deletes": True}, ["segment", "frame"])
        _unload(db, {(listing["segment"], listing["frame"]) for listing in others}, ["frames"])
        db["deletions"].delete_many({"_id": {"$in": some}})
        for condition in accounts.deleted_by(some):
            marked = db["all_posts"].find({**condition, "deleted": True}, ["retweet_of_id"])
            for posts in chunks(marked):
                _unmark(db, {post["_id"]: post["retweet_of_id"] for post in posts})


def _unmark(db: Database, originals: dict[str, str | None]) -> None:
    """Those of these posts that no notice deletes any more, nor the posts that they retweet."""
    keys = {post_id: accounts.deletion_keys(post_id, original) for post_id, original in originals.items()}
    gone = set(db["deletions"].distinct("_id", {"_id": {"$in": [key for each in keys.values() for key in each]}}))
    living = {"_id": {"$in": [post_id for post_id, each in keys.items() if gone.isdisjoint(each)]}}
    db["tweets"].update_many(living, {"$unset": {"_archive.deleted": ""}})
    db["all_posts"].update_many(living, {"$set": {"deleted": False}})


def _forget_labels(db: Database, place: str) -> None:
    """The codings whose `_id` starts so. Their posts come first, while it is still known which those are."""
    for some in chunks(db["codings"].find(sightings.id_starts_with(place))):
        keys = [coding["_id"] for coding in some]
        codings.relabel(db, codings.posts_about(db, some), without=set(keys))
        db["codings"].delete_many({"_id": {"$in": keys}})


def _forget_posts(db: Database, ids: Iterable[str]) -> int:
    """Delete the posts, and the checkpoint of every frame that has a sighting of one."""
    forgotten = 0
    for some in chunks(ids):
        listings = db["sightings"].find({"ids": {"$in": some}}, ["segment", "frame"])
        _unload(db, {(listing["segment"], listing["frame"]) for listing in listings}, ["frames"])
        forgotten += _delete_posts(db, some)
    return forgotten


def _delete_posts(db: Database, ids: list[str]) -> int:
    db["all_posts"].delete_many({"_id": {"$in": ids}})
    return db["tweets"].delete_many({"_id": {"$in": ids}}).deleted_count


def _unload(db: Database, frames: set[FrameAt], collections: Iterable[str]) -> None:
    by_segment: dict[str, list[int]] = {}
    for segment, frame in frames:
        by_segment.setdefault(segment, []).append(frame)
    _mark_incomplete(db, by_segment)
    for name in collections:
        for segment, numbers in by_segment.items():
            db[name].delete_many({**sightings.id_starts_with(segment), "frame": {"$in": numbers}})


def _mark_incomplete(db: Database, segments: Iterable[str]) -> None:
    for some in chunks(segments):
        db["segments"].update_many({"segment": {"$in": some}}, {"$set": {"incomplete": True}})
