"""A filter as a tree. Each engine has one emitter for it: `to_mongo` and `to_sql`.

Fields have their names in `all_posts`. A test of a list passes if any of its items does, and a test of null fails.
"""

from dataclasses import dataclass
from typing import Any, Literal

from archiver.post import Json

# All that a reader of the post could read.
SEARCHED = ("text", "_other_text")


@dataclass(frozen=True)
class All:
    terms: tuple["Node", ...]


@dataclass(frozen=True)
class Either:
    terms: tuple["Node", ...]


@dataclass(frozen=True)
class Not:
    term: "Node"


@dataclass(frozen=True)
class Compare:
    field: str
    operator: Literal["=", ">", ">=", "<", "<="]
    value: Any


@dataclass(frozen=True)
class OneOf:
    field: str
    values: tuple[Any, ...]


@dataclass(frozen=True)
class IsNull:
    field: str


@dataclass(frozen=True)
class HasItems:
    field: str
    at_least: int = 1


@dataclass(frozen=True)
class Pattern:
    """A regular expression that means the same to both engines, as those of `patterns` do."""

    field: str
    regex: str
    ignores_case: bool = True


@dataclass(frozen=True)
class Words:
    """One of the fields has any of these words or phrases."""

    phrases: tuple[str, ...]
    fields: tuple[str, ...] = SEARCHED


@dataclass(frozen=True)
class Named:
    """A term whose meaning depends on what the archive holds, such as the account that has had a handle.

    `resolving` puts that meaning in its place. Where no archive is at hand, it means just what was written.
    """

    operator: str
    value: str
    as_written: "Node"


@dataclass(frozen=True)
class Match:
    """A filter in MongoDB's own language, which only some of the time has an equal in SQL."""

    condition: Json


Node = All | Either | Not | Compare | OneOf | IsNull | HasItems | Pattern | Words | Named | Match


def equals(field: str, value: Any) -> Node:
    return IsNull(field) if value is None else Compare(field, "=", value)


def all_of(*terms: Node) -> All:
    return All(tuple(each for term in terms for each in (term.terms if isinstance(term, All) else [term])))


def either(*terms: Node) -> Node:
    """Alternative words are joined, since each test of the text is a pass over it."""
    words = [term for term in terms if isinstance(term, Words)]
    joined: list[Node] = [term for term in terms if not isinstance(term, Words)]
    for fields in dict.fromkeys(term.fields for term in words):
        joined.append(Words(tuple(each for term in words if term.fields == fields for each in term.phrases), fields))
    return joined[0] if len(joined) == 1 else Either(tuple(joined))
