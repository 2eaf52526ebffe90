"""Filling in a saved pipeline: `$param`, `$choose`, `$period` and `$fillPeriods`. docs/querying.md describes them."""

import re
from typing import Any

from archiver.errors import UsageError, unknown
from archiver.post import Json

FILTER_STAGE = {"$match": {"$param": "filter"}}

# A parameter stands bare where MongoDB reads a value. Everywhere else it reads an expression, in which text that
# starts with $ would be a field's name, and a number in $project would keep or drop the field.
_VALUE_STAGES = ("$match", "$limit", "$skip", "$sort", "$sample", "$literal", "restrictSearchWithMatch")


def expand(pipeline: list[Json], values: Json) -> list[Json]:
    """`values` holds the query's parameters, `tz` and `filter`."""
    expanded: list[Json] = _expand(pipeline, values, False, "")
    return expanded


def _expand(node: Any, values: Json, is_value: bool, key: str) -> Any:
    if isinstance(node, list):
        items = []
        for item in node:
            result = _expand(item, values, is_value, key)
            gives_stages = isinstance(item, dict) and item.keys() & {"$choose", "$fillPeriods"}
            items += result if gives_stages and isinstance(result, list) else [result]
        return items
    if not isinstance(node, dict):
        return node
    if "$param" in node:
        value = _value(node["$param"], values)
        if isinstance(value, str) and key in ("$regex", "regex"):
            value = re.escape(value).replace("\0", r"\x{0}")
        is_ambiguous = value.startswith("$") if isinstance(value, str) else key == "$project"
        return {"$literal": value} if is_ambiguous and not is_value else value
    if "$choose" in node:
        return _expand(_case(node["$choose"], values), values, is_value, key)
    if "$period" in node:
        return _period(node["$period"], values)
    if "$fillPeriods" in node:
        return _fill_periods(node["$fillPeriods"], values)
    return {
        name: _expand(
            child,
            values,
            name in _VALUE_STAGES or (is_value and name != "$expr"),
            key if key == "$project" and not name.startswith("$") else name,
        )
        for name, child in node.items()
    }


def _value(name: Any, values: Json) -> Any:
    if not isinstance(name, str) or name not in values:
        raise unknown("parameter declared as", str(name), values)
    return values[name]


def _case(choice: Any, values: Json) -> Any:
    if not isinstance(choice, dict) or not isinstance(choice.get("cases"), dict):
        raise UsageError('$choose takes {"by": PARAMETER, "cases": {VALUE: ...}, "default": ...}.')
    value = _value(choice.get("by"), values)
    case = str(value).lower() if isinstance(value, bool) else str(value)
    if case not in choice["cases"] and "default" not in choice:
        raise unknown(f"value of {choice['by']}", case, choice["cases"])
    return choice["cases"].get(case, choice.get("default"))


def _period(time: Any, values: Json) -> Any:
    if not (unit := _value("interval", values)):
        return None
    return {"$dateTrunc": {"date": time, "unit": unit, **_in_zone(values), "startOfWeek": "monday"}}


def _fill_periods(empty: Json, values: Json) -> list[Json]:
    """`$densify` knows no time zone, so days and longer are stepped through on the local calendar."""
    unit = _value("interval", values)
    densify: list[Json] = [{"$densify": {"field": "period", "range": {"step": 1, "unit": unit, "bounds": "full"}}}]
    if unit not in ("minute", "hour") and (zone := _in_zone(values)):
        densify = [_same_date(zone, {}), *densify, _same_date({}, zone)]
    fill = {"$set": {name: {"$ifNull": [f"${name}", value]} for name, value in empty.items()}}
    return [*(densify if unit else []), fill, {"$sort": {"period": 1}}]


def _same_date(read_in: Json, write_in: Json) -> Json:
    parts = (("year", "$year"), ("month", "$month"), ("day", "$dayOfMonth"))
    date = {name: {operator: {"date": "$period", **read_in}} for name, operator in parts}
    return {"$set": {"period": {"$dateFromParts": {**date, **write_in}}}}


def _in_zone(values: Json) -> Json:
    return {} if values["tz"] == "UTC" else {"timezone": values["tz"]}
