"""Networks and coordination, cut down to what can be drawn."""

import pyarrow as pa
import pyarrow.compute as pc

from archiver.archive import Archive
from archiver.errors import UsageError
from archiver.post import Json
from archiver.query.result import Result
from archiver.query.rows import to_json
from archiver.reporting.cards import cards_by_id
from archiver.reporting.panels import for_columns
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
    """The best connected nodes, or hubs, and their neighbours. Hubs alone often have no edge between them."""
    result = edges_query(archive, view)
    edges = for_columns(result, *_OF_AN_EDGE).to_arrow().select(_OF_AN_EDGE)
    nodes = nodes_query(archive, view).to_arrow().sort_by([("weighted_degree", "descending"), ("id", "ascending")])
    hubs = nodes["id"][:_HUBS].to_pylist()
    drawn = list(dict.fromkeys([*hubs, *_most_tied_to(hubs, edges)]))[:_MOST_NODES]
    between = edges.filter(pc.and_(_among(edges["source"], drawn), _among(edges["target"], drawn)))
    sizes = pc.value_counts(nodes["community"])
    shown = nodes.filter(_among(nodes["id"], drawn))
    its_size = sizes.field("counts").take(pc.index_in(shown["community"], sizes.field("values")))
    return {
        "nodes": shown.append_column("community_size", its_size).to_pylist(),
        "edges": between[:_MOST_EDGES].to_pylist(),
        "all_nodes": len(nodes),
        "all_edges": len(edges),
        "remarks": result.remarks,
    }


def _most_tied_to(hubs: list[str], edges: pa.Table) -> list[str]:
    """The nodes whose edges to and from the hubs weigh the most."""
    ends = [
        edges.filter(_among(edges[hub_end], hubs)).select([other_end, "weight"]).rename_columns(["id", "weight"])
        for hub_end, other_end in (("source", "target"), ("target", "source"))
    ]
    weights = pa.concat_tables(ends).group_by("id").aggregate([("weight", "sum")])
    ranked = weights.sort_by([("weight_sum", "descending"), ("id", "ascending")])
    return list(ranked["id"][:_MOST_NODES].to_pylist())


def _among(column: pa.ChunkedArray, values: list[str]) -> pa.ChunkedArray:
    return pc.is_in(column, pa.array(values, column.type))


def coordination_query(archive: Archive, view: View) -> Result:
    return archive.query("coordination", view.params(*COORDINATION), **view.filter)


def coordination(archive: Archive, view: View) -> Json:
    """The most surprising edges of all the clusters, or of the chosen one. Chance explains an edge in no cluster."""
    result = coordination_query(archive, view)
    edges = result.to_arrow().select([*_OF_AN_EDGE, "source_label", "target_label", "cluster"])
    clustered = edges.filter(pc.is_valid(edges["cluster"]))
    if chosen := _chosen_cluster(view):
        clustered = clustered.filter(pc.field("cluster") == chosen)
    return {
        "edges": clustered[:_MOST_EDGES].to_pylist(),
        "clustered_edges": len(clustered),
        "all_edges": len(edges),
        "remarks": result.remarks,
    }


def _chosen_cluster(view: View) -> int | None:
    return view.whole_number("cluster", 1, _LAST_CLUSTER) if view.cluster else None


def clusters_query(archive: Archive, view: View) -> Result:
    return archive.query("coordination-clusters", view.params(*COORDINATION), **view.filter)


def clusters(archive: Archive, view: View) -> Json:
    chosen = _chosen_cluster(view)
    rows = [row for row in clusters_query(archive, view) if chosen in (None, row["cluster"])]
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
