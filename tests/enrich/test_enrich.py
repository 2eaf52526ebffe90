import pyarrow as pa
import pytest
from textblob import TextBlob
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from archiver.enrich import sentiment, words
from archiver.load import loader
from archiver.progress import LOGGED
from tests.support.invented import post_id, posts, retweet, save, tweet

GOOD, BAD, FLAT = "I LOVE this wonderful day!! :)", "What an awful, terrible mess", "The ferry leaves at noon"


@pytest.fixture
def held(archive, tmp_path):
    good = tweet(1, GOOD)
    others = (
        tweet(3, BAD),
        tweet(4, FLAT, lang=None),
        tweet(5, "Qué horrible", lang="es"),
        tweet(6, "good", truncated=True),
    )
    archive.import_files(save(tmp_path / "a", good, retweet(2, good), *others))
    return archive


def test_scores_are_the_libraries_own_and_other_languages_have_none(held):
    rows = list(held.query("scored-posts"))
    assert [row["sentiment"] for row in rows] == ["positive", "positive", "negative", "neutral", None, "positive"]
    for row in rows[:4]:
        expected = (
            SentimentIntensityAnalyzer().polarity_scores(row["text"])["compound"],
            *TextBlob(row["text"]).sentiment,
        )
        assert (row["vader"], row["polarity"], row["subjectivity"]) == expected
    assert posts(held)[post_id(3)]["sentiment"] == "negative"


def test_shares_are_of_the_scored_and_the_unscored_are_counted(held):
    expected = [("positive", 3, 0.6), ("neutral", 1, 0.2), ("negative", 1, 0.2), ("unscored", 1, None)]
    assert [tuple(row.values()) for row in held.query("sentiment")] == expected
    assert [tuple(row.values())[1:] for row in held.query("sentiment", {"interval": "day"})] == expected
    assert [row["id"] for row in held.query("most-positive")] == [post_id(1), post_id(6)]


@pytest.fixture
def scored(monkeypatch):
    """The texts that are scored from now on."""
    texts, compute = [], sentiment.compute
    monkeypatch.setattr(sentiment, "compute", lambda text: (texts.append(text), compute(text))[1])
    return texts


def test_each_distinct_text_is_scored_once_and_a_better_text_again(held, tmp_path, scored, each_way):
    held.query("sentiment"), held.query("sentiment")
    assert sorted(scored) == sorted([GOOD, BAD, FLAT, "good"])
    better = "good grief, I hate this horrible thing"
    held.import_files(save(tmp_path / "b", tweet(6, better), tweet(1, GOOD, favorite_count=9)))
    held.query("sentiment")
    assert (scored[4:], posts(held)[post_id(6)]["sentiment"]) == ([better], "negative")


@pytest.mark.parametrize("posts_a_round", [2, 1000])
def test_the_mirror_has_the_scores_that_mongodb_has(held, tmp_path, monkeypatch, scored, posts_a_round):
    """With rounds of two, the posts are many, so the mirror reads back the scores alone."""
    monkeypatch.setattr(sentiment, "_POSTS_A_ROUND", posts_a_round)
    held.import_files(save(tmp_path / "more", *(tweet(number, "Qué", lang="es") for number in range(10, 20))))
    list(held.query("posts", engine="duckdb"))
    held.import_files(save(tmp_path / "later", tweet(6, "good and whole"), tweet(7, GOOD)))
    held.query("sentiment", engine="duckdb")
    rows = list(held.query("posts", engine="duckdb"))
    assert rows == list(held.query("posts", engine="mongo"))
    assert sum(row["sentiment"] == "positive" for row in rows) == 4
    assert sorted(scored) == sorted([GOOD, BAD, FLAT, "good and whole"])


def test_scores_that_an_interrupted_run_stored_reach_the_mirror(held, monkeypatch, scored):
    monkeypatch.setattr(sentiment, "_POSTS_A_ROUND", 2)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(sentiment, "_finish", lambda *_, **__: 1 / 0)
        held.query("sentiment", engine="duckdb")
    assert list(held.query("sentiment", engine="duckdb")) == list(held.query("sentiment", engine="mongo"))
    assert len(scored) == 4


def test_a_post_whose_text_changes_meanwhile_does_not_get_the_old_texts_score(held):
    sentiment.add_scores(held.database(), [(post_id(1), GOOD), (post_id(3), GOOD)], 2, LOGGED)
    assert [posts(held)[post_id(number)]["sentiment"] for number in (1, 3)] == ["positive", None]


def test_only_the_posts_that_pass_the_filter_are_scored(held, scored, each_way):
    assert [row["sentiment"] for row in held.query("scored-posts", where=f"id:{post_id(3)}")] == ["negative"]
    assert list(held.sql("SELECT sentiment FROM posts", where="ferry")) == [{"sentiment": "neutral"}]
    assert scored == [BAD, FLAT]
    assert len(list(held.query("scored-posts", match={"vader": {"$gt": 0}}))) == 3


@pytest.mark.parametrize("staged_above", [0, 10**9])
def test_scores_survive_a_rebuild_unless_the_text_has_changed(held, scored, each_way, monkeypatch, staged_above):
    monkeypatch.setattr(loader, "_WORTH_STAGING", staged_above)
    before = list(held.query("scored-posts"))
    held.database()["all_posts"].update_one({"_id": post_id(3)}, {"$set": {"text": "as an older reader had it"}})
    held.rebuild()
    assert held.database()["posts"].count_documents({"sentiment": "positive"}) == 3
    assert [post["vader"] is None for post in posts(held).values()] == [False, False, True, False, True, False]
    assert (list(held.query("scored-posts")), scored[4:], held.verify().problems) == (before, [BAD], [])


@pytest.mark.parametrize(
    ("text", "lang", "kept"),
    [
        ("RT @bob: The Café’s naïve co-op, 2020 https://t.co/x #Rain", "en", ["café's", "naïve", "co-op", "rain"]),
        ("cafe\u0301 👩‍👩‍👧👍🏽🇯🇵❤️x1 1️⃣", None, ["café", "👩‍👩‍👧", "👍🏽", "🇯🇵", "❤️", "x1", "1️⃣"]),
        ("ask jane@doe.example at://did:plc:abc Twitter.COM/jane did:web:jane.example jane.bsky.social", "en", ["ask"]),
        ("@bob's boat @ann: http://a.example/x,y @cy,dock", "en", ["boat", "dock"]),
        ("the world is on fire", "en", ["world", "fire"]),
        ("el perro y the gato", "es", ["perro", "the", "gato"]),
        ("नमस्ते दुनिया", "hi", ["नमस्ते", "दुनिया"]),
        ("東京タワーが好き", "ja", ["東京", "タワー", "好"]),
    ],
)
def test_words_keep_accents_scripts_and_emoji_whole(text, lang, kept):
    assert words.words_of(pa.array([text]), lang)[0].as_py().split() == kept


def test_words_and_pairs_are_counted(archive, tmp_path):
    first = tweet(1, "Sea wall holds. Wall of the sea")
    archive.import_files(save(tmp_path / "a", first, retweet(2, first), tweet(3, "sea wall @x gate"), tweet(4, "the")))
    assert [tuple(row.values()) for row in archive.query("words")] == [
        ("sea", 5),
        ("wall", 5),
        ("holds", 2),
        ("gate", 1),
    ]
    assert [tuple(row.values()) for row in archive.query("words", {"pairs": True})] == [
        ("sea wall", 3),
        ("wall holds", 2),
    ]
