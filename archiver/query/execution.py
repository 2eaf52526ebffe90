"""Running a pipeline on the mirror, in bounded memory. All the reading is done before the first row is given."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

import pyarrow as pa
from duckdb import DuckDBPyConnection, OutOfMemoryException

from archiver.mirror import ordering
from archiver.mongo.database import Database
from archiver.post import Json
from archiver.query.sql import ORDER, POSTS, Rows, Translation

_BATCH = 4096  # rows
_HELD = 20_000  # the largest limit for which DuckDB keeps the leading rows itself
_GROUPS_A_SHARE, _MOST_SHARES = 150_000, 64
_MOST_HANDED_BACK = 100_000  # groups, which fit one command


def in_full(
    connection: DuckDBPyConnection, folder: Path, stages: list[Json], columns: Iterable[str]
) -> Iterator[pa.RecordBatch]:
    """For a pipeline that is translated to its end, and sorts."""
    limit = stages[-1].get("$limit", sys.maxsize)
    stages = stages[:-1] if _HELD < limit < sys.maxsize else stages
    source, shares = POSTS, 1
    if last_group := max((number for number, stage in enumerate(stages) if "$group" in stage), default=0):
        source, groups = _set_down(connection, stages[:last_group], stages[last_group]["$group"])
        stages, shares = stages[last_group:], min(groups // _GROUPS_A_SHARE + 1, _MOST_SHARES)

    def unordered(shares: int) -> Iterator[pa.RecordBatch]:
        """DuckDB cannot move a group's text to disk, so many groups are worked out a share at a time."""
        for number in range(shares):
            translation = Translation()
            rows = translation.pipeline(
                stages, source.then(f"WHERE _hash % {shares} = {number}") if shares > 1 else source
            )
            rows = rows.select({name: rows.field("_id" if name == "id" else name) for name in (*columns, ORDER)})
            yield from connection.sql(rows.sql, params=translation.values).to_arrow_reader(_BATCH)

    if last_group:
        with suppress(OutOfMemoryException):
            return _limited(ordering.in_order(unordered(shares), ORDER, folder), limit)
        shares *= 8
    return _limited(ordering.in_order(unordered(shares), ORDER, folder), limit)


def in_part(connection: DuckDBPyConnection, db: Database, stages: list[Json]) -> Iterator[bytes] | None:
    """The mirror gives the groups, and MongoDB runs the other stages on them. None if there are too many."""
    translation = Translation()
    rows, left = translation.leading(stages)
    groups = connection.sql(rows.then(f"LIMIT {_MOST_HANDED_BACK}").sql, params=translation.values).to_arrow_table()
    if len(groups) == _MOST_HANDED_BACK:
        return None
    given: list[Json] = [
        {"$project": {"row": {"$literal": groups.to_pylist()}}},
        {"$unwind": "$row"},
        {"$replaceWith": "$row"},
    ]
    found = db["archive"].aggregate_raw_batches([*given, *left], allowDiskUse=True, batchSize=_BATCH)
    return cast(Iterator[bytes], found)


def _set_down(connection: DuckDBPyConnection, stages: list[Json], group: Json) -> tuple[Rows, int]:
    """What the stages give the group, as a table, and about how many groups that makes."""
    translation = Translation()
    rows = translation.pipeline(stages)
    used = {name: column for name, column in rows.columns.items() if f"'${name}'" in str(group)}
    rows = rows.select(used | {"_hash": translation.key_hash(rows, group)})
    connection.execute(f"CREATE TEMPORARY TABLE ungrouped AS {rows.sql}", translation.values).fetchall()
    ((groups,),) = connection.sql("SELECT approx_count_distinct(_hash) FROM ungrouped").fetchall()
    return replace(rows, sql="FROM ungrouped"), groups


def _limited(tables: Iterator[pa.Table], left: int) -> Iterator[pa.RecordBatch]:
    for table in tables:
        yield from table.drop_columns(ORDER)[:left].to_batches(_BATCH)
        if (left := left - len(table)) <= 0:
            return
