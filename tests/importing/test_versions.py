"""A file that is imported again: after it has grown, or by another path."""

import pytest

from tests.support.invented import lines, post_id, posts, save, tweet
from tests.support.tables import as_csv, row


def listed(archive):
    found = [(each["source"], each["line"]) for each in archive.rejects()]
    assert archive.status()["set_aside"] == len(found)
    return found


@pytest.mark.parametrize("count", [3, 100], ids=["stored again whole", "stored from the cut"])
def test_a_cut_line_is_no_longer_listed_once_its_file_has_grown_whole(archive, tmp_path, count):
    path, whole = tmp_path / "a.jsonl", lines(b"{broken", *map(tweet, range(count)))
    path.write_bytes(whole[:-50])
    archive.import_files(path)
    assert listed(archive) in ([("a.jsonl", 1), ("a.jsonl", count + 1)], [("a.jsonl", count + 1), ("a.jsonl", 1)])
    path.write_bytes(whole)
    archive.import_files(path)
    assert listed(archive) == [("a.jsonl", 1)]
    assert post_id(count - 1) in posts(archive)


def test_a_cut_line_stays_listed_if_another_file_took_the_name(archive, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(lines(tweet(1), tweet(2))[:-50])
    archive.import_files(tmp_path / "a.jsonl")
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1), tweet(3), tweet(4)))
    assert listed(archive) == [("a.jsonl", 2)]


def test_a_file_keeps_its_first_name_and_a_copy_elsewhere_gets_its_own(archive, tmp_path):
    content = as_csv([row(1, user_name="ann")])
    path = save(tmp_path / "projects" / "kaggle" / "a.csv", content)
    archive.import_files(tmp_path / "projects")
    archive.import_files(path, columns={"author": "user_name"})
    assert [source["name"] for source in archive.sources()] == ["projects/kaggle/a.csv"]
    assert [post["author"] for post in posts(archive).values()] == ["ann"]
    archive.import_files(save(tmp_path / "other" / "kaggle" / "a.csv", content))
    assert [source["name"] for source in archive.sources()] == ["projects/kaggle/a.csv", "a.csv"]
