"""Posts by id."""

import sqlite3
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import xxhash

from archiver.collecting.run import Run
from archiver.collecting.scratch import scratch_table
from archiver.collecting.x.api import Api, Page, Rejected, kinds_of
from archiver.collecting.x.prices import DEFAULT_MAX_POSTS, charge
from archiver.environment import Environment
from archiver.errors import ArchiveError, UsageError
from archiver.formats.dialects import notices
from archiver.formats.dialects.values import as_id, objects
from archiver.post import Json
from archiver.query.lists import read_ids
from archiver.raw.recorder import now_ms

_PER_REQUEST = 100
_PER_QUERY = 2000  # ids that the database is asked about at once
_GONE = {"resource-not-found", "resource-unavailable", "not-authorized-for-resource"}


class HydrateCollector:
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
        run.require_room(1)
        with scratch_table("ids (id text unique)") as table:
            digest = xxhash.xxh3_128()
            for file in self._files:
                table.executemany("insert or ignore into ids values (?)", zip(self._ids_in(file)))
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
                    messages, missing = self._fetch(run, list(batch.values()))
                    done = max(batch)
                    recorder.add(messages, {"done": done}, missing)
                    recorder.flush()
                if done != total:
                    recorder.add([], {"done": total})

    def _ids_in(self, file: str) -> Iterator[str]:
        for post_id in read_ids(file, self._column):
            if not post_id.isdecimal():
                raise UsageError(
                    f"{file} names {post_id}, which is not on X. Remove it, and fetch it with `archive collect thread`."
                )
            if int(post_id) >= 1 << 63:  # X would refuse the whole batch, on every run
                raise UsageError(f"{file} holds {post_id}, which is too long to be a post's id. Mend or remove it.")
            yield post_id

    def _wanted(self, run: Run, table: sqlite3.Connection, done: int) -> Iterator[tuple[int, str]]:
        rows = table.execute("select rowid, id from ids where rowid > ? order by rowid", (done,))
        while chunk := rows.fetchmany(_PER_QUERY):
            skipped = run.ids_to_skip([post_id for _, post_id in chunk], self._refresh)
            for number, post_id in chunk:
                if post_id in skipped:
                    run.collected.skipped += 1
                else:
                    yield number, post_id

    def _fetch(self, run: Run, ids: list[str]) -> tuple[list[bytes], list[Json]]:
        """The page, and a notice for each post that is missing without the page saying so."""
        try:
            page = self._api.posts(run, "/2/tweets", {"ids": ",".join(ids)})
        except Rejected as refusal:
            if not kinds_of(refusal.problem) & _GONE:
                raise
            page = Page(b"", {})
        if page.body and not page.posts and not kinds_of(page.body) & _GONE:
            raise ArchiveError(f"X returned no posts: {self._api.explain(page.body)}. Run the command again.")
        charge(run, page.body, posts=len(page.posts))
        returned = {as_id(post.get("id")) for post in page.posts}
        named = {notices.missing_post(problem) for problem in objects(page.body.get("errors")) or [page.body]}
        missing = [post_id for post_id in ids if post_id not in returned]
        run.collected.missing += len(missing)
        unnamed = [{"kind": "missing", "post_id": each, "at": now_ms()} for each in missing if each not in named]
        return [page.content] if page.content else [], unnamed
