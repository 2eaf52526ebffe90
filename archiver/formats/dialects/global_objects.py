"""The web client's responses of 2019 to 2023: v1.1 tweets and their authors in maps by id, and a timeline of ids."""

from collections.abc import Iterator
from typing import Any

from archiver.formats.dialects import v1
from archiver.formats.dialects.values import Context, Item, Unreadable, as_id, as_object, dig, own_id
from archiver.formats.dialects.x_text import set_quote, set_retweet
from archiver.post import RETWEET, Json, Notice, Sighting


def read(response: Json, context: Context) -> list[Item]:
    tweets, users = response["globalObjects"]["tweets"], as_object(response["globalObjects"].get("users"))
    if not tweets:
        return [Notice("event")]  # the last page of a search
    sightings = [_sight(tweet, users, context) for tweet in tweets.values() if v1.is_tweet(tweet)]
    by_id = {s.id: s for s in sightings}
    if "timeline" in response:
        collected = set(_ids_shown(response["timeline"]))
    else:
        collected = by_id.keys() - {linked for s in sightings for linked in (s.retweet_of_id, s.quote_of_id)}
    for s in sightings:
        s.collected = s.id in collected
        if s.retweet_of_id in by_id:
            set_retweet(s, by_id[s.retweet_of_id])
        elif s.kind != RETWEET and s.quote_of_id in by_id:
            set_quote(s, by_id[s.quote_of_id])
    if len(sightings) < len(tweets):
        return [*sightings, Unreadable("a tweet in globalObjects has no id or no text")]
    return [*sightings]


def _sight(tweet: Json, users: Json, context: Context) -> Sighting:
    s = v1.basics(tweet, "global_objects", context.received_at)
    s.author_id = s.author_id or as_id(tweet.get("user_id"))
    if user := as_object(users.get(s.author_id)):
        v1.set_author(s, user)
        s.includes = {"users": [user]}
    v1.content(s, tweet)
    if s.kind != RETWEET:
        s.counts = v1.with_views(s.counts, dig(tweet, "ext_views", "count"))
    return s


def _ids_shown(node: Any) -> Iterator[str]:
    """Entries, modules and threads nest differently, but each names a post as `"tweet": {"id": ...}`."""
    if type(node) is dict:
        yield own_id(as_object(node.get("tweet")))
        node = list(node.values())
    if type(node) is list:
        for child in node:
            yield from _ids_shown(child)
