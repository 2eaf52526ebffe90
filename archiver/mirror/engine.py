"""DuckDB over the mirror's layers."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from archiver.mirror import files
from archiver.workers import CORES

_SETTINGS: dict[str, Any] = {
    "memory_limit": "200MB",  # past which it works on disk
    "threads": min(CORES, 2),  # each needs about half of that
    "preserve_insertion_order": False,
    "enable_external_file_cache": False,
    "read_ahead_depth": 0,
    "allocator_flush_threshold": "8MB",
    "allocator_bulk_deallocation_flush_threshold": "8MB",
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
}


@contextmanager
def opened(
    folder: Path, layers: list[list[Path]], beside: str | None = None
) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """A connection on which the view `posts` has each post's newest row, with any column `beside`; a scratch folder."""
    with (
        _plain_errors(),
        tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch,
        duckdb.connect(config=_SETTINGS | {"temp_directory": scratch}) as connection,
    ):
        connection.execute("SET enable_progress_bar = false")
        parts = []
        for number, paths in enumerate(layers):
            view_of(connection, layer := f"layer{number}", paths)
            if beside:
                view_of(connection, f"beside{number}", [files.beside(path, beside) for path in paths])
                layer = f"(FROM {layer} POSITIONAL JOIN beside{number})"
            above = " UNION ALL ".join(f"SELECT _id FROM layer{each}" for each in range(number + 1, len(layers)))
            parts.append(f"FROM {layer}" + (f" ANTI JOIN ({above}) USING (_id)" if above else ""))
        absent = "".join(f", NULL::VARCHAR AS _{name}" for name in files.BESIDE if name != beside)
        connection.execute(f"CREATE VIEW posts AS SELECT *{absent} FROM ({' UNION ALL '.join(parts)})")
        try:
            yield connection, Path(scratch)
        finally:
            connection.interrupt()  # after Ctrl-C, closing would wait for the query


@contextmanager
def _plain_errors() -> Iterator[None]:
    """As Arrow has it when it reads from DuckDB, a failure is an OSError with no number."""
    try:
        yield
    except (RuntimeError, OSError, duckdb.Error) as error:
        if "Query interrupted" in str(error):  # DuckDB has taken Ctrl-C for itself
            raise KeyboardInterrupt from None
        if isinstance(error, duckdb.Error):
            raise OSError(str(error)) from error
        raise


def view_of(connection: duckdb.DuckDBPyConnection, name: str, paths: list[Path]) -> None:
    """The folder's own name is neither a pattern nor a partition's value."""
    connection.read_parquet([glob.escape(str(path)) for path in paths], hive_partitioning=False).create_view(name)
