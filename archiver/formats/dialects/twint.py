"""twint's JSON, its CSV (where lists are Python reprs) and its pandas export."""

from typing import Any

from archiver.formats.dialects.values import (
    Context,
    Item,
    as_counts,
    as_id,
    as_language,
    as_point,
    as_text,
    as_time,
    dig,
    handles,
    objects,
    own_id,
    tags,
    texts,
    without_nulls,
)
from archiver.formats.dialects.x_text import set_retweet_from_text, status_link, unescape
from archiver.formats.tables import cells
from archiver.formats.tables.ids import EXACT_DIGITS
from archiver.post import REPLY, Json, Sighting, time_in_id

_COUNTS = ("likes", "retweets", "replies")
_QUARTER_HOUR = 900_000


def read(row: Json, context: Context) -> list[Item]:
    get = without_nulls(row).get
    # A spreadsheet rounds long numbers, but not the link, which also has the handle in its own case.
    handle, post_id = status_link(get("link"))
    post_id = post_id or as_id(get("id"))
    is_rounded = as_id(get("id")) != post_id
    s = Sighting(post_id, "twint", row, seen_at=context.received_at, text=unescape(row["tweet"]), text_rank=0)
    s.created_at = _time(row, post_id)
    s.author, s.author_name = handle or get("username", ""), get("name", "")
    s.author_id = _exact(get("user_id_str") or get("user_id"), is_rounded)
    s.conversation_id = _exact(get("conversation_id"), is_rounded)
    s.lang = as_language(get("language"))
    s.hashtags, s.cashtags = tags(_literal(get("hashtags"))), tags(_literal(get("cashtags")))
    replied, mentioned = objects(_literal(get("reply_to"))), _literal(get("mentions"))
    s.mentions = handles(replied, "screen_name") | dict.fromkeys(tags(mentioned, "screen_name"), "")
    s.mentions |= handles(mentioned, "screen_name")
    s.urls = texts(_literal(get("urls")))
    s.media = texts(_literal(get("photos"))) or texts([get("thumbnail")])
    s.counts = as_counts(*(get(f"{name}_count", get(f"n{name}")) for name in _COUNTS), None, None, None)
    if get("place"):
        s.point = as_point(dig(_literal(get("place")), "coordinates"), latitude_first=True)
    if set_retweet_from_text(s, known=str(get("retweet")).lower() == "true"):
        s.retweet_of_id = _exact(get("retweet_id"), is_rounded)
        return [s]
    if get("quote_url"):
        s.quote_of_author, s.quote_of_id = status_link(get("quote_url"))
    if s.conversation_id not in ("", s.id) or (replied and not s.conversation_id):
        s.kind = REPLY
        if replied:
            s.reply_to_author, s.reply_to_author_id = replied[0].get("screen_name", ""), own_id(replied[0])
    return [s]


def _time(row: Json, post_id: str) -> int | None:
    """twint's times are local and its zone can be wrong by an hour, so the time in the id settles the zone."""
    local = f"{as_text(row.get('date'))} {as_text(row.get('time'))}".strip()
    stated, made = as_time(local + as_text(row.get("timezone")).replace("UTC", "+0000")), time_in_id(post_id)
    if stated is None or made is None or abs(stated - made) > cells.DAY:
        return stated
    stated -= round((stated - made) / _QUARTER_HOUR) * _QUARTER_HOUR
    return stated if abs(stated - made) < 2000 else None  # then `post.document` reads it from the id


def _exact(value: Any, is_rounded: bool) -> str:
    digits = as_id(value)
    return "" if is_rounded and len(digits) > EXACT_DIGITS else digits


def _literal(cell: Any) -> Any:
    """twint writes a list as Python prints it or, in some versions, with only commas between its items."""
    value = cells.as_nested(cell)
    return value.split(",") if type(value) is str else value
