"""Rows laid out as a table that fits the terminal."""

import re
import shutil
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

from rich.cells import cell_len, set_cell_size

from archiver.cli.terminal import cell, harmless, send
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

    Long text is cut short, but never a number, an id, or a column named in `whole`.
    """
    names = list(names or {name: None for row in rows for name in row})
    columns = [_column(name, [row.get(name) for row in rows], name in whole) for name in names]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH
    _drop_to_fit(columns, room)
    _narrow_to_fit(columns, room)
    lines = [_GAP.join(each.fitted(each.texts[line]) for each in columns).rstrip() for line in range(len(rows) + 1)]
    lines.insert(1, _GAP.join("─" * each.width for each in columns))
    send("\n".join([*lines, ""]).encode())
    shown = {each.name for each in columns}
    return [name for name in names if name not in shown]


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


def _drop_to_fit(columns: list[_Column], room: int) -> None:
    """Drop the last columns until the rest can fit. The posts' text is always kept."""
    while len(columns) > 1 and _total_width([each.narrowest for each in columns]) > room:
        columns.remove(next(each for each in reversed(columns) if each.name != "text"))


def _narrow_to_fit(columns: list[_Column], room: int) -> None:
    """Narrow the widest columns first, and the posts' text last."""
    excess = _total_width([each.width for each in columns]) - room
    for column in sorted(columns, key=lambda each: (each.name == "text", -each.width)):
        cut = max(0, min(excess, column.width - column.narrowest))
        column.width -= cut
        excess -= cut


def _total_width(widths: list[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)
