"""What the rows around a row show about a column, where one cell alone could be read in two ways."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from archiver.formats.tables import cells, rounding
from archiver.formats.tables.nested import flattened
from archiver.post import Json

Verdict = TypeVar("Verdict")

_ENOUGH_ROWS = 100  # Fewer, as at the end of a file, are judged together with the rows before them.
_ID_COLUMN = re.compile(r"(?:^|[._]|(?<=tweet)|(?<=user))id(?:_str)?$|I[dD]$")


def is_id_column(name: str) -> bool:
    return _ID_COLUMN.search(name) is not None


class Neighbours:
    """A run of rows. Each column is judged once for all of them, and only if a row asks."""

    def __init__(self, rows: Iterable[Any] = (), before: "Neighbours | None" = None) -> None:
        self._rows: list[Json] = [row for row in rows if type(row) is dict]
        if before and len(self._rows) < _ENOUGH_ROWS:
            self._rows = before._rows[-_ENOUGH_ROWS:] + self._rows
        self._verdicts: dict[tuple[str, Any], Any] = {}
        self._damage: dict[str, rounding.Damage] = {}

    @property
    def were_asked(self) -> bool:
        return bool(self._verdicts or self._damage)

    def is_rounded(self, digits: str, column: str) -> bool:
        """Whether this id, from a cell or a link in that column, was rounded."""
        if not rounding.may_be_rounded(digits):
            return False
        if column not in self._damage:
            self._damage[column] = rounding.damage_in(self._values_in(column), self._id_columns_but(column))
        return rounding.is_rounded(digits, self._damage[column])

    def holds_handles(self, column: str) -> bool:
        """Many display names look like a handle, but not nine in ten."""
        return self._judged(column, _are_handles)

    def holds_numbers(self, column: str) -> bool:
        return self._judged(column, _are_numbers)

    def day_comes_first(self, column: str) -> bool | None:
        """None if no date in the column shows its order, or if they disagree."""
        return self._judged(column, _day_comes_first)

    def _judged(self, column: str, judge: Callable[[list[Any]], Verdict]) -> Verdict:
        if (column, judge) not in self._verdicts:
            self._verdicts[column, judge] = judge([each for each in self._values_in(column) if not cells.is_null(each)])
        verdict: Verdict = self._verdicts[column, judge]
        return verdict

    def _values_in(self, column: str) -> list[Any]:
        rows = self._rows if any(column in row for row in self._rows) else self._flattened_rows
        return [value for row in rows if (value := row.get(column)) is not None and value != ""]

    @cached_property
    def _flattened_rows(self) -> list[Json]:
        return list(map(flattened, self._rows))

    def _id_columns_but(self, column: str) -> Iterator[list[Any]]:
        """Only those of the same object: what happened to `user.id` says little about `media.0.id`."""
        holder = column.rpartition(".")[0]
        for other in self._rows[0] if self._rows else ():
            if other != column and other.rpartition(".")[0] == holder and is_id_column(other):
                yield self._values_in(other)


def _are_handles(names: list[Any]) -> bool:
    return 10 * sum(not cells.as_handle(name) for name in names) <= len(names)


def _are_numbers(texts: list[Any]) -> bool:
    return len(texts) > 1 and all(str(text).isdigit() for text in texts)


def _day_comes_first(dates: list[Any]) -> bool | None:
    shown = set(map(cells.day_comes_first, dates)) - {None}
    return shown.pop() if len(shown) == 1 else None
