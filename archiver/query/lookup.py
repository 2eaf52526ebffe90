"""One post: its fields, where its copies lie in raw/, and its counts over time."""

from collections.abc import Iterator
from datetime import UTC
from typing import NamedTuple

import orjson

from archiver.errors import ArchiveError
from archiver.formats.dialects.x_text import status_link
from archiver.mongo.database import Database
from archiver.post import COUNTS, UNKNOWN, Json, moment
from archiver.query.saved import POST_COLUMNS


class Place(NamedTuple):
    """Where a sighting lies, and what it saw."""

    reading: str
    frame: int
    rank: str  # "" for an embedded sighting
    start: int
    end: int
    seen_at: int | None
    counts: list[int] | None
    note_id: str


def post(db: Database, id_or_link: str | int) -> Json:
    """Any post that was seen, deleted and embedded ones too."""
    post_id = status_link(id_or_link)[1] or str(id_or_link).strip().encode(errors="replace").decode()
    found = db["all_posts"].find_one({"_id": post_id})
    if not found and post_id.startswith("https://"):
        found = db["all_posts"].find_one({"url": post_id})
    if not found:
        raise ArchiveError(f"The archive has no post {post_id}. Find one with `archive search WORDS`.")
    row: Json = {name: found.get(name) for name in POST_COLUMNS} | {"id": found["_id"]}
    times = [name for name, kind in POST_COLUMNS.items() if kind == "timestamp" and row[name]]
    return row | {name: row[name].replace(tzinfo=UTC) for name in times}


def places(db: Database, post_id: str) -> Iterator[Place]:
    for listing in db["sightings"].find({"ids": post_id}, {"ids": 0}, batch_size=20):
        for entry in orjson.loads(listing["entries"]):
            if entry[0] == post_id:
                yield Place(listing["reading"], listing["frame"], *entry[1:])


def history(db: Database, post_id: str) -> list[Json]:
    """Each distinct observation of the counts, oldest first; those of unknown time come last."""
    seen = {(place.seen_at, tuple(place.counts), place.rank != "") for place in places(db, post_id) if place.counts}
    return [
        {
            "seen_at": None if at is None else moment(at).replace(tzinfo=UTC),
            **{name: None if count == UNKNOWN else count for name, count in zip(COUNTS, counts, strict=True)},
            "embedded": not collected,
        }
        for at, counts, collected in sorted(seen, key=lambda each: (each[0] is None, each[0] or 0, *each[1:]))
    ]
