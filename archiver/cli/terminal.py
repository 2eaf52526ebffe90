"""Writing to a terminal. Data goes to standard output; messages and the progress bar go to standard error."""

import re
import sys
import threading
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from archiver.post import Json
from archiver.progress import Progress

# Escape codes and direction overrides in a post must not drive the terminal.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BAR_AFTER_SECONDS = 0.4
_bars: list["Bar"] = []


def harmless(text: str) -> str:
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def say(message: str) -> None:
    clear_bar()
    print(harmless(message), file=sys.stderr)


def send(data: bytes) -> None:
    """Data, untouched unless a terminal would show it."""
    clear_bar()
    sys.stdout.flush()
    sys.stdout.buffer.write(harmless(data.decode(errors="replace")).encode() if sys.stdout.isatty() else data)
    sys.stdout.buffer.flush()


def send_line(text: str) -> None:
    send(harmless(text).encode() + b"\n")


def send_json(value: Any) -> None:
    import orjson

    send(orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_UTC_Z | orjson.OPT_NAIVE_UTC) + b"\n")


def send_json_array(values: Iterable[Json]) -> None:
    import orjson

    separator = b"["
    for value in values:
        send(separator + b"\n  " + orjson.dumps(value, option=orjson.OPT_UTC_Z))
        separator = b","
    send(b"[]\n" if separator == b"[" else b"\n]\n")


def send_pairs(pairs: Json) -> None:
    width = max(map(len, pairs), default=0)
    for name, value in pairs.items():
        send_line(f"{name:<{width}}  {cell(value)}".replace("\n", "\n" + " " * (width + 2)).rstrip())


def cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{round(value, 6):g}" if abs(value) < 1 else str(round(value, 6))
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")[:19]
    if isinstance(value, list):
        return " ".join(map(str, value))
    return "" if value is None else str(value)


def size(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} {unit}" if unit == "bytes" or count >= 100 else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def clear_bar() -> None:
    for bar in _bars:
        bar.hide()


class Bar(Progress):
    """A bar with rate and time left, drawn on a terminal once a stage has lasted a moment."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._stage: tuple[str, int | None, str] | None = None
        self._done = 0
        self._timer: threading.Timer | None = None
        self._drawn: Any = None
        _bars[:] = [self]

    def start(self, activity: str, total: int | None, unit: str = "bytes") -> None:
        with self._lock:
            self.hide()
            self._stage, self._done = (activity, total, unit), 0
            self._draw_soon()

    def advance(self, amount: int) -> None:
        with self._lock:
            self._done += amount
            if self._drawn:
                self._drawn.update(self._drawn.task_ids[0], completed=self._done)
            elif not self._timer:
                self._draw_soon()

    def mention(self, message: str) -> None:
        if sys.stderr.isatty():
            say(message)

    def say(self, message: str) -> None:
        say(message)

    def hide(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            if self._drawn:
                self._drawn.stop()
            self._timer = self._drawn = None

    def close(self) -> None:
        self._stage = None
        self.hide()

    def _draw_soon(self) -> None:
        if self._stage and sys.stderr.isatty():
            self._timer = threading.Timer(_BAR_AFTER_SECONDS, self._draw)
            self._timer.daemon = True
            self._timer.start()

    def _draw(self) -> None:
        from rich import progress
        from rich.console import Console
        from rich.text import Text

        class Amount(progress.ProgressColumn):
            def render(self, task: progress.Task) -> Text:
                show = size if unit == "bytes" else lambda count: f"{count:,.0f} {unit}"
                rate = f", {show(task.speed)}/s" if task.speed else ""
                return Text(f"{show(task.completed)}{rate}" if task.completed else "")

        with self._lock:
            if not self._stage or self._timer is not threading.current_thread():
                return
            activity, total, unit = self._stage
            clock = progress.TimeRemainingColumn() if total else progress.TimeElapsedColumn()
            self._drawn = progress.Progress(
                "{task.description}", progress.BarColumn(), Amount(), clock, "left" if total else "",
                console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=5,
            )  # fmt: skip
            self._drawn.add_task(activity, total=total, completed=self._done)
            self._drawn.start()
