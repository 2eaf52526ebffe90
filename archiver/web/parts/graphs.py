"""Networks and coordination, cut down to what can be drawn."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from archiver.archive import Archive
from archiver.errors import UsageError
from archiver.post import Json
from archiver.query.result import Result
from archiver.query.rows import to_json
from archiver.reporting.cards import cards_by_id
from archiver.web.view import View

COORDINATION = ("kind", "window", "min_weight")

_HUBS, _MOST_NODES, _MOST_EDGES = 100, 500, 3000
_MOST_CLUSTERS, _MOST_GROUPS, _MOST_IN_A_GROUP = 50, 25, 40
_OF_A_POST = ("id", "author", "author_id", "created_at")
_LAST_CLUSTER = 1_000_000
_OF_AN_EDGE = ["source", "target", "weight"]


def edges_query(archive: Archive, view: View) -> Result:
    return archive.query("network", view.params("kind"), **view.filter)


def nodes_query(archive: Archive, view: View) -> Result:
    return archive.query("network-nodes", view.params("kind"), **view.filter)


def network(archive: Archive, view: View) -> Json:
    """The best connected nodes and those most tied to them. Alone, the former would often have no edge between them."""
    result = edges_query(archive, view)
    edges = result.to_arrow().select(_OF_AN_EDGE)
    nodes = nodes_query(archive, view).to_arrow().sort_by([("weighted_degree", "descending"), ("id", "ascending")])
    hubs = nodes["id"][:_HUBS].to_pylist()
    ties: Counter[str] = Counter()
    for edge in edges.filter(pc.or_(_among(edges["source"], hubs), _among(edges["target"], hubs))).to_pylist():
        ties.update({edge["source"]: edge["weight"], edge["target"]: edge["weight"]})
    drawn = list(dict.fromkeys([*hubs, *(node for node, _ in ties.most_common(_MOST_NODES))]))[:_MOST_NODES]
    between = edges.filter(pc.and_(_among(edges["source"], drawn), _among(edges["target"], drawn)))
    sizes = Counter(nodes["community"].to_pylist())
    shown = nodes.filter(_among(nodes["id"], drawn)).to_pylist()
    return {
        "nodes": [node | {"community_size": sizes[node["community"]]} for node in shown],
        "edges": between[:_MOST_EDGES].to_pylist(),
        "all_nodes": len(nodes),
        "all_edges": len(edges),
        "remarks": result.remarks,
    }


def _among(column: pa.ChunkedArray, values: list[str]) -> pa.ChunkedArray:
    return pc.is_in(column, pa.array(values, column.type))


def coordination_query(archive: Archive, view: View) -> Result:
    return archive.query("coordination", view.params(*COORDINATION), **view.filter)


def coordination(archive: Archive, view: View) -> Json:
    """The most surprising edges that lie in any cluster, or in the view's. Chance explains the others."""
    result = coordination_query(archive, view)
    edges = result.to_arrow()
    clustered = edges.filter(pc.is_valid(edges["cluster"]))
    if view.cluster:
        clustered = clustered.filter(pc.field("cluster") == view.whole_number("cluster", 1, _LAST_CLUSTER))
    return {
        "edges": clustered[:_MOST_EDGES].select([*_OF_AN_EDGE, "source_label", "target_label", "cluster"]).to_pylist(),
        "clustered_edges": len(clustered),
        "all_edges": len(edges),
        "remarks": result.remarks,
    }


def clusters_query(archive: Archive, view: View) -> Result:
    return archive.query("coordination-clusters", view.params(*COORDINATION), **view.filter)


def clusters(archive: Archive, view: View) -> Json:
    rows = [row for row in clusters_query(archive, view) if view.cluster in (None, str(row["cluster"]))]
    return {"clusters": rows[:_MOST_CLUSTERS], "total": len(rows)}


def cluster_posts_query(archive: Archive, view: View) -> Result:
    if not view.cluster:
        raise UsageError("Name a cluster, as in ?cluster=1.")
    return archive.query("coordination-posts", view.params(*COORDINATION, "cluster"), **view.filter)


def cluster_posts(archive: Archive, view: View) -> Json:
    """The cluster's posts, grouped by what they share. Each group has its first post, and who posted when."""
    groups: dict[str, list[Json]] = {}
    for row in cluster_posts_query(archive, view):
        groups.setdefault(to_json(row["shared"]), []).append({name: row[name] for name in _OF_A_POST})
    largest = sorted(groups.values(), key=len, reverse=True)[:_MOST_GROUPS]
    firsts = cards_by_id(archive, [posts[0]["id"] for posts in largest], include_deleted=view.include_deleted)
    shown = [
        {"first": first, "posts": posts[:_MOST_IN_A_GROUP], "total": len(posts)}
        for first, posts in zip(firsts, largest, strict=True)
    ]
    return {"groups": shown, "total": sum(map(len, groups.values()))}
