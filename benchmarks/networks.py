"""Coordination beside QUT's toolkit: how fast, and how well it finds planted campaigns."""

import os
from pathlib import Path

from archiver.errors import UsageError
from archiver.workers import CORES
from benchmarks import campaigns, toolkit
from benchmarks.bench import table, timed


def against_toolkit(bench):
    """Loading and starting Python are left out for both. Ours includes `expected` and the clusters."""
    archive = bench.archive(bench.loaded)
    peer = toolkit.Toolkit(
        toolkit.installed(bench.folder / "toolkit"), bench.folder / f"{bench.loaded}.toolkit", bench.input()
    )
    archive.query("coordination", {"kind": "reply"}).to_arrow()  # which makes the mirror

    def row(kind):
        def ours():
            return archive.query("coordination", {"kind": kind}, include_deleted=True).to_arrow()

        seconds = bench.median(lambda: timed(ours))
        edges = {(edge["source"], edge["target"]): edge["weight"] for edge in ours().to_pylist()}
        if kind not in toolkit.KINDS:
            return f"`{kind}`", f"{len(edges):,}", seconds, "", "", ""
        runs = sorted((peer.compute(kind, cores=CORES) for _ in range(bench.repeats)), key=lambda run: run[1])
        theirs, their_seconds = runs[len(runs) // 2]
        same = "yes" if edges == theirs else f"no: {len(theirs):,}"
        return f"`{kind}`", f"{len(edges):,}", seconds, their_seconds, their_seconds / seconds, same

    header = ("`kind`", "Edges", "Seconds", "The toolkit", "Times as fast", "The same edges and weights")
    table(f"Coordination in {archive.status()['posts']:,} posts", header, map(row, [*toolkit.KINDS, "hashtags", "any"]))
    similar = timed(lambda: archive.query("duplicates", {"similarity": 0.8}).to_arrow())
    print(f"\n`duplicates -p similarity=0.8` took {similar:,.1f} s.")
    viral = [campaigns.Retweet(f"fan{number}", "viral", number * 36) for number in range(100_000)]
    answered, refused = timed(lambda: campaigns.found(viral)), timed(lambda: _refused(viral))
    print(
        f"One post retweeted 100,000 times in an hour took {answered:.1f} s, and with min_weight=1 was refused in {refused:.1f} s."
    )


def _refused(retweets):
    try:
        campaigns.found(retweets, min_weight=1)
    except UsageError:
        return
    raise SystemExit("The viral post was not refused.")


def planted_campaigns(bench):
    if not os.environ.get("ARCHIVE_CORPUS"):
        print("\nCampaigns are planted in real posts, and ARCHIVE_CORPUS names no folder of them.")
        return
    with bench.archive("campaigns") as archive:
        archive.import_files(*sorted(Path(os.environ["ARCHIVE_CORPUS"]).glob(campaigns.SAMPLE)))
        retweets = campaigns.retweets_in(archive)

    def row(campaign):
        ours, threshold = campaigns.scores(retweets, campaign)
        return *campaign, *ours, *threshold

    header = ("Accounts", "Timing", "Posts", "Precision", "Recall", "The toolkit's precision", "Its recall")
    table(f"Campaigns planted in {len(retweets):,} real retweets", header, map(row, campaigns.CAMPAIGNS))
    trials = [
        campaigns.shuffled(campaigns.planted(retweets, campaign, seed)[0], seed)
        for campaign in campaigns.CAMPAIGNS
        for seed in range(2000, 2005)
    ]
    alarms = sum(bool(campaigns.found(posts)[0]) for posts in trials)
    print(f"\nWith their authors shuffled, {alarms} of {len(trials)} of these sets of posts had a cluster.")
