"""Checking MongoDB against raw/, in bounded memory.

First, workers read the frames and set down what each says of each post, in a file for each range of ids. Then each
range is merged and compared with the same range of the database.
"""

import os
import pickle
import shutil
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import bson
import xxhash
from bson.raw_bson import RawBSONDocument

from archiver import fetched
from archiver.load import accounts, codings, datasets
from archiver.load.batch import Batch, Batcher, Part
from archiver.load.erasures import erased_in
from archiver.load.state import State, document, merge, pack, unpack
from archiver.load.task import grouped
from archiver.mongo.database import Database, chunks, connect, plain_errors, sharing
from archiver.post import FROM_TEXT, Json
from archiver.progress import Progress
from archiver.raw.store import RawStore
from archiver.workers import Workers, report

_RANGE = 15_000  # posts
_SAMPLES_A_RANGE = 10
_NAMED = 20  # of each kind of fault; the rest are counted
_KEYED = ("all_posts", "tweets", "deletions")

Faults = dict[str, list[str]]  # what is wrong, and with which ids


@dataclass
class _Job:
    raw: Path
    uri: str
    scratch: Path
    bounds: list[str]
    parts: list[Part]
    range: int = 0


def compare(
    raw: RawStore, db: Database, parts: list[Part], scratch: Path, workers: Workers, progress: Progress
) -> tuple[int, list[str]]:
    """How many posts these frames give, and how the database differs from that."""
    bounds, posts = _bounds(db), 0
    named: Faults = {}
    counts: dict[str, int] = {}

    def note(faults: Faults) -> None:
        for fault, ids in faults.items():
            counts[fault] = counts.get(fault, 0) + len(ids)
            named[fault] = (named.get(fault, []) + ids)[:_NAMED]

    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700, parents=True)
    try:
        with sharing(db):
            progress.start("Reading posts", sum(part.frame.length for part in parts))
            jobs = (_Job(raw.folder, db.uri, scratch, bounds, group) for group in grouped(parts))
            for faults in workers.map(_set_down, jobs, progress.advance):
                note(faults)
            progress.start("Checking MongoDB", len(bounds) + 1, "ranges")
            jobs = (_Job(raw.folder, db.uri, scratch, bounds, [], number) for number in range(len(bounds) + 1))
            for count, faults in workers.map(_compare_range, jobs):
                note(faults)
                posts += count
                progress.advance(1)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    for name in _KEYED:
        odd = db[name].find({"_id": {"$not": {"$type": "string"}}}, {"_id": 1}, hint="_id_")
        note({f"extra in {name}": [str(each["_id"]) for each in odd]})
    problems = [
        f"{count:,} {fault}: {', '.join(named[fault])}{' and more' * (count > _NAMED)}. `archive rebuild` mends that."
        for fault, count in counts.items()
        if count
    ]
    return posts, problems


def _bounds(db: Database) -> list[str]:
    """Ids that cut the posts and deletions into ranges of about equal size."""
    bounds: list[str] = []
    for name in ("all_posts", "deletions"):
        if wanted := db[name].estimated_document_count() // _RANGE * _SAMPLES_A_RANGE:
            drawn = (
                each["_id"] for each in db[name].aggregate([{"$sample": {"size": wanted}}, {"$project": {"_id": 1}}])
            )
            bounds += sorted(key for key in drawn if isinstance(key, str))[_SAMPLES_A_RANGE // 2 :: _SAMPLES_A_RANGE]
    return sorted(set(bounds))


def _set_down(job: _Job) -> Faults:
    faults: Faults = {}
    raw = RawStore(job.raw)

    def take(batch: Batch) -> None:
        ranges: dict[int, list[Any]] = {}
        said = chain(
            batch.states.items(),
            ((key, (copy.rank, xxhash.xxh3_64_intdigest(copy.bson))) for key, copy in batch.copies.items()),
            ((key, None) for key in batch.deletions),
            (
                (key, datasets.of_pieces(unpack(state).pieces, batch.datasets))
                for key, state in (batch.states.items() if batch.datasets else ())
            ),
        )
        for entry in said:
            ranges.setdefault(bisect_right(job.bounds, entry[0]), []).append(entry)
        for number, entries in ranges.items():
            (job.scratch / str(number)).mkdir(exist_ok=True)
            with (job.scratch / str(number) / str(os.getpid())).open("ab") as file:
                pickle.dump(entries, file)
        for name, wanted in (("sightings", batch.sightings), ("notices", batch.notices), ("rejects", batch.rejects)):
            for keys in chunks(each["_id"] for each in wanted):
                held = {each["_id"] for each in db[name].find({"_id": {"$in": keys}}, {"_id": 1})}
                faults.setdefault(f"missing from {name}", []).extend(key for key in keys if key not in held)
        for some in chunks(batch.codings):
            stored = {
                each["_id"]: each for each in db["codings"].find({"_id": {"$in": [each["_id"] for each in some]}})
            }
            wrong = (each["_id"] for each in some if stored.get(each["_id"]) != each)
            faults.setdefault("missing from codings, or altered", []).extend(wrong)
        for frame in batch.frames:
            if frame["redact"]:
                faults.setdefault("frames that still hold erased posts", []).append(frame["_id"])

    with plain_errors():
        db = connect(job.uri)
        batcher = Batcher(raw, erased_in(raw), take)
        for part in job.parts:
            batcher.add(part)
            report(part.frame.length)
        batcher.flush()
    return faults


def _compare_range(job: _Job) -> tuple[int, Faults]:
    states, copies, deletions, named = _merged(job.scratch / str(job.range))
    collected = len(copies)
    limits = ["", *job.bounds]
    within: Json = {
        "$gte": limits[job.range],
        **({"$lt": job.bounds[job.range]} if job.range < len(job.bounds) else {}),
    }
    faults: Faults = {f"{how} {name}": [] for name in _KEYED for how in ("missing from", "extra in", "altered in")}
    with plain_errors():
        db = connect(job.uri)
        held = {notice["_id"] for notice in db["deletions"].find({"_id": within}, {"_id": 1})}
        faults["missing from deletions"], faults["extra in deletions"] = (
            sorted(deletions - held),
            sorted(held - deletions),
        )
        keys = {key: accounts.deletion_keys(key, state.retweet_of_id) for key, state in states.items()}
        for others in chunks({other for each in keys.values() for other in each[1:]}):
            deletions.update(each["_id"] for each in db["deletions"].find({"_id": {"$in": others}}, {"_id": 1}))
        deleted = {key for key, each in keys.items() if not deletions.isdisjoint(each)}
        handles = accounts.borrowed(db, [document(key, states[key]) for key in states if accounts.account_of(key)])
        labels = {}
        if db["codings"].find_one():
            labels = codings.fields_for(db, [document(key, states[key]) | handles.get(key, {}) for key in states])
        for post_id, stored in _stored(db, "all_posts", within):
            marks = {"deleted": post_id in deleted, "datasets": sorted(named.get(post_id, ()))}
            if (state := states.pop(post_id, None)) is None:
                faults["extra in all_posts"].append(post_id)
            elif not _is_post(stored, post_id, state, marks | labels.get(post_id, {}) | handles.get(post_id, {})):
                faults["altered in all_posts"].append(post_id)
        for post_id, stored in _stored(db, "tweets", within):
            if (copy := copies.pop(post_id, None)) is None:
                faults["extra in tweets"].append(post_id)
            elif xxhash.xxh3_64_intdigest(_unmarked(stored) if post_id in deleted else stored) != copy[1]:
                faults["altered in tweets"].append(post_id)
    faults["missing from all_posts"], faults["missing from tweets"] = sorted(states), sorted(copies)
    return collected, faults


def _merged(folder: Path) -> tuple[dict[str, State], dict[str, tuple[str, int]], set[str], dict[str, set[str]]]:
    states: dict[str, State] = {}
    copies: dict[str, tuple[str, int]] = {}
    deletions: set[str] = set()
    named: dict[str, set[str]] = {}  # each post's datasets
    for path in folder.glob("*"):
        with path.open("rb") as file:
            while file.peek(1):
                for post_id, said in pickle.load(file):
                    if said is None:
                        deletions.add(post_id)
                    elif isinstance(said, list):
                        named.setdefault(post_id, set()).update(said)
                    elif isinstance(said, bytes):
                        state = unpack(said)
                        states[post_id] = merge(states[post_id], state) if post_id in states else state
                    elif said[0] > copies.get(post_id, ("", 0))[0]:
                        copies[post_id] = said
    return states, copies, deletions, named


def _stored(db: Database, name: str, within: Json) -> Iterator[tuple[str, bytes]]:
    """Each document's id and bytes, undecoded. MongoDB keeps `_id` first: a size, a type, "_id", a length, the text."""
    batches: Any = db[name].find_raw_batches({"_id": within}, batch_size=1000)
    for batch in batches:
        start = 0
        while start < len(batch):
            stored = batch[start : start + int.from_bytes(batch[start : start + 4], "little")]
            yield stored[13 : 12 + int.from_bytes(stored[9:13], "little")].decode(), stored
            start += len(stored)


def _is_post(stored: bytes, post_id: str, state: State, marks: Json) -> bool:
    """`marks` are the fields that lie outside its state."""
    post = document(post_id, state)
    post.update(marks, _state=pack(state))
    expected = bson.encode(post)
    if stored == expected:
        return True
    held = {key: value for key, value in bson.decode(stored).items() if key not in FROM_TEXT}
    return held | dict.fromkeys(fetched.FIELDS) == bson.decode(expected)  # which `integrity.media` checks


def _unmarked(stored: bytes) -> bytes:
    """A deleted post's document as it was before it was marked; nothing if it lacks the mark."""
    fields = dict(RawBSONDocument(stored))
    ours = dict(fields["_archive"]) if isinstance(fields.get("_archive"), RawBSONDocument) else {}
    return bson.encode({**fields, "_archive": ours}) if ours.pop("deleted", None) is True else b""
