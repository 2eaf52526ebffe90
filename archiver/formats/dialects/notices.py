"""What X sends beside posts."""

import re

from archiver.formats.dialects.values import Context, Item, as_count, as_id, as_text, as_time, dig, objects, own_id
from archiver.post import Json, Notice

_OTHERS = ("scrub_geo", "status_withheld", "user_withheld", "disconnect", "warning")
_NAMED_POST = re.compile(r"\b(?:tweet|post) with ids?: \[(\d{1,20})\]", re.IGNORECASE)


def read(message: Json, context: Context) -> list[Item]:
    received = context.received_at
    if type(delete := message.get("delete")) is dict:
        post = delete.get("status") or delete.get("tweet")
        at = as_time(delete.get("timestamp_ms") or delete.get("event_at")) or received
        post_id = own_id(post) if type(post) is dict else ""
        return [Notice("delete" if post_id else "event", post_id, at)]
    if type(limit := message.get("limit")) is dict:
        missed = as_count(limit.get("track"))
        return [Notice("limit", at=as_time(limit.get("timestamp_ms")) or received, missed=max(missed, 0))]
    if "action" in message:
        kind = "delete" if message["action"] == "delete" and message.get("reason") != "scrub_geo" else "scrub_geo"
        return [Notice(kind, as_id(message.get("id")), as_time(message.get("redacted_at")))]
    for kind in _OTHERS:
        if kind in message:
            return [Notice(kind, at=as_time(dig(message, kind, "timestamp_ms")) or received)]
    return errors(message, received) or [Notice("event")]


def errors(response: Json, at: int | None) -> list[Item]:
    """From a v2 response's problems: the posts that were asked for by id and that X no longer returns."""
    return [
        Notice("missing", post_id, at, detail=as_text(problem.get("title"))[:100])
        for problem in objects(response.get("errors")) or [response]
        if (post_id := missing_post(problem))
    ]


def missing_post(problem: Json) -> str:
    """The id that a problem is about. Of its fields, X promises only `title` and `type`."""
    if problem.get("parameter", "ids") not in ("ids", "id") or problem.get("section") == "includes":
        return ""
    if problem.get("resource_type") in ("tweet", "post") and (
        post_id := as_id(problem.get("resource_id") or problem.get("value"))
    ):
        return post_id
    named = _NAMED_POST.search(as_text(problem.get("detail")))
    return named[1] if named else ""
