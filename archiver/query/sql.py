"""A pipeline as SQL on the mirror, so that a query is written once, for MongoDB.

It knows what the shipped queries and the filter use, and gives MongoDB's answer for the types that posts have. A
missing field and a null are one here. Values go in as parameters.
"""

import json
import string
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from archiver.mirror import own
from archiver.mirror.files import COLUMNS
from archiver.post import Json
from archiver.query.patterns import without_lookaround
from archiver.query.times import zone

PASSING: Json = {"$inTable": "passing"}  # a condition: the post's id is in that table
OWN_JSON: Json = {"$own": True}  # a stage: from posts to their documents in `tweets`, as far as the mirror has them
ORDER = "_order"  # `$sort` moves no row: it adds this column, which compares as the rows should

_ORDERED = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}

# Operators whose SQL is a pattern around their arguments.
_OPERATORS = {
    "$eq": "({0} IS NOT DISTINCT FROM {1})",
    "$gt": "coalesce({0} > {1}, {0} IS NOT NULL)",
    "$lt": "coalesce({0} < {1}, {1} IS NOT NULL)",
    "$cond": "(CASE WHEN {0} THEN {1} ELSE {2} END)",
    "$ifNull": "coalesce({0}, {1})",
    "$isNumber": "({0} IS NOT NULL)",
    "$in": "list_contains({1}, {0})",
    "$first": "({0})[1]",
    "$last": "({0})[-1]",
    "$size": "len({0})",
    "$slice": "({0})[{1} + 1 : {1} + {2}]",
    "$split": "string_split({0}, {1})",
    "$setUnion": "list_distinct({0})",
    "$toString": "({0})::VARCHAR",  # of a whole number
    "$toHashedIndexKey": (  # of text: eight bytes of the MD5 of a seed, the type's rank and the text as BSON has it
        "md5_number_upper(unhex(printf('000000000f000000%02x%02x0000', (strlen({0}) + 1) % 256, "
        "(strlen({0}) + 1) // 256)) || encode({0}) || unhex('00'))::BIT::BIGINT"
    ),
    "$toLower": (  # of ASCII letters only
        "(CASE WHEN strlen({0}) = length({0}) THEN lower({0}) ELSE "
        f"translate(coalesce({{0}}, ''), '{string.ascii_uppercase}', '{string.ascii_lowercase}') END)"
    ),
}
_ACCUMULATORS = {
    "$sum": "coalesce(sum({0}), 0)::BIGINT",
    "$min": "min({0})",
    "$max": "max({0})",
    "$addToSet": "list(DISTINCT {0})",
}


class Untranslatable(Exception):
    """Only MongoDB can do this."""


@dataclass(frozen=True)
class Rows:
    """What the stages so far give."""

    sql: str
    names: tuple[str, ...]
    lists: frozenset[str]  # the names whose values are lists, as far as conditions and paths need to know

    def select(self, columns: dict[str, str], tail: str = "") -> "Rows":
        listed = ", ".join(f"{sql} AS {_quoted(name)}" for name, sql in columns.items())
        same = {name for name, sql in columns.items() if sql == _quoted(name)}
        return Rows(f"SELECT {listed} FROM ({self.sql}) {tail}", tuple(columns), self.lists & same)

    def then(self, clause: str) -> "Rows":
        return replace(self, sql=f"FROM ({self.sql}) {clause}")

    @property
    def columns(self) -> dict[str, str]:
        return {name: _quoted(name) for name in self.names}

    def field(self, path: str) -> str:
        name, *inner = path.split(".")
        if name not in self.names:
            return "NULL"
        reach = "".join(f".{_quoted(each)}" for each in inner)
        if inner and name in self.lists:
            return f"list_transform({_quoted(name)}, lambda item: item{reach})"
        return _quoted(name) + reach


POSTS = Rows("FROM posts", tuple(COLUMNS), frozenset(name for name, kind in COLUMNS.items() if kind == "list"))


class Translation:
    def __init__(self) -> None:
        self.values: list[Any] = []

    def leading(self, stages: list[Json]) -> tuple[Rows, list[Json]]:
        """What as many stages as can be translated give, and the stages that are left."""
        rows = POSTS
        for number, stage in enumerate(stages):
            used = len(self.values)
            try:
                rows = self.pipeline([stage], rows)
            except Untranslatable:
                del self.values[used:]
                return rows, stages[number:]
        return rows, []

    def pipeline(self, stages: list[Json], rows: Rows = POSTS) -> Rows:
        for stage in stages:
            ((name, given),) = stage.items()
            rows = self._stage(rows, name, given)
        return rows

    def _stage(self, rows: Rows, name: str, given: Any) -> Rows:
        match name, given:
            case "$match", _:
                return rows.then(f"WHERE {self._condition(rows, given)}")
            case "$limit", int():
                return rows.then(f"{f'ORDER BY {ORDER}' * (ORDER in rows.names)} LIMIT {given}")
            case "$sort", _:
                ways = {1: "'ASC NULLS FIRST'", -1: "'DESC NULLS LAST'"}
                keys = ", ".join(f"{rows.field(path)}, {ways[way]}" for path, way in given.items())
                return rows.select(rows.columns | {ORDER: f"create_sort_key({keys})"})
            case "$project", _:
                given = {"_id": 1, ORDER: int(ORDER in rows.names)} | given
                kept = {key: f"${key}" if value == 1 else value for key, value in given.items()}
                return rows.select({key: self._expression(rows, value) for key, value in kept.items() if value != 0})
            case "$set", _:
                made = {key: self._expression(rows, value) for key, value in given.items() if value != "$$REMOVE"}
                return rows.select({key: sql for key, sql in rows.columns.items() if key not in given} | made)
            case "$unwind", str():
                return rows.select(rows.columns | {given[1:]: f"unnest({rows.field(given[1:])})"})
            case "$own", _:
                found = f"from_json(_own, {self._value(json.dumps(own.SHAPE))})"
                read = rows.select({"_id": "_id", "_archive": _struct({"deleted": "deleted"}), "_own": found})
                return read.select(read.columns | {key: read.field(f"_own.{key}") for key in own.SHAPE})
            case "$count", _:
                return rows.select({given: "count(*)"}, "HAVING count(*) > 0")
            case "$group", _:
                return self._group(rows, given)
            case "$unionWith", {"coll": "all_posts", "pipeline": stages}:
                other = self.pipeline(stages)
                names = tuple(rows.columns | other.columns)
                return Rows(f"({rows.sql}) UNION ALL BY NAME ({other.sql})", names, rows.lists | other.lists)
            case "$lookup", {"from": "all_posts", "pipeline": stages, "as": to}:
                same = POSTS.then(f"WHERE {POSTS.field(given['foreignField'])} = _sought")
                found = f"(SELECT list(found) FROM ({self.pipeline(stages, same).sql}) found)"
                seeking = rows.select(rows.columns | {"_sought": rows.field(given["localField"])})
                return replace(seeking.select(rows.columns | {to: found}), lists=rows.lists | {to})
        raise Untranslatable

    def key_hash(self, rows: Rows, group: Json) -> str:
        key = group["_id"]
        return (
            f"hash({', '.join(self._expression(rows, part) for part in (key.values() if _is_object(key) else [key]))})"
        )

    def _group(self, rows: Rows, given: Json) -> Rows:
        key = given["_id"]
        is_compound = _is_object(key)
        keys = {f"_id.{name}": part for name, part in key.items()} if is_compound else {"_id": key}
        sums = {name: self._accumulator(rows, *each.items()) for name, each in given.items() if name != "_id"}
        grouped = rows.select(
            {name: self._expression(rows, part) for name, part in keys.items()} | sums,
            f"GROUP BY {', '.join(str(number + 1) for number in range(len(keys)))}",
        )
        if not is_compound:
            return grouped
        whole = _struct({name: _quoted(f"_id.{name}") for name in key})
        return grouped.select({"_id": whole} | {name: _quoted(name) for name in sums})

    def _accumulator(self, rows: Rows, given: tuple[str, Any]) -> str:
        operator, argument = given
        if operator not in _ACCUMULATORS:
            raise Untranslatable
        if not _is_object(argument):
            return _ACCUMULATORS[operator].format(self._expression(rows, argument))
        parts: dict[str, str] = {}
        for name, part in argument.items():  # within an object, SQL ranks null highest and MongoDB lowest
            sql = self._expression(rows, part)
            parts |= {f"has {name}": f"{sql} IS NOT NULL", name: sql}
        return _ACCUMULATORS[operator].format(_struct(parts))

    def _condition(self, rows: Rows, given: Json) -> str:
        return _all([self._clause(rows, key, value) for key, value in given.items()])

    def _clause(self, rows: Rows, key: str, value: Any) -> str:
        if key == "$and":
            return _all([self._condition(rows, each) for each in value])
        if key in ("$or", "$nor"):
            either = " OR ".join(self._condition(rows, each) for each in value)
            return f"({either})" if key == "$or" else f"(({either}) IS NOT TRUE)"
        if key == "$expr":
            return self._expression(rows, value)
        if {key: value} == PASSING:
            return f"(_id IN (SELECT _id FROM {value}))"
        name, _, position = key.partition(".")
        if position.isdigit() and value == {"$exists": True}:
            return f"(len({rows.field(name)}) > {position})"
        tests = [*value.items()] if isinstance(value, dict) else [("$eq", value)]
        if tests[1:] == [("$options", "i")]:
            del tests[1:]
        if name not in rows.lists:
            return _all([self._test(rows.field(key), *test) for test in tests])
        if any(operator == "$ne" or operand is None for operator, operand in tests):
            raise Untranslatable
        some = "list_bool_or(list_transform({}, lambda item: {}))"
        return _all([some.format(rows.field(key), self._test("item", *test)) for test in tests])

    def _test(self, sql: str, operator: str, operand: Any) -> str:
        match operator, operand:
            case ("$eq", None) | ("$type", "null"):
                return f"({sql} IS NULL)"
            case "$ne", None:
                return f"({sql} IS NOT NULL)"
            case "$eq", _:
                return f"({sql} = {self._value(operand)})"
            case "$ne", _:
                return f"({sql} IS DISTINCT FROM {self._value(operand)})"
            case "$regex", str():
                return f"regexp_matches({sql}, {self._value(without_lookaround(operand))}, 'i')"
            case "$in", list() if None not in operand:
                return f"({sql} IN {self._value(operand)})"
        if operator not in _ORDERED:
            raise Untranslatable
        return f"({sql} {_ORDERED[operator]} {self._value(operand)})"

    def _expression(self, rows: Rows, given: Any) -> str:
        def inner(part: Any) -> str:
            return self._expression(rows, part)

        match given:
            case "$$this":
                return "this"
            case str() if given.startswith("$"):
                return rows.field(given[1:])
            case {"$concat": parts}:
                return f"({' || '.join(map(inner, parts))})"
            case {"$setDifference": [items, [None]]}:
                return f"list_distinct({inner(items)})"
            case {"$map": {"input": items, "in": each}}:
                return f"list_transform({inner(items)}, lambda this: {inner(each)})"
            case {"$zip": {"inputs": [first, second]}}:
                return f"list_transform(list_zip({inner(first)}, {inner(second)}, true), lambda two: [two[1], two[2]])"
            case {"$getField": {"field": "captures", "input": {"$regexFind": {"input": text, "options": "i"} as find}}}:
                return f"[regexp_extract({inner(text)}, {self._value(find['regex'])}, 1, 'i')]"
            case {"$dateTrunc": {"date": time, "unit": unit} as how}:
                return _period(inner(time), unit, how.get("timezone"), self._value)
            case dict() if len(given) == 1 and (operator := next(iter(given))) in _OPERATORS:
                arguments = given[operator]
                return _OPERATORS[operator].format(*map(inner, arguments if type(arguments) is list else [arguments]))
        return self._value(given)

    def _value(self, value: Any) -> str:
        if isinstance(value, dict):
            raise Untranslatable
        if value is None:
            return "NULL"
        if isinstance(value, datetime):  # as BSON has it
            value = value.astimezone(UTC).replace(tzinfo=None, microsecond=value.microsecond // 1000 * 1000)
        self.values.append(value)
        return f"${len(self.values)}"


def _period(time: str, unit: str, tz: str | None, value: Callable[[Any], str]) -> str:
    if not tz:
        return f"date_trunc({value(unit)}, {time})"
    if unit in ("minute", "hour"):  # MongoDB counts these off from the zone's first instant of 2000
        return f"time_bucket(INTERVAL 1 {unit}, {time}::TIMESTAMP, {value(datetime(2000, 1, 1, tzinfo=zone(tz)))})"
    local = f"timezone({value(tz)}, make_timestamptz(epoch_us({time})))"
    return f"make_timestamp(epoch_us(timezone({value(tz)}, date_trunc({value(unit)}, {local}))))"


def _is_object(given: Any) -> bool:
    return isinstance(given, dict) and not next(iter(given)).startswith("$")


def _struct(parts: dict[str, str]) -> str:
    return f"struct_pack({', '.join(f'{_quoted(name)} := {sql}' for name, sql in parts.items())})"


def _all(conditions: list[str]) -> str:
    return f"({' AND '.join(conditions) or 'true'})"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
