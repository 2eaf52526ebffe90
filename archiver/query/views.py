"""Saved queries in mongosh and Compass: as views, and as text to paste."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import bson
import xxhash
from bson import json_util
from pymongo.errors import OperationFailure

from archiver.errors import UsageError
from archiver.mongo.database import BOOKKEEPING, COLLECTIONS, Database
from archiver.mongo.errors import EXISTS, UNAUTHORIZED, tolerating
from archiver.post import HIDDEN, Json
from archiver.progress import Progress
from archiver.query import saved
from archiver.query.aggregation import build
from archiver.query.filter import Filter

_POSTS: tuple[str, list[Json]] = (
    "all_posts",
    [{"$match": {"collected": True, "deleted": False}}, {"$unset": list(HIDDEN)}],
)


def publish(db: Database, own_folder: Path, progress: Progress) -> None:
    """Make a view of each pipeline that needs no parameter. A collection or view that we did not make is left alone."""
    files, metadata = saved.files(own_folder), db.metadata()
    digest = xxhash.xxh3_64_hexdigest(b"".join(name.encode() + path.read_bytes() for name, path in files.items()))
    present = {each["name"]: each["type"] for each in db.mongo.list_collections(nameOnly=True)}
    if metadata.get("views_digest") == digest and present.keys() >= {*metadata["views"]}:
        return
    wanted = {}
    for name, path in files.items():
        try:
            if (
                name not in (*COLLECTIONS, *BOOKKEEPING)
                and path.suffix == ".json"
                and not (query := saved.read(path)).required
            ):
                aggregation = build(query, {}, Filter(), None, list)
                wanted[name] = aggregation.collection, aggregation.pipeline
        except UsageError as error:
            progress.say(str(error))
    wanted["posts"] = _POSTS
    ours = {name for name in db.metadata().get("views", ()) if present.get(name) == "view"}
    wanted = {name: view for name, view in wanted.items() if name in ours or name not in present}
    with tolerating(UNAUTHORIZED):  # a reader uses the views that a writer made
        _replace(db, wanted, ours, progress)
        db.record(views=sorted(wanted), views_digest=digest)


def _replace(db: Database, wanted: dict[str, tuple[str, list[Json]]], ours: set[str], progress: Progress) -> None:
    db.record(views=sorted({*ours, *wanted}))
    for name in ours - wanted.keys():
        db.mongo.drop_collection(name)
    for name, (collection, pipeline) in wanted.items():
        try:
            with tolerating(EXISTS):
                db.mongo.command("collMod" if name in ours else "create", name, viewOn=collection, pipeline=pipeline)
        except OperationFailure as error:
            progress.say(f"The query {name} cannot be a view: {(error.details or {}).get('errmsg')}")


def as_mongosh(collection: str, pipeline: list[Json]) -> str:
    stages = ",\n".join(f"  {_javascript(stage)}" for stage in pipeline)
    return f"db.{collection}.aggregate([\n{stages}\n])"


def _javascript(value: Any) -> str:
    if isinstance(value, dict):
        return _object(value)
    if isinstance(value, list):
        return f"[{', '.join(map(_javascript, value))}]"
    if isinstance(value, datetime):
        return f'ISODate("{value.replace(tzinfo=value.tzinfo or UTC).isoformat(timespec="milliseconds")}")'
    if isinstance(value, int) and abs(value) >= 2**53:
        return f'Long("{value}")'
    if value is None or (isinstance(value, str | int | float) and not isinstance(value, bson.Code)):
        return json.dumps(value)
    return f"EJSON.deserialize({json_util.dumps(value)})"


def _object(value: Json) -> str:
    return "{" + ", ".join(f"{json.dumps(key)}: {_javascript(item)}" for key, item in value.items()) + "}"
