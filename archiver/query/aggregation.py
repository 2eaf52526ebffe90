"""A query, its parameters and a filter, put together and checked, without a look at the database."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import bson
from bson.errors import BSONError

from archiver.errors import UsageError, unknown
from archiver.post import COLUMNS, HIDDEN, Json
from archiver.query import template
from archiver.query.filter import Filter
from archiver.query.filter.to_mongo import to_mongo
from archiver.query.filter.tree import All, Match, Node, all_of, equals
from archiver.query.saved import SavedQuery
from archiver.raw.sources import Source

COLLECTED, NOT_DELETED = equals("collected", True), equals("deleted", False)

_TO_RAW_JSON: list[Json] = [
    {"$project": {"_id": 1}},
    {"$lookup": {"from": "tweets", "localField": "_id", "foreignField": "_id", "as": "raw"}},
    {"$unwind": "$raw"},
    {"$replaceWith": "$raw"},
]


@dataclass
class Aggregation:
    query: SavedQuery
    values: Json  # of its parameters
    filter: Filter
    limit: int | None
    scope: All  # what a post must meet, deleted or not
    raw_match: Json  # for a query of `tweets`, what the post's raw JSON must meet
    hides_deleted: bool
    remarks: tuple[str, ...] = ()  # on what the names in its filter turned out to stand for
    coverage_counts: tuple[int, ...] | None = None  # what `coverage.to_count` asks for, if the word index knew it
    is_cut_to_its_limit: bool = False  # the word index has left in `scope` only the first few posts by time
    indexed_terms: tuple[Node, ...] = ()  # those of `scope` that DuckDB looks up in the word index

    @property
    def passing(self) -> All:
        return all_of(NOT_DELETED, self.scope) if self.hides_deleted else self.scope

    @property
    def columns(self) -> dict[str, str] | None:
        """None if the query does not declare them."""
        columns = self.query.columns
        if columns and "interval" in self.values and not self.values["interval"]:
            columns = {name: kind for name, kind in columns.items() if kind != "period"}
        return {"group": "string", **columns} if columns and self.split_by else columns

    @property
    def split_by(self) -> str | None:
        """The parameter `by`, if the query splits its posts into groups by it."""
        return self.values.get("by") if "$splitBy" in template.keys_in(self.query.pipeline) else None

    @property
    def collection(self) -> str:
        """Where its pipeline starts. A search of `tweets` starts at `all_posts`, which has the uniform fields."""
        return "all_posts" if self._searches_raw_json else self.query.collection

    @cached_property
    def template(self) -> list[Json]:
        """The saved stages with their parameters filled in, but not yet written out for an engine."""
        return template.fill_in(self.query.pipeline, {**self.values, "tz": self.filter.tz})

    @cached_property
    def stages(self) -> list[Json]:
        """The stages that MongoDB runs, with the filter and the limit."""
        if self.query.sql is not None:
            raise UsageError(f"The query {self.query.name} is SQL, so it has no pipeline.")
        before, condition = [], to_mongo(self.scope if self.query.collection == "notices" else self.passing)
        if self.query.collection == "tweets":
            before = [{"$match": to_mongo(self.scope)}, *_TO_RAW_JSON] if self._searches_raw_json else []
            shown = {"_archive.deleted": {"$ne": True}} if self.hides_deleted else {}
            condition = to_mongo(all_of(*(Match(each) for each in (shown, self.raw_match) if each)))
        stages = template.for_mongo(self.template, condition, self.values.get("interval"), self.filter)
        return [*before, *stages, *([{"$limit": self.limit}] if self.limit else [])]

    @property
    def pipeline(self) -> list[Json]:
        """The stages for a view or another program, which also drop the working fields from whole posts."""
        declared = self.query.columns
        gives_whole_posts = declared == COLUMNS or (not declared and self.query.collection == "all_posts")
        return [*self.stages, {"$unset": list(HIDDEN)}] if gives_whole_posts else self.stages

    def only(self, *names: str) -> "Aggregation":
        """The same query with only these of its columns, and its `group` if it has one."""
        if self.query.sql is not None or not (columns := self.columns):
            raise UsageError(f"The query {self.query.name} is not a pipeline that declares its columns.")
        for name in names:
            if name not in columns:
                raise unknown("column", name, columns)
        return replace(self, query=replace(self.query, columns={name: columns[name] for name in names}))

    @property
    def _searches_raw_json(self) -> bool:
        return self.query.collection == "tweets" and self.scope.terms != (COLLECTED,)


def build(
    query: SavedQuery, given: Mapping[str, Any], chosen: Filter, limit: int | None, sources: Callable[[], list[Source]]
) -> Aggregation:
    if not isinstance(given, Mapping):
        raise UsageError(
            f'Parameters go in a dict, such as {{"interval": "week"}}. For a search, give where={given!r}.'
        )
    if limit is not None and not (isinstance(limit, Integral) and 0 < limit < 2**63):
        raise UsageError(f"The limit must be a whole number from 1 up, not {limit!r}.")
    query, limit = query.for_parameters(given), limit and int(limit)
    if query.collection == "notices" and (chosen.where or chosen.has_lists):
        raise UsageError(f"The query {query.name} is of notices, not posts: it takes --since, --until and --match.")
    is_raw = query.collection == "tweets"
    match = chosen.matching(of_posts=query.collection == "all_posts")
    terms = [*chosen.search(sources).terms, *([Match(match)] if match and not is_raw else [])]
    if is_raw or (query.collection == "all_posts" and not chosen.include_embedded and "embedded" not in query.include):
        terms.insert(0, COLLECTED)
    hides_deleted = not chosen.include_deleted and "deleted" not in query.include
    values = query.values(given, chosen.tz)
    aggregation = Aggregation(query, values, chosen, limit, all_of(*terms), match if is_raw else {}, hides_deleted)
    try:
        bson.encode({"all": aggregation.stages if query.sql is None else [to_mongo(aggregation.scope), values]})
    except (BSONError, OverflowError, ValueError, RecursionError) as error:
        raise UsageError(f"The filter or a parameter holds a value that MongoDB cannot take: {error}.") from None
    return aggregation
