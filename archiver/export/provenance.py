"""What each column of a user's pipeline is made from, so that pseudonymising need not trust a column's name or type."""

from enum import IntEnum, auto
from functools import reduce
from typing import Any, TypeAlias

from archiver.post import COUNTS, SCORES, Json


class Kind(IntEnum):  # which is quicker to hash than an Enum
    """What a value could tell about a post or an account."""

    SAFE = auto()
    POST_ID = auto()
    ACCOUNT_ID = auto()
    HANDLE = auto()
    ACCOUNT = auto()  # an id or a handle
    DOMAIN = auto()  # safe, unless it is a handle on Bluesky
    TEXT = auto()
    UNSAFE = auto()


# A value's kind or, for an object, each of its fields' kinds. Under _OTHERS stands that of the fields not named.
Origin: TypeAlias = "Kind | dict[str, Origin]"

_OTHERS = "*"
_ACCOUNTS = {Kind.ACCOUNT_ID, Kind.HANDLE, Kind.ACCOUNT}
_LINKS = ("reply_to", "quote_of", "retweet_of")
_SAFE_FIELDS = (
    "platform", "created_at", "kind", "dialect", "collected", "deleted", "text_cut", "lang", "sensitive",
    "author_verified", *COUNTS, "counted_at", "hashtags", "cashtags", "retweet_of_likes", "retweet_of_retweets",
    "country", *(score.name for score in SCORES),
)  # fmt: skip

# Any field that is not named here is unsafe.
POST_FIELDS = {
    **dict.fromkeys(_SAFE_FIELDS, Kind.SAFE),
    **dict.fromkeys(("id", "_id", "conversation_id", "edit_of_id", *(f"{link}_id" for link in _LINKS)), Kind.POST_ID),
    **dict.fromkeys(("author_id", "_mention_ids", *(f"_{link}_author_id" for link in _LINKS)), Kind.ACCOUNT_ID),
    **dict.fromkeys(("author", "_author", "mentions", *(f"{link}_author" for link in _LINKS)), Kind.HANDLE),
    "text": Kind.TEXT,
}
_COLLECTIONS: dict[str, dict[str, Kind]] = {
    "all_posts": POST_FIELDS,
    "posts": POST_FIELDS,
    "tweets": {"_id": Kind.POST_ID, **dict.fromkeys(("lang", "favorite_count", "retweet_count"), Kind.SAFE)},
    "notices": {"post_id": Kind.POST_ID, **dict.fromkeys(("kind", "created_at", "until", "missed"), Kind.SAFE)},
}

_CHOOSING_ROWS = ("$match", "$sort", "$limit", "$skip", "$sample", "$unwind", "$densify", "$unset")
# Operators that give one or more of their arguments' values as they are.
_CHOOSING_VALUES = ("$ifNull", "$first", "$last", "$min", "$max", "$push", "$addToSet", "$mergeObjects", "$toLower")


def column_kinds(collection: str, stages: list[Json], columns: list[str]) -> dict[str, Kind]:
    """The kind of each column that these stages give. A stage or operator that is not known here gives UNSAFE."""
    rows = _after(stages, _collection(collection))
    names = {name: "_id" if name == "id" and isinstance(rows, dict) and "id" not in rows else name for name in columns}
    return {name: _flattened(_field(rows, path)) for name, path in names.items()}


def _collection(name: Any) -> Origin:
    return {**_COLLECTIONS.get(name, {}), _OTHERS: Kind.UNSAFE} if isinstance(name, str) else Kind.UNSAFE


def _after(stages: list[Json], rows: Origin) -> Origin:
    for stage in stages:
        ((name, given),) = stage.items()
        rows = _stage(rows, name, given)
    return rows


def _stage(rows: Origin, name: str, given: Any) -> Origin:
    fields: dict[str, Origin] = rows if isinstance(rows, dict) else {_OTHERS: rows}
    match name, given:
        case _ if name in _CHOOSING_ROWS:
            return rows
        case "$project", dict() if all(value in (0, False) for value in given.values()):
            return rows
        case "$project", dict():
            kept = {key: f"${key}" if value in (1, True) else value for key, value in ({"_id": 1} | given).items()}
            return _assigned({}, rows, kept)
        case "$set" | "$addFields", dict():
            return _assigned(fields, rows, given)
        case "$group", dict():
            return _assigned({}, rows, given)
        case "$count", str():
            return {given: Kind.SAFE}
        case "$sortByCount", _:
            return {"_id": _expression(rows, given), "count": Kind.SAFE}
        case "$bucket" | "$bucketAuto", {"groupBy": key}:
            return _assigned({}, rows, {"_id": {"$bucket": key}, **given.get("output", {"count": {"$sum": 1}})})
        case "$setWindowFields", {"output": dict() as output}:
            return _assigned(fields, rows, output)
        case ("$replaceWith", value) | ("$replaceRoot", {"newRoot": value}):
            return _expression(rows, value)
        case "$unionWith", {"coll": other}:
            return _either(rows, _after(given.get("pipeline", []), _collection(other)))
        case "$lookup", {"from": other, "as": str() as field} if "let" not in given and "." not in field:
            return fields | {field: _after(given.get("pipeline", []), _collection(other))}
    return Kind.UNSAFE


def _assigned(fields: dict[str, Origin], rows: Origin, assignments: Json) -> Origin:
    result = dict(fields)
    for path, value in assignments.items():
        name, _, inner = path.partition(".")
        origin = _expression(rows, value)
        if inner or isinstance(origin, dict):  # which may leave what else the field held
            origin = _either(_field(result, name), _flattened(origin) if inner else origin)
        result[name] = origin
    return result


def _expression(rows: Origin, given: Any) -> Origin:
    match given:
        case "$$ROOT" | "$$CURRENT":
            return rows
        case "$$REMOVE" | None:
            return {}
        case str() if given.startswith("$"):
            return Kind.UNSAFE if given.startswith("$$") else _field(rows, given[1:])
        case list():
            return reduce(_either, (_expression(rows, each) for each in [None, *given]))
        case {"$literal": _} | {"$size": str()}:
            return Kind.SAFE
        case {"$getField": _} | {"$meta": _}:
            return Kind.UNSAFE
        case dict() if len(given) == 1 and next(iter(given)) in _CHOOSING_VALUES:
            return _expression(rows, *given.values())
        case dict() if any(key.startswith("$") for key in given):
            is_safe = all(_flattened(_expression(rows, each)) is Kind.SAFE for each in given.values())
            return Kind.SAFE if is_safe else Kind.UNSAFE
        case dict():
            # In a projection, a 1 keeps a nested field, which is not known here to be safe.
            return {key: Kind.UNSAFE if each in (1, True) else _expression(rows, each) for key, each in given.items()}
    return Kind.SAFE


def _field(origin: Origin, path: str) -> Origin:
    for name in path.split("."):
        if isinstance(origin, dict):
            origin = origin.get(name, origin.get(_OTHERS, {}))
    return origin


def _either(first: Origin, second: Origin) -> Origin:
    """The origin of a value that may be one or the other."""
    if not first or not second:
        return first or second
    if isinstance(first, dict) and isinstance(second, dict):
        return {name: _either(_field(first, name), _field(second, name)) for name in {*first, *second}}
    kinds = {_flattened(first), _flattened(second)}
    return kinds.pop() if len(kinds) == 1 else Kind.ACCOUNT if kinds <= _ACCOUNTS else Kind.UNSAFE


def _flattened(origin: Origin) -> Kind:
    """An object cannot be pseudonymised field by field, so it is safe only if all of it is."""
    if isinstance(origin, Kind):
        return origin
    return Kind.SAFE if all(_flattened(each) is Kind.SAFE for each in origin.values()) else Kind.UNSAFE
