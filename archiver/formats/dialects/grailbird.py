"""The archives that Twitter gave out until 2018: v1.1 without counts, and the same posts in tweets.csv."""

from archiver.formats.dialects import v1
from archiver.formats.dialects.values import Context, Item, as_client, as_id, as_text, as_time, texts, without_nulls
from archiver.formats.dialects.x_text import (
    looks_cut,
    set_owner,
    set_quote_from_links,
    set_retweet_from_text,
    set_text,
    status_link,
)
from archiver.post import REPLY, RETWEET, Json, Sighting


def read(record: Json, context: Context) -> list[Item]:
    if "id_str" in record and "created_at" in record:
        found: list[Item] = []
        s = v1.sight(record, "grailbird", None, found)
        s.collected = True
        if s.kind != RETWEET:
            set_quote_from_links(s)
        return found
    get = without_nulls(record).get
    s = Sighting(record["tweet_id"], "grailbird", record, created_at=as_time(get("timestamp")))
    s.text_rank, s.text_cut = 0, looks_cut(record["text"])
    set_owner(s, context.owner)
    set_text(s, record["text"], None)
    s.client = as_client(get("source"))
    if "expanded_urls" in record:
        links = as_text(get("expanded_urls")).replace(",http", " http").split()
        s.urls = texts([link for link in links if not (status_link(link)[1] and "/photo/" in link)])
    s.retweet_of_id = as_id(get("retweeted_status_id"))
    if set_retweet_from_text(s, known=get("retweeted_status_id") is not None):
        s.retweet_of_author_id = as_id(get("retweeted_status_user_id"))
    else:
        s.reply_to_id, s.reply_to_author_id = as_id(get("in_reply_to_status_id")), as_id(get("in_reply_to_user_id"))
        if get("in_reply_to_status_id"):  # a spreadsheet may have rounded it, and it still shows a reply
            s.kind = REPLY
        set_quote_from_links(s)
    return [s]
