"""Bringing the mirror up to date.

It is a stack of layers, each a list of files, in which a post's row hides its rows in lower layers. The lowest holds
posts as loaders inserted them. Each of the others holds posts that were read back from MongoDB.
"""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from archiver.durable import abandoned, locked, remove_drafts, replacing
from archiver.mirror import changes, files
from archiver.mongo.database import Database, chunks
from archiver.post import Json
from archiver.progress import Progress
from archiver.workers import Workers

_MANIFEST, _READERS = "manifest.json", "readers.lock"
_BATCH = 2000  # posts
_QUICK = 20_000  # posts, which take under half a second to read back
_GROWTH = 4  # each layer that was read back is at least this many times the one above it
_ORPHAN_SECONDS = 24 * 3600


@dataclass
class Layer:
    files: list[str] = field(default_factory=list)
    rows: int = 0


@dataclass
class _Manifest:
    seen: Json = field(default_factory=lambda: {"_id": 0})  # the last entry of `changes` that it covers
    layers: list[Layer] = field(default_factory=lambda: [Layer()])


class Mirror:
    def __init__(self, folder: Path, db: Database, progress: Progress) -> None:
        self.folder, self.db, self.progress = folder, db, progress

    @contextmanager
    def current(
        self, workers: Workers | None = None, complete: Callable[[list[Path], Workers], None] | None = None
    ) -> Iterator[list[list[Path]]]:
        """Each layer's files, lowest first, with all that was loaded before the call. They stay until the end.

        `complete` may add files beside them, while no erasure can discard the mirror.
        """
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self._tidy()
        with locked(self.folder / _READERS, shared=True):
            with self._alone(), Workers() as own:
                layers = self._refreshed(workers or own).layers
                if complete:
                    complete([path for layer in layers for path in self._paths(layer)], own)
            if not any(layer.files for layer in layers):
                raise FileNotFoundError("No load has reached its first checkpoint.")
            yield [self._paths(layer) for layer in layers if layer.files]

    def prepare(self, workers: Workers) -> None:
        """After a large load, do what would otherwise keep the first query waiting."""
        entries = changes.between(self.db, self._read().seen, changes.last(self.db))
        if entries is None or sum(each.get("rows", _QUICK) for each in entries if "file" not in each) >= _QUICK:
            with suppress(OSError), self.current(workers):  # a query can do without the mirror
                pass

    def discard(self) -> None:
        """Delete it, even from under a running query."""
        if self.folder.is_dir():
            with self._alone():
                remove_drafts(self.folder)
                self._delete(lambda path: path.name != _READERS and path.suffix != ".draft")

    def check(self) -> bool:
        """Whether every file matches its checksum. If not, it is discarded."""
        paths = (path for kind in (files.KEPT, files.HANDED, *files.BESIDE) for path in self.folder.glob(f"*{kind}"))
        if all(files.is_sound(path, afresh=True) or not path.exists() for path in paths):
            return True
        with suppress(OSError):
            self.discard()
        return False

    def _alone(self) -> AbstractContextManager[None]:
        waiting = "Waiting for another query to prepare"
        return locked(self.folder, on_wait=lambda: self.progress.start(waiting, None))

    def _paths(self, layer: Layer) -> list[Path]:
        return [self.folder / (name + files.KEPT) for name in layer.files]

    def _read(self) -> _Manifest:
        try:
            return msgspec.json.decode((self.folder / _MANIFEST).read_bytes(), type=_Manifest)
        except (FileNotFoundError, msgspec.DecodeError):
            return _Manifest()

    def _refreshed(self, workers: Workers) -> _Manifest:
        db, manifest = self.db, self._read()
        newest = changes.last(db)
        if manifest.seen == newest and self._is_whole(manifest):
            return manifest
        if (entries := changes.between(db, manifest.seen, newest)) is None:
            manifest = _Manifest()
            entries = changes.between(db, manifest.seen, newest)
        for entry in entries or ():
            if "file" in entry:
                with suppress(FileNotFoundError):
                    (self.folder / (entry["file"] + files.HANDED)).rename(self.folder / (entry["file"] + files.KEPT))
                manifest.layers[0].files.append(entry["file"])
        posts = db["all_posts"].estimated_document_count()
        named = [entry for entry in entries or () if "file" not in entry]
        stale = sum(entry.get("rows", posts) for entry in named)
        if entries is None or not self._is_whole(manifest) or (named and stale >= posts / 2):
            manifest.layers = [Layer(), self._read_back([{}], posts, workers)]
        elif named:
            manifest.layers.append(self._read_back(self._by_id(manifest.seen, newest), stale, workers))
            while len(manifest.layers) > 2 and manifest.layers[-2].rows < _GROWTH * manifest.layers[-1].rows:
                manifest.layers[-2:] = [self._merged(*manifest.layers[-2:])]
        manifest.seen = newest
        with replacing(self.folder / _MANIFEST) as draft:
            draft.write_bytes(msgspec.json.encode(manifest))
        return manifest

    def _is_whole(self, manifest: _Manifest) -> bool:
        return all(files.is_sound(path) for layer in manifest.layers for path in self._paths(layer))

    def _by_id(self, seen: Json, newest: Json) -> Iterator[Json]:
        stages: list[Json] = [
            {"$match": {"_id": {"$gt": seen["_id"], "$lte": newest["_id"]}}},
            {"$unwind": "$ids"},
            {"$group": {"_id": "$ids"}},
        ]
        for some in chunks(self.db["changes"].aggregate(stages, allowDiskUse=True, batchSize=10_000)):
            yield {"_id": {"$in": [each["_id"] for each in some]}}

    def _read_back(self, conditions: Iterable[Json], expected: int, workers: Workers) -> Layer:
        layer, posts = Layer(), self.db["all_posts"]
        if expected >= _QUICK:
            self.progress.start("Preparing for queries", expected, "posts")

        def counted() -> Iterator[Any]:
            raw: Any = (batch for each in conditions for batch in posts.find_raw_batches(each, batch_size=_BATCH))
            for rows in (workers.map if expected >= 3 * _QUICK else map)(files.decoded, raw):
                layer.rows += len(rows)
                self.progress.advance(len(rows) * (expected >= _QUICK))
                yield rows

        layer.files.append(files.write(self.folder, counted()))
        return layer

    def _merged(self, lower: Layer, upper: Layer) -> Layer:
        from archiver.mirror import engine

        with engine.opened(self.folder, [self._paths(lower), self._paths(upper)]) as (connection, _):
            (rows,) = connection.sql("SELECT count(*) FROM posts").fetchall()[0]
            batches = connection.sql("FROM posts").select(*files.post_schema().names).to_arrow_reader(_BATCH)
            return Layer([files.write(self.folder, (batch.cast(files.post_schema()) for batch in batches))], rows)

    def _tidy(self) -> None:
        """Delete replaced files, and what killed commands left, unless a query is running."""
        with abandoned(self.folder / _READERS) as is_free:
            if is_free:
                remove_drafts(self.folder)
                listed = {name for layer in self._read().layers for name in layer.files}
                self._delete(lambda path: path.stem not in listed and self._is_left_over(path))

    def _is_left_over(self, path: Path) -> bool:
        if path.suffix[1:] in files.BESIDE:
            return not path.with_suffix(files.HANDED).exists()
        if path.suffix != files.HANDED:
            return path.suffix == files.KEPT or path.is_dir()
        is_old = time.time() - path.stat().st_mtime > _ORPHAN_SECONDS
        return is_old and not self.db["changes"].find_one({"file": path.stem}, {"_id": 1})

    def _delete(self, is_unwanted: Callable[[Path], bool]) -> None:
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError):
                if is_unwanted(path):
                    (shutil.rmtree if path.is_dir() else Path.unlink)(path)
