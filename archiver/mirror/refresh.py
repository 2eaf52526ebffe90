"""Bringing the mirror up to date.

It is a list of files that are never changed. First come those that loaders staged, with posts as they were inserted;
then those that were read back from MongoDB, oldest first. A post's row supersedes its rows in earlier files.
"""

import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from archiver.durable import abandoned, locked, remove_drafts, replacing
from archiver.mirror import changes, files
from archiver.mirror.sql import quoted
from archiver.mongo.database import Database, chunks
from archiver.post import Json
from archiver.progress import Progress
from archiver.workers import Workers

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MANIFEST, _READERS = "manifest.json", "readers.lock"
_BATCH = 2000  # posts
_QUICK = 20_000  # posts, which take under half a second to read back
_MOST_FILES = 32
_UNTIDY = 0.1  # the share of rows in loose files past which all are merged into one
_ORPHAN_SECONDS = 24 * 3600
_THREAD_LOCKS: dict[Path, threading.Lock] = {}  # by mirror


@dataclass
class _Manifest:
    seen: Json = field(default_factory=lambda: {"_id": 0})  # the last entry of `changes` that it covers
    merged: dict[str, int] = field(default_factory=dict)  # each file's name, with its number of rows
    staged: dict[str, int] = field(default_factory=dict)
    read_back: dict[str, int] = field(default_factory=dict)
    superseded: str | None = None  # the file that lists such rows

    @property
    def names(self) -> list[str]:
        return [*self.staged, *self.merged, *self.read_back]


class Snapshot(NamedTuple):
    """The mirror's files at one moment."""

    posts: list[Path]
    superseded: Path | None  # lists the rows of `posts` that a later row replaces, as `numbered_rows` numbers them

    def lacking_words(self) -> list[Path]:
        return [path for path in self.posts if not files.is_sound(files.words_of(path))]

    def lacking_indexes(self) -> list[Path]:
        paths = filter(None, [*self.posts, self.superseded])
        return [path for path in paths if not files.is_sound(files.word_index_of(path))]


AddWords = Callable[[list[Path]], None]
AddIndexes = Callable[[Snapshot], None]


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
        from archiver.mirror.connection import connected, current_rows

        self.folder.mkdir(mode=0o700, exist_ok=True)
        self._tidy()
        with locked(self.folder / _READERS, shared=True), connected(self.folder, self._memory) as connection:
            with self._alone():
                snapshot = self._snapshot(self._refreshed(connection))
                if add_words and (lacking := snapshot.lacking_words()):
                    add_words(lacking)
                if add_indexes and snapshot.lacking_indexes():
                    add_indexes(snapshot)
            rows = current_rows(snapshot.posts, snapshot.superseded, with_words=add_words is not None)
            connection.execute(f"CREATE VIEW _all_posts AS {rows}")
            yield connection, snapshot

    @contextmanager
    def indexed(self, add_indexes: AddIndexes) -> Iterator[Snapshot]:
        """The files, each with its word index. If all is up to date, this does without DuckDB."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with locked(self.folder / _READERS, shared=True):
            manifest = self._read()
            snapshot = self._snapshot(manifest)
            if not manifest.names or manifest.seen != changes.last(self.db) or snapshot.lacking_indexes():
                with self.opened_with_files(add_indexes=add_indexes) as (_, refreshed):
                    snapshot = refreshed
            yield snapshot

    def discard(self) -> None:
        """Delete it, even from under a running query."""
        if self.folder.is_dir():
            with self._alone():
                remove_drafts(self.folder)
                self._delete(lambda path: path.name != _READERS and path.suffix != ".draft")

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

    def _paths(self, names: Iterable[str]) -> list[Path]:
        return [self.folder / (name + files.KEPT) for name in names]

    def _snapshot(self, manifest: _Manifest) -> Snapshot:
        superseded = self.folder / (manifest.superseded + files.KEPT) if manifest.superseded else None
        return Snapshot(self._paths(manifest.names), superseded)

    def _read(self) -> _Manifest:
        try:
            return msgspec.json.decode((self.folder / _MANIFEST).read_bytes(), type=_Manifest)
        except (FileNotFoundError, msgspec.DecodeError):
            return _Manifest()

    def _refreshed(self, connection: "DuckDBPyConnection") -> _Manifest:
        db, manifest = self.db, self._read()
        newest = changes.last(db)
        if manifest.seen == newest and self._is_whole(manifest) and (manifest.names or not self._count()):
            return manifest
        if (entries := changes.between(db, manifest.seen, newest)) is None:
            manifest = _Manifest()
            entries = changes.between(db, manifest.seen, newest)
        for entry in entries or ():
            if "file" in entry:
                with suppress(FileNotFoundError):
                    (self.folder / (entry["file"] + files.STAGED)).rename(self.folder / (entry["file"] + files.KEPT))
                manifest.staged[entry["file"]] = entry["rows"]
        posts, named = self._count(), [entry for entry in entries or () if not entry.keys() & {"file", "fields"}]
        changed = sum(entry.get("rows", posts) for entry in named)
        is_worth_keeping = manifest.names and self._is_whole(manifest) and not (named and changed >= posts / 2)
        if entries is None or not is_worth_keeping:
            manifest = _Manifest(merged=self._read_back([{}], posts))
        else:
            if named:
                manifest.read_back |= self._read_back(self._by_id(manifest.seen, newest), changed)
            if fields := sorted({name for entry in entries for name in entry.get("fields", ())}):
                manifest = self._with_fields_read_back(connection, manifest, fields)
            self._consolidate(connection, manifest)
        manifest.seen = newest
        with replacing(self.folder / _MANIFEST) as draft:
            draft.write_bytes(msgspec.json.encode(manifest))
        return manifest

    def _count(self) -> int:
        return self.db["all_posts"].estimated_document_count()

    def _is_whole(self, manifest: _Manifest) -> bool:
        return all(map(files.is_sound, self._paths(filter(None, [*manifest.names, manifest.superseded]))))

    def _by_id(self, seen: Json, newest: Json) -> Iterator[Json]:
        stages: list[Json] = [
            {"$match": {"_id": {"$gt": seen["_id"], "$lte": newest["_id"]}}},
            {"$unwind": "$ids"},
            {"$group": {"_id": "$ids"}},
        ]
        for some in chunks(self.db["changes"].aggregate(stages, allowDiskUse=True, batchSize=10_000)):
            yield {"_id": {"$in": [each["_id"] for each in some]}}

    def _read_back(self, conditions: Iterable[Json], expected: int) -> dict[str, int]:
        posts, count = self.db["all_posts"], 0
        if expected >= _QUICK:
            self.progress.start("Preparing for queries", expected, "posts")

        def counted() -> Iterator[Any]:
            nonlocal count
            raw: Any = (batch for each in conditions for batch in posts.find_raw_batches(each, batch_size=_BATCH))
            for rows in (workers.map if expected >= 3 * _QUICK else map)(files.decoded, raw):
                count += len(rows)
                self.progress.advance(len(rows) * (expected >= _QUICK))
                yield rows

        with Workers() as workers:
            name = files.write(self.folder, counted())
        return {name: count}

    def _with_fields_read_back(
        self, connection: "DuckDBPyConnection", manifest: _Manifest, fields: list[str]
    ) -> _Manifest:
        """Merge all files into one, with these fields as MongoDB has them now."""
        import pyarrow as pa

        from archiver.mirror.connection import current_rows

        self.progress.start("Preparing for queries", None)
        self._list_superseded(connection, manifest)
        schema = pa.schema(map(files.post_schema().field, ["_id", *fields]))
        found = self.db["all_posts"].find({}, fields, batch_size=_QUICK)
        batches = [pa.RecordBatch.from_struct_array(pa.array(some, pa.struct(schema))) for some in chunks(found)]
        connection.register("_fresh", pa.Table.from_batches(batches, schema))
        rows = f"""
            SELECT held.* REPLACE ({", ".join(f"_fresh.{name} AS {name}" for name in map(quoted, fields))})
            FROM ({current_rows(*self._snapshot(manifest))}) held
            LEFT JOIN _fresh USING (_id)
        """
        merged = files.write_query(self.folder, connection, rows)
        connection.unregister("_fresh")
        return _Manifest(merged=merged)

    def _consolidate(self, connection: "DuckDBPyConnection", manifest: _Manifest) -> None:
        """List the superseded rows anew, and merge files once there are so many that queries would be slower."""
        from archiver.mirror.connection import current_rows

        self._list_superseded(connection, manifest)
        loose = sum(manifest.staged.values()) + sum(manifest.read_back.values())
        if len(manifest.names) > 1 and (
            loose > _UNTIDY * sum(manifest.merged.values()) or len(manifest.staged) > _MOST_FILES
        ):
            self.progress.start("Preparing for queries", None)
            rows = current_rows(*self._snapshot(manifest))
            manifest.merged = files.write_query(self.folder, connection, rows)
            manifest.staged, manifest.read_back, manifest.superseded = {}, {}, None
        elif len(manifest.read_back) > _MOST_FILES:
            rows = current_rows(*self._snapshot(manifest))
            newer = f"SELECT _id FROM ({current_rows(self._paths(manifest.read_back), None)})"
            manifest.read_back = files.write_query(self.folder, connection, f"FROM ({rows}) WHERE _id IN ({newer})")
            self._list_superseded(connection, manifest)

    def _list_superseded(self, connection: "DuckDBPyConnection", manifest: _Manifest) -> None:
        """Leaving rows out by their numbers spares every query from reading and comparing the ids."""
        from archiver.mirror.connection import numbered_rows, scan

        newer = [*manifest.read_back, *(manifest.merged if manifest.staged else ())]
        if not newer:
            manifest.superseded = None
            return
        loose = [*manifest.staged, *manifest.read_back] if manifest.merged else newer
        repeated = f"SELECT _id FROM {scan(self._paths(loose))}"
        rows = f"""
            SELECT _row FROM ({numbered_rows(self._paths(manifest.names))}) WHERE _id IN ({repeated})
            QUALIFY _row < max(_row) OVER (PARTITION BY _id)
        """
        ((name, count),) = files.write_query(self.folder, connection, rows).items()
        manifest.superseded = name if count else None

    def _tidy(self) -> None:
        """Delete replaced files, and what killed commands left, unless a query is running."""
        with abandoned(self.folder / _READERS) as is_free:
            if is_free:
                remove_drafts(self.folder)
                manifest = self._read()
                listed = {*manifest.names, manifest.superseded}
                self._delete(lambda path: path.name.partition(".")[0] not in listed and self._is_left_over(path))

    def _is_left_over(self, path: Path) -> bool:
        if path.suffix != files.STAGED:
            return path.name not in (_MANIFEST, _READERS) and path.suffix != ".draft"
        is_old = time.time() - path.stat().st_mtime > _ORPHAN_SECONDS
        return is_old and not self.db["changes"].find_one({"file": path.stem}, {"_id": 1})

    def _delete(self, is_unwanted: Callable[[Path], bool]) -> None:
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError):
                if is_unwanted(path):
                    (shutil.rmtree if path.is_dir() else Path.unlink)(path)
