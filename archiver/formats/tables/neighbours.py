"""What a row's neighbours show about a column, where one cell alone could be read in two ways."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from archiver.formats.tables import cells
from archiver.formats.tables.ids import Damage, damage_in
from archiver.formats.tables.nested import flattened

Verdict = TypeVar("Verdict")

_ENOUGH = 100  # rows; fewer, as at the end of a file, are judged together with those before them


class Neighbours:
    """Each column is judged once for a run of rows, and only if a row asks."""

    def __init__(self, rows: Iterable[Any] = (), before: "Neighbours | None" = None) -> None:
        self._rows = [row for row in rows if type(row) is dict]
        if before and len(self._rows) < _ENOUGH:
            self._rows = before._rows[-_ENOUGH:] + self._rows
        self._verdicts: dict[tuple[str, Any], Any] = {}

    @property
    def were_asked(self) -> bool:
        return bool(self._verdicts)

    def id_damage(self, column: str) -> Damage:
        return self._judged(column, damage_in)

    def holds_handles(self, column: str) -> bool:
        """Many display names look like a handle, but not nearly all."""
        return self._judged(column, _are_handles)

    def holds_numbers(self, column: str) -> bool:
        return self._judged(column, _are_numbers)

    def day_comes_first(self, column: str) -> bool | None:
        return self._judged(column, _day_comes_first)

    def _judged(self, column: str, judge: Callable[[list[Any]], Verdict]) -> Verdict:
        if (column, judge) not in self._verdicts:
            is_inner = not any(column in row for row in self._rows)
            rows = map(flattened, self._rows) if is_inner else self._rows
            known = [row[column] for row in rows if not cells.is_null(row.get(column))]
            self._verdicts[column, judge] = judge(known)
        verdict: Verdict = self._verdicts[column, judge]
        return verdict


def _are_handles(names: list[Any]) -> bool:
    return 10 * sum(not cells.as_handle(name) for name in names) <= len(names)


def _are_numbers(texts: list[Any]) -> bool:
    return len(texts) > 1 and all(str(text).isdigit() for text in texts)


def _day_comes_first(dates: list[Any]) -> bool | None:
    shown = set(map(cells.day_comes_first, dates)) - {None}
    return shown.pop() if len(shown) == 1 else None
