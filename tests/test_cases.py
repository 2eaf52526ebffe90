"""Small inputs, each of a kind that has broken another tool, imported in both orders."""

import bz2
import gzip
import json
from dataclasses import dataclass, field

import pytest

from archiver.load.ledger import IncompleteError
from tests.support.invented import WHEN, WHEN_MS, delete, lines, page, post_id, posts, retweet, stored_bytes, tweet, v2
from tests.support.packed import LONG, TAKEOUT, own, tarred, ytd, zipped


@dataclass
class Case:
    files: dict
    posts: dict
    fails: bool = False
    set_aside: int = 0
    never_stored: list = field(default_factory=list)


def seen(number, day, retweets):
    original = tweet(1, by="other", retweet_count=retweets, favorite_count=7)
    return lines(retweet(number, original, timestamp_ms=str(WHEN_MS + day * 86_400_000)))


WHOLE = {"full_text": "one two three #End", "entities": {"hashtags": [{"text": "End"}]}}
ENVELOPE = {"id": 1, "source_platform": "twitter.com", "timestamp_collected": WHEN_MS}
CAPTURED = {
    "id": 1.7e18, "rest_id": post_id(1), "views": {"count": "12"},
    "core": {"user_results": {"result": {"core": {"screen_name": "example"}}}},
    "legacy": {"created_at": WHEN, "full_text": "hi", "entities": {}},
}  # fmt: skip

CASES = {
    "awkward values": Case(
        {"a.jsonl": lines(
            tweet(1, "cut \ud83d"), tweet(2, "a\0b"), tweet(3, "$TSLA up", extra={"$type": "x", "a.b": 1, "": 2}),
            tweet(4, extra=[2**64, 2**63]), tweet(5, language="und"), tweet(6, **{"$top": 1, "a\0b": 2, "_id": 3, "_archive": 4}),
            tweet(7, extra={"$ref": "x", "$id": 1}), json.dumps(tweet(8, "bad ? byte")).encode().replace(b"?", b"\xff"),
        ), "b.jsonl": lines(tweet(3, "$TSLA up", **{"$type": 1, "more": "$x", "still": 1}))},
        {1: {"text": "cut \ufffd"}, 2: {"text": "a\0b"}, 3: {"text": "$TSLA up"}, 4: {}, 5: {}, 6: {}, 7: {}, 8: {"text": "bad \ufffd byte"}},
    ),
    "cut gzip": Case(
        {"a.jsonl.gz": gzip.compress(lines(tweet(1), tweet(2), tweet(9)), 0)[:-60], "b.jsonl": lines(tweet(3))},
        {1: {}, 2: {}, 3: {}}, fails=True, set_aside=1,
    ),
    "cut lines": Case(
        {"a.jsonl": lines(tweet(1), b'{"id_str":"2","text":"cu', tweet(3)) + b'{"id_str":"17'}, {1: {}, 3: {}}, set_aside=2
    ),
    "cut retweet": Case(
        {"a.jsonl": lines(retweet(2, tweet(1, "one two…", favorite_count=9, extended_tweet=WHOLE), truncated=False, retweet_count=4))},
        {2: {"text": "one two three #End", "hashtags": ["end"], "retweet_of_likes": 9, "retweets": None, "text_cut": False}},
    ),
    "double encoded": Case({"a.json": lines(json.dumps(tweet(1)), json.dumps(tweet(2)))}, {1: {}, 2: {}}),
    "escapes": Case({"a.jsonl": lines(tweet(1, "a &amp; b &lt;3 &amp;lt; x&copy=1"))}, {1: {"text": "a & b <3 &lt; x&copy=1"}}),
    "glued": Case({"a.json": (json.dumps(tweet(1)) + json.dumps(tweet(2, "}{"))).encode()}, {1: {}, 2: {"text": "}{"}}),
    "later counts": Case(
        {"a.jsonl": lines(tweet(1, by="other", retweet_count=0, favorite_count=0, timestamp_ms=str(WHEN_MS))),
         "b.jsonl": seen(2, 1, 50), "c.jsonl": seen(3, 2, 48)},
        {1: {"retweets": 48, "likes": 7}, 2: {"retweet_of_retweets": 50}, 3: {}},
    ),
    "long post": Case(
        {"a.jsonl": lines(
            page(v2(1, "start…", note_tweet={"text": LONG})),
            page(v2(2, "start…", note_post={"text": LONG}, public_metrics={"repost_count": 3, "new_count": 5})),
        )},
        {1: {"text": LONG, "author": "example", "likes": None}, 2: {"text": LONG, "retweets": 3}},
    ),
    "not tweets": Case({"a.json": lines({"token": "not-for-the-archive"})}, {}, fails=True, never_stored=["not-for-the-archive"]),
    "notices": Case(
        {"a.jsonl": lines(tweet(1), b"", {"limit": {"track": 3}}, delete(2), delete(9)),
         "b.jsonl": lines(tweet(2), retweet(3, tweet(2)), retweet(4, tweet(9)))},
        {1: {}},
    ),
    "poorer copy": Case(
        {"a.jsonl": lines(tweet(1, favorite_count=9, retweet_count=0)), "tweets.js": ytd("tweets", own(1))},
        {1: {"author": "example", "likes": 9, "dialect": "v1"}},
    ),
    "referenced": Case(
        {"a.jsonl": lines(page(
            v2(2, "RT @other: the who…", referenced_tweets=[{"type": "retweeted", "id": post_id(1)}]),
            v2(3, referenced_tweets=[{"type": "replied_to", "id": post_id(9)}]),
            tweets=[v2(1, "the whole text", "8", public_metrics={"like_count": 5})],
        ))},
        {2: {"text": "the whole text", "retweet_of_author": "other", "retweet_of_likes": 5}, 3: {"kind": "reply", "reply_to_id": post_id(9)}},
    ),
    "rounded ids": Case({"a.jsonl": lines(tweet(1) | {"id": 17 * 10**17}, tweet(2) | {"id": 1.7e18})}, {1: {}, 2: {}}),
    "stream grab": Case(
        {"grab.tar": tarred({"04/16.json.bz2": bz2.compress(lines(tweet(1))), "04/17.json.gz": gzip.compress(lines(tweet(2)))})},
        {1: {}, 2: {}},
    ),
    "takeout zip": Case(
        {"twitter.zip": zipped(TAKEOUT)}, {1: {"author": "example", "likes": 2}, 2: {"text": LONG, "author_id": "7"}},
        never_stored=["a private message", "private@example.org"],
    ),
    "web capture": Case({"a.ndjson": lines({**ENVELOPE, "data": CAPTURED})}, {1: {"author": "example", "views": 12, "hashtags": []}}),
    "windows": Case(
        {"a.json": (json.dumps(tweet(1, "café 東京"), ensure_ascii=False) + "\r\n").encode("utf-16"),
         "b.json": b"\xef\xbb\xbf" + lines(tweet(2))},
        {1: {"text": "café 東京"}, 2: {}},
    ),
}  # fmt: skip


def check(archive, paths, expected, fails, set_aside, never_stored):
    failures = 0
    for path in paths:
        try:
            archive.import_files(path)
        except IncompleteError:
            failures += 1
    found = posts(archive)
    assert {key: {name: post[name] for name in expected.get(key, ())} for key, post in found.items()} == expected
    assert bool(failures) == fails
    assert set_aside in (None, len(list(archive.rejects())))
    assert not [secret for secret in never_stored if secret.encode() in stored_bytes(archive)]
    assert archive.verify().problems == []


@pytest.mark.parametrize("name", CASES)
def test_case(name, new_archive, tmp_path):
    case = CASES[name]
    for file, content in case.files.items():
        (tmp_path / file).write_bytes(content)
    expected = {post_id(number): fields for number, fields in case.posts.items()}
    for order in {tuple(case.files), tuple(reversed(case.files))}:
        check(
            new_archive(), [tmp_path / file for file in order], expected, case.fails, case.set_aside, case.never_stored
        )


@pytest.mark.heavy
def test_the_cases_beside_the_corpus(corpus, new_archive):
    folders = sorted((corpus.parent / "cases").glob("*/expected.json"))
    if not folders:
        pytest.skip("there are no cases beside the corpus")
    for path in folders:
        case = json.loads(path.read_text())
        files = sorted(set(path.parent.iterdir()) - {path})
        check(
            new_archive(), files, case["posts"], case["exit"] == 1, case.get("set_aside"), case.get("never_stored", [])
        )
