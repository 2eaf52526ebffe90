"""Filling in a saved pipeline: `$param`, `$choose`, `$period` and the like. docs/querying.md describes them."""

from typing import Any

from archiver.errors import UsageError, unknown
from archiver.post import Json
from archiver.query.patterns import literal

FILTERS: list[Json] = [{"$match": {"$param": "filter"}}, {"$filterWithAuthorIds": {}}]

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
            gives_stages = isinstance(item, dict) and item.keys() & {"$choose", "$fillPeriods", "$filterWithAuthorIds"}
            items += result if gives_stages and isinstance(result, list) else [result]
        return items
    if not isinstance(node, dict):
        return node
    if "$param" in node:
        value = _value(node["$param"], values)
        if isinstance(value, str) and key in ("$regex", "regex"):
            value = literal(value)
        is_ambiguous = value.startswith("$") if isinstance(value, str) else key == "$project"
        return {"$literal": value} if is_ambiguous and not is_value else value
    if "$choose" in node:
        return _expand(_case(node["$choose"], values), values, is_value, key)
    if "$filterWithAuthorIds" in node:
        return _with_author_ids(values["filter"])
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
        raise unknown("parameter declared as", str(name), filter(str.isidentifier, values))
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
    if ends := [_period(end, values) for end in values[" range"]]:
        rows = {"coll": "archive", "pipeline": [{"$project": {"_id": 0, "period": ends}}, {"$unwind": "$period"}]}
        once = {"$group": {"_id": "$period", "row": {"$mergeObjects": "$$ROOT"}}}
        densify = [{"$unionWith": rows}, once, {"$replaceWith": "$row"}, *densify]
    return [*(densify if unit else []), fill, {"$sort": {"period": 1}}]


def _with_author_ids(condition: Json) -> list[Json]:
    """The filter. A post that has only its author's handle gets the id that another post shows for that handle."""
    only_handle = {"author_id": {"$type": "null"}, "_author": {"$gt": ""}}
    first = [
        {"$match": {"author_id": {"$gt": ""}}},
        {"$sort": {"author_id": 1}},
        {"$limit": 1},
        {"$project": {"author_id": 1}},
    ]
    lookup = {"from": "all_posts", "localField": "_author", "foreignField": "_author", "pipeline": first, "as": "_same"}
    found = {"author_id": {"$ifNull": [{"$first": "$_same.author_id"}, None]}, "_same": "$$REMOVE"}
    rest = [{"$match": {"$and": [only_handle, condition]}}, {"$lookup": lookup}, {"$set": found}]
    return [
        {"$match": {"$and": [condition, {"$nor": [only_handle]}]}},
        {"$unionWith": {"coll": "all_posts", "pipeline": rest}},
    ]


def _same_date(read_in: Json, write_in: Json) -> Json:
    parts = (("year", "$year"), ("month", "$month"), ("day", "$dayOfMonth"))
    date = {name: {operator: {"date": "$period", **read_in}} for name, operator in parts}
    return {"$set": {"period": {"$dateFromParts": {**date, **write_in}}}}


def _in_zone(values: Json) -> Json:
    return {} if values["tz"] == "UTC" else {"timezone": values["tz"]}
