"""The collection `sightings`: where in raw/ each appearance of a post lies, and what it saw.

A document each would cost the server as much as the posts do, so a frame's are packed together.
"""

from collections.abc import Iterable, Iterator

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


_entries_in = json.Decoder(list[Entry]).decode


def documents(where: Json, entries: list[Entry]) -> Iterator[Json]:
    """`where` has the frame's reading, segment and number."""
    for some in chunks(entries, _IN_ONE_DOCUMENT):
        packed = json.encode(some)
        key = f"{where['reading']}:{where['frame']}:{xxhash.xxh3_64_hexdigest(packed)}"
        yield {"_id": key, **where, "ids": list({entry.post_id: None for entry in some}), "entries": packed}


def listings(db: Database, ids: Iterable[str], **condition: Json) -> Iterator[Listing]:
    """Those that have a sighting of any of these posts."""
    for some in chunks(ids):
        for each in db["sightings"].find({"ids": {"$in": some}, **condition}, {"ids": 0}, batch_size=20):
            yield Listing(each["reading"], each["segment"], each["frame"], _entries_in(each["entries"]))
