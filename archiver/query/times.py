"""Dates and time zones as users type them."""

import re
from datetime import UTC, date, datetime, tzinfo
from difflib import get_close_matches
from zoneinfo import ZoneInfo, available_timezones

from archiver.errors import UsageError

When = str | date | datetime


def zone(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        # A zone that is only spelt alike is hours off, so none is suggested unless it has the place that was named.
        place = name.rpartition("/")[2].replace(" ", "_").lower()
        places = {each.rpartition("/")[2].lower(): each for each in sorted(available_timezones(), key=len)}
        places["utc"] = "UTC"
        alike = get_close_matches(place, places, 1, 0.82) if not re.search(r"\d", place) else []
        step = f"Did you mean {places[alike[0]]}?" if alike else "Name a city's zone, such as Asia/Jakarta."
        raise UsageError(f"There is no time zone {name!r}. {step}") from None


def instant(when: When, tz: str) -> datetime:
    """A date or time, read in `tz` unless it names its own offset."""
    if not isinstance(when, date):
        text = re.sub(r"[_ ]UTC$", "Z", str(when).strip())
        if re.fullmatch(r"\d{4}(-\d\d)?", text):  # a year or a month means its first day
            text = f"{text}-01-01"[:10]
        try:
            when = datetime.fromisoformat(text)
        except ValueError:
            raise UsageError(f"{when!r} is not a date. Write it as 2024-03-31 or 2024-03-31T18:00.") from None
    if not isinstance(when, datetime):
        when = datetime(when.year, when.month, when.day)
    try:
        return (when if when.tzinfo else when.replace(tzinfo=zone(tz))).astimezone(UTC)
    except ValueError:  # pandas' NaT is a datetime
        raise UsageError(f"{when!r} is not a date.") from None
    except OverflowError:
        raise UsageError(f"{when:%Y-%m-%d} is too far from now to be a post's date.") from None
