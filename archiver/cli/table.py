"""Rows laid out as a table that fits the terminal."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

from rich.cells import cell_len, set_cell_size

from archiver.cli.terminal import cell, harmless, send, send_pairs, terminal_width
from archiver.post import Json

_GAP = "  "
_PIPE_WIDTH = 200
_NARROWEST, _NARROWEST_PROSE = 24, 36
_PROSE = ("text", "reason", "name", "url")
_ID = re.compile(r"id|source|target|.*_id")
_YEAR = re.compile(r"(?<![a-z])year(?![a-z])", re.IGNORECASE)


@dataclass
class _Column:
    name: str
    texts: list[str]  # the heading, and then each row's cell
    is_text: bool
    width: int
    narrowest: int

    def fitted(self, text: str) -> str:
        if cell_len(text) > self.width:
            return set_cell_size(text, self.width - 1) + "…"
        padding = " " * (self.width - cell_len(text))
        return text + padding if self.is_text else padding + text


def send_table(rows: Sequence[Json], names: Sequence[str] | None = None, whole: Collection[str] = ()) -> list[str]:
    """Print the rows, and return the names of the columns for which there was no room.

    Long text is cut short, but never a number, an id, or a column named in `whole`. On a terminal that is too narrow,
    a single row is printed as a list, and otherwise the posts' text goes on a line of its own below each row.
    """
    names = list(names or {name: None for row in rows for name in row})
    columns = [_column(name, [row.get(name) for row in rows], name in whole) for name in names]
    room = terminal_width() or _PIPE_WIDTH
    below = None
    if terminal_width() and not _can_fit(columns, room):
        if len(rows) == 1:
            send_pairs({each.name: each.texts[1] for each in columns})
            return []
        if "text" in names[1:]:
            below = columns.pop(names.index("text"))
            below.width = room - len(_GAP)
    dropped = _drop_to_fit(columns, room)
    _narrow_to_fit(columns, room)

    def line(number: int) -> str:
        return _GAP.join(each.fitted(each.texts[number]) for each in columns).rstrip()

    lines = [line(0), _GAP.join("─" * each.width for each in columns)]
    for number in range(1, len(rows) + 1):
        lines.append(line(number))
        if below and below.texts[number]:
            lines.append(_GAP + below.fitted(below.texts[number]).rstrip())
    send("\n".join([*lines, ""]).encode())
    return dropped


def _column(name: str, values: list[Any], is_whole: bool) -> _Column:
    present = [value for value in values if value is not None]
    is_id = bool(_ID.fullmatch(name))
    if all(isinstance(value, datetime) and value.time() == time() for value in present):
        values = [value and value.date() for value in values]
    elif all(type(value) is int and (is_id or (_YEAR.search(name) and value < 10_000)) for value in present):
        values = [None if value is None else str(value) for value in values]  # with no comma for the thousands
    texts = [harmless(" ".join(text.split())) for text in (name, *map(cell, values))]
    width = narrowest = max(map(cell_len, texts))
    is_text = any(isinstance(value, str | list | dict) for value in present)
    if is_text and not (is_id or is_whole):
        narrowest = min(width, max(len(name), _NARROWEST_PROSE if name in _PROSE else _NARROWEST))
    return _Column(name, texts, is_text, width, narrowest)


def _can_fit(columns: list[_Column], room: int) -> bool:
    return _total_width([each.narrowest for each in columns]) <= room


def _drop_to_fit(columns: list[_Column], room: int) -> list[str]:
    """Drop the last columns until the rest can fit, and return their names. The posts' text is always kept."""
    dropped: list[str] = []
    while len(columns) > 1 and not _can_fit(columns, room):
        last = next(each for each in reversed(columns) if each.name != "text")
        columns.remove(last)
        dropped.insert(0, last.name)
    return dropped


def _narrow_to_fit(columns: list[_Column], room: int) -> None:
    """Narrow the widest columns first, and the posts' text last."""
    excess = _total_width([each.width for each in columns]) - room
    for column in sorted(columns, key=lambda each: (each.name == "text", -each.width)):
        cut = max(0, min(excess, column.width - column.narrowest))
        column.width -= cut
        excess -= cut


def _total_width(widths: list[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)
