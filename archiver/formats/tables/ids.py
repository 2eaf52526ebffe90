"""Posts' ids as tables hold them: finding one in a cell or a link, checking it against a time, and making one up."""

import re
from bisect import bisect_right
from datetime import datetime
from typing import Any

import xxhash

from archiver.formats.dialects import values
from archiver.formats.tables.cells import DAY, as_text
from archiver.post import EPOCH, MILLISECOND, time_in_id

MADE_PREFIX = "made-"
MADE = re.compile(MADE_PREFIX + "[0-9a-f]{24}")
EXACT_DIGITS = 15  # A spreadsheet keeps no more of a number.

_SHIELDED = re.compile(r"""(?:x|id[:_]?|=|tweet-)?\s*['"]?(\d{1,20})['"]?""", re.IGNORECASE)
_GROUPED = re.compile(r"\d{1,3}([,.'\s])\d{3}(?:\1\d{3})+")  # as a spreadsheet may show any number
_WITH_POINT = re.compile(r"(\d{16,20})[.,]0+")
_STATUS = re.compile(
    r"(?:(?:https?://)?(?:\w+\.)?(?:twitter|x)\.com)?/(?:#!/)?(\w*)/(?:web/)?status(?:es)?/([0-9]{1,20})(?![0-9.E])"
)
_PLACEHOLDERS = ("i", "undefined", "twitter", "user", "anyuser", "None", "x")  # Scripts link to any author by these.
_QUARTER_HOUR = 900_000
_LOCAL_DATE_ERROR = DAY + 15 * 3_600_000  # How far a local date with no time of day can lie from the true time.
_2007, _2011, _2040 = 1_167_609_600_000, 1_293_840_000_000, 2_208_988_800_000

# Until November 2010, X numbered its posts in order. These are the ids and days of real posts. Those from before
# November 2007 are from the timeline of TweetedAt, by Old Dominion University's WS-DL group.
_EARLY_POSTS = {
    20: "2006-03-21", 8_319: "2006-07-01", 37_645: "2006-10-01",
    81_492: "2006-11-22", 1_926_143: "2007-01-01", 5_296_833: "2007-02-04",
    5_948_279: "2007-03-09", 23_566_401: "2007-04-10", 128_708_612: "2007-07-01",
    240_195_602: "2007-09-01", 452_393_772: "2007-11-28", 555_963_532: "2008-01-02",
    771_726_612: "2008-03-14", 825_245_368: "2008-06-02", 909_968_757: "2008-09-04",
    1_032_833_007: "2008-12-01", 1_173_006_135: "2009-02-03", 1_431_763_938: "2009-04-01",
    2_017_690_416: "2009-06-03", 3_124_382_438: "2009-08-04", 4_585_034_096: "2009-10-03",
    6_234_197_752: "2009-12-01", 8_549_759_424: "2010-02-02", 11_439_299_597: "2010-04-01",
    15_206_392_778: "2010-06-01", 20_307_423_177: "2010-08-04", 29_674_109_995: "2010-11-04",
}  # fmt: skip
_EARLY_IDS = list(_EARLY_POSTS)
_EARLY_TIMES = [(datetime.fromisoformat(day) - EPOCH) // MILLISECOND for day in _EARLY_POSTS.values()]
_EARLY_ERROR = 13 * DAY  # Swapping a date's day and month moves it by at least 27 days.


def digits_in(value: Any) -> str:
    """The id in a cell, also behind the x, quote or formula with which people keep a spreadsheet from rounding it."""
    if type(value) is str:
        if value.isdigit():
            return value.lstrip("0") if value.isascii() and len(value) <= 20 else ""
        if shielded := _SHIELDED.fullmatch(value.strip()):
            value = shielded[1]
        elif _GROUPED.fullmatch(value):
            value = "".join(filter(str.isdigit, value))
        elif (whole := _WITH_POINT.fullmatch(value)) and float(whole[1]) != int(whole[1]):
            value = whole[1]  # No float has this value, so it has not been through one.
    elif type(value) is float and value.is_integer() and value < 10**EXACT_DIGITS:
        value = int(value)
    return values.as_id(value).lstrip("0")


def in_link(value: Any) -> tuple[str, str]:
    """The handle and id in a link to a post, which may lack its host; or two empty strings."""
    link = _STATUS.match(value.strip()) if type(value) is str else None
    return ("" if link[1] in _PLACEHOLDERS else link[1], link[2]) if link else ("", "")


def is_made_at(post_id: str, times: list[int]) -> bool:
    """Whether the time inside the id is one of these in some zone, to the day, minute or second that they give."""
    made = time_in_id(post_id)
    if made is None:
        return False
    for time in times:
        slack = DAY if time % DAY == 0 else 62_000 if time % 60_000 == 0 else 3000
        if abs(made - time) < _LOCAL_DATE_ERROR and (made - time + 1000) % _QUARTER_HOUR < slack:
            return True
    return False


def fits_date(post_id: str, times: list[int]) -> bool:
    """Whether X can have given this id to a post on the day of one of these times."""
    made = time_in_id(post_id)
    if made is None:
        return any(time < _2007 or (time < _2011 and len(post_id) > 6) for time in times)
    return any(abs(made - time) < _LOCAL_DATE_ERROR for time in times)


def time_that_fits(post_id: str, times: list[int]) -> int | None:
    """Of the two times that a date such as 03/04/2009 may mean, the one at which X gave out ids like this one."""
    expected = time_in_id(post_id) or _estimated_time(post_id)
    return next((time for time in times if expected and abs(time - expected) < _EARLY_ERROR), None)


def _estimated_time(post_id: str) -> int | None:
    """For an id with no time inside it, from the known posts before and after it."""
    number = int(post_id) if post_id.isdecimal() else 0
    if number < _EARLY_IDS[0]:
        return None
    after = min(bisect_right(_EARLY_IDS, number), len(_EARLY_IDS) - 1)
    share = (number - _EARLY_IDS[after - 1]) / (_EARLY_IDS[after] - _EARLY_IDS[after - 1])
    return round(_EARLY_TIMES[after - 1] + share * (_EARLY_TIMES[after] - _EARLY_TIMES[after - 1]))


def has_usual_form(post_id: str) -> bool:
    """Whether it looks like an id that X has given since November 2010."""
    return len(post_id) >= EXACT_DIGITS and (time_in_id(post_id) or _2040) < _2040


def made_from(text: Any, times: list[int], authors: list[Any]) -> str:
    """An id for a row that has none. It does not depend on how the table was saved, or on its other columns."""
    parts = [*as_text(text).split(), str(min(times, default="")), *(as_text(each).strip() for each in authors)]
    return f"{MADE_PREFIX}{xxhash.xxh3_128_hexdigest(' '.join(parts).encode())[:24]}"
