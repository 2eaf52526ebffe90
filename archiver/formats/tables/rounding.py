"""The one rule for recognising an id that a spreadsheet or a script has rounded.

`1.35E+18` is plainly rounded. `1346946037890350000` could be real, so the other ids in its column decide:

    damage = damage_in(column)
    sound = [cell for cell in column if not is_rounded(cell, damage)]
"""

import math
import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import Any

from archiver.formats.tables.ids import EXACT_DIGITS, digits_in, in_link
from archiver.post import SNOWFLAKE_EPOCH

_FLOAT = re.compile(r"x?(\d+[.,]?\d*(?:e\+?\d{1,3})?)", re.IGNORECASE)

# An id holds a time, then 10 bits that name a machine, then 12 bits that count that machine's ids in the millisecond.
_BITS_AFTER_TIME = 22
_COUNTER = 1 << 12
_HIGHEST_COUNTER = 512  # In real ids the counter stays below this.

# An id whose counter is 0 is exactly a float. Among 100,000 real ids, that holds for 65% of those from before 2020,
# 41% in 2020, 22% from 2021 to 2023, and none since. Single files go higher, so these shares are higher too.
# Each period is given by its start, in milliseconds.
_SHARE_OF_FLOATS = ((1_704_067_200_000, 0.1), (1_609_459_200_000, 0.5), (0, 0.7))
_TOO_UNLIKELY = 1e-4


class Damage(Enum):
    """What was done to a column of ids."""

    NONE = auto()
    ZEROS = auto()  # The last digits were written as zeros.
    FLOATS = auto()  # Each id became the nearest 64-bit float, which was written out in full.


def damage_in(column: Iterable[Any], other_columns: Iterable[Iterable[Any]] = ()) -> Damage:
    """What the cells of a column, which may be ids or links, show to have been done to it.

    A column may have too few ids to show anything. If they all fit the damage in another column, they have it too.
    """
    numbers = _long_ids(column)
    possible = [damage for damage in (Damage.ZEROS, Damage.FLOATS) if _all_fit(numbers, damage)]
    if (shown := _damage_shown(numbers)) is not Damage.NONE or not possible:
        return shown
    elsewhere = (_damage_shown(_long_ids(other)) for other in other_columns)
    return next((damage for damage in elsewhere if damage in possible), Damage.NONE)


def is_rounded(cell: Any, damage: Damage) -> bool:
    """Whether a cell holds a rounded id, or a link that was built from one, given the damage in its column."""
    if not (digits := digits_in(cell) or in_link(cell)[1]):
        return approximate_id(cell) is not None
    if not may_be_rounded(digits):
        return False
    if damage is Damage.ZEROS:
        return digits.endswith("00" if len(digits) > 18 else "0")
    return damage is Damage.FLOATS or digits.endswith("0" * 10)


def may_be_rounded(digits: str) -> bool:
    """False if the id is exact whatever its column holds, which spares a look at the column."""
    return len(digits) > EXACT_DIGITS and (digits.endswith("0") or float(digits) == int(digits))


def approximate_id(cell: Any) -> float | None:
    """The number in a cell, if it is large enough to have been an id."""
    match = _FLOAT.fullmatch(str(cell).strip())
    number = float(match[1].replace(",", ".")) if match else 0
    return number if 1e9 < number < 1e20 else None


def _long_ids(column: Iterable[Any]) -> set[int]:
    every = (digits_in(cell) or in_link(cell)[1] for cell in column)
    return {int(digits) for digits in every if len(digits) > EXACT_DIGITS + 1}


def _all_fit(numbers: set[int], damage: Damage) -> bool:
    if damage is Damage.ZEROS:
        return bool(numbers) and all(number % 100 == 0 for number in numbers)
    return bool(numbers) and all(float(number) == number for number in numbers)


def _damage_shown(numbers: set[int]) -> Damage:
    if _are_padded(numbers):
        return Damage.ZEROS
    return Damage.FLOATS if _went_through_floats(numbers) else Damage.NONE


def _are_padded(numbers: set[int]) -> bool:
    """About one real id in forty ends in two zeros. A table that was merged from several may be padded only in part."""
    padded = [number for number in numbers if number % 100 == 0]
    if len(padded) >= max(4, len(numbers) / 2) or len(padded) >= max(12, len(numbers) / 5):
        return True
    if len(padded) < len(numbers):
        return False
    zeros = sum(len(digits) - len(digits.rstrip("0")) for digits in map(str, padded))
    return zeros >= 6 or any(number % 1000 == 0 and _has_impossible_counter(number) for number in padded)


def _went_through_floats(numbers: set[int]) -> bool:
    if len(numbers) < 2 or not _all_fit(numbers, Damage.FLOATS):
        return False
    return any(map(_has_impossible_counter, numbers)) or math.prod(map(_chance_of_float, numbers)) < _TOO_UNLIKELY


def _has_impossible_counter(number: int) -> bool:
    return number % _COUNTER >= _HIGHEST_COUNTER


def _chance_of_float(number: int) -> float:
    """How likely a real id of the same period is to be exactly a float."""
    milliseconds, machine_and_counter = divmod(number, 1 << _BITS_AFTER_TIME)
    if not machine_and_counter:  # Rounding leaves the machine's bits, so it is not what made this id a float.
        return 1
    return next(share for start, share in _SHARE_OF_FLOATS if milliseconds + SNOWFLAKE_EPOCH >= start)
