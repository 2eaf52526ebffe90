"""`--ids` and `--authors`."""

import asyncio

import pandas as pd
import pytest

from archiver.errors import UsageError
from archiver.query import engines, listed
from archiver.query.engines import long_lists
from benchmarks import dialects
from benchmarks.tweets import Stream
from tests.support.commands import run
from tests.support.engines import agreed
from tests.support.invented import post_id, save, tweet

STREAM = list(Stream(700, varied=False, days=3))


def by(handle, account_id=None):
    return {"screen_name": handle, **({"id_str": account_id} if account_id else {})}


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive, folder = new_module_archive(), tmp_path_factory.mktemp("in")
    renamed = [
        tweet(1, user=by("OldName", "71")), tweet(2, user=by("NewName", "71")), tweet(3, user=by("oldname")),
        tweet(4, user=by("Taken", "71")), tweet(5, user=by("taken", "72")), tweet(6, user=by("taken")),
    ]  # fmt: skip
    others = [dialects.mastodon(STREAM[-1]), dialects.jetstream(STREAM[-2])]
    archive.import_files(save(folder / "a", *STREAM[:-2], *renamed, *others))
    return archive


@pytest.fixture(params=[1, 10**6], ids=["looked up in DuckDB", "looked up in MongoDB"])
def each_way(request, monkeypatch):
    monkeypatch.setattr(listed, "_SHORT", request.param)
    monkeypatch.setattr(listed, "FEW", request.param)


def ids(archive, **options):
    return {row["id"] for row in agreed(archive, "ids", **options)}


def test_a_long_list_gives_its_posts_and_counts_the_rest(held, tmp_path, each_way):
    wanted = [each["id_str"] for each in STREAM[:600]]
    (path := tmp_path / "ids.txt").write_text("\n".join([*wanted, wanted[0], post_id(98), post_id(99)]))
    assert ids(held, ids=path) == set(wanted)
    said = f"Entries in {path} that match no post in the archive: 2 of 602, such as {post_id(98)}, {post_id(99)}."
    assert said in held.query("overview", ids=path).remarks
    assert ids(held, ids=path, where="is:retweet") == {
        each["id_str"] for each in STREAM[:600] if "retweeted_status" in each
    }


def test_every_platforms_links_name_its_posts(held, each_way):
    posts = [next(iter(held.query("posts", where=f"platform:{name}"))) for name in ("x", "bluesky", "mastodon")]
    assert ids(held, ids=[post["url"] for post in posts]) == {post["id"] for post in posts}


@pytest.mark.parametrize("name", ["newname", "71", "@TAKEN", "https://x.com/OldName", "72"])
def test_an_author_is_followed_through_renames_as_in_a_search(held, each_way, name):
    assert ids(held, authors=[name, "nobody"]) == ids(held, where=f"from:{name.rpartition('/')[2]}")
    assert "1 of 2, such as nobody." in held.query("ids", authors=[name, "nobody"]).remarks[-1]


def test_lists_reach_sql_raw_json_reports_and_pipes(held, tmp_path):
    listed_ids = pd.Series([post_id(1), post_id(5)])
    assert [row["n"] for row in held.sql("SELECT count(*) AS n FROM posts", ids=listed_ids, authors=["72"])] == [1]
    assert {row["id_str"] for row in held.query("tweets", ids=listed_ids)} == set(listed_ids)
    assert held.describe(ids=listed_ids).facts["filter"]["ids"] == "a list of 2"
    done = run(held, "report", tmp_path / "a.html", "--authors", "-", input="newname\n")
    assert "Covers 4 posts" in done.stderr + done.stdout
    assert list(held.query("ids", ids=[])) == []


def test_what_cannot_be_meant_is_refused(held, monkeypatch):
    for options, says in (
        ({"ids": [1.2e18]}, "keep ids as text"),
        ({"ids": iter(["1"])}, "path or a list"),
        ({"authors": "absent.txt"}, "no file absent.txt"),
    ):
        with pytest.raises(UsageError, match=says):
            held.query("ids", **options)
    with pytest.raises(UsageError, match="notices"):
        held.query("gaps", ids=["1"])
    monkeypatch.setattr(engines, "_LONGEST_LISTS", 40)
    with pytest.raises(UsageError, match="Label the list's posts"):
        held.query("deleted", ids=[post_id(1), post_id(2)])


def test_a_list_too_long_for_one_command_reaches_mongodb_in_parts(held, monkeypatch):
    async def collected(result):
        return [row async for row in result]

    wanted = [each["id_str"] for each in STREAM[:50]]
    retweets = sorted(each["id_str"] for each in STREAM[:50] if "retweeted_status" in each)
    monkeypatch.setattr(long_lists, "IDS_IN_A_PART", 7)
    monkeypatch.setattr(engines, "_LONGEST_LISTS", 8 * 32)
    result = held.query("tweets", ids=[*wanted, post_id(99)], match={"retweeted_status": {"$exists": True}})
    assert sorted(row["id_str"] for row in result) == retweets
    assert asyncio.run(collected(result)) == list(result)
    assert (result.coverage.posts, held.query("tweets", ids=wanted).coverage.posts) == (len(retweets), 50)
    assert [len(list(held.query("tweets", ids=wanted, limit=limit))) for limit in (7, 16, 99)] == [7, 16, 50]
