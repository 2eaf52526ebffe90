"""A saved query, its parameters and a filter, put together as one aggregation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import bson
from bson.errors import BSONError

from archiver.errors import UsageError
from archiver.post import HIDDEN, Json
from archiver.query import template
from archiver.query.filter import Filter, all_of
from archiver.query.saved import POST_COLUMNS, SavedQuery
from archiver.raw.store import Source


@dataclass
class Aggregation:
    query: SavedQuery
    values: Json  # of its parameters
    filter: Filter
    collection: str
    stages: list[Json]
    columns: dict[str, str] | None
    scope: list[Json]  # what a post must meet, deleted or not
    hides_deleted: bool

    @property
    def pipeline(self) -> list[Json]:
        """The stages for use elsewhere, where nothing picks the columns out of a whole post."""
        gives_whole_posts = self.columns == POST_COLUMNS or (not self.columns and self.query.collection == "all_posts")
        return [*self.stages, {"$unset": list(HIDDEN)}] if gives_whole_posts else self.stages


def build(
    query: SavedQuery, given: Mapping[str, Any], chosen: Filter, limit: int | None, sources: Callable[[], list[Source]]
) -> Aggregation:
    values = query.values(given, chosen.tz)
    hides_deleted = not chosen.include_deleted and "deleted" not in query.include
    collected = [] if chosen.include_embedded or "embedded" in query.include else [{"collected": True}]
    live = [{"deleted": False}] if hides_deleted else []
    search, match = chosen.search(sources), chosen.matching(of_posts=query.collection == "all_posts")
    collection, before = query.collection, []
    if collection == "notices":
        if chosen.where:
            raise UsageError(f"The query {query.name} is of notices, not posts: it takes --since, --until and --match.")
        scope, condition = [], [*search, *match]
    elif collection == "tweets":
        scope = [{"collected": True}, *search]
        condition = [*([{"_archive.deleted": {"$ne": True}}] if hides_deleted else []), *match]
        if search:  # the uniform fields that a search needs are in all_posts
            collection, before = "all_posts", [{"$match": all_of(scope)}, *_TO_OWN_JSON]
    else:
        scope = [*collected, *search, *match]
        condition = [*live, *scope]
    stages = (
        query.pipeline
        if any(stage in template.FILTERS for stage in query.pipeline)
        else [template.FILTERS[0], *query.pipeline]
    )
    stages = before + template.expand(
        stages, {**values, "tz": chosen.tz, "filter": all_of(condition), " range": chosen.range()}
    )
    if limit is not None:
        if not 0 < limit < 2**63:
            raise UsageError("The limit must be a whole number from 1 up.")
        stages.append({"$limit": limit})
    try:
        bson.encode({"pipeline": stages})
    except (BSONError, OverflowError, ValueError, RecursionError) as error:
        raise UsageError(f"The filter or a parameter holds a value that MongoDB cannot take: {error}.") from None
    columns = query.columns
    if columns and "interval" in values and not values["interval"]:
        columns = {name: kind for name, kind in columns.items() if kind != "period"}
    return Aggregation(query, values, chosen, collection, stages, columns, scope, hides_deleted)


_TO_OWN_JSON: list[Json] = [
    {"$project": {"_id": 1}},
    {"$lookup": {"from": "tweets", "localField": "_id", "foreignField": "_id", "as": "own"}},
    {"$unwind": "$own"},
    {"$replaceWith": "$own"},
]
