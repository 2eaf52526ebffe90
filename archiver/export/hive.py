"""Parquet in Hive's folders, one for each day, month or year, with the statement that makes them a table."""

import re
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from archiver.buckets import scheme_of
from archiver.errors import UsageError, unknown
from archiver.export.destination import Destination, Exported
from archiver.export.folders import new_folder
from archiver.export.parquet import ROW_GROUP_BYTES
from archiver.mirror.files import gathered
from archiver.query.result import Result

STATEMENT = "_create_table.sql"  # Hive and Spark ignore names that start with _

_FORMATS = {"day": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}
_TYPES = {
    "integer": "BIGINT",
    "float": "DOUBLE",
    "boolean": "BOOLEAN",
    "timestamp": "TIMESTAMP",
    "period": "TIMESTAMP",
    "list": "ARRAY<STRING>",
}
_NO_DATE = "__HIVE_DEFAULT_PARTITION__"


def write(result: Result, destination: Destination, exported: Exported) -> None:
    unit = destination.partition_by or ""
    if unit not in _FORMATS:
        raise unknown("partition", unit, _FORMATS)
    times = [name for name, kind in result.columns.items() if kind in ("timestamp", "period")]
    if not times or unit in result.columns:
        raise UsageError(f"To partition by {unit}, a query needs a time column, and no column called {unit}.")
    time, local = "created_at" if "created_at" in times else times[0], pa.timestamp("ms", result.shape.tz)
    # On its way to a bucket, the folder is written somewhere else first.
    location = exported.to if scheme_of(exported.to) else f"file://{destination.path.absolute()}"
    partitioned = (
        batch.append_column(unit, pc.fill_null(pc.strftime(batch[time].cast(local), _FORMATS[unit]), _NO_DATE))
        for batch in exported.batches(result)
    )
    with new_folder(destination) as folder:
        files: Counter[str] = Counter()
        for group in gathered(partitioned, ROW_GROUP_BYTES):
            _write_parts(pa.Table.from_batches(group), unit, folder, files)
        statement = _statement(result, destination.table or result.name.replace("-", "_"), unit, location)
        (folder / STATEMENT).write_text(statement, encoding="utf-8")
    exported.notes.append(f"The CREATE EXTERNAL TABLE statement for Hive and Spark is in {STATEMENT} there.")


def _write_parts(table: pa.Table, unit: str, folder: Path, files: Counter[str]) -> None:
    """Add a file to each partition that the table has rows for. `files` counts each partition's files so far."""
    order, start = pc.sort_indices(table[unit]), 0
    for group in sorted(pc.value_counts(table[unit]).to_pylist(), key=lambda group: group["values"]):
        partition = folder / f"{unit}={group['values']}"
        partition.mkdir(exist_ok=True)
        rows = table.take(order.slice(start, group["counts"])).drop_columns(unit)
        file = partition / f"part-{files[partition.name]:05}.parquet"
        # Hive before version 4 reads times only in Parquet's older form.
        pq.write_table(rows, file, compression="zstd", use_deprecated_int96_timestamps=True)
        files[partition.name] += 1
        start += group["counts"]


def _statement(result: Result, table: str, unit: str, location: str) -> str:
    def quoted(name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    columns = ",\n".join(f"  {quoted(name)} {_TYPES.get(kind, 'STRING')}" for name, kind in result.columns.items())
    location = re.sub("^s3://", "s3a://", location)  # Hadoop's own name for S3
    location = location.replace("\\", "\\\\").replace("'", "\\'")
    return (
        f"CREATE EXTERNAL TABLE {quoted(table)} (\n{columns}\n)\nPARTITIONED BY ({quoted(unit)} STRING)\n"
        f"STORED AS PARQUET\nLOCATION '{location}';\nMSCK REPAIR TABLE {quoted(table)};\n"
    )
