"""Making many requests: politely to each host, and to many hosts at once.

The work on one address is a generator, which yields each request that it needs. It is then sent what was read of the
answer, or the redirect or failure is raised in it. So each redirect waits for its own host, and no thread ever waits.
"""

import heapq
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from archiver.fetching.client import (
    CONNECTIONS,
    Answer,
    Client,
    Failure,
    NoAnswer,
    RateLimited,
    Redirect,
    Transient,
    host_of,
)
from archiver.raw.media import Draft, Fetched

MOST_REDIRECTS = 10
THREADS = 64
FIRST_PAUSE = 1.0  # seconds after a failure, doubled with each further one

_TRIES = 3
_MOST_HOST_FAILURES = 6  # in a row, after which the host is left for the next run
_LONGEST_WAIT = 900  # seconds that a host may ask for
_WORTH_SAYING = 10  # seconds of waiting
_MOST_PENDING = 5000  # addresses


class Request(NamedTuple):
    url: str
    read: Callable[[Answer], Any]  # runs in another thread
    known: Callable[[], Any] = lambda: None  # its result, if another task found that while this one waited


Found = tuple[Fetched, Draft | None]
Steps = Generator[Request, Any, Found]
Finished = tuple[str, Found | Failure]


@dataclass(slots=True)
class AddressTask:
    address: str
    steps: Steps
    request: Request = field(init=False)
    tries: int = 0  # of this request


@dataclass(slots=True)
class _Host:
    name: str
    waiting: deque[AddressTask] = field(default_factory=deque)
    active: int = 0
    free_at: float = 0
    is_queued: bool = False
    failures: int = 0
    given_up: Transient | None = None  # the failure after which it is left for the next run


class Schedule:
    def __init__(self, client: Client, delay: float, say: Callable[[str], None]) -> None:
        self._client, self._delay, self._say = client, delay, say
        self._hosts: dict[str, _Host] = {}
        self._ready_hosts: list[
            tuple[float, str]
        ] = []  # a heap of the hosts that have a request to make, by when they may
        self._answered: SimpleQueue[tuple[_Host, AddressTask, Future[Any]]] = SimpleQueue()
        self._finished: list[Finished] = []
        self._active = 0

    def run(self, tasks: Iterator[AddressTask]) -> Generator[list[Finished], None, None]:
        """Yields the addresses that have finished, with their outcomes, at least once a second."""
        threads, pending = ThreadPoolExecutor(THREADS), 0
        try:
            while (new := list(islice(tasks, _MOST_PENDING - pending))) or pending:
                for task in new:
                    self._step(task)
                self._start_due(threads)
                with suppress(Empty):
                    self._take(*self._answered.get(timeout=self._seconds_idle()))
                finished, self._finished = self._finished, []
                pending += len(new) - len(finished)
                yield finished
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _seconds_idle(self) -> float:
        if self._finished:
            return 0
        return (
            max(0, min(1, self._ready_hosts[0][0] - time.monotonic()))
            if self._ready_hosts and self._active < THREADS
            else 1
        )

    def _step(self, task: AddressTask, read: Any = None, raised: Exception | None = None) -> None:
        """Let the task go on, to its next request or its end."""
        is_new = not task.tries
        try:
            task.request, task.tries = task.steps.throw(raised) if raised else task.steps.send(read), 0
        except StopIteration as end:
            self._finished.append((task.address, end.value))
        except Failure as failure:
            self._finished.append((task.address, failure))
        else:
            name = host_of(task.request.url)
            host = self._hosts.setdefault(name, _Host(name))
            (host.waiting.append if is_new else host.waiting.appendleft)(task)
            self._enqueue(host)

    def _enqueue(self, host: _Host) -> None:
        if host.waiting and host.active < CONNECTIONS and not host.is_queued:
            host.is_queued = True
            heapq.heappush(self._ready_hosts, (host.free_at, host.name))

    def _start_due(self, threads: ThreadPoolExecutor) -> None:
        while self._ready_hosts and self._active < THREADS and self._ready_hosts[0][0] <= (now := time.monotonic()):
            host = self._hosts[heapq.heappop(self._ready_hosts)[1]]
            host.is_queued = False
            if (known := host.waiting[0].request.known()) is not None:
                self._step(host.waiting.popleft(), known)
            elif host.given_up:
                kind = NoAnswer if isinstance(host.given_up, NoAnswer) else Transient
                self._step(host.waiting.popleft(), raised=kind(f"its host was left for now, after: {host.given_up}"))
            elif host.free_at <= now:  # it may have asked for a pause since its turn was given
                self._start(threads, host, host.waiting.popleft())
                host.free_at = now + self._delay
            self._enqueue(host)

    def _start(self, threads: ThreadPoolExecutor, host: _Host, task: AddressTask) -> None:
        def ask() -> Any:
            with self._client.get(task.request.url) as answer:
                return task.request.read(answer)

        host.active += 1
        self._active += 1
        task.tries += 1
        threads.submit(ask).add_done_callback(lambda future: self._answered.put((host, task, future)))

    def _take(self, host: _Host, task: AddressTask, future: Future[Any]) -> None:
        host.active -= 1
        self._active -= 1
        error = future.exception()
        host.failures = host.failures + 1 if isinstance(error, NoAnswer | RateLimited) else 0
        if isinstance(error, Transient) and self._pauses_to_retry(host, task, error):
            host.waiting.append(task)  # last, so that one bad address does not pass for a bad host
        elif isinstance(error, Failure | Redirect):
            self._step(task, raised=error)
        else:
            self._step(task, future.result())  # which raises any other error, such as a full disk
        self._enqueue(host)

    def _pauses_to_retry(self, host: _Host, task: AddressTask, failure: Transient) -> bool:
        seconds = FIRST_PAUSE * 2 ** (task.tries - 1)
        if isinstance(failure, RateLimited):
            seconds = failure.seconds or FIRST_PAUSE * 2 ** (host.failures - 1)
        if host.failures >= _MOST_HOST_FAILURES or seconds > _LONGEST_WAIT:
            host.given_up = failure
        if host.given_up or (task.tries >= _TRIES and not isinstance(failure, RateLimited)):
            return False
        if seconds >= _WORTH_SAYING:
            self._say(f"{host.name} asks for a pause. Waiting {seconds:,.0f} seconds before asking it again.")
        host.free_at = max(host.free_at, time.monotonic() + seconds)
        return True
