"""Bluesky's posts as they are made, from a Jetstream server in either of its formats."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from urllib.parse import urlencode, urlsplit

import orjson
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from archiver.collecting import transport
from archiver.collecting.retrying import Outage, keep_connected, patiently
from archiver.collecting.run import Run
from archiver.environment import Environment, address, without
from archiver.errors import ArchiveError, UsageError
from archiver.formats.containers.record import MAX_BYTES
from archiver.formats.dialects.bluesky import POSTS
from archiver.formats.dialects.values import as_object, as_text, dig, texts
from archiver.post import Json
from archiver.raw.recorder import Recorder, now_ms

DEFAULT_URL = "wss://jetstream2.us-east.bsky.network/subscribe"
STALL_SECONDS = 30.0

_KEPT_MS = 36 * 3_600_000  # how far back a server replays
_NEVER_SILENT_MS = 60_000  # the whole network has no minute without a post
_UNSPACED = "\u0e00"  # from Thai on, most scripts put no spaces between words
_ACCOUNT = re.compile(r"(?:@|https://bsky\.app/profile/)?(did:\w+:[\w.:%-]+|[\w-]+(?:\.[\w-]+)+)/?")


class Bluesky:
    max_posts = 0

    def __init__(
        self, env: Environment, *keywords: str, lang: str | list[str] = "", account: str | list[str] = "",
        url: str = "",
    ) -> None:  # fmt: skip
        self._url = address(url or env.get("BLUESKY_JETSTREAM_URL", DEFAULT_URL), "Jetstream's URL", "wss")
        self._url += "" if urlsplit(self._url).path else "/subscribe"
        self._api = address(env.get("BLUESKY_API_URL", "public.api.bsky.app"), "BLUESKY_API_URL")
        self._keywords = sorted({keyword.casefold() for keyword in keywords})
        self._pattern = re.compile("|".join(map(_whole_word, self._keywords)))
        self._languages = set(map(_language, _listed(lang)))
        self._accounts = list(map(_account, _listed(account)))
        self._dids: list[str] = []
        self._cursor: Json = {}

    def collect(self, run: Run) -> None:
        self._dids = sorted({self._did(run, account) for account in self._accounts})
        # The cursor is a time, which any server understands, so the server is no part of the subject.
        origin = {"keywords": self._keywords, "languages": sorted(self._languages), "accounts": self._dids}
        with run.resuming(origin) as (recorder, self._cursor):
            keep_connected(run, "Bluesky", lambda connected: self._listen(run, recorder, connected))

    def _did(self, run: Run, account: str) -> str:
        def look_up() -> str:
            with transport.Session() as session:
                route = f"{self._api}/xrpc/com.atproto.identity.resolveHandle"
                response = session.get(route, params={"handle": account})
            transport.raise_if_passing(response)
            if not (did := as_text(dig(transport.body_of(response), "did"))):
                raise ArchiveError(f"Bluesky has no account {account}. Check the handle, or give its did: instead.")
            return did

        return account if account.startswith("did:") else patiently(run, "Bluesky", look_up)

    def _listen(self, run: Run, recorder: Recorder, connected: Callable[[], str]) -> None:
        names = ("collections", "dids") if "/xrpc/" in self._url else ("wantedCollections", "wantedDids")
        query = {names[0]: POSTS, names[1]: self._dids, "cursor": self._cursor.get("time_us", [])}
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
            self._keep(recorder, [], before.get("time_us", now * 1000), before.get("seq", 0))
        is_first = bool(before) and not self._dids
        for message in self._messages(run, recorder, socket):
            event = _event(message)
            if not (time_us := _time_us(event)):
                if not as_text(event.get("$type")).endswith("#info"):
                    recorder.add([message])  # in no known form, which `archive rejects` will show
                continue
            seq = event.get("seq", 0)
            if time_us == before.get("time_us") and seq <= before["seq"]:
                continue  # the event at the cursor is sent again
            if is_first and (time_us - before["time_us"]) // 1000 > _NEVER_SILENT_MS:
                self._note_gap(run, recorder, before["time_us"] // 1000, time_us // 1000)
            is_first = False
            commit = as_object(event.get("commit")) or event
            if record := as_object(commit.get("record")):
                is_wanted = commit.get("collection") == POSTS and self._matches(record)
                run.count(is_wanted)
            else:  # a deletion has no text to match, and may be of a post that any earlier run kept
                is_wanted = commit.get("collection") == POSTS or not (self._keywords or self._languages)
            self._keep(recorder, [message] if is_wanted else [], time_us, seq)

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
        return not self._keywords or bool(self._pattern.search(as_text(record.get("text")).casefold()))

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


def _time_us(event: Json) -> int:
    if type(time_us := event.get("time_us")) is int:
        return time_us
    try:
        return round(datetime.fromisoformat(event["time"]).timestamp() * 1e6)
    except (KeyError, TypeError, ValueError):
        return 0


def _whole_word(keyword: str) -> str:
    start, end = (edge.isalnum() and edge < _UNSPACED for edge in (keyword[0], keyword[-1]))
    letter = f"[^\\W{_UNSPACED}-\U0010ffff]"
    return f"(?<!{letter})" * start + re.escape(keyword).replace("\\ ", r"\s+") + f"(?!{letter})" * end


def _listed(given: str | list[str]) -> list[str]:
    return (given if isinstance(given, str) else " ".join(given)).replace(",", " ").split()


def _primary(language: str) -> str:
    return language.partition("-")[0].lower()


def _language(given: str) -> str:
    if not re.fullmatch("[a-z]{2,3}", code := _primary(given)):
        raise UsageError(f"{given!r} is not a language's code. Write it as en, de or ja.")
    return code


def _account(given: str) -> str:
    if not (match := _ACCOUNT.fullmatch(given)):
        raise UsageError(
            f"{given!r} is not a Bluesky account. Give a whole handle, such as name.bsky.social, or a did:."
        )
    return match[1]
