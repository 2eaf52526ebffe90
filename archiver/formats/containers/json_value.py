"""One JSON value from its bytes, allowing for what real files hold."""

import gc
import json
import re
from typing import Any

import orjson

from archiver.formats.containers.record import MAX_BYTES, MAX_DEPTH, TOO_DEEP, TOO_LARGE, Record

_DOLLAR = ord("$")
# A quote inside a JSON string is always escaped, so these match structure and never a post's text.
_EXTENDED_NUMBER = re.compile(rb'\{\s*"\$number(?:Long|Int|Double|Decimal)"\s*:\s*"(-?\d[\d.eE+-]*)"\s*\}')
_EXTENDED_SCALAR = re.compile(rb'\{\s*"\$(?:oid|date)"\s*:\s*("[^"\\]*"|-?\d+)\s*\}')


def parse(text: bytes, start: int, end: int) -> Record:
    """The record that `text` spells. Raises ValueError if it is not one JSON value."""
    if len(text) > MAX_BYTES:
        return Record(start, end, problem=TOO_LARGE)
    if _DOLLAR in text and b'"$' in text:
        text = _EXTENDED_SCALAR.sub(_inner, _EXTENDED_NUMBER.sub(_inner, text))
    try:
        record = Record(start, end, orjson.loads(text))
    except orjson.JSONDecodeError:
        try:
            record = _parse_leniently(text, start, end)
        except RecursionError:
            return Record(start, end, problem=TOO_DEEP)
    return Record(start, end, problem=TOO_DEEP) if _is_too_deep(record.value) else record


def _inner(match: re.Match[bytes]) -> bytes:
    return match[1]


def _parse_leniently(text: bytes, start: int, end: int) -> Record:
    """Accepts NaN (as null), control characters in strings, lone surrogates and invalid UTF-8 (as U+FFFD)."""
    decoded = text.decode(errors="replace")
    value = json.loads(decoded, strict=False, parse_constant=lambda _: None)
    whole = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    value = json.loads(whole, parse_constant=lambda _: None)
    return Record(start, end, value, garbled=decoded.encode() != text)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        if not (level := gc.get_referents(*level)):  # the members of each, ten times as fast as a loop finds them
            return False
    return any(type(member) in (dict, list) for member in level)
