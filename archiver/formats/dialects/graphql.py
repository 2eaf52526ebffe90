"""X's web GraphQL responses, and Zeeschuimer's captures of them. The post's `legacy` part is v1.1."""

from typing import Any

from archiver.formats.dialects import v1
from archiver.formats.dialects.values import (
    Context,
    Item,
    as_client,
    as_id,
    as_object,
    as_text,
    as_time,
    dig,
)
from archiver.formats.dialects.x_attachments import set_article, set_card, set_no_media
from archiver.formats.dialects.x_text import set_quote, set_retweet, set_text
from archiver.post import RETWEET, Json, Sighting


def read(record: Json, context: Context) -> list[Item]:
    found: list[Item] = []
    seen_at = as_time(record.get("timestamp_collected")) or context.received_at
    if s := _sight(record if "legacy" in record else record["data"], seen_at, found):
        s.collected = True
    return found


def _sight(result: Any, seen_at: int | None, found: list[Item]) -> Sighting | None:
    tweet = as_object(dig(result, "tweet") or result)
    legacy = as_object(tweet.get("legacy"))
    post_id = as_id(tweet.get("rest_id")) or as_id(legacy.get("id_str"))
    if not post_id or type(legacy.get("full_text")) is not str:
        return None
    s = v1.basics(legacy, "graphql", seen_at)
    s.id, s.json = post_id, tweet
    found.append(s)
    s.client = s.client or as_client(tweet.get("source"))
    edits = as_object(tweet.get("edit_control"))
    s.edit_of_id = v1.first_version(s.id, edits.get("initial_tweet_id") or edits.get("edit_tweet_ids"))
    _set_author(s, as_object(dig(tweet, "core", "user_results", "result")) or {"legacy": tweet.get("user")})
    original = _sight(dig(legacy, "retweeted_status_result", "result"), seen_at, found)
    quoted = _sight(dig(tweet, "quoted_status_result", "result"), seen_at, found)
    if original:
        set_retweet(s, original)
        return s
    v1.content(s, legacy)
    if not s.media:
        set_no_media(s)
    if s.kind == RETWEET:  # of a post that is no longer available
        return s
    s.counts = v1.with_views(s.counts, dig(tweet, "views", "count"))
    if "card" in tweet:
        set_card(s, tweet["card"])
    if "article" in tweet:
        set_article(s, dig(tweet, "article", "article_results", "result"))
    s.community_note = as_text(dig(tweet, "birdwatch_pivot", "subtitle", "text"))
    note = as_object(dig(tweet, "note_tweet", "note_tweet_results", "result"))
    if type(note.get("text")) is str:
        mentions, s.text_cut = s.mentions or {}, False
        set_text(s, note["text"], note.get("entity_set"))
        s.mentions = mentions | (s.mentions or {})  # a reply's note lacks the names replied to
    if quoted:
        set_quote(s, quoted)
    return s


def _set_author(s: Sighting, user: Json) -> None:
    """X has moved a user's fields out of `legacy` in two steps."""
    core, legacy, bio = (as_object(user.get(key)) for key in ("core", "legacy", "profile_bio"))
    moved = {
        "screen_name": core.get("screen_name"),
        "name": core.get("name"),
        "created_at": core.get("created_at"),
        "description": bio.get("description"),
        "entities": bio.get("entities"),
        "location": dig(user, "location", "location"),
        "url": dig(user, "website", "url"),
        "profile_image_url_https": dig(user, "avatar", "image_url"),
        "followers_count": dig(user, "relationship_counts", "followers"),
        "friends_count": dig(user, "relationship_counts", "following"),
        "statuses_count": dig(user, "tweet_counts", "tweets"),
        "verified": dig(user, "verification", "verified"),
    }
    s.author_id = s.author_id or as_id(user.get("rest_id"))
    if profile := legacy | {key: value for key, value in moved.items() if value not in (None, "", {})}:
        v1.set_author(s, profile)
