"""Coordination: its weights against comparing every pair of posts, its model, and its clusters."""

import csv
import json
import math
import random
import re
import sqlite3
from collections import Counter
from datetime import timedelta
from itertools import permutations

import duckdb
import networkx as nx
import pytest
from scipy.stats import hypergeom

from archiver.errors import UsageError
from archiver.post import time_in_id
from archiver.query.analyses import chance, matches
from benchmarks import campaigns, dialects
from benchmarks.tweets import Stream
from tests.support.invented import save
from tests.support.timed import account_id, at, retweet_at

ORIGINALS = [at(-9000 - number, "star", f"news number {number}") for number in range(40)]
WORDS = [f"w{number}" for number in range(14)]
RING = [f"ring{number}" for number in range(5)]


def busy_posts():
    """Few accounts and few things in five minutes, so that every kind has many matches."""
    draw = random.Random(1)
    for _ in range(400):
        seconds, by = draw.uniform(0, 300), f"busy{draw.randrange(25)}"
        if draw.random() < 0.3:
            yield retweet_at(seconds, by, draw.choice(ORIGINALS[:8]))
            continue
        words = draw.choice([WORDS[:3], WORDS[:4], WORDS[:5], draw.sample(WORDS, 12), draw.sample(WORDS, 6)])
        text = draw.choice(["", "@you ", "@me\n"]) + draw.choice([" ", "  ", "\u00a0", " \n"]).join(words)
        links = draw.sample([f"https://example.org/{number}" for number in range(9)], draw.choice([0, 1, 2]))
        parent = draw.choice([None, *(each["id_str"] for each in ORIGINALS[:4])])
        tags = draw.sample("abcd", draw.randrange(4))
        yield at(
            seconds, by, draw.choice([text, text.upper()]), links=links, tags=tags, in_reply_to_status_id_str=parent
        )


def campaign_posts():
    """A day later: a ring that pushes four posts, and others who retweet at random."""
    draw = random.Random(2)
    for number, original in enumerate(ORIGINALS[:4]):
        for place, name in enumerate(RING):
            yield retweet_at(90_000 + number * 1000 + place, name, original, days_old=place * 10)
    for _ in range(600):
        yield retweet_at(draw.uniform(90_000, 94_000), f"fan{draw.randrange(200)}", draw.choice(ORIGINALS))


BUSY, CAMPAIGN = list(busy_posts()), list(campaign_posts())
OF_BUSY, OF_CAMPAIGN = {"where": "source:busy"}, {"where": "source:campaign"}


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive, folder = new_module_archive(), tmp_path_factory.mktemp("in")
    archive.import_files(save(folder / "busy", *BUSY), save(folder / "campaign", *CAMPAIGN))
    return archive


def words(post):
    return re.sub(r"@\S*", "", post["text"].lower()).split()


def listed(post, entity, field):
    return {each[field] for each in post["entities"][entity]}


def share(kind, one, other):
    if "retweeted_status" in one or "retweeted_status" in other:
        return kind in ("retweet", "any") and one.get("retweeted_status") is other.get("retweeted_status")
    tags, parent = listed(one, "hashtags", "text"), one["in_reply_to_status_id_str"]
    tests = {
        "link": listed(one, "urls", "expanded_url") & listed(other, "urls", "expanded_url"),
        "text": words(one) == words(other),
        "reply": parent and parent == other["in_reply_to_status_id_str"],
        "similar-text": len({*words(one)} & {*words(other)}) / len({*words(one), *words(other)}) >= 0.8,
        "hashtags": len(tags) > 1 and tags == listed(other, "hashtags", "text"),
    }
    return any(tests.values()) if kind == "any" else tests.get(kind)


def every_weight(posts, kind, seconds):
    matched = {
        (one["user"]["id_str"], other["user"]["id_str"], one["id"])
        for one, other in permutations(posts, 2)
        if abs((one["id"] >> 22) - (other["id"] >> 22)) <= seconds * 1000 and share(kind, one, other)
    }
    return Counter((source, target) for source, target, _ in matched if source != target)


def weights(rows):
    return {(row["source"], row["target"]): row["weight"] for row in rows}


@pytest.mark.parametrize("kind", ["retweet", "link", "text", "reply", "similar-text", "hashtags", "any"])
def test_weights_are_those_of_comparing_every_pair(held, kind):
    expected = {pair: weight for pair, weight in every_weight(BUSY, kind, 20).items() if weight >= 2}
    assert len(expected) > 5
    assert weights(held.query("coordination", {"kind": kind, "window": 20}, **OF_BUSY)) == expected


def test_expected_is_the_mean_weight_when_the_other_authors_are_shuffled(held):
    edge = max(held.query("coordination", **OF_BUSY), key=lambda row: row["expected"])
    retweets = [each for each in BUSY if "retweeted_status" in each]
    own = [each for each in retweets if each["user"]["id_str"] == edge["target"]]
    others = [each for each in retweets if each not in own]
    hit = [
        any(abs((one["id"] >> 22) - (post["id"] >> 22)) <= 60_000 and share("retweet", one, post) for one in own)
        for post in others
    ]
    draws, draw = sum(each["user"]["id_str"] == edge["source"] for each in others), random.Random(3)
    shuffles = [sum(draw.sample(hit, draws)) for _ in range(5000)]
    assert edge["expected"] == pytest.approx(sum(shuffles) / 5000, rel=0.03)


@pytest.mark.parametrize(
    "numbers",
    [(2, 2, 2, 10_000), (5, 8, 900, 20_000), (40, 300, 50, 10**7), (9, 9, 9, 10), (3, 50, 400, 1000), (4, 4, 7, 7)],
)
def test_surprise_is_close_to_the_hypergeometric_tail_and_never_above_it(numbers):
    hits, draws, reach, population = numbers
    ((given,),) = duckdb.sql(f"SELECT {chance.surprise(*map(str, numbers))}").fetchall()
    exact = -math.log10(hypergeom.sf(hits - 1, population, reach, draws))
    assert exact - 0.01 <= given <= exact + 1e-6


def test_the_window_is_in_milliseconds_with_its_ends_included(archive, tmp_path):
    times = {"first": 0.9, "edge": 60.9, "late": 60.901}
    archive.import_files(save(tmp_path / "a", *(retweet_at(when, by, ORIGINALS[0]) for by, when in times.items())))
    rows = list(archive.query("coordination", {"min_weight": 1}))
    assert {frozenset((row["source_label"], row["target_label"])) for row in rows} == {
        frozenset(("first", "edge")),
        frozenset(("edge", "late")),
    }
    assert list(archive.query("coordination", {"min_weight": 1, "window": 0})) == []


def test_the_ring_comes_first_and_is_the_only_cluster(held):
    rows = list(held.query("coordination", **OF_CAMPAIGN))
    assert [(row["source_label"] in RING, row["target_label"] in RING, row["cluster"]) for row in rows[:20]] == [
        (True, True, 1)
    ] * 20
    assert {row["cluster"] for row in rows[20:]} == {None}
    assert rows[0]["last"] - rows[0]["first"] == timedelta(seconds=3000)


def test_a_cluster_is_summed_up_and_shows_its_posts(held):
    (cluster,) = held.query("coordination-clusters", tz="Asia/Tokyo", **OF_CAMPAIGN)
    assert (cluster["accounts"], cluster["posts"], cluster["handles"], cluster["median_age_days"]) == (5, 20, RING, 21)
    assert cluster["newest_account"] - cluster["oldest_account"] == timedelta(days=40)
    assert cluster["shared"] == sorted(each["id_str"] for each in ORIGINALS[:4])
    assert (cluster["first"].timestamp() * 1000, cluster["text"]) == (
        time_in_id(CAMPAIGN[0]["id_str"]),
        "news number 0",
    )
    rows = held.query("coordination-posts", {"cluster": 1, "kind": "any"}, **OF_CAMPAIGN)
    assert [(row["id"], row["matched_by"], row["shared"]) for row in rows] == [
        (each["id_str"], ["retweet"], [each["retweeted_status"]["id_str"]]) for each in CAMPAIGN[:20]
    ]
    with pytest.raises(UsageError, match="no cluster 2"):
        list(held.query("coordination-posts", {"cluster": 2}, **OF_CAMPAIGN))


@pytest.mark.parametrize("name", ["coordination", "coordination-clusters", "coordination-posts"])
def test_no_posts_give_no_rows(held, name):
    assert list(held.query(name, {"kind": "any"}, since="2031")) == []


@pytest.mark.parametrize("dialect", [dialects.jetstream, dialects.mastodon, dialects.twint])
def test_other_platforms_and_dialects(archive, tmp_path, dialect):
    posts = Stream(150, varied=False, days=0.01, retweets=0, words=0)
    archive.import_files(save(tmp_path / "a", *map(dialect, posts)))
    rows = [row for row in archive.query("posts") if row["kind"] != "retweet" and len(row["hashtags"] or ()) > 1]
    matched = {
        (one["author_id"], other["author_id"], one["id"])
        for one, other in permutations(rows, 2)
        if one["author_id"] != other["author_id"] and {*one["hashtags"]} == {*other["hashtags"]}
    }
    assert matched
    found = archive.query("coordination", {"kind": "hashtags", "window": 3600, "min_weight": 1})
    assert weights(found) == Counter((source, target) for source, target, _ in matched)


def test_a_handle_without_an_id_is_the_account_that_another_post_shows(archive, tmp_path):
    lines = (f"{at(1, by)['id_str']},{by},same words\n" for by in ("Known", "unknown"))
    (tmp_path / "a.csv").write_text("tweet_id,username,text\n" + "".join(lines))
    archive.import_files(tmp_path / "a.csv", save(tmp_path / "b", at(-9000, "known", "something else")))
    rows = archive.query("coordination", {"kind": "text", "min_weight": 1})
    assert weights(rows) == {(account_id("known"), "@unknown"): 1, ("@unknown", account_id("known")): 1}


def test_too_many_pairs_are_refused_with_what_to_narrow(held, monkeypatch):
    monkeypatch.setattr(matches, "MOST_PAIRS", 100)
    with pytest.raises(
        UsageError, match=r"pairs of posts.*limit is 100.*-p window.*around the post \d+, at 2023-09-08"
    ):
        list(held.query("coordination", **OF_BUSY))


def test_a_post_retweeted_100_000_times_in_an_hour():
    viral = [campaigns.Retweet(f"fan{number}", "viral", number * 36) for number in range(100_000)]
    assert campaigns.found(viral) == (set(), set())
    with pytest.raises(UsageError, match="limit is 50,000,000"):
        campaigns.found(viral, min_weight=1)


def test_a_copy_of_the_query_is_refused(held, tmp_path):
    (tmp_path / "mine.sql").write_text(held.queries()["coordination"].read_text())
    with pytest.raises(UsageError, match="Only a shipped query"):
        list(held.query(tmp_path / "mine.sql"))


def test_a_graph_export_has_the_clusters(held, tmp_path):
    for name, read in (("a.gexf", nx.read_gexf), ("a.graphml", nx.read_graphml)):
        held.export("coordination", tmp_path / name, **OF_CAMPAIGN)
        graph = read(tmp_path / name)
        assert sorted(node["handle"] for node in graph.nodes.values() if node.get("cluster") == 1) == RING
        edge = graph[account_id("ring0")][account_id("ring1")]
        assert (edge["weight"], edge["cluster"], edge["first"]) == (4, 1, "2023-09-09T05:16:00Z")
        assert edge["expected"] < 1 < edge["surprise"]


def test_tables_of_every_kind_take_the_rows(held, tmp_path):
    for name in ("a.csv", "a.parquet", "a.xlsx", "a.db"):
        assert held.export("coordination-clusters", tmp_path / name, **OF_CAMPAIGN).rows == 1
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert (row["handles"].split(), len(json.loads(row["shared"]))) == (RING, 4)
    assert sqlite3.connect(tmp_path / "a.db").execute('SELECT accounts FROM "coordination-clusters"').fetchall() == [
        (5,)
    ]


def test_pseudonyms_agree_across_the_three_queries(held, tmp_path):
    def exported(name):
        held.export(name, tmp_path / "a.jsonl", pseudonymise=True, **OF_CAMPAIGN)
        content = (tmp_path / "a.jsonl").read_text()
        assert not re.search(
            f"ring|fan|star|{account_id('ring0')}|{ORIGINALS[0]['id_str']}|{CAMPAIGN[0]['id_str']}", content
        )
        return [json.loads(line) for line in content.splitlines()]

    members = {row["source"] for row in exported("coordination") if row["cluster"] and row["expected"]}
    assert len(members) == 5
    assert (
        members
        == {row["author"] for row in exported("coordination-posts")}
        == {*exported("coordination-clusters")[0]["handles"]}
    )
