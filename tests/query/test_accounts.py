"""Accounts through their renames, and the posts that the matching ones retweet or quote."""

import json

import pytest

from archiver.errors import UsageError
from tests.support.engines import agreed
from tests.support.invented import WHEN_MS, delete, page, post_id, quote, retweet, save, tweet, v2

DAY = 86_400_000


def on(day, post):
    """As a stream delivered it, so many days after the first."""
    return post | {"created_at": f"Fri Sep {8 + day:02} 04:16:00 +0000 2023", "timestamp_ms": str(WHEN_MS + day * DAY)}


def by(key, handle, **profile):
    return {"user": {"id_str": key, "screen_name": handle, **profile}}


def promise(followers, retweets):
    profile = by("1", "minister", description="Serving", followers_count=followers, created_at="Mon Jan 04 10:00:00 +0000 2010")  # fmt: skip
    return tweet(1, "no new taxes", retweet_count=retweets, created_at="Fri Sep 01 04:16:00 +0000 2023", **profile)


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive, folder = new_module_archive(), tmp_path_factory.mktemp("accounts")
    records = [
        on(0, tweet(10, **by("7", "OldName", description="Night nurse", followers_count=5))),
        on(1, tweet(11, **by("7", "OldName", description="Night nurse", followers_count=5))),
        on(2, tweet(12, **by("7", "newname", description="Enfermería", followers_count=5))),
        on(3, tweet(13, **by("7", "newname", followers_count=8))),
        tweet(14, user={"screen_name": "oldname"}),
        on(0, tweet(15, **by("20", "shared"))), on(1, tweet(16, **by("20", "moved"))), on(2, tweet(17, **by("21", "shared"))),
        tweet(18, user={"screen_name": "shared"}),
        on(0, tweet(19, in_reply_to_screen_name="OldName", in_reply_to_user_id_str="7", in_reply_to_status_id_str=post_id(10))),
        on(0, retweet(30, promise(100, 1))), on(4, retweet(31, promise(90, 2), by="other")),
        on(4, tweet(32, "popular elsewhere", retweet_count=50)),
        on(5, quote(33, tweet(2, "quoted", retweet_count=7))), on(5, quote(34, tweet(3, "regretted"))), delete(3),
        page(v2(35, "RT @absent: lost", "8", referenced_tweets=[{"type": "retweeted", "id": post_id(4)}])),
    ]  # fmt: skip
    archive.import_files(save(folder / "a.jsonl", *records))
    return archive


def numbers(archive, where):
    return sorted(int(row["id"]) % 1000 for row in agreed(archive, "ids", where=where))


def test_from_follows_an_account_through_its_renames(held):
    for name in ("newname", "@OLDNAME", "7"):
        assert numbers(held, f"from:{name}") == [10, 11, 12, 13, 14]
    assert numbers(held, "to:newname") == [19]
    assert not {10, 14} & set(numbers(held, "-from:newname"))
    assert held.query("ids", where="from:newname").remarks == [
        "@newname is followed through its other handles: @oldname."
    ]
    pipeline = held.pipeline("ids", where="from:newname")
    assert len(list(held.database()["all_posts"].aggregate(pipeline))) == 5


def test_a_handle_that_two_accounts_have_had_means_both_and_says_so(held):
    assert numbers(held, "from:shared") == [15, 16, 17, 18]
    (remark,) = held.query("ids", where="from:shared").remarks
    assert remark.startswith("2 accounts have had the handle @shared")
    assert remark.endswith("20 (also @moved), 21.")
    assert numbers(held, "from:moved") == [15, 16]
    assert held.query("ids", where="from:nobody").remarks == ["The archive holds no post by 'nobody'."]


def test_bio(held):
    assert numbers(held, "bio:nurse") == [10, 11]
    assert numbers(held, 'bio:"night nurse" OR bio:enfermeria OR popular') == [10, 11, 12, 32]


def test_accounts_has_those_who_wrote_and_those_who_were_retweeted(held):
    rows = {row["author_id"] or row["author"]: row for row in held.query("accounts")}

    def of(key, *columns):
        return tuple(rows[key][column] for column in columns)

    assert of("1", "author", "posts", "retweeted", "bio", "followers") == ("minister", 0, 2, "Serving", 90)
    assert [rows["1"][name].day for name in ("created_at", "first_seen", "last_seen")] == [4, 8, 12]
    assert of("7", "author", "handles", "posts") == ("newname", ["oldname", "newname"], 5)
    assert of("7", "bio", "followers") == ("Enfermería", 8)
    assert [of(key, "posts", "handles") for key in ("20", "21", "shared")] == [
        (2, ["shared", "moved"]), (1, ["shared"]), (1, ["shared"]),
    ]  # fmt: skip
    assert of("absent", "posts", "retweeted") == (0, 1)


def test_under_a_filter_an_account_has_the_profile_of_the_matching_posts_and_all_its_handles(held):
    (row,) = held.query("accounts", where="bio:nurse")
    assert (row["author"], row["bio"], row["posts"], row["handles"]) == (
        "OldName", "Night nurse", 2, ["oldname", "newname"],
    )  # fmt: skip


def test_account_history_has_a_row_for_each_change(held):
    rows = held.query("account-history", {"account": "https://x.com/newname"}, match={"author_id": "7"})
    assert [(row["seen_at"].day, row["changed"], row["bio"], row["followers"]) for row in rows] == [
        (8, [], "Night nurse", 5), (10, ["handle", "bio"], "Enfermería", 5), (11, ["followers"], "Enfermería", 8),
    ]  # fmt: skip
    (retweeted,) = held.query("account-history", {"account": "minister"})
    assert (retweeted["seen_at"].day, retweeted["followers"]) == (12, 90)
    undated = held.query("account-history", {"account": "7"}, where=f"id:{post_id(14)}")
    assert [(row["seen_at"], row["posted_at"].day) for row in undated] == [(None, 8)]
    with pytest.raises(UsageError, match="no post by 'nobody'"):
        held.query("account-history", {"account": "nobody"})


def test_a_pseudonymised_table_of_accounts_has_no_profile(held, tmp_path):
    for name, params in (("accounts", {}), ("account-history", {"account": "7"})):
        held.export(name, tmp_path / "out.jsonl", params, pseudonymise=True)
        text = (tmp_path / "out.jsonl").read_text()
        assert not [each for each in ("oldname", "nurse", "serving", "2010-", '"followers":') if each in text.lower()]
        assert json.loads(text.splitlines()[0])["author"].startswith("user_")


def top(archive, by, **options):
    rows = agreed(archive, "top-posts", {"by": by}, **options)
    return [(int(row["id"]) % 1000, row[by]) for row in rows]


def test_top_posts_has_what_the_matching_posts_retweet_or_quote(held):
    assert top(held, "retweets", since="2023-09-12") == [(32, 50), (2, 7), (1, 2), (33, None), (34, None)]
    assert top(held, "retweets_here", where="source:a.jsonl", limit=2) == [(1, 2), (4, 1)]
    assert top(held, "retweets_here", where="from:fan") == [(1, 1)]
    assert (3, None) in top(held, "retweets", since="2023-09-12", include_deleted=True)


def test_an_original_that_is_not_held_has_the_row_that_its_retweets_give(held):
    (row,) = agreed(held, "top-posts", where=f"id:{post_id(35)}")
    assert (row["id"], row["author"], row["text"], row["collected"]) == (post_id(4), "absent", "lost", False)
