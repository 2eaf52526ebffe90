"""FxTwitter's API. It rewrites the text, with links expanded in it, so its copy ranks below X's own."""

from typing import Any

from archiver.formats.dialects.values import (
    Context,
    Item,
    as_client,
    as_count,
    as_counts,
    as_flag,
    as_id,
    as_language,
    as_object,
    as_text,
    as_time,
    dig,
    objects,
    own_id,
    read_nested,
    texts,
)
from archiver.formats.dialects.x_attachments import set_article, set_media_items, set_poll
from archiver.formats.dialects.x_text import links_in, read_lists_from_text, set_quote_or_link, set_retweet_from_text
from archiver.post import UNKNOWN, Json, Sighting


def read(tweet: Json, context: Context) -> list[Item]:
    return read_nested(_sight, tweet, context)


def _sight(tweet: Any, context: Context, found: list[Item]) -> Sighting | None:
    get = as_object(tweet).get
    if type(get("text")) is not str or not own_id(tweet):
        return None
    s = Sighting(own_id(tweet), "fxtwitter", tweet, collected=False, seen_at=context.received_at, text_rank=0)
    found.append(s)
    s.created_at = as_time(get("created_timestamp")) or as_time(get("created_at"))
    s.lang, s.client = as_language(get("lang")), as_client(get("source"))
    s.sensitive = as_flag(get("possibly_sensitive"))
    _set_author(s, as_object(get("author")))
    _content(s, tweet)
    quoted = _sight(get("quote"), context, found)
    if not set_retweet_from_text(s):
        replied = get("replying_to")  # a handle or, in later versions, an object
        s.reply_to_author = as_text(dig(replied, "screen_name") or replied)
        s.reply_to_id = as_id(get("replying_to_status") or dig(replied, "post") or dig(replied, "status"))
        set_quote_or_link(s, quoted, get("quote"))
    return s


def _content(s: Sighting, tweet: Json) -> None:
    get = tweet.get
    s.text = tweet["text"]
    read_lists_from_text(s)
    s.urls = [link for link in links_in(tweet["text"]) if not link.startswith("https://t.co/")] or s.urls
    photos, videos = objects(dig(tweet, "media", "photos")), objects(dig(tweet, "media", "videos"))
    set_media_items(s, photos + videos, "thumbnail_url", "url")
    s.videos = texts(videos, "url")
    shares = get("retweets", get("reposts"))
    s.counts = as_counts(get("likes"), shares, get("replies"), get("quotes"), get("bookmarks"), get("views"))
    set_poll(s, dig(tweet, "poll", "choices"), "label", "count")
    set_article(s, get("article"))
    s.card_title = as_text(dig(tweet, "card", "title"))
    s.community_note = as_text(dig(tweet, "community_note", "text"))


def _set_author(s: Sighting, user: Json) -> None:
    get = user.get
    s.author_id, s.author, s.author_name = own_id(user), as_text(get("screen_name")), as_text(get("name"))
    s.author_followers, s.author_following = as_count(get("followers")), as_count(get("following"))
    s.author_posts = as_count(get("tweets", get("statuses")))
    s.author_bio, s.author_location = as_text(get("description")), as_text(get("location"))
    s.author_url, s.author_picture = as_text(dig(user, "website", "url")), as_text(get("avatar_url"))
    s.author_created_at = as_time(get("joined")) or UNKNOWN
