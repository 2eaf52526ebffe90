"""Requests to a Mastodon server, and reading a list of its posts over several runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import requests

from archiver.collecting import transport
from archiver.collecting.retrying import NotFound, Refused, with_retries
from archiver.collecting.run import Run
from archiver.environment import Environment, address, secret, without
from archiver.formats.dialects.values import as_text, dig, objects
from archiver.post import Json
from archiver.raw.recorder import Recorder, now_ms

TOKEN = "MASTODON_ACCESS_TOKEN"
TO_LOG_IN = f"Set MASTODON_URL to the server, and {TOKEN} to a token from its Development settings."

_PAGE = 40


def home_of(env: Environment) -> str:
    """The user's own server, or ""."""
    return address(env["MASTODON_URL"], "MASTODON_URL") if "MASTODON_URL" in env else ""


def token_for(env: Environment, url: str) -> str:
    """The token, if this is known to be the server that it is for."""
    return secret(env, TOKEN) if url == home_of(env) else ""


@dataclass
class Server:
    url: str
    token: str = field(default="", repr=False)
    if_closed: str = TO_LOG_IN  # what to do if the server wants a login

    def get(self, url: str, **options: Any) -> requests.Response:
        with transport.HttpSession(self.token) as session:
            response = session.get(url, **options)
        transport.raise_if_transient(response)
        status = response.status_code
        if status == 200:
            return response
        said = without([self.token], as_text(dig(transport.body_of(response), "error")) or response.reason)
        step = "Check the server's address."
        if status in (401, 403, 422):
            step = self.if_closed
            if "stream" in options:
                step += " Without --stream, most servers need no token."
        raise (NotFound if status in (404, 410) else Refused)(f"{self.url} answered HTTP {status}: {said}. {step}")

    def fetch(self, run: Run, route: str, parameters: Json | None = None) -> requests.Response:
        return with_retries(run, self.url, lambda: self.get(self.url + route, params=parameters))

    def body_of(self, response: requests.Response, *keys: str) -> Any:
        """The answer's JSON, which must be an object with these keys or, if there are none, a list."""
        body = transport.body_of(response)
        if type(body) is not (dict if keys else list) or not all(key in body for key in keys):
            raise Refused(f"{self.url} did not answer as a Mastodon server does. Check its address.")
        return body


def public_server(url: str) -> Server:
    """With a login, a server would also give the posts that are only for followers, and direct messages."""
    return Server(url, if_closed="Only posts that can be read without a login are collected.")


@dataclass
class Timeline:
    """A list of posts on a server, such as a hashtag's or an account's.

    Every post between the cursor's `oldest` and `newest` ids has been read. `at_end` says that there is none older, and
    `heard` is when the server last answered.
    """

    server: Server
    route: str
    run: Run
    recorder: Recorder
    cursor: Json

    def read(self, allowance: int) -> None:
        """Read the new posts, and then go further back than the earlier runs did."""
        is_whole = "newest" not in self.cursor or self.page_through("min_id", allowance)
        if not (is_whole and (self.cursor.get("at_end") or self.page_through("max_id", allowance))):
            self.run.collected.more = True

    def page_through(self, bound: str, allowance: int) -> bool:
        """Forwards from the newest post or backwards from the oldest. Returns whether it got to the end."""
        while (left := allowance - self.run.collected.posts) > 0 and not self.run.ended:
            place = self.cursor.get("newest" if bound == "min_id" else "oldest")
            response = self.server.fetch(self.run, self.route, {"limit": min(_PAGE, left), bound: place})
            statuses = objects(self.server.body_of(response))
            moved = self._ends_with([as_text(status.get("id")) for status in statuses])
            if moved.items() <= self.cursor.items():
                if bound == "max_id" and place:
                    self.keep([], {"at_end": True})
                return True
            self.keep([response.content], moved)
            self.recorder.flush()
            self.run.count(len(statuses))
        return False

    def keep(self, messages: list[bytes], moved: Json, notices: Sequence[Json] = ()) -> None:
        self.cursor = {**self.cursor, **moved, "heard": now_ms()}
        self.recorder.add(messages, self.cursor, notices)

    def _ends_with(self, ids: list[str]) -> Json:
        """The cursor's ends once these ids are held."""
        known = sorted(filter(None, [*ids, self.cursor.get("newest"), self.cursor.get("oldest")]), key=order)
        return {"oldest": known[0], "newest": known[-1]} if known else {}


def order(status_id: str) -> tuple[int, str]:
    """A key that sorts ids by time. They are text, and a longer one is later."""
    return len(status_id), status_id
