"""Each shipped query beside an answer worked out in plain Python from the tweets themselves."""

import hashlib
import html
import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import combinations
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import pytest

from archiver.errors import UsageError
from archiver.query import saved
from archiver.shipped import shipped
from benchmarks.tweets import Stream
from tests.support.invented import page, post_id, retweet, save, tweet, v2
from tests.support.packed import own

pytestmark = pytest.mark.usefixtures("each_way")

STREAM = list(Stream(700, varied=False, days=40))
GONE = STREAM[1]["id_str"]
LIVE = [each for each in STREAM if GONE not in (each["id_str"], each.get("retweeted_status", {}).get("id_str"))]
LIMIT = {"limit": {"track": 5, "timestamp_ms": STREAM[9]["timestamp_ms"]}}


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive, deletion = new_module_archive(), {"delete": {"status": {"id_str": GONE}, "timestamp_ms": "1720000000000"}}
    archive.import_files(save(tmp_path_factory.mktemp("in") / "a", *STREAM, deletion, LIMIT))
    return archive


def is_retweet(each):
    return "retweeted_status" in each


def body(each):
    original = each.get("retweeted_status", each)
    return original.get("extended_tweet", original)


def text(each):
    return html.unescape(body(each).get("full_text") or body(each)["text"])


def when(each, tz="UTC"):
    return datetime.strptime(each["created_at"], "%a %b %d %H:%M:%S %z %Y").astimezone(ZoneInfo(tz))


def listed(kind, key, change=str.lower):
    return lambda each: {change(item[key]) for item in body(each)["entities"].get(kind, [])}


VALUES = {
    "hashtags": ("hashtag", listed("hashtags", "text")),
    "mentions": ("mention", listed("user_mentions", "screen_name")),
    "urls": ("url", listed("urls", "expanded_url", str)),
    "domains": ("domain", listed("urls", "expanded_url", lambda url: urlsplit(url).hostname)),
    "media": ("media", listed("media", "media_url_https", str)),
    "languages": ("lang", lambda each: {each["lang"]}),
    "clients": ("client", lambda each: {each["source"].split(">")[1].removesuffix("</a")}),
    "places": ("place", lambda each: {each["place"]["full_name"]} if each["place"] else set()),
}


def test_every_shipped_file_is_valid_and_is_a_view(held):
    for path in shipped("queries").glob("*.json"):
        saved.validate(json.loads(path.read_text()), path)
        if path.stem not in ("thread", "tweets"):
            assert (
                held.database()[path.stem].count_documents({}) == len(list(held.query(path.stem)))
                or saved.read(path).needs
            )


@pytest.mark.parametrize("name", VALUES)
def test_tallies(held, name):
    column, values = VALUES[name]
    uses = Counter(value for each in LIVE for value in values(each))
    retweeted = Counter(value for each in LIVE if is_retweet(each) for value in values(each))
    expected = [
        (value, count, retweeted[value]) for value, count in sorted(uses.items(), key=lambda pair: (-pair[1], pair[0]))
    ]
    assert [(row[column], row["posts"], row["retweets"]) for row in held.query(name)] == expected
    daily = Counter((when(each, "Asia/Jakarta").date(), value) for each in LIVE for value in values(each))
    rows = held.query(name, {"interval": "day"}, tz="Asia/Jakarta")
    assert {(row["period"].date(), row[column]): row["posts"] for row in rows} == daily


@pytest.mark.parametrize("tz", ["UTC", "Asia/Kathmandu", "America/New_York"])
@pytest.mark.parametrize("interval", ["minute", "hour", "day", "week", "month", "year"])
def test_volume_is_in_local_time_with_no_period_missing(held, interval, tz):
    def period(time):
        time -= timedelta(days=time.weekday() * (interval == "week"))
        zeroed = {"second": 0, "minute": 0, "hour": 0, "day": 1, "month": 1}
        depth = {"minute": 1, "hour": 2, "day": 3, "week": 3, "month": 4, "year": 5}[interval]
        return time.replace(**dict(list(zeroed.items())[:depth])).astimezone(UTC)

    chosen = LIVE[:60] if interval == "minute" else LIVE
    until = when(chosen[-1]) + timedelta(seconds=1)
    rows = list(held.query("volume", {"interval": interval}, tz=tz, until=until))
    assert {row["period"].astimezone(UTC): row["posts"] for row in rows if row["posts"]} == Counter(
        period(when(each, tz)) for each in chosen
    )
    step = timedelta(minutes={"minute": 1, "hour": 15}.get(interval, 600))
    moments = (when(chosen[0]) + step * n for n in range((until - when(chosen[0])) // step))
    every = {period(moment.astimezone(ZoneInfo(tz))) for moment in moments} | {period(when(chosen[-1], tz))}
    assert [row["period"].astimezone(UTC) for row in rows] == sorted(every)


def test_overview(held):
    (row,) = held.query("overview")
    assert (row["posts"], row["retweets"], row["first"], row["last"]) == (
        len(LIVE),
        sum(map(is_retweet, LIVE)),
        when(LIVE[0]),
        when(LIVE[-1]),
    )
    assert row["authors"] == len({each["user"]["id"] for each in LIVE})
    assert row["quotes"] == sum("quoted_status" in each for each in LIVE)
    assert row["replies"] == sum(bool(each["in_reply_to_status_id"]) for each in LIVE)
    assert [row["posts"] for row in held.query("overview", where="nothingatall")] == [0]


def latest(count):
    originals = [each.get("retweeted_status", each) for each in STREAM]
    seen = [each for original in originals for each in (original, original.get("quoted_status")) if each]
    return {each["id_str"]: each[count] for each in seen if each["id_str"] != GONE}


def test_authors(held):
    likes, expected = latest("favorite_count"), {}
    for each in LIVE:
        posts, received = expected.get(each["user"]["screen_name"], (0, None))
        expected[each["user"]["screen_name"]] = (
            posts + 1,
            received if is_retweet(each) else (received or 0) + likes[each["id_str"]],
        )
    assert {row["author"]: (row["posts"], row["likes_received"]) for row in held.query("authors")} == expected


@pytest.mark.parametrize(("by", "count"), [("retweets", "retweet_count"), ("likes", "favorite_count")])
def test_top_posts(held, by, count):
    expected = sorted(latest(count).items(), key=lambda pair: (-pair[1], pair[0]))[:20]
    assert [(row["id"], row[by]) for row in held.query("top-posts", {"by": by}, limit=20)] == expected


@pytest.mark.parametrize("name", ["favorited-retweets", "favorited-retweets-v1"])
def test_favorited_retweets(held, name):
    likes = {each["id_str"]: each["retweeted_status"]["favorite_count"] for each in LIVE if is_retweet(each)}
    assert {row["id"]: row["retweet_of_likes"] for row in held.query(name)} == {key: n for key, n in likes.items() if n}


def test_posts_ids_newest_and_tweets(held):
    assert [(row["id"], row["text"]) for row in held.query("posts")] == [(each["id_str"], text(each)) for each in LIVE]
    assert list(held.query("ids")) == [{"id": each["id_str"]} for each in LIVE]
    assert [row["id"] for row in held.query("newest", limit=2)] == [LIVE[-1]["id_str"], LIVE[-2]["id_str"]]
    assert sorted(held.query("tweets"), key=lambda each: each["id"]) == LIVE
    found = held.query("tweets", where="lang:es", match={"retweeted_status": {"$exists": True}})
    assert sorted(each["id"] for each in found) == [
        each["id"] for each in LIVE if each["lang"] == "es" and is_retweet(each)
    ]


def test_thread(held):
    parent = {each["id_str"]: each["in_reply_to_status_id_str"] for each in STREAM}

    def root(key):
        return root(parent[key]) if parent[key] else key

    largest = Counter(map(root, parent)).most_common(1)[0][0]
    members = [key for key in parent if root(key) == largest and key != GONE]
    assert len(members) > 2
    thread = held.query("thread", {"id": members[-1]})
    assert ([row["id"] for row in thread], thread.coverage.posts) == (members, len(members))


def test_thread_by_conversation_when_the_links_between_are_missing(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", page(*(v2(n, conversation_id=post_id(n // 10)) for n in (2, 3, 14)))))
    assert [row["id"] for row in archive.query("thread", {"id": post_id(3)})] == [post_id(2), post_id(3)]
    assert len(list(archive.query("thread", {"id": post_id(0)}))) == 2  # whose first post is not held
    with pytest.raises(UsageError, match="no post"):
        archive.query("thread", {"id": "$_id"})


def test_duplicates(held):
    authors = {}
    for each in LIVE:
        if not is_retweet(each):
            authors.setdefault(text(each), set()).add(each["user"]["id"])
    expected = {words: len(who) for words, who in authors.items() if len(who) > 1}
    assert expected
    assert {row["text"]: row["authors"] for row in held.query("duplicates")} == expected


def test_sample_is_the_lowest_hashes_under_the_seed(held):
    def draw(key):  # MongoDB's hashed index key: MD5 of its own seed, the type, and the value
        value = f"7:{key}".encode() + b"\0"
        digest = hashlib.md5(bytes(4) + (15).to_bytes(4, "little") + len(value).to_bytes(4, "little") + value).digest()
        return int.from_bytes(digest[:8], "little", signed=True)

    expected = sorted((each["id_str"] for each in LIVE), key=draw)[:25]
    assert [row["id"] for row in held.query("sample", {"size": "25", "seed": 7})] == expected


def test_geo_deleted_and_gaps(held):
    points = [(each["id_str"], *each["coordinates"]["coordinates"]) for each in LIVE if each["coordinates"]]
    assert [(row["id"], row["longitude"], row["latitude"]) for row in held.query("geo")] == points
    gone = {each["id_str"]: datetime.fromtimestamp(1_720_000_000, UTC) for each in STREAM if each not in LIVE}
    assert {row["id"]: row["deleted_at"] for row in held.query("deleted")} == gone
    assert [(row["kind"], row["missed"]) for row in held.query("gaps")] == [("limit", 5)]
    assert list(held.query("gaps", since="2030")) == []
    assert (held.query("ids").coverage.posts, held.query("ids").coverage.deleted_left_out) == (len(LIVE), len(gone))


def account(each):
    return each["user"]["id_str"]


def tags(each):
    return sorted(f"#{tag}" for tag in VALUES["hashtags"][1](each))


EDGES = {
    "retweet": lambda each: [(account(each), account(each["retweeted_status"]))] if is_retweet(each) else [],
    "quote": lambda each: [(account(each), account(each["quoted_status"]))] if "quoted_status" in each else [],
    "reply": lambda each: [(account(each), each["in_reply_to_user_id_str"])] if each["in_reply_to_user_id"] else [],
    "mention": lambda each: [
        (account(each), user["id_str"]) for user in body(each)["entities"]["user_mentions"] if not is_retweet(each)
    ],
    "co-hashtag": lambda each: combinations(tags(each), 2),
    "author-hashtag": lambda each: [(account(each), tag) for tag in tags(each)],
}


@pytest.mark.parametrize("kind", EDGES)
def test_networks(held, kind):
    rows = held.query("network", {"kind": kind})
    assert {(row["source"], row["target"]): row["weight"] for row in rows} == Counter(
        edge for each in LIVE for edge in EDGES[kind](each)
    )


def test_an_account_named_only_by_handle_joins_its_id(archive, tmp_path):
    original, fan = tweet(1, by="Star"), tweet(0, by="fan")["user"]
    typed = [page(v2(number, f"RT @{name}: hi $ABC", fan["id_str"])) for number, name in ((3, "star"), (4, "nobody"))]
    archive.import_files(save(tmp_path / "a", retweet(2, original), *typed, own(5, "RT @star: hi")))
    edges = [(row["source"], row["target"], row["weight"]) for row in archive.query("network")]
    assert edges == [(fan["id_str"], account(original), 2), (fan["id_str"], "@nobody", 1)]
    assert list(archive.query("cashtags")) == [{"cashtag": "abc", "posts": 2, "retweets": 2}]


def test_history_has_the_counts_that_retweets_saw(held):
    key = Counter(each["retweeted_status"]["id_str"] for each in LIVE if is_retweet(each)).most_common(1)[0][0]
    saw = [
        each["retweeted_status"]["retweet_count"]
        for each in STREAM
        if each.get("retweeted_status", {}).get("id_str") == key
    ]
    history = [row["retweets"] for row in held.history(key)]
    assert history == sorted(history)
    assert {0, *saw} <= set(history)


def test_volume_covers_the_dates_asked_for(held):
    rows = held.query("volume", since="2024-03-02", until="2024-03-06", tz="Asia/Jakarta")
    assert [(row["period"].day, row["posts"] > 0) for row in rows] == [(2, False), (3, False), (4, True), (5, True)]
    with pytest.raises(UsageError, match="longer interval"):
        list(held.query("volume", {"interval": "minute"}, since="2020"))


def test_an_author_known_only_by_handle_is_the_same_author(archive, tmp_path):
    unkeyed = tweet(2, "#a", user={"screen_name": "EXAMPLE"})
    archive.import_files(save(tmp_path / "a", tweet(1, "#a"), unkeyed))
    assert [(row["author_id"], row["posts"]) for row in archive.query("authors")] == [(account(tweet(1)), 2)]
    assert [row["authors"] for row in archive.query("overview")] == [1]
    assert [row["weight"] for row in archive.query("network", {"kind": "author-hashtag"})] == [2]
