"""Names and values as DuckDB's SQL. Binding values as parameters would not do: a view cannot hold one."""

from datetime import UTC, datetime
from typing import Any


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: Any) -> str:
    """A time is written in UTC and to the millisecond, as the posts' are."""
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case int():
            return f"({int(value)})"
        case float():
            return f"('{value!r}'::DOUBLE)"
        case str():
            parts = ["'" + part.replace("'", "''") + "'" for part in value.split("\0")]
            return parts[0] if len(parts) == 1 else f"({' || chr(0) || '.join(parts)})"
        case datetime():
            naive = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
            return f"TIMESTAMP '{naive.isoformat(' ', 'milliseconds')}'"
        case list() | tuple():
            return f"[{', '.join(map(literal, value))}]"
    raise TypeError(f"{value!r} has no form in SQL.")
