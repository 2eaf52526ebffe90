"""Mastodon's account export, invented."""

import json

ACTOR = "https://social.example/users/wren"
EVERYONE, FOLLOWERS = "https://www.w3.org/ns/activitystreams#Public", f"{ACTOR}/followers"


def uri(number):
    return f"{ACTOR}/statuses/{110_000_000_000_000_000 + number}"


def activity(number, text, to=(EVERYONE,), cc=(FOLLOWERS,), **fields):
    shared = {"published": "2023-09-08T04:16:00Z", "to": list(to), "cc": list(cc)}
    link, content = uri(number).replace("users/wren/statuses", "@wren"), f"<p>{text}</p>"
    note = {"id": uri(number), "type": "Note", "url": link, "content": content, "contentMap": {"en": content}}
    return {
        "id": f"{uri(number)}/activity",
        "type": "Create",
        "actor": ACTOR,
        **shared,
        "object": note | shared | fields,
    }


def outbox(*activities):
    collection = {"@context": "https://www.w3.org/ns/activitystreams", "type": "OrderedCollection"}
    return json.dumps(collection | {"orderedItems": activities}).encode()
