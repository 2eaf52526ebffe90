"""An erasure leaves nothing of its posts, changes no other post, and says so when it cannot."""

import json
import random
from itertools import product

import pytest

from archiver import Archive, ArchiveError
from archiver.formats import pruning
from archiver.load.loader import Loader
from archiver.retract import erase
from tests.support.in_process import call
from tests.support.invented import WHEN, ids, lines, page, post_id, posts, quote, save, stored_bytes, tweet, v2
from tests.support.packed import own, ytd
from tests.support.planted import CONTAINERS, DIALECTS, MARK, TEXT, cut_copies

EVERYTHING = {"include_embedded": True, "include_deleted": True}


def is_marked(content):
    return MARK.encode() in content or MARK.encode("utf-16-le") in content


def marked_files(archive):
    archive.database().client.admin.command("fsync")
    return [path.name for path in archive.folder.rglob("*") if path.is_file() and is_marked(path.read_bytes())]


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    """The tests that search a server's files share one. Each erases the marked posts that it imports."""
    with Archive(tmp_path_factory.mktemp("embedded") / "archive") as archive:
        yield archive
    archive.server.stop()


def plant(archive, folder, dialect):
    """A file for each container and each place that the post can have."""
    planted = DIALECTS[dialect]
    places = {
        "collected": [planted.collected],
        "repeated": [planted.collected, planted.collected],
        "embedded": [planted.quoting],
        "card": [planted.card],
    }
    folder.mkdir()
    (folder / "cut").write_bytes(cut_copies(planted))
    for place, records in places.items():
        for container, write in CONTAINERS.items():
            if None not in records:
                (folder / f"{place} {container}").write_bytes(write([planted.bystander, *records]))
    archive.import_files(folder, encoding="cp1252")
    return planted


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_marked_post_goes_from_every_place_in_every_container(archive, tmp_path, dialect):
    planted = plant(archive, tmp_path / "in", dialect)
    of_the_erased = {"quote_of_author": None, "card_title": None}
    others = {key: post | of_the_erased for key, post in posts(archive, **EVERYTHING).items()}
    assert others.pop(planted.id)["text"] == TEXT
    archive.erase([planted.link])
    assert not is_marked(stored_bytes(archive))
    assert {key: post | of_the_erased for key, post in posts(archive, **EVERYTHING).items()} == others
    assert archive.verify().problems == []


def test_no_file_in_the_folder_keeps_the_mark(embedded, tmp_path):
    planted = [plant(embedded, tmp_path / dialect, dialect) for dialect in ("v1", "bluesky", "mastodon")]
    embedded.import_files(save(tmp_path / "tagged", tweet(50, f"#{MARK}")))  # which an index holds too
    assert marked_files(embedded)
    embedded.erase([post_id(50), *(each.id for each in planted)])
    assert (marked_files(embedded), is_marked(stored_bytes(embedded))) == ([], False)


STOPS = [(Loader, "load_alone"), (erase, "_clear_remains")]


@pytest.mark.parametrize(("number", "case"), list(enumerate(product(STOPS, ["load", "rebuild", "import"]), 100)))
def test_whoever_comes_next_finishes_an_interrupted_erasure(embedded, tmp_path, number, case):
    def interrupt(*_):
        raise KeyboardInterrupt

    stopped_in, finisher = case
    embedded.import_files(save(tmp_path / "a", tweet(number, TEXT), tweet(99)))
    others = [key for key in ids(embedded) if key != post_id(number)]
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(*stopped_in, interrupt)
        embedded.erase([post_id(number)])
    assert marked_files(embedded)
    assert "not finished" in " ".join(embedded.verify().problems)
    call(embedded, finisher, *([save(tmp_path / "b", tweet(99))] if finisher == "import" else []))
    assert (marked_files(embedded), ids(embedded), embedded.verify().problems) == ([], others, [])


def test_a_copy_that_is_left_is_an_error_that_gives_its_place(archive, tmp_path, monkeypatch):
    archive.import_files(save(tmp_path / "a.jsonl", tweet(3), quote(2, tweet(1, TEXT), note=f"of {TEXT}")))
    monkeypatch.setattr(pruning, "string_hash", lambda _: "")  # as if redaction had a fault
    with pytest.raises(ArchiveError, match=rf"left a copy:\nin a.jsonl, at line 2 .*\n.*tweets, inside {post_id(2)}"):
        archive.erase([post_id(1)])


def test_another_post_with_the_same_words_is_no_copy(archive, tmp_path):
    twin, cut_twin = tweet(5, TEXT, "parrot"), json.dumps(tweet(6, TEXT, "parrot")).encode()[:-30]
    reply = tweet(7, f"@example {TEXT}", in_reply_to_status_id_str=post_id(1))
    reply["user"] |= {"description": TEXT, "url": f"https://x.com/example/status/{post_id(1)}"}
    kept = [twin, cut_twin, {"value": TEXT, "doc": tweet(8, TEXT)}, reply]
    archive.import_files(save(tmp_path / "a", *kept, tweet(1, TEXT)))
    archive.erase([post_id(1)])
    archive.restore(tmp_path / "out")
    assert (tmp_path / "out/a").read_bytes() == lines(*kept, b"")


@pytest.mark.parametrize("shape", ["page of 2009", "script's list"])
def test_a_post_that_reads_only_in_its_page_is_no_copy_of_its_twin(archive, tmp_path, shape):
    def twin(number, by):
        if shape == "script's list":
            return {"id": int(post_id(number)), "text": TEXT, "created_at": WHEN, "user": by.title(), "username": by}
        when = "Fri, 08 Sep 2023 04:16:00 +0000"
        return {"id": int(post_id(number)), "text": TEXT, "from_user": by, "from_user_id": number, "created_at": when}

    archive.import_files(save(tmp_path / "a.json", {"results": [twin(1, "example"), twin(2, "parrot")], "page": 1}))
    archive.erase([post_id(1)])
    assert [(post["id"], post["text"]) for post in posts(archive).values()] == [(post_id(2), TEXT)]


def test_a_link_that_names_nothing_is_an_error_and_erases_nothing(archive, tmp_path):
    planted = DIALECTS["bluesky"]
    archive.import_files(save(tmp_path / "a", planted.collected))
    for link in (planted.link[:-1] + "9", "https://social.example/@nobody/1", "https://x.com/a/status/123"):
        assert "has no post at" in call(archive, "erase", planted.id, link, "--yes", status=1).stderr
    assert ids(archive) == [planted.id]
    for _ in range(2):  # the second time, as after an interruption, the link names what is already erased
        call(archive, "erase", f"{planted.link}/?ref=share", "--yes")
    assert ids(archive) == []


def test_an_account_on_mastodon_can_be_named_by_a_pasted_link(archive, tmp_path):
    archive.import_files(save(tmp_path / "a", DIALECTS["mastodon"].collected))
    assert archive.erase(author="https://social.example/@victim/?ref=share").posts == 1


def test_a_replys_parent_does_not_become_collected(archive, tmp_path):
    planted = DIALECTS["bluesky"]
    parent = planted.bystander | {"uri": planted.id.replace("victim", "stranger") + "x", "author": {"handle": "carl"}}
    other = parent | {"uri": parent["uri"] + "y"}
    feed = [{"post": planted.collected, "reply": {"root": parent, "parent": parent}}, {"post": other}]
    archive.import_files(save(tmp_path / "feed.json", {"feed": feed}))
    archive.erase(author="https://bsky.app/profile/victim.example.org")
    assert ids(archive, **EVERYTHING) == [other["uri"]]


def test_a_survivors_picture_stays_in_a_page_that_lists_no_user(archive, tmp_path):
    picture = {"media_key": "3_2", "url": "https://pbs.example/2.jpg"}
    survivor = v2(2, attachments={"media_keys": ["3_2"]})
    archive.import_files(save(tmp_path / "a", page(survivor) | {"includes": {"tweets": [v2(1)], "media": [picture]}}))
    archive.erase([post_id(1)])
    assert posts(archive)[post_id(2)]["media"] == [picture["url"]]


@pytest.mark.parametrize(("which", "left"), [({"ids": [post_id(1)]}, True), ({"author": "me"}, False)])
def test_a_takeouts_note_goes_even_if_it_gave_the_post_nothing(archive, tmp_path, which, left):
    notes = [
        {"noteTweetId": key, "createdAt": "2023-09-08T04:16:00.000Z", "core": {"text": text}}
        for key, text in (("1800000000000000001", MARK), ("1800000000000000002", "an orphan"))
    ]
    save(tmp_path / "data/account.js", b'window.YTD.account.part0 = [{"account": {"username": "me"}}]')
    save(tmp_path / "data/tweets.js", ytd("tweets", own(1, MARK)))
    save(tmp_path / "data/note-tweet.js", ytd("note_tweet", *({"noteTweet": note} for note in notes)))
    archive.import_files(tmp_path / "data")
    archive.erase(**which)
    assert (is_marked(stored_bytes(archive)), b"an orphan" in stored_bytes(archive)) == (False, left)


@pytest.mark.heavy
def test_a_tenth_of_the_real_corpus_goes_and_the_rest_stays(archive, corpus):
    archive.import_files(*(path for path in corpus.iterdir() if path.is_dir()))
    before = posts(archive, **EVERYTHING)
    chosen = set(random.Random(13).sample(sorted(before), len(before) // 10))
    gone = archive.erase(chosen).ids
    after = posts(archive, **EVERYTHING)
    assert chosen <= gone
    assert all(before[key]["kind"] == "retweet" for key in (gone - chosen) & before.keys())
    assert after.keys() <= before.keys() - gone
    collected = {key for key, post in before.items() if post["collected"]} - gone
    assert {key for key, post in after.items() if post["collected"]} == collected
    # Counts and profiles are left out: the latest of those may have been seen only inside an erased retweet.
    own_fields = ("kind", "text", "created_at", "author_id", "hashtags", "urls", "media", "reply_to_id", "quote_of_id")
    assert [(key, name) for key in collected for name in own_fields if after[key][name] != before[key][name]] == []
    assert archive.verify().problems == []


def test_a_short_text_goes_from_the_column_of_a_row_that_quotes_it(archive, tmp_path):
    rows = ["id,text,quoted_status_id,quoted_text", f"{post_id(1)},ZQX ok,,", f"{post_id(2)},look,{post_id(1)},ZQX ok"]
    (tmp_path / "a.csv").write_text("\n".join([*rows, f"{post_id(3)},see,{post_id(2)},look\n"]))
    archive.import_files(tmp_path / "a.csv")
    archive.erase([post_id(1)])
    assert b"ZQX" not in stored_bytes(archive)
    assert [(post["text"], post["quote_of_id"]) for post in posts(archive).values()] == [
        ("look", post_id(1)),
        ("see", post_id(2)),
    ]
    assert archive.record(post_id(3)).strip().endswith(b",look")
    assert archive.verify().problems == []


def test_erase_says_what_a_workbook_loses_before_it_asks(archive, tmp_path):
    archive.import_files(save(tmp_path / "a.jsonl", tweet(1), tweet(2)))
    archive.export("posts", tmp_path / "posts.xlsx")
    archive.import_files(tmp_path / "posts.xlsx")
    assert (
        "posts.xlsx will keep its other rows' values"
        in call(archive, "erase", post_id(1), input="n\n", status=1).stderr
    )
