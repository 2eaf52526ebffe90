"""Reading a cell, which may be text that stands for a number, a flag, a list or nothing."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from archiver.formats.containers import json_value, python_repr
from archiver.formats.dialects import values
from archiver.formats.tables import zones
from archiver.post import UNKNOWN

NULLS = values.NULLS | {"n/a", "undefined", "absent"}
DAY = 86_400_000

_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai", "verdadero", "verdadeiro"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux", "falso"), 0),
}
_HANDLE = re.compile(r"\w{1,20}", re.ASCII)
_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z]{2,4})?")
_BYTES = re.compile(r"""b(['"]).*\1""")
_PYTHON = re.compile(r"[\[{]+u?'")
_R_VECTOR = re.compile(r"c\((.*)\)|character\(0\)|list\(\)", re.DOTALL)
_BETWEEN_WORDS = re.compile(r"[\s,;|]+")
_BETWEEN_LINKS = re.compile(r"[,;|]?\s+|[,;|](?=http)")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_NUMERIC_DATE = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)\b,?(.*)")
_YEAR = re.compile(r"\b20\d\d\b")
_CLOCK = re.compile(r"\d\d?:\d\d")
_MIDNIGHT = re.compile(r"[T ]00:00:00(?:\.0+)?(?:Z|\+00:00)?$")
_WITHOUT_ZONE = re.compile(r"[^:]*\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?")
_ZONE = re.compile(r"(?:UTC|GMT)?[-+]\d\d?:?(?:\d\d)?|[A-Z]{3,4}")
_ABBREVIATED = re.compile(r"(\d{1,3}(?:[.,]\d\d?)?)\s?([KkMB])")
_MULTIPLES = {"K": 10**3, "M": 10**6, "B": 10**9}
_WHOLE_FLOAT = re.compile(r"(\d+)\.0+|\d\.\d+[eE]\+?\d+")
_R_NEXT_BYTE = r"(?:<[89ab][0-9a-f]>|<U\+00[89AB][0-9A-F]>)"
_R_BYTES = re.compile(rf"(?:<[c-f][0-9a-f]>{_R_NEXT_BYTE}{{1,3}})+")
_R_CHARACTER = re.compile(r"<U\+((?:000[0-9A-F]|0010)?[0-9A-F]{4})>")
_COMPACT_TIME = re.compile(r"(20[0-3]\d[01]\d[0-3]\d)(\d{4}|\d{6})?")
_LONGEST_TIME = 100  # characters
_SPREADSHEET_DAYS = range(38_000, 60_000)  # A date in a cell that has lost its format shows as its days since 1900.
_SPREADSHEET_1970 = 25_569


def is_null(value: Any) -> bool:
    return value is None or (type(value) is str and value.strip() in NULLS)


def as_text(value: Any) -> str:
    """A number is text too, since a spreadsheet makes one of a name like 1984. So are bytes as Python prints them."""
    if type(value) is not str:
        return str(value) if type(value) in (int, float) else ""
    if value.startswith("b") and _BYTES.fullmatch(value):
        with suppress(ValueError):
            return python_repr.to_json(value.encode()).decode()
    return value


def without_r_escapes(text: str) -> str:
    """R writes a character that its locale lacks as `<U+0001F600>`, or as the bytes of its halves in UTF-16."""
    if "<" not in text:
        return text
    text = _R_CHARACTER.sub(lambda code: chr(int(code[1], 16)), _R_BYTES.sub(_decoded_bytes, text))
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _decoded_bytes(run: re.Match[str]) -> str:
    try:
        return bytes.fromhex("".join(re.findall(r"(..)>", run[0]))).decode(errors="surrogatepass")
    except ValueError:
        return run[0]


def as_count(value: Any) -> int:
    """Also of a count that a page showed as `1.2K`."""
    count = values.as_count(value)
    if count == UNKNOWN and type(value) is str and (short := _ABBREVIATED.fullmatch(value.strip())):
        return int(Decimal(short[1].replace(",", ".")) * _MULTIPLES[short[2].upper()])
    return count


def as_foreign_id(value: Any) -> str:
    """An id of a platform other than X. pandas makes floats of a column with gaps, which rounds the long ones."""
    text = as_text(value)
    if not (number := _WHOLE_FLOAT.fullmatch(text)):
        return text
    return number[1] if number[1] and int(number[1]) < 1 << 53 else ""


def as_flag(value: Any) -> int:
    return _FLAGS.get(str(value).strip().lower(), UNKNOWN)


def as_handle(value: Any) -> str:
    handle = as_text(value).strip().removeprefix("@")
    return handle if _HANDLE.fullmatch(handle) else ""


def as_language(value: Any) -> str:
    code = values.as_language(next(iter(as_list(value)), "") if type(value) is list or "|" in str(value) else value)
    return code if _LANGUAGE.fullmatch(code) else ""


def as_degrees(value: Any) -> Any:
    return value.replace(",", ".") if type(value) is str else value


def as_point(value: Any) -> list[float] | None:
    """The point in a cell that holds a longitude and then a latitude."""
    return values.as_point(_NUMBER.findall(str(value)))


def as_nested(value: Any) -> Any:
    """The list or object that a cell holds as JSON or as Python prints it; else the cell."""
    if value == "[]":  # the commonest by far
        return []
    if type(value) is str and value.startswith(("{", "[")):
        text = value.encode()
        if not _PYTHON.match(value):
            with suppress(ValueError):
                return json_value.parse(text, 0, 0).value
        with suppress(ValueError):
            return json_value.parse(python_repr.to_json(text.replace(b"\n", b" ")), 0, 0).value
    return value


def as_list(value: Any, between: re.Pattern[str] = _BETWEEN_WORDS) -> list[Any]:
    value = as_nested(value)
    if type(value) is not str:
        return value if type(value) is list else []
    inside = vector[1] or "" if (vector := _R_VECTOR.fullmatch(value)) else value.strip("[]")
    return [item for part in between.split(inside) if (item := part.strip("'\"")) not in NULLS]


def as_links(value: Any, *keys: str) -> list[str]:
    return [link for link in values.texts(as_list(value, _BETWEEN_LINKS), *keys) if link.startswith("http")]


def as_phrases(value: Any, separator: str) -> list[str]:
    """A list whose items may hold spaces. Our exports write it as JSON if one does, and else with spaces between."""
    listed = as_nested(value)
    if type(listed) is not list or any(type(item) is not str for item in listed):
        listed = as_text(value).split(separator or None)
    return values.texts(listed)


def joined_time(date: Any, others: list[Any], zone: Any) -> Any:
    """A date, with the time of day and the zone that a table has in columns of their own."""
    if type(date) is not str:
        return date
    clock = next((each.strip() for each in others if type(each) is str and _CLOCK.match(each.strip())), "")
    if clock and ":" not in (day := _MIDNIGHT.sub("", date.strip())) and not _NUMBER.fullmatch(day):
        date = f"{day} {clock}"
    if type(zone) is str and _ZONE.fullmatch(zone.strip()) and _WITHOUT_ZONE.fullmatch(date.strip()):
        date = f"{date.strip()} {zone.strip()}"
    return date


def as_times(value: Any) -> list[int]:
    """The times that a cell may mean, taken as UTC if it names no zone. 03/04/2020 gives March first, then April."""
    if type(value) in (int, float):
        return _times_in_number(value)
    if type(value) is not str or len(value := value.strip()) > _LONGEST_TIME:
        return []
    if _NUMBER.fullmatch(value):
        return _times_in_number(float(value))
    if (time := values.as_time(value)) is not None:
        return [time]
    value = zones.with_plain_offset(value)
    if date := _NUMERIC_DATE.fullmatch(value):
        first, second, year, clock = date.groups()
        orders = dict.fromkeys([(int(first), int(second)), (int(second), int(first))])
        spelt = [f"20{year[-2:]}-{month:02}-{day:02}{clock}" for month, day in orders if month <= 12]
    else:
        spelt = [value] if _YEAR.search(value) else []
    return [time for each in spelt if (time := values.as_time(each) or zones.freely_written(each)) is not None]


def _times_in_number(number: float) -> list[int]:
    """From a spreadsheet's days, from 20200913 or 20200913122700, or from any unit of time since 1970."""
    if int(number) in _SPREADSHEET_DAYS:
        return [round((number - _SPREADSHEET_1970) * DAY / 1000) * 1000]
    if compact := _COMPACT_TIME.fullmatch(str(int(number))):
        time = values.as_time(f"{compact[1]}T{compact[2] or '00'}")
    else:
        while number > 1e14:  # microseconds or nanoseconds
            number //= 1000
        time = values.as_time(number) if number > 1e9 else None
    return [time] if time else []


def day_comes_first(value: Any) -> bool | None:
    """True for 24/08/2009, False for 08/24/2009, and None if the cell does not show its order."""
    date = _NUMERIC_DATE.fullmatch(value.strip()) if type(value) is str else None
    return int(date[1]) > 12 if date and max(int(date[1]), int(date[2])) > 12 else None
