"""Bluesky's posts as they are made, from a Jetstream server in either of its formats."""

import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime
from urllib.parse import urlencode, urlsplit

import orjson
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from archiver.collecting import transport
from archiver.collecting.bluesky_api import Api, account_in
from archiver.collecting.retrying import Outage, keep_connected
from archiver.collecting.run import Run
from archiver.collecting.scratch import scratch_table
from archiver.environment import Environment, address, without
from archiver.errors import ArchiveError, UsageError
from archiver.formats.containers.record import MAX_BYTES
from archiver.formats.dialects.bluesky import POSTS, REPOSTS, account_notice
from archiver.formats.dialects.values import as_count, as_object, as_text, dig, texts
from archiver.post import Json
from archiver.raw.recorder import Recorder, now_ms

DEFAULT_URL = "wss://jetstream2.us-east.bsky.network/subscribe"
STALL_SECONDS = 30.0

_KEPT_MS = 36 * 3_600_000  # how far back a server replays
_NEVER_SILENT_MS = 60_000  # the whole network has no minute without a post
_UNSPACED = "\u0e00"  # from Thai on, most scripts put no spaces between words
_REPOSTED_MS = 7 * 86_400_000  # how far back a run looks for the posts that earlier runs kept
_IS_KEPT = "select 1 from posts where uri = ?"


class BlueskyCollector:
    """The cursor holds the last event's `time_us` and `seq`, and when the server was last `heard`.

    With --account, the first event may take days to come. Until then `time_us` is from our own clock, and `seq` is -1.
    """

    max_posts = 0

    def __init__(
        self, env: Environment, *keywords: str, lang: str | list[str] = "", account: str | list[str] = "",
        url: str = "",
    ) -> None:  # fmt: skip
        self._url = address(url or env.get("BLUESKY_JETSTREAM_URL", DEFAULT_URL), "Jetstream's URL", "wss")
        self._url += "" if urlsplit(self._url).path else "/subscribe"
        self._api = Api(env)
        self._keywords = sorted({_folded(keyword) for keyword in keywords})
        self._pattern = re.compile("|".join(map(_whole_word, self._keywords)))
        self._languages = set(map(_language, _listed(lang)))
        self._accounts = list(map(_account, _listed(account)))
        self._dids: list[str] = []
        self._cursor: Json = {}
        self._kept: sqlite3.Connection | None = None  # the URIs of the posts that matched; None if every post does

    def collect(self, run: Run) -> None:
        self._dids = sorted({self._api.did_of(run, account) for account in self._accounts})
        # The cursor is a time, which any server understands, so a run on another server can carry on from it.
        origin = {"keywords": self._keywords, "languages": sorted(self._languages), "accounts": self._dids}
        with run.resuming(origin) as (recorder, self._cursor), ExitStack() as stack:
            if self._keywords or self._languages:
                self._kept = stack.enter_context(scratch_table("posts (uri text primary key) without rowid"))
                self._recall(run, recorder)
            keep_connected(run, "Bluesky", lambda connected: self._listen(run, recorder, connected))

    def _recall(self, run: Run, recorder: Recorder) -> None:
        """Note the posts that the last runs kept, whose reposts are wanted too."""
        for message in run.stored_messages(recorder, since=self._cursor.get("heard", 0) - _REPOSTED_MS):
            if b'"text"' in message:  # most are deletions, which need not be parsed
                self._remember(_event(message))

    def _remember(self, event: Json) -> None:
        if self._kept:
            uri = f"at://{event.get('did')}/{POSTS}/{_commit(event).get('rkey')}"
            self._kept.execute("insert or ignore into posts values (?)", (uri,))

    def _listen(self, run: Run, recorder: Recorder, connected: Callable[[], str]) -> None:
        names = ("collections", "dids") if "/xrpc/" in self._url else ("wantedCollections", "wantedDids")
        query = {names[0]: [POSTS, REPOSTS], names[1]: self._dids, "cursor": self._cursor.get("time_us", [])}
        url = f"{self._url}?{urlencode(query, doseq=True)}"
        # The whole network is never silent, so it needs no pings, whose answers could wait behind a backlog.
        pings = 20 if self._dids else None
        try:
            with connect(
                url, max_size=MAX_BYTES, max_queue=1024, close_timeout=0.5, compression=None, ping_interval=pings
            ) as socket:
                connected()
                self._read(run, recorder, socket)
        except InvalidStatus as error:
            status, said = error.response.status_code, bytes(error.response.body or b"").decode(errors="replace")
            if status >= 500 or status in (408, 429):
                raise Outage(f"HTTP {status}", status) from None
            raise ArchiveError(f"{self._url} answered HTTP {status}: {without((), said)}. Check the URL.") from None
        except (WebSocketException, OSError) as error:
            if recorder.has_failed:
                raise
            raise Outage(transport.cause_of(error)) from None

    def _read(self, run: Run, recorder: Recorder, socket: ClientConnection) -> None:
        before, now = self._cursor, now_ms()
        if self._dids:  # a few accounts can be silent for days, so only the clock can show that something is lost
            if before and before["heard"] < now - _KEPT_MS:
                self._note_gap(run, recorder, before["heard"], now - _KEPT_MS)
            self._keep(recorder, [], before.get("time_us", now * 1000), before.get("seq", -1))
        is_resuming = before.get("seq", -1) >= 0
        for message in self._messages(run, recorder, socket):
            event = _event(message)
            if not (time_us := _time_us(event)):
                self._take_status_message(recorder, message, event)
                continue
            seq = max(0, as_count(event.get("seq", event.get("cursor"))))
            if is_resuming:
                if (time_us, seq) <= (before["time_us"], before["seq"]):
                    continue  # a server may start well before the time that it was asked for
                if not self._dids and (time_us - before["time_us"]) // 1000 > _NEVER_SILENT_MS:
                    self._note_gap(run, recorder, before["time_us"] // 1000, time_us // 1000)
                is_resuming = False
            self._keep(recorder, [message] if self._is_wanted(run, event) else [], time_us, seq)

    def _take_status_message(self, recorder: Recorder, message: bytes, event: Json) -> None:
        """A message with no time is about the connection."""
        kind = as_text(event.get("$type"))
        if kind == "error":
            raise Outage(without((), as_text(event.get("error"))))
        if not kind.endswith("#info"):
            recorder.add([message])  # in no known form, which `archive rejects` will show

    def _is_wanted(self, run: Run, event: Json) -> bool:
        """Also counts the event, if it is a post or a repost that is wanted."""
        commit = _commit(event)
        collection, record = commit.get("collection"), as_object(commit.get("record"))
        if collection not in (POSTS, REPOSTS):
            return not self._kept or account_notice(event) is not None
        if not record:
            return True  # a deletion has no text to match, and may be of a post that any earlier run kept
        if collection == REPOSTS:
            original = (as_text(dig(record, "subject", "uri")),)
            is_wanted = not self._kept or bool(self._kept.execute(_IS_KEPT, original).fetchone())
        elif is_wanted := self._matches(record):
            self._remember(event)
        run.count(is_wanted)
        return is_wanted

    def _messages(self, run: Run, recorder: Recorder, socket: ClientConnection) -> Iterator[bytes]:
        """With only a few accounts, silence is normal, and it is the library's pings that notice a dead server."""
        silence = 0.0
        while not run.ended:
            try:
                message = socket.recv(0.1, decode=False)
            except TimeoutError:
                silence += 0.1
                if silence > STALL_SECONDS:
                    if not self._dids:
                        raise
                    silence = 0
                    self._keep(recorder, [], self._cursor["time_us"], self._cursor["seq"])
            else:
                silence = 0
                yield message

    def _matches(self, record: Json) -> bool:
        if self._languages and self._languages.isdisjoint(map(_primary, texts(record.get("langs")))):
            return False
        return not self._keywords or bool(self._pattern.search(_folded(as_text(record.get("text")))))

    def _keep(self, recorder: Recorder, messages: list[bytes], time_us: int, seq: int) -> None:
        self._cursor = {"time_us": time_us, "seq": seq, "heard": now_ms()}
        recorder.add(messages, self._cursor)

    def _note_gap(self, run: Run, recorder: Recorder, since: int, until: int) -> None:
        recorder.add([], notices=[run.gap(since, until, "bluesky: the server does not replay that far back")])


def _event(message: bytes) -> Json:
    try:
        event = as_object(orjson.loads(message))
    except orjson.JSONDecodeError:
        return {}
    return as_object(event.get("payload")) or event


def _commit(event: Json) -> Json:
    """The newer format has a commit's fields in the event itself."""
    return as_object(event.get("commit")) or event


def _time_us(event: Json) -> int:
    if type(time_us := event.get("time_us")) is int:
        return time_us
    try:
        return round(datetime.fromisoformat(event.get("witnessedAt") or event["time"]).timestamp() * 1e6)
    except (KeyError, TypeError, ValueError):
        return 0


def _folded(text: str) -> str:
    """An accent can be written with its letter or after it, and both must match."""
    return unicodedata.normalize("NFC", text.casefold())


def _whole_word(keyword: str) -> str:
    """A pattern for the keyword with no letter next to it, unless its script is written without spaces."""
    letter, pattern = f"[^\\W{_UNSPACED}-\U0010ffff]", re.escape(keyword).replace("\\ ", r"\s+")
    if keyword[0].isalnum() and keyword[0] < _UNSPACED:
        pattern = f"(?<!{letter}){pattern}"
    if keyword[-1].isalnum() and keyword[-1] < _UNSPACED:
        pattern = f"{pattern}(?!{letter})"
    return pattern


def _listed(given: str | list[str]) -> list[str]:
    return (given if isinstance(given, str) else " ".join(given)).replace(",", " ").split()


def _primary(language: str) -> str:
    return language.partition("-")[0].lower()


def _language(given: str) -> str:
    if not re.fullmatch("[a-z]{2,3}", code := _primary(given)):
        raise UsageError(f"{given!r} is not a language's code. Write it as en, de or ja.")
    return code


def _account(given: str) -> str:
    if not (account := account_in(given)):
        raise UsageError(
            f"{given!r} is not a Bluesky account. Give a whole handle, such as name.bsky.social, or a did:."
        )
    return account
