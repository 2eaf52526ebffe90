"""The one filter that stands in front of every query, export and search."""

import json
import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import Any, Self, TypedDict

from bson import json_util
from bson.errors import BSONError

from archiver.errors import UsageError, unknown
from archiver.post import FIELDS, Json
from archiver.query.filter import checks
from archiver.query.filter.tree import All, Compare, Node, OneOf, all_of
from archiver.query.times import When, instant, zone
from archiver.raw.sources import Source

_AS_IN_MONGOSH = re.compile(r""""(?:[^"\\]|\\.)*"|'([^'\\]*)'|([$\w.]+)(?=\s*:)""")
_TIMES = {field.name for field in FIELDS if field.type == "timestamp"}
_HABITS = {
    r"\S\s+or\s+\S": 'The word "or" was searched for. To find either of two terms, write OR in capitals.',
    r"(?<![^\s(])['‘][^'‘’]+['’](?![^\s)])": "Single quotation marks were searched for. Put a phrase in double ones.",
    r"(?<![^\s(])[-#@]?\w+\*(?![^\s)])": "The * was searched for: there are no wildcards. Join the words with OR.",
}

Listing = str | os.PathLike[str] | Collection[str | int]  # a list's file, or its entries


class FilterOptions(TypedDict, total=False):
    """The filter as keywords, which every method that reads posts takes."""

    where: str | None
    match: str | Json | None
    since: When | None
    until: When | None
    tz: str
    include_deleted: bool
    include_embedded: bool
    ids: Listing | None
    authors: Listing | None


@dataclass(frozen=True)
class Filter:
    where: str | None = None
    match: str | Json | None = None
    since: When | None = None
    until: When | None = None
    tz: str = "UTC"
    include_deleted: bool = False
    include_embedded: bool = False
    ids: Listing | None = None
    authors: Listing | None = None

    def __post_init__(self) -> None:
        for name, value in (("where", self.where or ""), ("tz", self.tz)):
            if not isinstance(value, str):
                raise UsageError(f"`{name}` takes one string, not {value!r}.")
        if isinstance(self.include_deleted, str) or isinstance(self.include_embedded, str):
            raise UsageError("`include_deleted` and `include_embedded` take True or False, without quotes.")
        zone(self.tz)
        if self.since and self.until and instant(self.since, self.tz) >= instant(self.until, self.tz):
            raise UsageError("No time is both on or after --since and before --until, which is exclusive.")
        if not all(each is None or isinstance(each, Collection | os.PathLike) for each in (self.ids, self.authors)):
            raise UsageError("`ids` and `authors` each take a file's path or a list.")

    @classmethod
    def of(cls, options: FilterOptions) -> Self:
        for name in options.keys() - FilterOptions.__annotations__.keys():
            error = unknown("option", name, [*FilterOptions.__annotations__, "limit", "params"])
            raise UsageError(f'{error} A query\'s own parameters go in a dict, as in params={{"{name}": ...}}.')
        return cls(**options)

    @property
    def has_lists(self) -> bool:
        return self.ids is not None or self.authors is not None

    def shown(self) -> Json:
        """The options that were given, as plain values for a reader. A list of entries is shown by its size."""

        def plain(value: Any) -> Any:
            if isinstance(value, bool | dict | str):
                return value
            return f"a list of {len(value):,}" if isinstance(value, Collection) else str(value)

        given = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: shown for name, value in given if value is not None and (shown := plain(value))}

    def range(self) -> list[datetime]:
        """The first and last instants that pass, as far as `since` and `until` say."""
        ends = ((self.since, 0), (self.until, 1))
        return [instant(when, self.tz) - timedelta(milliseconds=less) for when, less in ends if when]

    def search(self, sources: Callable[[], list[Source]]) -> All:
        """What `where`, `since` and `until` ask of a post."""
        terms: list[Node] = []
        if self.where and self.where.strip():
            from archiver.query.filter import search

            terms.append(search.parse(self.where, self.tz, lambda name: _from_source(name, sources())))
        if self.since:
            terms.append(Compare("created_at", ">=", instant(self.since, self.tz)))
        if self.until:
            terms.append(Compare("created_at", "<", instant(self.until, self.tz)))
        return checks.possible(all_of(*terms))

    def hints(self) -> list[str]:
        """Remarks on syntax from other search engines, which is valid here but means something else."""
        bare = re.sub(r'["“][^"”]*["”]', '""', self.where or "")
        return [hint for pattern, hint in _HABITS.items() if re.search(pattern, bare)]

    def matching(self, *, of_posts: bool) -> Json:
        """`match`, which may be typed as in mongosh, with bare keys and single quotes."""
        match: Any = self.match
        if isinstance(match, str):
            match = extended_json(
                _AS_IN_MONGOSH.sub(lambda m: json.dumps(m[m.lastindex]) if m.lastindex else m[0], match), "--match"
            )
        if match is not None and not isinstance(match, dict):
            raise UsageError('--match takes an object, such as \'{"likes": {"$gt": 10}}\'.')
        if not match or not of_posts:
            return match or {}
        typed = self._typed(match)
        checks.fields_of_posts(typed)
        return typed

    def _typed(self, match: Json) -> Json:
        """With ids as text and times as dates. Given as numbers or as text, they would silently match nothing."""
        typed: Json = {}
        for key, value in match.items():
            if key in ("$and", "$or", "$nor") and isinstance(value, list):
                typed[key] = [self._typed(each) if isinstance(each, dict) else each for each in value]
            elif key == "id" or key.endswith("_id"):
                typed["_id" if key == "id" else key] = _converted(value, int, str)
            else:
                typed[key] = _converted(value, str, lambda text: instant(text, self.tz)) if key in _TIMES else value
        return typed


def extended_json(text: str | bytes, what: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_extended)
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, BSONError, RecursionError) as error:
        raise UsageError(f"{what} is not valid JSON: {error}.") from None


def select_sources(name: str, sources: list[Source]) -> list[Source]:
    """The sources that have this name, or a folder or file of that name, or that match it as a pattern with *."""
    wanted = re.sub(r"\.(gz|bz2|xz|zst)$", "", name.lower().strip("/"))

    def is_named(source: Source) -> bool:
        path = f"/{source.shown_name.lower()}/"
        if "/" in wanted and f"/{source.folder}/{source.name}".lower().endswith(f"/{wanted}"):
            return True
        return f"/{wanted}/" in path or f"/{wanted}." in path or ("*" in wanted and fnmatchcase(path, f"*/{wanted}/*"))

    if found := list(filter(is_named, sources)):
        return found
    raise unknown("source", name, {source.shown_name for source in sources})


def _from_source(name: str, sources: list[Source]) -> Node:
    keys = {piece.key for source in select_sources(name, sources) for piece in source.pieces}
    return OneOf("_segments", tuple(sorted(keys)))


def _extended(pairs: list[tuple[str, Any]]) -> Any:
    """As Extended JSON, but `$regex` stays the query operator, whose pattern may be a parameter."""
    value = dict(pairs)
    return value if "$regex" in value else json_util.object_hook(value)


def _converted(value: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {
            key: _converted(item, kind, convert) if key in checks.COMPARISONS else item for key, item in value.items()
        }
    if isinstance(value, list):
        return [_converted(item, kind, convert) for item in value]
    return convert(value) if type(value) is kind else value
