"""The mirror keeps the posts' words, and MongoDB gets a copy for the pipelines that it runs."""

from collections import Counter

import pytest

from archiver.load import loader
from archiver.mirror import files
from tests.support.engines import agreed
from tests.support.in_process import call
from tests.support.invented import delete, post_id, save, tweet

COUNTS = {"tide": 300, **{f"boat{number}x": 1 for number in range(300)}}


@pytest.fixture
def held(archive, tmp_path, monkeypatch):
    """In two files of several row groups each."""
    monkeypatch.setattr(loader, "_WORTH_STAGING", 0)
    monkeypatch.setattr(files, "_ROW_GROUP_BYTES", 10_000)
    for start in (0, 150):
        some = (tweet(number, f"the tide boat{number}x", truncated=number == 7) for number in range(start, start + 150))
        archive.import_files(save(tmp_path / str(start), *some))
    return archive


def counts(archive, **options):
    return {row["word"]: row["count"] for row in archive.query("words", **options)}


def word_files(archive):
    return sorted((archive.folder / "mirror").glob("*.words"))


def test_it_writes_nothing_to_mongodb_however_few_posts_pass(held):
    assert counts(held) == COUNTS
    assert counts(held, where=f"id:{post_id(200)}") == {"tide": 1, "boat200x": 1}
    assert counts(held, match={"_id": post_id(3)}) == {"tide": 1, "boat3x": 1}
    assert held.database()["all_posts"].count_documents({"_words": {"$exists": True}}) == 0


def test_only_new_and_changed_posts_are_read_again(held, tmp_path, monkeypatch):
    agreed(held, "words")
    held.import_files(save(tmp_path / "more", tweet(7, "the tide boat7x sank"), tweet(300, "ebb"), delete(8)))
    counts(held)
    read, write = [], files.write_words
    monkeypatch.setattr(files, "write_words", lambda path, parts: (read.append(path), write(path, parts)))
    held.import_files(save(tmp_path / "last", tweet(301, "ebb")))
    assert counts(held) == Counter(COUNTS) + Counter(sank=1, ebb=2) - Counter(tide=1, boat8x=1)
    assert len(read) == 1 < len(word_files(held))
    agreed(held, "words", {"pairs": True})


def test_an_erased_word_is_in_none_of_its_files(held):
    counts(held)
    held.erase([post_id(5)])
    assert not word_files(held)
    assert "boat5x" not in counts(held)


@pytest.mark.parametrize("suffix", [".words", files.KEPT])
def test_a_damaged_file_is_made_again(held, suffix):
    list(held.query("words" if suffix == ".words" else "posts", engine="duckdb"))
    for path in (held.folder / "mirror").glob(f"*{suffix}"):
        assert b"tide" in path.read_bytes() or b"_row" in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(b"tide", b"tile"))
    assert counts(held) == COUNTS


def test_a_pipeline_for_use_elsewhere_finds_what_it_needs_stored(held):
    call(held, "query", "words", "--print-pipeline")
    assert {row["word"]: row["count"] for row in held.database()["words"].find()} == COUNTS
    shares = held.database()["all_posts"].aggregate(held.pipeline("sentiment"))
    assert {row["sentiment"]: row["posts"] for row in shares if row["posts"]} == {"neutral": 300}
