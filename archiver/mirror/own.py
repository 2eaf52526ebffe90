"""What `favorited-retweets-v1` reads of the posts' own JSON, as a column of the mirror.

MongoDB would have to unpack every tweet for it, on one core, and an index that covers it slows every load.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from archiver.mirror import files
from archiver.mongo.database import Database
from archiver.post import Json
from archiver.progress import Progress

ODD = b"odd"  # a field has another type, so only MongoDB knows what the query gives


class _User(Struct, gc=False):
    screen_name: str | None = None


class _Original(Struct, gc=False):
    id_str: str | None = None
    user: _User | None = None
    favorite_count: Annotated[int, Meta(ge=0, le=1 << 62)] | None = None


class _Retweet(Struct, gc=False):
    user: _User | None = None
    retweeted_status: _Original | None = None


# The same, for DuckDB's `from_json`.
SHAPE = {
    "user": {"screen_name": "VARCHAR"},
    "retweeted_status": {"id_str": "VARCHAR", "user": {"screen_name": "VARCHAR"}, "favorite_count": "BIGINT"},
}

_encode = msgspec.json.Encoder().encode


def picked(tweet: Json) -> bytes | None:
    """Those fields of a document of `tweets`, as JSON. None unless it is a v1.1 retweet."""
    try:
        return _encode(msgspec.convert(tweet, _Retweet)) if "retweeted_status" in tweet else None
    except msgspec.ValidationError:
        return ODD


def read_back(db: Database, paths: list[Path], progress: Progress) -> None:
    """Give each of these files the column. One that a loader handed over has it already."""
    import pyarrow.parquet as pq

    def columns(file: pq.ParquetFile) -> Iterator[list[bytes | None]]:
        for rows in file.iter_batches(10_000, columns=["_id"]):
            ids = rows["_id"].to_pylist()
            retweets = db["tweets"].find({"_id": {"$in": ids}, "retweeted_status": {"$exists": True}}, _paths(SHAPE))
            found = {tweet["_id"]: picked(tweet) for tweet in retweets}
            yield list(map(found.get, ids))
            progress.advance(len(ids))

    progress.start("Preparing for queries", sum(pq.read_metadata(path).num_rows for path in paths), "posts")
    for path in paths:
        with pq.ParquetFile(path) as file:
            files.write_beside(path, "own", columns(file))


def _paths(shape: Json | str, above: str = "") -> list[str]:
    if isinstance(shape, str):
        return [above[1:]]
    return [path for name, inner in shape.items() for path in _paths(inner, f"{above}.{name}")]
