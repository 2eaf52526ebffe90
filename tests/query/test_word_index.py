"""The word index gives exactly the rows of a scan."""

import random

import pytest

from archiver.query import engines
from tests.support.invented import delete, post_id, save, tweet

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


def test_any_phrase_in_any_script(archive, tmp_path, monkeypatch):
    draw = random.Random(2)
    texts = ["".join(draw.choices(ALPHABET, k=draw.randint(1, 6))) for _ in range(2000)]
    archive.import_files(save(tmp_path / "a", *(tweet(number, text) for number, text in enumerate(texts))))
    monkeypatch.setattr(engines, "FEW", 1999)
    pieces = (text[start : start + 2] for text in draw.sample(texts, 60) for start in [draw.randrange(len(text))])
    indexed = 0
    for phrase in filter(str.strip, [*ALPHABET, "αι", *pieces]):
        result, scan = (archive.query("ids", where=f'"{phrase}"', engine=engine) for engine in (None, "mongo"))
        assert list(result) == list(scan), phrase
        indexed += result.choice.reason == INDEXED
    assert indexed > 80


def test_only_rare_words_go_by_the_index(large):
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
