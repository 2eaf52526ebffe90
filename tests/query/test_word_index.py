"""The word index gives exactly the rows of a scan."""

import random

import pytest

from archiver.query import engines
from archiver.query.filter import patterns
from archiver.query.word_index import building
from tests.support.invented import delete, post_id, retweet, save, tweet

ALPHABET = "aAsSſkKiIİıσςΣßẞéÉe\u0301\u0345ᾳαιøOłдёЕآا\u064e_1٣ \t\n\xa0\u3000'’.-*東ーか\u3099が한ᄒไ\u0e48कि❤\ufe0f\u20e3Ⓐⓐ≠𠮷\0"
INDEXED = "an index finds the few posts that pass the filter"


def found(archive, search, **options):
    return [row["id"] for row in archive.search(search, **options)]


@pytest.fixture
def large(archive, tmp_path, monkeypatch):
    """An archive that counts as large."""
    monkeypatch.setattr(engines, "FEW", 20)
    archive.import_files(save(tmp_path / "a", *(tweet(number, f"common w{number} también") for number in range(30))))
    return archive


def answer(result):
    return list(result), result.coverage, result.remarks, result.count_rows()


def test_any_phrase_in_any_script(archive, tmp_path, monkeypatch):
    draw = random.Random(2)
    texts = ["".join(draw.choices(ALPHABET, k=draw.randint(1, 5))) for _ in range(2000)]
    archive.import_files(save(tmp_path / "a", *(tweet(number, text) for number, text in enumerate(texts))))
    monkeypatch.setattr(engines, "FEW", 1999)
    monkeypatch.setattr(building, "_PART", 1000)
    pieces = (text[start : start + 2] for text in draw.sample(texts, 60) for start in [draw.randrange(len(text))])
    indexed = 0
    for phrase in filter(str.strip, [*ALPHABET, "αι", *pieces]):
        result, scan = (archive.query("ids", where=f'"{phrase}"', engine=engine) for engine in (None, "mongo"))
        assert list(result) == list(scan), phrase
        indexed += result.choice.reason == INDEXED
    assert indexed > 80


@pytest.fixture(scope="module")
def changed(new_module_archive, tmp_path_factory):
    """Since its mirror was made, posts were added, deleted, and given longer texts. One has no date."""
    archive, folder = new_module_archive(), tmp_path_factory.mktemp("in")

    def post(number, text=None, **fields):
        text = text or f"Común w{number % 3} {'red sky' if number % 2 else 'sky red'}"
        day = f"Fri Sep {number * 7 % 28 + 1:02} 04:16:00 +0000 2023"
        return tweet(
            number, text, created_at=day, lang=["en", "es", "und"][number % 3], favorite_count=number, **fields
        )

    undated = {"id": "29", "text": "comun", "edit_history_tweet_ids": ["29"]}
    cut = post(300, "gone…", truncated=True)
    archive.import_files(save(folder / "a", *map(post, range(200)), undated, cut, retweet(301, post(302))))
    list(archive.sql("SELECT 1"))
    whole = cut | {"extended_tweet": {"full_text": "gone_for_good comun"}}
    archive.import_files(save(folder / "b", *map(post, range(200, 204)), delete(0), delete(4), delete(27), whole))
    return archive


@pytest.mark.parametrize(
    "where",
    [
        "comun", "COMÚN -w1", "w0 OR w2", "comun is:retweet", "comun -is:retweet lang:und", "comun since:2023-09-15",
        "comun until:2023-09-15T04:16", '"red sky"', 'comun -"red sky"', "comun min_faves:9", "gone", "gone_for_good",
    ],
)  # fmt: skip
def test_rows_and_coverage_are_those_of_a_scan(changed, monkeypatch, where):
    monkeypatch.setattr(engines, "FEW", 50)
    for name, params, options in (
        ("search", {}, {"limit": 3}),
        ("search", {"sort": "newest"}, {"limit": 3, "include_deleted": True}),
        ("search", {"sort": "likes"}, {"limit": 3}),
        ("posts", {}, {"limit": 9}),
        ("sample", {"size": 4, "by": "lang"}, {}),
        ("sample", {"size": 4, "by": "lang"}, {"limit": 6}),
        ("volume", {"by": "lang"}, {}),
    ):
        indexed, scan = (changed.query(name, params, where=where, engine=each, **options) for each in (None, "mongo"))
        assert answer(indexed) == answer(scan), (name, params)
    assert len(list(changed.folder.glob("mirror/*.index"))) == 3  # for the old posts, the new, and the superseded


def test_a_common_word_reads_no_text(changed, monkeypatch):
    expected = answer(changed.query("words", where="comun"))
    monkeypatch.setattr(engines, "FEW", 50)
    first, counted = changed.search("comun", limit=3), changed.query("words", where="comun")
    monkeypatch.delattr(patterns, "any_words")
    assert (first.choice.reason, len(list(first)), first.coverage.posts) == (INDEXED, 3, 205)
    assert answer(counted) == expected


def test_only_rare_words_go_to_mongodb(large):
    for search, reason in (
        ("w7", INDEXED),
        ("common TAMBIEN (w7 OR w8)", INDEXED),
        ("common", "it reads many posts"),
        ("-w7", "it reads many posts"),
    ):
        assert large.search(search).choice.reason == reason
    assert found(large, '"W7 tambien" OR w9 OR absent') == [post_id(7), post_id(9)]
    assert found(large, '"tambien w7"') == []


def test_it_follows_new_posts_and_deletions_and_forgets_what_is_erased(large, tmp_path):
    assert found(large, "marigold") == []
    picture = {"media": [{"media_url_https": "https://pbs.example/a.jpg", "ext_alt_text": "A marigold"}]}
    large.import_files(
        save(tmp_path / "b", tweet(40, "marigold"), tweet(41, "x", extended_entities=picture), delete(7))
    )
    assert found(large, "marigold OR w7") == [post_id(40), post_id(41)]
    assert any(b"marigold" in path.read_bytes() for path in large.folder.glob("mirror/*.index"))
    large.erase([post_id(40), post_id(41)])
    assert found(large, "marigold") == []
    assert not any(b"marigold" in path.read_bytes() for path in large.folder.glob("mirror/*.*"))


def test_a_damaged_index_is_made_again(large):
    assert found(large, "w17") == [post_id(17)]
    (path,) = large.folder.glob("mirror/*.index")
    path.write_bytes(path.read_bytes().replace(post_id(17).encode(), post_id(18).encode()))
    assert found(large, "w17") == [post_id(17)]
