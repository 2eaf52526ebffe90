"""Loading as raw/ grows."""

import threading
import time
from collections.abc import Callable

from archiver.load.task import Loaded
from archiver.mongo.errors import Unreachable, plain_errors
from archiver.progress import Progress
from archiver.raw.store import RawStore

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 2
_RECHECK_SECONDS = 30  # the database can change too: it may have been dropped, or a collector may have died


def follow(raw: RawStore, load: Callable[[bool], Loaded], stop: threading.Event, progress: Progress) -> Loaded:
    """`load` is told whether it may share the work with other loaders.

    After `stop` is set, it loads once more, so that what a collector wrote last is not left behind.
    """
    total, stamp, due, outage = Loaded(), None, 0.0, None
    said: set[str] = set()
    while True:
        is_last = stop.is_set()
        if is_last or time.monotonic() > due or (not outage and raw.stamp() != stamp):
            stamp, wait = raw.stamp(), _RECHECK_SECONDS
            try:
                raw.recover()
                with plain_errors():
                    loaded = load(not is_last)
            except Unreachable as error:
                is_last = stop.is_set()
                if not outage or is_last:
                    progress.say(
                        str(error) if is_last else "MongoDB is not answering. Loading will catch up when it is."
                    )
                outage, wait = error, _RETRY_SECONDS
            else:
                total.add(loaded)
                outage, wait = None, _RETRY_SECONDS if loaded.unfinished and not loaded.damage else wait
                for damage in set(loaded.damage.values()) - said:
                    progress.say(damage)
                    said.add(damage)
            due = time.monotonic() + wait
        if is_last:
            return total
        stop.wait(_POLL_SECONDS)
