"""Mastodon's posts with a hashtag, as one server sees them: its timeline, and its stream."""

import re
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import msgspec
import requests
from sseclient import SSEClient

from archiver.collecting import transport
from archiver.collecting.retrying import keep_connected, patiently
from archiver.collecting.run import Ended, Run
from archiver.collecting.scratch import scratch_table
from archiver.environment import Environment, address, secret, without
from archiver.errors import ArchiveError, DamageError, UsageError
from archiver.formats.dialects.values import as_text, dig, objects
from archiver.post import Json
from archiver.raw.recorder import Recorder, messages_in, now_ms

DEFAULT_SERVER = "https://mastodon.social"
STALL_SECONDS = 60.0  # a server sends a comment about every 15

_PAGE = 40
_TIMELINE_POSTS = 1000  # a hashtag's history has no end that is near
_TOKEN = "MASTODON_ACCESS_TOKEN"


class _Names(msgspec.Struct):
    """All that is needed of a status here. The rest is skipped, which is faster than parsing it."""

    id: str
    uri: str


_read_names: Callable[[bytes], _Names | list[_Names]] = msgspec.json.Decoder(_Names | list[_Names]).decode


class Mastodon:
    def __init__(self, env: Environment, *hashtags: str, server: str = "", stream: bool = False) -> None:
        self._tags = list(dict.fromkeys(tag.removeprefix("#").lower() for tag in hashtags))
        if not self._tags or not all(re.fullmatch(r"[^\s#/?@,.]+", tag) for tag in self._tags):
            raise UsageError("Give one or more hashtags, each a single word, as in: archive collect mastodon rain")
        home = address(env["MASTODON_URL"], "MASTODON_URL") if "MASTODON_URL" in env else ""
        url = address(server, "--server") if server else home
        # A token is for one server, and goes to no other.
        self._server = _Server(url or DEFAULT_SERVER, secret(env, _TOKEN) if url and home in ("", url) else "")
        self._is_stream, self.max_posts = stream, 0 if stream else _TIMELINE_POSTS

    def collect(self, run: Run) -> None:
        if not self._is_stream:
            for number, tag in enumerate(self._tags):
                allowance = run.collected.posts + run.left // (len(self._tags) - number)
                with run.resuming({"server": self._server.url, "hashtag": tag}) as (recorder, cursor):
                    _Hashtag(self._server, tag, run, recorder, cursor).read_timeline(allowance)
            return
        url = self._server.streaming_url(run)
        with ThreadPoolExecutor(len(self._tags)) as pool:
            try:
                for streamed in [pool.submit(self._stream, run, url, tag) for tag in self._tags]:
                    streamed.result()
            finally:
                run.halt()

    def _stream(self, run: Run, url: str, tag: str) -> None:
        try:
            with (
                suppress(Ended),
                run.resuming({"server": self._server.url, "hashtag": tag}) as (recorder, cursor),
                scratch_table("uris (id text primary key, uri text) without rowid") as uris,
            ):
                hashtag = _Hashtag(self._server, tag, run, recorder, cursor)
                keep_connected(run, self._server.url, lambda connected: hashtag.listen(url, _Uris(uris), connected))
        finally:
            run.halt()


class _Refused(ArchiveError):
    """The server will not answer this request."""


@dataclass
class _Server:
    url: str
    token: str = field(repr=False)

    def get(self, url: str, **options: Any) -> requests.Response:
        with transport.Session(self.token) as session:
            response = session.get(url, **options)
        transport.raise_if_passing(response)
        if response.status_code == 200:
            return response
        said = without([self.token], as_text(dig(transport.body_of(response), "error")) or response.reason)
        step = "Check the server's address."
        if response.status_code in (401, 403, 422):
            step = f"Set MASTODON_URL to the server, and {_TOKEN} to a token from its Development settings."
            step += " Without --stream, most servers need no token." * ("stream" in options)
        raise _Refused(f"{self.url} answered HTTP {response.status_code}: {said}. {step}")

    def fetch(self, run: Run, route: str, parameters: Json) -> requests.Response:
        return patiently(run, self.url, lambda: self.get(self.url + route, params=parameters))

    def streaming_url(self, run: Run) -> str:
        """Streams may be served from another host, which the server names."""
        named = ""
        with suppress(_Refused):
            about = transport.body_of(self.fetch(run, "/api/v2/instance", {}))
            named = re.sub("^ws", "http", as_text(dig(about, "configuration", "urls", "streaming")))
        is_as_safe = named.startswith(("https:", self.url.partition("/")[0]))
        return f"{named.rstrip('/') if is_as_safe else self.url}/api/v1/streaming/hashtag"


@dataclass
class _Hashtag:
    """The cursor holds the `newest` id with nothing missed below it, the `oldest` that is read, and `heard`."""

    server: _Server
    tag: str
    run: Run
    recorder: Recorder
    cursor: Json

    def read_timeline(self, allowance: int) -> None:
        """What is new, and then what is older than the earlier runs got to."""
        is_whole = "newest" not in self.cursor or self._page_through("min_id", allowance)
        if not (is_whole and (self.cursor.get("at_end") or self._page_through("max_id", allowance))):
            self.run.collected.more = True

    def listen(self, url: str, uris: "_Uris", connected: Callable[[], str]) -> None:
        options = {"params": {"tag": self.tag}, "stream": True, "timeout": (transport.TIMEOUT[0], STALL_SECONDS)}
        with self.server.get(url, **options) as response, transport.streaming(self.run, response) as chunks:
            self._catch_up(connected())
            # Latin-1 maps each byte to a character and back, so the bytes stay exact.
            for event in SSEClient(chunks, char_enc="latin-1").events():
                if self.run.ended:
                    break
                data = event.data.encode("latin-1")
                if event.event == "delete":
                    uri = uris.find(data.decode(errors="replace").strip('" '), self.run, self.recorder)
                    self._keep([], {}, [{"kind": "delete", "post_id": uri, "at": now_ms()}] if uri else [])
                elif event.event in ("update", "status.update"):
                    ids = uris.remember(data)
                    # A post from another server can arrive late with an old id, so only the newer end moves.
                    is_newest = (
                        ids and event.event == "update" and _order(ids[0]) > _order(self.cursor.get("newest", ""))
                    )
                    moved = {"newest": ids[0], "oldest": self.cursor.get("oldest", ids[0])} if is_newest else {}
                    self._keep([data], moved)
                    self.run.count(len(ids))

    def _catch_up(self, cause: str) -> None:
        """A stream replays nothing, so what it missed is read from the timeline while it waits."""
        with suppress(ArchiveError):
            if "newest" in self.cursor and self._page_through("min_id", self.run.collected.posts + self.run.left):
                self._keep([], {})
                return
        if self.run.ended:
            raise Ended
        since = self.cursor.get("heard")
        self._keep([], {}, [self.run.gap(since, now_ms(), f"mastodon #{self.tag}: {cause}")] if since else [])

    def _page_through(self, bound: str, allowance: int) -> bool:
        """Forwards from the newest post or backwards from the oldest. Returns whether it got to the end."""
        while (left := allowance - self.run.collected.posts) > 0 and not self.run.ended:
            place = self.cursor.get("newest" if bound == "min_id" else "oldest")
            parameters = {"limit": min(_PAGE, left), bound: place}
            response = self.server.fetch(self.run, f"/api/v1/timelines/tag/{quote(self.tag)}", parameters)
            if type(body := transport.body_of(response)) is not list:
                raise _Refused(f"{self.server.url} did not answer as a Mastodon server does. Check its address.")
            moved = self._reaching([as_text(status.get("id")) for status in objects(body)])
            if moved.items() <= self.cursor.items():
                if bound == "max_id" and place:
                    self._keep([], {"at_end": True})
                return True
            self._keep([response.content], moved)
            self.recorder.flush()
            self.run.count(len(body))
        return False

    def _reaching(self, ids: list[str]) -> Json:
        """The cursor's ends once these ids are held."""
        known = sorted(filter(None, [*ids, self.cursor.get("newest"), self.cursor.get("oldest")]), key=_order)
        return {"oldest": known[0], "newest": known[-1]} if known else {}

    def _keep(self, messages: list[bytes], moved: Json, notices: list[Json] | None = None) -> None:
        self.cursor = {**self.cursor, **moved, "heard": now_ms()}
        self.recorder.add(messages, self.cursor, notices or ())


def _order(status_id: str) -> tuple[int, str]:
    """Ids are text, in which the longer is the later."""
    return len(status_id), status_id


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
        """The URI, or "" if no run on this hashtag has stored the post. raw/ is read only if need be."""
        found = self.table.execute("select uri from uris where id = ?", (status_id,)).fetchone()
        if found or self.has_read_raw:
            return str(found[0]) if found else ""
        recorder.flush()
        for segment in recorder.segments():
            with suppress(DamageError):
                for note, data in run.raw.content(segment):
                    for message in messages_in(data, note):
                        self.remember(message)
        self.has_read_raw = True
        return self.find(status_id, run, recorder)
