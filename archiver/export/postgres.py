"""A PostgreSQL table, replaced in one transaction and filled by COPY."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from archiver.errors import ArchiveError, UsageError, needs_extra
from archiver.export.destination import Destination, Exported
from archiver.export.sql import MARK, not_ours, table_name
from archiver.export.text import csv_lines, joined
from archiver.mirror.sql import quoted
from archiver.query.result import Result

with needs_extra("postgres"):
    import psycopg

_TYPES = {
    "string": "text",
    "integer": "bigint",
    "float": "double precision",
    "boolean": "boolean",
    "timestamp": "timestamp with time zone",
    "period": "timestamp with time zone",
    "list": "text[]",
    "json": "json",
}
_EXISTING = """
    SELECT obj_description(attrelid, 'pg_class'), attname, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


def write(result: Result, destination: Destination, exported: Exported) -> None:
    try:
        psycopg.conninfo.conninfo_to_dict(destination.to)
    except psycopg.Error:  # its text can quote the password
        raise UsageError("The PostgreSQL URI is malformed. Percent-encode any : / @ % in its password.") from None
    try:
        with psycopg.connect(destination.to, connect_timeout=15, client_encoding="utf8") as connection:
            table = _prepare(connection, result, destination)
            with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)".encode()) as copy:
                for batch in exported.batches(result):
                    copy.write(_as_csv(batch))
    except psycopg.Error as error:
        cause = " ".join(str(error).split())[:400]
        raise ArchiveError(f"{destination.shown} was not changed, because PostgreSQL says: {cause}") from error


def _prepare(connection: "psycopg.Connection[Any]", result: Result, destination: Destination) -> str:
    name = table_name(result, destination)
    table, wanted = quoted(name), [(column, _TYPES[kind]) for column, kind in result.columns.items()]
    connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [name])
    existing = connection.execute(_EXISTING, [table]).fetchall()
    if existing and existing[0][0] != MARK and not destination.replace:
        raise not_ours(name)
    if [row[1:] for row in existing] == wanted:
        statement = f"TRUNCATE {table}"  # which keeps the user's indexes, views and grants
    else:
        columns = ", ".join(f"{quoted(column)} {kind}" for column, kind in wanted)
        statement = f"{f'DROP TABLE {table}; ' if existing else ''}CREATE TABLE {table} ({columns})"
    connection.execute(f"{statement}; COMMENT ON TABLE {table} IS '{MARK}'".encode())
    return table


def _as_csv(batch: pa.RecordBatch) -> bytes:
    columns = [_array_literals(column) if pa.types.is_list(column.type) else column for column in batch.columns]
    return csv_lines(columns, ",").replace(b"\0", "\ufffd".encode())  # PostgreSQL's text cannot hold NUL


def _array_literals(lists: pa.Array) -> pa.Array:
    escaped = pc.replace_substring(pc.replace_substring(lists.values, "\\", "\\\\"), '"', '\\"')
    items = pc.fill_null(pc.binary_join_element_wise('"', escaped, '"', ""), "NULL")
    return pc.binary_join_element_wise("{", joined(lists, items, ","), "}", "")
