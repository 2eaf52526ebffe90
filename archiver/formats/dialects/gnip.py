"""Gnip's Activity Streams."""

from typing import Any

from archiver.formats.dialects.values import (
    Context,
    Item,
    as_count,
    as_counts,
    as_flag,
    as_id,
    as_language,
    as_object,
    as_point,
    as_text,
    as_time,
    dig,
    objects,
    read_nested,
    texts,
)
from archiver.formats.dialects.x_text import set_card_title, set_media, set_quote, set_retweet, set_text, status_link
from archiver.post import UNKNOWN, Json, Notice, Sighting


def read(activity: Json, context: Context) -> list[Item]:
    if activity.get("verb") == "delete":
        return [Notice("delete", _id(activity.get("object")), as_time(activity.get("timestampMs")))]
    return read_nested(_sight, activity, context)


def _id(value: Any) -> str:
    return as_id(as_text(dig(value, "id")).rpartition(":")[2])


def _sight(activity: Any, context: Context, found: list[Item]) -> Sighting | None:
    get = as_object(activity).get
    if type(get("body")) is not str or not _id(activity):
        return None
    actor = as_object(get("actor"))
    s = Sighting(
        _id(activity),
        "gnip",
        activity,
        collected=False,
        seen_at=context.received_at,
        created_at=as_time(get("postedTime")),
        lang=as_language(get("twitter_lang") or dig(activity, "gnip", "language", "value")),
        client=dig(activity, "generator", "displayName"),
        author_id=_id(actor),
        author=actor.get("preferredUsername", ""),
        author_name=actor.get("displayName", ""),
        author_followers=as_count(actor.get("followersCount")),
        author_verified=as_flag(actor.get("verified")),
        author_bio=as_text(actor.get("summary")),
        author_location=as_text(dig(actor, "location", "displayName")),
        author_url=next(iter(texts(actor.get("links"), "href")), ""),
        author_created_at=as_time(actor.get("postedTime")) or UNKNOWN,
        author_following=as_count(actor.get("friendsCount")),
        author_posts=as_count(actor.get("statusesCount")),
        author_picture=as_text(actor.get("image")),
    )
    found.append(s)
    original = _sight(get("object"), context, found) if get("verb") == "share" else None
    quoted = _sight(get("twitter_quoted_status"), context, found)
    if original:
        set_retweet(s, original)
        if s.counts and s.counts[1] < 0:  # only the share says how often the original was shared
            s.counts = [s.counts[0], as_count(get("retweetCount")), *s.counts[2:]]
        return s
    _content(s, activity)
    if quoted:
        set_quote(s, quoted)
    else:
        s.quote_of_id = _id(get("twitter_quoted_status"))
    return s


def _content(s: Sighting, activity: Json) -> None:
    get = activity.get
    body = get("long_object", {}) if type(dig(activity, "long_object", "body")) is str else activity
    set_text(s, body["body"], body.get("twitter_entities"))
    set_media(s, body.get("twitter_extended_entities"), body.get("twitter_entities"))
    if s.urls:
        links = objects(dig(activity, "gnip", "urls"))
        expanded = {str(link.get("url")): link.get("expanded_url") for link in links}
        s.urls = [as_text(expanded.get(url)) or url for url in s.urls]
        for link in links:
            set_card_title(s, link.get("expanded_url"), link.get("expanded_url_title"))
    s.counts = as_counts(get("favoritesCount"), get("retweetCount"), None, None, None, None)
    s.reply_to_author, s.reply_to_id = status_link(dig(activity, "inReplyTo", "link"))
    s.place, s.country = dig(activity, "location", "displayName"), dig(activity, "location", "twitter_country_code")
    s.point = as_point(dig(activity, "geo", "coordinates"), latitude_first=True)
