"""Account takeouts: v1.1 with no embedded posts. The author and the long texts are in files of their own."""

import os
import re
from collections.abc import Iterable
from typing import Any

from archiver.formats.dialects import v1
from archiver.formats.dialects.values import Context, Item, as_id, as_text, as_time, dig, handles, tags, texts
from archiver.formats.dialects.x_text import (
    ends_cut,
    is_cut_long_post,
    set_quote_from_links,
    set_retweet_from_text,
    unescape,
)
from archiver.post import RETWEET, UNKNOWN, Json, Notice, Sighting

PROFILE = Notice("note")  # what profile.js gives by itself; `set_owner` puts its content on the posts

_LEADING_MENTIONS = re.compile(r"(?:@\w+ +)*")
_SAME_START = 20


def read(record: Json, context: Context) -> list[Item]:
    if "noteTweetId" in record:
        return [Notice("note", as_id(record["noteTweetId"]))]
    if "id_str" not in record:
        return [PROFILE]
    s = v1.basics(record, "takeout", None)
    s.collected = True
    v1.content(s, record)
    set_owner(s, context)
    s.edit_of_id = v1.first_version(s.id, dig(record, "edit_info", "edit", "initialTweetId"))
    if s.kind != RETWEET and not set_retweet_from_text(s):
        _join_note(s, context)
        set_quote_from_links(s)
    if "deleted_at" in record:
        return [s, Notice("delete", s.id, as_time(record["deleted_at"]))]
    return [s]


def set_owner(s: Sighting, context: Context) -> None:
    """A takeout names its author only once, in files of their own."""
    get = context.owner.get
    s.author_id, s.author, s.author_name = get("id", ""), get("handle", ""), get("name", "")
    s.author_bio, s.author_location = get("bio", ""), get("location", "")
    s.author_url, s.author_picture = get("website", ""), get("picture", "")
    s.author_created_at = get("created_at", UNKNOWN)


def profile_in(values: Iterable[Any]) -> Json:
    """What the item of profile.js among these adds to the takeout's owner."""
    for value in values:
        if type(description := dig(value, "profile", "description")) is dict:
            picture = as_text(value["profile"].get("avatarMediaUrl"))
            return {key: as_text(description.get(key)) for key in ("bio", "location", "website")} | {"picture": picture}
    return {}


def index_notes(values: Iterable[Any]) -> dict[int, list[Json]]:
    """The items of note-tweet.js, by the second in which each was made."""
    notes: dict[int, list[Json]] = {}
    for value in values:
        note = dig(value, "noteTweet") or value
        made = as_time(dig(note, "createdAt"))
        if made and type(dig(note, "core", "text")) is str:
            notes.setdefault(made // 1000, []).append(note)
    return notes


def _join_note(s: Sighting, context: Context) -> None:
    """A note's id is not its post's, so they are matched by time and by how the text starts."""
    text = s.text or ""
    is_cut = ends_cut(text)
    s.text_cut = s.text_cut or is_cut_long_post(text)
    if not context.notes or not s.created_at or not (is_cut or len(text) >= 140):
        return
    leading = _LEADING_MENTIONS.match(text)
    second = s.created_at // 1000
    matches = [
        (len(os.path.commonprefix([text[len(prefix) :], unescape(note["core"]["text"])])), prefix, note)
        for near in (second, second - 1, second + 1)
        for note in context.notes.get(near, [])
        for prefix in ("", leading[0] if leading else "")  # a reply's note may lack the names replied to
    ]
    same, prefix, note = max(matches, key=lambda match: match[0], default=(0, "", {}))
    if not same or same < min(_SAME_START, len(text[len(prefix) :].partition("…")[0].rstrip())):
        return
    core = note["core"]
    s.text, s.text_cut, s.note_id = prefix + unescape(core["text"]), False, as_id(note.get("noteTweetId"))
    s.hashtags = tags([*(s.hashtags or []), *texts(core.get("hashtags"), "text")])
    s.cashtags = tags([*(s.cashtags or []), *texts(core.get("cashtags"), "text")])
    s.mentions = handles(core.get("mentions"), "screenName") | (s.mentions or {})
    s.urls = texts([*(s.urls or []), *texts(core.get("urls"), "expandedUrl")])
