"""Keeping the database level with raw/: importing, loading, and catching up before it is read."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from archiver.durable import PathLike
from archiver.mongo.database import Database, is_outdated
from archiver.mongo.errors import plain_errors
from archiver.post import Json
from archiver.progress import Progress
from archiver.stores import Stores
from archiver.workers import Workers

if TYPE_CHECKING:
    from archiver.load.ledger import Ledger
    from archiver.load.loader import Loader
    from archiver.load.task import Loaded

_WORTH_WORKERS = 12 << 20  # bytes of input


def import_files(stores: Stores, paths: Sequence[PathLike], context: Json, dataset: str | None) -> "Ledger":
    from archiver.importing import inputs, storing
    from archiver.load import erasures
    from archiver.load.ledger import Ledger

    found = inputs.gather(paths, stores.folder)
    stores.create()

    def prepare(size: int) -> None:
        if size > _WORTH_WORKERS:
            workers.warm_up("archiver.load.task", "pyarrow.parquet", "pandas")  # Arrow imports pandas when first used
        stores.connect_meanwhile()

    with Workers() as workers, plain_errors():
        stored = storing.store(stores, found, context, prepare, dataset)
        del found  # the list of a million files is large
        ledger = Ledger()
        with stored.attachments:
            if stored.sources or stored.attachments:
                loaded = _load(stores, workers, lambda loader: loader.load())
                db, catalog = stores.database(), stores.raw.catalog()
                ledger = Ledger.of_import(db, catalog, stored.sources, stored.added, loaded, stores.progress)
                stored.notes += erasures.notes_on(stores.raw, stored.sources)
            ledger.skipped, ledger.notes = stored.skipped, stored.notes
            ledger.problems = stored.problems + ledger.problems
            stored.attachments.keep(stored.sources, ledger)
    return ledger.checked()


def load(stores: Stores, *, afresh: bool = False) -> "Ledger":
    from archiver.load.ledger import Ledger

    stores.require()
    stores.raw.recover()
    with Workers() as workers, plain_errors():
        return Ledger.of(_load(stores, workers, lambda loader: loader.rebuild() if afresh else loader.load())).checked()


def load_what_is_sound(stores: Stores) -> None:
    """Damage in raw/ must not stand in the way of other work. `status` and `verify` name it."""
    from archiver.load.ledger import IncompleteError

    with suppress(IncompleteError):
        load(stores)


def follow(stores: Stores, stop: threading.Event) -> "Ledger":
    from archiver.load import following
    from archiver.load.ledger import Ledger

    def load_once(share: bool) -> "Loaded":
        return _load(stores, workers, lambda loader: loader.load(share=share), Progress())

    stores.require()
    with Workers() as workers:
        return Ledger.of(following.follow(stores.raw, load_once, stop, stores.progress))


def before_changing(stores: Stores) -> None:
    """Load whatever is waiting, so that a change is made to all of the archive."""
    stores.require()
    stores.require_writable()
    with plain_errors():
        metadata = stores.database().metadata()
    if metadata.get("loaded") != stores.raw.stamp() or metadata.get("erasing") or is_outdated(metadata):
        load_what_is_sound(stores)


def catch_up(stores: Stores) -> None:
    """Load before reading, in the two cases where no import has done so.

    One is a database that an older version built. The other is the cached database of a read-only archive.
    """
    with plain_errors():
        metadata = stores.database().metadata()
    is_cached = stores.is_read_only and not stores.external_uri
    if is_cached and not metadata:
        stores.progress.say(f"The archive is read-only, so its database is made in {stores.cached_folder}.")
    if is_outdated(metadata) or (is_cached and metadata.get("loaded") != stores.raw.stamp()):
        load_what_is_sound(stores)


def readable(stores: Stores, *, warn: bool = True) -> tuple[Database, Json]:
    """The database and its record, once it is known to be ours and to agree with raw/."""
    stores.require()
    catch_up(stores)
    db = stores.database()
    metadata = db.metadata()
    db.check(metadata, stores.raw.id())
    if metadata.get("loaded") != stores.raw.stamp():
        from archiver.load.plan import lag

        if (warning := lag(stores.raw, db, metadata)) and warn:
            stores.progress.say(warning)
    return db, metadata


def publish_views(stores: Stores) -> None:
    from archiver.query import views

    with plain_errors():
        if (db := stores.database()).metadata().get("archive_id") == stores.raw.id():
            views.publish(db, stores.folder / "queries", stores.progress)


def loader_for(stores: Stores, workers: Workers, progress: Progress | None = None) -> "Loader":
    from archiver.load.loader import Loader

    return Loader(stores, workers, progress or stores.progress, lambda: publish_views(stores))


def _load(
    stores: Stores, workers: Workers, how: Callable[["Loader"], "Loaded"], progress: Progress | None = None
) -> "Loaded":
    """Whatever loads also finishes an erasure that was interrupted."""
    from archiver.retract import erase

    loader = loader_for(stores, workers, progress)
    loaded = how(loader)
    erase.finish(stores, loader, workers)
    return loaded
