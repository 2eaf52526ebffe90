"""A table in a SQLite file, replaced in one transaction. Times are ISO 8601 text, and lists are JSON."""

import sqlite3
from contextlib import closing, nullcontext

from archiver.durable import replacing
from archiver.errors import ArchiveError
from archiver.export.destination import Destination, Exported
from archiver.export.sql import MARK, not_ours, quoted, table_name
from archiver.export.text import flattened
from archiver.query.result import Result
from archiver.query.rows import to_json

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


def _fill(connection: sqlite3.Connection, result: Result, destination: Destination, exported: Exported) -> None:
    name = table_name(result, destination)
    columns = ", ".join(f"{quoted(column)} {_TYPES.get(kind, 'TEXT')}" for column, kind in result.columns.items())
    create = f"CREATE TABLE {quoted(name)} (/* {MARK} */ {columns})"
    found = connection.execute("SELECT sql FROM sqlite_master WHERE name = ? COLLATE NOCASE", [name]).fetchone()
    if found and MARK not in (found[0] or "") and not destination.replace:
        raise not_ours(name)
    if found == (create,):
        connection.execute(f"DELETE FROM {quoted(name)}")  # which keeps the user's indexes on it
    else:
        connection.execute(f"DROP TABLE IF EXISTS {quoted(name)}")
        connection.execute(create)
    insert = f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * len(result.columns))})"
    for batch in exported.batches(result):
        values = flattened(batch, lists=False).to_pydict()
        for column, kind in result.columns.items():
            if kind == "list":
                values[column] = [None if items is None else to_json(items) for items in values[column]]
        connection.executemany(insert, zip(*values.values(), strict=True))
