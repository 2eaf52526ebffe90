"""The stand-in adds up the price of all that it sends, and no run may pass its limit."""

import json
from pathlib import Path

import pytest

from archiver.collecting import collect
from archiver.errors import UsageError
from tests.support.commands import run
from tests.support.invented import ids
from tests.support.servers import Streamed
from tests.support.x_server import stream_line


def add_dear_posts(x, count):
    """Each has its own author, answers one post, quotes another, was edited, and mentions ten accounts."""
    for number in range(1000, 1000 + count * 100, 100):
        x.add(
            1,
            author=str(number),
            referenced_tweets=[
                {"type": "replied_to", "id": str(number + 1)},
                {"type": "quoted", "id": str(number + 2)},
            ],
            edit_history_tweet_ids=[str(number + 3)],
            entities={"mentions": [{"id": str(number + n), "username": f"u{number + n}"} for n in range(10, 20)]},
        )


def test_the_default_run_costs_at_most_five_dollars(archive, x):
    add_dear_posts(x, 150)
    report = json.loads(run(archive, "collect", "search", "rain", "--json").stdout)
    assert 4.5 < x.spent <= 5
    assert (report["cost_at_most"], report["more"]) == (round(x.spent, 3), True)


@pytest.mark.parametrize("source", ["search", "hydrate"])
def test_each_run_keeps_to_its_limit_and_together_they_get_everything_once(archive, x, source):
    add_dear_posts(x, 50)
    Path("ids").write_text("\n".join(x.ids()))
    for is_last in (False, False, True):
        x.spent = 0
        assert collect(archive, source, "rain" if source == "search" else "ids", max_cost=1).more != is_last
        assert x.spent <= 1
    assert (x.billed, set(ids(archive))) == (50, x.ids())


def test_cheap_posts_use_up_nearly_all_of_the_limit(archive, x):
    x.add(300)
    said = run(archive, "collect", "timeline", "example", "--max-cost", "1").stdout
    assert f"at most ${x.spent:.2f}" in said
    assert 0.75 < x.spent <= 1
    assert len(archive.raw.sources()) == 1


def test_two_queries_share_the_money(archive, x):
    rain, snow = x.add(300), x.add(300, "snow")
    collect(archive, "search", "rain", "snow", max_cost=3)
    held = set(ids(archive))
    assert min(len(held & {post["id"] for post in each}) for each in (rain, snow)) > 170
    assert x.spent <= 3


def test_the_stream_stops_before_its_limit(archive, x):
    x.connections = [Streamed(map(stream_line, x.add(30)))]
    assert 0.15 < collect(archive, "stream", "rain", max_cost=0.2).cost_at_most <= 0.2


def test_a_limit_on_posts_alone_brings_every_expansion_and_field(archive, x):
    add_dear_posts(x, 40)
    report = collect(archive, "search", "rain", max_posts=40)
    assert (report.posts, report.cost, report.cost_at_most) == (40, 0.2, 6)
    asked = ",".join(x.requests[0].query.values()).split(",")
    assert {"paid_partnership", "media_metadata", "article_title", "parody", "affiliation"} < {*asked}


def test_a_limit_that_buys_no_page_or_nothing_at_all_is_refused(archive, x):
    with pytest.raises(UsageError, match=r"can cost \$0\.45 here"):
        collect(archive, "search", "rain", max_cost=0.44)
    with pytest.raises(UsageError, match="is free"):
        collect(archive, "mastodon", "rain", max_cost=1)
    assert not x.requests
