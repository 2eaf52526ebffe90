"""The activities in outbox.json, of Mastodon's account export. A post has the same id here as in its status."""

import re
from typing import Any

from archiver.formats.dialects import mastodon
from archiver.formats.dialects.values import (
    Context,
    Item,
    Unreadable,
    as_counts,
    as_flag,
    as_language,
    as_object,
    as_text,
    as_time,
    dig,
    objects,
    poll_choice,
    tags,
    texts,
)
from archiver.post import RETWEET, Json, Sighting

_EVERYONE = ("https://www.w3.org/ns/activitystreams#Public", "as:Public", "Public")
_ACCOUNT = re.compile(r"(https?://([^/]+))/(?:users/|@)([^/@]+)(?:/|$)")


def read(activity: Json, context: Context) -> list[Item]:
    if not is_public(activity):
        return [Unreadable("a direct or followers-only post, which is never read")]
    note = activity["object"]
    is_boost = activity["type"] == "Announce"
    is_post = activity["type"] == "Create" and type(dig(note, "content")) is str
    own = activity if is_boost else note
    if not (is_post or is_boost) or not as_text(own.get("id")).startswith(("http", "tag:")):
        return [Unreadable("an activity that is no post or boost")]
    s = Sighting(own["id"], "outbox", own, platform="mastodon")
    s.created_at = as_time(s.json.get("published"))
    s.author, s.author_id = _account(activity["actor"], s.json.get("url"))
    if is_boost:
        s.kind, s.retweet_of_id = RETWEET, as_text(dig(note, "id") or note)
        s.retweet_of_author, s.retweet_of_author_id = _account(s.retweet_of_id)
    else:
        _content(s, note)
        _links(s, note)
    return [s]


def is_public(activity: Json) -> bool:
    """Public and unlisted posts are addressed to everyone."""
    audiences = (activity.get("to"), activity.get("cc"))
    return any(each in _EVERYONE for given in audiences for each in (given if type(given) is list else [given]))


def _account(*links: Any) -> tuple[str, str]:
    """The handle and the profile's address, from the first of these links that names an account."""
    for link in links:
        if match := _ACCOUNT.match(as_text(link)):
            return f"{match[3]}@{match[2]}", f"{match[1]}/@{match[3]}"
    return "", ""


def _content(s: Sighting, note: Json) -> None:
    get = note.get
    s.text = "\n\n".join(filter(None, (as_text(get("summary")), mastodon.plain_text(note["content"]))))
    s.urls = texts(mastodon.links_in(note["content"]))
    s.text_rank = as_time(get("updated")) or 1
    s.url, s.sensitive = as_text(get("url")), as_flag(get("sensitive"))
    s.lang = as_language(next(iter(as_object(get("contentMap"))), "")).partition("-")[0]
    s.hashtags, s.cashtags = tags([tag for tag in objects(get("tag")) if tag.get("type") == "Hashtag"], "name"), []
    mentioned = (_account(tag.get("href")) for tag in objects(get("tag")) if tag.get("type") == "Mention")
    s.mentions = {handle.lower(): account for handle, account in mentioned if handle}
    # Each `url` is only a path, which is the file's place in the export.
    attachments = objects(get("attachment"))
    videos = [each for each in attachments if as_text(each.get("mediaType")).startswith("video/")]
    s.media, s.videos = texts([each for each in attachments if each not in videos], "url"), texts(videos, "url")
    s.alt_texts = texts(attachments, "name")
    choices = objects(get("oneOf") or get("anyOf"))
    s.poll = [poll_choice(each.get("name"), dig(each, "replies", "totalItems")) for each in choices] or None
    s.counts = as_counts(dig(note, "likes", "totalItems"), dig(note, "shares", "totalItems"), None, None, None, None)


def _links(s: Sighting, note: Json) -> None:
    s.reply_to_id, s.quote_of_id = as_text(note.get("inReplyTo")), as_text(note.get("quote") or note.get("quoteUri"))
    s.reply_to_author, s.reply_to_author_id = _account(s.reply_to_id)
    s.quote_of_author, s.quote_of_author_id = _account(s.quote_of_id)
