"""The mirror's folder: opening it for queries, and deleting the files that it no longer needs."""

import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from archiver.durable import abandoned, locked, remove_drafts
from archiver.errors import ArchiveError
from archiver.mirror import changes, files, manifest
from archiver.mirror.manifest import Snapshot
from archiver.mongo.database import Database
from archiver.progress import Progress

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from archiver.mirror.refresh import Refresher

AddWords = Callable[[list[Path]], None]
AddIndexes = Callable[[Snapshot], None]

_READERS = "readers.lock"
_ORPHAN_SECONDS = 24 * 3600
_THREAD_LOCKS: dict[Path, threading.Lock] = {}  # by mirror


class Mirror:
    def __init__(self, folder: Path, db: Database, progress: Progress, memory: int) -> None:
        self.folder, self.db, self.progress, self._memory = folder, db, progress, memory

    @contextmanager
    def opened(self, add_words: AddWords | None = None) -> Iterator["DuckDBPyConnection"]:
        """A connection whose view `_all_posts` has every post that was loaded before the call, with its working fields.

        `add_words` is given the files whose posts' words are not yet known. The view then has `_words` too.
        """
        with self.opened_with_files(add_words) as (connection, _):
            yield connection

    @contextmanager
    def opened_with_files(
        self, add_words: AddWords | None = None, add_indexes: AddIndexes | None = None
    ) -> Iterator[tuple["DuckDBPyConnection", Snapshot]]:
        """As `opened`, with the files that the view reads. `add_indexes` is called if any lacks its word index."""
        from archiver.mirror.connection import current_rows

        self.folder.mkdir(mode=0o700, exist_ok=True)
        self._tidy()
        with self._refresher() as refresher:
            with self._alone():
                snapshot = refresher.refreshed().snapshot(self.folder)
                if add_words and (lacking := snapshot.lacking_words()):
                    add_words(lacking)
                if add_indexes and snapshot.lacking_indexes():
                    add_indexes(snapshot)
            rows = current_rows(snapshot.posts, snapshot.superseded, with_words=add_words is not None)
            refresher.connection.execute(f"CREATE VIEW _all_posts AS {rows}")
            yield refresher.connection, snapshot

    @contextmanager
    def indexed(self, add_indexes: AddIndexes) -> Iterator[Snapshot]:
        """The files, each with its word index. If all is up to date, this does without DuckDB."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with locked(self.folder / _READERS, shared=True):
            listed = manifest.read(self.folder)
            snapshot = listed.snapshot(self.folder)
            if not listed.names or listed.seen != changes.last(self.db) or snapshot.lacking_indexes():
                with self.opened_with_files(add_indexes=add_indexes) as (_, refreshed):
                    snapshot = refreshed
            yield snapshot

    def forget(self) -> None:
        """Leave no row of the posts that the log says were forgotten. The caller has the database alone.

        Files that have such a row are replaced, and deleted even from under a running query. If catching up with the
        log fails, as it may on a full disk, or would be slower than starting afresh, the whole mirror is deleted.
        """
        if not self.folder.is_dir():
            return
        with suppress(ArchiveError, OSError), self._refresher() as refresher, self._alone():
            if listed := refresher.caught_up(changes.last(self.db)):
                self._delete(listed.unlisted_in(self.folder))
                return
        self.discard()

    def discard(self) -> None:
        """Delete it, even from under a running query."""
        if self.folder.is_dir():
            with self._alone():
                self._delete(self.folder.iterdir())

    def check(self) -> bool:
        """Whether every file matches its checksum. If not, it is discarded."""
        kinds = (files.KEPT, files.STAGED, files.WORDS, files.WORD_INDEX)
        paths = (path for kind in kinds for path in self.folder.glob(f"*{kind}"))
        if all(files.is_sound(path, afresh=True) or not path.exists() for path in paths):
            return True
        with suppress(OSError):
            self.discard()
        return False

    @contextmanager
    def _refresher(self) -> Iterator["Refresher"]:
        """While it is open, no other command tidies the folder."""
        from archiver.mirror.connection import connected
        from archiver.mirror.refresh import Refresher

        with locked(self.folder / _READERS, shared=True), connected(self.folder, self._memory) as connection:
            yield Refresher(self.folder, self.db, self.progress, connection)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """A wait for another thread is not announced, since that thread shows its own progress."""
        has_waited = False

        def announce() -> None:
            nonlocal has_waited
            has_waited = True
            self.progress.start("Waiting for another query to prepare", None)

        with _THREAD_LOCKS.setdefault(self.folder, threading.Lock()), locked(self.folder, on_wait=announce):
            if has_waited:
                self.progress.start("Working", None)
            yield

    def _tidy(self) -> None:
        """Delete replaced files, and what killed commands left, unless a query is running."""
        with abandoned(self.folder / _READERS) as is_free:
            if is_free:
                self._delete(filter(self._is_left_over, manifest.read(self.folder).unlisted_in(self.folder)))

    def _is_left_over(self, path: Path) -> bool:
        """An unlisted file is, unless a loader has staged it and it may yet be listed."""
        if path.suffix != files.STAGED:
            return True
        try:
            is_old = time.time() - path.stat().st_mtime > _ORPHAN_SECONDS
        except FileNotFoundError:
            return False
        return is_old and not self.db["changes"].find_one({"file": path.stem}, {"_id": 1})

    def _delete(self, paths: Iterable[Path]) -> None:
        """The lock file stays, and so does any draft that is still being written."""
        remove_drafts(self.folder)
        for path in paths:
            if path.name != _READERS and path.suffix != ".draft":
                with suppress(FileNotFoundError):
                    (shutil.rmtree if path.is_dir() else Path.unlink)(path)
