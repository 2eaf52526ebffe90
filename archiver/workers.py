"""Work spread over all cores, with a bounded number of tasks in memory."""

import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from contextvars import ContextVar
from importlib import import_module
from itertools import chain, islice
from typing import Any, Self, TypeVar

from archiver.errors import ArchiveError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

CORES = min(16, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)

_FEW = 2
_LISTEN_SECONDS = 0.1
_listener: ContextVar[Callable[[int], None]] = ContextVar("listener")
_first_function: ContextVar[Callable[[Any], Any]] = ContextVar("first_function")  # in a worker


def report(amount: int) -> None:
    """Called by a long task, to say that this much more of it is done."""
    _listener.get()(amount)


def in_order(
    submit: Callable[[Task], "Future[Outcome]"],
    tasks: Iterable[Task],
    ahead: int = 2 * CORES,
    finish: Callable[["Future[Outcome]"], Outcome] = Future.result,
) -> Iterator[Outcome]:
    """Each task's outcome in turn. Unlike `Executor.map`, it takes only a few tasks ahead."""
    running: deque[Future[Outcome]] = deque()
    for task in tasks:
        running.append(submit(task))
        if len(running) > ahead:
            yield finish(running.popleft())
    while running:
        yield finish(running.popleft())


class Workers:
    """A process per core, started when there is enough work to repay starting them.

    They are loky's, which unlike multiprocessing's need no `__main__` guard in the user's script.
    """

    def __init__(self) -> None:
        self._pool: Any = None
        self._reports: Any = None
        self._first_function: Callable[[Any], Any] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._pool = self._reports = None
            gc.collect()  # releases its semaphores now, since the command line skips the clean-up at exit

    def warm_up(self, module: str, *with_threads: str) -> None:
        """Start the processes and import modules in them while the caller does something else.

        The modules `with_threads` start threads when they are imported, so that must wait until after the fork.
        """
        if CORES > 1 and not self._pool:
            if _can_fork():
                import_module(module)  # once, and not in each worker
            for _ in range(CORES):
                self._submit(_import, module, *with_threads)

    def map(
        self, function: Callable[[Task], Outcome], tasks: Iterable[Task], heard: Callable[[int], None] = lambda _: None
    ) -> Iterator[Outcome]:
        """Each task's outcome in turn. Meanwhile `heard` is given the amounts that tasks `report`.

        If there are only a few tasks, and no worker has been started, they are done in this process. If this call
        starts the workers, each is sent the function only once, so the function may hold much data.
        """
        tasks = iter(tasks)
        first = list(islice(tasks, _FEW + 1))
        if CORES == 1 or (len(first) <= _FEW and not self._pool):
            _listener.set(heard)
            yield from map(function, chain(first, tasks))
            return

        def listen(future: "Future[Outcome]") -> Outcome:
            while True:
                is_done = bool(wait([future], timeout=_LISTEN_SECONDS).done)
                while not self._reports.empty():
                    heard(self._reports.get())
                if is_done:
                    return future.result()

        if not self._pool:
            self._first_function = function
        sent = _call_first_function if function is self._first_function else function
        try:
            yield from in_order(lambda task: self._submit(_run, sent, task), chain(first, tasks), finish=listen)
        except BrokenExecutor as error:
            raise ArchiveError(
                "A worker process was killed, perhaps for lack of memory. Nothing was lost: run the command again."
            ) from error

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
        import multiprocessing

        from loky import ProcessPoolExecutor
        from loky.backend import get_context

        # Workers inherit the blocked signal, so Ctrl-C reaches this process alone, which then ends them.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            if not self._pool:
                how = multiprocessing.get_context("fork") if _can_fork() else get_context()
                self._reports = how.SimpleQueue()
                given = os.getpid(), self._reports, self._first_function
                self._pool = ProcessPoolExecutor(CORES, context=how, initializer=_prepare, initargs=given)
            pool: Executor = self._pool
            return pool.submit(function, *arguments)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def tune_process() -> None:
    """Settings for a process of our own, which would be rude in the user's."""
    # Once glibc has freed a block this large it reuses smaller ones, such as frames, without asking the kernel again.
    bytes(24 << 20)
    # Arrow's own allocator keeps 60 MB that it has freed.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Importing numpy starts a busy thread on each core, for dense linear algebra, of which we do none.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _can_fork() -> bool:
    """Forking spares each worker its imports, but is safe only while this process has one thread."""
    return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1  # noqa: PTH208


def _prepare(parent: int, reports: Any, first_function: Callable[[Any], Any]) -> None:
    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.05)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=follow_parent, daemon=True).start()
    _listener.set(reports.put)
    _first_function.set(first_function)
    gc.disable()
    tune_process()


def _import(*modules: str) -> None:
    for module in modules:
        import_module(module)
    gc.freeze()


def _call_first_function(task: Any) -> Any:
    return _first_function.get()(task)


def _run(function: Callable[[Task], Outcome], task: Task) -> Outcome:
    send, untold, due = _listener.get(), 0, 0.0

    def add_up(amount: int) -> None:
        """Reports are sent a few times a second, since a message for each would slow both processes."""
        nonlocal untold, due
        untold += amount
        if (now := time.monotonic()) >= due:
            send(untold)
            untold, due = 0, now + _LISTEN_SECONDS

    _listener.set(add_up)
    try:
        return function(task)
    finally:
        _listener.set(send)
        if untold:
            send(untold)
        # Parsed JSON has no cycles, so collecting during a task only costs time. Between tasks little is alive.
        gc.collect(0)
