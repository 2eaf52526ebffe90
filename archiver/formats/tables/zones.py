"""Times that are written freely, and the zones that they name."""

import re
from datetime import UTC, datetime

from archiver.post import EPOCH, MILLISECOND

# Hours from UTC. Those that stand for several zones, as CST, CDT, IST, BST and AST do, are left out.
_ABBREVIATIONS = {
    "UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2,
    "EEST": 3, "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
    "BRT": -3, "BRST": -2, "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "PKT": 5, "WIB": 7, "WITA": 8, "WIT": 9, "HKT": 8,
    "SGT": 8, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}  # fmt: skip
# JavaScript adds the zone's name in brackets.
_FROM_UTC = re.compile(r"\(?(?:UTC|GMT) ?([-+\u2212])(\d{1,2}):?(\d\d)?\b\)?(?: \(.*\))?")


def with_plain_offset(text: str) -> str:
    """`UTC+2` as `+0200`. dateutil would take it for two hours west, as POSIX does."""
    return _FROM_UTC.sub(lambda at: f"{'+' if at[1] == '+' else '-'}{at[2]:0>2}{at[3] or '00'}", text)


def freely_written(text: str) -> int | None:
    """Milliseconds since 1970. No zone means UTC, but a zone that is not known gives no time."""
    from dateutil import parser

    try:
        time = parser.parse(text.replace("·", " "), default=datetime(2000, 1, 1), tzinfos=_seconds_from_utc)
        return (time.astimezone(UTC).replace(tzinfo=None) - EPOCH) // MILLISECOND
    except (ValueError, OverflowError, KeyError):
        return None


def _seconds_from_utc(name: str | None, offset: int | None) -> int:
    return int(_ABBREVIATIONS[name or "UTC"] * 3600) if offset is None else offset
