"""After `remove`, an archive is one that never had the sources."""

import hashlib
import json

import pytest

from archiver.errors import ArchiveError, UsageError
from archiver.formats.containers import frames
from archiver.load import forgetting, reworking
from archiver.load.batch import Batcher
from archiver.mongo.database import chunks
from archiver.raw import staging, withdrawing
from tests.support.commands import outcome
from tests.support.in_process import call
from tests.support.invented import delete, ids, lines, post_id, posts, retweet, save, stored_bytes, tweet

GOOD = [tweet(1, "shared", favorite_count=1), tweet(2, "good"), retweet(3, tweet(2, "good")), tweet(5), delete(5)]
WRONG = [tweet(1, "shared", favorite_count=9), tweet(4, "mistake"), delete(2), delete(5), b"rubbish of the mistake"]


def whole(archive):
    counts = {name: value for name, value in archive.status().items() if type(value) is int and "bytes" not in name}
    return outcome(archive), archive.verify().fingerprint, counts, list(archive.rejects())


@pytest.fixture
def files(tmp_path):
    return save(tmp_path / "good.jsonl", *GOOD), save(tmp_path / "wrong.jsonl", *WRONG)


@pytest.mark.parametrize("few", [reworking._MOST_BY_RECORD, 1], ids=["by record", "by frame"])
def test_the_archive_is_one_that_never_had_the_source(new_archive, files, monkeypatch, few):
    monkeypatch.setattr(reworking, "_MOST_BY_RECORD", few)
    never, archive = new_archive(), new_archive()
    never.import_files(files[0])
    archive.import_files(*files)
    before = whole(archive)
    assert list(archive.query("hashtags", engine="duckdb")) == []  # which makes the mirror
    removal = archive.remove("wrong.jsonl")
    assert (removal.sources, removal.posts, removal.posts_kept) == (["wrong.jsonl"], 1, 1)
    assert whole(archive) == whole(never)
    assert b"mistake" not in stored_bytes(archive)
    assert ids(archive, engine="duckdb") == [post_id(1), post_id(2), post_id(3)]
    assert archive.import_files(files[1]).new_posts == 1
    assert whole(archive) == before


def test_posts_are_made_again_by_workers_from_many_frames_and_from_a_table(new_archive, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "FRAME_BYTES", 1000)
    monkeypatch.setattr(reworking, "_WORTH_WORKERS", 0)
    monkeypatch.setattr(reworking, "grouped", lambda parts: chunks(parts, 7))
    staying = [
        save(tmp_path / "many.jsonl", *(retweet(n, tweet(n % 3, favorite_count=n)) for n in range(10, 40))),
        save(tmp_path / "rows.csv", b"id,text,likes", f"{post_id(1)},hello,70".encode()),
    ]
    never, archive = new_archive(), new_archive()
    never.import_files(*staying)
    archive.import_files(*staying, save(tmp_path / "wrong.jsonl", *(tweet(n, favorite_count=99) for n in range(3))))
    archive.remove("wrong.jsonl")
    assert whole(archive) == whole(never)


@pytest.fixture
def popular(tmp_path):
    """Retweets of one post. Only one in the middle shows its author's location, so that one is not a likely record."""
    retweets = [retweet(n, tweet(1, favorite_count=n)) for n in range(10, 40)]
    retweets[15]["retweeted_status"]["user"] |= {"location": "Atlantis"}
    return retweets


@pytest.mark.parametrize("has_location", [False, True])
def test_a_popular_posts_records_are_all_read_only_if_need_be(
    new_archive, tmp_path, monkeypatch, popular, has_location
):
    staying = save(tmp_path / "many.jsonl", *(popular if has_location else popular[:15]))
    never, archive = new_archive(), new_archive()
    never.import_files(staying)
    archive.import_files(staying, save(tmp_path / "wrong.jsonl", popular[3]))
    read, add_again = set(), Batcher.add_again

    def noting(batcher, part, entries):
        read.update(entry.start for entry in entries)
        return add_again(batcher, part, entries)

    monkeypatch.setattr(Batcher, "add_again", noting)
    archive.remove("wrong.jsonl")
    assert (len(read) == 30) if has_location else (len(read) <= 3)
    assert whole(archive) == whole(never)


def test_a_post_that_a_crash_left_half_made_is_not_taken_for_whole(archive, tmp_path, monkeypatch, popular):
    archive.import_files(save(tmp_path / "many.jsonl", *popular), save(tmp_path / "wrong.jsonl", popular[3]))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(reworking, "_has_lost_nothing", lambda *_: 1 / 0)
        archive.remove("wrong.jsonl")
    archive.load()
    assert posts(archive, include_embedded=True)[post_id(1)]["author_location"] == "Atlantis"


def test_a_small_file_leaves_the_segment_that_it_shared(new_archive, tmp_path):
    for number in range(10):
        save(tmp_path / "many" / f"{number}.json", tweet(number, f"secret-{number}"), delete(number + 1))
    archive, never = new_archive(), new_archive()
    archive.import_files(tmp_path / "many")
    archive.erase([post_id(7)])
    assert len(archive.raw.catalog().segments()) == 1
    archive.remove("many/3.json")
    (tmp_path / "many" / "3.json").unlink()
    never.import_files(tmp_path / "many")
    never.erase([post_id(7)])
    assert whole(archive) == whole(never)
    assert b"secret-3" not in stored_bytes(archive)
    archive.remove("many/")
    assert (ids(archive, include_deleted=True), list((archive.raw.folder / "imported").iterdir())) == ([], [])


def test_names_must_be_exact(archive, tmp_path):
    archive.import_files(save(tmp_path / "day" / "tweets.jsonl", tweet(1)).parent, save(tmp_path / "a.jsonl", tweet(2)))
    for name in ("a", "A.jsonl", "*", "tweets.jsonl", "day", "", "/"):
        with pytest.raises(UsageError):
            archive.remove("a.jsonl", name)
    with pytest.raises(UsageError, match="no dataset 'a'"):
        archive.remove(dataset="a")
    assert len(ids(archive)) == 2


def test_one_version_of_a_file_can_be_named(archive, tmp_path):
    shown = []
    for number in (1, 2):
        archive.import_files(path := save(tmp_path / "a.jsonl", tweet(number)))
    with pytest.raises(ArchiveError, match="Nothing was removed"):
        archive.remove("a.jsonl", confirm=lambda removal: shown.extend(removal.sources))
    assert shown[1:] == [f"a.jsonl@{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}"]
    archive.remove(shown[1])
    assert ids(archive) == [post_id(1)]


def test_it_does_not_take_segments_from_under_a_running_import(archive, files):
    archive.import_files(*files)
    with staging.opened(archive.raw.folder), pytest.raises(ArchiveError, match="Another command is storing"):
        archive.remove("wrong.jsonl")
    assert (archive.verify().problems, len(archive.sources())) == ([], 2)


def test_a_damaged_source_can_be_removed(new_archive, files):
    archive, never = new_archive(), new_archive()
    never.import_files(files[0])
    archive.import_files(*files)
    (archive.raw.folder / archive.raw.sources()[1].segments[0]).write_bytes(b"rot")
    archive.remove("wrong.jsonl")
    assert whole(archive) == whole(never)


def test_segments_that_a_killed_removal_left_go_with_the_next_command(archive, files, monkeypatch):
    archive.import_files(*files)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(archive.raw, "delete_unneeded", lambda: 1 / 0)
        archive.remove("wrong.jsonl")
    archive.rebuild()
    assert b"mistake" not in stored_bytes(archive)


def test_it_shows_what_would_go_and_asks(archive, files):
    archive.import_files(*files)
    assert "Give --yes" in call(archive, "remove", "wrong.jsonl", status=2).stderr
    assert "1 source, with 1 post" in call(archive, "remove", "wrong.jsonl", input="n\n", status=1).stderr
    assert len(archive.sources()) == 2
    assert json.loads(call(archive, "remove", "wrong.jsonl", "--json", input="y\n").stdout)["posts"] == 1
    assert [source["name"] for source in archive.sources()] == ["good.jsonl"]


def test_a_dataset_leaves_the_files_that_another_has(new_archive, files):
    archive, never = new_archive(), new_archive()
    never.import_files(files[0], dataset="floods")
    archive.import_files(files[0], dataset="floods")
    archive.import_files(*files, dataset="fires")
    assert posts(archive)[post_id(1)]["datasets"] == ["fires", "floods"]
    archive.remove(dataset="fires")
    assert whole(archive) == whole(never)


def test_the_encoding_that_a_removed_import_named_goes_with_it(archive, tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(lines(tweet(1, "cafe")).replace(b"cafe", b"caf\xe9"))
    archive.import_files(path, encoding="cp1252")
    archive.import_files(path, encoding="cp1251", dataset="wrong")
    archive.remove(dataset="wrong")
    assert posts(archive)[post_id(1)]["text"] == "café"


@pytest.mark.parametrize(
    "step", [(forgetting, "_forget_deletions"), (forgetting, "_forget_labels_and_handles"), (reworking, "write")]
)
def test_a_removal_that_is_cut_short_is_finished_or_undone(new_archive, files, monkeypatch, step):
    def fail(*_):
        raise KeyboardInterrupt

    never, finished, undone = new_archive(), new_archive(), new_archive()
    never.import_files(files[0])
    for archive in (finished, undone):
        archive.import_files(*files)
    before = whole(undone)
    with monkeypatch.context() as patch:
        patch.setattr(*step, fail)
        for archive in (finished, undone):
            with pytest.raises(KeyboardInterrupt):
                archive.remove("wrong.jsonl")
    with pytest.raises(ArchiveError, match="archive load"):
        ids(finished)
    finished.load()
    undone.import_files(files[1])
    assert (whole(finished), whole(undone)) == (whole(never), before)


def test_the_database_is_known_to_be_behind_a_withdrawal(archive, files):
    archive.import_files(*files)
    withdrawing.withdraw(archive.raw, {archive.raw.sources()[1].identity})
    assert "archive load" in archive.verify().problems[0]


def test_it_reaches_the_next_backup(new_archive, files, tmp_path):
    archive, backup = new_archive(), tmp_path / "backup"
    archive.import_files(*files)
    archive.backup(backup)
    archive.remove("wrong.jsonl")
    assert archive.backup(backup).problems == []
    assert len(list((backup / "raw" / "imported").iterdir())) == 1
    (recovered := new_archive()).import_files(backup)
    assert whole(recovered) == whole(archive)
    archive.import_files(files[1])
    archive.backup(backup)
    (recovered := new_archive()).import_files(backup)
    assert whole(recovered) == whole(archive)


def test_a_backup_does_not_bring_back_a_name_that_it_never_had(new_archive, files, tmp_path):
    archive, backup = new_archive(), tmp_path / "backup"
    archive.import_files(*files)
    archive.remove("wrong.jsonl")
    archive.backup(backup)
    archive.import_files(files[1].rename(tmp_path / "right.jsonl"))
    archive.backup(backup)
    (recovered := new_archive()).import_files(backup)
    assert [source["name"] for source in recovered.sources()] == ["good.jsonl", "right.jsonl"]


def test_a_later_version_outlives_the_one_that_it_grew_from(new_archive, tmp_path):
    archive, path, records = new_archive(), tmp_path / "log.jsonl", [tweet(n, "x" * 200) for n in range(400)]
    path.write_bytes(lines(*records[:350])[:-50])
    archive.import_files(path, dataset="early")
    archive.import_files(save(path, *records), dataset="late")
    assert len(archive.raw.sources()[1].pieces) == 2
    archive.remove(dataset="early")
    archive.backup(tmp_path / "backup")
    (recovered := new_archive()).import_files(tmp_path / "backup")
    assert whole(recovered) == whole(archive)
    assert len(ids(recovered, where="in:late")) == 400


def test_an_import_that_meets_erased_posts_says_so(archive, files, tmp_path):
    archive.import_files(files[0])
    archive.erase([post_id(4)])
    assert archive.import_files(files[0]).notes == []
    for _ in ("new", "held already"):
        assert "Posts in wrong.jsonl were erased" in archive.import_files(*files).notes[0]
    archive.remove("wrong.jsonl")
    for number in range(10):
        save(tmp_path / "many" / f"{number}.json", tweet(number, "small"))
    assert "Posts in many/4.json were erased" in archive.import_files(tmp_path / "many").notes[0]
