from functools import reduce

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
    for name in ("text", "author", "lang", "urls", "media", "created_at", "longitude", "quote_of_id"):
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
