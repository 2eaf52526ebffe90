"""An export's pictures and videos, from import through verify, backup and restore to erase and remove."""

import json
import shutil
import zipfile

import pytest

from archiver import fetched
from archiver.load import loader
from archiver.load.ledger import IncompleteError
from archiver.raw.media import LINK, Fetched, MediaStore
from tests.support.invented import post_id, posts, save, stored_bytes
from tests.support.media import files_in, held, picture, sha256, showing, shown, takeout_posts, video, zipped

A, B, STILL = (f"https://pictures.example/media/{key}.jpg" for key in ("AAA", "B-b", "GIF"))
FILM = "https://videos.example/tweet_video/GIF.mp4?tag=1"
POSTS = {"data/tweets.js": takeout_posts({1: shown([A]), 2: shown([B]), 3: shown(videos=[(STILL, FILM)])})}
PICTURES = {
    f"data/tweets_media/{post_id(1)}-AAA.jpg": picture("a"),
    f"data/tweets_media/{post_id(2)}-B-b.jpg": picture("b"),
    f"data/tweets_media/{post_id(3)}-GIF.mp4": video("film"),
}
PRIVATE = {
    "data/direct-messages.js": b"window.YTD.direct_messages.part0 = []",
    f"data/direct_messages_media/{post_id(1)}-AAA.jpg": picture("secret"),
    f"data/tweets_media/{post_id(9)}-CCC.jpg": picture("secret too"),
}
HELD = {A: sha256(picture("a")), B: sha256(picture("b")), FILM: sha256(video("film")), STILL: None}
HASHES = {sha256(content) for content in PICTURES.values()}


@pytest.fixture
def takeout(tmp_path):
    return zipped(tmp_path / "twitter.zip", PICTURES | POSTS | PRIVATE)


def test_a_takeouts_files_are_kept_with_their_posts_and_the_ledger_says_what_is_not(archive, takeout, tmp_path):
    ledger = archive.import_files(takeout)
    assert held(archive) == HELD and files_in(archive.folder) == HASHES and b"secret" not in stored_bytes(archive)
    assert ledger.skipped.keys() == {f"twitter.zip/{name}" for name in PRIVATE}
    assert ledger.notes[0].endswith(": 3.")
    assert "1 file in direct_messages_media/, 1 file in tweets_media/, direct-messages.js" in ledger.notes[1]
    (file,) = fetched.held_files(archive.raw, archive.database(), [post_id(3), "none"])[post_id(3)]
    assert (file.type, file.path.read_bytes()) == ("video/mp4", video("film"))

    listed = (archive.raw.folder / "fetched.jsonl").read_bytes()
    assert archive.import_files(takeout).notes == ledger.notes
    assert (archive.raw.folder / "fetched.jsonl").read_bytes() == listed
    assert (archive.verify().problems, archive.verify().media) == ([], 3)
    out = tmp_path / "out"
    for _ in range(2):
        assert archive.restore(out).problems == []
    assert {path.relative_to(out / "twitter.zip").as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()} == POSTS | PICTURES  # fmt: skip


@pytest.mark.parametrize("named", ["", "data/tweets.js"])
def test_an_unpacked_takeout_gives_the_same(archive, takeout, tmp_path, named):
    zipfile.ZipFile(takeout).extractall(tmp_path / "unpacked")
    archive.import_files(tmp_path / "unpacked" / named)
    assert held(archive) == HELD and files_in(archive.folder) == HASHES


def test_a_part_with_only_pictures_needs_its_posts(archive, tmp_path):
    pictures = zipped(tmp_path / "part2.zip", PICTURES)
    with pytest.raises(IncompleteError, match="together with their posts"):
        archive.import_files(pictures)
    archive.import_files(zipped(tmp_path / "part1.zip", POSTS))
    archive.import_files(pictures)
    assert held(archive) == HELD


def test_a_damaged_picture_is_not_kept_and_one_without_an_address_is(archive, tmp_path):
    path = zipped(tmp_path / "a.zip", POSTS | PICTURES | {f"data/tweets_media/{post_id(1)}-odd.xyz": b"odd"})
    path.write_bytes(path.read_bytes().replace(b"called b", b"called ?", 1))
    with pytest.raises(IncompleteError, match=r"B-b\.jpg is damaged"):
        archive.import_files(path)
    assert held(archive) == HELD | {B: None, f"{post_id(1)}-odd.xyz": sha256(b"odd")}


def test_of_mastodons_export_only_the_files_of_public_posts_are_kept(archive, tmp_path):
    actor, public = "https://social.example/users/ana", "https://www.w3.org/ns/activitystreams#Public"

    def create(number, to, url):
        attachment = [{"type": "Document", "mediaType": "image/jpeg", "url": url}]
        note = {"id": f"{actor}/statuses/{number}", "type": "Note", "published": "2023-09-08T04:16:00Z", "attributedTo": actor, "to": [to], "cc": [], "content": "<p>hello</p>", "attachment": attachment}  # fmt: skip
        return {"id": f"{note['id']}/activity", "type": "Create", "actor": actor, "to": [to], "cc": [], "object": note}

    files = {f"media_attachments/files/000/000/00{n}/original/{n}.jpg": picture(name) for n, name in enumerate(["a", "b", "secret"])}  # fmt: skip
    first, second, third = files
    items = [create(1, public, f"/{first}"), create(2, public, f"bucket/{second}"), create(3, f"{actor}2", f"/{third}")]
    outbox = {"@context": "https://www.w3.org/ns/activitystreams", "id": "outbox.json", "type": "OrderedCollection", "totalItems": 3, "orderedItems": items}  # fmt: skip
    ledger = archive.import_files(zipped(tmp_path / "a.zip", files | {"outbox.json": json.dumps(outbox)}))
    assert set(held(archive).values()) == files_in(archive.folder) == {HELD[A], HELD[B]}
    assert b"secret" not in stored_bytes(archive) and "1 file in media_attachments/" in ledger.notes[-1]


def test_verify_finds_damage_which_a_backup_neither_copies_nor_fails_to_mend(archive, takeout, tmp_path):
    archive.import_files(takeout)
    backup = tmp_path / "backup"
    assert archive.backup(backup).media == 3 and archive.backup(backup).media == 0
    store = MediaStore(archive.raw)
    store.path(HELD[A]).write_bytes(picture("z"))
    store.path(HELD[B]).unlink()
    (store.folder / "notes.txt").write_text("mine")
    damage, stray = archive.verify().problems
    assert HELD[A] in damage and HELD[B] in damage and "raw/media/notes.txt" in stray
    assert len(archive.backup(tmp_path / "second").problems) == 2 == len(archive.restore(tmp_path / "out").problems)
    archive.backup(backup, check=True)
    assert files_in(backup) == HASHES

    (store.folder / "notes.txt").unlink()
    archive.import_files(backup)
    assert archive.verify().problems == []
    archive.database()["all_posts"].update_one({"_id": post_id(1)}, {"$set": {"_files": None}})
    archive.database()["fetched"].update_one({"address": B}, {"$set": {"type": "text/html"}})
    assert [problem.partition(":")[0] for problem in archive.verify().problems] == ["1 altered in fetched", "1 altered in all_posts"]  # fmt: skip
    archive.rebuild()
    assert archive.verify().problems == []


def test_a_file_goes_with_the_last_post_that_shows_it(archive, new_archive, takeout, tmp_path):
    archive.import_files(takeout, save(tmp_path / "other", showing(4, A, by="other")))
    archive.backup(backup := tmp_path / "backup")
    shutil.copytree(backup, old_backup := tmp_path / "old")
    archive.erase([post_id(1), post_id(2)])
    assert files_in(archive.folder) == {HELD[A], HELD[FILM]} and b"B-b" not in stored_bytes(archive)
    assert held(archive)[A] == HELD[A]
    archive.erase([post_id(4)])
    archive.import_files(takeout)
    archive.import_files(old_backup)
    assert files_in(archive.folder) == {HELD[FILM]} and b"AAA" not in stored_bytes(archive)
    assert archive.verify().problems == []

    archive.backup(backup)
    assert files_in(backup) == {HELD[FILM]} and b"AAA" not in (backup / "raw/fetched.jsonl").read_bytes()
    recovered = new_archive()
    recovered.import_files(backup)
    assert held(recovered) == {FILM: HELD[FILM], STILL: None} and recovered.verify().problems == []
    recovered.backup(old_backup)
    assert files_in(old_backup) == {HELD[FILM]}


@pytest.mark.parametrize("is_staged", [False, True], ids=["small load", "large load"])
def test_only_the_posts_that_a_change_concerns_are_read(archive, takeout, tmp_path, monkeypatch, is_staged):
    archive.import_files(takeout, save(tmp_path / "many", *(showing(n, f"{A}?{n}") for n in range(100, 150))))
    archive.load()
    read, outdated = set(), fetched.outdated

    def noting(db, found):
        found = list(found)
        read.update(post["_id"] for post in found)
        return outdated(db, found)

    monkeypatch.setattr(fetched, "outdated", noting)
    link = Fetched(kind=LINK, address="https://short.example/a", post=post_id(1), destination="https://long.example/")
    fetched.keep(archive.stores, [(link, None)])
    monkeypatch.setattr(loader, "_WORTH_STAGING", 0 if is_staged else 1 << 30)
    archive.import_files(save(tmp_path / "later", showing(4, B, links=[link.address])))
    archive.erase([post_id(1)])
    assert post_id(4) in read and read <= set(map(post_id, range(1, 5)))
    assert posts(archive)[post_id(4)]["destinations"] == [link.destination]
    assert archive.verify().problems == []


def test_removed_files_can_be_imported_and_backed_up_again(archive, takeout, tmp_path):
    archive.import_files(takeout, save(tmp_path / "other", showing(4, A, by="other")))
    archive.backup(backup := tmp_path / "backup")
    archive.remove("twitter.zip/data/tweets.js")
    archive.backup(backup)
    assert files_in(archive.folder) == files_in(backup) == {HELD[A]} and archive.verify().problems == []
    archive.import_files(takeout)
    archive.backup(backup)
    assert files_in(archive.folder) == files_in(backup) == HASHES


def test_posts_that_damage_hides_keep_their_files(archive, takeout, tmp_path):
    archive.import_files(takeout, save(tmp_path / "other", showing(4)))
    archive.erase([post_id(4)])
    sources = archive.raw.folder / "sources.jsonl"
    sources.write_bytes(b"".join(line for line in sources.read_bytes().splitlines(True) if b"tweets.js" not in line))
    archive.rebuild()
    assert held(archive) == {} and files_in(archive.folder) == HASHES


@pytest.mark.parametrize("step", ["_append", "_settle"])
def test_a_writer_that_dies_leaves_no_file_without_its_post(archive, takeout, monkeypatch, step):
    def die(store, *_):
        if step == "_append" or (store.folder / "unsettled").exists():
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(MediaStore, step, die)
        archive.import_files(takeout)
        archive.erase([post_id(1)])
    assert files_in(archive.folder) == HASHES
    archive.load()
    assert archive.verify().problems == []
    assert files_in(archive.folder) == (set() if step == "_append" else HASHES - {HELD[A]})
