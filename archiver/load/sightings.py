"""The collection `sightings`: where in raw/ each appearance of a post lies, and what it saw.

A document for each sighting would cost the server as much as the posts do, so all of a frame's are packed into one
listing. A document with `deletes` has no sightings: it lists the posts that the frame's notices delete.
"""

import re
from collections.abc import Callable, Iterable, Iterator

import xxhash
from msgspec import Struct, json

from archiver.mongo.database import Database, chunks
from archiver.post import Json

_IN_ONE_DOCUMENT = 5_000


class Entry(Struct, array_like=True, gc=False):
    post_id: str
    rank: str  # "" for an embedded sighting
    start: int  # of its record, in the frame's text
    end: int
    seen_at: int | None
    counts: list[int] | None
    note_id: str


class Listing(Struct):
    """Some or all of a frame's sightings."""

    reading: str
    segment: str
    frame: int
    entries: list[Entry]
    key: str


# A listing's entries are stored as JSON Lines.
_packed: Callable[[list[Entry]], bytes] = json.Encoder().encode_lines
_entries_in: Callable[[bytes], list[Entry]] = json.Decoder(Entry).decode_lines


def documents(where: Json, entries: list[Entry]) -> Iterator[Json]:
    """The listings to store for one frame. `where` has the frame's reading, segment and number."""
    for some in chunks(entries, _IN_ONE_DOCUMENT):
        packed = _packed(some)
        key = f"{where['reading']}:{where['frame']}:{xxhash.xxh3_64_hexdigest(packed)}"
        yield {"_id": key, **where, "ids": list({entry.post_id: None for entry in some}), "entries": packed}


def of_deletions(where: Json, ids: list[str]) -> Iterator[Json]:
    for number, some in enumerate(chunks(dict.fromkeys(ids), _IN_ONE_DOCUMENT)):
        key = f"{where['reading']}:{where['frame']}:deletes-{number}"
        yield {"_id": key, **where, "ids": some, "entries": b"", "deletes": True}


def listings(db: Database, ids: Iterable[str], **condition: Json) -> Iterator[Listing]:
    """The listings that have a sighting of any of these posts."""
    return _listings(db, ids, condition, _entries_in)


def listings_of_one(db: Database, post_id: str, **condition: Json) -> Iterator[Listing]:
    """The listings that have a sighting of this post, each with only that post's entries.

    A much retweeted post is in thousands of listings, so its lines are found before anything is decoded.
    """
    own_line = re.compile(re.escape(b"\n[" + json.encode(post_id) + b",") + b".*")

    def own_entries(packed: bytes) -> list[Entry]:
        return _entries_in(b"".join(own_line.findall(b"\n" + packed)))

    return _listings(db, [post_id], condition, own_entries)


def _listings(
    db: Database, ids: Iterable[str], condition: Json, decode: Callable[[bytes], list[Entry]]
) -> Iterator[Listing]:
    for some in chunks(ids):
        for each in db["sightings"].find({"ids": {"$in": some}, **condition}, {"ids": 0}, batch_size=20):
            yield Listing(each["reading"], each["segment"], each["frame"], decode(each["entries"]), each["_id"])


def seen_in(db: Database, reading: str) -> Iterator[str]:
    """The ids of the posts that a reading has seen, some of them more than once."""
    return _ids(db, {**of_reading(reading), "deletes": None})


def deleted_in(db: Database, reading: str) -> Iterator[str]:
    return _ids(db, {**of_reading(reading), "deletes": True})


def of_reading(reading: str) -> Json:
    return id_starts_with(f"{reading}:")


def id_starts_with(start: str) -> Json:
    """A condition that the index of `_id` serves."""
    return {"_id": {"$gte": start, "$lt": f"{start}~"}}


def _ids(db: Database, condition: Json) -> Iterator[str]:
    for listing in db["sightings"].find(condition, {"ids": 1}, batch_size=20):
        yield from listing["ids"]
