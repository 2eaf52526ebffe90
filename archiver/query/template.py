"""What a saved pipeline can hold beside MongoDB's own stages. docs/querying.md describes each.

`fill_in` settles `$param`, `$choose` and `$splitBy`. The rest each engine writes out in its own way, and `for_mongo`
is MongoDB's.
"""

import json
from collections.abc import Iterator
from typing import Any

from archiver.errors import UsageError, unknown
from archiver.post import Json
from archiver.query import grouping
from archiver.query.filter import Filter
from archiver.query.filter.patterns import literal

FILTER: Json = {"$match": {"$param": "filter"}}
MOST_EMPTY_PERIODS = 500_000  # which is MongoDB's limit
TOO_MANY_PERIODS = f"That is over {MOST_EMPTY_PERIODS:,} empty periods. Give --since and --until, or a longer interval."

_WITH_AUTHOR_IDS = [FILTER, {"$fillAccountId": {"id": "author_id", "handle": "author"}}]
# A parameter stands bare where MongoDB reads a value. Everywhere else it reads an expression, in which text that
# starts with $ would be a field's name, and a number in $project would keep or drop the field.
_VALUE_STAGES = ("$match", "$limit", "$skip", "$sort", "$sample", "$literal", "restrictSearchWithMatch")


def fill_in(pipeline: list[Json], values: Json) -> list[Json]:
    """`values` holds the query's parameters and `tz`."""
    stages: list[Json] = _filled(pipeline, values, False, "")
    if {"$period", "$fillPeriods", "$fillGroupPeriods"} & set(keys_in(stages)):
        _value("interval", values)
    return stages


def for_mongo(stages: list[Json], condition: Json, interval: str | None, chosen: Filter) -> list[Json]:
    """The filter's condition comes first, unless a stage gives it another place."""
    zone = {} if chosen.tz == "UTC" else {"timezone": chosen.tz}

    def period(time: Any) -> Json | None:
        return {"$dateTrunc": {"date": time, "unit": interval, **zone, "startOfWeek": "monday"}} if interval else None

    ends = list(map(period, chosen.range()))

    def written(node: Any) -> Any:
        if isinstance(node, list):
            items: list[Any] = []
            for item in node:
                if isinstance(item, dict) and "$fillAccountId" in item:
                    items = _with_account_ids(items, item["$fillAccountId"])
                elif isinstance(item, dict) and "$joinPost" in item:
                    items += _join_post(item["$joinPost"], chosen)
                elif isinstance(item, dict) and "$fillPeriods" in item:
                    items += _fill_periods(item["$fillPeriods"], interval, zone, ends)
                elif isinstance(item, dict) and "$fillGroupPeriods" in item:
                    items += _in_each_group(item["$fillGroupPeriods"], _fill_periods({}, interval, zone, ends))
                else:
                    items.append(written(item))
            return items
        if node == FILTER["$match"]:
            return condition
        if isinstance(node, dict):
            return period(node["$period"]) if "$period" in node else {key: written(each) for key, each in node.items()}
        return node

    result: list[Json] = written(stages if FILTER in stages else [FILTER, *stages])
    return result


def keys_in(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from keys_in(child)


def _filled(node: Any, values: Json, is_value: bool, key: str) -> Any:
    if isinstance(node, list):
        items = []
        for item in node:
            result = _filled(item, values, is_value, key)
            gives_stages = isinstance(item, dict) and item.keys() & {"$choose", "$filterWithAuthorIds", "$splitBy"}
            items += result if gives_stages and isinstance(result, list) else [result]
        return items
    if not isinstance(node, dict) or node == FILTER["$match"]:
        return node
    if "$param" in node:
        value = _value(node["$param"], values)
        if isinstance(value, str) and key in ("$regex", "regex"):
            value = literal(value)
        is_ambiguous = value.startswith("$") if isinstance(value, str) else key == "$project"
        return {"$literal": value} if is_ambiguous and not is_value else value
    if "$choose" in node:
        return _filled(_case(node["$choose"], values), values, is_value, key)
    if "$filterWithAuthorIds" in node:
        return _WITH_AUTHOR_IDS
    if "$splitBy" in node:
        return grouping.stages(_value("by", values))
    return {
        name: _filled(
            child,
            values,
            name in _VALUE_STAGES or (is_value and name != "$expr"),
            key if key == "$project" and not name.startswith("$") else name,
        )
        for name, child in node.items()
    }


def _value(name: Any, values: Json) -> Any:
    if not isinstance(name, str) or name not in values:
        raise unknown("parameter declared as", str(name), [*values, "filter"])
    return values[name]


def _case(choice: Any, values: Json) -> Any:
    if not isinstance(choice, dict) or not isinstance(choice.get("cases"), dict):
        raise UsageError('$choose takes {"by": PARAMETER, "cases": {VALUE: ...}, "default": ...}.')
    value = _value(choice.get("by"), values)
    case = json.dumps(value) if value is None or isinstance(value, bool) else str(value)
    if case not in choice["cases"] and "default" not in choice:
        raise unknown(f"choice for the parameter {choice['by']} called", case, choice["cases"])
    return choice["cases"].get(case, choice.get("default"))


def _fill_periods(empty: Json, unit: str | None, zone: Json, ends: list[Any]) -> list[Json]:
    """`$densify` knows no time zone, so days and longer are stepped through on the local calendar."""
    densify: list[Json] = [{"$densify": {"field": "period", "range": {"step": 1, "unit": unit, "bounds": "full"}}}]
    once: list[Json] = [{"$group": {"_id": "$period", "row": {"$mergeObjects": "$$ROOT"}}}, {"$replaceWith": "$row"}]
    if unit not in ("minute", "hour") and zone:
        densify = [_same_date(zone, {}), *densify, _same_date({}, zone), *once]  # a zone may have skipped a day
    fill = {"$set": {name: {"$ifNull": [f"${name}", value]} for name, value in empty.items()}}
    if ends:
        rows = {"coll": "archive", "pipeline": [{"$project": {"_id": 0, "period": ends}}, {"$unwind": "$period"}]}
        densify = [{"$unionWith": rows}, *once, *densify]
    return [*(densify if unit else []), *([fill] if empty else []), {"$sort": {"period": 1}}]


def _in_each_group(empty: Json, fill_periods: list[Json]) -> list[Json]:
    """The groups' rows are gathered into one for each period while the periods are filled, and then spread out."""
    own_row = {"$first": {"$filter": {"input": "$rows", "cond": {"$eq": ["$$this.group", "$groups"]}}}}
    row = {"$mergeObjects": [empty, {"period": "$period", "group": "$groups"}, "$own"]}
    return [
        {"$setWindowFields": {"output": {"groups": {"$addToSet": "$group"}}}},
        {
            "$group": {
                "_id": "$period",
                "groups": {"$first": "$groups"},
                "rows": {"$push": {name: f"${name}" for name in ("group", *empty)}},
            }
        },
        {"$project": {"_id": 0, "period": "$_id", "groups": 1, "rows": 1}},
        *fill_periods,
        {"$setWindowFields": {"output": {"groups": {"$max": "$groups"}}}},
        {"$unwind": "$groups"},
        {"$set": {"own": own_row}},
        {"$match": {"$or": [{"period": {"$ne": None}}, {"own": {"$ne": None}}]}},
        {"$replaceWith": row},
        {"$sort": {"period": 1, "group": 1}},
    ]


def _with_account_ids(before: list[Json], fields: Any) -> list[Json]:
    """The stages before it run twice, so that only the rows that lack an id pay for looking one up."""
    if not isinstance(fields, dict) or fields.keys() != {"id", "handle"}:
        raise UsageError('$fillAccountId takes {"id": FIELD, "handle": FIELD}.')
    account_id, handle = fields["id"], fields["handle"]
    only_handle = {account_id: {"$type": "null"}, ("_author" if handle == "author" else handle): {"$gt": ""}}
    first = [
        {"$match": {"author_id": {"$gt": ""}}},
        {"$sort": {"author_id": 1}},
        {"$limit": 1},
        {"$project": {"author_id": 1}},
    ]
    lookup = {"from": "all_posts", "localField": "_same", "foreignField": "_author", "pipeline": first, "as": "_same"}
    found = {account_id: {"$ifNull": [{"$first": "$_same.author_id"}, None]}, "_same": "$$REMOVE"}
    rest = [
        {"$match": only_handle},
        {"$set": {"_same": {"$toLower": f"${handle}"}}},
        {"$lookup": lookup},
        {"$set": found},
    ]
    others = {"$unionWith": {"coll": "all_posts", "pipeline": [*before, *rest]}}
    return [*before, {"$match": {"$nor": [only_handle]}}, others]


def _join_post(name: str, chosen: Filter) -> list[Json]:
    """Each row gains the post that its `_id` names, if that is held. A deleted post's row goes, unless asked for."""
    return [
        {"$lookup": {"from": "all_posts", "localField": "_id", "foreignField": "_id", "as": name}},
        {"$unwind": {"path": f"${name}", "preserveNullAndEmptyArrays": True}},
        *([] if chosen.include_deleted else [{"$match": {f"{name}.deleted": {"$ne": True}}}]),
    ]


def _same_date(read_in: Json, write_in: Json) -> Json:
    parts = (("year", "$year"), ("month", "$month"), ("day", "$dayOfMonth"))
    date = {name: {operator: {"date": "$period", **read_in}} for name, operator in parts}
    return {"$set": {"period": {"$dateFromParts": {**date, **write_in}}}}
