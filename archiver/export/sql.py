"""What the SQL destinations share."""

from archiver.errors import ArchiveError, UsageError
from archiver.export.destination import Destination
from archiver.query.result import Result

MARK = "made by tweet-archive, which replaces its rows at each export"


def table_name(result: Result, destination: Destination) -> str:
    name = destination.table or result.name
    if "\0" in name or len(name.encode()) > 63:
        raise UsageError("A table's name must be at most 63 bytes long, with no NUL. Give another with --table.")
    return name


def not_ours(table: str) -> ArchiveError:
    return ArchiveError(
        f"The table {table} exists and was not made by an export, so it was left alone. "
        "Name another with --table, or give --replace."
    )
