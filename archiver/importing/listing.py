"""Adding an import's new sources to the list in raw/, once each has the context that other files give it."""

import threading
import time

from archiver.importing import pairs, takeouts
from archiver.importing.versions import FirstNames
from archiver.raw.sources import Source
from archiver.raw.staging import Staging
from archiver.raw.store import RawStore

_COMMIT_SECONDS = 2


class Listing:
    """Sources are committed in groups, because each commit waits for the disk. Several threads may use it at once."""

    def __init__(self, raw: RawStore, staging: Staging) -> None:
        self._raw, self._staging, self._names = raw, staging, FirstNames(raw.sources())
        self.takeouts, self._pairs = takeouts.Takeouts(), pairs.Pairs()
        self._ready: list[Source] = []
        self._commit_at = time.monotonic() + _COMMIT_SECONDS
        self._lock = threading.Lock()
        self.added: list[Source] = []  # those that were not listed before

    def add(self, source: Source, role: str | None = None) -> None:
        """`role` is what the file is to a takeout, or to a pair of files."""
        with self._lock:
            if role in (pairs.DATA, pairs.INCLUDES):
                self._pairs.add(source, role)
            elif role == takeouts.POSTS:
                self.takeouts.waiting.append(source)
            else:
                self._ready.append(source)
            if role == takeouts.NOTES:
                self.takeouts.add_notes(source)
            if (start := time.monotonic()) > self._commit_at:
                self.commit()
                end = time.monotonic()
                self._commit_at = end + max(_COMMIT_SECONDS, 10 * (end - start))

    def stop_waiting(self) -> None:
        """Call this once every file has been seen."""
        self._ready += self.takeouts.finish() + self._pairs.finish()

    def commit(self) -> None:
        ready = self._names.given_to(sorted(self._ready, key=lambda source: source.name))
        self.added += self._raw.add_sources(ready, self._staging)
        self._ready = []
