"""API v1.1. Takeouts, Grailbird and GraphQL are variations on it, and use its parts."""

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
    as_point,
    as_time,
    dig,
    own_id,
)
from archiver.formats.dialects.x_text import (
    ends_cut,
    set_media,
    set_quote,
    set_retweet,
    set_retweet_from_text,
    set_text,
    status_link,
)
from archiver.post import QUOTE, RETWEET, Json, Sighting

_COUNTS = ("favorite_count", "retweet_count", "reply_count", "quote_count", "bookmark_count", "view_count")


def read(tweet: Json, context: Context) -> list[Item]:
    found: list[Item] = []
    sight(tweet, "v1", _captured_at(tweet) or context.received_at, found).collected = True
    return found


def sight(tweet: Json, dialect: str, seen_at: int | None, found: list[Item]) -> Sighting:
    """Add sightings of the tweet, as not collected, and of the tweets embedded in it."""
    s = basics(tweet, dialect, seen_at)
    found.append(s)
    original = _embedded(s, tweet["retweeted_status"], found) if "retweeted_status" in tweet else None
    quoted = _embedded(s, tweet["quoted_status"], found) if "quoted_status" in tweet else None
    if type(user := tweet.get("user")) is dict and "status" in user:  # the author's latest tweet
        _embedded(s, user["status"], found)
    if original:
        set_retweet(s, original)
    else:
        content(s, tweet)
        if quoted and s.kind != RETWEET:
            set_quote(s, quoted)
    return s


def basics(tweet: Json, dialect: str, seen_at: int | None) -> Sighting:
    """The fields that are a tweet's own even if it is a retweet."""
    get = tweet.get
    user = as_object(get("user"))
    s = Sighting(own_id(tweet), dialect, tweet)  # setting the rest by keyword would take twice as long
    s.collected, s.seen_at, s.created_at = False, seen_at, as_time(get("created_at"))
    s.lang, s.client = as_language(get("lang")), as_client(get("source"))
    s.author_id = own_id(user) or as_id(get("user_id_str"))
    s.author, s.author_name = user.get("screen_name", ""), user.get("name", "")
    s.author_followers, s.author_verified = as_count(user.get("followers_count")), as_flag(user.get("verified"))
    if "possibly_sensitive" in tweet:
        s.sensitive = as_flag(tweet["possibly_sensitive"])
    if "conversation_id_str" in tweet:
        s.conversation_id = as_id(tweet["conversation_id_str"])
    if "edit_history" in tweet:
        s.edit_of_id = first_version(s.id, dig(tweet, "edit_history", "initial_tweet_id"))
    return s


def content(s: Sighting, tweet: Json) -> None:
    """The fields that a retweet would take from its original, and the links and place that it would not have."""
    get = tweet.get
    extended = get("extended_tweet")
    if type(extended) is dict and type(extended.get("full_text")) is str:
        set_text(s, extended["full_text"], extended.get("entities"))
        set_media(s, extended.get("extended_entities"), extended.get("entities"), get("extended_entities"))
    else:
        is_full = type(get("full_text")) is str
        s.text_cut = get("truncated") is True and (not is_full or ends_cut(tweet["full_text"]))
        set_text(s, tweet["full_text" if is_full else "text"], get("entities"))
        set_media(s, get("extended_entities"), get("entities"))
        if s.text_cut and not s.media:
            s.media = None  # any media were in the part that is cut
    s.counts = as_counts(*map(get, _COUNTS))
    if get("retweeted_status") or get("retweeted_status_id_str") or get("retweeted_status_result"):
        s.retweet_of_id = as_id(get("retweeted_status_id_str")) or own_id(as_object(get("retweeted_status")))
        set_retweet_from_text(s, known=True)
        return
    if get("in_reply_to_screen_name") or get("in_reply_to_status_id_str") or get("in_reply_to_status_id"):
        s.reply_to_id = _linked_id(tweet, "in_reply_to_status_id")
        s.reply_to_author = get("in_reply_to_screen_name", "")
        s.reply_to_author_id = _linked_id(tweet, "in_reply_to_user_id")
    if get("is_quote_status") is True or get("quoted_status_id_str") or get("quoted_status_id"):
        s.kind, s.quote_of_id = QUOTE, _linked_id(tweet, "quoted_status_id")
        s.quote_of_author = status_link(dig(tweet, "quoted_status_permalink", "expanded"))[0]
    if place := get("place"):
        s.place, s.country = dig(place, "full_name"), dig(place, "country_code")
    if get("coordinates") or get("geo"):
        s.point = as_point(dig(tweet, "coordinates", "coordinates")) or as_point(
            dig(tweet, "geo", "coordinates"), latitude_first=True
        )


def first_version(post_id: str, first: Any) -> str:
    """`edit_of_id`, given the first id of the post's edit history or the whole history."""
    first = as_id(first[0] if first and type(first) is list else first)
    return "" if first == post_id else str(first)


def _linked_id(tweet: Json, key: str) -> str:
    return as_id(tweet.get(f"{key}_str")) or as_id(tweet.get(key))


def _embedded(outer: Sighting, tweet: Any, found: list[Item]) -> Sighting | None:
    if (
        type(tweet) is dict
        and own_id(tweet)
        and (type(tweet.get("text")) is str or type(tweet.get("full_text")) is str)
    ):
        return sight(tweet, outer.dialect, outer.seen_at, found)
    return None


def _captured_at(tweet: Json) -> int | None:
    """The stream sends a tweet as it is posted. Before `timestamp_ms`, only `filter_level` showed a streamed one."""
    if "timestamp_ms" in tweet:
        return as_time(tweet["timestamp_ms"])
    is_streamed = "filter_level" in tweet and "matching_rules" not in tweet and not tweet.get("favorite_count")
    return as_time(tweet["created_at"]) if is_streamed else None
