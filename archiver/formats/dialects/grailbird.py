"""The archives that Twitter gave out until 2018: v1.1 without counts, and the same posts in tweets.csv."""

from archiver.formats.dialects import v1
from archiver.formats.dialects.values import Context, Item, as_client, as_id, as_text, as_time, texts
from archiver.formats.dialects.x_text import set_owner, set_retweet_from_text, set_text, status_link
from archiver.post import Json, Sighting


def read(record: Json, context: Context) -> list[Item]:
    if "id_str" in record and "created_at" in record:
        found: list[Item] = []
        v1.sight(record, "grailbird", None, found).collected = True
        return found
    get = record.get
    s = Sighting(record["tweet_id"], "grailbird", record, created_at=as_time(get("timestamp")))
    set_owner(s, context.owner)
    set_text(s, record["text"], None)
    s.client = as_client(get("source"))
    if "expanded_urls" in record:
        links = as_text(get("expanded_urls")).replace(",http", " http").split()
        s.urls = texts([link for link in links if not (status_link(link)[1] and "/photo/" in link)])
    s.retweet_of_id = as_id(get("retweeted_status_id"))
    if s.retweet_of_id:
        set_retweet_from_text(s, known=True)
        s.retweet_of_author_id = as_id(get("retweeted_status_user_id"))
    else:
        s.reply_to_id, s.reply_to_author_id = as_id(get("in_reply_to_status_id")), as_id(get("in_reply_to_user_id"))
    return [s]
