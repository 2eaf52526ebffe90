"""JSON that holds a table column by column, as pandas' `to_json` does by default, or split into names and rows."""

import re
from collections.abc import Iterator
from typing import IO, Any

import orjson

from archiver.formats.containers import json_value
from archiver.formats.containers.converted import Changes
from archiver.formats.containers.record import MAX_BYTES
from archiver.formats.containers.streams import Damaged
from archiver.formats.tables.layouts import Choices, text_columns
from archiver.post import Json

_START = re.compile(
    rb"""(?:\xef\xbb\xbf)? \s* \{ \s* (?: "columns" \s*:\s* \[ \s* "
       | "[^"\\]*" \s*:\s* (?: \{ \s* "\d[^"]*" \s*: | \[ \s* [\d"] ) )""",
    re.VERBOSE,
)
_COLUMN = re.compile(rb'"([^"\\]{1,100})"\s*:\s*(?:\{\s*"\d|\[\s*")')


def may_start(head: bytes) -> bool:
    return _START.match(head) is not None


def is_one(data: bytes, choices: Choices) -> bool:
    """A map from ids to posts starts alike, but has no column of text. Raises Damaged if it is too large."""
    names = {name.decode(errors="replace") for name in _COLUMN.findall(data)}
    if "columns" not in names and not text_columns(tuple(names), choices):
        return False
    if len(data) >= MAX_BYTES:
        raise Damaged("is a table of more than 64 MiB, written column by column; write it as JSON Lines or Parquet")
    try:
        columns = _columns(data)
    except (ValueError, TypeError, AttributeError):
        return False
    cells = (cell for name in text_columns(tuple(columns), choices) for cell in columns[name].values())
    return len(columns) > 1 and any(type(cell) is str for cell in cells)


def rows(file: IO[bytes], text_column: str = "") -> Iterator[Json]:
    columns = _columns(file.read())
    for index in _index(columns):
        yield {name: cells.get(index) for name, cells in columns.items()}


def rewritten(data: bytes, changes: Changes, text_column: str) -> bytes:
    """Always column by column, which pandas reads by default."""
    columns = _columns(data)
    index = _index(columns)
    for line, new in changes.items():
        for name, cells in columns.items():
            if new is None:
                cells.pop(index[line], None)
            else:
                cells[index[line]] = new.get(name)
    return orjson.dumps(columns)


def _columns(data: bytes) -> dict[str, dict[str, Any]]:
    """Each column's cells, by the row's label. Raises if the JSON has another shape."""
    table = json_value.parse(data.removeprefix(b"\xef\xbb\xbf"), 0, 0).value
    if "columns" in table and "data" in table:
        table = {name: list(cells) for name, *cells in zip(table["columns"], *table["data"], strict=True)}
    if not all(type(cells) in (dict, list) for cells in table.values()):
        raise ValueError("a member is no column")
    return {
        name: cells if type(cells) is dict else {str(row): cell for row, cell in enumerate(cells)}
        for name, cells in table.items()
    }


def _index(columns: dict[str, dict[str, Any]]) -> list[str]:
    return list({label: None for cells in columns.values() for label in cells})
