"""Running a pipeline on the mirror, in bounded memory. All the reading is done before the first row is given."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import pyarrow as pa
from bson import DatetimeMS
from duckdb import DuckDBPyConnection, OutOfMemoryException

from archiver.mirror import ordering
from archiver.mongo.database import Database, chunks
from archiver.post import Json
from archiver.query.sql import ORDER, POSTS, Rows, Translation

_BATCH, _BATCH_BYTES = 1024, 3 << 20  # rows that are read at a time; the size of those that are given
_HELD = 20_000  # the largest limit for which DuckDB keeps the leading rows itself
_GROUPS_A_SHARE, _MOST_SHARES = 150_000, 64
_MOST_HANDED_BACK = 100_000  # groups, which fit one command


def in_full(
    connection: DuckDBPyConnection, folder: Path, stages: list[Json], columns: Iterable[str]
) -> Iterator[pa.RecordBatch]:
    """For a pipeline that is translated to its end, and sorts."""
    limit = stages[-1].get("$limit", sys.maxsize)
    stages = stages[:-1] if _HELD < limit < sys.maxsize else stages

    def unordered(stages: list[Json], sources: Iterable[Rows]) -> Iterator[pa.RecordBatch]:
        for source in sources:
            translation = Translation()
            rows = translation.pipeline(stages, source)
            rows = rows.select({name: rows.field("_id" if name == "id" else name) for name in (*columns, ORDER)})
            yield from connection.sql(rows.sql, params=translation.values).to_arrow_reader(_BATCH)

    def ordered(stages: list[Json], *sources: Rows) -> Iterator[pa.RecordBatch]:
        return _limited(ordering.in_order(unordered(stages, sources), ORDER, folder), limit)

    if not (last := max((number for number, stage in enumerate(stages) if "$group" in stage), default=0)):
        return ordered(stages, POSTS)
    group = stages[last]["$group"]
    if all("$sum" in each for name, each in group.items() if name != "_id"):
        with suppress(OutOfMemoryException):
            return ordered(stages, POSTS)
    # DuckDB cannot move to disk the text that a group gathers, so many groups are worked out a share at a time.
    source, groups = _set_down(connection, stages[:last], group)
    shares = min(groups // _GROUPS_A_SHARE + 1, _MOST_SHARES)
    with suppress(OutOfMemoryException):
        return ordered(stages[last:], *_shared_out(source, shares))
    return ordered(stages[last:], *_shared_out(source, 8 * shares))


def in_part(connection: DuckDBPyConnection, db: Database, stages: list[Json]) -> Iterator[bytes] | None:
    """The mirror gives the groups or the top rows, and MongoDB runs the other stages. None if there are too many."""
    translation = Translation()
    rows, left = translation.leading(stages)
    rows = translation.pipeline([{"$limit": _MOST_HANDED_BACK}], rows)
    groups = connection.sql(rows.sql, params=translation.values).to_arrow_table()
    if len(groups) == _MOST_HANDED_BACK:
        return None
    stages = [*_given(groups.to_pylist()), *left]
    found = db["archive"].aggregate_raw_batches(stages, allowDiskUse=True, batchSize=_BATCH)
    return cast(Iterator[bytes], found)


def agree_on_periods(connection: DuckDBPyConnection, db: Database, stages: list[Json]) -> bool:
    """Each program has its own rules for time zones, of its own age. They are compared on each day that has a post."""
    period = next((each for stage in stages if (each := _zoned_period(stage.get("$group")))), None)
    if not period:
        return True
    translation, grouping = Translation(), [{"$group": {"_id": "$created_at", "period": {"$min": period}}}]
    days = "SELECT DISTINCT date_trunc('day', created_at) AS day FROM posts WHERE day IS NOT NULL"
    times = f"SELECT day + to_hours(unnest([0, 8, 16, 24])) AS created_at FROM ({days})"
    rows = translation.pipeline(grouping, Rows(times, ("created_at",), frozenset()))
    found = connection.sql(f"SELECT epoch_ms(_id), epoch_ms(period) FROM ({rows.sql})", params=translation.values)
    differ: list[Json] = [{"$match": {"$expr": {"$ne": [period, "$period"]}}}, {"$limit": 1}]
    for some in chunks(found.fetchall()):
        given = [{"created_at": DatetimeMS(time), "period": DatetimeMS(start)} for time, start in some]
        if next(db["archive"].aggregate([*_given(given), *differ]), None):
            return False
    return True


def _zoned_period(node: Any) -> Json | None:
    if not isinstance(node, dict):
        return None
    return (
        node
        if "timezone" in node.get("$dateTrunc", ())
        else next(filter(None, map(_zoned_period, node.values())), None)
    )


def _given(documents: list[Json]) -> list[Json]:
    """Stages that give these documents, when run on a collection that has one."""
    return [{"$project": {"row": {"$literal": documents}}}, {"$unwind": "$row"}, {"$replaceWith": "$row"}]


def _set_down(connection: DuckDBPyConnection, stages: list[Json], group: Json) -> tuple[Rows, int]:
    """What the stages give the group, as a table, and about how many groups that makes."""
    translation = Translation()
    rows = translation.pipeline(stages)
    used = {name: column for name, column in rows.columns.items() if f"'${name}'" in str(group)}
    rows = rows.select(used | {"_hash": translation.key_hash(rows, group)})
    connection.execute(f"CREATE TEMPORARY TABLE ungrouped AS {rows.sql}", translation.values).fetchall()
    ((groups,),) = connection.sql("SELECT approx_count_distinct(_hash) FROM ungrouped").fetchall()
    return replace(rows, sql="FROM ungrouped"), groups


def _shared_out(rows: Rows, shares: int) -> list[Rows]:
    return [rows.then(f"WHERE _hash % {shares} = {number}") for number in range(shares)]


def _limited(tables: Iterator[pa.Table], left: int) -> Iterator[pa.RecordBatch]:
    for table in tables:
        size = max(1, _BATCH_BYTES * len(table) // (table.nbytes + 1))
        for batch in table.drop_columns(ORDER)[:left].to_batches(size):
            yield pa.concat_batches([batch])  # a slice pickles with its whole table, and some kernels refuse one
        if (left := left - len(table)) <= 0:
            return
