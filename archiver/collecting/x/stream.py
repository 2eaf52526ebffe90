"""X's filtered stream.

tweepy's streaming client reconnects for ever on a refused login and hides a full disk, so the connection is ours.
"""

from collections.abc import Callable
from contextlib import suppress

import msgspec
import orjson
import requests

from archiver.collecting import transport
from archiver.collecting.lines import Lines
from archiver.collecting.retrying import Outage, keep_connected
from archiver.collecting.run import Run
from archiver.collecting.x.api import Api, Rejected, is_out_of_funds
from archiver.collecting.x.prices import DEFAULT_MAX_POSTS, charge
from archiver.environment import Environment
from archiver.errors import ArchiveError, UsageError
from archiver.formats.dialects.values import as_object, as_text, objects
from archiver.post import Json
from archiver.raw.recorder import Recorder, now_ms

STALL_SECONDS = 25.0  # X sends a blank line at least every 20

_ROUTE = "/2/tweets/search/stream"


class _Outline(msgspec.Struct):
    """As much of a line as counting needs. The rest is skipped, which is faster than parsing it."""

    data: msgspec.Raw = msgspec.Raw()
    includes: dict[str, list[msgspec.Raw]] | None = None


_read_outline = msgspec.json.Decoder(_Outline).decode


class StreamCollector:
    max_posts = DEFAULT_MAX_POSTS

    def __init__(self, env: Environment, *rules: str) -> None:
        if not rules:
            raise UsageError("Give a rule, as in: archive collect stream '#rain lang:en'")
        self._rules = sorted(set(rules))
        self._api = Api(env, needs_bearer="The stream")
        self._heard: int | None = None

    def collect(self, run: Run) -> None:
        run.require_room(1)
        # X allows one connection, and a second run would take this one's rules away.
        with run.alone({}), run.resuming({"rules": self._rules}) as (recorder, cursor):
            self._set_rules(run)
            self._heard = cursor.get("heard")
            keep_connected(run, "X", lambda connected: self._listen(run, recorder, connected))

    def _set_rules(self, run: Run) -> None:
        """Make this archive's rules the wanted ones. Rules belong to the app, so others' are known by their tags."""
        tag, present = f"tweet-archive {run.raw.id()[:8]}", self._present_rules(run)
        values = {rule.get("value") for rule in present}
        if added := [{"value": value, "tag": tag} for value in self._rules if value not in values]:
            self._change_rules(run, {"add": added})
        unwanted = [rule for rule in present if rule.get("value") not in self._rules]
        if own := [rule["id"] for rule in unwanted if rule.get("tag") == tag]:
            self._change_rules(run, {"delete": {"ids": own}})
        if others := len(unwanted) - len(own):
            run.progress.say(
                f"The app has stream rules that this archive did not set ({others:,}). They are left alone, so their "
                "posts arrive too, and are charged and kept."
            )

    def _present_rules(self, run: Run) -> list[Json]:
        rules: list[Json] = []
        place: Json = {}
        while True:
            body = self._api.call(run, "GET", f"{_ROUTE}/rules", place).body
            rules += objects(body.get("data"))
            if not (token := as_object(body.get("meta")).get("next_token")):
                return rules
            place = {"pagination_token": token}

    def _change_rules(self, run: Run, change: Json) -> None:
        body = self._api.call(run, "POST", f"{_ROUTE}/rules", json=change).body
        if errors := [error for error in objects(body.get("errors")) if error.get("title") != "DuplicateRule"]:
            rule = as_text(errors[0].get("value"))
            raise ArchiveError(f"X refused the rule {rule!r}: {self._api.explain(errors[0])}. Mend it and try again.")

    def _connect(self, run: Run) -> requests.Response:
        api = self._api
        while True:
            timeout = (transport.TIMEOUT[0], STALL_SECONDS)
            fields = api.fields.parameters(run.has_cost_limit)
            response = api.session.get(_ROUTE, params=fields, stream=True, timeout=timeout)
            if response.status_code == 200:
                return response
            with response:
                refusal = api.refusal(response)
            if not isinstance(refusal, Rejected) or not api.fields.adapt(refusal.problem):
                raise refusal

    def _listen(self, run: Run, recorder: Recorder, connected: Callable[[], str]) -> None:
        with self._connect(run) as response, transport.streaming(run, response) as chunks:
            cause = connected()
            gaps = [run.gap(self._heard, now_ms(), f"stream: {cause}")] if self._heard else []
            self._store(recorder, [], gaps)
            lines = Lines()
            try:
                for chunk in chunks:
                    problem = self._take(run, recorder, lines.feed(chunk))
                    if is_out_of_funds(problem):
                        raise ArchiveError(f"X ended the stream: {self._api.explain(problem)}. Check the app's usage.")
                    if lines.is_overlong:
                        raise Outage("it sent an endless line")
            finally:
                if run.ended:
                    self._store(recorder, [], [])
                elif lines.rest.strip():  # the line that the outage cut, which the loader will set aside
                    recorder.add([lines.rest])

    def _take(self, run: Run, recorder: Recorder, lines: list[bytes]) -> Json:
        """Store the messages among these lines. Returns the last that is no post."""
        messages: list[bytes] = []
        other: Json = {}
        for line in lines:
            if run.left and (message := line.removesuffix(b"\r")):
                messages.append(message)
                with suppress(msgspec.DecodeError, ValueError, RecursionError):
                    if (outline := _read_outline(message)).data:
                        charge(run, {"includes": outline.includes}, posts=1)
                    else:
                        other = orjson.loads(message)
        self._store(recorder, messages, [])
        return other

    def _store(self, recorder: Recorder, messages: list[bytes], notices: list[Json]) -> None:
        self._heard = now_ms()
        recorder.add(messages, {"heard": self._heard}, notices)
