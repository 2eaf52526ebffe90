"""Users' own query files, and results from Python, mongosh and other drivers."""

import asyncio
import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from archiver import ArchiveError
from archiver.errors import UsageError
from tests.support.commands import run
from tests.support.in_process import call
from tests.support.invented import post_id, save, tweet


@pytest.fixture(scope="module")
def shared(new_module_archive, tmp_path_factory):
    archive, folder = new_module_archive(), tmp_path_factory.mktemp("in")
    archive.import_files(save(folder / "a", tweet(1, "$name #a", favorite_count=3), tweet(2, "x.* #a #b")))
    return archive


@pytest.fixture
def held(shared):
    """With no query of its own."""
    for path in (shared.folder / "queries").iterdir():
        path.unlink()
    return shared


def write(archive, name, content, encoding="utf-8"):
    (archive.folder / "queries" / f"{name}.json").write_text(json.dumps(content), encoding=encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bare_pipeline_is_listed_run_and_made_a_view(held, encoding):
    write(held, "liked", [{"$match": {"created_at": {"$gt": {"$date": "2020-01-01T00:00:00Z"}}, "likes": 3}}], encoding)
    assert "liked" in call(held, "queries").stdout
    (row,) = held.query("liked")
    assert (row["id"], "_state" in row) == (post_id(1), False)
    held.load()
    assert held.database()["liked"].count_documents({}) == 1
    (held.folder / "queries" / "liked.json").unlink()
    held.load()
    assert "liked" not in held.database().mongo.list_collection_names()


def test_a_view_never_replaces_the_users_collection(held):
    held.database()["mine"].insert_one({"_id": 1})
    write(held, "mine", [])
    held.load()
    assert list(held.database()["mine"].find()) == [{"_id": 1}]


@pytest.mark.parametrize("value", ["$name", ".*", "$$ROOT", '{"$ne": 1}'])
def test_a_parameter_is_always_a_value(held, value):
    word, number = {"$param": "word"}, {"$param": "n"}
    parameters = {"word": {"type": "string"}, "n": {"type": "integer", "default": 0}}
    pipeline = [
        {"$match": {"text": {"$regex": word}}},
        {"$project": {"word": word, "n": number, "sum": {"$add": [number, 1]}}},
    ]
    write(held, "find", {"parameters": parameters, "pipeline": pipeline})
    expected = {"$name": [1], ".*": [2]}.get(value, [])
    assert list(held.query("find", {"word": value})) == [
        {"id": post_id(n), "word": value, "n": 0, "sum": 1} for n in expected
    ]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ([{"$out": "x"}], "cannot write"),
        ([{"$choose": {"by": "tz", "cases": {"UTC": {"$merge": "x"}}}}], "cannot write"),
        ({"pipeline": [], "colums": {}}, "colums"),
        ({"pipeline": [], "columns": {"a": "int"}}, "at columns.a"),
        ([{"$match": {"a": {"$param": "b"}}}], "declared as 'b'"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(held, content, says):
    write(held, "bad", content)
    with pytest.raises(UsageError, match=says):
        held.query("bad")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["hashtag"], "Did you mean hashtags"), (["volume", "-p", "intervl=day"], "Did you mean interval"),
        (["volume", "-p", "interval=days"], "minute"), (["sample", "-p", "size=1.5"], "whole number"), (["thread"], "-p id="),
    ],
)  # fmt: skip
def test_a_wrong_name_or_value_gives_the_right_ones(held, arguments, says):
    assert says in call(held, "query", *arguments, status=2).stderr


def test_parameters_in_the_wrong_place_are_explained(held):
    with pytest.raises(UsageError, match="where='lang:en'"):
        held.query("volume", "lang:en")
    with pytest.raises(UsageError, match="parameters go in a dict"):
        held.query("volume", interval="year")


def test_a_value_that_is_not_of_its_columns_type_is_an_error(held):
    write(held, "wrong", {"pipeline": [], "columns": {"text": "integer"}})
    with pytest.raises(ArchiveError, match="declares text as integer"):
        held.query("wrong").to_arrow()


def test_pandas_keeps_ids_as_text_and_unknown_counts_as_missing(held):
    frame = held.query("posts").to_pandas()
    assert list(frame["id"]) == [post_id(1), post_id(2)]
    assert (str(frame["likes"].dtype), frame["likes"][0], frame["likes"].isna()[1]) == ("Int64", 3, True)
    assert (frame["created_at"][0], frame["hashtags"][1]) == (datetime(2023, 9, 8, 4, 16, tzinfo=UTC), ["a", "b"])
    assert list(held.query("hashtags", where="zzz").to_pandas().columns) == ["hashtag", "posts", "retweets"]
    assert held.query("tweets").to_pandas()["id"][0] == post_id(1)


def test_async_iteration_gives_the_same_rows(held):
    async def gather():
        return [row async for row in held.query("posts")]

    assert asyncio.run(gather()) == list(held.query("posts"))


def test_the_motor_example(held):
    example = Path(__file__).parents[2] / "examples" / "motor_query.py"
    environment = {**os.environ, "ARCHIVE_MONGO_URI": held.external_uri}
    assert subprocess.check_output([sys.executable, example, held.folder], env=environment, text=True) == "a 2\nb 1\n"


def test_explain_says_whether_an_index_served(held):
    assert "index hashtags" in call(held, "query", "languages", "--where", "#b", "--explain").stdout
    assert held.query("languages", where="from:example").explain()["indexes"] == ["account", "author"]
    assert "No index" in call(held, "query", "languages", "--explain").stdout


@pytest.mark.heavy
def test_a_printed_pipeline_runs_in_mongosh(held, mongosh_home):
    where = '(x.* OR "\'); \\ `${1}` 東京") since:2023-01-01'
    text = run(
        held, "query", "hashtags", "-p", "interval=day", "--tz", "Asia/Jakarta", "--where", where, "--print-pipeline"
    ).stdout
    shown = run(
        held, "db", "shell", "--eval", f"print({text}.toArray().map(row => row.hashtag + row.posts).join())"
    ).stdout
    assert shown.strip() == "a1,b1"
    assert "2" in run(held, "db", "shell", input="db.posts.countDocuments()\n").stdout
