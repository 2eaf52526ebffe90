"""Invented posts at given times, with the ids that X would have given them."""

from datetime import UTC, datetime
from itertools import count

from archiver.post import SNOWFLAKE_EPOCH
from tests.support.invented import WHEN_MS

_serials = count()


def stamp(ms):
    return datetime.fromtimestamp(ms // 1000, UTC).strftime("%a %b %d %H:%M:%S +0000 %Y")


def account_id(name):
    return str(int.from_bytes(name.encode()[-7:]))


def at(seconds, by, text="hello", *, links=(), tags=(), days_old=1000, **fields):
    """A v1.1 tweet, that many seconds after `WHEN`."""
    ms = WHEN_MS + round(seconds * 1000)
    key = (ms - SNOWFLAKE_EPOCH) << 22 | next(_serials)
    user = {"id_str": account_id(by), "screen_name": by, "followers_count": 987_000 + len(by)}
    user["created_at"] = stamp(WHEN_MS - days_old * 86_400_000)
    entities = {"urls": [{"expanded_url": link} for link in links], "hashtags": [{"text": tag} for tag in tags]}
    return {
        "created_at": stamp(ms),
        "id": key,
        "id_str": str(key),
        "text": text,
        "user": user,
        "entities": entities,
        **fields,
    }


def retweet_at(seconds, by, original, **fields):
    return at(
        seconds, by, f"RT @{original['user']['screen_name']}: {original['text']}", retweeted_status=original, **fields
    )
