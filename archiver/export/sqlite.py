"""A table in a SQLite file, replaced in one transaction. Times are ISO 8601 text, and lists are JSON."""

import sqlite3
from contextlib import closing, nullcontext, suppress
from pathlib import Path

import pyarrow as pa

from archiver.durable import replacing
from archiver.errors import ArchiveError
from archiver.export.destination import Destination, Exported, python_rows
from archiver.export.sql import MARK, not_ours, table_name
from archiver.export.text import flattened, json_lists
from archiver.mirror.sql import quoted
from archiver.query.result import Result
from archiver.query.rows import Batch, Shape, arrow

_TYPES = {"integer": "INTEGER", "boolean": "INTEGER", "float": "REAL"}


def write(result: Result, destination: Destination, exported: Exported) -> None:
    path = destination.path
    try:
        with (
            nullcontext(path) if path.exists() else replacing(path) as file,
            closing(sqlite3.connect(file, timeout=60, isolation_level=None)) as connection,
        ):
            connection.execute("BEGIN IMMEDIATE")
            _fill(connection, result, destination, exported)
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        raise ArchiveError(f"{path} was not changed, because SQLite says: {error}.") from error


def has_table(path: Path, name: str) -> bool:
    """False too if the file is missing or is no database."""
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection,
    ):
        return _definition(connection, name) is not None
    return False


def _definition(connection: sqlite3.Connection, name: str) -> str | None:
    found = connection.execute("SELECT sql FROM sqlite_master WHERE name = ? COLLATE NOCASE", [name]).fetchone()
    return (found[0] or "") if found else None


def _fill(connection: sqlite3.Connection, result: Result, destination: Destination, exported: Exported) -> None:
    name = table_name(result, destination)
    columns = ", ".join(f"{quoted(column)} {_TYPES.get(kind, 'TEXT')}" for column, kind in result.columns.items())
    create = f"CREATE TABLE {quoted(name)} (/* {MARK} */ {columns})"
    found = _definition(connection, name)
    if found is not None and MARK not in found and not destination.replace:
        raise not_ours(name)
    if found == create:
        connection.execute(f"DELETE FROM {quoted(name)}")  # which keeps the user's indexes on it
    else:
        connection.execute(f"DROP TABLE IF EXISTS {quoted(name)}")
        connection.execute(create)
    for batch in result.map(_as_cells, in_arrow=True):
        _insert(connection, name, batch)
        exported.count(batch.num_rows)


def _as_cells(shape: Shape, batch: Batch) -> pa.RecordBatch:
    return flattened(arrow(shape, batch), json_lists)


def _insert(connection: sqlite3.Connection, table: str, batch: pa.RecordBatch) -> None:
    """Python's sqlite3 is slow to bind None and bool, so empty columns are left out, and booleans become integers."""
    filled = [name for name in batch.column_names if batch[name].null_count < len(batch)] or batch.column_names
    columns = [batch[name].cast(pa.int8()) if batch[name].type == pa.bool_() else batch[name] for name in filled]
    connection.executemany(
        f"INSERT INTO {quoted(table)} ({', '.join(map(quoted, filled))}) VALUES ({', '.join('?' * len(filled))})",
        python_rows(pa.RecordBatch.from_arrays(columns, names=filled)),
    )
