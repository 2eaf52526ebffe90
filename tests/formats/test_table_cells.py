"""Cells that can be misread without a sign: times, counts, R's escapes, and those of our own exports."""

import json
from datetime import datetime

import pytest

from archiver.formats.tables import rows
from archiver.load.documents import rank
from archiver.shipped import shipped
from tests.support.invented import lines, tweet
from tests.support.reading import assert_has, items, outcome, posts_in
from tests.support.tables import as_csv, id_of, row

TOOT = "tag:example.social,2017-04-14:objectId=624357:objectType=Status"


def post_of(cells):
    (post,) = posts_in(as_csv([cells]).rstrip())
    return post


def columns_of(query):
    """From a pipeline's JSON, or from the JSON in an SQL file's first comment."""
    (path,) = shipped("queries").glob(f"{query}.*")
    text = path.read_text()
    return json.JSONDecoder().raw_decode(text, text.index("{"))[0].get("columns", ())


def exported(query, **cells):
    return dict.fromkeys(columns_of(query), "") | row(1) | cells


def test_a_row_never_outranks_a_dialect_and_our_own_ranks_last():
    (v2,) = items(lines({"data": {"id": id_of(1), "text": "a", "edit_history_tweet_ids": [id_of(1)]}}))
    (other,) = items(as_csv([row(1, handle="ann")]))
    (ours,) = items(as_csv([row(1, author="ann", text_cut="false", kind="original")]))
    assert rank(items(lines(tweet(1)))[0], "0") > rank(v2, "0") > rank(other, "f") > rank(ours, "f")


@pytest.mark.parametrize(
    ("cells", "hour"),
    [
        ({"date": "Mon Apr 06 10:19:45 PDT 2009"}, 17),
        ({"date": "2009-04-06 10:19:45 EST"}, 15),
        ({"date": "2009-04-06 10:19:45 CEST"}, 8),
        ({"date": "2009-04-06 10:19:45 UTC+2"}, 8),
        ({"date": "2009-04-06 10:49:45 GMT+5:30"}, 5),
        ({"date": "Mon Apr 06 2009 10:19:45 GMT-0700 (Pacific Daylight Time)"}, 17),
        ({"date": "Mon Apr 06 2009 10:19:45 GMT+0200 (Central European Summer Time)"}, 8),
        ({"date": "2009-04-06 10:19:45 IST"}, None),
        ({"date": "2009-04-06 10:19:45 XYZ"}, None),
        ({"date": "20090406101945"}, 10),
        ({"date": "2009-04-06", "time": "10:19:45"}, 10),
        ({"date": "2009-04-06", "time": "10:19:45 PM"}, 22),
        ({"date": "2009-04-06", "time": "10:19:45", "timezone": "-0700"}, 17),
    ],
)
def test_times_are_right_or_unknown(cells, hour):
    post = post_of({"tweet_id": "1467810369", "text": "a", **cells})
    assert post["created_at"] == (hour and datetime(2009, 4, 6, hour, 19, 45))


def test_top_posts_read_back():
    post = post_of(exported("top-posts", collected="false", text="'=1 &amp; #B", likes="3"))
    assert_has(post, collected=False, text="=1 &amp; #B", hashtags=["b"], likes=3)


@pytest.mark.parametrize(
    "query", ["top-posts", "thread", "geo", "deleted", "favorited-retweets", "scored-posts", "most-positive"]
)
def test_every_list_of_posts_reads_back_from_mastodon(query):
    post = post_of(exported(query, id=TOOT, author="ann@example.social"))
    assert_has(post, _id=TOOT, platform="mastodon", author="ann@example.social", dialect="export-query")


def test_every_shipped_list_of_posts_gives_its_retweets_back_as_retweets():
    lists = {
        name: columns
        for name in sorted(path.stem for path in shipped("queries").iterdir())
        if {"id", "text"} <= set(columns := columns_of(name))
    }
    assert {"geo", "thread", "coordination-posts"} <= lists.keys()
    for name, columns in lists.items():
        known = row(1, kind="retweet", retweet_of_id=id_of(0))
        assert post_of({column: known.get(column, "") for column in columns})["kind"] == "retweet", name


@pytest.mark.parametrize("platform", ["x", "mastodon"])
def test_pseudonyms_are_refused(platform):
    cells = row(1, id="post_57ae56684cef37c4", platform=platform, text_cut="false", kind="original")
    assert outcome(as_csv([cells])) == ([], [rows.PSEUDONYMISED])


def test_abbreviated_counts():
    post = post_of(row(1, likes="1.2K", retweets="15k", followers="4,1 M"))
    assert_has(post, likes=1200, retweets=15_000, author_followers=4_100_000)


@pytest.mark.parametrize(
    "written", ["<U+0001F602>", "<ed><U+00A0><U+00BD><ed><U+00B8><U+0082>", "<f0><9f><98><82>", "<U+D83D><U+DE02>"]
)
def test_escapes_of_r(written):
    assert post_of(row(1, text=f"a <ed> {written}"))["text"] == "a <ed> 😂"


def test_truncated_is_believed_unless_the_text_is_the_whole_one():
    assert post_of(row(1, truncated="TRUE"))["text_cut"]
    assert not post_of(row(1, truncated="TRUE", text="word " * 40))["text_cut"]


@pytest.mark.parametrize(("written", "read"), [("694480.0", "694480"), (694480.0, "694480"), ("1.09e+17", None)])
def test_our_export_keeps_empty_lists_and_mends_floats(written, read):
    lists = {"urls": [], "media": [], "videos": [], "alt_texts": []}
    (post,) = posts_in(row(1, id=TOOT, platform="mastodon", text_cut=False, kind="reply", reply_to_id=written, **lists))
    assert_has(post, reply_to_id=read, **lists)
