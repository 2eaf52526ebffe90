"""Checking MongoDB against raw/.

First, workers read every frame as the loader would, and save what it gives by range of ids. Then each range is
compared with the same range of the database.
"""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bson
from bson.raw_bson import RawBSONDocument

from archiver import fetched
from archiver.integrity.expected import Expected, Ranges, hash_of
from archiver.integrity.faults import REBUILD_MENDS, Faults
from archiver.load import accounts, codings
from archiver.load.batch import Batch, Batcher
from archiver.load.erasures import erased_in
from archiver.load.parts import Part
from archiver.load.state import document, unpack
from archiver.load.task import grouped
from archiver.mongo.database import Database, chunks, connect, sharing
from archiver.mongo.errors import plain_errors
from archiver.post import FROM_TEXT, Json
from archiver.progress import Progress
from archiver.raw.store import RawStore
from archiver.workers import Workers, report

_RANGE = 15_000  # posts
_SAMPLES_A_RANGE = 10
_AT_ONCE = 500  # posts, which are made and compared while they are still in the processor's cache


@dataclass
class _ReadTask:
    raw: Path
    uri: str
    ranges: Ranges
    parts: list[Part]


@dataclass
class _CompareTask:
    uri: str
    ranges: Ranges
    number: int


def compare(
    raw: RawStore, db: Database, parts: list[Part], scratch: Path, workers: Workers, progress: Progress
) -> tuple[int, list[str]]:
    """How many collected posts these frames give, and how the database differs from them."""
    ranges, faults, posts = Ranges(scratch, _bounds(db)), Faults(), 0
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700, parents=True)
    try:
        with sharing(db):
            progress.start("Reading posts", sum(part.frame.length for part in parts))
            reads = (_ReadTask(raw.folder, db.uri, ranges, group) for group in grouped(parts))
            for found in workers.map(_read_frames, reads, progress.advance):
                faults.merge(found)
            progress.start("Checking MongoDB", len(ranges), "ranges")
            comparisons = (_CompareTask(db.uri, ranges, number) for number in range(len(ranges)))
            for count, found in workers.map(_compare_range, comparisons):
                faults.merge(found)
                posts += count
                progress.advance(1)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    for name in ("all_posts", "tweets", "deletions"):  # an id that is not a string lies in no range
        odd = db[name].find({"_id": {"$not": {"$type": "string"}}}, {"_id": 1}, hint="_id_")
        faults.add(f"extra in {name}", (str(each["_id"]) for each in odd))
    return posts, faults.sentences(REBUILD_MENDS)


def _bounds(db: Database) -> list[str]:
    """Ids that cut the posts and deletions into ranges of about equal size."""
    bounds: set[str] = set()
    for name in ("all_posts", "deletions"):
        if size := db[name].estimated_document_count() // _RANGE * _SAMPLES_A_RANGE:
            sample = db[name].aggregate([{"$sample": {"size": size}}, {"$project": {"_id": 1}}])
            ids = sorted(each["_id"] for each in sample if isinstance(each["_id"], str))
            bounds.update(ids[_SAMPLES_A_RANGE // 2 :: _SAMPLES_A_RANGE])
    return sorted(bounds)


def _read_frames(task: _ReadTask) -> Faults:
    raw, faults = RawStore(task.raw), Faults()

    def take(batch: Batch) -> None:
        task.ranges.save(batch)
        _check_frames_documents(db, batch, faults)

    with plain_errors():
        db = connect(task.uri)
        batcher = Batcher(raw, erased_in(raw), take)
        for part in task.parts:
            batcher.add(part)
            report(part.frame.length)
        batcher.flush()
    return faults


def _check_frames_documents(db: Database, batch: Batch, faults: Faults) -> None:
    """Each of these comes from one frame alone, so it can be checked as soon as that is read."""
    for name, wanted in (("sightings", batch.sightings), ("notices", batch.notices), ("rejects", batch.rejects)):
        for keys in chunks(each["_id"] for each in wanted):
            held = _ids(db, name, {"_id": {"$in": keys}})
            faults.add(f"missing from {name}", (key for key in keys if key not in held))
    for some in chunks(batch.codings):
        stored = {each["_id"]: each for each in db["codings"].find({"_id": {"$in": [each["_id"] for each in some]}})}
        faults.add(
            "missing from codings, or altered", (each["_id"] for each in some if stored.get(each["_id"]) != each)
        )
    faults.add("frames that still hold erased posts", (frame["_id"] for frame in batch.frames if frame["redact"]))


def _compare_range(task: _CompareTask) -> tuple[int, Faults]:
    expected, within, faults = task.ranges.load(task.number), task.ranges.condition(task.number), Faults()
    collected = len(expected.copies)
    with plain_errors():
        db = connect(task.uri)
        deletions = _ids(db, "deletions", within)
        faults.add("missing from deletions", sorted(expected.deletions - deletions))
        faults.add("extra in deletions", sorted(deletions - expected.deletions))
        deleted = _compare_all_posts(db, within, expected, faults)
        for post_id, stored in _stored(db, "tweets", within):
            if (copy := expected.copies.pop(post_id, None)) is None:
                faults.add("extra in tweets", [post_id])
            elif hash_of(_unmarked(stored) if post_id in deleted else stored) != copy[1]:
                faults.add("altered in tweets", [post_id])
    faults.add("missing from tweets", sorted(expected.copies))
    return collected, faults


def _compare_all_posts(db: Database, within: Json, expected: Expected, faults: Faults) -> set[str]:
    """Returns the ids of the posts that should be marked as deleted."""
    stored, deleted = dict(_stored(db, "all_posts", within)), set[str]()
    for post in _expected_posts(db, expected):
        post_id = post["_id"]
        if post["deleted"]:
            deleted.add(post_id)
        if (held := stored.pop(post_id, None)) is None:
            faults.add("missing from all_posts", [post_id])
        elif not _is_same_post(held, post):
            faults.add("altered in all_posts", [post_id])
    faults.add("extra in all_posts", stored)
    return deleted


def _expected_posts(db: Database, expected: Expected) -> Iterator[Json]:
    """The documents of `all_posts`. What they take from other collections is checked where those are."""
    has_labels, has_deletions = db["codings"].find_one(), expected.deletions or db["deletions"].find_one()
    for some in chunks(expected.states.items(), _AT_ONCE):
        posts: dict[str, Json] = {}
        originals: dict[str, str] = {}
        for post_id, packed in some:
            state = unpack(packed)
            posts[post_id] = post = document(post_id, state)
            post["_state"], originals[post_id] = packed, state.retweet_of_id
            if names := expected.datasets.get(post_id):
                post["datasets"] = sorted(names)
        for post_id in _deleted(db, originals, expected.deletions) if has_deletions else ():
            posts[post_id]["deleted"] = True
        for post_id, fields in accounts.borrowed(db, list(posts.values())).items():
            posts[post_id] |= fields
        for post_id, fields in codings.fields_for(db, list(posts.values())).items() if has_labels else ():
            posts[post_id] |= fields
        yield from posts.values()


def _deleted(db: Database, originals: dict[str, str], in_range: set[str]) -> list[str]:
    """A post is deleted by its own notice, or by that of its original or account, whose id may be in another range."""
    others = {post_id: accounts.deletion_keys(post_id, original)[1:] for post_id, original in originals.items()}
    gone = _ids(db, "deletions", {"_id": {"$in": [key for keys in others.values() for key in keys]}})
    return [post_id for post_id, keys in others.items() if post_id in in_range or not gone.isdisjoint(keys)]


def _ids(db: Database, name: str, condition: Json) -> set[str]:
    return {each["_id"] for each in db[name].find(condition, {"_id": 1})}


def _stored(db: Database, name: str, condition: Json) -> Iterator[tuple[str, bytes]]:
    """Each document's id and bytes, undecoded. MongoDB keeps `_id` first: a size, a type, "_id", a length, the text."""
    batches: Any = db[name].find_raw_batches(condition, batch_size=1000)
    for batch in batches:
        start = 0
        while start < len(batch):
            stored = batch[start : start + int.from_bytes(batch[start : start + 4], "little")]
            yield stored[13 : 12 + int.from_bytes(stored[9:13], "little")].decode(), stored
            start += len(stored)


def _is_same_post(stored: bytes, post: Json) -> bool:
    """Scores and words are not checked, and `integrity.media` checks the fields that fetching sets."""
    expected = bson.encode(post)
    if stored == expected:
        return True
    held = {key: value for key, value in bson.decode(stored).items() if key not in FROM_TEXT}
    return held | dict.fromkeys(fetched.FIELDS) == bson.decode(expected)


def _unmarked(stored: bytes) -> bytes:
    """A deleted post's document as it was before it was marked as deleted. Empty if it lacks the mark."""
    fields = dict(RawBSONDocument(stored))
    ours = dict(fields["_archive"]) if isinstance(fields.get("_archive"), RawBSONDocument) else {}
    return bson.encode({**fields, "_archive": ours}) if ours.pop("deleted", None) is True else b""
