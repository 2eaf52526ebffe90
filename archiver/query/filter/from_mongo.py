"""A MongoDB filter as a tree, as far as SQL is known to give the same answer."""

import math
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from archiver.errors import UsageError
from archiver.post import Json
from archiver.query.filter.to_mongo import OPERATORS
from archiver.query.filter.tree import All, Compare, Either, HasItems, IsNull, Node, Not, OneOf, Pattern, equals

_COMPARISONS: Json = {operator: sign for sign, operator in OPERATORS.items()}
_VALUES = {"string": str, "list": str, "integer": int | float, "float": int | float, "timestamp": datetime}
# The engines differ on $, on classes such as \w, and on what follows a question mark in brackets.
_PLAIN_PATTERN = re.compile(r"(?:[\w #@/:',^|.-]|\\[.+*?$]|\((?!\?)|\)|(?<=[\w.)])[*+?](?![*+?]))*")


class Untranslatable(UsageError):
    """Only MongoDB can do this. The message says what."""


def from_mongo(condition: Json, types: Mapping[str, str | None]) -> Node:
    return All(tuple(_clause(key, value, types) for key, value in condition.items()))


def _clause(key: str, value: Any, types: Mapping[str, str | None]) -> Node:
    if key in ("$and", "$or", "$nor") and value and all(isinstance(each, dict) for each in value):
        terms = tuple(from_mongo(each, types) for each in value)
        return All(terms) if key == "$and" else Either(terms) if key == "$or" else Not(Either(terms))
    field, _, position = key.partition(".")
    if types.get(field) == "list" and position.isdigit() and value == {"$exists": True}:
        return HasItems(field, int(position) + 1)
    if key not in types:
        raise Untranslatable(f"{key} is not a column or an operator that SQL has")
    if not isinstance(value, dict):
        return equals(key, _checked(key, value, types[key]))
    if "$regex" in value:
        regex, options = value["$regex"], value.get("$options", "")
        is_plain = isinstance(regex, str) and _PLAIN_PATTERN.fullmatch(regex) and options in ("", "i")
        if not is_plain or value.keys() - {"$regex", "$options"} or types[key] not in ("string", "list"):
            raise Untranslatable(f"the pattern for {key} may mean something else in SQL")
        return Pattern(key, regex, options == "i")
    if not value:
        raise Untranslatable(f"{key} is compared with an object")
    return All(tuple(_test(key, operator, operand, types) for operator, operand in value.items()))


def _test(field: str, operator: str, operand: Any, types: Mapping[str, str | None]) -> Node:
    kind = types[field]
    match operator, operand:
        case "$eq", _:
            return equals(field, _checked(field, operand, kind))
        case "$ne", _:
            return Not(_test(field, "$eq", operand, types))
        case "$in", list():
            known = OneOf(field, tuple(_checked(field, each, kind) for each in operand if each is not None))
            return Either((known, IsNull(field))) if None in operand else known
        case "$nin", list():
            return Not(_test(field, "$in", operand, types))
        case "$not", dict():
            return Not(_clause(field, operand, types))
        case _ if operator in _COMPARISONS and operand is not None:
            return Compare(field, _COMPARISONS[operator], _checked(field, operand, kind))
    raise Untranslatable(f"{operator} on {field} has no tested equal in SQL")


def _checked(field: str, value: Any, kind: str | None) -> Any:
    """MongoDB never finds a value equal to one of another type, where SQL would convert it."""
    if value is None or (kind is None and isinstance(value, str | int | datetime)):
        return value
    is_of_kind = kind == "boolean" if isinstance(value, bool) else isinstance(value, _VALUES.get(kind or "", ()))
    if not is_of_kind or (isinstance(value, float) and not math.isfinite(value)):
        raise Untranslatable(f"{field} is compared with a value of another type")
    return value
