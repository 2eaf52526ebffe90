"""Between nested objects and the dotted columns, or text in a cell, as which pandas writes them."""

import re
from functools import lru_cache
from typing import Any

from archiver.formats.tables import cells
from archiver.post import Json

_HOLDERS = ("user", "author", "entities", "public_metrics", "legacy", "account", "actor", "record", "commit", "data")
_WORDS = frozenset({"text", "full_text", "content", "rawContent", "renderedContent", "name", "description", "body"})
_BOOLEANS = {"True": True, "TRUE": True, "true": True, "False": False, "FALSE": False, "false": False}
_SMALL_NUMBER = re.compile(r"(\d{1,15})(?:\.0)?")
_DEEPEST = 20


class _Branch(dict[str, Any]):
    """An object that dotted columns describe."""


def flattened(row: Json) -> Json:
    """The row with the members of its objects as dotted columns too. Elasticsearch's `_source` is the row itself."""
    if in_text := [key for key in _HOLDERS if type(cell := row.get(key)) is str and cell.startswith("{")]:
        row = row | {key: cells.as_nested(row[key]) for key in in_text}
    elif dict not in map(type, row.values()):
        return row
    flat = {**row, **row["_source"]} if type(row.get("_source")) is dict else dict(row)
    for key, value in list(flat.items()):
        if type(value) is dict and key != "_source":
            flat.update({f"{key}.{inner}": member for inner, member in value.items()})
    return flat


def is_nested(row: Json) -> bool:
    """Whether the row was made from an object of some dialect, with parts such as `user`."""
    for key in _HOLDERS:
        if type(value := row.get(key)) is dict or (type(value) is str and value.startswith("{")):
            return True
    return _has_dotted_part(tuple(row))


def rebuilt(row: Json) -> Json:
    """The object that the row was made from, as nearly as its cells tell."""
    root = _Branch()
    for column, cell in row.items():
        if cell == "" or cell is None:
            continue
        *path, key = column.split(".", _DEEPEST)
        if cells.is_null(cell) and (path or key not in _WORDS):
            continue
        holder = root
        for step in path:
            if type(holder.get(step)) is not _Branch:
                holder[step] = _Branch()
            holder = holder[step]
        holder.setdefault(key, _typed(key, cell))
    return {key: _with_lists(value) for key, value in root.items()}


def cell_of(value: Json, column: str) -> Any:
    """What a row, or the object rebuilt from it, has for this column; None if nothing."""
    if column in value:
        return value[column]
    found: Any = value
    for step in column.split("."):
        if type(found) is list and step.isdecimal() and int(step) < len(found):
            found = found[int(step)]
        else:
            found = found.get(step) if type(found) is dict else None
    return found


@lru_cache(maxsize=1 << 8)
def _has_dotted_part(columns: tuple[str, ...]) -> bool:
    return any("." in column and column.partition(".")[0] in _HOLDERS for column in columns)


def _typed(key: str, cell: Any) -> Any:
    if type(cell) is float and key.endswith(("_id", "Id")):
        cell = str(cell)
    if type(cell) is not str:
        return str(cell) if type(cell) is int and key.endswith("_str") else cell
    if key in _WORDS:
        return cell
    if key.endswith(("_count", "Count")) and (number := _SMALL_NUMBER.fullmatch(cell)):
        return int(number[1])
    if key.endswith(("_id", "Id")) and (number := _SMALL_NUMBER.fullmatch(cell)):
        return number[1]
    return _BOOLEANS[cell] if cell in _BOOLEANS else cells.as_nested(cell)


def _with_lists(value: Any) -> Any:
    """Columns such as `hashtags.0.text` number the items of a list."""
    if type(value) is not _Branch:
        return value
    if all(key.isdecimal() and len(key) < 4 for key in value):
        return [_with_lists(value[key]) for key in sorted(value, key=int)]
    return {key: _with_lists(member) for key, member in value.items()}
