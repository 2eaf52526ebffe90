from datetime import datetime
from functools import reduce
from itertools import permutations

from hypothesis import given
from hypothesis import strategies as st

from archiver.load.state import document, merge, pack, state_of, unpack
from archiver.post import FIELDS, HIDDEN, RETWEET, Sighting

words = st.sampled_from(["", "a", "b", "é"])
lists = st.none() | st.lists(st.sampled_from(["a", "b"]), max_size=2)
states = st.builds(
    lambda s, segment, rank: state_of(s, segment, rank if s.collected else ""),
    st.builds(
        Sighting,
        id=st.just("1"),
        dialect=st.sampled_from(["v1", "v2"]),
        json=st.just({}),
        includes=st.none(),
        collected=st.booleans(),
        seen_at=st.none() | st.integers(1, 3),
        created_at=st.none() | st.integers(1, 2),
        kind=st.integers(0, 3),
        text=st.none() | words | st.just("long\ufffd"),
        text_cut=st.booleans(),
        text_rank=st.integers(0, 2),
        hashtags=lists,
        urls=lists,
        media=lists,
        counts=st.none() | st.lists(st.integers(-1, 3), min_size=6, max_size=6),
        author=words,
        author_name=words,
        author_followers=st.integers(-1, 2),
        point=st.none() | st.lists(st.sampled_from([0.0, 1.5]), min_size=2, max_size=2),
        lang=words,
        author_bio=words | st.just("\ufffd"),
        poll=st.sampled_from([None, ["a", "b"], ["a: 9", "b: 0"], ["a: 12", "b: 0"]]),
        article=words,
        reply_to_id=words,
        quote_of_id=words,
        retweet_of_id=words,
    ),
    st.sampled_from("xyz"),
    st.sampled_from("123"),
)


@given(states, states)
def test_merge_is_commutative(a, b):
    assert pack(merge(a, b)) == pack(merge(b, a))


@given(states, states, states)
def test_merge_is_associative(a, b, c):
    assert merge(merge(a, b), c) == merge(a, merge(b, c))


@given(states, states)
def test_merge_is_idempotent_and_changes_no_input(a, b):
    before = pack([a, b])
    assert merge(merge(a, b), b) == merge(a, b)
    assert merge(a, a) == a
    assert pack([a, b]) == before


@given(states, states)
def test_a_stored_state_merges_as_the_original_does(a, b):
    stored = unpack(pack(a))
    assert document("1", merge(stored, b)) == document("1", merge(a, b))


@given(states, states)
def test_a_poorer_copy_erases_nothing(a, b):
    known, merged = document("1", a), document("1", merge(a, b))
    for name in ("text", "author", "lang", "urls", "media", "created_at", "longitude", "quote_of_id", "author_bio"):
        assert known[name] is None or merged[name] is not None
    assert merged["collected"] >= known["collected"]


def shown(*sightings):
    return document("1", reduce(merge, (state_of(Sighting("1", "v1", {}, **each), "s", "r") for each in sightings)))


def likes(count):
    return [count, -1, -1, -1, -1, -1]


def test_the_latest_counts_win_even_if_they_fell():
    assert shown({"counts": likes(50), "seen_at": 1}, {"counts": likes(48), "seen_at": 2})["likes"] == 48


def test_counts_of_unknown_time_win_only_if_they_are_higher():
    timed = {"counts": likes(5), "seen_at": 9}
    assert shown(timed, {"counts": likes(4)})["counted_at"] is not None
    assert [shown(timed, {"counts": likes(6)})[name] for name in ("likes", "counted_at")] == [6, None]


def test_a_table_never_spoils_the_platforms_own_record():
    better = {
        "text": "a\nb", "created_at": 1000, "author": "Ann", "lang": "de", "reply_to_id": "1001", "point": [1.25, 2.25],
        "urls": ["https://a.example"], "author_followers": 5, "counts": [5, 2, 1, -1, -1, -1],
    }  # fmt: skip
    poorer = {
        "text": "a b and more", "created_at": 3_601_000, "author": "ann", "lang": "german", "reply_to_id": "2000",
        "point": [2.0, 2.0], "urls": ["https://t.co/a", "https://t.co/b"], "author_followers": 6, "text_rank": 0,
    }  # fmt: skip
    assert shown(better, poorer) == shown(poorer, better) == shown(better)


def test_a_table_fills_what_the_better_copy_lacks():
    better = {"text": "cut…", "text_cut": True, "media": [], "counts": [5, 2, 1, -1, -1, -1]}
    post = shown(better, {"text": "cut no more", "lang": "de", "media": ["m"], "counts": likes(90), "text_rank": 0})
    assert [post[name] for name in ("text", "lang", "media", "likes", "replies")] == ["cut no more", "de", ["m"], 90, 1]


def test_the_profile_is_the_latest_seen_and_says_when_that_was():
    old = {"author": "old", "author_bio": "was", "author_location": "here", "seen_at": 1000}
    post = shown({"author": "new", "author_bio": "is", "seen_at": 2000}, old)
    assert [post[name] for name in ("author", "author_bio", "author_location")] == ["new", "is", "here"]
    assert post["_author_seen_at"] == datetime(1970, 1, 1, 0, 0, 2)
    assert shown({"author": "a"})["_author_seen_at"] is None


def test_a_poll_keeps_its_most_votes():
    for order in permutations(
        [{"poll": ["a", "b"], "seen_at": 5}, {"poll": ["a: 9", "b: 0"]}, {"poll": ["a: 12", "b: 0"]}]
    ):
        assert shown(*order)["poll"] == ["a: 12", "b: 0"]


def test_whole_text_beats_longer_cut_text():
    assert shown({"text": "whole"}, {"text": "cut but longer…", "text_cut": True})["text"] == "whole"


def test_a_retweet_has_no_counts_of_its_own():
    fields = {"kind": RETWEET, "retweet_of_id": "2", "counts": likes(7)}
    post = shown(fields)
    assert (post["likes"], post["retweet_of_likes"], post["kind"]) == (None, 7, "retweet")
    assert state_of(Sighting("1", "v1", {}, **fields), "s", "r").retweet_of_id == "2"


@given(states)
def test_a_document_has_exactly_the_declared_fields(state):
    assert set(document("1", state)) - set(HIDDEN) == {"_id", *(field.name for field in FIELDS[1:])}
