"""`duplicates -p similarity=`, against comparing every pair of texts."""

import random
from collections import defaultdict
from itertools import combinations

import networkx as nx
import pytest
import regex

from archiver.errors import UsageError
from archiver.query.analyses import near_duplicates
from tests.support.invented import save
from tests.support.timed import at, retweet_at

HEADLINE = "Council votes to close the old pier for good after the storm damage"
TEXTS = [
    HEADLINE, HEADLINE, f"{HEADLINE} https://t.co/a1", f"@friend {HEADLINE.upper()}!", f"Breaking: {HEADLINE}",
    f"{HEADLINE} news.example/pier… @someone.bsky.social ❤️",
    "Council votes to open the new pier",
    "港の灯籠がとてもきれいです今夜は祭りに行きます", "港の灯籠がとてもきれいです今夜も祭りに行きます", "明日は雨が降るそうです",
    "https://t.co/b2", "https://t.co/c3", "❤️", "☀️", "🌊", "🌊",
]  # fmt: skip


def edited_texts():
    draw, vocabulary = random.Random(1), [f"word{number}" for number in range(400)]
    for _ in range(60):
        words = draw.sample(vocabulary, draw.randrange(4, 30))
        for _ in range(8):
            yield " ".join(word if draw.random() > 0.08 else draw.choice(vocabulary) for word in words)


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive, folder = new_module_archive(), tmp_path_factory.mktemp("in")
    few = [at(number, f"by{number}", text) for number, text in enumerate(TEXTS)]
    many = [at(number, f"by{number}", text) for number, text in enumerate(edited_texts())]
    archive.import_files(save(folder / "few", *few, retweet_at(99, "fan", few[0])), save(folder / "many", *many))
    return archive


def pairs_together(sizes):
    return sum(size * (size - 1) // 2 for size in sizes)


def sizes_by_every_pair(texts, similarity):
    """The size of each group."""
    copies = defaultdict(int)
    for text in texts:
        plain = regex.sub(
            r"https?://[!-~]*|www\.[!-~]+|[a-z0-9.-]+\.[a-z]{2,}/[!-~]*|[@＠][a-z0-9_]+|[\ufe0e\ufe0f\u20e3]",
            " ",
            text.lower(),
        )
        spaced = regex.sub(r"[\p{Han}\p{Hiragana}\p{Katakana}]", r" \g<0> ", plain)
        copies[frozenset(regex.findall(r"[\pL\pN\pM]+", spaced)) or text] += 1
    graph = nx.empty_graph(copies)
    sets = [words for words in copies if isinstance(words, frozenset)]
    graph.add_edges_from(
        pair for pair in combinations(sets, 2) if len(pair[0] & pair[1]) / len(pair[0] | pair[1]) >= similarity
    )
    return [sum(map(copies.get, group)) for group in nx.connected_components(graph)]


def check_against_every_pair(archive, similarity, **filter):
    texts = [row["text"] for row in archive.query("posts", **filter) if row["kind"] != "retweet" and row["text"]]
    expected = pairs_together(sizes_by_every_pair(texts, similarity))
    sizes = [
        row["posts"] for row in archive.query("duplicates", {"similarity": similarity, "min_authors": 1}, **filter)
    ]
    assert sum(sizes) == len(texts)
    assert 100 < 0.98 * expected <= pairs_together(sizes) <= expected


def test_a_link_a_mention_or_a_word_makes_no_difference(held):
    rows = list(held.query("duplicates", {"similarity": 0.8}, where="source:few"))
    assert [(row["text"], row["authors"], row["posts"]) for row in rows] == [
        (HEADLINE, 6, 6),
        (TEXTS[7], 2, 2),
        ("🌊", 2, 2),
    ]
    assert (rows[0]["last"] - rows[0]["first"]).seconds == 5


def test_without_similarity_texts_must_be_the_same(held):
    assert [(row["text"], row["authors"]) for row in held.query("duplicates", where="source:few")] == [
        (HEADLINE, 2),
        ("🌊", 2),
    ]


@pytest.mark.parametrize("similarity", [0.6, 0.8, 1])
def test_recall(held, similarity):
    check_against_every_pair(held, similarity, where="source:many")


@pytest.mark.heavy
def test_recall_on_real_posts(archive, corpus):
    archive.import_files(
        *sorted(corpus.glob("v1_stream/hs11046__3[0-3]*")), corpus / "v1_stream" / "AjeetK__twitter_data.txt"
    )
    check_against_every_pair(archive, 0.8)


def test_limits(held, monkeypatch):
    assert list(held.query("duplicates", {"similarity": 0.8}, since="2031")) == []
    with pytest.raises(UsageError, match="at most 1"):
        held.query("duplicates", {"similarity": 80})
    monkeypatch.setattr(near_duplicates, "MOST_PAIRS", 10)
    with pytest.raises(UsageError, match="higher -p similarity"):
        list(held.query("duplicates", {"similarity": 0.8}))
