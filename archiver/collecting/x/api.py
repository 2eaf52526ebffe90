"""Requests to X through tweepy, which signs and sends them. Time-outs, retries and refusals are handled here."""

import logging
import re
from typing import Any, NamedTuple

import requests
import tweepy

from archiver.collecting import transport
from archiver.collecting.retrying import Outage, with_retries
from archiver.collecting.run import Run
from archiver.collecting.x.fields import Fields, complaint
from archiver.environment import Environment, address, secret, without
from archiver.errors import ArchiveError
from archiver.formats.dialects.values import as_object, as_text, objects
from archiver.post import Json

_OAUTH = ("X_API_KEY", "X_API_SECRET", "X_ACCESS_TOKEN", "X_ACCESS_TOKEN_SECRET")
_TWEEPY_HOST = "https://api.twitter.com"
_NEXT_STEPS = {
    401: "Check X_BEARER_TOKEN, or the four OAuth values.",
    402: "Add credits in X's developer console, then run the command again to carry on.",
    403: "Check in X's developer console that the app may use this endpoint.",
    429: "Raise the cap in X's developer console or wait for the next month, then run the command again to carry on.",
}


class Page(NamedTuple):
    content: bytes
    body: Json

    @property
    def posts(self) -> list[Json]:
        return objects(self.body.get("data"))


class Rejected(ArchiveError):
    """X will not answer this request, though it may answer others."""

    def __init__(self, said: str, problem: Json, status: int = 200) -> None:
        super().__init__(f"X refused the request: {said}.")
        self.said, self.problem, self.is_invalid = said, problem, status == 400

    def is_about(self, *parameters: str) -> bool:
        """Whether X names one of these, other than in a list of what it would allow. It need not name any."""
        words = re.findall(r"[\w.]*\w", re.sub(r"is not one of \[.*?\]", "", complaint(self.problem)))
        return not set(words).isdisjoint(parameters)


class _XSession(transport.HttpSession):
    """Changes tweepy's fixed host before a request is signed, since an OAuth signature covers the host."""

    def __init__(self, host: str, token: str) -> None:
        super().__init__(token)
        self._host = host

    def request(self, method: str, url: str, **options: Any) -> requests.Response:  # type: ignore[override]
        return super().request(method, self._host + url.removeprefix(_TWEEPY_HOST), **options)


class Api:
    def __init__(self, env: Environment, *, needs_bearer: str = "") -> None:
        """`needs_bearer` names the endpoint if X allows no user's login there."""
        bearer, oauth = secret(env, "X_BEARER_TOKEN"), [secret(env, name) for name in _OAUTH]
        if not bearer and (needs_bearer or not all(oauth)):
            lacking = ", ".join(name for name, value in zip(_OAUTH, oauth, strict=True) if not value)
            other = f"{needs_bearer} takes no other login." if needs_bearer else f"For OAuth 1.0a, set {lacking}."
            raise ArchiveError(f"X needs credentials. Set X_BEARER_TOKEN in the environment or in a .env file. {other}")
        for name in ("tweepy.client", "oauthlib", "requests_oauthlib"):  # their debug lines hold the credentials
            logging.getLogger(name).setLevel(logging.INFO)
        self.fields = Fields(env.get("X_API_VOCABULARY", "tweet"))
        self.session = _XSession(address(env.get("X_API_URL", "api.x.com"), "X_API_URL"), bearer)
        self._secrets, self._as_user = [bearer, *oauth], not bearer
        self._client = tweepy.Client(bearer, *oauth)
        self._client.session = self.session

    def posts(self, run: Run, route: str, parameters: Json) -> Page:
        """A page of posts with every field that X will give."""
        while True:
            try:
                return self.call(run, "GET", route, parameters | self.fields.parameters(run.has_cost_limit))
            except Rejected as refusal:
                if not self.fields.adapt(refusal.problem):
                    raise

    def call(self, run: Run, method: str, route: str, parameters: Json | None = None, json: Json | None = None) -> Page:
        def once() -> Page:
            try:
                response = self._client.request(method, route, parameters, json, user_auth=self._as_user)
            except tweepy.HTTPException as error:
                raise self.refusal(error.response) from None
            except (AttributeError, TypeError, ValueError):  # tweepy could not read an error's body or headers
                raise Outage("an error in no known form") from None
            body = transport.body_of(response)
            if type(body) is not dict or not body.keys() & {"data", "meta", "errors", "title"}:
                raise Outage("its answer was cut short, or not the API's")
            return Page(response.content, body)

        return with_retries(run, "X", once)

    def refusal(self, response: requests.Response) -> ArchiveError:
        """The error for an answer that is no success. Raises Outage if waiting may help."""
        problem, status = as_object(transport.body_of(response)), response.status_code
        if not is_out_of_funds(problem):
            transport.raise_if_transient(response)
        said = self.explain(problem) or response.reason
        if status in _NEXT_STEPS:
            return ArchiveError(f"X answered HTTP {status}: {said}. {_NEXT_STEPS[status]}")
        return Rejected(said if status == 400 else f"{said} (HTTP {status})", problem, status)

    def explain(self, problem: Json) -> str:
        """X's own words for what is wrong."""
        parts = [
            as_text(each.get("message"))
            or ": ".join(dict.fromkeys(str(each[key]) for key in ("title", "detail", "details") if each.get(key)))
            for each in objects(problem.get("errors")) or [problem]
        ]
        return without(self._secrets, "; ".join(parts))


def is_out_of_funds(problem: Json) -> bool:
    """A usage cap comes with the same status as a rate limit, but waiting does not lift it."""
    return bool(kinds_of(problem) & {"usage-capped", "credits", "credits-depleted"})


def kinds_of(problem: Json) -> set[str]:
    """The last part of each `type`, whose host differs between X's vocabularies."""
    return {as_text(each.get("type")).rpartition("/")[2] for each in (problem, *objects(problem.get("errors")))} - {""}
