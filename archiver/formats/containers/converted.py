"""Workbooks, Parquet, BSON and pandas' JSON by columns. They are stored as they came, and read as JSON Lines.

Each kind is a module here with `rows`, which gives a row or None for each line, and `rewritten`, which gives the file
again with some of those lines changed. The layout of such a frame names its kind under `converted`.
"""

import io
from collections.abc import Iterable, Iterator
from importlib import import_module
from types import ModuleType
from typing import IO, Any

import orjson

from archiver.post import Json

WORKBOOK, PARQUET, BSON, DATAFRAME = "workbook", "parquet", "mongodump", "dataframe"
TABLES = (WORKBOOK, PARQUET, DATAFRAME)  # BSON keeps objects as they were.

Changes = dict[int, Json | None]  # by line, from 0: the row's new content, or None to remove it


def _module(kind: str) -> ModuleType:
    return import_module(f"{__package__}.{kind}")


def lines(kind: str, file: IO[bytes], text_column: str = "") -> Iterator[bytes]:
    """Raises Damaged where the file cannot be read any further. `text_column` is one that the user named."""
    return as_lines(_module(kind).rows(file, text_column))


def as_lines(rows: Iterable[Json | None]) -> Iterator[bytes]:
    for row in rows:
        yield b"\n" if row is None else _as_json(row) + b"\n"


def as_text(data: bytes, layout: Json) -> bytes:
    text = io.BytesIO()
    text.writelines(lines(layout["converted"], io.BytesIO(data), layout.get("text_column", "")))
    return text.getvalue()


def rewritten(data: bytes, layout: Json, changes: Changes) -> bytes:
    written: bytes = _module(layout["converted"]).rewritten(data, changes, layout.get("text_column", ""))
    return written


def changed(original: Any, new: Any) -> Any:
    """The changed row. `new` has been through JSON, so its unchanged values get their types back from `original`."""
    if orjson.loads(_as_json(original)) == new:
        return original
    if type(original) is dict and type(new) is dict:
        return {key: changed(original.get(key), value) for key, value in new.items()}
    return None if new == "" and not isinstance(original, str) else new


def _as_json(value: Any) -> bytes:
    return orjson.dumps(value, default=_plain)


def _plain(value: Any) -> Any:
    """As text, a value for which JSON has no type: an ObjectId, a decimal, a time in nanoseconds, or bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
