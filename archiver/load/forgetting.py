"""Taking out of the database what erased posts' frames, or removed sources, gave.

Each function deletes the lists of sightings last. Until then it can be run again after a crash. Every post that is
deleted or changed here must be logged as forgotten, or the mirror would keep what it held.
"""

from archiver.load import accounts, codings, sightings
from archiver.load.reworking import Reworker, delete_posts, mark_incomplete, unload
from archiver.mirror.changes import log_forgotten
from archiver.mongo.database import Database, chunks
from archiver.post import Json

# The `_id` of each document in these starts with its segment's key.
_GIVEN_BY_FRAMES = ("frames", "rejects", "notices", "codings")


def forget(reworker: Reworker, erasures: list[Json], readings: list[str]) -> int:
    """Forget these erasures' posts and these readings. Returns how many collected posts the loader will put back."""
    with reworker.at_work():
        return _forget_erased(reworker, erasures) + _forget_readings(reworker, readings)


def _forget_erased(reworker: Reworker, erasures: list[Json]) -> int:
    """A post that shares a record with an erased one may owe it a count or an author, so it is worked out again."""
    db = reworker.db
    erased = {post_id for erasure in erasures for post_id in erasure["ids"]}
    rewritten = {(segment, frame) for erasure in erasures for segment, frame in erasure["frames"]}
    neighbours = {post_id for erasure in erasures for post_id in erasure.get("neighbours", ())}
    for listing in sightings.listings(db, erased):
        rewritten.add((listing.segment, listing.frame))
        records = {entry.start for entry in listing.entries if entry.post_id in erased}
        neighbours.update(entry.post_id for entry in listing.entries if entry.start in records)
    for some in chunks(erased):
        labels = db["codings"].find({"about": {"$in": some}}, ["segment", "frame"])
        rewritten.update((label["segment"], label["frame"]) for label in labels)
    unload(db, rewritten)
    delete_posts(db, erased)
    # A takeout's deleted post is its own notice, and goes. A notice that stays in raw/ is loaded again with its frame.
    for some in chunks(erased):
        db["deletions"].delete_many({"_id": {"$in": some}})
    forgotten = reworker.rework(neighbours - erased, lambda listing: (listing.segment, listing.frame) in rewritten)
    for segment, frame in rewritten:
        _forget_labels_and_handles(db, f"{segment}:{frame}:")
    unload(db, rewritten, (*_GIVEN_BY_FRAMES, "sightings"))
    return forgotten


def _forget_readings(reworker: Reworker, readings: list[str]) -> int:
    db, going, segments = reworker.db, set(readings), set[str]()
    for some in chunks(readings):
        # Once this has begun it must be finished, even if their source is imported again after a crash.
        db.durable("segments").update_many({"_id": {"$in": some}}, {"$set": {"stale": True}})
        segments.update(db["segments"].distinct("segment", {"_id": {"$in": some}}))
    seen = (post_id for reading in readings for post_id in sightings.seen_in(db, reading))
    forgotten = reworker.rework(seen, lambda listing: listing.reading in going)
    for reading in readings:
        _forget_deletions(db, reading)
    # Notices and set-aside records are the same under every reading, so the other readings load theirs again.
    mark_incomplete(db, segments)
    for segment in segments:
        _forget_labels_and_handles(db, segment)
        for name in _GIVEN_BY_FRAMES:
            db[name].delete_many(sightings.id_starts_with(segment))
    for reading in readings:
        db["sightings"].delete_many(sightings.of_reading(reading))
        db["segments"].delete_one({"_id": reading})
    return forgotten


def _forget_deletions(db: Database, reading: str) -> None:
    """Any other frame with a notice of the same deletion is loaded again, and marks the post anew."""
    for some in chunks(sightings.deleted_in(db, reading)):
        others = db["sightings"].find({"ids": {"$in": some}, "deletes": True}, ["segment", "frame"])
        unload(db, {(listing["segment"], listing["frame"]) for listing in others})
        db["deletions"].delete_many({"_id": {"$in": some}})
        for condition in accounts.deleted_by(some):
            marked = db["all_posts"].find({**condition, "deleted": True}, ["retweet_of_id"])
            for posts in chunks(marked):
                _unmark(db, {post["_id"]: post["retweet_of_id"] for post in posts})


def _unmark(db: Database, originals: dict[str, str | None]) -> None:
    """Clear `deleted` on the posts that no notice deletes any more. `originals` has what each retweets, by its id."""
    keys = {post_id: accounts.deletion_keys(post_id, original) for post_id, original in originals.items()}
    gone = set(db["deletions"].distinct("_id", {"_id": {"$in": [key for each in keys.values() for key in each]}}))
    living = {"_id": {"$in": [post_id for post_id, each in keys.items() if gone.isdisjoint(each)]}}
    db["tweets"].update_many(living, {"$unset": {"_archive.deleted": ""}})
    db["all_posts"].update_many(living, {"$set": {"deleted": False}})
    log_forgotten(db, originals)


def _forget_labels_and_handles(db: Database, prefix: str) -> None:
    """Delete those whose `_id` has this prefix. Their posts are updated first, while it is known which those are."""
    for some in chunks(db["codings"].find(sightings.id_starts_with(prefix))):
        keys, labelled = [coding["_id"] for coding in some], codings.posts_about(db, some)
        codings.relabel(db, labelled, without=set(keys))
        log_forgotten(db, labelled)
        db["codings"].delete_many({"_id": {"$in": keys}})
    accounts.forget_handles(db, sightings.id_starts_with(prefix))
