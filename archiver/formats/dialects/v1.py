"""API v1.1. Takeouts, Grailbird, GraphQL and others are variations on it, and use its parts."""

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
    as_text,
    as_time,
    dig,
    own_id,
    texts,
)
from archiver.formats.dialects.x_attachments import set_card
from archiver.formats.dialects.x_text import (
    ends_cut,
    set_media,
    set_quote,
    set_retweet,
    set_retweet_from_text,
    set_text,
    status_link,
)
from archiver.post import COUNTS, QUOTE, REPLY, RETWEET, UNKNOWN, Json, Sighting

_COUNTS = ("favorite_count", "retweet_count", "reply_count", "quote_count", "bookmark_count", "view_count")


def read(tweet: Json, context: Context) -> list[Item]:
    found: list[Item] = []
    sight(tweet, "v1", _captured_at(tweet) or context.received_at, found).collected = True
    return found


def sight(tweet: Json, dialect: str, seen_at: int | None, found: list[Item]) -> Sighting:
    """Add sightings of the tweet, as not collected, and of the tweets embedded in it."""
    s = basics(tweet, dialect, seen_at)
    found.append(s)
    original = _original(s, tweet["retweeted_status"], found) if "retweeted_status" in tweet else None
    quoted = _embedded(s, tweet["quoted_status"], found) if "quoted_status" in tweet else None
    if type(user := tweet.get("user")) is dict and "status" in user:  # the author's latest tweet
        _embedded(s, user["status"], found)
    if original:
        set_retweet(s, original)
    else:
        content(s, tweet)
        # A whole record from the API has the original of any retweet, so there "RT @name:" was typed by the author.
        if s.kind != RETWEET and ("retweeted" in tweet or not set_retweet_from_text(s)) and quoted:
            set_quote(s, quoted)
    return s


def basics(tweet: Json, dialect: str, seen_at: int | None) -> Sighting:
    """A sighting with the fields that a tweet has of its own, even if it is a retweet."""
    get = tweet.get
    s = Sighting(own_id(tweet), dialect, tweet)  # setting the rest by keyword would take twice as long
    s.collected, s.seen_at, s.created_at = False, seen_at, as_time(get("created_at"))
    s.lang, s.client = as_language(get("lang")), as_client(get("source"))
    if type(user := get("user")) is dict:
        set_author(s, user)
    s.author_id = s.author_id or as_id(get("user_id_str"))
    if "possibly_sensitive" in tweet:
        s.sensitive = as_flag(tweet["possibly_sensitive"])
    if "conversation_id_str" in tweet:
        s.conversation_id = as_id(tweet["conversation_id_str"])
    if "edit_history" in tweet:
        s.edit_of_id = first_version(s.id, dig(tweet, "edit_history", "initial_tweet_id"))
    return s


def set_author(s: Sighting, user: Json) -> None:
    get = user.get
    s.author_id, s.author, s.author_name = own_id(user) or s.author_id, get("screen_name", ""), get("name", "")
    s.author_followers, s.author_verified = as_count(get("followers_count")), as_flag(get("verified"))
    s.author_following, s.author_posts = as_count(get("friends_count")), as_count(get("statuses_count"))
    s.author_bio, s.author_location = as_text(get("description")), as_text(get("location"))
    s.author_picture = as_text(get("profile_image_url_https") or get("profile_image_url"))
    s.author_created_at = as_time(get("created_at")) or UNKNOWN
    s.author_url = ("entities" in user and website(user)) or as_text(get("url"))


def website(profile: Json) -> str:
    """The link in a profile, expanded. v2 and GraphQL keep it in the same place."""
    links = texts(dig(profile, "entities", "url", "urls"), "expanded_url", "url")
    return links[0] if links else ""


def content(s: Sighting, tweet: Json) -> None:
    """Set the text, media, counts, place and links to other posts. A retweet takes its original's instead."""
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
            s.media = s.alt_texts = s.videos = None  # any media were in the part that is cut
    if "card" in tweet:
        set_card(s, tweet["card"])
    s.counts = as_counts(*map(get, _COUNTS))
    if get("retweeted_status") or get("retweeted_status_id_str") or get("retweeted_status_result"):
        s.retweet_of_id = as_id(get("retweeted_status_id_str")) or own_id(as_object(get("retweeted_status")))
        set_retweet_from_text(s, known=True)
        return
    if get("in_reply_to_screen_name") or get("in_reply_to_status_id_str") or get("in_reply_to_status_id"):
        s.reply_to_id = _linked_id(tweet, "in_reply_to_status_id")
        if not s.reply_to_id and (get("in_reply_to_status_id_str") or get("in_reply_to_status_id")):
            s.kind = REPLY  # the id was rounded, as pandas does in a column with gaps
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


def with_views(counts: list[int] | None, views: Any) -> list[int] | None:
    """The web client keeps views apart from the other counts."""
    return as_counts(*(counts or [UNKNOWN] * len(COUNTS))[:-1], views)


def is_tweet(value: Any) -> bool:
    return _has_text(value) and own_id(value) != ""


def _has_text(value: Any) -> bool:
    return type(value) is dict and (type(value.get("text")) is str or type(value.get("full_text")) is str)


def first_version(post_id: str, first: Any) -> str:
    """The post's `edit_of_id`. `first` is its edit history, or only the first id in that."""
    first = as_id(first[0] if first and type(first) is list else first)
    return "" if first == post_id else str(first)


def _linked_id(tweet: Json, key: str) -> str:
    return as_id(tweet.get(f"{key}_str")) or as_id(tweet.get(key))


def _embedded(outer: Sighting, tweet: Any, found: list[Item]) -> Sighting | None:
    return sight(tweet, outer.dialect, outer.seen_at, found) if is_tweet(tweet) else None


def _original(retweet: Sighting, tweet: Any, found: list[Item]) -> Sighting | None:
    """An original whose id was rounded cannot be held as a post, but it still has the retweet's whole text."""
    if not _has_text(tweet):
        return None
    original = sight(tweet, retweet.dialect, retweet.seen_at, found)
    if not original.id:
        found[:] = [item for item in found if item is not original]
        original.id = as_id(retweet.json.get("retweeted_status_id_str"))
    return original


def _captured_at(tweet: Json) -> int | None:
    """The stream sends a tweet as it is posted. Before `timestamp_ms`, only `filter_level` showed a streamed one."""
    if "timestamp_ms" in tweet:
        return as_time(tweet["timestamp_ms"])
    is_streamed = "filter_level" in tweet and "matching_rules" not in tweet and not tweet.get("favorite_count")
    return as_time(tweet["created_at"]) if is_streamed else None
