"""The monthly files of the archives that Twitter gave out until 2018: v1.1 without counts or a field for quotes."""

from archiver.formats.dialects import v1
from archiver.formats.dialects.values import Context, Item
from archiver.formats.dialects.x_text import set_quote_from_links
from archiver.post import RETWEET, Json


def read(tweet: Json, context: Context) -> list[Item]:
    found: list[Item] = []
    s = v1.sight(tweet, "grailbird", None, found)
    s.collected = True
    if s.kind != RETWEET:
        set_quote_from_links(s)
    return found
