"""The data behind every view but the overview, whose panels are in reporting/. There is a module for each view."""

from collections.abc import Callable
from typing import Any, NamedTuple

from archiver.archive import Archive
from archiver.query.result import Result
from archiver.reporting.panels import coverage_of, timeline
from archiver.web.parts import account, coding, comparison, graphs, post, posts
from archiver.web.view import View


class Part(NamedTuple):
    work_out: Callable[[Archive, View], Any]
    reads: tuple[str, ...] = ()  # the values of the view that it depends on, beside the filter


PARTS = {
    "coverage": Part(lambda archive, view: coverage_of(archive.query("posts", **view.filter))),
    "timeline": Part(lambda archive, view: timeline(archive, view.interval, view.filter), ("interval",)),
    "results": Part(posts.results, ("sort", "page")),
    "matches": Part(posts.matches),
    "facets": Part(posts.facets),
    "thread": Part(post.thread, ("id",)),
    "versions": Part(post.versions, ("id",)),
    "quotes": Part(post.quotes, ("id",)),
    "retweets": Part(post.retweets, ("id",)),
    "counts": Part(post.counts, ("id",)),
    "copies": Part(post.copies, ("id",)),
    "raw": Part(post.raw_json, ("id",)),
    "profile": Part(account.profile),
    "profile-history": Part(account.history),
    "retweeted": Part(account.retweeted),
    "retweeters": Part(account.retweeters),
    "comparison": Part(comparison.comparison, ("a", "b", "by", "interval")),
    "network": Part(graphs.network, ("kind",)),
    "coordination": Part(graphs.coordination, (*graphs.COORDINATION, "cluster")),
    "clusters": Part(graphs.clusters, (*graphs.COORDINATION, "cluster")),
    "cluster-posts": Part(graphs.cluster_posts, (*graphs.COORDINATION, "cluster")),
    "label-names": Part(coding.label_names),
    "sample": Part(coding.sample, ("size", "seed")),
}

# The queries whose every row can be downloaded, beside those of the overview's panels.
DOWNLOADS: dict[str, Callable[[Archive, View], Result]] = {
    "results": posts.search,
    "thread": post.thread_query,
    "quotes": post.quotes_query,
    "retweets": post.retweets_query,
    "profile-history": account.history_query,
    "retweeted": account.retweeted_query,
    "retweeters": account.retweeters_query,
    "comparison": comparison.volume_query,
    "network": graphs.edges_query,
    "network-nodes": graphs.nodes_query,
    "coordination": graphs.coordination_query,
    "clusters": graphs.clusters_query,
    "cluster-posts": graphs.cluster_posts_query,
    "sample": coding.sample_query,
}
