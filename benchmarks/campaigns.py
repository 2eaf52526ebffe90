"""Campaigns planted among real retweets, and how well their accounts are found.

A retweet here is an account, an original and a time. The analysis runs on a table of them, so that hundreds of
campaigns need no import.
"""

import csv
import random
from collections import Counter
from itertools import product
from typing import NamedTuple

import duckdb
import pyarrow as pa

from archiver.mirror.connection import numbered_rows
from archiver.query import analyses, saved
from archiver.query.aggregation import build
from archiver.query.filter import Filter
from archiver.shipped import shipped

SAMPLE = "v1_stream/hs11046__*"  # in the corpus: thirteen minutes of the 1% stream

# Over which a campaign's retweets of one post are spread. The window is 60.
SECONDS = {"tight": 10, "loose": 60, "twice the window": 120}
# For each size of campaign. The method's constants were chosen on seeds below 100.
SEEDS = {5: range(2000, 2020), 20: range(2000, 2005), 200: range(2000, 2002)}
ORIGINALS = 8  # that a campaign pushes
TURNOUT = 0.8  # the chance that a member retweets each of them
CROWD = 1_000  # others who retweet each viral post


class Retweet(NamedTuple):
    account: str
    original: str
    ms: int


class Campaign(NamedTuple):
    accounts: int
    timing: str
    posts: str


CAMPAIGNS = [Campaign(*each) for each in product(SEEDS, SECONDS, ("rare", "viral"))]


def retweets_in(archive):
    """Those of the sample."""
    rows = archive.sql(
        "SELECT author_id, retweet_of_id, epoch_ms(created_at) FROM posts WHERE retweet_of_id > '' ORDER BY id",
        since="2019-07-03",
        until="2019-07-04",
    )
    return [Retweet(*row.values()) for row in rows]


def planted(retweets, campaign, seed):
    """The retweets with the campaign's, and its accounts. Those are real accounts, which keep their own retweets.

    Viral posts are the most retweeted ones, each with a crowd of real accounts that act alone, the active more often.
    """
    draw = random.Random(f"{seed} {campaign}")
    start, end = min(each.ms for each in retweets), max(each.ms for each in retweets)
    by_popularity = [original for original, _ in Counter(each.original for each in retweets).most_common()]
    members = draw.sample(sorted({each.account for each in retweets}), campaign.accounts)
    is_viral, spread = campaign.posts == "viral", SECONDS[campaign.timing] * 1000
    added = []
    for original in (
        by_popularity[:ORIGINALS] if is_viral else draw.sample(by_popularity[len(by_popularity) // 2 :], ORIGINALS)
    ):
        signal = draw.randint(start, end - spread)
        added += [
            Retweet(member, original, signal + draw.randint(0, spread)) for member in members if draw.random() < TURNOUT
        ]
        crowd = dict.fromkeys(each.account for each in draw.sample(retweets, CROWD * is_viral))
        added += [Retweet(account, original, draw.randint(start, end)) for account in crowd]
    return retweets + added, set(members)


def shuffled(retweets, seed):
    accounts = [each.account for each in retweets]
    random.Random(seed).shuffle(accounts)
    return [each._replace(account=account) for each, account in zip(retweets, accounts, strict=True)]


def found(retweets, **params):
    """The accounts in a cluster, and those on any edge, which are what a threshold on the weight finds."""
    aggregation = build(saved.read(shipped("queries") / "coordination.sql"), params, Filter.of({}), None, list)
    with duckdb.connect() as connection:
        connection.register("given", pa.table(dict(zip(Retweet._fields, zip(*retweets, strict=True), strict=True))))
        connection.execute(f"""
            CREATE TABLE _all_posts AS {numbered_rows([])} UNION ALL BY NAME
            SELECT 'p' || row_number() OVER () AS _id, 'retweet' AS kind, account AS author_id, original AS retweet_of_id, epoch_ms(ms) AS created_at FROM given;
            CREATE VIEW _posts AS FROM _all_posts
        """)
        analyses.prepare(connection, aggregation, None)
        ends = connection.sql("SELECT DISTINCT unnest([source, target]), cluster FROM edges").fetchall()
    return {account for account, cluster in ends if cluster}, {account for account, _ in ends}


def as_csv(path, retweets):
    """As the toolkit reads them."""
    with path.open("w", newline="") as file:
        header = ["message_id", "user_id", "username", "repost_id", "reply_id", "message", "timestamp", "urls"]
        rows = (
            [number, each.account, "", each.original, "", "", each.ms / 1000, ""]
            for number, each in enumerate(retweets)
        )
        csv.writer(file).writerows([header, *rows])
    return path


def scores(retweets, campaign):
    """The precision and recall of the clusters, and then those of the threshold alone, over the campaign's seeds."""
    trials = [planted(retweets, campaign, seed) for seed in SEEDS[campaign.accounts]]
    clustered, on_edges = zip(*(found(posts) for posts, _ in trials), strict=True)
    members = [accounts for _, accounts in trials]
    return tuple(precision_and_recall(list(zip(each, members, strict=True))) for each in (clustered, on_edges))


def precision_and_recall(trials):
    """Over all the trials, each of which is the accounts that were found and those that were planted."""
    right = sum(len(accounts & members) for accounts, members in trials)
    return right / max(1, sum(len(accounts) for accounts, _ in trials)), right / sum(
        len(members) for _, members in trials
    )
