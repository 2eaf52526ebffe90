"""Posts by id."""

import sqlite3
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import xxhash

from archiver.collecting.run import Run
from archiver.collecting.scratch import scratch_table
from archiver.collecting.x.api import DEFAULT_MAX_POSTS, Api, charge
from archiver.collecting.x.id_file import read_ids
from archiver.environment import Environment
from archiver.errors import ArchiveError, UsageError
from archiver.formats.dialects import notices

_PER_REQUEST = 100
_PER_LOOK = 2000  # ids that the database is asked about at once


class Hydrate:
    max_posts = DEFAULT_MAX_POSTS

    def __init__(self, env: Environment, *files: str, refresh: bool = False, column: str | int | None = None) -> None:
        if not files:
            raise UsageError("Name a file of post ids, as in: archive collect hydrate ids.txt")
        if absent := [file for file in files if file != "-" and not Path(file).expanduser().exists()]:
            raise UsageError(f"There is no file {absent[0]}. Name one that holds post ids, or - for standard input.")
        self._files, self._refresh, self._column = files, refresh, None if column is None else str(column)
        self._api = Api(env)

    def collect(self, run: Run) -> None:
        """The whole list is checked before anything is paid for. The cursor counts the ids that are dealt with."""
        with scratch_table("ids (id text unique)") as table:
            digest = xxhash.xxh3_128()
            for file in self._files:
                table.executemany("insert or ignore into ids values (?)", zip(read_ids(file, self._column)))
            for (post_id,) in table.execute("select id from ids order by rowid"):
                digest.update(f"{post_id}\n".encode())
            (total,) = table.execute("select count(*) from ids").fetchone()
            with run.resuming({"ids": digest.hexdigest(), "refresh": self._refresh}) as (recorder, cursor):
                done = cursor.get("done", 0)
                if self._refresh and done == total:
                    done = 0
                run.collected.skipped = done
                wanted = self._wanted(run, table, done)
                while batch := dict(islice(wanted, max(1, min(_PER_REQUEST, run.left)))):
                    run.wait(0)
                    content = self._fetch(run, list(batch.values()))
                    done = max(batch)
                    recorder.add([content], {"done": done})
                    recorder.flush()
                if done != total:
                    recorder.add([], {"done": total})

    def _wanted(self, run: Run, table: sqlite3.Connection, done: int) -> Iterator[tuple[int, str]]:
        rows = table.execute("select rowid, id from ids where rowid > ? order by rowid", (done,))
        while chunk := rows.fetchmany(_PER_LOOK):
            needless = run.needless([post_id for _, post_id in chunk], self._refresh)
            for number, post_id in chunk:
                if post_id in needless:
                    run.collected.skipped += 1
                else:
                    yield number, post_id

    def _fetch(self, run: Run, ids: list[str]) -> bytes:
        page = self._api.posts(run, "/2/tweets", {"ids": ",".join(ids)})
        missing = len(notices.errors(page.body, None))
        if not page.posts and not missing:
            raise ArchiveError(f"X returned no posts: {self._api.explain(page.body)}. Run the command again.")
        charge(run, page.body, posts=len(page.posts))
        run.collected.missing += missing
        return page.content
