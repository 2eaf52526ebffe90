"""Asking the word index which posts pass a filter. `building` describes its files."""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import orjson
from pyroaring import BitMap

from archiver.mirror import files
from archiver.mirror.folder import AddIndexes
from archiver.mirror.manifest import Snapshot
from archiver.post import EPOCH, MILLISECOND
from archiver.progress import Progress
from archiver.query.filter import patterns
from archiver.query.filter.tree import SEARCHED, All, Compare, Either, IsNull, Node, Not, Words
from archiver.query.word_index import tokens

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

# Beside words and times, the index knows these fields, which have few values.
INDEXED_FIELDS = ("collected", "deleted", "kind", "lang", "platform")

_NO_DATE = -(1 << 63)


class Matches(NamedTuple):
    posts: BitMap  # every post that passes
    is_exact: bool  # and no other


class Index:
    """The index of one of the mirror's files. It leaves out the posts that a later file supersedes."""

    def __init__(self, connection: sqlite3.Connection, superseded: BitMap) -> None:
        self._connection = connection
        (self._size,) = connection.execute("SELECT coalesce(max(number) + 1, 0) FROM posts").fetchone()
        self._current = BitMap(range(self._size)) - superseded

    def matches(self, node: Node) -> Matches:
        match node:
            case All(terms):
                found = list(map(self.matches, terms))
                posts = BitMap.intersection(self._current, self._current, *(each.posts for each in found))
                return Matches(posts, all(each.is_exact for each in found))
            case Either(terms):
                return _any_of(list(map(self.matches, terms)))
            case Not(term) if (excluded := self.matches(term)).is_exact:
                return Matches(self._current - excluded.posts, True)
            case Words(phrases, fields) if fields == SEARCHED:
                return _any_of(list(map(self._with_phrase, phrases)))
            case Compare(field, "=", value) if field in INDEXED_FIELDS:
                return self._with_value(field, value)
            case IsNull(field) if field in INDEXED_FIELDS:
                return self._with_value(field, None)
            case Compare("created_at", ">=", time):
                return self._numbered(self._first_from(_milliseconds(time)), self._size)
            case Compare("created_at", "<", time):
                return self._numbered(self._first_from(_NO_DATE + 1), self._first_from(_milliseconds(time)))
        return Matches(self._current, False)

    def ids(self, posts: Iterable[int]) -> list[str]:
        query = "SELECT id FROM posts WHERE number IN (SELECT value FROM json_each(?))"
        return [post_id for (post_id,) in self._connection.execute(query, [orjson.dumps(list(posts)).decode()])]

    def file_rows(self) -> "NDArray[np.uint32]":
        """For each post's number, its row in the mirror's file."""
        import numpy as np

        return np.frombuffer(self._connection.execute("SELECT by_number FROM file_rows").fetchone()[0], np.uint32)

    def _with_phrase(self, phrase: str) -> Matches:
        """The index does not know the order of words, so only a single word is found exactly."""
        wanted = list(filter(None, map(tokens.token_of, tokens.forms_in(patterns.normalised(phrase)))))
        if wanted and (word := patterns.as_one_word(phrase)):
            found = [posts for form, posts in self._forms(wanted[0]) if word.fullmatch(form)]
            return Matches(self._current & _union(found), True)
        having = (_union([posts for _, posts in self._forms(token)]) for token in wanted)
        return Matches(BitMap.intersection(self._current, self._current, *having), False)

    def _forms(self, token: str) -> Iterator[tuple[str, BitMap]]:
        query = "SELECT form, posts FROM words WHERE part IN parts AND token = ?"
        for form, posts in self._connection.execute(query, [token]):
            yield form or token, BitMap.deserialize(posts)

    def _with_value(self, field: str, value: str | bool | None) -> Matches:
        query = "SELECT posts FROM field_values WHERE field = ? AND value IS ?"
        found = [BitMap.deserialize(posts) for (posts,) in self._connection.execute(query, [field, value])]
        return Matches(self._current & _union(found), True)

    def _numbered(self, start: int, end: int) -> Matches:
        return Matches(self._current & BitMap(range(start, end)), True)

    def _first_from(self, milliseconds: int) -> int:
        """The number of the first post at or after this time. Posts with no date come before all others."""

        def time_of(number: int) -> int:
            query = "SELECT coalesce(created_at, ?) FROM posts WHERE number = ?"
            return int(self._connection.execute(query, [_NO_DATE, number]).fetchone()[0])

        return bisect_left(range(self._size), milliseconds, key=time_of)


def builder(progress: Progress) -> AddIndexes:
    def build(snapshot: Snapshot) -> None:
        from archiver.query.word_index import building

        building.build(snapshot, progress)

    return build


@contextmanager
def indexes(snapshot: Snapshot) -> Iterator[list[Index]]:
    """The index of each of the mirror's files. Together they have each post once."""
    with ExitStack() as stack:
        superseded: dict[str, BitMap] = {}
        if snapshot.superseded:
            listed = stack.enter_context(opened(snapshot.superseded)).execute("SELECT file, posts FROM superseded")
            superseded = {name: BitMap.deserialize(posts) for name, posts in listed}
        yield [Index(stack.enter_context(opened(path)), superseded.get(path.name, BitMap())) for path in snapshot.posts]


def matching_rows(snapshot: Snapshot, condition: Node) -> tuple["pa.Table", bool]:
    """For DuckDB, the `_row` of each post that may meet a condition, and whether all of them do."""
    import pyarrow as pa

    from archiver.mirror.connection import ROW_BITS

    rows, is_exact = [], True
    with indexes(snapshot) as opened_indexes:
        for place, index in enumerate(opened_indexes):
            posts, is_exact = index.matches(condition)
            numbers = index.file_rows()[posts.to_array()].astype("int64") + (place << ROW_BITS)
            # `pa.array` would import pandas, which takes longer than the query.
            rows.append(pa.Array.from_buffers(pa.int64(), len(numbers), [None, pa.py_buffer(numbers)]))
    return pa.Table.from_arrays([pa.chunked_array(rows, pa.int64())], ["_row"]), is_exact


def opened(path: Path) -> closing[sqlite3.Connection]:
    """The index beside one of the mirror's files."""
    return closing(sqlite3.connect(f"{files.word_index_of(path).as_uri()}?immutable=1", uri=True))


def _any_of(found: list[Matches]) -> Matches:
    return Matches(_union([each.posts for each in found]), all(each.is_exact for each in found))


def _union(sets: list[BitMap]) -> BitMap:
    return BitMap.union(BitMap(), BitMap(), *sets)


def _milliseconds(time: datetime) -> int:
    return (time - EPOCH.replace(tzinfo=UTC)) // MILLISECOND
