"""The progress bar."""

import sys
import threading
from typing import Any

from archiver.cli.terminal import say, share_with, size
from archiver.progress import Progress

_DRAW_AFTER_SECONDS = 0.4


class Bar(Progress):
    """A bar with the rate and the time left. It is drawn only on a terminal, once a stage has lasted a moment."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._stage: tuple[str, int | None, str] | None = None
        self._done = 0
        self._timer: threading.Timer | None = None
        self._drawn: Any = None
        share_with(self)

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
            self._timer = threading.Timer(_DRAW_AFTER_SECONDS, self._draw)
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
                progress.TextColumn("{task.description}", markup=False), progress.BarColumn(), Amount(), clock,
                "left" if total else "",
                console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=5,
            )  # fmt: skip
            self._drawn.add_task(activity, total=total, completed=self._done)
            self._drawn.start()
