"""`Archive`, the public Python API. Each command is a few lines over one of its methods."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from archiver import settings
from archiver.durable import PathLike, replacing
from archiver.errors import ArchiveError, UsageError, plural
from archiver.mongo.database import Database, plain_errors
from archiver.mongo.server import Server
from archiver.post import Json
from archiver.progress import LOGGED, Progress
from archiver.query import aggregation, saved
from archiver.query.filter import Filter, select_sources
from archiver.query.result import Result
from archiver.raw.sources import Source
from archiver.raw.store import STRAYS, RawStore
from archiver.stores import Stores
from archiver.workers import Workers

if TYPE_CHECKING:
    from archiver.export.destination import Exported
    from archiver.integrity.verify import Verified
    from archiver.load.ledger import Ledger
    from archiver.load.loader import Loader
    from archiver.load.task import Loaded
    from archiver.raw.restore import Restored
    from archiver.retract.survey import Erasure

_DEFAULT = "tweet-archive"
_WORTH_WORKERS = 12 << 20  # bytes of input


class Archive:
    """An archive's folder and its database.

    `folder` defaults to ARCHIVE_DIR, else ./tweet-archive. `mongo` defaults to ARCHIVE_MONGO_URI, else the URI in
    archive.toml, else the embedded server. A failure is an `ArchiveError`, or the file system's `OSError`.

    Methods import what they need when called, so that a query does not wait for the loader's libraries.
    """

    def __init__(self, folder: PathLike | None = None, mongo: str | None = None, progress: Progress = LOGGED) -> None:
        self.folder = Path(folder or os.environ.get("ARCHIVE_DIR") or _DEFAULT).expanduser().absolute()
        self.progress = progress
        self.stores = Stores(self.folder, mongo, progress)
        self.raw, self.state = self.stores.raw, self.stores.state

    def __repr__(self) -> str:
        return f"Archive({str(self.folder)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Disconnect, so that an embedded server can stop when idle. The next call connects again."""
        self.stores.close()

    @property
    def external_uri(self) -> str | None:
        """None if the archive uses the embedded server."""
        return self.stores.external_uri

    @property
    def server(self) -> Server:
        return self.stores.server

    def create(self) -> None:
        """Make the archive if there is none, readable by its owner only. Methods that write call this."""
        self.stores.require_writable()
        is_new = not self.raw.exists()
        if is_new:
            self._refuse_nesting()
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        if is_new:
            if not any(self.folder.iterdir()):
                self.folder.chmod(0o700)
            (self.folder / "queries").mkdir(exist_ok=True)
            if not (self.folder / settings.NAME).exists():
                with replacing(self.folder / settings.NAME) as draft:
                    draft.write_text(settings.TEMPLATE)
        self.raw.create()
        if is_new:
            self.progress.mention(f"Made a new archive in {self.folder}.")

    def database(self) -> Database:
        """The connection. The embedded server is started if it is not running."""
        self.require()
        return self.stores.database()

    def uri(self) -> str:
        """For mongosh, Compass or a driver. It includes the database's name.

        The embedded server's URI can read everything and keep collections of its own, but cannot alter ours.
        """
        db = self.database()
        if not self.external_uri:
            with plain_errors():
                db.claim(self.raw.id())
            self._catch_up_if_read_only()
            return self.server.uri_for_people()
        address, mark, options = db.uri.partition("?")
        scheme, _, rest = address.partition("://")
        if rest.rpartition("@")[2].partition("/")[2]:
            return db.uri
        if "@" in rest and "authsource=" not in options.lower() and scheme == "mongodb":
            mark, options = "?", "&".join(filter(None, (options, "authSource=admin")))
        return f"{address.rstrip('/')}/{db.name}{mark}{options}"

    def import_files(self, *paths: PathLike, encoding: str | None = None) -> "Ledger":
        """Store files, folders or "-" (standard input), then load them.

        If any cannot be read to its end, the rest is done and an `IncompleteError` with the ledger is raised.
        """
        from archiver.importing import inputs, storing
        from archiver.load.ledger import Ledger

        found, context = inputs.gather(paths, self.folder), storing.context_for(encoding)
        self.create()

        def prepare(size: int) -> None:
            if size > _WORTH_WORKERS:
                workers.warm_up("archiver.load.task", "pyarrow.parquet")
            self.stores.connect_meanwhile()

        with Workers() as workers, plain_errors():
            stored = storing.store(self.stores, found, context, prepare)
            del found  # the list of a million files is large
            ledger = Ledger()
            if stored.sources:
                loaded = self._load(workers, lambda loader: loader.load())
                db, catalog = self.database(), self.raw.catalog()
                ledger = Ledger.of_import(db, catalog, stored.sources, stored.added, loaded, self.progress)
        ledger.skipped, ledger.notes, ledger.problems = stored.skipped, stored.notes, stored.problems + ledger.problems
        return ledger.checked()

    def load(self) -> "Ledger":
        """Load whatever raw/ holds that the database does not."""
        return self._load_all(lambda loader: loader.load())

    def follow(self, stop: threading.Event) -> "Ledger":
        """Keep loading until `stop` is set, through outages of MongoDB, sharing the work with other followers."""
        from archiver.load.following import follow
        from archiver.load.ledger import Ledger

        def load(share: bool) -> "Loaded":
            return self._load(workers, lambda loader: loader.load(share=share), Progress())

        self.require()
        with Workers() as workers:
            return Ledger.of(follow(self.raw, load, stop, self.progress))

    def rebuild(self) -> "Ledger":
        """Load all of raw/ afresh, beside the present collections, and swap the new ones in."""
        return self._load_all(lambda loader: loader.rebuild())

    def status(self) -> Json:
        from archiver import status
        from archiver.load.plan import plan

        with plain_errors():
            db, _ = self._readable(warn=False)
            where = "embedded" if not self.external_uri else db.name
            return {"folder": str(self.folder), "database": where, **status.summary(self.raw, db, plan(self.raw, db))}

    def sources(self) -> list[Json]:
        from archiver import status

        with plain_errors():
            return status.sources(self.raw, self._readable()[0])

    def rejects(self, *sources: str) -> Iterator[Json]:
        """The records that were set aside: source, line, reason and how each begins."""
        from archiver import status

        with plain_errors():
            yield from status.rejects(self._readable()[0], self._selected(sources))

    def queries(self) -> dict[str, Path]:
        """Each saved query's file, by name."""
        return saved.files(self.folder / "queries")

    def aggregation(
        self, name: PathLike, params: Mapping[str, Any] | None = None, *, limit: int | None = None, **filter: Any
    ) -> aggregation.Aggregation:
        """The query, checked and filled in, without a look at the database."""
        query = saved.find(name if isinstance(name, str) else Path(name), self.folder / "queries")
        return aggregation.build(query, params or {}, Filter(**filter), limit, self.raw.sources)

    def pipeline(self, name: PathLike, params: Mapping[str, Any] | None = None, **options: Any) -> list[Json]:
        """The plain pipeline that `query` would run, for any driver. `aggregation().collection` says where.

        Scores or words that it needs are stored first.
        """
        built = self.aggregation(name, params, **options)
        if built.query.needs and self.raw.exists():
            with plain_errors():
                Result(self.stores.mirror(), built, self._readable()[1]).store_needs()
        return built.pipeline

    def query(self, name: PathLike, params: Mapping[str, Any] | None = None, **options: Any) -> Result:
        """Run a saved query, by name or path.

        Options: `limit`, and the filter's `where`, `match`, `since`, `until`, `tz`, `include_deleted` and
        `include_embedded`.
        """
        self.require()
        built = self.aggregation(name, params, **options)
        with plain_errors():
            result = Result(self.stores.mirror(), built, self._readable()[1])
            result.prepare()
        return result

    def export(
        self, name: PathLike, to: PathLike, params: Mapping[str, Any] | None = None, *, pseudonymise: bool = False,
        **options: Any,
    ) -> "Exported":  # fmt: skip
        """Write a query's result to a file or a database, whole or not at all.

        Options: those of `query`, and `exact`, `table`, `replace` and `partition_by`.
        """
        from archiver import export
        from archiver.export.destination import OPTIONS, Destination

        destination = Destination(os.fspath(to), **{key: options.pop(key) for key in OPTIONS if key in options})
        export.module_for(destination)
        if "://" not in destination.to:
            self.stores.refuse_within(destination.path, "Export to another folder.")
        result = self.query(name, params, **options)
        return export.export(self.stores, result, destination, is_pseudonymised=pseudonymise)

    def show(self, post_id: str | int) -> Json:
        """One post, by id or link, even if it is deleted or was only embedded."""
        from archiver.query import lookup

        with plain_errors():
            return lookup.post(self._readable()[0], post_id)

    def history(self, post_id: str | int) -> list[Json]:
        """The post's counts each time that it was seen, also inside retweets."""
        from archiver.query import lookup

        with plain_errors():
            return lookup.history(self.database(), self.show(post_id)["id"])

    def record(self, post_id: str | int, *, without_deleted: bool = False) -> bytes:
        """The exact bytes of the record that holds the post's best copy, or that record without its deleted posts."""
        from archiver.query import lookup

        with plain_errors():
            return lookup.record(self.raw, self.database(), self.show(post_id)["id"], without_deleted=without_deleted)

    def restore(self, folder: PathLike, *sources: str) -> "Restored":
        """Write the stored files, or those named, into a folder, byte for byte. It needs no database."""
        from archiver.raw.restore import restore

        self.require()
        self.stores.refuse_within(Path(folder), "Restore to another folder.")
        return restore(self.raw, self._selected(sources), Path(folder), self.progress)

    def verify(self) -> "Verified":
        """Read every byte of raw/ and check the database against it. `problems` is empty if all is well."""
        from archiver.integrity.verify import verify
        from archiver.retract import erase

        self.require()
        self.raw.recover()
        self._catch_up_if_read_only()
        with Workers() as workers, plain_errors(), self._loader(workers).turn(alone=True):
            if not self.stores.mirror().check():
                self.progress.say("A file of mirror/ was damaged. The next large query makes it again from MongoDB.")
            scratch, db = self.stores.working_folder / "state" / "verifying", self.database()
            verified = verify(self.raw, db, scratch, workers, self.progress)
            if not verified.problems and erase.is_unfinished(db, db.about()):
                verified.problems.append("An erasure is not finished. Run `archive load` to finish it.")
            return verified

    def erase(
        self, ids: Iterable[str | int] = (), *, author: str | None = None, deleted: bool = False,
        confirm: Callable[["Erasure"], bool] = lambda _: True,
    ) -> "Erasure":  # fmt: skip
        """Remove posts and their retweets for good. `confirm` sees what would go, and can refuse."""
        from archiver.load.ledger import IncompleteError
        from archiver.query.lookup import id_in
        from archiver.retract import erase, survey

        named = [str(each).strip() for each in ([ids] if isinstance(ids, str | int) else ids)]
        if not (named or author or deleted):
            raise UsageError("Say what to erase: post ids, --author NAME or --deleted.")
        if odd := [each for each in named if not id_in(each).isdigit() and ":" not in each]:
            raise UsageError(f"{odd[0]!r} is not a post's id or link. For an account, use --author.")
        self.require()
        self.stores.require_writable()
        if strays := self.raw.list_strays():
            self.progress.say(
                f"An import left {plural(len(strays), 'file')} in raw/ with no name. "
                f"To be searched, each is now a source under {STRAYS}/."
            )
        with suppress(IncompleteError):  # damage is reported once all that can be erased has been
            self.load()
        with Workers() as workers, plain_errors():
            erasure = survey.survey(self.stores, workers, named, author, deleted)
            if erasure and not confirm(erasure):
                raise ArchiveError("Nothing was erased.")
            erase.carry_out(self.stores, self._loader(workers), workers, erasure)
        return erasure

    def publish_views(self) -> None:
        """Bring the views of saved queries up to date. Every load does this."""
        from archiver.query import views

        with plain_errors():
            if (db := self.database()).about().get("archive_id") == self.raw.id():
                views.publish(db, self.folder / "queries", self.progress)

    def version(self) -> str:
        """A value that changes whenever the posts do."""
        with plain_errors():
            return self._readable()[0].version()

    def require(self) -> None:
        """Raise unless the folder holds an archive in a format that we know. Methods that read call this."""
        if not self.raw.exists():
            self._refuse_nesting()
            raise ArchiveError(
                f"There is no archive in {self.folder}. Make one with `archive import FILE`, or name yours with --dir."
            )
        self.raw.id()

    def _refuse_nesting(self) -> None:
        if self.folder.name == _DEFAULT and RawStore(self.folder.parent / "raw").exists():
            raise ArchiveError(f"{self.folder.parent} is an archive itself. Go up a folder, or give --dir . to use it.")

    def _selected(self, names: tuple[str, ...]) -> list[Source]:
        listed = self.raw.sources()
        chosen = {source.identity for name in names for source in select_sources(name, listed)}
        return [source for source in listed if not names or source.identity in chosen]

    def _readable(self, *, warn: bool = True) -> tuple[Database, Json]:
        """The database and its record, once it is known to be ours and to agree with raw/."""
        db = self.database()
        self._catch_up_if_read_only()
        about = db.about()
        db.check(about, self.raw.id())
        if about.get("loaded") != self.raw.stamp():
            from archiver.load.plan import lag

            if (warning := lag(self.raw, db, about)) and warn:
                self.progress.say(warning)
        return db, about

    def _catch_up_if_read_only(self) -> None:
        """A read-only archive has its database in the user's cache, where no import keeps it up to date."""
        if self.stores.is_read_only and not self.external_uri:
            from archiver.load.ledger import IncompleteError

            with plain_errors():
                about = self.database().about()
            if not about:
                self.progress.say(f"The archive is read-only, so its database is made in {self.stores.cached_folder}.")
            if about.get("loaded") != self.raw.stamp():
                with suppress(IncompleteError):  # `status` and `verify` name the damage
                    self.load()

    def _loader(self, workers: Workers, progress: Progress | None = None) -> "Loader":
        from archiver.load.loader import Loader

        return Loader(self.stores, workers, progress or self.progress, self.publish_views)

    def _load(
        self, workers: Workers, how: Callable[["Loader"], "Loaded"], progress: Progress | None = None
    ) -> "Loaded":
        """Whatever loads also finishes an erasure that was interrupted."""
        from archiver.retract import erase

        loader = self._loader(workers, progress)
        loaded = how(loader)
        erase.finish(self.stores, loader, workers)
        return loaded

    def _load_all(self, how: Callable[["Loader"], "Loaded"]) -> "Ledger":
        from archiver.load.ledger import Ledger

        self.require()
        self.raw.recover()
        with Workers() as workers, plain_errors():
            return Ledger.of(self._load(workers, how)).checked()
