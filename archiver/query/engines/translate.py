"""A shipped pipeline as SQL on the mirror, so that a query is written once.

It knows only the stages and operators that the shipped queries use, and raises Untranslatable for any other. The tests
require both engines to give the same rows for those queries. Unlike MongoDB, it treats a missing field as a null.
"""

import string
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from archiver.mirror.files import COLUMNS
from archiver.mirror.sql import literal, quoted
from archiver.post import Json
from archiver.query import account_ids
from archiver.query.aggregation import Aggregation
from archiver.query.filter.from_mongo import Untranslatable
from archiver.query.filter.to_sql import to_sql
from archiver.query.filter.tree import Match
from archiver.query.template import FILTER, MOST_EMPTY_PERIODS, TOO_MANY_PERIODS
from archiver.query.times import zone

# Operators whose SQL is a pattern around their arguments.
_OPERATORS = {
    "$eq": "({0} IS NOT DISTINCT FROM {1})",
    "$gt": "coalesce({0} > {1}, {0} IS NOT NULL)",
    "$lt": "coalesce({0} < {1}, {1} IS NOT NULL)",
    "$lte": "({0} <= {1})",  # of numbers
    "$cond": "(CASE WHEN {0} THEN {1} ELSE {2} END)",
    "$ifNull": "coalesce({0}, {1})",
    "$isNumber": "({0} IS NOT NULL)",
    "$divide": "({0} / {1})",
    "$in": "list_contains({1}, {0})",
    "$indexOfArray": "(coalesce(list_position({0}, {1}), 0) - 1)",
    "$first": "({0})[1]",
    "$last": "({0})[-1]",
    "$size": "len({0})",
    "$slice": "({0})[{1} + 1 : {1} + {2}]",
    "$split": "string_split({0}, {1})",
    "$substrCP": "substring({0}, {1} + 1, {2})",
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
    "$sum": "coalesce(sum({0}), 0)",
    "$min": "min({0})",
    "$max": "max({0})",
    "$addToSet": "list(DISTINCT {0})",
}
_DIRECTIONS = {1: "ASC NULLS FIRST", -1: "DESC NULLS LAST"}
_CASTS = {"integer": "::BIGINT", "float": "::DOUBLE", "timestamp": "::TIMESTAMP_MS", "period": "::TIMESTAMP_MS"}


@dataclass(frozen=True)
class _Rows:
    """What the stages so far give. The parts of a compound `_id` are columns of their own, such as `_id.period`."""

    sql: str
    types: dict[str, str | None]  # each column's, if it is known
    order: tuple[tuple[str, str], ...] = ()  # hidden columns to sort by, once a limit or the result needs the order

    @property
    def columns(self) -> dict[str, str]:
        return {name: quoted(name) for name in self.types}

    @property
    def order_by(self) -> str:
        return "ORDER BY " + ", ".join(f"{name} {direction}" for name, direction in self.order) if self.order else ""

    def select(self, columns: dict[str, str], tail: str = "") -> "_Rows":
        listed = [f"{sql} AS {quoted(name)}" for name, sql in columns.items()] + [name for name, _ in self.order]
        same = {quoted(name): kind for name, kind in self.types.items()}
        types = {name: same.get(sql) for name, sql in columns.items()}
        return _Rows(f"SELECT {', '.join(listed)} FROM ({self.sql}) {tail}", types, self.order)

    def then(self, clause: str) -> "_Rows":
        return replace(self, sql=f"FROM ({self.sql}) {clause}")

    def field(self, path: str) -> str:
        if path in self.types:
            return quoted(path)
        name, *inner = path.split(".")
        if name not in self.types:
            raise Untranslatable(f"no earlier stage gives {path}")
        return ".".join(map(quoted, [name, *inner]))


def translate(aggregation: Aggregation) -> str:
    """One SELECT on the view `_posts`, which has the posts that pass the filter, and on `_all_posts`."""
    rows = _Translation(aggregation).pipeline(aggregation.template)
    columns = (
        f"{rows.field('_id' if name == 'id' else name)}{_CASTS.get(kind, '')} AS {quoted(name)}"
        for name, kind in (aggregation.columns or {}).items()
    )
    limit = f"LIMIT {aggregation.limit}" if aggregation.limit else ""
    return f"SELECT {', '.join(columns)} FROM ({rows.sql}) {rows.order_by} {limit}"


class _Translation:
    def __init__(self, aggregation: Aggregation) -> None:
        self._filter, self._interval = aggregation.filter, aggregation.values.get("interval")
        self._types: dict[str, str | None] = {
            **COLUMNS,
            **({"_words": None} if "words" in aggregation.query.needs else {}),
        }

    def pipeline(self, stages: list[Json]) -> _Rows:
        rows = _Rows("FROM _posts", self._types)
        for stage in stages[stages[:1] == [FILTER] :]:
            ((name, given),) = stage.items()
            rows = self._stage(rows, name, given)
        return rows

    def _stage(self, rows: _Rows, name: str, given: Any) -> _Rows:
        match name, given:
            case "$match", {"$expr": expression} if len(given) == 1:
                return rows.then(f"WHERE {self._expression(rows, expression)}")
            case "$match", _:
                return rows.then(f"WHERE {to_sql(Match(given), rows.types)}")
            case "$sort", _:
                keys = {f"_order{number}": rows.field(path) for number, path in enumerate(given)}
                ordered = replace(rows, order=()).select(rows.columns | keys)
                order = tuple(zip(keys, map(_DIRECTIONS.__getitem__, given.values()), strict=True))
                return _Rows(ordered.sql, rows.types, order)
            case "$limit", int() if rows.order:
                return rows.then(f"{rows.order_by} LIMIT {given}")
            case "$project", _:
                given = ({"_id": 1} if "_id" in rows.types else {}) | given
                kept = {key: f"${key}" if value == 1 else value for key, value in given.items() if value != 0}
                return rows.select({key: self._expression(rows, value) for key, value in kept.items()})
            case "$set", _:
                return rows.select(rows.columns | {key: self._expression(rows, value) for key, value in given.items()})
            case "$unset", str():
                return rows.select({key: sql for key, sql in rows.columns.items() if key != given})
            case "$unwind", str():
                return rows.select(rows.columns | {given[1:]: f"unnest({rows.field(given[1:])})"})
            case "$unwind", {"path": path, "preserveNullAndEmptyArrays": True} if len(given) == 2:
                items = rows.field(path[1:])
                return rows.select(rows.columns | {path[1:]: f"unnest(if(len({items}) > 0, {items}, [NULL]))"})
            case "$count", str():
                return replace(rows, order=()).select({given: "count(*)"}, "HAVING count(*) > 0")
            case "$group", _:
                return self._group(replace(rows, order=()), given)
            case "$setWindowFields", {"partitionBy": _, "output": _}:
                return self._window(rows, given)
            case "$unionWith", {"coll": "all_posts", "pipeline": [first, *_] as stages} if first == FILTER:
                return _union(rows, self.pipeline(stages))
            case "$unionWith", {
                "coll": "archive",
                "pipeline": [{"$project": {"_id": 0, "nothing": {"$literal": None}}}],
            }:
                return _union(rows, _Rows("SELECT NULL AS nothing", {"nothing": None}))
            case "$joinPost", str():
                return _with_post(rows, given, include_deleted=self._filter.include_deleted)
            case "$fillAccountId", {"id": account_id, "handle": handle}:
                return _with_account_ids(rows, account_id, handle)
            case "$fillPeriods" | "$fillGroupPeriods", _:
                return self._fill_periods(rows, given, is_split=name == "$fillGroupPeriods")
        raise Untranslatable(f"this use of {name} has no tested equal in SQL")

    def _group(self, rows: _Rows, given: Json) -> _Rows:
        key = given["_id"]
        keys = {f"_id.{name}": part for name, part in key.items()} if _is_object(key) else {"_id": key}
        sums = {name: self._accumulator(rows, each) for name, each in given.items() if name != "_id"}
        positions = ", ".join(str(number + 1) for number in range(len(keys)))
        return rows.select(
            {name: self._expression(rows, part) for name, part in keys.items()} | sums, f"GROUP BY {positions}"
        )

    def _window(self, rows: _Rows, given: Json) -> _Rows:
        """Sums over the whole of a partition, or the rows' numbers within it."""
        key, order = given["partitionBy"], given.get("sortBy", {})
        parts = ", ".join(self._expression(rows, part) for part in (key.values() if _is_object(key) else [key]))
        sorted_by = ", ".join(f"{rows.field(path)} {_DIRECTIONS[direction]}" for path, direction in order.items())

        def output(each: Json) -> str:
            if each == {"$documentNumber": {}}:
                return f"row_number() OVER (PARTITION BY {parts} ORDER BY {sorted_by})"
            return f"sum({self._expression(rows, _only('$sum', each))}) OVER (PARTITION BY {parts})"

        return rows.select(rows.columns | {name: output(each) for name, each in given["output"].items()})

    def _accumulator(self, rows: _Rows, given: Json) -> str:
        ((operator, argument),) = given.items()
        if operator not in _ACCUMULATORS:
            raise Untranslatable(f"{operator} has no tested equal in SQL")
        if given == {"$sum": 1}:
            return "count(*)"
        if not _is_object(argument):
            return _ACCUMULATORS[operator].format(self._expression(rows, argument))
        parts = []
        for name, part in argument.items():  # within an object, SQL ranks null highest and MongoDB lowest
            sql = self._expression(rows, part)
            parts += [f"{quoted(f'has {name}')} := {sql} IS NOT NULL", f"{quoted(name)} := {sql}"]
        return _ACCUMULATORS[operator].format(f"struct_pack({', '.join(parts)})")

    def _expression(self, rows: _Rows, given: Any) -> str:
        def inner(part: Any) -> str:
            return self._expression(rows, part)

        match given:
            case "$$this":
                return "this"
            case str() if given.startswith("$"):
                return rows.field(given[1:])
            case {"$literal": value}:
                return literal(value)
            case {"$period": time}:
                return self._period(inner(time))
            case {"$concat": parts}:
                return f"({' || '.join(map(inner, parts))})"
            case {"$setDifference": [items, [None]]}:
                return f"list_distinct({inner(items)})"
            case {"$map": {"input": items, "in": each}}:
                return f"list_transform({inner(items)}, lambda this: {inner(each)})"
            case {"$filter": {"input": items, "cond": test}}:
                return f"list_filter({inner(items)}, lambda this: {inner(test)})"
            case {"$zip": {"inputs": [first, second]}}:
                return f"list_transform(list_zip({inner(first)}, {inner(second)}, true), lambda two: [two[1], two[2]])"
            case {"$getField": {"field": "captures", "input": {"$regexFind": {"input": text, "options": "i"} as find}}}:
                return f"[regexp_extract({inner(text)}, {literal(find['regex'])}, 1, 'i')]"
            case dict() if len(given) == 1 and (operator := next(iter(given))) in _OPERATORS:
                arguments = given[operator]
                return _OPERATORS[operator].format(*map(inner, arguments if type(arguments) is list else [arguments]))
            case dict():
                raise Untranslatable(f"{', '.join(given)} has no tested equal in SQL")
        return literal(given)

    def _period(self, time: str) -> str:
        unit, tz = self._interval, self._filter.tz
        if not unit:
            return "NULL::TIMESTAMP"
        if tz == "UTC":
            return f"date_trunc({literal(unit)}, {time})::TIMESTAMP"
        if unit in ("minute", "hour"):  # MongoDB counts these off from the zone's first instant of 2000
            return (
                f"time_bucket(INTERVAL 1 {unit}, {time}::TIMESTAMP, {literal(datetime(2000, 1, 1, tzinfo=zone(tz)))})"
            )
        return _from_local(f"date_trunc({literal(unit)}, {_to_local(time, tz)})", tz)

    def _fill_periods(self, rows: _Rows, empty: Json, *, is_split: bool) -> _Rows:
        """Days and longer are stepped through on the local calendar."""
        unit, tz = self._interval, self._filter.tz
        tz = "UTC" if unit in ("minute", "hour") else tz
        ends = ["min(period)", "max(period)", *(self._period(literal(end)) for end in self._filter.range())]
        first, last = (_to_local(f"{end}({', '.join(ends)})", tz) for end in ("least", "greatest"))
        is_too_many = f"date_diff({literal(unit)}, first, last) - filled >= {MOST_EMPTY_PERIODS}"
        end = f"CASE WHEN {is_too_many} THEN error({literal(TOO_MANY_PERIODS)}) ELSE last END"
        series = f"generate_series(first, {end}, INTERVAL 1 {unit})"
        keys = ["period", "group"] if is_split else ["period"]
        listed = ", ".join(map(quoted, keys))
        wanted = '(FROM every, (SELECT DISTINCT "group" FROM counted))' if is_split else "every"
        sql = f"""
            WITH counted AS MATERIALIZED ({rows.sql}),
                span AS (SELECT {first} AS first, {last} AS last, count(DISTINCT period) AS filled FROM counted),
                every AS (SELECT {_from_local("step", tz)} AS period FROM (SELECT unnest({series}) AS step FROM span))
            FROM counted UNION ALL BY NAME (
                SELECT {listed} FROM {wanted} WHERE period IS NOT NULL EXCEPT SELECT {listed} FROM counted
            )
        """
        filled = {name: f"coalesce({quoted(name)}, {literal(value)})" for name, value in empty.items()}
        return self._stage(_Rows(sql, rows.types).select(rows.columns | filled), "$sort", dict.fromkeys(keys, 1))


def _with_account_ids(rows: _Rows, account_id: str, handle: str) -> _Rows:
    """The few handles that lack an id are found first, so that no table of every account is built."""
    lacks, lowered = f"{quoted(account_id)} IS NULL", _OPERATORS["$toLower"].format(quoted(handle))
    known = account_ids.of_handles(f"SELECT {lowered} FROM ({rows.sql}) WHERE {lacks}")
    joined = rows.then(f"LEFT JOIN ({known}) ON _known_handle = CASE WHEN {lacks} THEN {lowered} END")
    return joined.select(rows.columns | {account_id: f"coalesce({quoted(account_id)}, _known_id)"})


def _with_post(rows: _Rows, name: str, *, include_deleted: bool) -> _Rows:
    columns = ", ".join(f"{quoted(column)} AS {quoted(f'{name}.{column}')}" for column in COLUMNS)
    shown = "true" if include_deleted else f"{quoted(f'{name}.deleted')} IS NOT TRUE"
    joined = rows.then(f"LEFT JOIN (SELECT {columns} FROM _all_posts) ON _id = {quoted(f'{name}._id')} WHERE {shown}")
    return replace(joined, types=rows.types | {f"{name}.{column}": kind for column, kind in COLUMNS.items()})


def _union(first: _Rows, second: _Rows) -> _Rows:
    return _Rows(f"({first.sql}) UNION ALL BY NAME ({second.sql})", second.types | first.types)


def _to_local(time: str, tz: str) -> str:
    return time if tz == "UTC" else f"timezone({literal(tz)}, make_timestamptz(epoch_us({time})))"


def _from_local(time: str, tz: str) -> str:
    return time if tz == "UTC" else f"make_timestamp(epoch_us(timezone({literal(tz)}, {time}::TIMESTAMP)))"


def _only(operator: str, given: Json) -> Any:
    if list(given) != [operator]:
        raise Untranslatable(f"{', '.join(given)} has no tested equal in SQL")
    return given[operator]


def _is_object(given: Any) -> bool:
    return isinstance(given, dict) and not next(iter(given)).startswith("$")
