"""Bluesky: events from Jetstream and Tap, and the post views of its API."""

from typing import Any

from archiver.formats.dialects.values import (
    Context,
    Item,
    Unreadable,
    as_count,
    as_counts,
    as_language,
    as_object,
    as_text,
    as_time,
    dig,
    objects,
    tags,
    texts,
)
from archiver.post import Json, Notice, Sighting

POSTS = "app.bsky.feed.post"
_COUNTS = ("like", "repost", "reply", "quote", "bookmark")  # the Python SDK writes like_count for likeCount
_SENSITIVE = {"porn", "sexual", "nudity", "graphic-media"}


def read(record: Json, context: Context) -> list[Item]:
    if "did" in record and "uri" not in record:
        return [_event(record, context)]
    found: list[Item] = []
    if s := _view(record if "record" in record or "value" in record else record["post"], context, found):
        s.collected = True
        root, parent = (_view(dig(record, "reply", key), context, found) for key in ("root", "parent"))
        if replied := next((other for other in (parent, root) if other and other.id == s.reply_to_id), None):
            s.reply_to_author = replied.author
    return found


def _event(event: Json, context: Context) -> Item:
    commit = as_object(event.get("commit")) or event
    microseconds = as_count(event.get("time_us"))
    at = as_time(microseconds // 1000) or as_time(event.get("time")) or context.received_at
    if commit.get("collection") != POSTS:
        return Notice("event")
    uri = f"at://{event['did']}/{POSTS}/{commit['rkey']}"
    if commit.get("operation", commit.get("action")) == "delete":
        return Notice("delete", uri, at)
    if type(dig(commit, "record", "text")) is not str:
        return Unreadable("a Bluesky post with no text")
    s = _post(uri, commit["record"], event, at)
    if commit.get("operation", commit.get("action")) == "update":
        s.text_rank = at or 2
    return s


def _view(view: Any, context: Context, found: list[Item]) -> Sighting | None:
    get = as_object(view).get
    uri, record = as_text(get("uri")), get("record") or get("value")
    if f"/{POSTS}/" not in uri or type(dig(record, "text")) is not str:
        return None
    s = _post(uri, as_object(record), view, context.received_at)
    s.collected = False
    found.append(s)
    author = as_object(get("author"))
    s.author, s.author_name = author.get("handle", ""), author.get("displayName") or author.get("display_name", "")
    s.counts = as_counts(*(get(f"{name}Count", get(f"{name}_count")) for name in _COUNTS), None)
    if _SENSITIVE.intersection(texts(get("labels"), "val")):
        s.sensitive = 1
    for embed in objects(get("embeds") or [get("embed")]):
        quoted = _view(dig(embed, "record", "record") or embed.get("record"), context, found)
        if quoted and quoted.id == s.quote_of_id:
            s.quote_of_author = quoted.author
        media = as_object(embed.get("media")) or embed
        s.media = texts(media.get("images") or [media], "fullsize", "thumbnail") or s.media
    return s


def _post(uri: str, record: Json, json: Json, seen_at: int | None) -> Sighting:
    did = _did(uri)
    s = Sighting(uri, "bluesky", json, platform="bluesky", seen_at=seen_at, text=record["text"], author_id=did)
    s.url = f"https://bsky.app/profile/{did}/post/{uri.rpartition('/')[2]}"
    s.created_at = as_time(record.get("createdAt") or record.get("created_at"))
    s.lang = as_language(next(iter(texts(record.get("langs"))), "").partition("-")[0])
    s.sensitive = int(bool(_SENSITIVE.intersection(texts(dig(record, "labels", "values"), "val"))))
    s.reply_to_id = as_text(dig(record, "reply", "parent", "uri"))
    s.reply_to_author_id = _did(s.reply_to_id)
    s.conversation_id = as_text(dig(record, "reply", "root", "uri")) or ("" if s.reply_to_id else uri)
    embed = as_object(record.get("embed"))
    quoted = as_text(dig(embed, "record", "uri") or dig(embed, "record", "record", "uri"))
    if f"/{POSTS}/" in quoted:
        s.quote_of_id, s.quote_of_author_id = quoted, _did(quoted)
    media = as_object(embed.get("media")) or embed
    _facets(s, record, dig(media, "external", "uri"))
    pictures = [dig(image, "image", "ref", "$link") for image in objects(media.get("images"))]
    s.media = [f"https://cdn.bsky.app/img/feed_fullsize/plain/{did}/{cid}@jpeg" for cid in texts(pictures)]
    if video := as_text(dig(media, "video", "ref", "$link")):
        s.media.append(f"https://video.bsky.app/watch/{did.replace(':', '%3A')}/{video}/thumbnail.jpg")
    return s


def _facets(s: Sighting, record: Json, card: Any) -> None:
    """A mention's facet has the account's id; its handle is in the bytes of the text that the facet covers."""
    labels, links = texts(record.get("tags")), []
    s.mentions = {}
    for facet in objects(record.get("facets")):
        index = as_object(facet.get("index"))
        for feature in objects(facet.get("features")):
            labels += texts([feature], "tag")
            links += texts([feature], "uri")
            if did := as_text(feature.get("did")):
                start, end = (
                    as_count(index.get(f"byte{side}", index.get(f"byte_{side.lower()}"))) for side in ("Start", "End")
                )
                covered = record["text"].encode()[start:end].decode(errors="ignore").strip()
                s.mentions[covered[1:].lower() if covered.startswith("@") else did] = did
    s.hashtags = tags([label for label in labels if not label.startswith("$")])
    s.cashtags = tags([label for label in labels if label.startswith("$")])
    s.urls = texts([*links, card])


def _did(uri: str) -> str:
    return uri.removeprefix("at://").partition("/")[0]
