"""Reading values whose type varies from tool to tool. What cannot be read is unknown, never an error."""

import html
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct, field

from archiver.post import EPOCH, MILLISECOND, UNKNOWN, Json, Notice, Sighting


class Context(Struct):
    """What is known about a record from outside it."""

    received_at: int | None = None  # when our collector received it
    owner: Json = field(default_factory=dict)  # a takeout's account and profile
    notes: dict[int, list[Json]] = field(default_factory=dict)  # a takeout's long texts, by second
    includes: dict[str, Json] = field(default_factory=dict)  # a v2 page's, from a file of their own, by kind and id


class Unreadable(Struct):
    """A record, or a part of one, that gives no post."""

    reason: str


Item = Sighting | Notice | Unreadable

_NOTHING: Json = {}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MINUTES = {f"{minute // 60:02}:{minute % 60:02}": minute * 60_000 for minute in range(24 * 60)}
_SECONDS = {f"{second:02}": second * 1000 for second in range(60)}
_EPOCH_IN_UTC = EPOCH.replace(tzinfo=UTC)
_EARLIEST, _LATEST = -62_135_510_400_000, 253_402_041_600_000  # days inside what `datetime` holds, for time zones
NULLS = frozenset({"", "NA", "N/A", "#N/A", "<NA>", "None", "null", "NULL", "NaN", "nan", "NaT", "\\N"})
_OLD_LANGUAGES = {"in": "id", "iw": "he", "ji": "yi", "und": ""} | {null.lower(): "" for null in NULLS}
_THOUSANDS = re.compile(r"(?<=\d)[,.'\s](?=\d{3}(?![\deE]))")  # a count is whole, so "1.234" is no fraction
_TAG = re.compile(r"<[^<>]*>")


def read_nested(sight: Callable[..., Sighting | None], post: Json, context: Context) -> list[Item]:
    """A collected post and those inside it. `sight` must add each to the list, as embedded, and return the outer."""
    found: list[Item] = []
    if s := sight(post, context, found):
        s.collected = True
    return found or [Unreadable("a post with no text")]


def as_object(value: Any) -> Json:
    return value if type(value) is dict else _NOTHING


def dig(value: Any, *path: str) -> Any:
    for key in path:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


def objects(value: Any) -> list[Json]:
    return [item for item in value if type(item) is dict] if value and type(value) is list else []


def as_text(value: Any) -> str:
    return value if type(value) is str else ""


def without_nulls(row: Json) -> Json:
    """A table's row, without the cells in which R, pandas, a database or a spreadsheet wrote that it has no value."""
    return {name: cell for name, cell in row.items() if type(cell) is not str or cell.strip() not in NULLS}


def texts(value: Any, *keys: str) -> list[str]:
    """From each item of a list, the first of `keys` that holds text, or the item if it is text. No repeats."""
    if not value or type(value) is not list:
        return []
    found: dict[str, None] = {}
    for item in value:
        if type(item) is dict:
            for key in keys:
                text = item.get(key)
                if text and type(text) is str:
                    found[text] = None
                    break
        elif item and type(item) is str:
            found[item] = None
    return list(found)


def tags(value: Any, *keys: str) -> list[str]:
    """Like `texts`, in lower case and without a sigil."""
    return list({folded(text.lstrip("#$@")): None for text in texts(value, *keys)}) if value else []


def folded(tag: str) -> str:
    """Lower case. Python would make Turkish İ an i with a second dot, and so another tag."""
    return tag.replace("İ", "i").lower()


def handles(value: Any, key: str) -> dict[str, str]:
    """Mentioned accounts: each handle in lower case, with its id if that is given."""
    return {name.lower(): own_id(item) for item in objects(value) if (name := item.get(key)) and type(name) is str}


def as_id(value: Any) -> str:
    """An X id. One that went through a float may be rounded, so it is never taken."""
    if type(value) is str:
        if len(value) <= 17:  # pandas writes 12.0 in a column with gaps; up to 15 digits, that is still exact
            value = value.strip().removesuffix(".0")
        return value if value.isdigit() and value.isascii() and len(value) <= 20 else ""
    return str(value) if type(value) is int and 0 <= value < 10**20 else ""


def own_id(value: Json) -> str:
    key = value.get("id_str")
    if type(key) is str and key.isdigit() and key.isascii() and len(key) <= 20:  # spares the usual case two calls
        return key
    return as_id(value.get("id"))


def as_count(value: Any) -> int:
    if type(value) is int:
        return value if 0 <= value < 1 << 53 else UNKNOWN
    if type(value) is str and value:
        if value.isdecimal() and len(value) < 16:
            return int(value)
        try:
            value = float(_THOUSANDS.sub("", value))
        except ValueError:
            return UNKNOWN
    return as_count(int(value)) if type(value) is float and value.is_integer() else UNKNOWN


def as_counts(*values: Any) -> list[int] | None:
    """Likes, retweets, replies, quotes, bookmarks and views; None if none is known."""
    counts = [
        UNKNOWN if value is None else value if type(value) is int and 0 <= value < 1 << 29 else as_count(value)
        for value in values
    ]
    return counts if counts.count(UNKNOWN) < len(counts) else None


def poll_choice(label: Any, votes: Any) -> str:
    count = as_count(votes)
    return as_text(label) if count == UNKNOWN else f"{as_text(label)}: {count}"


def as_flag(value: Any) -> int:
    """pandas makes 1.0 and 0.0 of True and False in a column that has gaps."""
    return 1 if value == 1 else 0 if value == 0 else UNKNOWN


def as_language(value: Any) -> str:
    return _OLD_LANGUAGES.get(code := value.strip().lower(), code) if type(value) is str else ""


def as_point(coordinates: Any, *, latitude_first: bool = False) -> list[float] | None:
    """Longitude and latitude."""
    if type(coordinates) is not list or len(coordinates) != 2:
        return None
    try:
        longitude, latitude = (float(part) + 0.0 for part in coordinates[:: -1 if latitude_first else 1])
    except (TypeError, ValueError, OverflowError):
        return None
    return [longitude, latitude] if abs(longitude) <= 180 and abs(latitude) <= 90 else None


def as_time(value: Any) -> int | None:
    """Milliseconds since 1970, from X's own form, ISO 8601, or a number of seconds or milliseconds."""
    try:
        if type(value) is str:
            if len(value) == 30 and value[3] == " ":  # Mon Jan 02 03:04:05 +0000 2017
                return _midnight(value[4:10], value[20:]) + _MINUTES[value[11:16]] + _SECONDS[value[17:19]]
            if not value.isdecimal():
                return _iso_time(value.replace(" +", "+").replace(" -", "-").removesuffix(" UTC"))
            value = int(value)
    except (ValueError, KeyError):
        return None
    if (type(value) is not int and type(value) is not float) or not 0 < value < _LATEST:
        return None
    return int(value * 1000 if value < 1e11 else value)


@lru_cache(maxsize=1 << 13)
def _midnight(day: str, offset_and_year: str) -> int:
    offset, year = offset_and_year.split()
    return _iso_time(f"{year}-{_MONTHS.index(day[:3]) + 1:02}-{day[4:]}T00:00{offset}")


def _iso_time(text: str) -> int:
    time = datetime.fromisoformat(text)
    milliseconds = (time - (_EPOCH_IN_UTC if time.tzinfo else EPOCH)) // MILLISECOND
    if not _EARLIEST <= milliseconds <= _LATEST:
        raise ValueError(text)
    return milliseconds


def as_client(value: Any) -> str:
    """The app's name, from the link that X gives."""
    return _client(value) if type(value) is str and len(value) < 1000 else ""


@lru_cache(maxsize=1 << 12)
def _client(link: str) -> str:
    return without_markup(link).strip()


def without_markup(markup: str) -> str:
    return html.unescape(_TAG.sub("", markup))
