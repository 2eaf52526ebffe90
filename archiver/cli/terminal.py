"""Writing to a terminal. Data goes to standard output; messages and the progress bar go to standard error."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

from archiver.errors import ArchiveError

if TYPE_CHECKING:
    from archiver.cli.bar import Bar

# Escape codes and direction overrides in a post must not drive the terminal.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SMALLEST_DECIMAL = 0.0001
_NARROWEST_WRAPPED = 30
_bar: "Bar | None" = None


def harmless(text: str) -> str:
    """The text with each control character written out as an escape."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def say(*messages: object) -> None:
    """Print each message on a line of its own. Those that are None or empty are left out."""
    _clear_bar()
    for message in messages:
        if message is not None and str(message):
            print(harmless(str(message)), file=sys.stderr)


def send(data: bytes) -> None:
    """Print data. It is left untouched, unless it goes to a terminal."""
    _clear_bar()
    sys.stdout.flush()
    sys.stdout.buffer.write(harmless(data.decode(errors="replace")).encode() if sys.stdout.isatty() else data)
    sys.stdout.buffer.flush()


def terminal_width() -> int | None:
    """None if the data goes to a file or a pipe."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def send_line(text: str) -> None:
    send(harmless(text).encode() + b"\n")


def send_json(value: Any) -> None:
    import orjson

    try:
        text = orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_UTC_Z | orjson.OPT_NAIVE_UTC)
    except orjson.JSONEncodeError as error:  # as for a file's name that is not UTF-8
        raise ArchiveError(f"The work is done, but its report cannot be written as JSON: {error}.") from None
    send(text + b"\n")


def send_json_array(values: Iterable[Mapping[str, Any]]) -> None:
    import orjson

    separator = b"["
    for value in values:
        send(separator + b"\n  " + orjson.dumps(value, option=orjson.OPT_UTC_Z))
        separator = b","
    send(b"[]\n" if separator == b"[" else b"\n]\n")


def send_pairs(pairs: Mapping[str, Any]) -> None:
    """Names and their values, in two columns. On a terminal, a long value is wrapped between its words."""
    indent = max(map(len, pairs), default=0) + 2
    room = (terminal_width() or 0) - indent
    for name, value in pairs.items():
        lines = cell(value).split("\n")
        if room >= _NARROWEST_WRAPPED:
            wrapper = textwrap.TextWrapper(room, break_long_words=False, break_on_hyphens=False)
            lines = [wrapper.fill(harmless(line)) for line in lines]
        send_line((name.ljust(indent) + "\n".join(lines)).replace("\n", "\n" + " " * indent).rstrip())


def cell(value: Any) -> str:
    """A value as it is shown to a reader."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        if abs(value) < _SMALLEST_DECIMAL:  # rounding to six decimal places would show it as zero, or nearly
            return f"{value:.3g}"
        return f"{round(value, 6):g}" if abs(value) < 1 else str(round(value, 6))
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")[:19]
    if isinstance(value, list):
        return " ".join(map(str, value))
    return "" if value is None else str(value)


def size(count: float) -> str:
    """A number of bytes, in the unit that suits it."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} {unit}" if unit == "bytes" or count >= 100 else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def _clear_bar() -> None:
    if _bar:
        _bar.hide()


def share_with(bar: "Bar") -> None:
    """From now on, this bar is taken off the screen before anything is printed."""
    global _bar
    _bar = bar
