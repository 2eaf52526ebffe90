"""The service behind embedded posts: v1.1, with other names for the media and for the posts around it."""

from typing import Any

from archiver.formats.dialects import v1
from archiver.formats.dialects.values import Context, Item, as_count, as_counts, as_text, dig, read_nested
from archiver.formats.dialects.x_attachments import set_article, set_media_items
from archiver.formats.dialects.x_text import set_quote_or_link, set_retweet_from_text
from archiver.post import Json, Sighting


def read(tweet: Json, context: Context) -> list[Item]:
    return read_nested(_sight, tweet, context)


def _sight(tweet: Any, context: Context, found: list[Item]) -> Sighting | None:
    if not v1.is_tweet(tweet):
        return None
    get = tweet.get
    s = v1.basics(tweet, "syndication", context.received_at)
    found.append(s)
    v1.content(s, tweet)
    s.text_cut = s.text_cut or bool(get("note_tweet"))  # of a long post, it gives only the note's id
    s.edit_of_id = v1.first_version(s.id, dig(tweet, "edit_control", "edit_tweet_ids"))
    replies = as_count(get("reply_count", get("conversation_count")))
    s.counts = as_counts(get("favorite_count"), get("retweet_count"), replies, None, None, None)
    if get("mediaDetails"):
        set_media_items(s, get("mediaDetails"), "media_url_https")
    set_article(s, get("article"))
    s.community_note = as_text(dig(tweet, "birdwatch_pivot", "subtitle", "text"))
    _sight(get("parent"), context, found)
    quoted = _sight(get("quoted_tweet"), context, found)
    if not set_retweet_from_text(s):
        set_quote_or_link(s, quoted, get("quoted_tweet"))
    return s
