"""Bringing the mirror up to date with the log of changes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from archiver.mirror import changes, files, manifest
from archiver.mirror.connection import current_rows, numbered_rows, scan
from archiver.mirror.manifest import Manifest, paths_of
from archiver.mirror.sql import quoted
from archiver.mongo.database import Database, chunks
from archiver.post import Json
from archiver.progress import Progress
from archiver.workers import Workers

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_BATCH = 2000  # posts
_QUICK = 20_000  # posts, which take under half a second to read back
_MOST_FILES = 32
_UNTIDY = 0.1  # the share of rows in loose files past which all are merged
_MANY = 0.1  # of all the posts
_PREPARING = "Preparing for queries"


@dataclass
class Refresher:
    """Its user has the mirror alone."""

    folder: Path
    db: Database
    progress: Progress
    connection: "DuckDBPyConnection"

    def refreshed(self) -> Manifest:
        """Catch up or, if that cannot be done or would take longer, read all the posts back."""
        newest = changes.last(self.db)
        if listed := self.caught_up(newest):
            return listed
        listed = Manifest(newest, merged=self._read_back([{}], self._count()))
        manifest.write(self.folder, listed)
        return listed

    def caught_up(self, newest: Json) -> Manifest | None:
        """Apply the log's entries up to this one. Returns None if the files are not worth keeping."""
        listed = manifest.read(self.folder)
        if listed.seen == newest and listed.snapshot(self.folder).is_whole() and (listed.names or not self._count()):
            return listed
        if (entries := changes.between(self.db, listed.seen, newest)) is None:
            listed = Manifest()
            entries = changes.between(self.db, listed.seen, newest)
        if entries is None:
            return None
        self._adopt_staged(listed, entries)
        posts = self._count()
        by_post, fields = _divided([entry for entry in entries if "file" not in entry], posts)
        changed = _posts_named(by_post, posts)
        if not listed.names or not listed.snapshot(self.folder).is_whole() or (by_post and changed >= posts / 2):
            return None
        if forgotten := [entry for entry in by_post if "forgotten" in entry]:
            self._drop_rows(listed, changes.ids_in(self.db, forgotten))
        if by_post:
            ids = (post["_id"] for post in changes.ids_in(self.db, by_post))
            listed.read_back |= self._read_back(_by_id(ids), changed)
        if fields:
            listed = self._with_fields_read_back(listed, fields)
        self._consolidate(listed)
        listed.seen = newest
        manifest.write(self.folder, listed)
        return listed

    def _count(self) -> int:
        return self.db["all_posts"].estimated_document_count()

    def _adopt_staged(self, listed: Manifest, entries: list[Json]) -> None:
        for entry in entries:
            if name := entry.get("file"):
                with suppress(FileNotFoundError):
                    (self.folder / (name + files.STAGED)).rename(self.folder / (name + files.KEPT))
                listed.staged[name] = entry["rows"]

    def _drop_rows(self, listed: Manifest, posts: Iterable[Json]) -> None:
        """Write each file that has a row of these posts again, without those rows. The other files stay as they are."""

        def without_them(held: dict[str, int]) -> dict[str, int]:
            kept: dict[str, int] = {}
            for name, count in held.items():
                rows = scan(paths_of(self.folder, [name]))
                if self.connection.sql(f"SELECT _id FROM {rows} SEMI JOIN _forgotten USING (_id) LIMIT 1").fetchall():
                    kept |= self._write(f"FROM {rows} ANTI JOIN _forgotten USING (_id)")
                else:
                    kept[name] = count
            return kept

        self.progress.start(_PREPARING, None)
        self.connection.register("_forgotten", files.table_of(posts, files.post_schema("_id")))
        listed.staged, listed.merged = without_them(listed.staged), without_them(listed.merged)
        listed.read_back = without_them(listed.read_back)
        self.connection.unregister("_forgotten")

    def _read_back(self, conditions: Iterable[Json], expected: int) -> dict[str, int]:
        posts, is_slow = self.db["all_posts"], expected >= _QUICK
        if is_slow:
            self.progress.start(_PREPARING, expected, "posts")

        def decoded() -> Iterator[Any]:
            raw: Any = (batch for each in conditions for batch in posts.find_raw_batches(each, batch_size=_BATCH))
            for rows in (workers.map if expected >= 3 * _QUICK else map)(files.decoded, raw):
                if is_slow:
                    self.progress.advance(len(rows))
                yield rows

        with Workers() as workers:
            return files.write(self.folder, decoded())

    def _with_fields_read_back(self, listed: Manifest, fields: list[str]) -> Manifest:
        """Merge all the files, with these fields as MongoDB has them now."""
        self.progress.start(_PREPARING, None)
        self._list_superseded(listed)
        found = self.db["all_posts"].find({}, fields, batch_size=_QUICK)
        self.connection.register("_fresh", files.table_of(found, files.post_schema("_id", *fields)))
        held = current_rows(*listed.snapshot(self.folder))
        merged = self._write(f"""
            SELECT held.* REPLACE ({", ".join(f"_fresh.{name} AS {name}" for name in map(quoted, fields))})
            FROM ({held}) held LEFT JOIN _fresh USING (_id)
        """)
        # A running loader may yet stage these posts, as they were before the fields changed.
        lacking = self.connection.sql(f"SELECT _id FROM _fresh ANTI JOIN ({held}) USING (_id)").fetchall()
        self.connection.unregister("_fresh")
        read_back = self._read_back(_by_id(post_id for (post_id,) in lacking), len(lacking))
        return Manifest(merged=merged, read_back=read_back)

    def _consolidate(self, listed: Manifest) -> None:
        """List the superseded rows anew, and merge files once there are so many that queries would be slower."""
        self._list_superseded(listed)
        rows = current_rows(*listed.snapshot(self.folder))
        loose = sum(listed.staged.values()) + sum(listed.read_back.values())
        if len(listed.names) > 1 and (
            loose > _UNTIDY * sum(listed.merged.values()) or len(listed.staged) > _MOST_FILES
        ):
            self.progress.start(_PREPARING, None)
            listed.merged = self._write(rows)
            listed.staged, listed.read_back, listed.superseded = {}, {}, None
        elif len(listed.read_back) > _MOST_FILES:
            newer = f"SELECT _id FROM {scan(paths_of(self.folder, listed.read_back))}"
            listed.read_back = self._write(f"FROM ({rows}) WHERE _id IN ({newer})")
            self._list_superseded(listed)

    def _list_superseded(self, listed: Manifest) -> None:
        """Leaving rows out by their numbers spares every query from reading and comparing the ids."""
        newer = [*listed.read_back, *(listed.merged if listed.staged else ())]
        if not newer:
            listed.superseded = None
            return
        loose = [*listed.staged, *listed.read_back] if listed.merged else newer
        repeated = f"SELECT _id FROM {scan(paths_of(self.folder, loose))}"
        rows = f"""
            SELECT _row FROM ({numbered_rows(paths_of(self.folder, listed.names))}) WHERE _id IN ({repeated})
            QUALIFY _row < max(_row) OVER (PARTITION BY _id)
        """
        listed.superseded = next(iter(files.write_query(self.folder, self.connection, rows, in_one_file=True)), None)

    def _write(self, query: str) -> dict[str, int]:
        return files.write_query(self.folder, self.connection, query)


def _divided(entries: list[Json], posts: int) -> tuple[list[Json], list[str]]:
    """The entries whose posts are to be read back whole, and the fields that are to be read back from every post.

    A few fields of every post are quicker to read than the whole of many posts.
    """
    of_fields = [entry for entry in entries if "fields" in entry]
    if _posts_named(of_fields, posts) < _MANY * posts:
        return entries, []
    fields = sorted({name for entry in of_fields for name in entry["fields"]})
    return [entry for entry in entries if "fields" not in entry], fields


def _posts_named(entries: list[Json], posts: int) -> int:
    """An entry without ids stands for all the posts."""
    return sum(entry.get("rows", posts) for entry in entries)


def _by_id(ids: Iterable[str]) -> Iterator[Json]:
    return ({"_id": {"$in": some}} for some in chunks(ids))
