"""Trying again. A request is tried a few times, and a stream is reconnected for as long as the run lasts."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from archiver.collecting.run import Ended, Run
from archiver.errors import ArchiveError

Answer = TypeVar("Answer")
Subject = TypeVar("Subject")

RATE_LIMITED = 429

_TRIES = 6
_LONGEST_WAIT = 320
_STEADY_SECONDS = 30  # a connection that lasted this long starts the back-off afresh


class Outage(Exception):
    """A transient failure. `status` is None if no HTTP answer came; `reset` is when a rate limit ends."""

    def __init__(self, reason: str, status: int | None = None, reset: float | None = None) -> None:
        super().__init__(reason)
        self.status, self.reset = status, reset

    @property
    def seconds_to_reset(self) -> float:
        """0 if the server named no time, or one that has already passed by our clock."""
        return min(self.reset - time.time() + 1, 3600) if self.reset and self.reset > time.time() else 0


class Refused(ArchiveError):
    """A service will not answer this request, though it may answer others."""


class NotFound(Refused):
    """The account or post does not exist, no longer does, or is shown only to those who log in."""


class Unanswered(ArchiveError):
    """A service stayed down for as long as it was tried."""


def read_each(run: Run, subjects: Sequence[tuple[str, Subject]], read: Callable[[Subject, int], None]) -> None:
    """Call `read` with each subject, and with the count of posts at which it is to stop.

    That gives each an equal share of what the run may still read. `subjects` are pairs of a server and a subject. One
    that is refused, or whose server is down, does not keep the others from being read.
    """
    problems, down = [], set()
    try:
        for number, (server, subject) in enumerate(subjects):
            try:
                if server not in down:
                    read(subject, run.collected.posts + max(1, run.left // (len(subjects) - number)))
            except Refused as refusal:
                problems.append(str(refusal))
            except Unanswered as failure:
                problems.append(str(failure))
                down.add(server)
    except Ended:
        run.collected.more = True
    if problems:
        raise ArchiveError("\n".join(dict.fromkeys(problems)))


def with_retries(run: Run, service: str, request: Callable[[], Answer]) -> Answer:
    """Wait out any number of rate limits, and a few failures."""
    attempts = failures = 0
    while True:
        try:
            return request()
        except Outage as outage:
            seconds = outage.seconds_to_reset or min(2**attempts, _LONGEST_WAIT)
            attempts += 1
            if outage.status == RATE_LIMITED:
                run.progress.say(f"{service}'s rate limit is reached. Waiting {_duration(seconds)}.")
            elif (failures := failures + 1) < _TRIES:
                run.progress.say(f"{service} did not answer ({outage}). Trying again in {_duration(seconds)}.")
            else:
                raise Unanswered(
                    f"{service} did not answer in {_TRIES} tries ({outage}). Run the command again to carry on."
                ) from None
            run.wait(seconds)


def keep_connected(run: Run, service: str, listen: Callable[[Callable[[], str]], None]) -> None:
    """Call `listen` again whenever it returns or raises Outage, until the run ends.

    `listen` is given a function to call once it is connected, which returns why the connection was down.
    """
    reason, connected_at, has_connected = "", None, False
    failures: dict[int | None, int] = {}

    def connected() -> str:
        nonlocal connected_at, has_connected
        connected_at, has_connected = time.monotonic(), True
        return reason or "the collector was not running"

    try:
        while not run.ended:
            connected_at, outage = None, Outage("the server closed the connection")
            try:
                listen(connected)
            except Outage as error:
                outage = error
            if run.ended and has_connected:
                return
            if connected_at is not None and time.monotonic() - connected_at > _STEADY_SECONDS:
                failures.clear()
            family = outage.status if outage.status in (None, RATE_LIMITED) else 500
            seconds = outage.seconds_to_reset or _back_off(family, failures.get(family, 0))
            failures[family] = failures.get(family, 0) + 1
            if connected_at is not None or seconds >= 5 or str(outage) != reason:
                when = f" in {_duration(seconds)}" if seconds >= 1 else ""
                run.progress.say(f"No connection to {service} ({outage}). Connecting again{when}.")
            reason = str(outage)
            run.wait(seconds)
    except Ended:
        pass
    if reason and not has_connected and not run.stop.is_set():
        raise ArchiveError(f"{service} could not be reached ({reason}). Check the address and the network.")


def _back_off(status: int | None, earlier: int) -> float:
    """Seconds to wait after `earlier` failures of this kind. X documents this schedule, and it suits the others too."""
    if status is None:
        return min(0.25 * earlier, 16)
    first, longest = (60, 960) if status == RATE_LIMITED else (5, _LONGEST_WAIT)
    return float(min(first * 2**earlier, longest))


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
