"""The mirror keeps up with whatever happens to the database, and its loss costs only time."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from unittest import mock

import bson
import pyarrow.parquet as pq
import pytest

from archiver import Archive
from archiver.durable import locked
from archiver.load import loader
from archiver.mirror import changes, checksum, files, refresh
from archiver.mongo.database import Database
from archiver.mongo.errors import Unreachable
from benchmarks.tweets import Stream
from tests.support.commands import wait_until
from tests.support.engines import agreed
from tests.support.invented import delete, post_id, retweet, save, tweet

EVERY = {"include_deleted": True, "include_embedded": True}


@pytest.fixture
def held(archive, tmp_path, monkeypatch):
    """Its loaders stage their posts, as those of large files do."""
    monkeypatch.setattr(loader, "_WORTH_STAGING", 0)
    archive.import_files(save(tmp_path / "first", *(tweet(number, f"good text {number}") for number in range(100))))
    return archive


def manifest(archive):
    return json.loads((archive.folder / "mirror" / "manifest.json").read_text())


def parquet_files(archive):
    return [path for path in (archive.folder / "mirror").iterdir() if path.suffix in (files.KEPT, files.STAGED)]


def test_what_a_loader_stages_is_not_read_back(held):
    assert len(agreed(held)) == 100
    assert [list(manifest(held)[kind].values()) for kind in ("staged", "merged", "read_back")] == [[100], [], []]


@pytest.mark.heavy
def test_any_sequence_of_loads_deletions_and_scores(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(refresh, "_MOST_FILES", 3)
    monkeypatch.setattr(refresh, "_UNTIDY", 0.2)
    draw, stream, deepest = random.Random(1), list(Stream(1500, varied=False)), 0
    archive.import_files(save(tmp_path / "first", *stream[:1000]))
    for step in range(25):
        monkeypatch.setattr(loader, "_WORTH_STAGING", draw.choice([0, 10**9]))
        gone = {"delete": {"status": {"id_str": draw.choice(stream)["id_str"]}}}
        archive.import_files(save(tmp_path / str(step), *draw.sample(stream, draw.choice([1, 3, 40])), gone))
        if step % 7 == 0:
            agreed(archive, "words")
        if draw.random() < 0.8:
            agreed(archive, **EVERY)
            deepest = max(deepest, len(manifest(archive)["read_back"]))
    assert deepest == 3
    agreed(archive), agreed(archive)
    assert all(path.stem in str(manifest(archive)) for path in parquet_files(archive))


def test_scores_reach_it_even_if_the_run_that_stored_them_was_killed(held, monkeypatch):
    agreed(held)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(changes, "log", lambda *_: 1 / 0)
        held.query("sentiment")
    assert [(row["sentiment"], row["posts"]) for row in agreed(held, "sentiment")] == [("positive", 100)]


@pytest.mark.parametrize(("labelled", "read_whole"), [(5, 5), (60, 0)])
def test_of_many_labelled_posts_only_the_labels_are_read_back(held, labelled, read_whole):
    held.import_files(save(held.folder.parent / "more", *map(tweet, range(100, 200))))
    agreed(held)
    held.add_label("seen", posts=map(post_id, range(labelled)))
    with mock.patch.object(files, "decoded", wraps=files.decoded) as decoded:
        assert sum(post["labels"] == ["seen"] for post in agreed(held)) == labelled
    assert sum(len(bson.decode_all(call.args[0])) for call in decoded.call_args_list) == read_whole


def test_a_label_reaches_a_post_that_another_loader_has_not_yet_staged(held):
    agreed(held)
    db = held.database()
    loader_at_work = changes.Changes(db, held.folder / "mirror")
    loader_at_work.insert([db["all_posts"].find_one() | {"_id": post_id(200)}])
    held.add_label("seen", posts=map(post_id, [*range(50), 200]))
    list(held.query("ids", engine="duckdb"))
    loader_at_work.publish()
    assert agreed(held)[-1]["labels"] == ["seen"]


def test_posts_reach_it_even_if_the_loader_that_wrote_them_was_killed(held, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(changes.Changes, "publish", lambda _: 1 / 0)
        held.import_files(save(tmp_path / "more", retweet(200, tweet(1, "good text 1", favorite_count=5)), delete(2)))
    list(held.query("posts", engine="duckdb"))
    held.load()
    assert {row["id"]: row["likes"] for row in agreed(held) if row["likes"]} == {post_id(1): 5}


def test_posts_that_a_restarted_server_lost_are_not_staged_twice(held, tmp_path, monkeypatch):
    def restart(db):
        db["all_posts"].delete_one({"_id": post_id(200)})
        monkeypatch.setattr(Database, "lifetime", lambda _: "another")

    with monkeypatch.context() as patch, pytest.raises(Unreachable):
        patch.setattr(Database, "journal", restart)
        held.import_files(save(tmp_path / "more", tweet(200), tweet(201)))
    held.load()
    assert len(agreed(held)) == 102


def test_an_erased_post_is_in_none_of_its_files(held, tmp_path):
    agreed(held)
    held.import_files(save(tmp_path / "more", retweet(200, tweet(1, "good text 1"))))
    held.erase([post_id(1)])
    for _ in range(2):
        assert not [path for path in parquet_files(held) if "good text 1" in pq.read_table(path)["text"].to_pylist()]
        assert len(agreed(held)) == 99


def test_a_second_folder_on_the_same_database_learns_of_an_erasure(held, tmp_path):
    agreed(held)
    shutil.copytree(held.folder / "mirror", tmp_path / "other" / "mirror")
    (tmp_path / "other" / "raw").symlink_to(held.folder / "raw")
    held.erase([post_id(1)])
    with Archive(tmp_path / "other", held.external_uri) as other:
        assert len(agreed(other)) == 99


def lose_the_last_entry(archive):
    """With the checkpoint after it, as a server does that is killed before it journals. Its number is used again."""
    db, reading = archive.database(), list(archive.raw.catalog().readings)[-1]
    db["changes"].delete_one({"_id": changes.last(db)["_id"]})
    db["frames"].delete_many({"reading": reading})
    db["segments"].delete_one({"_id": reading})


HARMS = {
    "rebuilt": lambda archive: archive.rebuild(),
    "database dropped": lambda archive: archive.database().client.drop_database(archive.database().name),
    "folder deleted": lambda archive: shutil.rmtree(archive.folder / "mirror"),
    "file deleted": lambda archive: parquet_files(archive)[0].unlink(),
    "manifest garbled": lambda archive: (archive.folder / "mirror" / "manifest.json").write_text("{"),
    "log overflowed": lambda archive: archive.database()["changes"].delete_one({"_id": 1}),
    "entry lost": lose_the_last_entry,
}


@pytest.mark.parametrize("harm", HARMS)
def test_it_recovers(held, tmp_path, harm):
    held.import_files(save(tmp_path / "second", tweet(200)))
    if harm != "log overflowed":
        agreed(held)
    HARMS[harm](held)
    held.import_files(save(tmp_path / "third", tweet(201), delete(3)))
    assert len(agreed(held)) == 101


FILE_HARMS = {
    "a changed letter": lambda content: content.replace(b"good text", b"gold text"),
    "cut": lambda content: content[:-9],
    "empty": lambda content: b"",
    "not Parquet": lambda content: b"not Parquet",
}


@pytest.mark.parametrize("harm", FILE_HARMS)
def test_a_damaged_file_changes_no_answer(held, harm):
    expected, (path,) = agreed(held), parquet_files(held)
    path.write_bytes(FILE_HARMS[harm](path.read_bytes()))
    assert agreed(held) == expected


def test_a_flipped_bit_anywhere_in_a_file_is_noticed(tmp_path):
    files.write_words(tmp_path / "a", [["tide ", None]])
    content = (path := tmp_path / "a.words").read_bytes()
    assert files.is_sound(path)
    assert not files.is_sound(shutil.copy(path, tmp_path / "b.words"))
    for position in range(len(content)):
        path.write_bytes(content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :])
        assert not files.is_sound(path, afresh=True), position


def test_files_of_another_version_are_made_again(held, monkeypatch):
    expected, before = agreed(held), manifest(held)
    monkeypatch.setattr(checksum, "_LAYOUT", 0)
    assert agreed(held) == expected
    assert manifest(held) != before


def test_verify_discards_a_damaged_mirror(held):
    (path,) = parquet_files(held)
    path.write_bytes(path.read_bytes().replace(b"good text", b"gold text"))
    assert held.verify().problems == []
    assert not parquet_files(held)


def test_files_stay_while_they_are_read(held, tmp_path):
    with held.stores.mirror().opened():
        (path,) = parquet_files(held)
        changes.log_everything(held.database())
        agreed(held), agreed(held)
        assert path.exists()
    agreed(held)
    assert not path.exists()


@pytest.mark.parametrize(("holder", "stages"), [("thread", []), ("process", ["Waiting", "Working"])])
def test_a_wait_is_announced_only_for_another_process_and_only_while_it_lasts(held, monkeypatch, holder, stages):
    agreed(held)
    mirror, started = held.stores.mirror(), []
    monkeypatch.setattr(mirror.progress, "start", lambda activity, *_: started.append(activity.split()[0]))
    with ThreadPoolExecutor(1) as thread:
        with mirror._alone() if holder == "thread" else locked(mirror.folder):
            discarding = thread.submit(mirror.discard)
            wait_until(lambda: started if stages else discarding.running())
            assert not wait([discarding], timeout=0.1).done
        discarding.result()
    assert started == stages


def test_the_folder_may_have_any_name(held, tmp_path):
    moved = held.folder.rename(tmp_path / "it's [a] {i} *kind=retweet")
    with Archive(moved, held.external_uri) as archive:
        assert len(agreed(archive)) == 100
        archive.erase([post_id(1)])  # DuckDB then writes a file there too
        assert manifest(archive)["staged"]
        assert len(agreed(archive)) == 99
