"""DuckDB on the mirror's files."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from archiver.errors import ArchiveError, UsageError
from archiver.mirror import files
from archiver.mirror.sql import literal, quoted
from archiver.workers import CORES

ROW_BITS = 32  # of `_row`, the lowest, which hold a row's position in its file

_SQL_TYPES = {
    "integer": "BIGINT",
    "float": "DOUBLE",
    "boolean": "BOOLEAN",
    "timestamp": "TIMESTAMP",
    "list": "VARCHAR[]",
}
_SETTINGS: dict[str, Any] = {
    "enable_external_file_cache": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


@contextmanager
def connected(folder: Path, memory: int) -> Iterator[duckdb.DuckDBPyConnection]:
    """It has every core, and past `memory` bytes it works on disk, in the mirror's folder."""
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch, _plain_errors(folder):
        limits: dict[str, Any] = {"threads": CORES, "memory_limit": f"{memory}B", "temp_directory": scratch}
        with duckdb.connect(config={**_SETTINGS, **limits}) as connection:
            connection.execute(
                "SET enable_progress_bar = false; SET parquet_metadata_cache = true; SET TimeZone = 'UTC'"
            )
            try:
                yield connection
            finally:
                connection.interrupt()  # after Ctrl-C, closing would wait for the query


def numbered_rows(paths: list[Path]) -> str:
    """A query of all the files' rows. Each has a `_row`, made from its file's place in the list and its own in that."""
    if not paths:
        columns = (f"NULL::{_SQL_TYPES.get(kind, 'VARCHAR')} AS {quoted(name)}" for name, kind in files.COLUMNS.items())
        return f"SELECT {', '.join(columns)}, 0 AS _row WHERE false"
    return f"SELECT *, (file_index::BIGINT << {ROW_BITS}) + file_row_number AS _row FROM {scan(paths)}"


def current_rows(paths: list[Path], superseded: Path | None, *, with_words: bool = False) -> str:
    """A query of each post's newest row."""
    rows = f"SELECT * EXCLUDE (_row) FROM {_rows(paths, with_words)}"
    return f"{rows} ANTI JOIN {scan([superseded])} USING (_row)" if superseded else rows


def listed_rows(paths: list[Path], table: str, condition: str | None, *, with_words: bool = False) -> str:
    """A query of the rows whose `_row` is in a table. A condition is tested on those alone, as it may be costly."""
    is_listed = f"_row IN (FROM {table})"
    test = f"CASE WHEN {is_listed} THEN {condition} END" if condition else is_listed
    return f"SELECT * EXCLUDE (_row) FROM {_rows(paths, with_words)} WHERE {test}"


def _rows(paths: list[Path], with_words: bool) -> str:
    rows = f"({numbered_rows(paths)})"
    if not with_words:
        return rows
    words = [files.words_of(path) for path in paths]
    return f"(FROM {rows} POSITIONAL JOIN {scan(words)})" if paths else f"(SELECT *, '' AS _words FROM {rows})"


def scan(paths: list[Path]) -> str:
    """The folder's own name is neither a pattern nor a partition's value."""
    return f"read_parquet({literal([glob.escape(os.fspath(path)) for path in paths])}, hive_partitioning = false)"


@contextmanager
def _plain_errors(folder: Path) -> Iterator[None]:
    """Arrow turns a failure of DuckDB's into an OSError with no number."""
    try:
        yield
    except (RuntimeError, OSError, duckdb.Error) as error:
        message = str(error)
        if "Query interrupted" in message:  # DuckDB has taken Ctrl-C for itself
            raise KeyboardInterrupt from None
        if isinstance(error, RuntimeError) or getattr(error, "errno", None):
            raise
        if "empty periods" in message:
            raise UsageError(message.removeprefix("Invalid Input Error: ")) from error
        if "Out of Memory" in message:
            raise ArchiveError(
                "The query needs more memory or disk than it has. Narrow it, or raise query_memory in archive.toml."
            ) from error
        if str(folder) in message and "No space" not in message:
            raise ArchiveError(
                "The database was rebuilt, or posts were erased, while this ran. Run it again."
            ) from error
        raise ArchiveError(message.removeprefix("Invalid Input Error: ")) from error
