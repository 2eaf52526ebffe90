import random

import pytest

from archiver import ArchiveError
from archiver.formats.containers import frames
from archiver.integrity import compare
from tests.support.in_process import call
from tests.support.invented import delete, ids, post_id, retweet, save, tweet


@pytest.fixture
def held(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "FRAME_BYTES", 1000)
    monkeypatch.setattr(compare, "_RANGE", 20)
    archive.import_files(save(tmp_path / "a.jsonl", *map(tweet, range(40)), retweet(50, tweet(5)), delete(5), b"junk"))
    return archive


def problems(archive):
    try:
        return " ".join(archive.verify().problems)
    except ArchiveError as error:
        return str(error)


def segment(archive):
    return archive.raw.folder / archive.raw.sources()[0].segments[0]


def test_the_fingerprint_depends_on_content_alone(new_archive, tmp_path):
    one, other, paths = new_archive(), new_archive(), [save(tmp_path / f"{n}", tweet(n)) for n in range(3)]
    one.import_files(*paths[:2])
    other.import_files(paths[1])
    other.import_files(paths[0].rename(tmp_path / "renamed"))
    assert one.verify().fingerprint in call(other, "verify").stdout
    other.import_files(paths[2])
    assert one.verify().fingerprint != other.verify().fingerprint


def test_a_flipped_bit_in_any_file_is_named(held):
    assert problems(held) == ""
    chance = random.Random(8)
    for path in (segment(held), held.raw.folder / "sources.jsonl", held.raw.folder / "archive.json"):
        content = path.read_bytes()
        for position in [0, len(content) - 1, *chance.sample(range(len(content)), 30)]:
            path.write_bytes(
                content[:position] + bytes([content[position] ^ 1 << chance.randrange(8)]) + content[position + 1 :]
            )
            assert path.name in problems(held), position
        path.write_bytes(content)
    assert problems(held) == ""


@pytest.mark.parametrize(
    ("harm", "named"),
    [
        (lambda path: path.unlink(), "missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "cut short"),
        (lambda path: path.write_bytes(path.read_bytes() + b"x"), "foreign bytes"),
        (lambda path: path.with_name("stray.txt").touch(), "stray.txt belongs to no source"),
        (lambda path: (path.parents[1] / "sources.jsonl").write_bytes(b""), "belongs to no source"),
    ],
)
def test_a_missing_cut_or_foreign_file_is_named(held, harm, named):
    harm(segment(held))
    assert named in call(held, "verify", status=1).stderr


@pytest.mark.parametrize(
    ("harm", "named"),
    [
        (lambda db: db["all_posts"].delete_one({"_id": post_id(7)}), f"missing from all_posts: {post_id(7)}"),
        (lambda db: db["tweets"].delete_one({"_id": post_id(7)}), f"missing from tweets: {post_id(7)}"),
        (lambda db: db["all_posts"].insert_one({"_id": "9"}), "extra in all_posts: 9"),
        (lambda db: db["tweets"].insert_one({"_id": 9}), "extra in tweets: 9"),
        (lambda db: db["all_posts"].update_one({"_id": post_id(7)}, {"$set": {"likes": 1}}), "altered in all_posts"),
        (
            lambda db: db["all_posts"].update_one({"_id": post_id(50)}, {"$set": {"deleted": False}}),
            "altered in all_posts",
        ),
        (lambda db: db["tweets"].update_one({"_id": post_id(5)}, {"$set": {"user.name": "x"}}), "altered in tweets"),
        (lambda db: db["deletions"].delete_many({}), "missing from deletions"),
        (lambda db: db["rejects"].delete_many({}), "missing from rejects"),
    ],
)
def test_a_post_that_is_missing_extra_or_altered_is_named(held, harm, named):
    harm(held.database())
    assert named in problems(held)
    held.rebuild()
    assert problems(held) == ""


def test_scores_are_no_alteration(held):
    list(held.query("sentiment")), list(held.query("words"))
    assert problems(held) == ""


def test_damage_costs_one_frame_and_the_original_file_mends_it(held, tmp_path):
    before, content = ids(held), bytearray(segment(held).read_bytes())
    content[len(content) // 2] ^= 1
    segment(held).write_bytes(content)
    assert "Import the original file again" in call(held, "rebuild", status=1).stderr
    assert 0 < len(before) - len(ids(held)) <= 6
    call(held, "restore", tmp_path / "out", status=1)
    assert len((tmp_path / "out" / "a.jsonl.damaged").read_bytes().splitlines()) >= 37
    held.import_files(tmp_path / "a.jsonl")
    assert (ids(held), problems(held)) == (before, "")


def test_a_damaged_line_of_the_list_is_mended_by_importing_again(held, tmp_path):
    path = held.raw.folder / "sources.jsonl"
    path.write_bytes(path.read_bytes().replace(b"imported/", b"imqorted/"))
    held.import_files(tmp_path / "a.jsonl")
    assert problems(held) == ""
