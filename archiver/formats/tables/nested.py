"""Nested objects in a table. pandas writes one as dotted columns, such as `user.name`, or as text in one cell."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from archiver.formats.dialects.values import Item
from archiver.formats.tables import cells
from archiver.post import UNKNOWN, Json, Sighting

# The keys under which the dialects keep an object.
_HOLDERS = ("user", "author", "entities", "public_metrics", "legacy", "account", "actor", "record", "commit", "data")
_FREE_TEXT = frozenset({"text", "full_text", "content", "rawContent", "renderedContent", "name", "description", "body"})
_FLAGS = frozenset({"possibly_sensitive", "truncated", "verified", "is_quote_status"})  # which the dialects read
_BOOLEANS = {"True": True, "TRUE": True, "true": True, "False": False, "FALSE": False, "false": False}
_SMALL_NUMBER = re.compile(r"(\d{1,15})(?:\.0)?")
_DEEPEST = 20


def flattened(row: Json) -> Json:
    """The row with the members of its objects as dotted columns too. Elasticsearch's `_source` is the row itself."""
    if in_text := [key for key in _HOLDERS if key in row and _is_object_as_text(row[key])]:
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
        if key in row and (type(row[key]) is dict or _is_object_as_text(row[key])):
            return True
    return _has_dotted_part(tuple(row))


def rebuilt(row: Json) -> Json:
    """The object that the row was made from, as nearly as its cells tell."""
    objects: dict[str, Json] = {"": {}}  # by the start that their members' columns share, such as "user."
    for column, cell in row.items():
        if cell == "" or cell is None:
            continue
        start, key, typed = _parts_of(column)
        if type(cell) is str and cell.strip() in cells.NULLS and column not in _FREE_TEXT:
            continue
        holder = objects[start] if start in objects else _new_object(objects, start)
        if key not in holder:
            holder[key] = typed(cell)
    # Columns such as `hashtags.0.text` number the items of a list. The innermost objects were made last.
    for start, members in reversed(objects.items()):
        if start and all(key.isdecimal() and len(key) < 4 for key in members):
            outer, key, _ = _parts_of(start[:-1])
            objects[outer][key] = [members[number] for number in sorted(members, key=int)]
    return objects[""]


def mark_as_poorer(items: Iterable[Item]) -> None:
    """For what a dialect read from a table, which a tool wrote: it must not replace the platform's own JSON."""
    for item in items:
        if type(item) is Sighting and item.text_rank == 1:
            item.text_rank = 0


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


def _is_object_as_text(cell: Any) -> bool:
    return type(cell) is str and cell.startswith("{")


@lru_cache(maxsize=1 << 8)
def _has_dotted_part(columns: tuple[str, ...]) -> bool:
    return any("." in column and column.partition(".")[0] in _HOLDERS for column in columns)


def _new_object(objects: dict[str, Json], start: str) -> Json:
    """It takes the place of any cell of the same name, as `place.id` does that of `place`."""
    outer, key, _ = _parts_of(start[:-1])
    holder = objects[outer] if outer in objects else _new_object(objects, outer)
    holder[key] = objects[start] = {}
    return objects[start]


@lru_cache(maxsize=1 << 13)
def _parts_of(column: str) -> tuple[str, str, Callable[[Any], Any]]:
    """A column's name up to its last dot, the key after that, and what gives its cells their type back."""
    key = column.split(".", _DEEPEST)[-1]
    return column.removesuffix(key), key, _typing_for(key)


def _typing_for(key: str) -> Callable[[Any], Any]:
    if key in _FREE_TEXT or key.lower().endswith(("screen_name", "username")):
        return _as_written
    if key in _FLAGS:
        return _as_flag
    if key.endswith(("_count", "Count")):
        return _as_count
    if key.endswith(("_id", "Id")):
        return _as_id
    return _as_string if key.endswith("_str") else _as_any


def _as_written(cell: Any) -> Any:
    return cell


def _as_count(cell: Any) -> Any:
    number = _SMALL_NUMBER.fullmatch(cell) if type(cell) is str else None
    return int(number[1]) if number else _as_any(cell)


def _as_flag(cell: Any) -> Any:
    flag = cells.as_flag(cell)
    return cell if flag == UNKNOWN else bool(flag)


def _as_id(cell: Any) -> Any:
    """pandas writes 12.0 in a column that has gaps."""
    if type(cell) is float:
        cell = str(cell)
    number = _SMALL_NUMBER.fullmatch(cell) if type(cell) is str else None
    return number[1] if number else _as_any(cell)


def _as_string(cell: Any) -> Any:
    return str(cell) if type(cell) is int else cell


def _as_any(cell: Any) -> Any:
    if type(cell) is not str:
        return cell
    return cells.as_nested(cell) if cell[0] in "[{" else _BOOLEANS.get(cell, cell)
