"""The numbered log of what was written to `all_posts`, from which the mirror catches up.

An entry follows the writes that it names, and comes before their checkpoint. It has a `file` of posts as they were
inserted, or it says what may have changed: the `ids` of the posts, their `fields`, or both. What it leaves unsaid
stands for all. Ids that are marked `forgotten` are of posts whose earlier rows must not be kept.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archiver.mirror import files
from archiver.mongo.database import Database, chunks, insert_new
from archiver.mongo.errors import Unreachable
from archiver.post import Json

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_IDS, _MOST_BYTES = 30_000, 20 << 20


class Changes:
    """The posts written since the last entry in `changes`. Given the mirror's folder, new ones are staged there."""

    def __init__(self, db: Database, folder: Path | None) -> None:
        self._db, self._folder, self._lifetime = db, folder, db.lifetime()
        self._ids: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)  # by the fields that changed
        self._rows: list[pa.RecordBatch] = []
        self._bytes = 0  # of those rows

    def insert(self, posts: list[Json]) -> list[int]:
        """Insert those that are new, and return the positions of the others."""
        rows = files.rows_of(posts) if self._folder and posts else None  # now, while they are in the processor's cache
        present = insert_new(self._db["all_posts"], posts)
        if rows is None:
            self.touched(post["_id"] for post in posts)
        elif len(present) < len(posts):
            new = sorted({*range(len(posts))} - {*present})
            self._rows.append(rows.take(new) if present else rows)
            self._bytes += rows.get_total_buffer_size()
        return present

    def touched(self, ids: Iterable[str], fields: tuple[str, ...] = ()) -> None:
        """If `fields` are named, no others of these posts have changed."""
        self._ids[fields].update(ids)

    def is_full(self) -> bool:
        return sum(map(len, self._ids.values())) >= _MOST_IDS or self._bytes >= _MOST_BYTES

    def publish(self) -> None:
        """Raises Unreachable if the server may have lost some of those writes."""
        if self._folder and self._rows:
            self._db.journal()  # a post that was staged must never be inserted again
            self._check_lifetime()
            for name, rows in files.write(self._folder, self._rows, files.STAGED).items():
                _append(self._db, file=name, rows=rows)
        for fields, ids in self._ids.items():
            log(self._db, ids, fields)
        self._ids, self._rows, self._bytes = defaultdict(set), [], 0
        self._check_lifetime()

    def _check_lifetime(self) -> None:
        if self._db.lifetime() != self._lifetime:
            raise Unreachable("MongoDB restarted during the load. Nothing was lost: run the command again.")


def log(db: Database, ids: Iterable[str], fields: Sequence[str] = ()) -> None:
    """If `fields` are named, no others of these posts have changed."""
    for some in chunks(ids):
        _append(db, ids=some, rows=len(some), **({"fields": fields} if fields else {}))


def log_forgotten(db: Database, ids: Iterable[str]) -> None:
    """For posts that an erasure or a removal has deleted, or has taken something from."""
    for some in chunks(ids):
        _append(db, ids=some, rows=len(some), forgotten=True)


def log_fields(db: Database, names: Sequence[str]) -> None:
    """For a change to these fields where it is not known in which posts."""
    _append(db, fields=names)


def log_everything(db: Database) -> None:
    _append(db)


def last(db: Database) -> Json:
    """The newest entry's number and token. Together they tell it from one in a log that was lost or replaced."""
    return db["changes"].find_one({}, {"token": 1}, sort=[("_id", -1)]) or {"_id": 0}


def between(db: Database, seen: Json, newest: Json) -> list[Json] | None:
    """The entries after `seen`, without their ids. None if the log no longer goes on from there."""
    entries = list(db["changes"].find({"_id": {"$gte": seen["_id"], "$lte": newest["_id"]}}, {"ids": 0}).sort("_id"))
    marks = [{"_id": 0}, *({"_id": entry["_id"], "token": entry["token"]} for entry in entries)]
    missing = newest["_id"] - seen["_id"]
    is_unbroken = 0 <= missing < len(marks) and (marks[-1 - missing], marks[-1]) == (seen, newest)
    return entries[len(entries) - missing :] if is_unbroken else None


def ids_in(db: Database, entries: list[Json]) -> Iterable[Json]:
    """Each post that these entries name, once, as a document with only its `_id`.

    They are sorted, because MongoDB reads posts that lie near each other much faster.
    """
    stages: list[Json] = [
        {"$match": {"_id": {"$in": [entry["_id"] for entry in entries]}}},
        {"$unwind": "$ids"},
        {"$group": {"_id": "$ids"}},
        {"$sort": {"_id": 1}},
    ]
    return db["changes"].aggregate(stages, allowDiskUse=True, batchSize=10_000)


def _append(db: Database, **entry: Any) -> None:
    """A number is taken only once the one before it can be read, so a reader misses none."""
    while insert_new(db["changes"], [{"_id": last(db)["_id"] + 1, "token": secrets.token_hex(8), **entry}]):
        pass
