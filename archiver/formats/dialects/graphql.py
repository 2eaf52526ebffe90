"""X's web GraphQL responses, and Zeeschuimer's captures of them. The post's `legacy` part is v1.1."""

from typing import Any

from archiver.formats.dialects import v1
from archiver.formats.dialects.values import (
    Context,
    Item,
    as_client,
    as_count,
    as_counts,
    as_flag,
    as_id,
    as_object,
    as_time,
    dig,
)
from archiver.formats.dialects.x_text import set_quote, set_retweet, set_text
from archiver.post import COUNTS, RETWEET, UNKNOWN, Json, Sighting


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
    s.media = s.media or []
    if s.kind == RETWEET:  # of a post that is no longer available
        return s
    s.counts = as_counts(*(s.counts or [UNKNOWN] * len(COUNTS))[:-1], dig(tweet, "views", "count"))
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
    core, legacy = as_object(user.get("core")), as_object(user.get("legacy"))
    s.author_id = s.author_id or as_id(user.get("rest_id"))
    s.author = core.get("screen_name") or legacy.get("screen_name") or s.author
    s.author_name = core.get("name") or legacy.get("name") or s.author_name
    s.author_followers = as_count(legacy.get("followers_count", dig(user, "relationship_counts", "followers")))
    s.author_verified = as_flag(legacy.get("verified", dig(user, "verification", "verified")))
