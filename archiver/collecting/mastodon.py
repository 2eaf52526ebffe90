"""Mastodon's posts with a hashtag, as one server sees them: its timeline, and its stream."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import quote

import msgspec
from sseclient import SSEClient

from archiver.collecting import transport
from archiver.collecting.mastodon_api import TO_LOG_IN, TOKEN, Server, Timeline, home_of, order
from archiver.collecting.retrying import Refused, keep_connected, read_each
from archiver.collecting.run import Ended, Run
from archiver.collecting.scratch import scratch_table
from archiver.environment import Environment, address, secret
from archiver.errors import ArchiveError, UsageError
from archiver.formats.dialects.values import as_object, as_text, dig
from archiver.post import Json
from archiver.raw.recorder import Recorder, now_ms

DEFAULT_SERVER = "https://mastodon.social"
STALL_SECONDS = 60.0  # a server sends a comment about every 15

_TIMELINE_POSTS = 1000  # by default, since a hashtag's history can be very long
_FEEDS = {"local": "its own posts", "remote": "other servers' posts"}


class _Names(msgspec.Struct):
    """All that is needed of a status here. The rest is skipped, which is faster than parsing it."""

    id: str
    uri: str


_read_names: Callable[[bytes], _Names | list[_Names]] = msgspec.json.Decoder(_Names | list[_Names]).decode


class MastodonCollector:
    def __init__(self, env: Environment, *hashtags: str, server: str = "", stream: bool = False) -> None:
        self._tags = list(dict.fromkeys(tag.removeprefix("#").lower() for tag in hashtags))
        if not self._tags or not all(re.fullmatch(r"[^\s#/?@,.]+", tag) for tag in self._tags):
            raise UsageError("Give one or more hashtags, each a single word, as in: archive collect mastodon rain")
        home = home_of(env)
        url = address(server, "--server") if server else home
        # A token is for one server, and goes to no other.
        self._server = Server(url or DEFAULT_SERVER, secret(env, TOKEN) if url and home in ("", url) else "")
        self._is_stream, self.max_posts = stream, 0 if stream else _TIMELINE_POSTS
        self._configuration: Json = {}

    def collect(self, run: Run) -> None:
        with suppress(Refused):  # older servers, and other software, do not say
            instance = self._server.body_of(self._server.fetch(run, "/api/v2/instance"), "configuration")
            self._configuration = as_object(instance["configuration"])
        self._check_access(run)
        if not self._is_stream:
            tags = [(self._server.url, tag) for tag in self._tags]
            read_each(run, tags, lambda tag, allowance: self._read(run, tag, allowance))
            return
        with ThreadPoolExecutor(len(self._tags)) as pool:
            try:
                for streamed in [pool.submit(self._stream, run, tag) for tag in self._tags]:
                    streamed.result()
            finally:
                run.halt()

    def _check_access(self, run: Run) -> None:
        """From Mastodon 4.5, a hashtag feed that is closed to us is not refused. It is just empty."""
        access = as_object(dig(self._configuration, "timelines_access", "hashtag_feeds"))
        closed_levels = ["disabled"] if self._server.token else ["disabled", "authenticated"]
        closed = [feed for feed in _FEEDS if access.get(feed) in closed_levels]
        step = TO_LOG_IN if "authenticated" in map(access.get, closed) else "Choose another --server."
        if len(closed) == len(_FEEDS):
            raise Refused(f"{self._server.url} has closed its hashtag feeds. {step}")
        for feed in closed:
            run.progress.say(f"{self._server.url} leaves {_FEEDS[feed]} out of its hashtag feeds. {step}")

    def _streaming_url(self) -> str:
        """Streams may be served from another host, which the server names."""
        named = re.sub("^ws", "http", as_text(dig(self._configuration, "urls", "streaming")))
        is_as_safe = named.startswith(("https:", self._server.url.partition("/")[0]))
        return f"{named.rstrip('/') if is_as_safe else self._server.url}/api/v1/streaming/hashtag"

    @contextmanager
    def _timeline(self, run: Run, tag: str) -> Iterator[Timeline]:
        with run.resuming({"server": self._server.url, "hashtag": tag}) as (recorder, cursor):
            yield Timeline(self._server, f"/api/v1/timelines/tag/{quote(tag)}", run, recorder, cursor)

    def _read(self, run: Run, tag: str, allowance: int) -> None:
        with self._timeline(run, tag) as timeline:
            timeline.read(allowance)

    def _stream(self, run: Run, tag: str) -> None:
        try:
            with (
                suppress(Ended),
                self._timeline(run, tag) as timeline,
                scratch_table("uris (id text primary key, uri text) without rowid") as uris,
            ):
                keep_connected(
                    run, self._server.url, _HashtagStream(self._streaming_url(), tag, timeline, _Uris(uris)).listen
                )
        finally:
            run.halt()


@dataclass
class _HashtagStream:
    """One hashtag's stream. It shares the timeline's cursor."""

    url: str
    tag: str
    timeline: Timeline
    uris: "_Uris"

    def listen(self, connected: Callable[[], str]) -> None:
        run = self.timeline.run
        options = {"params": {"tag": self.tag}, "stream": True, "timeout": (transport.TIMEOUT[0], STALL_SECONDS)}
        with self.timeline.server.get(self.url, **options) as response, transport.streaming(run, response) as chunks:
            self._catch_up(connected())
            # Latin-1 maps each byte to a character and back, so the bytes stay exact.
            for event in SSEClient(chunks, char_enc="latin-1").events():
                if run.ended:
                    break
                self._take(event.event, event.data.encode("latin-1"))

    def _take(self, kind: str, data: bytes) -> None:
        timeline, cursor = self.timeline, self.timeline.cursor
        if kind == "delete":
            uri = self.uris.find(data.decode(errors="replace").strip('" '), timeline.run, timeline.recorder)
            timeline.keep([], {}, [{"kind": "delete", "post_id": uri, "at": now_ms()}] if uri else [])
        elif kind in ("update", "status.update"):
            ids = self.uris.remember(data)
            # A post from another server can arrive late with an old id, so only the newer end moves.
            is_newest = ids and kind == "update" and order(ids[0]) > order(cursor.get("newest", ""))
            timeline.keep([data], {"newest": ids[0], "oldest": cursor.get("oldest", ids[0])} if is_newest else {})
            timeline.run.count(len(ids))

    def _catch_up(self, cause: str) -> None:
        """A stream replays nothing. So the posts that it missed are read from the timeline, or recorded as a gap."""
        timeline, run = self.timeline, self.timeline.run
        with suppress(ArchiveError):
            if "newest" in timeline.cursor and timeline.page_through("min_id", run.collected.posts + run.left):
                timeline.keep([], {})
                return
        if run.ended:
            raise Ended
        since = timeline.cursor.get("heard")
        timeline.keep([], {}, [run.gap(since, now_ms(), f"mastodon #{self.tag}: {cause}")] if since else [])


@dataclass
class _Uris:
    """A deletion names a post by the server's own id, and the archive knows posts by URI."""

    table: sqlite3.Connection
    has_read_raw: bool = False

    def remember(self, message: bytes) -> list[str]:
        """Note a status or a page of them. Returns their ids."""
        try:
            value = _read_names(message)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return []
        statuses = value if isinstance(value, list) else [value]
        self.table.executemany("insert or ignore into uris values (?, ?)", map(msgspec.structs.astuple, statuses))
        return [status.id for status in statuses]

    def find(self, status_id: str, run: Run, recorder: Recorder) -> str:
        """The URI, or "" if no run on this hashtag has stored the post. raw/ is read only when needed."""
        found = self.table.execute("select uri from uris where id = ?", (status_id,)).fetchone()
        if found or self.has_read_raw:
            return str(found[0]) if found else ""
        recorder.flush()
        for message in run.stored_messages(recorder):
            self.remember(message)
        self.has_read_raw = True
        return self.find(status_id, run, recorder)
