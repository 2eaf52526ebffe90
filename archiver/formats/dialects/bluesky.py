"""Bluesky: events from Jetstream and Tap, and the post views of its API."""

import re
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
from archiver.formats.dialects.x_text import set_retweet
from archiver.post import RETWEET, UNKNOWN, Json, Notice, Sighting

POSTS, REPOSTS = "app.bsky.feed.post", "app.bsky.feed.repost"
_COUNTS = ("like", "repost", "reply", "quote", "bookmark")  # the Python SDK writes like_count for likeCount
_NO_HANDLE = "handle.invalid"  # shown for an account whose handle does not lead back to it
# The app posts a GIF as a link card, with its description after this mark.
_GIF = re.compile(r"https://(?:media\.tenor\.com|static\.klipy\.com)/\S+\.gif(?:\?\S*)?")
_ALT_MARK = re.compile("^alt: ", re.IGNORECASE)
_SENSITIVE = {"porn", "sexual", "nudity", "graphic-media"}


def read(record: Json, context: Context) -> list[Item]:
    if "did" in record and "uri" not in record:
        return [_event(record, context)]
    found: list[Item] = []
    if s := _view(record if "record" in record or "value" in record else record["post"], context, found):
        root, parent = (_view(dig(record, "reply", key), context, found) for key in ("root", "parent"))
        if replied := next((other for other in (parent, root) if other and other.id == s.reply_to_id), None):
            s.reply_to_author = replied.author
        # Older feeds do not give a repost's own URI. With no id to keep it under, the original stands for it.
        if f"/{REPOSTS}/" in as_text(dig(record, "reason", "uri")):
            found.insert(0, _repost_in_feed(record, s, context))
        else:
            s.collected = True
    return found


def account_notice(event: Json, at: int | None = None) -> Notice | None:
    """That an account was deleted, or what its handle is now. Tap puts both in one object."""
    account = as_object(event.get("account")) or event
    if account.get("status") == "deleted" and not account.get("active"):
        return Notice("delete", f"at://{event.get('did')}", at)
    handle = _handle(as_object(event.get("identity")) or event)
    return Notice("handle", f"at://{event.get('did')}", at, detail=handle) if handle else None


def posted_at(claimed: Any, first_seen: int | None) -> int | None:
    """A client may write any time. It counts if it is from 1970 on, and no later than the network first saw it."""
    return min((time for time in (as_time(claimed), first_seen) if time is not None and time >= 0), default=None)


def _event(event: Json, context: Context) -> Item:
    commit = as_object(event.get("commit")) or event
    first_seen = as_time(as_count(event.get("time_us")) // 1000) or as_time(event.get("time"))
    at, collection = first_seen or context.received_at, commit.get("collection")
    if collection not in (POSTS, REPOSTS):
        return account_notice(event, at) or Notice("event")
    uri, record = f"at://{event['did']}/{collection}/{commit['rkey']}", as_object(commit.get("record"))
    operation = commit.get("operation", commit.get("action"))
    if operation == "delete":
        return Notice("delete", uri, at)
    if collection == REPOSTS:
        if not (original := as_text(dig(record, "subject", "uri"))):
            return Unreadable("a Bluesky repost that names no post")
        s = _repost(uri, original, event, at)
        # An event has nothing of the post but its URI, so only those that a collector asked for count as posts.
        s.collected = context.received_at is not None
    elif type(record.get("text")) is str:
        s = _post(uri, record, event, at)
    else:
        return Unreadable("a Bluesky post with no text")
    s.created_at = posted_at(_field(record, "createdAt", "created_at"), first_seen)
    if operation == "update":
        s.text_rank = at or 2
        if s.created_at == first_seen:  # that is the time of the edit, not of the post
            s.created_at = None
    return s


def _repost(uri: str, original: str, json: Json, seen_at: int | None) -> Sighting:
    s = Sighting(uri, "bluesky", json, platform="bluesky", seen_at=seen_at, kind=RETWEET, author_id=_did(uri))
    s.retweet_of_id, s.retweet_of_author_id = original, _did(original)
    return s


def _repost_in_feed(item: Json, original: Sighting, context: Context) -> Sighting:
    reason = item["reason"]
    s = _repost(reason["uri"], original.id, item, context.received_at)
    s.created_at = posted_at(_field(reason, "indexedAt", "indexed_at"), None)
    _set_author(s, as_object(reason.get("by")))
    set_retweet(s, original)
    return s


def _view(view: Any, context: Context, found: list[Item]) -> Sighting | None:
    get = as_object(view).get
    uri, record = as_text(get("uri")), as_object(get("record") or get("value"))
    if f"/{POSTS}/" not in uri or type(record.get("text")) is not str:
        return None
    s = _post(uri, record, view, context.received_at)
    s.collected = False
    found.append(s)
    s.created_at = posted_at(
        _field(record, "createdAt", "created_at"), as_time(_field(view, "indexedAt", "indexed_at"))
    )
    _set_author(s, as_object(get("author")))
    s.counts = as_counts(*(_field(view, f"{name}Count", f"{name}_count") for name in _COUNTS), None)
    if _SENSITIVE.intersection(texts(get("labels"), "val")):
        s.sensitive = 1
    for embed in objects(get("embeds") or [get("embed")]):
        quoted = _view(dig(embed, "record", "record") or embed.get("record"), context, found)
        if quoted and quoted.id == s.quote_of_id:
            s.quote_of_author = quoted.author
        shown = _pictures_and_videos(as_object(embed.get("media")) or embed)
        s.media = texts(shown, "fullsize", "thumbnail") or s.media
        s.videos = texts(shown, "playlist") or s.videos
    return s


def _set_author(s: Sighting, profile: Json) -> None:
    """A feed gives only the handle, name, picture and date. Some tools put the whole profile in their place."""
    s.author, s.author_name = _handle(profile), as_text(_field(profile, "displayName", "display_name"))
    s.author_bio, s.author_url = as_text(profile.get("description")), as_text(profile.get("website"))
    s.author_picture = as_text(profile.get("avatar"))
    s.author_created_at = posted_at(_field(profile, "createdAt", "created_at"), None) or UNKNOWN
    s.author_followers, s.author_following, s.author_posts = (
        as_count(_field(profile, f"{name}Count", f"{name}_count")) for name in ("followers", "follows", "posts")
    )


def _post(uri: str, record: Json, json: Json, seen_at: int | None) -> Sighting:
    s = Sighting(uri, "bluesky", json, platform="bluesky", seen_at=seen_at, text=record["text"], author_id=_did(uri))
    s.url = _link(uri)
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
    _set_media(s, _pictures_and_videos(media))
    card = as_object(media.get("external"))
    if card and _GIF.fullmatch(as_text(card.get("uri"))):
        s.media, s.alt_texts = [card["uri"]], texts([_ALT_MARK.sub("", as_text(card.get("description")))])
        card = {}
    s.card_title = as_text(card.get("title"))
    _facets(s, record, card.get("uri"))
    return s


def _pictures_and_videos(media: Json) -> list[Json]:
    """Up to four pictures are `images`, a gallery has `items`, and a video is the embed itself."""
    return objects(media.get("images") or media.get("items") or [media]) if media else []


def _set_media(s: Sighting, items: list[Json]) -> None:
    """A record names each file by its hash, from which Bluesky's own addresses follow."""
    s.media, s.videos, s.alt_texts = [], [], texts(items, "alt")
    for item in items:
        if picture := _hash_of(item.get("image")):
            s.media.append(f"https://cdn.bsky.app/img/feed_fullsize/plain/{s.author_id}/{picture}@jpeg")
        elif video := _hash_of(item.get("video")):
            folder = f"https://video.bsky.app/watch/{s.author_id.replace(':', '%3A')}/{video}"
            s.media.append(f"{folder}/thumbnail.jpg")
            s.videos.append(f"{folder}/playlist.m3u8")
    s.media = texts(s.media)


def _hash_of(blob: Any) -> str:
    """The first posts have it under `cid`."""
    return as_text(dig(blob, "ref", "$link") or dig(blob, "cid"))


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


def _field(value: Json, name: str, in_python_sdk: str) -> Any:
    return value.get(name, value.get(in_python_sdk))


def _handle(profile: Json) -> str:
    handle = as_text(profile.get("handle"))
    return "" if handle == _NO_HANDLE else handle


def _link(uri: str) -> str:
    return f"https://bsky.app/profile/{_did(uri)}/post/{uri.rpartition('/')[2]}"


def _did(uri: str) -> str:
    return uri.removeprefix("at://").partition("/")[0]
