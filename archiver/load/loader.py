"""Loading what is new, and rebuilding everything."""

import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager

from pymongo import UpdateOne
from pymongo.errors import OperationFailure

from archiver import fetched
from archiver.durable import locked, sync_descriptor
from archiver.enrich import sentiment
from archiver.errors import DamageError
from archiver.load import datasets, erasures, forgetting, task
from archiver.load.plan import Plan, damaged, plan, unapplied_erasures
from archiver.load.reworking import Reworker
from archiver.load.task import Loaded, Task
from archiver.mirror import changes
from archiver.mongo.database import COLLECTIONS, Database, chunks, insert_new, is_outdated, sharing
from archiver.post import READER_VERSION, Json
from archiver.progress import Progress
from archiver.raw.segment import OPEN
from archiver.raw.sources import Reading, segment_key
from archiver.stores import Stores
from archiver.workers import Workers

_WORTH_STAGING = 48 << 20  # bytes to load. Below this, importing Arrow to stage the mirror's rows does not pay.
_WORTH_INDEXING_LAST = 4 << 20  # bytes. Below this, making the indexes while the collections are empty is quicker.
_HOLDING_TEXT = ("tweets", "all_posts", "codings", "fetched", "notices", "rejects")


class Loader:
    def __init__(self, stores: Stores, workers: Workers, progress: Progress, after: Callable[[], None]) -> None:
        self._raw, self._mirror, self._db = stores.raw, stores.mirror(), stores.database()
        self._stores, self._workers, self._progress, self._after = stores, workers, progress, after

    def turn(self, *, alone: bool) -> AbstractContextManager[None]:
        """Any number of loaders may run together. Rebuilding, erasing and verifying need the database alone."""
        waiting = "Waiting for another command that is using the database."
        return locked(self._raw.folder / "load.lock", shared=not alone, on_wait=lambda: self._progress.say(waiting))

    def load(self, *, share: bool = False) -> Loaded:
        """Load every frame that is not loaded yet. With `share`, divide them with other loaders."""
        with self.turn(alone=False):
            metadata, loaded = self._db.claim(self._raw.id()), Loaded()
            is_half_done = metadata.get("swapping") or metadata.get("erasing")
            if not is_half_done and not is_outdated(metadata) and not self._unapplied(metadata):
                stamp, todo = self._raw.stamp(), plan(self._raw, self._db)
                if not todo.stale and not todo.renamed:
                    loaded = self._load_new(metadata, stamp, todo, share)
                    if not self._to_redact(self._db):
                        return loaded
        with self.turn(alone=True):
            rest = self.load_alone()
        loaded.unfinished = set()
        loaded.add(rest)
        return loaded

    def load_alone(self) -> Loaded:
        """Load, and finish any erasure or rebuild that is half done. The caller has the database alone."""
        db = self._db
        metadata = db.claim(self._raw.id())
        if metadata.get("swapping"):
            self._swap()
            metadata = db.metadata()
        if is_outdated(metadata):
            return self._upgrade()
        unapplied = self._unapplied(metadata)
        forgotten = self._forget(metadata, unapplied, plan(self._raw, db).stale)
        stamp, todo = self._raw.stamp(), plan(self._raw, db)
        if todo.renamed:
            datasets.rename(db, self._raw.catalog(), todo.renamed)
        loaded = self._load_new(db.metadata(), stamp, todo, share=False)
        loaded.new_posts = max(0, loaded.new_posts - forgotten)
        self._redact(db, loaded)
        self._renew_stamp(stamp)
        return loaded

    def rebuild(self) -> Loaded:
        """Fill side collections from all of raw/, then put them in the place of the live ones."""
        with self.turn(alone=True):
            return self._rebuild()

    def _upgrade(self) -> Loaded:
        """Rebuild a database that an older version built. Only the posts that it lacked count as new."""
        self._progress.mention("An older version built the database, so it is loaded afresh from raw/, this once.")
        held = self._db["tweets"].estimated_document_count()
        loaded = self._rebuild()
        loaded.new_posts = max(0, loaded.new_posts - held)
        return loaded

    def _rebuild(self) -> Loaded:
        db, side = self._db, self._db.side()
        if db.claim(self._raw.id()).get("swapping"):
            self._swap()
        for name in COLLECTIONS:
            side[name].drop()
        side.create()
        self._mirror.discard()
        stamp, erased = self._raw.stamp(), len(erasures.listed(self._raw))
        loaded = self._run(side, plan(self._raw, side), share=False)
        sentiment.carry_over(db, side)
        self._index(side)
        fetched.catch_up(self._stores, side, is_whole=not loaded.damage)
        self._copy_peoples_indexes(COLLECTIONS)
        self._redact(side, loaded)
        state = {"reader": READER_VERSION, "erasures": erased, "erasing": False, "indexed": True}
        db.record(swapping={**state, "loaded": None if loaded.damage else stamp})
        self._swap()
        self._renew_stamp(stamp)
        self._after()
        return loaded

    def rewrite_files(self) -> None:
        """Copy the collections that hold text, so that the files with erased posts' remains are deleted.

        The caller has the database alone.
        """
        db, side = self._db, self._db.side()
        self._progress.start("Clearing the database's files", None)
        for name in COLLECTIONS:
            side[name].drop()
        side.create(_HOLDING_TEXT)

        def copy(name: str) -> None:
            db[name].aggregate([{"$out": side[name].name}], bypassDocumentValidation=True)
            if name in ("all_posts", "fetched", "notices"):
                side.index_all(name)

        with ThreadPoolExecutor() as threads:  # the server gives each copy only one core
            list(threads.map(copy, _HOLDING_TEXT))
        self._copy_peoples_indexes(_HOLDING_TEXT)
        db.record(swapping={"indexed": True})
        self._swap()

    def holding_erased(self) -> list[str]:
        """The segments in which erased posts were met and that are not yet redacted."""
        return sorted(reading.segment for reading, _ in self._unredacted(self._db))

    def _unredacted(self, db: Database) -> list[tuple[Reading, set[int]]]:
        frames: dict[str, set[int]] = {}
        for frame in db["frames"].find({"redact": True}) if erasures.erased_in(self._raw) else ():
            frames.setdefault(frame["segment"], set()).add(frame["frame"])
        segments = self._raw.catalog().segments() if frames else {}
        return [(reading, frames[key]) for name, reading in segments.items() if (key := segment_key(name)) in frames]

    def _forget(self, metadata: Json, unapplied: list[Json], stale: list[str]) -> int:
        """Apply new erasures, and forget stale readings.

        Returns how many collected posts were taken out only to be loaded again.
        """
        db, applied = self._db, metadata.get("erasures", 0) + len(unapplied)
        if metadata.get("erasing"):  # An earlier try was killed, perhaps between changing posts and logging that.
            changes.log_everything(db)
            self._mirror.discard()
            db.record(build=secrets.token_hex(8))
        if not unapplied and not stale:
            return 0
        has_no_remains = metadata.get("scrubbed", 0) == metadata.get("erasures", 0) and not db["frames"].find_one()
        db.record(erasing=True, **({"scrubbed": applied} if has_no_remains and not metadata.get("erasing") else {}))
        db.index("sightings")
        forgotten = forgetting.forget(Reworker(self._raw, db, self._workers, self._progress), unapplied, stale)
        self._mirror.forget()
        db.record(erasures=applied, build=secrets.token_hex(8))
        return forgotten

    def _unapplied(self, metadata: Json) -> list[Json]:
        self._db.check_usable(metadata)
        return unapplied_erasures(self._raw, metadata)

    def _load_new(self, metadata: Json, stamp: str, todo: Plan, share: bool) -> Loaded:
        db = self._db
        if todo.parts:
            self._relax_unique_indexes()
        indexes_first = not metadata.get("indexed") and todo.length < _WORTH_INDEXING_LAST
        if indexes_first:
            db.index_all()
        loaded = self._run(db, todo, share)
        if not metadata.get("indexed") and not indexes_first:
            self._index(db)
        is_whole = not loaded.unfinished and not loaded.damage
        fetched.catch_up(self._stores, db, is_whole=is_whole)
        state = {"indexed": True, "erasing": False, "loaded": stamp if is_whole else None}
        if any(metadata.get(key) != value for key, value in state.items()):
            db.record(**state)
        self._after()
        return loaded

    def _run(self, db: Database, todo: Plan, share: bool) -> Loaded:
        raw = self._raw
        for readings in chunks(todo.started):
            # The size is noted now, so that a file that later takes this one's place is known to be another.
            started = [
                {
                    "_id": each.key,
                    "segment": segment_key(each.segment),
                    "size": raw.size(each.segment),
                    "datasets": each.datasets_digest,
                    "incomplete": True,
                }
                for each in readings
            ]
            insert_new(db["segments"], started)
        for reading in todo.open:  # the database must never hold what a power cut could take from raw/
            with raw.open(reading.segment) as file:
                sync_descriptor(file.fileno())
        loaded = Loaded(damage=todo.damage)
        if todo.length:
            self._progress.start("Loading", todo.length)
        mirror = self._mirror.folder if todo.length > _WORTH_STAGING and not share else None
        groups = task.grouped(todo.parts, share=share)
        tasks = (Task(raw.folder, db.uri, db.prefix, parts, share, mirror) for parts in groups)
        with sharing(db):
            for outcome in self._workers.map(task.run, tasks, self._progress.advance):
                loaded.add(outcome)
        finished = (
            UpdateOne({"_id": reading}, {"$set": {"size": size, "incomplete": False}})
            for reading, size in todo.sizes.items()
            if reading not in loaded.unfinished
        )
        for some in chunks(finished):
            db["segments"].bulk_write(some, ordered=False)
        return loaded

    def _index(self, db: Database) -> None:
        self._progress.start("Indexing", None)
        db.index_all()

    def _copy_peoples_indexes(self, collections: tuple[str, ...]) -> None:
        for name in collections:
            for index in self._db.peoples_indexes(name):
                try:
                    self._db.side().add_index(name, index)
                except OperationFailure as error:
                    why = (error.details or {}).get("errmsg", "")[:200]
                    self._progress.say(f"Your index {index['name']} on {name} could not be made again: {why}")

    def _relax_unique_indexes(self) -> None:
        for name in ("tweets", "all_posts"):
            for index in filter(lambda index: index.get("unique"), self._db.peoples_indexes(name)):
                self._progress.say(
                    f"Your index {index['name']} on {name} is no longer unique: it would keep posts out."
                )
                self._db[name].drop_index(index["name"])
                self._db.add_index(name, index)

    def _to_redact(self, db: Database) -> list[tuple[Reading, set[int]]]:
        """The sealed segments in which the loader met erased posts, with the numbers of those frames."""
        if not self._raw.is_writable():
            return []
        return [each for each in self._unredacted(db) if not (self._raw.folder / (each[0].segment + OPEN)).exists()]

    def _redact(self, db: Database, loaded: Loaded) -> None:
        if not (segments := self._to_redact(db)):
            return
        self._progress.start("Redacting", len(segments), "segments")
        for reading, frames in segments:
            try:
                erasures.redact_segment(self._raw, reading, frames)
            except DamageError as error:
                loaded.damage[reading.segment] = damaged(reading, f"erased posts cannot be taken out, because {error}")
                continue
            of_segment = {"segment": segment_key(reading.segment)}
            db["segments"].update_many(of_segment, {"$set": {"size": self._raw.size(reading.segment)}})
            db.durable("frames").update_many(of_segment, {"$set": {"redact": False}})
            self._progress.advance(1)

    def _renew_stamp(self, loaded: str) -> None:
        """Redacting a segment changes the stamp of raw/. Unless that is recorded, each query looks for new frames."""
        stamp = self._raw.stamp()
        if stamp != loaded and self._db.metadata().get("loaded") == loaded:
            todo = plan(self._raw, self._db)
            if not (todo.parts or todo.stale or todo.renamed or todo.damage or self._unapplied(self._db.metadata())):
                self._db.record(loaded=stamp)

    def _swap(self) -> None:
        """Put the side collections in the place of the live ones. This can be redone after a crash.

        Each rename is atomic, so a query sees either the old collection or the new one, whole.
        """
        db, side = self._db, self._db.side()
        present = db.mongo.list_collection_names()
        for name in COLLECTIONS:
            if side[name].name in present:
                side[name].rename(name, dropTarget=True)
        db.record(**db.metadata()["swapping"], swapping=None, build=secrets.token_hex(8))
