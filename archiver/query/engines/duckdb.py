"""Running SQL, or a pipeline that is translated to it, in DuckDB on the mirror."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from archiver.errors import UsageError
from archiver.mirror.connection import listed_rows
from archiver.mirror.sql import quoted
from archiver.mongo.database import chunks
from archiver.query import analyses
from archiver.query.aggregation import Aggregation
from archiver.query.engines import statement
from archiver.query.engines.translate import translate
from archiver.query.filter.from_mongo import Untranslatable
from archiver.query.filter.to_sql import to_sql, values_as_sql
from archiver.query.filter.tree import All, Node, OneOf, all_of
from archiver.query.rows import Tuples
from archiver.stores import Stores

if TYPE_CHECKING:
    import pyarrow as pa

BATCH = 20_000  # rows


class DuckDBEngine:
    def __init__(self, stores: Stores, indexed_terms: tuple[Node, ...] = ()) -> None:
        """Where a condition has one of `indexed_terms`, the word index says which posts can meet it."""
        self._stores, self._indexed_terms = stores, indexed_terms
        self.disguise: statement.Disguise | None = None

    def batches(self, aggregation: Aggregation) -> Iterator["pa.RecordBatch"]:
        with self._query(aggregation) as (rows, _):
            yield from rows.to_arrow_reader(BATCH)

    def tuples(self, aggregation: Aggregation) -> Iterator[Tuples]:
        """The same batches as Python's own values, which spares a short command the import of Arrow."""
        with self._query(aggregation) as (rows, _):
            yield from chunks(rows.iter_rows(BATCH), BATCH)

    def columns(self, aggregation: Aggregation) -> dict[str, str]:
        if aggregation.columns:
            return aggregation.columns
        with self._query(aggregation) as (_, columns):
            return columns

    def count_rows(self, aggregation: Aggregation) -> int:
        with self._query(aggregation) as (rows, _):
            return int(rows.aggregate("count(*)").fetchall()[0][0])

    def counts(self, within: Node, conditions: list[Node]) -> list[int]:
        counted = ", ".join(f"count(*) FILTER ({to_sql(condition)})" for condition in conditions)
        with self._opened(within) as (connection, posts):
            return list(connection.execute(f"SELECT {counted} FROM ({posts})").fetchall()[0])

    def distinct(self, fields: list[str], condition: Node) -> list[tuple[Any, ...]]:
        with self._opened(condition) as (connection, posts):
            return connection.execute(f"SELECT DISTINCT {', '.join(map(quoted, fields))} FROM ({posts})").fetchall()

    def absent(self, wanted: OneOf) -> set[str]:
        with self._stores.mirror().opened() as connection:
            query = (
                f"SELECT value FROM ({values_as_sql(wanted)}) ANTI JOIN _all_posts ON value = {quoted(wanted.field)}"
            )
            return {value for (value,) in connection.execute(query).fetchall()}

    def texts(self, condition: Node) -> Iterator[tuple[str, str]]:
        with self._opened(condition) as (connection, posts):
            yield from connection.sql(f"SELECT _id, text FROM ({posts})").iter_rows(BATCH)

    @contextmanager
    def _query(self, aggregation: Aggregation) -> Iterator[tuple[DuckDBPyRelation, dict[str, str]]]:
        """The rows, not yet read, and their columns."""
        with self._opened(aggregation.passing, with_words="words" in aggregation.query.needs) as (connection, posts):
            connection.execute(f"CREATE VIEW _posts AS {posts}")
            if aggregation.query.sql is not None:
                analyses.prepare(connection, aggregation, self._stores.database())
                yield statement.prepare(connection, aggregation, self._stores.folder, self.disguise)
            else:
                yield connection.sql(translate(aggregation)), aggregation.columns or {}

    @contextmanager
    def _opened(self, condition: Node, *, with_words: bool = False) -> Iterator[tuple[DuckDBPyConnection, str]]:
        """A connection to the mirror, and a query of the posts that meet the condition."""
        terms, mirror, add_words = all_of(condition).terms, self._stores.mirror(), None
        indexed = tuple(term for term in terms if term in self._indexed_terms)
        others = _as_sql(All(tuple(term for term in terms if term not in indexed)))
        if with_words:
            from archiver.enrich import words

            add_words = words.finder(self._stores.progress)
        if not indexed:
            with mirror.opened(add_words) as connection:
                yield connection, f"FROM _all_posts WHERE {others}"
            return
        from archiver.query.word_index import reading

        with mirror.opened_with_files(add_words, reading.builder(self._stores.progress)) as (connection, snapshot):
            candidates, is_exact = reading.matching_rows(snapshot, All(indexed))
            connection.register("_candidates", candidates)
            test = None if is_exact else _as_sql(All(indexed))
            rows = listed_rows(snapshot.posts, "_candidates", test, with_words=with_words)
            yield connection, f"FROM ({rows}) WHERE {others}"


def _as_sql(condition: Node) -> str:
    try:
        return to_sql(condition)
    except Untranslatable as error:
        raise UsageError(
            f"This query is SQL, and in --match, {error}. Export `ids` with that --match, and give the file to --ids."
        ) from None
