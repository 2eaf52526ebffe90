"""The mirror gives MongoDB's answer about raw fields, whichever copy of a post is the best."""

import random

import pytest

from archiver.load import batch, loader
from archiver.mirror import own
from archiver.query import columnar
from tests.support.engines import agreed, only_mongodb
from tests.support.invented import delete, post_id, retweet, save, tweet

QUERY = "favorited-retweets-v1"


def liked(number, likes, **fields):
    return retweet(number, tweet(1, "good", favorite_count=likes), **fields)


@pytest.fixture(params=["handed over", "read back"], autouse=True)
def each_way_in(request, monkeypatch):
    monkeypatch.setattr(loader, "_WORTH_HANDING_OVER", 0 if request.param == "handed over" else 10**9)
    monkeypatch.setattr(batch, "_FULL_BYTES", 1)
    return request.param


def test_what_a_loader_hands_over_is_not_read_back(archive, tmp_path, monkeypatch, each_way_in):
    read, read_back = [], own.read_back
    monkeypatch.setattr(own, "read_back", lambda *given: (read.append(1), read_back(*given)))
    no_id = tweet(5, "RT @a: b", retweeted_status={"favorite_count": 1 << 40})
    archive.import_files(save(tmp_path / "a", liked(2, 7), liked(3, 0), tweet(4, "plain"), no_id, liked(6, None)))
    rows = agreed(archive, QUERY)
    assert [(row["id"], row["retweet_of_likes"]) for row in rows] == [(post_id(5), 1 << 40), (post_id(2), 7)]
    assert len(read) == (each_way_in == "read back")


def test_any_sequence_of_copies_and_deletions(archive, tmp_path):
    draw = random.Random(1)
    for step in range(12):
        copies = [
            liked(draw.randrange(2, 150), draw.randrange(9), **dict.fromkeys("abc"[: draw.randrange(4)], 1))
            for _ in range(draw.choice([3, 30]))
        ]
        poorer = tweet(draw.randrange(2, 150), "RT @a: good")
        archive.import_files(save(tmp_path / str(step), *copies, poorer, delete(draw.randrange(2, 150))))
        assert agreed(archive, QUERY)
    assert len(agreed(archive, QUERY, include_deleted=True)) > len(agreed(archive, QUERY)) > 50
    assert len(agreed(archive, QUERY, where="good -lang:de", limit=5)) == 5


@pytest.mark.parametrize("likes", ["7", 7.0, True, [0], 1 << 63, -1])
def test_mongodb_answers_if_a_field_has_another_type(archive, tmp_path, monkeypatch, likes):
    archive.import_files(save(tmp_path / "a", liked(2, 3), liked(3, likes)))
    with only_mongodb():
        expected = list(archive.query(QUERY))
    monkeypatch.setattr(columnar, "FEW", 1)
    assert list(archive.query(QUERY)) == expected
    assert not archive.query(QUERY).explain()["mirror"]
    assert len(expected) == 1 + (type(likes) is float)


def test_match_sees_every_raw_field(archive, tmp_path, monkeypatch):
    archive.import_files(save(tmp_path / "a", liked(2, 3), liked(3, 4, mine="x")))
    monkeypatch.setattr(columnar, "FEW", 1)
    assert [row["id"] for row in archive.query(QUERY, match={"mine": "x"})] == [post_id(3)]
