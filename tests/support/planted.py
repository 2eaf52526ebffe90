"""A marked post in every dialect, in each place where a record can hold it."""

import csv
import gzip
import io
import json
from typing import NamedTuple

from tests.support.invented import WHEN, lines, page, post_id, tweet, user, v2
from tests.support.outboxes import activity
from tests.support.packed import own, tarred, zipped

MARK = "zqxmarkjvw"
TEXT = f"{MARK} un café très discret, which its author regrets"
LINK = f"https://twitter.com/victim/status/{post_id(1)}"
ISO = "2023-09-08T04:16:00.000Z"


class Planted(NamedTuple):
    """Each record but `bystander` holds the marked text. `quoting` and `card` are of another post, number 2."""

    id: str
    link: str
    collected: dict
    bystander: dict
    quoting: dict | None = None
    card: dict | None = None


def _v1():
    victim, unwound = tweet(1, TEXT, "victim"), {"url": LINK, "title": "Victim on X", "description": f"“{TEXT}”"}
    quoting = tweet(2, quoted_status_id_str=post_id(1))
    card = quoting | {"entities": {"urls": [{"url": "https://t.co/a", "expanded_url": LINK, "unwound": unwound}]}}
    return Planted(post_id(1), LINK, victim, tweet(3), quoting | {"quoted_status": victim}, card)


def _v2():
    victim, quoting = v2(1, TEXT, "8"), v2(2, referenced_tweets=[{"type": "quoted", "id": post_id(1)}])
    card = quoting | {"entities": {"urls": [{"expanded_url": LINK, "description": TEXT[:20] + "…"}]}}
    return Planted(post_id(1), LINK, page(victim), page(v2(3)), page(quoting, tweets=[victim, victim]), page(card))


def _graphql():
    def result(number, text, **legacy):
        author = {"user_results": {"result": {"rest_id": "7", "legacy": user()}}}
        return {"rest_id": post_id(number), "core": author, "legacy": {"created_at": WHEN, "full_text": text, **legacy}}

    victim, quoting = result(1, TEXT), result(2, "look", quoted_status_id_str=post_id(1))
    values = [{"key": "description", "value": {"string_value": TEXT}}]
    card = quoting | {"card": {"legacy": {"url": "https://t.co/a", "binding_values": values}}}
    return Planted(
        post_id(1), LINK, victim, result(3, "hi"), quoting | {"quoted_status_result": {"result": victim}}, card
    )


def _snscrape():
    def scraped(number, text, **fields):
        author = {"username": "example", "id": 7}
        return {
            "id": int(post_id(number)),
            "date": ISO,
            "rawContent": text,
            "user": author,
            "retweetCount": 0,
            **fields,
        }

    victim = scraped(1, TEXT)
    card = scraped(2, "look", card={"url": LINK, "title": TEXT})
    return Planted(post_id(1), LINK, victim, scraped(3, "hi"), scraped(2, "look", quotedTweet=victim), card)


def _gnip():
    def activity(number, text, **fields):
        key = f"tag:search.twitter.com,2005:{post_id(number)}"
        return {"id": key, "verb": "post", "body": text, "postedTime": ISO, "object": {"summary": text}, **fields}

    victim = activity(1, TEXT)
    card = activity(2, "look", gnip={"urls": [{"expanded_url": LINK, "expanded_url_description": TEXT}]})
    return Planted(post_id(1), LINK, victim, activity(3, "hi"), activity(2, "look", twitter_quoted_status=victim), card)


def _twint():
    def row(number, text, **fields):
        link = f"https://twitter.com/example/status/{post_id(number)}"
        return {"id": post_id(number), "tweet": text, "username": "example", "link": link, "nlikes": 0, **fields}

    return Planted(post_id(1), LINK, row(1, TEXT), row(3, "hi"), card=row(2, "look", quote_url=LINK, quote_text=TEXT))


def _grailbird():
    victim, bystander = ({**tweet(number, text), "geo": {}, "entities": {}} for number, text in ((1, TEXT), (3, "hi")))
    return Planted(post_id(1), LINK, victim, bystander)


def _twitterapi():
    def scraped(number, text, **fields):
        return {"id": post_id(number), "text": text, "createdAt": WHEN, "author": {"userName": "example"}, **fields}

    victim = scraped(1, TEXT)
    values = [{"key": "description", "value": {"string_value": TEXT}}]
    card = scraped(2, "look", entities={"urls": [{"expanded_url": LINK}]}, card={"binding_values": values})
    return Planted(post_id(1), LINK, victim, scraped(3, "hi"), scraped(2, "look", quoted_tweet=victim), card)


def _fxtwitter():
    def status(number, text, **fields):
        known = {"author": {"screen_name": "example"}, "likes": 0, "created_timestamp": 1_694_146_560}
        return {"id": post_id(number), "text": text, "raw_text": {"text": text}, **known, **fields}

    answers = (status(1, TEXT), status(3, "hi"), status(2, "look", quote=status(1, TEXT)))
    return Planted(post_id(1), LINK, *({"code": 200, "message": "OK", "tweet": each} for each in answers))


def _syndication():
    def embedded(number, text, **fields):
        return tweet(number, text, created_at=ISO, conversation_count=0, **fields)

    victim = embedded(1, TEXT)
    return Planted(post_id(1), LINK, victim, embedded(3, "hi"), embedded(2, "look", quoted_tweet=victim, parent=victim))


def _global_objects():
    def response(*tweets):
        """Its timeline has the first of the tweets."""
        entries = [{"content": {"item": {"content": {"tweet": {"id": tweets[0]["id_str"]}}}}}]
        held = {"tweets": {each["id_str"]: each for each in tweets}, "users": {"7": user() | {"id_str": "7"}}}
        return {"globalObjects": held, "timeline": {"instructions": [{"addEntries": {"entries": entries}}]}}

    def legacy(number, text, **fields):
        return {"id_str": post_id(number), "created_at": WHEN, "full_text": text, "user_id_str": "7", **fields}

    victim, quoting = legacy(1, TEXT), legacy(2, "look", quoted_status_id_str=post_id(1))
    return Planted(post_id(1), LINK, response(victim), response(legacy(3, "hi")), response(quoting, victim))


def _search_api():
    def result(number, text):
        found = {"id": int(post_id(number)), "text": text, "from_user": "example"}
        return {"results": [found | {"created_at": "Fri, 08 Sep 2023 04:16:00 +0000"}]}

    return Planted(post_id(1), LINK, result(1, TEXT), result(3, "hi"))


def _likes():
    victim, bystander = ({"like": {"tweetId": post_id(n), "fullText": text}} for n, text in ((1, TEXT), (3, "hi")))
    return Planted(post_id(1), LINK, victim, bystander)


def _outbox():
    victim = activity(1, TEXT)
    return Planted(victim["object"]["id"], victim["object"]["url"], victim, activity(3, "hi"))


def _bluesky():
    def view(number, text, **record):
        uri = f"at://did:plc:victim/app.bsky.feed.post/3kabcdefghij{number}"
        author = {"did": "did:plc:victim", "handle": "victim.example.org"}
        return {"uri": uri, "author": author, "record": {"text": text, "createdAt": ISO, **record}}

    victim, link = view(1, TEXT), "https://bsky.app/profile/victim.example.org/post/3kabcdefghij1"
    quoting = view(2, "look", embed={"record": {"uri": victim["uri"]}}) | {"embed": {"record": victim}}
    card = view(2, "look", embed={"external": {"uri": link, "title": "Victim", "description": TEXT}})
    return Planted(victim["uri"], link, victim, view(3, "hi"), quoting, card)


def _mastodon():
    def status(number, text, **fields):
        key, account = f"11000000000000000{number}", {"acct": "victim", "url": "https://social.example/@victim"}
        names = {"uri": f"https://social.example/users/victim/statuses/{key}", "url": f"{account['url']}/{key}"}
        return {"id": key, **names, "account": account, "created_at": ISO, "content": f"<p>{text}</p>", **fields}

    victim = status(1, TEXT)
    quoting = status(2, "look", quote={"state": "accepted", "quoted_status": victim})
    card = status(2, "look", card={"url": victim["url"], "description": TEXT})
    return Planted(victim["uri"], victim["url"], victim, status(3, "hi"), quoting, card)


DIALECTS = {
    "v1": _v1(), "v2": _v2(), "graphql": _graphql(), "snscrape": _snscrape(), "gnip": _gnip(), "twint": _twint(),
    "grailbird": _grailbird(), "takeout": Planted(post_id(1), LINK, own(1, TEXT), own(3, "hi")),
    "bluesky": _bluesky(), "mastodon": _mastodon(), "twitterapi": _twitterapi(), "fxtwitter": _fxtwitter(),
    "syndication": _syndication(), "global_objects": _global_objects(), "search_api": _search_api(),
    "likes": _likes(), "outbox": _outbox(),
}  # fmt: skip


def _in_cells(records):
    rows = [["id", "text", "json"], *([number, "", json.dumps(each)] for number, each in enumerate(records))]
    csv.writer(out := io.StringIO()).writerows(rows)
    return out.getvalue().encode()


def _unescaped(records):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records)


def _har(records):
    entries = [{"request": {}, "response": {"content": {"text": json.dumps(each)}}} for each in records]
    return json.dumps({"log": {"version": "1.2", "entries": entries}}).encode()


CONTAINERS = {
    "lines": lambda records: lines(*records),
    "array": lambda records: json.dumps(records).encode(),
    "pretty": lambda records: "".join(json.dumps(each, indent=2) for each in records).encode(),
    "wrapper": lambda records: json.dumps({"rows": [{"doc": each} for each in records]}).encode(),
    "strings": lambda records: lines(*map(json.dumps, records)),
    "reprs": lambda records: "\n".join(map(repr, records)).encode(),
    "cells": _in_cells,
    "utf-16": lambda records: _unescaped(records).encode("utf-16"),
    "cp1252": lambda records: _unescaped(records).encode("cp1252"),
    "packed": lambda records: zipped({"a.tar.gz": gzip.compress(tarred({"a": lines(*records)}))}),
    "har": _har,
}


def cut_copies(planted):
    """Lines that are cut short or are not JSON, in which only the text shows whose they are."""
    whole = json.dumps(planted.collected)
    return lines(
        planted.bystander,
        whole[: whole.index("regrets")].encode(),
        f'{{"text": "{TEXT[:40]}'.encode("cp1252"),
        f"Saved a post: {TEXT}".encode(),
    )
