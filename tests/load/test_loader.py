import json
import shutil
import subprocess
import threading

import pytest

from archiver import Archive, ArchiveError
from archiver.formats.containers import frames
from archiver.load import batch, loader
from archiver.post import READER_VERSION
from benchmarks.tweets import Stream
from tests.support.commands import command, run
from tests.support.invented import delete, ids, page, post_id, posts, retweet, save, tweet, v2


def contents(archive):
    return {name: list(archive.database()[name].find().sort("_id")) for name in ("tweets", "all_posts", "deletions")}


def test_tweets_holds_the_best_copy_with_its_fields_at_the_top(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", page(v2(1), v2(2, author_id="8"))))
    archive.import_files(save(tmp_path / "b", retweet(3, tweet(9, favorite_count=2)), tweet(1, _id="theirs")))
    tweets = archive.database()["tweets"]
    assert [each["_id"] for each in tweets.find({"retweeted_status.favorite_count": {"$gt": 0}})] == [post_id(3)]
    assert tweets.find_one(post_id(1))["_archive"]["displaced"] == {"_id": "theirs"}
    assert [user["username"] for user in tweets.find_one(post_id(2))["_archive"]["includes"]["users"]] == ["other"]


def test_the_posts_view_has_only_collected_posts_that_are_not_deleted(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", retweet(2, tweet(1)), tweet(3), delete(3), delete(4)))
    assert [post["_id"] for post in archive.database()["posts"].find()] == [post_id(2)]
    assert archive.database()["all_posts"].count_documents({}) == 3


def test_batch_boundaries_do_not_change_the_result(new_archive, tmp_path, monkeypatch):
    stream = list(Stream(300, varied=False))
    path = save(tmp_path / "a", *stream[:150], {"delete": {"status": stream[0]}}, *stream[100:])
    whole, pieces = new_archive(), new_archive()
    whole.import_files(path)
    monkeypatch.setattr(frames, "FRAME_BYTES", 50_000)
    monkeypatch.setattr(batch, "_FULL", 60)
    monkeypatch.setattr(batch, "_FULL_BYTES", 1)
    pieces.import_files(path)
    assert contents(pieces) == contents(whole)


def test_loaders_at_once_give_what_one_gives(new_archive, tmp_path):
    stream = list(Stream(1500, varied=False))
    deletions = [{"delete": {"status": {"id_str": each["id_str"]}}} for each in stream[:40]]
    paths = [save(tmp_path / f"{n}", *stream[n::3], *stream[:200], *deletions[n::3]) for n in range(3)]
    one, many = new_archive(), new_archive()
    one.import_files(*paths)
    running = [subprocess.Popen(command(many, "import", path), stdout=subprocess.DEVNULL) for path in paths]
    assert [process.wait() for process in running] == [0, 0, 0]
    assert contents(many) == contents(one)


def test_rejects_names_source_line_and_reason_across_frames(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "FRAME_BYTES", 500)
    archive.import_files(
        save(tmp_path / "a.jsonl", tweet(1), b"oops", *map(tweet, range(2, 12)), b"", {"a": 1}, b'{"cut')
    )
    found = json.loads(run(archive, "rejects", "--json").stdout)
    assert [(each["source"], each["line"], each["reason"][:7]) for each in found] == [
        ("a.jsonl", 2, "not JSO"), ("a.jsonl", 14, "no post"), ("a.jsonl", 15, "cut sho"),
    ]  # fmt: skip
    assert "3 records set aside" in run(archive, "import", "--strict", tmp_path / "a.jsonl", status=1).stderr


def test_a_post_too_large_for_mongodb_costs_no_neighbour(archive, tmp_path):
    ledger = archive.import_files(
        save(tmp_path / "a", tweet(1, extra="x" * (17 << 20)), tweet(2, "y" * (17 << 20)), tweet(3))
    )
    assert (ids(archive), ledger.set_aside) == ([post_id(1), post_id(3)], 1)
    assert len(archive.record(post_id(1))) > 17 << 20


def test_dropping_the_database_loses_nothing(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", retweet(2, tweet(1)), tweet(3), delete(3)))
    before = contents(archive)
    archive.database().client.drop_database(archive.database().name)
    assert "behind raw/" in run(archive, "query", "posts").stderr
    archive.load()
    assert contents(archive) == before
    assert "behind" not in run(archive, "query", "posts").stderr


def test_rebuild_mends_the_database_and_keeps_views_and_state(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", tweet(1), tweet(2)))
    before, db = contents(archive), archive.database()
    db["all_posts"].update_one({"_id": post_id(1)}, {"$set": {"text": "tampered"}})
    db["mine"].insert_one({"_id": 1})
    assert archive.rebuild().new_posts == 2
    assert contents(archive) == before
    assert (db["posts"].count_documents({}), db["mine"].count_documents({})) == (2, 1)
    assert "hashtags" in db["all_posts"].index_information()


def test_a_rebuild_that_died_in_its_swap_is_finished_by_the_next_load(archive, tmp_path, monkeypatch):
    archive.import_files(save(tmp_path / "a", tweet(1)))
    archive.database()["all_posts"].delete_many({})

    def die(self):
        self._db.side()["tweets"].rename("tweets", dropTarget=True)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loader.Loader, "_swap", die)
        archive.rebuild()
    archive.load()
    assert archive.verify().problems == []


def test_a_query_that_overlaps_a_rebuild_is_whole_or_an_error(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", *map(tweet, range(300))))
    thread = threading.Thread(target=lambda: [archive.rebuild() for _ in range(2)])
    thread.start()
    outcomes = set()
    while thread.is_alive():
        try:
            outcomes.add(len(ids(archive)))
        except ArchiveError as error:
            assert "rebuilt" in str(error)
    assert outcomes == {300}


def test_a_database_that_is_ahead_or_from_a_newer_reader_names_rebuild(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", tweet(1)))
    shutil.copytree(archive.raw.folder, tmp_path / "backup")
    archive.import_files(save(tmp_path / "b", tweet(2)))
    shutil.rmtree(archive.raw.folder)
    shutil.copytree(tmp_path / "backup", archive.raw.folder)
    for attempt in (lambda: ids(archive), archive.load, archive.status):
        with pytest.raises(ArchiveError, match="archive rebuild"):
            attempt()
    archive.rebuild()
    assert ids(archive) == [post_id(1)]
    archive.database().record(reader=READER_VERSION + 1)
    with pytest.raises(ArchiveError, match=r"newer version.*archive rebuild"):
        ids(archive)
    archive.rebuild()
    assert list(posts(archive)) == [post_id(1)]


def test_a_database_that_is_not_ours_is_never_written_to(new_archive, tmp_path):
    first, taken, path = new_archive(), new_archive(), save(tmp_path / "a", tweet(1))
    first.import_files(path)
    with Archive(tmp_path / "second", first.external_uri) as second:
        for attempt in (lambda: second.import_files(save(tmp_path / "b", tweet(2))), second.rebuild):
            with pytest.raises(ArchiveError, match="another archive"):
                attempt()
    assert ids(first) == [post_id(1)]
    taken.create()
    taken.database()["tweets"].insert_one({"_id": "theirs"})
    with pytest.raises(ArchiveError, match=r"did not make \(tweets\)"):
        taken.import_files(path)
    assert taken.database().mongo.list_collection_names() == ["tweets"]


def test_a_dropped_collection_is_noticed_and_a_dropped_view_comes_back(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", tweet(1)))
    archive.database()["posts"].drop()
    archive.load()
    assert archive.database()["posts"].count_documents({}) == 1
    archive.database()["all_posts"].drop()
    for attempt in (lambda: ids(archive), archive.load):
        with pytest.raises(ArchiveError, match=r"lost its collection all_posts.*rebuild"):
            attempt()
    assert archive.rebuild().new_posts == 1
