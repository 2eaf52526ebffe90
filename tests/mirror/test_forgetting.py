"""After `erase` and `remove` the mirror holds nothing of what went, and keeps the files that never held it."""

import duckdb
import pyarrow.parquet as pq
import pytest

from archiver.load import loader, reworking
from archiver.mirror import files, manifest, refresh
from archiver.mirror.folder import Mirror
from archiver.query.word_index import reading
from tests.support.bluesky import ASH, created, event
from tests.support.engines import agreed
from tests.support.invented import delete, post_id, quote, retweet, save, tweet

EVERY = {"include_deleted": True, "include_embedded": True}

# Each file adds posts or changes those that are held.
MISTAKES = {
    "a new post": [tweet(500, "a secret")],
    "a fuller copy": [tweet(1, "text 1, and then a secret", favorite_count=7)],
    "a quote that shows a fuller copy": [quote(500, tweet(1, "text 1, and then a secret"))],
    "a deletion": [delete(1)],
    "a handle": [event(ASH, "identity", {"handle": "secret.example"}, day=9)],
}


@pytest.fixture
def held(archive, tmp_path, monkeypatch):
    """Its mirror has four files, the first with the posts 0 to 49 and the last with a post from Bluesky."""
    archive.import_files(save(tmp_path / "first", *(tweet(n, f"text {n}") for n in range(199)), created(ASH)))
    with monkeypatch.context() as patch:
        patch.setattr(refresh, "_BATCH", 50)
        patch.setattr(files, "_ROW_GROUP_BYTES", 1000)
        patch.setattr(files, "_POSTS_A_FILE", 50)
        agreed(archive)
    assert len(listed(archive)) == 4
    return archive


def listed(archive):
    return manifest.read(archive.folder / "mirror").names


def all_text(archive):
    """Of every file in the mirror's folder, listed or not."""
    paths = [path for path in (archive.folder / "mirror").rglob("*") if path.is_file()]
    tables = [pq.read_table(path) for path in paths if path.suffix in (files.KEPT, files.STAGED, files.WORDS)]
    return str([table.to_pylist() for table in tables]) + str([path.read_bytes() for path in paths])


def index_words(archive):
    with archive.stores.mirror().indexed(reading.builder(archive.progress)):
        agreed(archive, "words")


@pytest.mark.parametrize("is_staged", [pytest.param(False, marks=pytest.mark.heavy), True])
@pytest.mark.parametrize("is_queried", [pytest.param(False, marks=pytest.mark.heavy), True])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_removal_leaves_the_mirror_as_it_was(held, tmp_path, monkeypatch, mistake, is_queried, is_staged):
    before, names = agreed(held, **EVERY), listed(held)
    monkeypatch.setattr(loader, "_WORTH_STAGING", 0 if is_staged else 10**9)
    held.import_files(save(tmp_path / "wrong", *MISTAKES[mistake]))
    if is_queried:
        assert agreed(held, **EVERY) != before
        index_words(held)
    held.remove("wrong")
    assert "secret" not in all_text(held)
    assert set(names[1:3]) <= set(listed(held))
    assert agreed(held, **EVERY) == before


def test_a_removed_label_is_in_no_file(held):
    before, names = agreed(held), listed(held)
    held.add_label("secret", posts=[post_id(1)])
    assert agreed(held) != before
    held.remove("labels/secret")
    assert "secret" not in all_text(held)
    assert (listed(held)[1:4], agreed(held)) == (names[1:], before)


@pytest.mark.parametrize("few", [reworking._MOST_BY_RECORD, 1], ids=["by record", "by frame"])
def test_a_post_that_comes_again_after_a_removal_is_there_once(held, tmp_path, monkeypatch, few):
    monkeypatch.setattr(reworking, "_MOST_BY_RECORD", few)
    monkeypatch.setattr(loader, "_WORTH_STAGING", 0)
    held.import_files(save(tmp_path / "kept", tweet(500), tweet(501)))
    held.import_files(wrong := save(tmp_path / "wrong", tweet(500, favorite_count=3), tweet(502)))
    before = agreed(held)
    held.remove("wrong")
    assert len(agreed(held)) == 202
    held.import_files(wrong)
    assert agreed(held) == before


def test_an_erased_post_is_in_no_file_nor_in_the_word_index(held, tmp_path):
    original = tweet(1, "text 1, and then a secret")
    held.import_files(save(tmp_path / "more", original, retweet(500, original), quote(501, original)))
    index_words(held)
    names = listed(held)
    assert "secret" in all_text(held)
    with held.stores.mirror().opened():  # A running query does not hold it back.
        held.erase([post_id(1)])
        assert "secret" not in all_text(held)
    assert set(names[1:4]) <= set(listed(held))
    assert len(agreed(held, **EVERY)) == 200


@pytest.mark.parametrize("killed_in", [(reworking, "log_forgotten"), (Mirror, "forget")], ids=lambda place: place[1])
def test_a_removal_that_was_killed_is_finished_by_the_next_load(held, tmp_path, monkeypatch, killed_in):
    before = agreed(held)
    held.import_files(save(tmp_path / "wrong", tweet(500, "a secret")))
    agreed(held)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(*killed_in, lambda *_: 1 / 0)
        held.remove("wrong")
    held.load()
    assert "secret" not in all_text(held)
    assert agreed(held) == before


def test_an_erasure_needs_no_room_to_write_the_mirror_again(held, monkeypatch):
    def full_disk(*_, **__):
        raise duckdb.IOException("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(files, "write_query", full_disk)
        assert held.erase([post_id(17)]).posts == 1
    assert "text 17" not in all_text(held)
    assert len(agreed(held)) == 199
