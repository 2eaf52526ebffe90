"""A filter's tree as a MongoDB filter."""

from typing import assert_never

from archiver.post import Json
from archiver.query.filter import patterns
from archiver.query.filter.tree import (
    All,
    Compare,
    Either,
    HasItems,
    IsNull,
    Match,
    Named,
    Node,
    Not,
    OneOf,
    Pattern,
    Words,
)

OPERATORS = {"=": "$eq", ">": "$gt", ">=": "$gte", "<": "$lt", "<=": "$lte"}


def to_mongo(node: Node) -> Json:
    match node:
        case All(terms):
            return _joined("$and", [to_mongo(term) for term in terms]) if terms else {}
        case Either(terms):
            return _joined("$or", [to_mongo(term) for term in terms])
        case Not(IsNull(field)):
            return {field: {"$ne": None}}
        case Not(term):
            return {"$nor": [to_mongo(term)]}
        case Compare(field, operator, value):
            return {field: value if operator == "=" else {OPERATORS[operator]: value}}
        case OneOf(field, values):
            return {field: {"$in": list(values)}}
        case IsNull(field):
            return {field: None}
        case HasItems(field, at_least):
            return {f"{field}.{at_least - 1}": {"$exists": True}}
        case Pattern(field, regex, ignores_case):
            return {field: {"$regex": regex, **({"$options": "i"} if ignores_case else {})}}
        case Words(phrases, fields):
            regexes = patterns.any_words(phrases)
            return _joined("$or", [to_mongo(Pattern(field, regex)) for field in fields for regex in regexes])
        case Named(as_written=term):
            return to_mongo(term)
        case Match(condition):
            return condition
    assert_never(node)


def _joined(operator: str, conditions: list[Json]) -> Json:
    return conditions[0] if len(conditions) == 1 else {operator: conditions}
