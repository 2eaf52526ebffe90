"""twitterapi.io, and the scrapers on Apify that use the same names. Entities and media are v1.1's."""

from typing import Any

from archiver.formats.dialects.v1 import website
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
    own_id,
    read_nested,
    texts,
)
from archiver.formats.dialects.x_attachments import set_article, set_card
from archiver.formats.dialects.x_text import (
    is_cut_long_post,
    set_media,
    set_quote_or_link,
    set_retweet,
    set_retweet_from_text,
    set_text,
)
from archiver.post import QUOTE, REPLY, UNKNOWN, Json, Sighting

_COUNTS = ("likeCount", "retweetCount", "replyCount", "quoteCount", "bookmarkCount", "viewCount")


def read(tweet: Json, context: Context) -> list[Item]:
    return read_nested(_sight, tweet, context)


def _sight(tweet: Any, context: Context, found: list[Item]) -> Sighting | None:
    get = as_object(tweet).get
    versions = [text for text in (get("fullText"), get("text")) if type(text) is str]
    if not versions or not own_id(tweet):
        return None
    s = Sighting(own_id(tweet), "twitterapi", tweet, collected=False, seen_at=context.received_at)
    found.append(s)
    s.created_at, s.lang, s.client = as_time(get("createdAt")), as_language(get("lang")), as_client(get("source"))
    s.conversation_id, s.sensitive = as_id(get("conversationId")), as_flag(get("possiblySensitive"))
    _set_author(s, as_object(get("author")))
    retweeted, quote = get("retweeted_tweet") or get("retweet"), get("quoted_tweet") or get("quote")
    original, quoted = _sight(retweeted, context, found), _sight(quote, context, found)
    if original:
        set_retweet(s, original)
        return s
    _content(s, tweet, max(versions, key=len))
    s.retweet_of_id = own_id(as_object(retweeted))
    if not set_retweet_from_text(s, known=bool(s.retweet_of_id) or get("isRetweet") is True):
        s.kind = QUOTE if get("isQuote") is True else REPLY if get("isReply") is True else s.kind
        s.reply_to_id, s.reply_to_author_id = as_id(get("inReplyToId")), as_id(get("inReplyToUserId"))
        s.reply_to_author, s.quote_of_id = as_text(get("inReplyToUsername")), as_id(get("quoteId"))
        set_quote_or_link(s, quoted, quote)
    return s


def _content(s: Sighting, tweet: Json, text: str) -> None:
    get = tweet.get
    s.text_cut = is_cut_long_post(text)
    set_text(s, text, get("entities"))
    set_media(s, get("extendedEntities"), get("entities"))
    s.media = s.media or texts(get("media"), "media_url_https") or s.media
    s.counts = as_counts(*map(get, _COUNTS))
    s.place, s.country = as_text(dig(tweet, "place", "full_name")), as_text(dig(tweet, "place", "country_code"))
    set_card(s, get("card"))
    set_article(s, get("article"))


def _set_author(s: Sighting, user: Json) -> None:
    get, bio = user.get, as_object(user.get("profile_bio"))
    s.author_id, s.author, s.author_name = own_id(user), as_text(get("userName")), as_text(get("name"))
    s.author_followers, s.author_following = as_count(get("followers")), as_count(get("following"))
    s.author_verified, s.author_posts = as_flag(get("isVerified")), as_count(get("statusesCount"))
    s.author_bio = as_text(get("description") or bio.get("description"))
    s.author_location, s.author_picture = as_text(get("location")), as_text(get("profilePicture"))
    s.author_url = website(user) or website(bio)  # its `url` is the profile's own address
    s.author_created_at = as_time(get("createdAt")) or UNKNOWN
