"""Dialects: what a record means. Each is a schema in loaders/ and a module here, of the same name, with a `read`."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import jsonschema_rs
import orjson

from archiver.formats.dialects.values import Context, Item
from archiver.post import Json
from archiver.shipped import shipped

# The first schema that accepts a record wins, and each that is tried costs time.
NAMES = (
    "v1", "takeout", "grailbird", "v2", "notices", "graphql", "snscrape", "twint", "gnip", "bluesky", "mastodon",
    "twitterapi", "fxtwitter", "syndication", "global_objects", "search_api", "likes", "outbox", "labels", "not_posts",
)  # fmt: skip


class Dialect(NamedTuple):
    name: str
    schema: Json
    accepts: Callable[[Any], bool]
    read: Callable[[Json, Context], list[Item]]


@cache
def dialects() -> list[Dialect]:
    schemas = {name: orjson.loads((shipped("loaders") / f"{name}.json").read_bytes()) for name in NAMES}
    return [
        Dialect(name, schema, jsonschema_rs.validator_for(schema).is_valid, import_module(f"{__name__}.{name}").read)
        for name, schema in schemas.items()
    ]
