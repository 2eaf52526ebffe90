"""A filter's tree as a condition in DuckDB's SQL. Where MongoDB would say no, it may be null and not false."""

from collections.abc import Callable, Mapping
from typing import assert_never

from archiver.mirror.files import COLUMNS
from archiver.mirror.sql import literal, quoted
from archiver.query.filter import patterns
from archiver.query.filter.from_mongo import from_mongo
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

_MANY = 500  # values, past which a join is quicker than a list of literals


def to_sql(node: Node, types: Mapping[str, str | None] = COLUMNS) -> str:
    """`types` has each column's type, or None if that is not known. Raises Untranslatable."""

    def test(field: str, of_value: Callable[[str], str]) -> str:
        if types[field] != "list":
            return of_value(quoted(field))
        return f"list_bool_or(list_transform({quoted(field)}, lambda item: {of_value('item')}))"

    match node:
        case All(terms):
            return f"({' AND '.join(to_sql(term, types) for term in terms) or 'true'})"
        case Either(terms):
            return f"({' OR '.join(to_sql(term, types) for term in terms) or 'false'})"
        case Not(IsNull(field)):
            return f"({quoted(field)} IS NOT NULL)"
        case Not(term):
            return f"({to_sql(term, types)} IS NOT TRUE)"
        case Compare(field, "=", value) if types[field] == "list":
            return f"list_contains({quoted(field)}, {literal(value)})"
        case Compare(field, operator, value):
            return test(field, lambda column: f"({column} {operator} {literal(value)})")
        case OneOf(_, ()):
            return "false"
        case OneOf(field, values) if types[field] == "list":
            return f"list_has_any({quoted(field)}, {literal(values)})"
        case OneOf(field, values) if len(values) > _MANY:
            return f"({quoted(field)} IN ({values_as_sql(node)}))"
        case OneOf(field, values):
            return f"({quoted(field)} IN ({', '.join(map(literal, values))}))"
        case IsNull(field):
            return f"({quoted(field)} IS NULL)"
        case HasItems(field, at_least):
            return f"(len({quoted(field)}) >= {at_least})"
        case Pattern(field, regex, ignores_case):
            arguments = f"{literal(patterns.without_lookaround(regex))}, {literal('i' if ignores_case else 'c')}"
            return test(field, lambda column: f"regexp_matches({column}, {arguments})")
        case Words(phrases, fields):
            regexes = patterns.any_words(phrases)
            return to_sql(Either(tuple(Pattern(field, regex) for field in fields for regex in regexes)), types)
        case Named(as_written=term):
            return to_sql(term, types)
        case Match(condition):
            return to_sql(from_mongo(condition, types), types)
    assert_never(node)


def values_as_sql(listed: OneOf) -> str:
    """A query with a row for each `value`. DuckDB splits one long string far sooner than it parses as many literals."""
    if set(map(type, listed.values)) == {str} and (lines := "\n".join(listed.values)).count("\n") < len(listed.values):
        return f"SELECT unnest(string_split({literal(lines)}, chr(10))) AS value"
    return f"SELECT unnest({literal(listed.values)}) AS value"
