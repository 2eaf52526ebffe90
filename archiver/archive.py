"""`Archive`, the public Python API. Each command is a few lines over one of its methods.

Methods import what they need when they are called, so that no command waits for another's libraries.
"""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from archiver import loading
from archiver.durable import PathLike
from archiver.errors import UsageError, needs_extra
from archiver.mongo.database import Database
from archiver.mongo.errors import plain_errors
from archiver.mongo.server import Server
from archiver.post import Json
from archiver.progress import LOGGED, Progress
from archiver.raw.sources import Source, dataset_name
from archiver.stores import DEFAULT_FOLDER, Stores

if TYPE_CHECKING:
    from archiver.backup import BackedUp
    from archiver.collecting import Collected
    from archiver.describing import Description
    from archiver.export.destination import Exported
    from archiver.fetching import Fetch
    from archiver.integrity.verify import Verified
    from archiver.labels.editing import Labelled
    from archiver.labels.tables import ImportedLabels
    from archiver.load.ledger import Ledger
    from archiver.notify import Notified
    from archiver.query.aggregation import Aggregation
    from archiver.query.coverage import Coverage
    from archiver.query.filter import FilterOptions
    from archiver.query.result import Result
    from archiver.query.saved import SavedQuery
    from archiver.raw.restore import Restored
    from archiver.retract.remove import Removal
    from archiver.retract.survey import Erasure

Params = Mapping[str, Any] | None


class Archive:
    """An archive's folder and its database.

    `folder` defaults to ARCHIVE_DIR, else ./tweet-archive. `mongo` defaults to ARCHIVE_MONGO_URI, else the URI in
    archive.toml, else the embedded server. A failure is an `ArchiveError`, or the file system's `OSError`.

    Each method that reads posts takes the filter as keywords: `where`, `match`, `ids`, `authors`, `since`, `until`,
    `tz`, `include_deleted` and `include_embedded`. They mean what the command line's options of those names mean.

        archive = Archive("tweet-archive")
        archive.import_files("dump.jsonl.gz")
        archive.query("volume", {"interval": "week"}, where="#rain lang:en").to_pandas()
    """

    def __init__(self, folder: PathLike | None = None, mongo: str | None = None, progress: Progress = LOGGED) -> None:
        self.folder = _checked_folder(folder or os.environ.get("ARCHIVE_DIR") or DEFAULT_FOLDER)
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
        self.stores.create()

    def database(self) -> Database:
        """The connection to MongoDB. The embedded server is started if it is not running."""
        self.require()
        return self.stores.database()

    def uri(self) -> str:
        """The MongoDB URI, with the database's name, for mongosh, Compass or a driver.

        The embedded server's URI can read everything and keep collections of its own, but cannot alter ours.
        """
        db = self.database()
        if self.external_uri:
            return self.stores.external_uri_with_name()
        with plain_errors():
            db.claim(self.raw.id())
        loading.catch_up(self.stores)
        return self.server.uri_for_people()

    def import_files(
        self,
        *paths: PathLike | Iterable[PathLike],
        encoding: str | None = None,
        dataset: str | None = None,
        columns: Mapping[str, str] | None = None,
        make_ids: bool = False,
    ) -> Ledger:
        """Store files, folders or "-" (standard input), and load their posts. An argument can be a list of paths too.

        `dataset` puts the files in that dataset, even if they were imported before. `columns` says which column of a
        table holds a field, as in `{"author": "user_name"}`. With `make_ids`, rows that have no usable id get one
        made from their content.

        If a file cannot be read to its end, the rest is imported, and an `IncompleteError` with the ledger is raised.
        """
        from archiver.importing.storing import context_for

        context = context_for(encoding, columns, make_ids)
        return loading.import_files(self.stores, _flattened(paths), context, dataset_name(dataset))

    def load(self) -> Ledger:
        """Load whatever raw/ holds that the database does not."""
        return loading.load(self.stores)

    def follow(self, stop: threading.Event) -> Ledger:
        """Keep loading until `stop` is set. It outlasts outages of MongoDB, and shares the work with other loaders."""
        return loading.follow(self.stores, stop)

    def rebuild(self) -> Ledger:
        """Load all of raw/ afresh, beside the present collections, and swap the new ones in."""
        return loading.load(self.stores, afresh=True)

    def status(self) -> Json:
        """What the archive holds, its size on disk, how its jobs are doing, and any `warnings` and `problems`."""
        from archiver import status
        from archiver.jobs.monitoring import health
        from archiver.load.plan import plan

        with plain_errors():
            db, _ = loading.readable(self.stores, warn=False)
            summary = status.summary(self.raw, db, plan(self.raw, db))
        database = db.name if self.external_uri else "embedded"
        return {"folder": str(self.folder), "database": database, **summary, **health(self)}

    def sources(self) -> list[Json]:
        """A row for each imported file and each collection, with its datasets and what it held."""
        from archiver import status

        with plain_errors():
            return status.sources(self.raw, self._readable())

    def rejects(self, *sources: str) -> Iterator[Json]:
        """The records that were set aside: source, line, reason and how each begins."""
        from archiver import status

        with plain_errors():
            yield from status.rejects(self.raw, self._readable(), self._selected(sources))

    def queries(self) -> dict[str, Path]:
        """Each saved query's file, by name."""
        from archiver.query import saved

        return saved.files(self.folder / "queries")

    def aggregation(
        self, name: PathLike, params: Params = None, *, limit: int | None = None, **filter: Unpack[FilterOptions]
    ) -> Aggregation:
        """The query, checked and filled in, without a look at the database."""
        from archiver.query import saved

        if not isinstance(name, str | os.PathLike):
            raise UsageError(f"Give a query's name or the path of its file, not a {type(name).__name__}.")
        query = saved.find(name if isinstance(name, str) else Path(name), self.folder / "queries")
        return self._build(query, params, limit, filter)

    def pipeline(
        self, name: PathLike, params: Params = None, *, limit: int | None = None, **filter: Unpack[FilterOptions]
    ) -> list[Json]:
        """The plain pipeline that MongoDB would run, for any driver. `aggregation().collection` says where.

        Handles and links in its filter are looked up, and scores or words that it needs are stored, first.
        """
        built = self.aggregation(name, params, limit=limit, **filter)
        if built.query.sql is None and self.raw.exists():
            built = self._run(built, "mongo").aggregation
        return built.pipeline

    def query(
        self, name: PathLike, params: Params = None, *, limit: int | None = None, engine: str | None = None,
        **filter: Unpack[FilterOptions],
    ) -> Result:  # fmt: skip
        """Run a saved query, by name or path. `engine`, "mongo" or "duckdb", overrides the rule for where it runs."""
        self.require()
        return self._run(self.aggregation(name, params, limit=limit, **filter), engine)

    def sql(
        self, statement: str, params: Params = None, *, limit: int | None = None, **filter: Unpack[FilterOptions]
    ) -> Result:
        """Run one SELECT, in which `posts` is the posts that pass the filter and `$name` is a parameter."""
        from archiver.query import saved

        self.require()
        return self._run(self._build(saved.of_sql(statement), params, limit, filter))

    def export(
        self, name: PathLike | Result, to: PathLike, params: Params = None, *, limit: int | None = None,
        engine: str | None = None, exact: bool = False, table: str | None = None, replace: bool = False,
        partition_by: str | None = None, pseudonymise: bool = False, **filter: Unpack[FilterOptions],
    ) -> Exported:  # fmt: skip
        """Write a query's rows to a file or a database, whole or not at all. `name` can be a result of `sql` too."""
        from archiver import export
        from archiver.export.destination import Destination
        from archiver.query.result import Result

        destination = Destination(os.fspath(to), exact, table, replace, partition_by)
        if isinstance(name, str) and name == "media" and destination.is_plain_folder:
            from archiver.export import media

            if params or engine or pseudonymise:
                raise UsageError("A folder of pictures takes a filter, and no -p, --engine or --pseudonymise.")
            self.stores.refuse_within(destination.path, "Export to another folder.")
            with plain_errors():
                return media.export(self.stores, partial(self.sql, limit=limit, **filter), destination)
        export.module_for(destination)
        if "://" not in destination.to:
            self.stores.refuse_within(destination.path, "Export to another folder.")
        if not isinstance(name, Result):
            result = self.query(name, params, limit=limit, engine=engine, **filter)
        elif params or limit or engine or filter:
            raise UsageError("A result has its parameters, limit and filter already. Give them to `sql` or `query`.")
        else:
            result = self._run(name.aggregation, name.choice.engine)
        with plain_errors():
            return export.export(self.stores, result, destination, is_pseudonymised=pseudonymise)

    def search(
        self, words: str, *, sort: str = "oldest", limit: int | None = None, **filter: Unpack[FilterOptions]
    ) -> Result:
        """The posts that match a search, link or id, also those seen only inside others.

        `sort` is oldest, newest, likes, retweets, replies, quotes or views.
        """
        where = filter.get("where")
        filter["where"] = f"({where}) ({words})" if where and words.strip() else where or words
        return self.query("search", {"sort": sort}, limit=limit, **filter)

    def in_context(self, posts: Iterable[Json], *, include_deleted: bool = False) -> Iterator[Json]:
        """Each of these whole posts with `quoted`, the post that it quotes, and `later_version`, an edit's id."""
        from archiver.query import lookup

        with plain_errors():
            yield from lookup.in_context(self.database(), posts, include_deleted=include_deleted)

    def describe(self, **filter: Unpack[FilterOptions]) -> Description:
        """The posts' sources, dates, counts and known gaps, for a paper's methods. As text it is Markdown."""
        from archiver.describing import describe

        with plain_errors():
            return describe(self, filter)

    def report(
        self, out: PathLike, *, title: str | None = None, interval: str | None = None, **filter: Unpack[FilterOptions]
    ) -> Coverage | None:
        """Write the dashboard as one HTML file."""
        from archiver.reporting import report

        return report(self, out, title=title, interval=interval, **filter)

    def serve(
        self, stop: threading.Event, *, host: str = "127.0.0.1", port: int = 8000, token: str | None = None,
        names: Sequence[str] = (), tz: str = "UTC", title: str | None = None, coder: str | None = None,
        include_deleted: bool = False,
    ) -> None:  # fmt: skip
        """Serve the dashboard until `stop` is set.

        `names` are other host names that visitors reach it by. With a `coder`, they can label posts in that name.
        """
        with needs_extra("web"):
            from archiver.web.server import serve

        serve(
            self, stop, host=host, port=port, token=token, names=names, tz=tz, title=title, coder=coder,
            include_deleted=include_deleted,
        )  # fmt: skip

    def notify(
        self, query: PathLike = "most-positive", params: Params = None, *, dry_run: bool = False, limit: int = 1,
        catch_up: bool = False, **filter: Unpack[FilterOptions],
    ) -> Notified:  # fmt: skip
        """Post a query's first rows that have not been sent to Slack."""
        from archiver.notify import notify

        return notify(self, query, params, dry_run=dry_run, limit=limit, catch_up=catch_up, **filter)

    def collect(self, source: str, *arguments: str, stop: threading.Event | None = None, **options: Any) -> Collected:
        """Collect from a service. Each has its own options, named as its flags are, with underscores."""
        from archiver.collecting import collect

        return collect(self, source, *arguments, stop=stop, **options)

    def fetch(
        self, what: str, *, allow_host: Sequence[str] = (), retry: bool = False, originals: bool = False,
        delay: float = 0.25, max_mb: float = 2000, **filter: Unpack[FilterOptions],
    ) -> Fetch:  # fmt: skip
        """With "media", keep the posts' pictures and videos. With "links", keep where their links lead.

        The result's `failed` counts the requests that the next call will make again.
        """
        from archiver import fetching

        options = fetching.Options(what, allow_host, retry, originals, delay, max_mb)
        self.require()
        self.stores.require_writable()
        with plain_errors():
            return fetching.fetch(self.stores, partial(self.sql, **filter), options)

    def backup(self, to: PathLike, *, check: bool = False) -> BackedUp:
        """Copy what is new to a folder or a bucket. `problems` is empty if all is backed up."""
        from archiver.backup import backup

        return backup(self.stores, to, check=check)

    def run(
        self, *jobs: str, at: str | None = None, force: bool = False, check: bool = False,
        tell: Callable[[str], None] = lambda _: None,
    ) -> None:  # fmt: skip
        """Run jobs from archive.toml once: those named, or all. `tell` is called with what each step did."""
        from archiver.jobs.running import run

        run(self, *jobs, at=at, force=force, check=check, tell=tell)

    def schedule(self, stop: threading.Event) -> None:
        """Run the jobs in archive.toml on their timetable, until `stop` is set."""
        from archiver.jobs.scheduler import schedule

        schedule(self, stop)

    def show(self, post_id: str | int) -> Json:
        """One post, by id or link, even if it is deleted or was only embedded."""
        from archiver.query import lookup

        with plain_errors():
            return lookup.post(self._readable(), post_id)

    def history(self, post_id: str | int) -> list[Json]:
        """The post's counts each time that it was seen, also inside retweets."""
        from archiver.query import evidence

        with plain_errors():
            return evidence.history(self.database(), self.show(post_id)["id"]).rows

    def versions(self, post_id: str | int) -> list[str]:
        """The ids of the post's versions that are held, oldest first. An edit on X has an id of its own."""
        from archiver.query import lookup

        with plain_errors():
            return lookup.versions(self.database(), self.show(post_id))

    def copies(self, post_id: str | int) -> Iterator[Json]:
        """For each copy of the post: its file, that file's SHA-256, the line, and when it was captured and imported."""
        from archiver.query import evidence

        with plain_errors():
            yield from evidence.copies(self.raw, self.database(), self.show(post_id)["id"])

    def record(self, post_id: str | int, *, without_deleted: bool = False) -> bytes:
        """The exact bytes of the record that holds the post's best copy, or that record without its deleted posts."""
        from archiver.query import evidence

        with plain_errors():
            return evidence.record(self.raw, self.database(), self.show(post_id)["id"], without_deleted=without_deleted)

    def restore(self, folder: PathLike, *sources: str) -> Restored:
        """Write the stored files, or those named, into a folder, byte for byte. It needs no database."""
        from archiver.raw.restore import restore

        self.require()
        self.stores.refuse_within(Path(folder), "Restore to another folder.")
        return restore(self.raw, self._selected(sources), Path(folder), self.progress)

    def verify(self) -> Verified:
        """Read every byte of raw/ and check the database against it. `problems` is empty if all is well."""
        from archiver import maintenance

        return maintenance.verify(self.stores)

    def erase(
        self, ids: Iterable[str | int] = (), *, author: str | None = None, deleted: bool = False,
        confirm: Callable[[Erasure], bool] = lambda _: True,
    ) -> Erasure:  # fmt: skip
        """Remove posts and their retweets for good. `confirm` sees what would go, and can refuse."""
        from archiver import maintenance

        named = [str(each).strip() for each in _one_or_many(ids)]
        return maintenance.erase(self.stores, named, author, deleted, confirm)

    def remove(
        self, *sources: str, dataset: str | None = None, confirm: Callable[[Removal], bool] = lambda _: True
    ) -> Removal:
        """Take out sources, or a dataset, as if never imported. `confirm` sees what would go, and can refuse."""
        from archiver import maintenance

        return maintenance.remove(self.stores, sources, dataset, confirm)

    def add_label(
        self, label: str, *, coder: str | None = None, posts: Iterable[str | int] | None = None,
        **filter: Unpack[FilterOptions],
    ) -> Labelled:  # fmt: skip
        """Give NAME or NAME=VALUE to the posts that pass the filter or, instead, to the ids in `posts`."""
        from archiver.labels import editing

        with self._labelling():
            return editing.add(self.stores, label, coder, self._chosen(posts, filter))

    def remove_label(
        self, label: str, *, coder: str | None = None, posts: Iterable[str | int] | None = None,
        **filter: Unpack[FilterOptions],
    ) -> Labelled:  # fmt: skip
        """Take one coder's value of NAME, or only NAME=VALUE, off the posts that pass the filter, or off `posts`."""
        from archiver.labels import editing

        with self._labelling():
            return editing.remove(self.stores, label, coder, self._chosen(posts, filter))

    def import_labels(self, table: PathLike, *, coder: str | None = None) -> ImportedLabels:
        """Take labels from a CSV file or a workbook. `problems` has the rows that were left out."""
        from archiver.labels import tables

        with self._labelling():
            return tables.import_table(self.stores, os.fspath(table), coder)

    def codings(self, *post_ids: str) -> list[Json]:
        """Each coder's values for these posts: `id`, `label`, `value` and `coder`."""
        from archiver.labels import editing

        with plain_errors():
            return editing.of_posts(self._readable(), post_ids)

    def publish_views(self) -> None:
        """Bring the views of saved queries up to date. Every load does this."""
        self.require()
        loading.publish_views(self.stores)

    def version(self) -> str:
        """A value that changes whenever the posts do."""
        with plain_errors():
            return self._readable().version()

    def require(self) -> None:
        """Raise unless the folder holds an archive in a format that we know. Methods that read call this."""
        self.stores.require()

    def _selected(self, names: tuple[str, ...]) -> list[Source]:
        """The sources that these names select, or all of them if there is no name."""
        from archiver.query.filter import select_sources

        listed = self.raw.sources()
        chosen = {source.identity for name in names for source in select_sources(name, listed)}
        return [source for source in listed if not names or source.identity in chosen]

    def _chosen(self, posts: Iterable[str | int] | None, filter: FilterOptions) -> list[str]:
        """The ids of the posts to be labelled."""
        from archiver.query import lookup

        if posts is None:
            result = self.query("ids", **filter)
            for remark in result.aggregation.remarks:
                self.progress.say(remark)
            return [post["id"] for post in result]
        if filter:
            raise UsageError("Give either `posts` or a filter.")
        db = self._readable()
        return [lookup.post(db, each)["id"] for each in _one_or_many(posts)]

    @contextmanager
    def _labelling(self) -> Iterator[None]:
        """Labels are records in raw/, so load what is waiting before they are written, and load them afterwards."""
        loading.before_changing(self.stores)
        with plain_errors():
            yield
        loading.before_changing(self.stores)

    def _readable(self) -> Database:
        return loading.readable(self.stores)[0]

    def _build(self, query: SavedQuery, params: Params, limit: int | None, filter: FilterOptions) -> Aggregation:
        from archiver.query.aggregation import build
        from archiver.query.filter import Filter

        return build(query, params or {}, Filter.of(filter), limit, self.raw.sources)

    def _run(self, built: Aggregation, engine: str | None = None) -> Result:
        from archiver.query.result import Result

        with plain_errors():
            return Result(self.stores, built, loading.readable(self.stores)[1], engine)


def _checked_folder(given: PathLike) -> Path:
    folder = Path(given).expanduser().absolute()
    if folder.is_file():
        raise UsageError(f"{folder} is a file, and an archive is a folder. To read a file of posts, import it.")
    try:
        str(folder).encode()
    except UnicodeError:  # MongoDB and DuckDB could not open their files
        raise UsageError(f"The archive's path must be in UTF-8, and {folder} is not. Rename the folder.") from None
    return folder


def _one_or_many(ids: Iterable[str | int] | int) -> Iterable[str | int]:
    """One id given alone must not be read as a list of its digits."""
    return [ids] if isinstance(ids, str | int) else ids


def _flattened(given: Iterable[PathLike | Iterable[PathLike]]) -> list[PathLike]:
    paths: list[PathLike] = []
    for each in given:
        if isinstance(each, str | os.PathLike):
            paths.append(each)
        elif hasattr(each, "to_parquet"):
            raise UsageError("The archive keeps files. Save the DataFrame with to_parquet(), and import that file.")
        elif isinstance(each, Iterable) and not isinstance(each, Mapping | io.IOBase):
            paths += _flattened(each)
        else:
            raise UsageError(f"Give the paths of files or folders, not a {type(each).__name__}.")
    return paths
