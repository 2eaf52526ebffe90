"""Writing a batch, such that any number of loaders can write the same posts at once, and any write can be redone."""

from collections.abc import Iterable

from bson.raw_bson import RawBSONDocument
from pymongo import UpdateOne

from archiver.load import accounts, codings, datasets
from archiver.load.batch import Batch
from archiver.load.documents import Copy
from archiver.load.state import State, document, merge, pack, unpack
from archiver.mirror.changes import Changes
from archiver.mongo.database import Database, chunks, insert_new
from archiver.post import FROM_TEXT, Json, moment

_POSTS_AT_ONCE = 500  # few enough to be encoded while they are still in the processor's cache
_STALE_SCORES = dict.fromkeys(FROM_TEXT, "")


def write(db: Database, batch: Batch, changes: Changes) -> int:
    """Write the batch, and return how many posts were collected for the first time.

    `tweets` goes before `all_posts`, so the rank in a stored state is never above that of the stored copy.
    """
    stored = _stored_posts(db, list(batch.states.keys() | batch.copies.keys()))
    new = _write_copies(db, batch.copies, stored)
    originals: dict[str, str] = {}
    for some in chunks(batch.states.items(), _POSTS_AT_ONCE):
        originals |= _write_posts(db, dict(some), batch.datasets, stored, changes)
    _write_deletions(db, batch.deletions, changes)
    _mark_deleted_earlier(db, originals, changes)
    codings.write(db, batch.codings, batch.states, changes)
    repeated = insert_new(db["notices"], batch.notices)
    accounts.write(db, batch.notices, repeated, batch.states, changes)
    insert_new(db["rejects"], batch.rejects)
    insert_new(db["sightings"], batch.sightings)
    if batch.frames or changes.is_full():
        changes.publish()
    insert_new(db.durable("frames"), batch.frames)
    return new


def _stored_posts(db: Database, ids: list[str]) -> dict[str, Json]:
    """The stored state and datasets of each of these posts that is held."""
    if not ids:
        return {}
    found = db["all_posts"].find({"_id": {"$in": sorted(ids)}}, ["_state", "datasets"], batch_size=len(ids) + 1)
    return {post["_id"]: post for post in found}


def _write_copies(db: Database, copies: dict[str, Copy], stored: dict[str, Json]) -> int:
    """Put each copy in `tweets` unless a better one is there. Returns how many of the posts had no copy before."""
    fresh, better = [], []
    for post_id, copy in copies.items():
        held = unpack(stored[post_id]["_state"]).copy.rank if post_id in stored else ""
        if not held:
            fresh.append(post_id)
        elif copy.rank > held:
            better.append(post_id)
    present = insert_new(db["tweets"], [RawBSONDocument(copies[post_id].bson) for post_id in fresh])
    better += [fresh[position] for position in present]
    # A plain replacement refuses top-level names such as Bluesky's "$type".
    replacements = [
        UpdateOne(
            {"_id": post_id, "_archive.rank": {"$lt": copies[post_id].rank}},
            [{"$replaceWith": {"$literal": RawBSONDocument(copies[post_id].bson)}}],
        )
        for post_id in better
    ]
    if replacements:
        db["tweets"].bulk_write(replacements, ordered=False)
    return len(fresh) - len(present)


def _write_posts(
    db: Database, packed: dict[str, bytes], datasets_of: dict[str, list[str]], stored: dict[str, Json], changes: Changes
) -> dict[str, str]:
    """Insert what is new and compare-and-swap the rest, until each stored state covers ours.

    `datasets_of` has the datasets of each piece that was read. Returns the id that each post retweets, or "".
    """
    pending, originals = list(packed), {}
    while pending:
        inserts: list[Json] = []
        updates: dict[str, UpdateOne] = {}
        for post_id in pending:
            state = unpack(packed[post_id])
            if post_id not in stored:
                inserts.append(post := document(post_id, state))
                post["_state"] = packed[post_id]
                if datasets_of:
                    post["datasets"] = datasets.of_pieces(state.pieces, datasets_of)
            else:
                held = stored[post_id]
                state = merge(before := unpack(held["_state"]), state)
                names = datasets.of_pieces(state.pieces, datasets_of, held["datasets"])
                if state != before or names != held["datasets"]:
                    updates[post_id] = UpdateOne(held, _change(post_id, before, state, names))
            originals[post_id] = state.retweet_of_id
        # Posts that need no change are logged too, since the loader that wrote them may have died before logging them.
        changes.touched(post_id for post_id in pending if post_id in stored)
        pending = [inserts[position]["_id"] for position in changes.insert(inserts)]
        if updates and db["all_posts"].bulk_write(list(updates.values()), ordered=False).matched_count < len(updates):
            pending += updates
        stored = _stored_posts(db, pending)
    return originals


def _change(post_id: str, before: State, after: State, names: list[str]) -> Json:
    old = document(post_id, before)
    changed = {name: value for name, value in document(post_id, after).items() if value != old[name]}
    update: Json = {"$set": {**changed, "datasets": names, "_state": pack(after)}}
    if "text" in changed or "lang" in changed:
        update["$unset"] = _STALE_SCORES
    return update


def _write_deletions(db: Database, deletions: dict[str, int | None], changes: Changes) -> None:
    """Store the notices, then mark the posts that they delete.

    A loader of posts does the reverse: it stores them, then looks for notices. So if two loaders run at once, at
    least one of them sees both the post and its notice.
    """
    if not deletions:
        return
    notices = [{"_id": key} if at is None else {"_id": key, "at": moment(at)} for key, at in sorted(deletions.items())]
    repeated = [notices[position] for position in insert_new(db["deletions"], notices)]
    earlier = [UpdateOne({"_id": each["_id"]}, {"$min": {"at": each["at"]}}) for each in repeated if "at" in each]
    if earlier:
        db["deletions"].bulk_write(earlier, ordered=False)
    db.index("all_posts", "retweet_of")
    for condition in accounts.deleted_by(sorted(deletions)):
        _mark(db, (post["_id"] for post in db["all_posts"].find(condition, {"_id": 1})), changes)


def _mark_deleted_earlier(db: Database, originals: dict[str, str], changes: Changes) -> None:
    """Mark those of the posts just written whose notices were stored before them."""
    if originals and db["deletions"].find_one({}, {"_id": 1}):
        keys = {post_id: accounts.deletion_keys(post_id, original) for post_id, original in originals.items()}
        asked = sorted({key for each in keys.values() for key in each})
        gone = {notice["_id"] for notice in db["deletions"].find({"_id": {"$in": asked}}, {"_id": 1})}
        _mark(db, (post_id for post_id, each in keys.items() if not gone.isdisjoint(each)), changes)


def _mark(db: Database, ids: Iterable[str], changes: Changes) -> None:
    for chunk in chunks(ids):
        changes.touched(chunk)
        db["all_posts"].update_many({"_id": {"$in": chunk}}, {"$set": {"deleted": True}})
        db["tweets"].update_many({"_id": {"$in": chunk}}, {"$set": {"_archive.deleted": True}})
