"""A newcomer's mistakes get the way out, and a result says what it leaves out."""

import subprocess
import sys

import openpyxl
import pytest

from benchmarks import dialects
from benchmarks.tweets import Stream
from tests.support.commands import run
from tests.support.invented import delete, save, tweet
from tests.support.packed import own


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive, undated = (
        new_module_archive(),
        {"id": "29", "text": "a", "author_id": "7", "edit_history_tweet_ids": ["29"]},
    )
    others = (undated, dialects.mastodon(next(iter(Stream(1)))), *(own(number, "mine") for number in (2, 3, 4)))
    archive.import_files(save(tmp_path_factory.mktemp("in") / "a", tweet(1), *others, delete(4)))
    return archive


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("query hashtags --dir x", "archive --dir DIR query"),
        ("query volume --interval week", "-p interval=VALUE"),
        ("query volume interval=week", "-p interval=week"),
        ("export volume a.csv --timezone UTC", "--tz"),
        ("hashtags", "archive query hashtags"),
        ("query hashtags --where lang:en -is:retweet", "in quotes"),
        ("query hashtags --where high tide", "in quotes"),
    ],
)
def test_a_slip_on_the_command_line(held, arguments, said):
    assert said in run(held, *arguments.split(), status=2).stderr


@pytest.mark.parametrize(
    ("name", "said", "unless"),
    [
        ("authors", "the 2 posts with no known author", "hello"),
        ("network", "the 2 posts with no known author", "hello"),
        ("volume", "the 1 post with no date", "mine"),
        ("ids", "--where platform:x", "platform:x"),
    ],
)
def test_a_result_says_what_could_mislead(held, tmp_path, name, said, unless):
    assert said in run(held, "query", name).stderr
    assert said in " ".join(held.export(name, tmp_path / "a.csv").notes)
    assert held.query(name, where=unless).remarks == []


def test_a_habit_from_another_search_engine_gets_a_hint(held):
    assert "OR in capitals" in run(held, "search", "hello or mine").stderr
    assert "no wildcards" in run(held, "search", "hel*").stderr
    assert held.query("posts", where='"to be or not" OR source:a* OR "hel*"').remarks == []


def test_a_workbook_says_that_its_times_are_in_utc(held, tmp_path):
    exported = held.export("posts", tmp_path / "a.xlsx", where="hello", tz="Asia/Jakarta")
    assert "are in UTC" in exported.notes[-1]
    assert "UTC" in openpyxl.load_workbook(tmp_path / "a.xlsx").active["D2"].number_format


@pytest.mark.parametrize("arguments", [["status"], ["import", "archive.toml"]])
def test_no_archive_is_made_inside_another(held, arguments):
    done = subprocess.run(
        [sys.executable, "-m", "archiver", *arguments], cwd=held.folder, capture_output=True, text=True
    )
    assert (done.returncode, "is an archive itself" in done.stderr) == (1, True)
    assert not (held.folder / "tweet-archive").exists()


def test_run_in_the_wrong_folder_says_that_there_is_no_archive(archive):
    assert "There is no archive" in run(archive, "run", status=1).stderr


def test_rejects_sums_up_those_that_it_does_not_list(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", tweet(1), *[{"index": 1}] * 103))
    assert "3 in a: no post or notice" in run(archive, "rejects").stderr
