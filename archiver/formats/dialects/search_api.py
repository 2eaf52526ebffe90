"""The Search API of 2008 to 2013, which stood apart from the rest of Twitter's API and had names of its own."""

import html
from email.utils import mktime_tz, parsedate_tz

from archiver.formats.dialects.values import (
    Context,
    Item,
    as_client,
    as_id,
    as_language,
    as_point,
    as_text,
    dig,
    own_id,
)
from archiver.formats.dialects.x_text import set_media, set_retweet_from_text, set_text
from archiver.post import Json, Sighting


def read(result: Json, context: Context) -> list[Item]:
    get = result.get
    s = Sighting(own_id(result), "search_api", result, seen_at=context.received_at)
    if time := parsedate_tz(result["created_at"]):
        s.created_at = 1000 * mktime_tz(time)
    s.lang, s.client = as_language(get("iso_language_code")), as_client(html.unescape(as_text(get("source"))))
    s.author, s.author_name = result["from_user"], as_text(get("from_user_name"))
    s.author_picture = as_text(get("profile_image_url_https") or get("profile_image_url"))
    # Early results number the accounts in a way of their own. Those that have display names have the true ids.
    has_true_ids = "from_user_name" in result
    if has_true_ids:
        s.author_id = as_id(get("from_user_id_str") or get("from_user_id"))
    set_text(s, result["text"].replace("&quot;", '"'), get("entities"))
    set_media(s, get("entities"))
    s.point = as_point(dig(result, "geo", "coordinates"), latitude_first=True)
    if not set_retweet_from_text(s):
        s.reply_to_id = as_id(get("in_reply_to_status_id_str") or get("in_reply_to_status_id"))
        s.reply_to_author = as_text(get("to_user"))
        if has_true_ids and s.reply_to_author:
            s.reply_to_author_id = as_id(get("to_user_id_str") or get("to_user_id"))
    return [s]
