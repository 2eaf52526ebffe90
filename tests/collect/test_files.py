import bz2
import gzip
import json
import lzma
import os
import random

import pytest
import zstandard

from archiver.collect import files, inputs
from archiver.load.ledger import IncompleteError
from tests.conftest import run
from tests.invented import ids, lines, post_id, posts, save, stored_bytes, tweet
from tests.test_cases import LONG, TAKEOUT, tarred, zipped

PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstandard.compress}


def noisy(numbers):
    """Tweets that hardly compress, so that part of a compressed file still holds some."""
    return lines(*(tweet(number, random.Random(number).randbytes(900).hex()) for number in numbers))


def failure(archive, *paths):
    with pytest.raises(IncompleteError) as raised:
        archive.import_files(*paths)
    return str(raised.value)


def test_packing_is_known_by_content_and_may_be_nested(archive, tmp_path):
    members = {
        f"{n}.dat": pack(lines(tweet(n))) + pack(lines(tweet(n + 10))) for n, pack in enumerate(PACKERS.values())
    }
    inner = zipped({"x" * 150 + ".tar": tarred(members), "notes.txt": b"no posts"})
    (tmp_path / "grab").write_bytes(gzip.compress(tarred({"day.zip": inner})))
    ledger = archive.import_files(tmp_path / "grab")
    assert (ledger.files, ledger.new_posts, list(ledger.skipped)) == (4, 8, ["grab/day.zip/notes.txt"])


@pytest.mark.parametrize("ending", PACKERS)
def test_a_cut_download_gives_what_it_has_and_the_whole_file_doubles_nothing(archive, tmp_path, ending):
    whole, path = PACKERS[ending](noisy(range(1200))), tmp_path / f"dump.jsonl.{ending}"
    path.write_bytes(whole[: len(whole) * 3 // 4])
    message = failure(archive, path)
    assert f"dump.jsonl.{ending} ends early, after line {len(ids(archive)):,}" in message
    assert len(ids(archive)) > 400
    path.write_bytes(whole)
    archive.import_files(path)
    assert len(ids(archive)) == 1200
    assert len(archive.restore(tmp_path / "out").files) == 1


@pytest.mark.parametrize("pack", [zipped, tarred, lambda members: gzip.compress(tarred(members))])
def test_a_cut_bundle_gives_the_members_before_the_cut(archive, tmp_path, pack):
    whole = pack({f"{n}.jsonl": noisy(range(n * 100, n * 100 + 100)) for n in range(3)})
    (tmp_path / "bundle").write_bytes(whole[: len(whole) // 2])
    assert "ends early" in failure(archive, tmp_path / "bundle")
    assert 120 < len(ids(archive)) < 160


def test_a_tar_cut_between_members_is_noticed(archive, tmp_path):
    (tmp_path / "a.tar").write_bytes(tarred({"a": lines(tweet(1)), "b": lines(tweet(2))})[:1024])
    assert "a.tar ends early, after a" in failure(archive, tmp_path / "a.tar")


def test_a_damaged_member_does_not_stop_the_others(archive, tmp_path):
    members = {"a.bz2": bz2.compress(lines(tweet(1)))[:-20] + bytes(20), "b.jsonl": lines(tweet(2))}
    (tmp_path / "a.zip").write_bytes(zipped(members))
    assert "a.zip/a.bz2" in failure(archive, tmp_path / "a.zip")
    assert post_id(2) in ids(archive)


def test_a_bomb_and_endless_nesting_are_refused(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BOMB_BYTES", 10 << 20)
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(lines(tweet(1))) + gzip.compress(b"\n" * (20 << 20)) * 50)
    nested = lines(tweet(2))
    for _ in range(12):
        nested = zipped({"z": nested})
    (tmp_path / "deep.zip").write_bytes(nested)
    message = failure(archive, tmp_path / "bomb.gz", tmp_path / "deep.zip", save(tmp_path / "good.jsonl", tweet(3)))
    assert "bomb.gz was refused" in message
    assert "deep.zip was refused" in message
    assert ids(archive) == [post_id(3)]
    assert len(list((archive.raw.folder / "imported").iterdir())) == 1


def test_a_folder_may_hold_anything_and_even_the_archive(archive, tmp_path):
    save(tmp_path / "posts" / "a.txt", tweet(1))
    (tmp_path / "photo.jpg").write_bytes(random.Random(1).randbytes(6 << 20))
    (tmp_path / "empty").touch()
    (tmp_path / "posts" / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    for _ in range(2):
        ledger = archive.import_files(tmp_path)
        assert (ledger.files, len(ledger.skipped)) == (1, 2)


def test_standard_input(archive):
    done = run(archive, "import", "-", "--json", input=gzip.compress(lines(tweet(1), tweet(1))), text=False)
    assert [json.loads(done.stdout)[key] for key in ("records", "new_posts", "repeats")] == [2, 1, 1]


def test_a_takeouts_post_file_named_alone_finds_its_author_and_long_text(archive, tmp_path):
    for name, content in TAKEOUT.items():
        save(tmp_path / name, content)
    archive.import_files(tmp_path / "data" / "tweets-part1.js")
    assert [(post["author"], post["text"]) for post in posts(archive).values()] == [("example", LONG)]
    assert b"private" not in stored_bytes(archive)


def test_new_context_reloads_old_content(archive, tmp_path):
    archive.import_files(save(tmp_path / "data" / "tweets.js", TAKEOUT["data/tweets.js"]))
    assert posts(archive)[post_id(1)]["author"] is None
    save(tmp_path / "data" / "account.js", TAKEOUT["data/account.js"])
    archive.import_files(tmp_path / "data")
    assert posts(archive)[post_id(1)]["author"] == "example"


def test_a_file_in_another_encoding_is_named_as_such_and_can_be_read_right(archive, tmp_path):
    (tmp_path / "a.json").write_bytes(json.dumps(tweet(1, "café €5"), ensure_ascii=False).encode("cp1252"))
    assert "--encoding cp1252" in run(archive, "import", tmp_path / "a.json").stderr
    archive.import_files(tmp_path / "a.json", encoding="cp1252")
    assert posts(archive)[post_id(1)]["text"] == "café €5"
    assert archive.record(post_id(1)) == (tmp_path / "a.json").read_bytes()


def test_a_held_file_is_not_read_again_unless_it_changed(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "_SETTLED_NS", -1)
    path = save(tmp_path / "a.jsonl", tweet(1))
    archive.import_files(path)
    with monkeypatch.context() as patch:
        patch.delattr(files.Intake, "_input")
        ledger = archive.import_files(path)
    assert (ledger.files_already_held, ledger.new_posts, ledger.repeats) == (1, 0, 1)
    before = path.stat()
    os.utime(save(path, tweet(2)), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert archive.import_files(path).new_posts == 1


def test_another_archives_raw_comes_with_its_names_and_context(new_archive, tmp_path):
    (tmp_path / "t.zip").write_bytes(zipped(TAKEOUT))
    theirs, ours = new_archive(), new_archive()
    theirs.import_files(tmp_path / "t.zip")
    ours.import_files(theirs.raw.folder)
    assert posts(ours) == posts(theirs)
    assert ours.sources() == theirs.sources()
    assert ours.verify().fingerprint == theirs.verify().fingerprint
    assert ours.import_files(theirs.folder).new_posts == 0


def test_a_missing_path_imports_nothing(archive, tmp_path):
    assert (
        "no file or folder" in run(archive, "import", save(tmp_path / "a", tweet(1)), tmp_path / "b", status=2).stderr
    )
    assert not archive.folder.exists()
