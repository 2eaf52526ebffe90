"""What every container yields, and the limits on it."""

from typing import Any

from msgspec import Struct

MAX_BYTES = 64 << 20
MAX_DEPTH = 100
TOO_LARGE = "larger than 64 MiB"
TOO_DEEP = "nested more than 100 levels deep"


class Record(Struct, gc=False):
    """A value and where it lies in its frame or, if `problem` is set, a stretch that could not be read."""

    start: int
    end: int
    value: Any = None
    problem: str | None = None
    garbled: bool = False  # it held bytes that are not valid text, now U+FFFD


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False
