"""Telling a post's real id from one that a spreadsheet or a script has rounded, or that was never X's."""

import re
from enum import Enum, auto
from typing import Any

import xxhash

from archiver.formats.dialects import values
from archiver.formats.tables.cells import DAY, as_text
from archiver.post import time_in_id

MADE_PREFIX = "made-"
MADE = re.compile(MADE_PREFIX + "[0-9a-f]{24}")

_EXACT_DIGITS = 15  # as many as a spreadsheet keeps
_WRAPPED = re.compile(r"""(?:x|id[:_]?|=|tweet-)?\s*['"]?(\d{1,20})['"]?""", re.IGNORECASE)
_WITH_POINT = re.compile(r"(\d{16,20})[.,]0+")
_FLOAT = re.compile(r"x?(\d+[.,]?\d*(?:e\+?\d{1,3})?)", re.IGNORECASE)
_STATUS = re.compile(
    r"(?:(?:https?://)?(?:\w+\.)?(?:twitter|x)\.com)?/(?:#!/)?(\w*)/(?:web/)?status(?:es)?/([0-9]{1,20})(?![0-9.E])"
)
_NOBODY = ("i", "undefined", "twitter", "user", "anyuser", "None", "x")  # what scripts put in a link for any author
_QUARTER_HOUR = 900_000
_ZONES = DAY + 15 * 3_600_000  # how far a local date with no time of day can lie from the moment
_SEQUENCE, _BUSIEST = 4096, 512  # an id ends in a counter of the ids made in that millisecond, which stays low
_FEWEST_FLOATS = 60  # in a row, which chance does not give; real files have had 23
_2007, _2011, _2040 = 1_167_609_600_000, 1_293_840_000_000, 2_208_988_800_000


class Damage(Enum):
    NONE = auto()
    ZEROS = auto()  # the last digits were written as zeros
    FLOATS = auto()  # each is the nearest 64-bit float, written out in full


def digits_in(value: Any) -> str:
    """The id in a cell, also behind the x, quote or formula with which people keep a spreadsheet from rounding it."""
    if type(value) is str and not value.isdigit() and (wrapped := _WRAPPED.fullmatch(value.strip())):
        value = wrapped[1]
    elif type(value) is str and (whole := _WITH_POINT.fullmatch(value)) and float(whole[1]) != int(whole[1]):
        value = whole[1]  # no float has this value, so it has not been through one
    elif type(value) is float and value.is_integer() and value < 10**_EXACT_DIGITS:
        value = int(value)
    return values.as_id(value).lstrip("0")


def in_link(value: Any) -> tuple[str, str]:
    """The handle and id in a link to a post, which may lack its host; or two empty strings."""
    link = _STATUS.match(value.strip()) if type(value) is str else None
    return ("" if link[1] in _NOBODY else link[1], link[2]) if link else ("", "")


def approximately(value: Any) -> float | None:
    """The number in a cell, if it is large enough to have been an id."""
    number = _FLOAT.fullmatch(str(value).strip())
    near = float(number[1].replace(",", ".")) if number else 0
    return near if 1e9 < near < 1e20 else None


def may_be_rounded(digits: str) -> bool:
    return len(digits) > _EXACT_DIGITS and (digits.endswith("0") or float(digits) == int(digits))


def is_rounded(digits: str, damage: Damage) -> bool:
    """Whether an id that may be rounded is, given what happened to its column."""
    if damage is Damage.ZEROS:
        return digits.endswith("00" if len(digits) > 18 else "0")
    return damage is Damage.FLOATS or digits.endswith("0" * 10)


def damage_in(column: list[Any]) -> Damage:
    """About one real id in forty ends in two zeros, and up to three in four are exactly a float."""
    every = (digits_in(cell) or in_link(cell)[1] for cell in column)
    long = {int(digits) for digits in every if len(digits) > _EXACT_DIGITS + 1}
    padded = [number for number in long if number % 100 == 0]
    if len(padded) >= max(4, len(long) / 2) or len(padded) >= max(12, len(long) / 5):
        return Damage.ZEROS
    if padded and len(padded) == len(long) and (len(long) > 2 or any(map(_is_unlikely, padded))):
        return Damage.ZEROS
    if len(long) < 2 or any(float(number) != number for number in long):
        return Damage.NONE
    is_telling = len(long) >= _FEWEST_FLOATS or any(number % _SEQUENCE >= _BUSIEST for number in long)
    return Damage.FLOATS if is_telling else Damage.NONE


def _is_unlikely(padded: int) -> bool:
    return (padded % 1000 == 0 and padded % _SEQUENCE >= _BUSIEST) or padded % 10**6 == 0


def is_made_at(post_id: str, times: list[int]) -> bool:
    """Whether the time in the id is one of these in some zone, as exactly as they are stated."""
    made = time_in_id(post_id)
    if made is None:
        return False
    for time in times:
        slack = DAY if time % DAY == 0 else 62_000 if time % 60_000 == 0 else 3000
        if abs(made - time) < _ZONES and (made - time + 1000) % _QUARTER_HOUR < slack:
            return True
    return False


def is_near(post_id: str, times: list[int]) -> bool:
    """Whether X can have given this id to a post of that day."""
    made = time_in_id(post_id)
    if made is None:
        return any(time < _2007 or (time < _2011 and len(post_id) > 6) for time in times)
    return any(abs(made - time) < _ZONES for time in times)


def has_usual_form(post_id: str) -> bool:
    return len(post_id) >= _EXACT_DIGITS and (time_in_id(post_id) or _2040) < _2040


def made_from(text: Any, times: list[int], authors: list[Any]) -> str:
    """An id for a row that has none. It does not depend on how the table was saved, or on its other columns."""
    parts = [*as_text(text).split(), str(min(times, default="")), *(as_text(each).strip() for each in authors)]
    return f"{MADE_PREFIX}{xxhash.xxh3_128_hexdigest(' '.join(parts).encode())[:24]}"
