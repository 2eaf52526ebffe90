"""One run of a collector: when it ends, what it has read, and where it writes.

A subject is one thing that is collected over many runs, such as a search or an account. Its `origin` describes it, and
its cursor says how far it has been read.
"""

import math
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from archiver.durable import abandoned
from archiver.errors import DamageError, UsageError
from archiver.post import Json, moment
from archiver.progress import Progress
from archiver.raw.recorder import Recorder, messages_in, subject
from archiver.raw.store import RawStore

_POLL_SECONDS = 0.05


@dataclass
class Collected:
    """What a run read, and what that cost."""

    source: str
    posts: int = 0  # read from the source; for kafka and stdin, messages
    new_posts: int = 0  # that MongoDB did not hold before
    set_aside: int = 0
    skipped: int = 0  # ids that `hydrate` did not need to ask for
    missing: int = 0  # ids that X no longer returns
    gaps: int = 0
    published: int = 0
    cost: float | None = None  # in US dollars, of what was asked for; None if the source is free
    cost_at_most: float | None = None  # with the authors and posts that X sent along. This is what `max_cost` limits.
    more: bool = False  # the run ended before the source did, and the next one carries on


class Ended(Exception):
    """Raised in a collector that is waiting when its run ends."""


@dataclass
class Run:
    raw: RawStore
    state: Path
    progress: Progress
    collected: Collected
    stop: threading.Event = field(default_factory=threading.Event)
    max_posts: int = 0  # 0 is no limit
    max_cost: float = 0  # in US dollars; 0 is no limit
    max_post_cost: float = 0  # the most that one post can cost, with the authors and posts that come with it
    dataset: str | None = None
    deadline: float = math.inf  # on the monotonic clock
    on_segment: Callable[[str], None] = lambda _: None
    # Says which of these posts need not be fetched. If `refresh` is true, the posts that are held are wanted again.
    ids_to_skip: Callable[[list[str], bool], Collection[str]] = lambda ids, refresh: ()
    _halted: bool = False
    _counting: threading.Lock = field(default_factory=threading.Lock)

    @property
    def left(self) -> int:
        """How many more posts the run may read, even if each costs the most that a post can."""
        left = self.max_posts - self.collected.posts if self.max_posts else sys.maxsize
        if self.has_cost_limit:
            unspent = self.max_cost - (self.collected.cost_at_most or 0)
            left = min(left, math.floor(round(unspent / self.max_post_cost, 6)))
        return max(0, left)

    @property
    def has_cost_limit(self) -> bool:
        return self.max_cost > 0

    def require_room(self, posts: int) -> None:
        """Raise unless the limits allow the smallest page that the source sends."""
        if 0 < self.max_posts < posts:
            raise UsageError(f"X sends at least {posts} posts at a time here. Raise --max-posts to that.")
        if self.left < posts:
            least = math.ceil(round(posts * self.max_post_cost * 100, 6)) / 100
            raise UsageError(f"The smallest request to X can cost ${least:.2f} here. Raise --max-cost to that.")

    @property
    def ended(self) -> bool:
        return self._halted or self.stop.is_set() or not self.left or time.monotonic() >= self.deadline

    def halt(self) -> None:
        """End only this run. `stop` is not set, because it is the caller's and may end other work too."""
        self._halted = True

    def count(self, posts: int) -> None:
        with self._counting:
            self.collected.posts += posts
        self.progress.advance(posts)

    def wait(self, seconds: float) -> None:
        """Sleep, or raise Ended."""
        until = time.monotonic() + seconds
        while not self.ended:
            if (rest := until - time.monotonic()) <= 0:
                return
            time.sleep(min(rest, _POLL_SECONDS))
        raise Ended

    def gap(self, since: int | None, until: int, detail: str) -> Json:
        """Tell the user that a period lacks posts, and return the notice that records that."""
        self.collected.gaps += 1
        start = f" from {_utc(since)}" if since else ""
        self.progress.say(f"Recorded a gap{start} until {_utc(until)}: {detail}.")
        return {"kind": "gap", "at": since, "until": until, "detail": detail}

    def recorder(self, origin: Json) -> Recorder:
        return Recorder(self.raw, self.collected.source, origin, self.on_segment, self.halt, self.dataset)

    def stored_messages(self, recorder: Recorder, since: int = 0) -> Iterator[bytes]:
        """The messages that earlier runs stored for this subject, back to the segment that holds the time `since`."""
        for segment in recorder.segments():
            is_last = False
            with suppress(DamageError):
                for note, data in self.raw.content(segment):
                    is_last = is_last or note["received"] < since
                    yield from messages_in(data, note)
            if is_last:
                return

    @contextmanager
    def alone(self, origin: Json) -> Iterator[None]:
        """Lock this subject, such as one search, so that nothing is fetched twice. Waits if another run has it."""
        lock = self.state / "collecting" / f"{subject(self.collected.source, origin)}.lock"
        lock.parent.mkdir(parents=True, exist_ok=True)
        lock.touch()
        said = False
        while True:
            with abandoned(lock) as free:
                if free:
                    self.raw.recover()  # the run before may have been killed while this one waited
                    yield
                    return
            if not said:
                self.progress.say(f"Waiting for another `collect {self.collected.source}` that is doing the same.")
                said = True
            self.wait(_POLL_SECONDS)

    @contextmanager
    def resuming(self, origin: Json) -> Iterator[tuple[Recorder, Json]]:
        """Lock the subject, and yield its recorder and its last cursor."""
        with self.alone(origin), self.recorder(origin) as recorder:
            yield recorder, recorder.last_cursor()

    @contextmanager
    def interrupting(self, close: Callable[[], None]) -> Iterator[None]:
        """If the run ends meanwhile, call `close` from another thread to wake a read that is blocked."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_POLL_SECONDS):
                if self.ended:
                    return close()
            return None

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()


def _utc(milliseconds: int) -> str:
    return f"{moment(milliseconds):%Y-%m-%d %H:%M:%S} UTC"
