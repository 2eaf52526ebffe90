"""Reading values whose type varies from tool to tool. What cannot be read is unknown, never an error."""

import html
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from msgspec import Struct, field

from archiver.post import EPOCH, UNKNOWN, Json, Notice, Sighting


class Context(Struct):
    """What is known about a record from outside it."""

    received_at: int | None = None  # when our collector received it
    owner: Json = field(default_factory=dict)  # a takeout's account: id, handle, name
    notes: dict[int, list[Json]] = field(default_factory=dict)  # a takeout's long texts, by second


class Unreadable(Struct):
    """A record, or a part of one, that gives no post."""

    reason: str


Item = Sighting | Notice | Unreadable

_NOTHING: Json = {}
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_MILLISECOND = timedelta(milliseconds=1)
_EARLIEST, _LATEST = -62_135_510_400_000, 253_402_214_400_000  # a day inside what `datetime` holds, for time zones
_OLD_LANGUAGES = {"in": "id", "iw": "he", "ji": "yi", "und": ""}
_TAG = re.compile(r"<[^<>]*>")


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
    return list({text.lstrip("#$@").lower(): None for text in texts(value, *keys)}) if value else []


def handles(value: Any, key: str) -> dict[str, str]:
    """Mentioned accounts: each handle in lower case, with its id if that is given."""
    return {name.lower(): own_id(item) for item in objects(value) if (name := item.get(key)) and type(name) is str}


def as_id(value: Any) -> str:
    """An X id. One that went through a float may be rounded, so it is never taken."""
    if type(value) is str:
        return value if value.isdigit() and value.isascii() and len(value) <= 20 else ""
    return str(value) if type(value) is int and 0 <= value < 10**20 else ""


def own_id(value: Json) -> str:
    return as_id(value.get("id_str")) or as_id(value.get("id"))


def as_count(value: Any) -> int:
    if type(value) is not int:
        if type(value) is str and value.strip().isdecimal() and len(value) < 16:
            return int(value)
        if type(value) is not float or not value.is_integer():
            return UNKNOWN
    return int(value) if 0 <= value < 1 << 53 else UNKNOWN


def as_counts(*values: Any) -> list[int] | None:
    """Likes, retweets, replies, quotes, bookmarks and views; None if none is known."""
    counts = [
        UNKNOWN if value is None else value if type(value) is int and 0 <= value < 1 << 53 else as_count(value)
        for value in values
    ]
    return counts if max(counts) > UNKNOWN else None


def as_flag(value: Any) -> int:
    return int(value) if type(value) is bool else UNKNOWN


def as_language(value: Any) -> str:
    return _OLD_LANGUAGES.get(value, value) if type(value) is str else ""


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
    if type(value) is str:
        if not value.isdecimal():
            return _parse_time(value) if len(value) < 50 else None
        value = int(value[:20])
    if type(value) not in (int, float) or not 0 < value < _LATEST:
        return None
    return int(value * 1000 if value < 1e11 else value)


@lru_cache(maxsize=1 << 14)
def _parse_time(text: str) -> int | None:
    if len(text) == 30 and text[3] == " ":  # Mon Jan 02 03:04:05 +0000 2017
        text = f"{text[26:]}-{_MONTHS.find(text[4:7]) // 3 + 1:02}-{text[8:10]}T{text[11:19]}{text[20:25]}"
    try:
        time = datetime.fromisoformat(text.replace(" +", "+").replace(" -", "-").removesuffix(" UTC"))
    except ValueError:
        return None
    milliseconds = ((time if time.tzinfo else time.replace(tzinfo=UTC)) - EPOCH) // _MILLISECOND
    return milliseconds if _EARLIEST <= milliseconds <= _LATEST else None


def as_client(value: Any) -> str:
    """The app's name, from the link that X gives."""
    return _client(value) if type(value) is str and len(value) < 1000 else ""


@lru_cache(maxsize=1 << 12)
def _client(link: str) -> str:
    return without_markup(link).strip()


def without_markup(markup: str) -> str:
    return html.unescape(_TAG.sub("", markup))
