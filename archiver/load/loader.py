"""Loading what is new, and rebuilding everything."""

import os
import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager

from pymongo import UpdateOne

from archiver.durable import locked
from archiver.errors import DamageError
from archiver.load import erasures, task
from archiver.load.plan import damaged, plan, unapplied_erasures
from archiver.load.task import Loaded, Task
from archiver.mirror import changes
from archiver.mirror.layers import Mirror
from archiver.mongo.database import COLLECTIONS, Database, chunks, insert_new, sharing
from archiver.post import READER_VERSION, Json
from archiver.progress import Progress
from archiver.raw.segment import OPEN
from archiver.raw.store import RawStore, Source
from archiver.workers import Workers

_WORTH_HANDING_OVER = 48 << 20  # bytes to load, of which importing Arrow is then a small part


class Loader:
    def __init__(
        self, raw: RawStore, mirror: Mirror, workers: Workers, progress: Progress, after: Callable[[], None]
    ) -> None:
        self._raw, self._db, self._mirror = raw, mirror.db, mirror
        self._workers, self._progress, self._after = workers, progress, after
        self._has_handed_over = False

    def turn(self, *, alone: bool) -> AbstractContextManager[None]:
        """Any number of loaders may run together. Rebuilding, erasing and verifying need the database alone."""
        waiting = "Waiting for another command that is using the database."
        return locked(self._raw.folder / "load.lock", shared=not alone, on_wait=lambda: self._progress.say(waiting))

    def load(self, *, share: bool = False) -> Loaded:
        """Load every frame that is not loaded yet. With `share`, divide them with other loaders."""
        with self.turn(alone=False):
            about = self._db.claim(self._raw.id())
            if not about.get("swapping") and not self._unapplied(about):
                loaded, to_redact = self._load_new(about, share)
                if not to_redact:
                    return loaded
            else:
                loaded = Loaded()
        with self.turn(alone=True):
            rest = self.load_alone()
        loaded.unfinished = set()
        loaded.add(rest)
        return loaded

    def load_alone(self) -> Loaded:
        """Load, and finish any erasure or rebuild that is half done. The caller has the database alone."""
        db = self._db
        about = db.claim(self._raw.id())
        if about.get("swapping"):
            self._swap()
            about = db.about()
        if unapplied := self._unapplied(about):
            db.record(erasing=True)
            db.index("sightings")
            for erasure in unapplied:
                erasures.forget(db, erasure)
            changes.log_everything(db)
            self._mirror.discard()
            db.record(erasures=about.get("erasures", 0) + len(unapplied), build=secrets.token_hex(8))
            about = db.about()
        loaded, to_redact = self._load_new(about, share=False)
        self._redact(db, to_redact, loaded)
        return loaded

    def rebuild(self) -> Loaded:
        """Fill side collections from all of raw/, then put them in the place of the live ones."""
        with self.turn(alone=True):
            db, side = self._db, self._db.side()
            if db.claim(self._raw.id()).get("swapping"):
                self._swap()
            for name in COLLECTIONS:
                side[name].drop()
            side.create()
            self._mirror.discard()
            stamp, erased = self._raw.stamp(), len(erasures.listed(self._raw))
            loaded = self._run(side, share=False)
            self._index(side)
            self._redact(side, self._to_redact(side), loaded)
            state = {"reader": READER_VERSION, "erasures": erased, "erasing": False, "indexed": True}
            db.record(swapping={**state, "loaded": None if loaded.damage else stamp})
            self._swap()
            self._finish()
            return loaded

    def rewrite_files(self) -> bool:
        """After an erasure, copy the collections that held text, so that the files with its remains are deleted."""
        with self.turn(alone=True):
            db, side, about = self._db, self._db.side(), self._db.about()
            if about.get("scrubbed", 0) == about.get("erasures", 0):
                return False
            self._progress.start("Clearing the database's files", None)
            for name in COLLECTIONS:
                side[name].drop()
            for name in ("tweets", "all_posts", "rejects"):
                db[name].aggregate([{"$out": side[name].name}])
            side.index("all_posts")
            db.record(swapping={"indexed": True})
            self._swap()
            return True

    def holding_erased(self) -> list[str]:
        """The segments in which erased posts were met and that are not yet redacted."""
        return sorted({source.segment for source in self._unredacted(self._db)})

    def _unredacted(self, db: Database) -> list[Source]:
        keys = set(db["frames"].distinct("segment", {"redact": True}))
        return [source for source in self._raw.sources() if source.key in keys] if keys else []

    def _unapplied(self, about: Json) -> list[Json]:
        self._db.check_usable(about)
        return unapplied_erasures(self._raw, about)

    def _load_new(self, about: Json, share: bool) -> tuple[Loaded, list[str]]:
        db, stamp = self._db, self._raw.stamp()
        loaded = self._run(db, share)
        if not about.get("indexed"):
            self._index(db)
        is_whole = not loaded.unfinished and not loaded.damage
        state = {"indexed": True, "erasing": False, "loaded": stamp if is_whole else None}
        if any(about.get(key) != value for key, value in state.items()):
            db.record(**state)
        self._finish()
        return loaded, self._to_redact(db) if erasures.erased_in(self._raw) else []

    def _finish(self) -> None:
        self._after()
        if self._has_handed_over:
            self._mirror.prepare(self._workers)

    def _run(self, db: Database, share: bool) -> Loaded:
        raw, todo = self._raw, plan(self._raw, db)
        for sources in chunks(todo.started):
            insert_new(db["segments"], [{"_id": source.reading, "segment": source.key} for source in sources])
        if todo.changed and erasures.erased_in(raw):  # mended from a file that may hold erased posts
            changed = {"reading": {"$in": [source.reading for source in todo.changed]}, "frame": 0}
            db["frames"].update_many(changed, {"$set": {"redact": True}})
        for source in todo.open:  # the database must never hold what a power cut could take from raw/
            with raw.open(source.segment) as file:
                os.fsync(file.fileno())
        loaded = Loaded(damage=todo.damage)
        if length := sum(part.frame.length for part in todo.parts):
            self._progress.start("Loading", length)
        self._has_handed_over = length > _WORTH_HANDING_OVER and not share
        mirror = self._mirror.folder if self._has_handed_over else None
        groups = task.grouped(todo.parts, share=share)
        tasks = (Task(raw.folder, db.uri, db.prefix, parts, share, mirror) for parts in groups)
        with sharing(db):
            for outcome in self._workers.map(task.run, tasks, self._progress.advance):
                loaded.add(outcome)
        finished = (
            UpdateOne({"_id": reading}, {"$set": {"size": size}})
            for reading, size in todo.sizes.items()
            if reading not in loaded.unfinished
        )
        for some in chunks(finished):
            db["segments"].bulk_write(some, ordered=False)
        return loaded

    def _index(self, db: Database) -> None:
        self._progress.start("Indexing", None)
        db.index_all()

    def _to_redact(self, db: Database) -> list[str]:
        """The keys of the sealed segments in which the loader met erased posts."""
        return sorted({s.key for s in self._unredacted(db) if not (self._raw.folder / (s.segment + OPEN)).exists()})

    def _redact(self, db: Database, keys: list[str], loaded: Loaded) -> None:
        if not keys:
            return
        raw, sources = self._raw, {source.key: source for source in self._raw.sources()}
        self._progress.start("Redacting", len(keys), "segments")
        for key in keys:
            source = sources[key]
            try:
                erasures.redact_segment(raw, source.segment, erasures.erased_in(raw))
            except DamageError as error:
                loaded.damage[source.segment] = damaged(source, f"erased posts cannot be taken out, because {error}")
                continue
            db["segments"].update_many(
                {"segment": key, "size": {"$gt": 0}}, {"$set": {"size": raw.size(source.segment)}}
            )
            db.durable("frames").update_many({"segment": key}, {"$set": {"redact": False}})
            self._progress.advance(1)

    def _swap(self) -> None:
        """Each rename is atomic, so a query sees an old or a new collection, whole. It can be redone after a crash."""
        db, side = self._db, self._db.side()
        present = db.mongo.list_collection_names()
        for name in COLLECTIONS:
            if side[name].name in present:
                side[name].rename(name, dropTarget=True)
        db.record(**db.about()["swapping"], swapping=None, build=secrets.token_hex(8))
