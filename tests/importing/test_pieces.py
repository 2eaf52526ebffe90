"""A file that has grown costs only its new end, small files share segments, and large ones are split."""

import csv
import gzip
import hashlib
import io
import json
import os
import random

import pytest

from archiver.formats.containers import frames
from archiver.importing import pieces
from archiver.raw import journal
from archiver.raw.staging import Staging
from tests.support.invented import ids, lines, post_id, save, stored_bytes, tweet


def text(number):
    return f"café {random.Random(number).randbytes(150).hex()}"


def as_table(numbers):
    rows = [["tweet_id", "timestamp", "text"], *([post_id(n + 1), "2023-09-08", f"{text(n)}\nmore"] for n in numbers)]
    csv.writer(out := io.StringIO()).writerows(rows)
    return out.getvalue().encode()


def as_lines(numbers):
    return lines(*(tweet(number, text(number)) for number in numbers))


FORMS = {
    "lines": as_lines,
    "table": as_table,
    "utf-16": lambda numbers: as_lines(numbers).decode().encode("utf-16"),
    "pretty": lambda numbers: "".join(json.dumps(tweet(n, text(n)), indent=2) + "\n" for n in numbers).encode(),
}


def room(archive):
    return sum(path.stat().st_size for path in archive.raw.folder.rglob("*") if path.is_file())


def segments(archive):
    return sorted((archive.raw.folder / "imported").iterdir())


def restored(archive, folder):
    done = archive.restore(folder)
    assert done.problems == []
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def fingerprint(*contents):
    hashes = sorted({hashlib.sha256(content).hexdigest() for content in contents})
    return hashlib.sha256("\n".join(hashes).encode()).hexdigest()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", FORMS)
def test_four_days_of_one_file_take_the_room_of_the_last(new_archive, tmp_path, form, pack):
    daily, once, path = new_archive(), new_archive(), tmp_path / "log"
    days = [FORMS[form](range(300 * day)) for day in range(1, 5)]
    for content in days:
        path.write_bytes(pack(content))
        ledger = daily.import_files(path)
        assert (ledger.new_posts, ledger.set_aside) == (300, 0)
    once.import_files(path)
    assert room(daily) < 1.2 * room(once)
    assert sum(frame["records"] for frame in daily.database()["frames"].find()) == 1200
    assert restored(daily, tmp_path / "out") == {"log": days[-1]}
    assert len(ids(daily, where="source:log")) == 1200
    verified = daily.verify()
    assert (verified.problems, verified.fingerprint) == ([], fingerprint(*days))


@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_is_imported_in_the_middle_of_a_record_loses_nothing(new_archive, tmp_path, form):
    daily, once, whole, path = new_archive(), new_archive(), FORMS[form](range(1500)), tmp_path / "log"
    for end in [*sorted(random.Random(form).sample(range(20_000, len(whole), 2), 4)), len(whole)]:
        path.write_bytes(whole[:end])
        daily.import_files(path)
    once.import_files(path)
    assert [post["text"] for post in daily.query("posts")] == [post["text"] for post in once.query("posts")]
    assert (restored(daily, tmp_path / "out"), daily.verify().problems) == ({"log": whole}, [])
    assert form not in ("lines", "table") or room(daily) < 1.2 * room(once)


def test_a_bad_line_in_the_new_end_is_named_by_its_line_in_the_whole_file(archive, tmp_path):
    for end in (b"", b"oops\n", b"oops\n" + as_lines([9]) + b"again\n"):
        (tmp_path / "log").write_bytes(as_lines(range(5)) + end)
        archive.import_files(tmp_path / "log")
    assert sorted(reject["line"] for reject in archive.rejects()) == [6, 8]


def test_a_file_that_changed_in_its_middle_is_a_version_of_its_own(archive, tmp_path):
    versions = [as_lines(range(40)), as_lines(range(80)), as_lines([*range(60), 99, *range(60, 90)])]
    for content in versions:
        (tmp_path / "log").write_bytes(gzip.compress(content))
        archive.import_files(tmp_path / "log")
    assert sorted(restored(archive, tmp_path / "out").values()) == sorted(versions[1:])


def test_it_goes_on_growing_after_an_erasure_and_is_mended_by_its_newest_version(archive, tmp_path):
    for day in (1, 2, 3):
        (tmp_path / "log").write_bytes(as_lines(range(40 * day)))
        assert archive.import_files(tmp_path / "log").new_posts == 40
        archive.erase([post_id(3)])
    assert len(segments(archive)) == 3
    for path in segments(archive):
        path.unlink()
    archive.import_files(tmp_path / "log")
    assert (len(ids(archive)), len(segments(archive)), archive.verify().problems) == (119, 3, [])
    assert text(3)[5:].encode() not in stored_bytes(archive)
    assert list(restored(archive, tmp_path / "out")) == ["log"]


def test_a_large_file_is_split_and_an_erasure_rewrites_one_segment(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "FRAME_BYTES", 4000)
    monkeypatch.setattr(pieces, "SEGMENT_BYTES", 30_000)
    (tmp_path / "big").write_bytes(content := as_lines(range(400)))
    archive.import_files(tmp_path / "big")
    assert (restored(archive, tmp_path / "out"), archive.verify().fingerprint) == (
        {"big": content},
        fingerprint(content),
    )
    before = {path: path.read_bytes() for path in segments(archive)}
    archive.erase([post_id(200)])
    assert (len(before) > 5, sum(path.read_bytes() != data for path, data in before.items())) == (True, 1)
    kept = content.replace(as_lines([200]), b"\n")
    assert (restored(archive, tmp_path / "after"), archive.verify().fingerprint) == ({"big": kept}, fingerprint(kept))


@pytest.fixture
def small_files(archive, tmp_path):
    contents = {f"in/{n}.json": json.dumps(tweet(n, text(n)), indent=n % 2).encode() for n in range(30)}
    contents["in/7.json"] += b"\noops"
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    archive.import_files(tmp_path / "in")
    return contents


def test_small_files_share_a_segment_and_are_still_sources_of_their_own(archive, small_files, tmp_path):
    assert len(segments(archive)) == 1
    assert restored(archive, tmp_path / "out") == small_files
    assert ids(archive, where="source:in/12.json") == [post_id(12)]
    assert [(each["source"], each["line"]) for each in archive.rejects()] == [("in/7.json", 14)]
    assert {(source["posts"], source["set_aside"]) for source in archive.sources()} == {(1, 0), (1, 1)}
    assert archive.record(post_id(9)) == small_files["in/9.json"]
    assert archive.verify().fingerprint == fingerprint(*small_files.values())


def test_an_erasure_redacts_only_the_small_file_that_held_the_post(archive, small_files, tmp_path):
    assert archive.erase([post_id(4)]).sources == ["in/4.json"]
    assert archive.restore(tmp_path / "out").redacted == [str(tmp_path / "out/in/4.json")]
    after = restored(archive, tmp_path / "out")
    assert after.pop("in/4.json").strip() == b""
    assert after.items() <= small_files.items()
    assert (len(ids(archive)), archive.verify().problems) == (29, [])


def test_a_damaged_shared_segment_is_mended_by_its_files_in_any_grouping(archive, small_files, tmp_path):
    archive.backup(tmp_path / "copy")
    (damaged,) = segments(archive)
    os.truncate(damaged, 500)
    save(tmp_path / "in/more.json", tweet(99))
    archive.import_files(tmp_path / "in")
    assert (damaged.exists(), len(ids(archive)), archive.verify().problems) == (False, 31, [])
    archive.backup(tmp_path / "copy")
    assert [path.name for path in (tmp_path / "copy/raw/imported").iterdir()] == [segments(archive)[0].name]


def test_shared_and_grown_files_pass_to_another_archive(archive, small_files, new_archive, tmp_path):
    for day in (1, 2):
        archive.import_files(save(tmp_path / "log", *map(tweet, range(100, 100 + 5 * day))))
    archive.erase([post_id(4), post_id(101)])
    recovered, colleague = new_archive(), new_archive()
    recovered.import_files(archive.folder)
    assert (recovered.sources(), recovered.verify()) == (archive.sources(), archive.verify())
    colleague.import_files(archive.folder, save(tmp_path / "theirs", tweet(200)))
    assert (len(ids(colleague)), colleague.verify().problems) == (39, [])
    assert colleague.import_files(tmp_path / "in", tmp_path / "log").new_posts == 2


def test_files_of_one_name_from_two_folders_are_told_apart(archive, tmp_path):
    for number, study in enumerate(("one", "two")):
        archive.import_files(save(tmp_path / study / "data/tweets.jsonl", tweet(number)))
    names = ["one/data/tweets.jsonl", "two/data/tweets.jsonl"]
    assert [source["name"] for source in archive.sources()] == sorted(restored(archive, tmp_path / "out")) == names
    assert (ids(archive, where="source:two"), len(ids(archive, where="source:tweets.jsonl"))) == ([post_id(1)], 2)


def test_an_import_that_dies_between_placing_and_listing_leaves_nothing(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", tweet(1)))
    if not (child := os.fork()):
        publish = Staging.publish
        Staging.publish = lambda *arguments: (publish(*arguments), os._exit(0))
        try:
            archive.import_files(save(tmp_path / "b", tweet(2)))
        finally:
            os._exit(1)
    assert (os.waitpid(child, 0)[1], len(segments(archive))) == (0, 2)
    assert (archive.verify().problems, len(segments(archive))) == ([], 1)


def test_a_later_line_withdraws_a_source(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", tweet(1), tweet(2)), save(tmp_path / "b", tweet(2), tweet(3)))
    line = {"withdraws": [archive.raw.sources()[0].identity]}
    journal.append(archive.raw.folder / "sources.jsonl", lambda _: [line], mends="withdraws")
    archive.raw.delete_unneeded()
    archive.load()
    assert (ids(archive), archive.verify().problems) == ([post_id(2), post_id(3)], [])
