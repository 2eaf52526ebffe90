"""Bluesky's public API, which takes no login."""

import re
from typing import NamedTuple

import requests

from archiver.collecting import transport
from archiver.collecting.retrying import NotFound, Outage, Refused, with_retries
from archiver.collecting.run import Run
from archiver.environment import Environment, address, without
from archiver.formats.dialects.values import as_object, as_text
from archiver.post import Json

_ACCOUNT = re.compile(
    r"(?:@|at://|(?:https?://)?bsky\.app/profile/)?(did:\w+:[\w.:%-]+|(?!bsky\.app/)[\w-]+(?:\.[\w-]+)+)/?(?:\?.*)?"
)


def account_in(given: str) -> str:
    """The handle or DID in a handle, a DID or a link to a profile; "" if it is none of them."""
    if not (match := _ACCOUNT.fullmatch(given)):
        return ""
    return match[1] if match[1].startswith("did:") else match[1].lower()


class Answer(NamedTuple):
    content: bytes
    body: Json


class Api:
    def __init__(self, env: Environment) -> None:
        self._url = address(env.get("BLUESKY_API_URL", "public.api.bsky.app"), "BLUESKY_API_URL")

    def did_of(self, run: Run, account: str) -> str:
        if account.startswith("did:"):
            return account
        try:
            return as_text(self.call(run, "com.atproto.identity.resolveHandle", {"handle": account}, "did").body["did"])
        except NotFound:
            raise NotFound(f"Bluesky has no account {account}. Check the handle, or give its did: instead.") from None

    def call(self, run: Run, method: str, parameters: Json, key: str) -> Answer:
        """Ask for one of the API's methods. An answer that lacks `key` counts as a failure, and is asked for again."""

        def once() -> Answer:
            with transport.HttpSession() as session:
                response = session.get(f"{self._url}/xrpc/{method}", params=parameters)
            transport.raise_if_transient(response)
            body = as_object(transport.body_of(response))
            if response.status_code != 200:
                raise self._refusal(response, body, next(iter(parameters.values())))
            if key not in body:
                raise Outage("its answer was cut short, or not the API's")
            return Answer(response.content, body)

        return with_retries(run, "Bluesky", once)

    def _refusal(self, response: requests.Response, body: Json, subject: str) -> Refused:
        """The API answers 400 for whatever it cannot find: a handle, an account, a post."""
        said = without((), as_text(body.get("message") or body.get("error")) or response.reason)
        if response.status_code == 400 and "error" in body:
            return NotFound(f"Bluesky will not give {subject}: {said}.")
        return Refused(f"{self._url} answered HTTP {response.status_code}: {said}. Check BLUESKY_API_URL.")
