"""Running SQL, or a pipeline that is translated to it, in DuckDB on the mirror."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyRelation

from archiver.errors import UsageError
from archiver.mirror.sql import quoted
from archiver.query import analyses
from archiver.query.aggregation import Aggregation
from archiver.query.engines import statement
from archiver.query.engines.translate import translate
from archiver.query.filter.from_mongo import Untranslatable
from archiver.query.filter.to_sql import to_sql
from archiver.query.filter.tree import Node
from archiver.stores import Stores

if TYPE_CHECKING:
    import pyarrow as pa

BATCH = 20_000  # rows


class DuckDBEngine:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self.disguise: statement.Disguise | None = None

    def batches(self, aggregation: Aggregation) -> Iterator["pa.RecordBatch"]:
        with self._query(aggregation) as (rows, _):
            yield from rows.to_arrow_reader(BATCH)

    def columns(self, aggregation: Aggregation) -> dict[str, str]:
        if aggregation.columns:
            return aggregation.columns
        with self._query(aggregation) as (_, columns):
            return columns

    def counts(self, within: Node, conditions: list[Node]) -> list[int]:
        counted = ", ".join(f"count(*) FILTER ({to_sql(condition)})" for condition in conditions)
        with self._stores.mirror().opened() as connection:
            return list(connection.sql(f"SELECT {counted} FROM _all_posts WHERE {to_sql(within)}").fetchall()[0])

    def distinct(self, fields: list[str], condition: Node) -> list[tuple[Any, ...]]:
        with self._stores.mirror().opened() as connection:
            listed = ", ".join(map(quoted, fields))
            return connection.execute(f"SELECT DISTINCT {listed} FROM _all_posts WHERE {to_sql(condition)}").fetchall()

    def texts(self, condition: Node) -> Iterator[tuple[str, list[str]]]:
        with self._stores.mirror().opened() as connection:
            groups = connection.execute(
                f"SELECT text, list(_id) FROM _all_posts WHERE {to_sql(condition)} GROUP BY text"
            )
            while some := groups.fetchmany(BATCH):
                yield from some

    @contextmanager
    def _query(self, aggregation: Aggregation) -> Iterator[tuple[DuckDBPyRelation, dict[str, str]]]:
        """The rows, not yet read, and their columns."""
        add_words = None
        if "words" in aggregation.query.needs:
            from archiver.enrich import words

            add_words = words.finder(self._stores.progress)
        with self._stores.mirror().opened(add_words) as connection:
            connection.execute(f"CREATE VIEW _posts AS FROM _all_posts WHERE {_condition(aggregation)}")
            if aggregation.query.sql is not None:
                analyses.prepare(connection, aggregation)
                yield statement.prepare(connection, aggregation, self._stores.folder, self.disguise)
            else:
                yield connection.sql(translate(aggregation)), aggregation.columns or {}


def _condition(aggregation: Aggregation) -> str:
    try:
        return to_sql(aggregation.passing)
    except Untranslatable as error:
        raise UsageError(
            f"This query is SQL, and in --match, {error}. Export `ids` with that --match, and give the file to --ids."
        ) from None
