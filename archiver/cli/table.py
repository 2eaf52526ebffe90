"""Rows laid out for reading."""

import shutil
import sys
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from archiver.cli.terminal import cell, harmless, send
from archiver.post import Json

_GAP = "  "
_NARROWEST = 12
_PIPE_WIDTH = 200
_NEVER_CUT = ("id", "source", "target")


def send_table(rows: Sequence[Json], names: Sequence[str] | None = None) -> list[str]:
    """Long text is cut, and last columns are dropped, to fit the terminal. Returns the columns that were dropped."""
    names = list(names or {name: None for row in rows for name in row})
    cells = {name: [harmless(" ".join(cell(row.get(name)).split())) for row in rows] for name in names}
    for texts in cells.values():
        if all(text.endswith(" 00:00:00") or not text for text in texts):
            texts[:] = [text[:10] for text in texts]
    is_text = {name: any(isinstance(row.get(name), str | list | dict) for row in rows) for name in names}
    widths = {name: max(map(cell_len, [name, *cells[name]])) for name in names}
    least = {name: _least(name, widths[name]) if is_text[name] else widths[name] for name in names}
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH
    shown = list(names)
    while len(shown) > 1 and sum(least[name] + len(_GAP) for name in shown) - len(_GAP) > room:
        shown.remove(next(name for name in reversed(shown) if name != "text"))
    excess = sum(widths[name] + len(_GAP) for name in shown) - len(_GAP) - room
    for name in sorted(shown, key=lambda name: (name == "text", -widths[name])):
        cut = max(0, min(excess, widths[name] - least[name])) if name != "text" or excess > 0 else 0
        widths[name], excess = widths[name] - cut, excess - cut

    def line(texts: list[str]) -> str:
        fitted = (_fit(text, widths[name], left=is_text[name]) for name, text in zip(shown, texts, strict=True))
        return _GAP.join(fitted).rstrip()

    lines = [line([harmless(name) for name in shown]), _GAP.join("─" * widths[name] for name in shown)]
    lines += [line([cells[name][number] for name in shown]) for number in range(len(rows))]
    send("\n".join([*lines, ""]).encode())
    return [name for name in names if name not in shown]


def _least(name: str, width: int) -> int:
    if name in _NEVER_CUT or name.endswith("_id"):
        return width
    return min(width, max(len(name), 3 * _NARROWEST if name in ("text", "reason", "name", "url") else 2 * _NARROWEST))


def _fit(text: str, width: int, *, left: bool) -> str:
    if cell_len(text) > width:
        return set_cell_size(text, width - 1) + "…"
    padding = " " * (width - cell_len(text))
    return text + padding if left else padding + text
