import csv
import io
import json

import pytest

from archiver.errors import UsageError
from archiver.formats.containers import frames
from archiver.load.batch import Batcher
from archiver.raw.sources import imported
from tests.support.in_process import call
from tests.support.invented import (
    delete,
    ids,
    lines,
    page,
    post_id,
    posts,
    quote,
    retweet,
    save,
    stored_bytes,
    tweet,
    v2,
)
from tests.support.packed import LONG, TAKEOUT, own, ytd, zipped

SECRET = "the regrettable words of a victim"
VICTIM = tweet(1, SECRET, by="victim", favorite_count=3)
AROUND = [
    tweet(10),
    VICTIM,
    retweet(2, VICTIM),
    quote(3, VICTIM),
    retweet(4, quote(3, VICTIM), quoted_status=VICTIM),
    tweet(11),
]
SURVIVORS = [post_id(number) for number in (3, 4, 10, 11)]
REFERENCE = {"type": "quoted", "id": post_id(1)}
PHOTO = {"media_key": "3_1", "url": "https://pbs.example/regrettable.jpg"}
V2 = v2(1, SECRET, "8", attachments={"media_keys": ["3_1"]})
V2_AROUND = [
    v2(10),
    v2(2, f"RT @other: {SECRET}", referenced_tweets=[{**REFERENCE, "type": "retweeted"}]),
    v2(3, referenced_tweets=[REFERENCE]),
    v2(4),
    v2(11),
]

FORMS = {
    "lines": lines(*AROUND),
    "utf-16": lines(*AROUND).decode().encode("utf-16"),
    "array": json.dumps(AROUND).encode(),
    "pretty array": json.dumps([*AROUND[:1], *AROUND[2:], VICTIM], indent=2).encode(),
    "reprs": "\n".join(map(repr, AROUND)).encode(),
    "one string": json.dumps(json.dumps({"statuses": AROUND})).encode(),
    "envelopes that repeat the text": json.dumps(
        {"rows": [{"value": each["text"], "doc": each} for each in AROUND]}
    ).encode(),
    "v2 page": lines(page(V2, *V2_AROUND, tweets=[V2], media=[PHOTO])),
    "v2 includes only": lines(page(*V2_AROUND, tweets=[V2], media=[PHOTO])),
    "v2 flattened": lines(v2(10), V2, v2(3, referenced_tweets=[REFERENCE | V2]), v2(4), v2(11)),
    "csv": "\n".join(
        [
            "tweet_id,timestamp,text",
            *(f"{post_id(n)},2023-09-08,{SECRET if n == 1 else 'hi'}" for n in (10, 1, 3, 4, 11)),
        ]
    ).encode(),
    "set aside": lines(
        *AROUND, json.dumps(VICTIM).encode()[:-40], f'{{"text": "RT @victim: {SECRET}'.encode(), b"innocent"
    ),
    "latest of its author": lines(*AROUND, tweet(11, user={"screen_name": "victim", "status": VICTIM})),
    "pinned": lines(*AROUND, v2(11, author={"id": "7", "pinned_tweet": V2})),
    "retweet that names no id": lines(*AROUND[:1], *AROUND[3:], page(v2(5, f"RT @victim: {SECRET[:25]}…"))),
    "takeout retweet": lines(*AROUND, own(5, f"RT @victim: {SECRET}")),
}


def is_gone(archive):
    content = stored_bytes(archive)
    return b"regrettable" not in content and "regrettable".encode("utf-16-le") not in content


@pytest.mark.parametrize("form", FORMS)
def test_an_erased_post_is_nowhere_and_stays_out(archive, tmp_path, form):
    (tmp_path / "a").write_bytes(FORMS[form])
    archive.import_files(tmp_path / "a")
    assert not is_gone(archive)
    archive.erase([post_id(1)])
    for again in (lambda: None, lambda: archive.import_files(tmp_path / "a"), archive.rebuild):
        again()
        assert is_gone(archive)
        assert ids(archive, include_embedded=True, include_deleted=True) == SURVIVORS
        assert archive.verify().problems == []
    assert posts(archive)[post_id(3)]["quote_of_id"] == (None if form == "csv" else post_id(1))
    assert [reject["excerpt"] for reject in archive.rejects()] == ["innocent"] * (form == "set aside")


def test_neighbours_keep_their_bytes_and_only_the_segments_that_hold_it_are_rewritten(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", tweet(10), VICTIM, tweet(11)), save(tmp_path / "b", quote(12, tweet(13))))
    untouched = archive.raw.folder / archive.raw.sources()[1].segments[0]
    before = untouched.stat()
    call(archive, "erase", post_id(1), "--yes")
    assert (untouched.stat().st_ino, untouched.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    said = call(archive, "restore", tmp_path / "out").stderr
    assert ("a is redacted" in said, "b is redacted" in said) == (True, False)
    assert (tmp_path / "out" / "a").read_bytes() == lines(tweet(10), b"", tweet(11))


@pytest.mark.parametrize("which", [[0], [2], [1, 2], [0, 1, 2]])
def test_an_array_stays_valid_json(archive, tmp_path, which):
    (tmp_path / "a").write_text(json.dumps([tweet(number) for number in range(3)], indent=1))
    archive.import_files(tmp_path / "a")
    archive.erase(map(post_id, which))
    archive.restore(tmp_path / "out")
    assert json.loads((tmp_path / "out" / "a").read_text()) == [
        tweet(number) for number in range(3) if number not in which
    ]


def test_it_stays_out_of_new_files_and_of_a_mended_one(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "FRAME_BYTES", 600)
    archive.import_files(save(tmp_path / "a", *AROUND))
    archive.erase([post_id(1), post_id(99)])
    archive.import_files(save(tmp_path / "b", retweet(20, VICTIM), tweet(99, SECRET), tweet(21)))
    assert is_gone(archive)
    (archive.raw.folder / archive.raw.sources()[0].segments[0]).unlink()
    archive.import_files(tmp_path / "a")
    assert is_gone(archive)
    assert (ids(archive), archive.verify().problems) == ([*SURVIVORS, post_id(21)], [])


def test_what_was_known_only_from_an_erased_record_goes_too(archive, tmp_path):
    other = tweet(7, favorite_count=1)
    archive.import_files(save(tmp_path / "a", other, quote(1, other | {"favorite_count": 9}), quote(2, tweet(8))))
    archive.erase([post_id(1), post_id(2)])
    assert [(key, post["likes"]) for key, post in posts(archive, include_embedded=True).items()] == [(post_id(7), 1)]


def test_by_author_under_any_handle_and_by_deletion(archive, tmp_path):
    renamed = tweet(5, SECRET) | {"user": VICTIM["user"] | {"screen_name": "newname"}}
    archive.import_files(save(tmp_path / "a", *AROUND, renamed, tweet(6, "deleted words"), delete(6)))
    assert archive.erase(author="@Victim").posts == 2
    assert is_gone(archive)
    assert archive.erase(deleted=True).posts == 1
    assert b"deleted words" not in stored_bytes(archive)
    assert (ids(archive, include_deleted=True), archive.verify().problems) == (SURVIVORS, [])


def test_a_takeouts_long_text_goes_from_its_notes(archive, tmp_path):
    (tmp_path / "t.zip").write_bytes(zipped(TAKEOUT | {"data/tweets.js": ytd("tweets", own(1), own(4))}))
    archive.import_files(tmp_path / "t.zip")
    archive.erase([post_id(2)])
    assert LONG[:40].encode() not in stored_bytes(archive)
    assert (ids(archive), archive.verify().problems) == ([post_id(1), post_id(4)], [])


def test_a_takeouts_deleted_post_takes_its_deletion_with_it(archive, tmp_path):
    (tmp_path / "t.zip").write_bytes(zipped(TAKEOUT))
    archive.import_files(tmp_path / "t.zip")
    assert archive.erase(deleted=True).posts == 1
    assert archive.verify().problems == []


def test_afterwards_the_database_is_known_to_be_up_to_date(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", *AROUND))
    archive.erase([post_id(1)])
    assert archive.database().metadata()["loaded"] == archive.raw.stamp()
    archive.import_files(save(tmp_path / "b", VICTIM, tweet(20)))
    assert archive.database().metadata()["loaded"] == archive.raw.stamp()


def test_it_shows_what_would_go_and_asks(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", *AROUND))
    refused = call(archive, "erase", post_id(1), input="n\n", status=1)
    assert SECRET in refused.stdout
    assert "1 post, 1 retweet" in refused.stderr
    assert "--yes" in call(archive, "erase", post_id(1), status=2).stderr
    call(archive, "erase", status=2)
    assert not is_gone(archive)
    call(archive, "erase", post_id(1), input="y\n")
    assert is_gone(archive)


def test_a_post_that_merely_starts_the_same_survives(archive, tmp_path):
    start = "Flood warning for the river district: "
    others = own(3, f"RT @example: {start}two"), f'{{"text": "{start}three'.encode()
    archive.import_files(save(tmp_path / "a", tweet(1, f"{start}one"), *others))
    erasure = archive.erase([post_id(1)])
    assert (erasure.retweets, erasure.set_aside, ids(archive)) == (0, 0, [post_id(3)])


def test_a_handle_that_two_accounts_have_used_is_not_guessed_at(archive, tmp_path):
    archive.import_files(
        save(tmp_path / "a", *(tweet(n, user={"id_str": f"{n}", "screen_name": "sam"}) for n in (1, 2)))
    )
    assert "1, 2" in call(archive, "erase", "--author", "sam", "--yes", status=2).stderr
    assert archive.erase(author="2").posts == 1


@pytest.mark.parametrize(("author", "left"), [("12", 2), ("@12", 1), ("https://x.com/12", 1)])
def test_a_handle_of_digits_is_not_taken_for_another_accounts_id(archive, tmp_path, author, left):
    users = {1: {"id_str": "12", "screen_name": "early"}, 2: {"id_str": "99", "screen_name": "12"}}
    archive.import_files(save(tmp_path / "a", *(tweet(number, user=user) for number, user in users.items())))
    archive.erase(author=author)
    assert ids(archive) == [post_id(left)]


def test_an_empty_author_is_refused_even_beside_an_id(archive):
    for author in ("", " ", "@"):
        with pytest.raises(UsageError, match="--author is empty"):
            archive.erase([post_id(1)], author=author)


def test_erasing_a_retweet_does_not_load_every_frame_of_its_original_again(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "FRAME_BYTES", 1000)
    retweets = [retweet(number, tweet(1, favorite_count=number)) for number in range(2, 30)]
    archive.import_files(save(tmp_path / "a", *retweets))
    loaded, add = [], Batcher.add
    monkeypatch.setattr(Batcher, "add", lambda batcher, part: loaded.append(part.key) or add(batcher, part))
    archive.erase([post_id(29)])
    assert len(loaded) == 1
    assert posts(archive, include_embedded=True)[post_id(1)]["likes"] == 28
    assert archive.verify().problems == []


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("as_table", [False, True])
def test_a_rewritten_neighbour_keeps_its_text_in_any_encoding_and_container(archive, tmp_path, encoding, as_table):
    out = io.StringIO(json.dumps(quote(3, VICTIM, "café \\uf7e9 €"), ensure_ascii=False))
    if as_table:
        rows = [["id", "text", "json"], [1, "", out.getvalue()], [2, "", json.dumps(tweet(4))]]
        csv.writer(out := io.StringIO()).writerows(rows)
    (tmp_path / "a").write_bytes(out.getvalue().encode(encoding))
    archive.import_files(tmp_path / "a", encoding="cp1252")
    archive.erase([post_id(1)])
    archive.rebuild()
    assert [post["text"] for post in posts(archive).values()] == ["café \\uf7e9 €", *["hello"] * as_table]
    assert is_gone(archive)


@pytest.mark.parametrize("which", [{"ids": [post_id(1)]}, {"author": "victim"}])
def test_it_reaches_what_a_killed_import_of_format_1_left_unlisted(archive, tmp_path, which):
    archive.import_files(save(tmp_path / "a", tweet(10)))
    paths = save(tmp_path / "b", VICTIM, tweet(11)), save(tmp_path / "c", retweet(2, VICTIM))
    for path in paths:
        with archive.raw.drafting({}) as writer:
            writer.append(path.read_bytes(), {"layout": {"line": 1}})
            archive.raw.publish(writer, imported(writer.sha256))
    assert "belongs to no source, like 1 more" in archive.verify().problems[0]
    assert archive.erase(**which).posts == 1
    assert is_gone(archive)
    archive.import_files(*paths)
    assert is_gone(archive)
    assert (ids(archive), archive.verify().problems) == ([post_id(10), post_id(11)], [])


def test_a_damaged_list_of_sources_stops_it_and_is_left_as_it_is(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", VICTIM))
    listed = archive.raw.folder / "sources.jsonl"
    listed.write_bytes(damaged := listed.read_bytes().replace(b"length", b"lenght"))
    assert "sources.jsonl is damaged" in call(archive, "erase", post_id(1), "--yes", status=1).stderr
    assert listed.read_bytes() == damaged
