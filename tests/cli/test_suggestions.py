"""A newcomer's mistakes get the way out, and a result says what it leaves out."""

import openpyxl
import pytest

from benchmarks import dialects
from benchmarks.tweets import Stream
from tests.support.in_process import call
from tests.support.invented import delete, save, tweet
from tests.support.packed import own


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive = new_module_archive()
    undated = {"id": "29", "text": "a", "author_id": "7", "edit_history_tweet_ids": ["29"]}
    others = (undated, dialects.mastodon(next(iter(Stream(1)))), *(own(number, "mine") for number in (2, 3, 4)))
    archive.import_files(save(tmp_path_factory.mktemp("in") / "a", tweet(1), *others, delete(4)))
    return archive


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("query coordination --min-weight 3", "-p min_weight=VALUE"),
        ("query hashtags #rain", "--where '#rain'"),
        ("query hashtags --json", "--format jsonl"),
        ("query hashtags -o a.csv", "archive export"),
        ("query", "`archive queries`"),
        ("export a.csv", "archive export posts a.csv"),
        ("export hashtags", "archive export hashtags hashtags.csv"),
        ("search rain --format=csv", "archive export search"),
        ("search --where rain", "as it is"),
        ("sql SELECT 1", "in quotes"),
        ("help import", "archive import --help"),
        ("query hashtags --where a --where b", "--where can be given only once"),
        ("erase --author a --author b --yes", "--author can be given only once"),
        ("query volume -p interval=day -p interval=week", "interval is given two values"),
        ("import a --map author=a --map author=b", "author is given two values"),
        ("import a --map author:a", "is not FIELD=COLUMN"),
        ("query ids --explain --print-pipeline", "only one of"),
        ("sql SELECT'\udce9'", "not in UTF-8"),
        ("--dir caf\udce9 import a", "must be in UTF-8"),
        ("--dir= erase 1 --yes", "it is empty"),
        ("query volume --interval week", "-p interval=VALUE"),
        ("query volume interval=week", "-p interval=week"),
        ("export volume a.csv --timezone UTC", "--tz"),
        ("hashtags", "archive query hashtags"),
        ("query hashtags --where lang:en -is:retweet", "in quotes"),
        ("query hashtags --where high tide", "in quotes"),
    ],
)
def test_a_mistake_on_the_command_line(held, arguments, said):
    assert said in call(held, *arguments.split(), status=2).stderr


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
    assert said in call(held, "query", name).stderr
    assert said in " ".join(held.export(name, tmp_path / "a.csv").notes)
    assert held.query(name, where=unless).remarks == []


def test_search_takes_h_for_help_only_when_it_stands_alone(held):
    assert "Usage:" in call(held, "search", "-h").stdout
    assert "hello" in call(held, "search", "hello", "-has:links").stdout


def test_a_habit_from_another_search_engine_gets_a_hint(held):
    assert "OR in capitals" in call(held, "search", "hello or mine").stderr
    assert "no wildcards" in call(held, "search", "hel*").stderr
    assert held.query("posts", where='"to be or not" OR source:a* OR "hel*"').remarks == []


def test_a_workbook_says_that_its_times_are_in_utc(held, tmp_path):
    exported = held.export("posts", tmp_path / "a.xlsx", where="hello", tz="Asia/Jakarta")
    assert "are in UTC" in exported.notes[-1]
    assert "UTC" in openpyxl.load_workbook(tmp_path / "a.xlsx").active["D2"].number_format


@pytest.mark.parametrize("arguments", [["status"], ["import", "archive.toml"]])
def test_no_archive_is_made_inside_another(held, arguments, monkeypatch):
    monkeypatch.chdir(held.folder)
    assert "is an archive itself" in call(None, *arguments, status=1).stderr
    assert not (held.folder / "tweet-archive").exists()


def test_a_file_is_not_taken_for_an_archive(tmp_path):
    path = save(tmp_path / "a.jsonl", tweet(1))
    assert "is a file" in call(None, "--dir", path, "import", path, status=2).stderr


def test_run_in_the_wrong_folder_says_that_there_is_no_archive(archive):
    assert "There is no archive" in call(archive, "run", status=1).stderr


def test_rejects_sums_up_those_that_it_does_not_list(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", tweet(1), *[{"index": 1}] * 103))
    assert "3 in a: no post or notice" in call(archive, "rejects").stderr
    archive.import_files(save(tmp_path / "b", tweet(2), *[{"index": 2}] * 103, b"junk"))
    assert "4 in b, such as: no post or notice" in call(archive, "rejects", "b").stderr
