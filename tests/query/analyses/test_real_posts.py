"""Coordination on real posts: against QUT's toolkit, with planted campaigns, and with the authors shuffled."""

import bz2
import json
import os
from pathlib import Path

import pytest

from benchmarks import campaigns
from benchmarks.toolkit import Toolkit
from tests.support.invented import save

pytestmark = pytest.mark.heavy

OTHERS = ("v1_stream/shantanu092__*", "v1_stream/AjeetK__twitter_data.txt", "v1_rest/Liheng-Yi__*")


def tweets_in(corpus, *patterns):
    for path in sorted(path for pattern in patterns for path in corpus.glob(pattern)):
        content = bz2.decompress(path.read_bytes()) if path.suffix == ".bz2" else path.read_bytes()
        yield from (
            line.strip() for line in content.splitlines() if line.strip().endswith(b"}") and "user" in json.loads(line)
        )


@pytest.fixture(scope="module")
def tweets(corpus, tmp_path_factory):
    return save(tmp_path_factory.mktemp("in") / "tweets.jsonl", *tweets_in(corpus, campaigns.SAMPLE, *OTHERS))


@pytest.fixture(scope="module")
def held(new_module_archive, tweets):
    archive = new_module_archive()
    archive.import_files(tweets)
    return archive


@pytest.fixture(scope="module")
def toolkit(tweets):
    return Toolkit(Path(os.environ["ARCHIVE_TEST_TOOLKIT"]), tweets.with_name("toolkit.db"), tweets)


@pytest.fixture(scope="module")
def retweets(held):
    return campaigns.retweets_in(held)


@pytest.mark.parametrize(("window", "min_weight"), [(60, 1), (3600, 2)])
@pytest.mark.parametrize("kind", ["retweet", "link", "text", "reply"])
def test_edges_and_weights_equal_the_toolkits(held, toolkit, kind, window, min_weight):
    theirs, _ = toolkit.compute(kind, window, min_weight)
    rows = held.query("coordination", {"kind": kind, "window": window, "min_weight": min_weight})
    assert theirs
    assert {(row["source"], row["target"]): row["weight"] for row in rows} == theirs


@pytest.mark.parametrize(
    "campaign", [each for each in campaigns.CAMPAIGNS if each.timing in ("tight", "loose")], ids=str
)
def test_planted_campaigns_are_found(retweets, campaign):
    (precision, recall), (precision_of_threshold, _) = campaigns.scores(retweets, campaign)
    assert min(precision, recall) >= 0.9
    assert campaign.posts == "rare" or precision_of_threshold < 0.2


def test_the_threshold_alone_finds_what_the_toolkit_does(retweets, toolkit, tmp_path):
    posts, _ = campaigns.planted(retweets, campaigns.Campaign(20, "loose", "viral"), 2000)
    edges, _ = Toolkit(toolkit.python, tmp_path / "a.db", campaigns.as_csv(tmp_path / "a.csv", posts)).compute(
        "retweet"
    )
    assert campaigns.found(posts)[1] == {account for edge in edges for account in edge} != set()


@pytest.mark.parametrize("campaign", campaigns.CAMPAIGNS, ids=str)
def test_shuffled_authors_give_no_cluster(retweets, campaign):
    posts, _ = campaigns.planted(retweets, campaign, 2000)
    assert campaigns.found(campaigns.shuffled(posts, 2000))[0] == set()
