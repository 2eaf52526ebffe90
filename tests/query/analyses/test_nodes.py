"""A network's nodes, in `network-nodes` and in graph exports, against NetworkX."""

import csv
import random
from collections import Counter

import networkx as nx
import pytest

from tests.support.invented import save
from tests.support.timed import account_id, at, retweet_at

CAMPS = {"north": 30, "south": 20, "east": 10}


def posts():
    """Three camps that retweet their own, and one retweet from each camp to the next."""
    draw = random.Random(1)
    for (camp, size), neighbour in zip(CAMPS.items(), ["south", "east", "north"], strict=True):
        for number in range(size * 8):
            original = at(-5000, f"{camp}{draw.randrange(4)}")
            yield retweet_at(draw.uniform(0, 9000), f"{camp}{number % size}", original)
        yield retweet_at(1, f"{camp}5", at(-5000, f"{neighbour}0"))
        yield at(2, f"{camp}6", tags=[camp, "all"])
    yield retweet_at(3, "east7", at(-5000, "silent"))


POSTS = list(posts())


@pytest.fixture(scope="module")
def held(new_module_archive, tmp_path_factory):
    archive = new_module_archive()
    archive.import_files(save(tmp_path_factory.mktemp("in") / "a", *POSTS))
    return archive


@pytest.fixture(scope="module")
def nodes(held):
    return {row["id"]: row for row in held.query("network-nodes")}


@pytest.mark.parametrize("kind", ["retweet", "co-hashtag", "author-hashtag"])
def test_degrees_and_pagerank(held, kind):
    graph = nx.Graph() if kind == "co-hashtag" else nx.DiGraph()
    graph.add_weighted_edges_from(
        (row["source"], row["target"], row["weight"]) for row in held.query("network", {"kind": kind})
    )
    rows = list(held.query("network-nodes", {"kind": kind}))
    assert {row["id"]: row["weighted_degree"] for row in rows} == dict(graph.degree(weight="weight"))
    assert {row["id"]: row["weighted_in_degree"] for row in rows} == dict(
        graph.to_directed().in_degree(weight="weight")
    )
    assert {row["id"]: row["pagerank"] for row in rows} == pytest.approx(
        nx.pagerank(graph, tol=1e-12, max_iter=500), abs=1e-8
    )


def test_communities_are_the_camps_from_the_largest_and_the_same_each_time(held, nodes):
    camps = {(row["handle"].rstrip("0123456789"), row["community"]) for row in nodes.values()}
    assert camps == {("north", 1), ("south", 2), ("east", 3), ("silent", 3)}
    assert list(held.query("network-nodes")) == list(nodes.values())


def test_an_account_has_its_profile_and_the_posts_that_pass_the_filter(held, nodes):
    written = Counter(each["user"]["id_str"] for each in POSTS)
    assert {key: row["posts"] for key, row in nodes.items()} == {**written, account_id("silent"): 0}
    assert (nodes[account_id("silent")]["handle"], nodes[account_id("silent")]["followers"]) == ("silent", 987_006)
    tags = {
        row["id"]: (row["posts"], row["handle"])
        for row in held.query("network-nodes", {"kind": "co-hashtag"}, where="-#east")
    }
    assert tags == {"#all": (2, None), "#north": (1, None), "#south": (1, None)}


def test_an_edge_has_its_first_and_last_time(held):
    edge = next(iter(held.query("network")))
    times = [
        row["created_at"]
        for row in held.query("posts")
        if (row["author"], row["retweet_of_author"]) == (edge["source_label"], edge["target_label"])
    ]
    assert (edge["first"], edge["last"]) == (min(times), max(times)) != (max(times), max(times))


@pytest.mark.parametrize(("name", "read"), [("a.gexf", nx.read_gexf), ("a.graphml", nx.read_graphml)])
def test_a_graph_export_has_the_same_nodes(held, nodes, tmp_path, name, read):
    held.export("network", tmp_path / name)
    graph = read(tmp_path / name)
    assert {key: {"id": key, **node} for key, node in graph.nodes.items()} == nodes
    assert all(edge["first"] <= edge["last"] for edge in graph.edges.values())


def test_neo4j_has_them_with_their_types(held, nodes, tmp_path):
    held.export("network", tmp_path / "a.neo4j")
    with (tmp_path / "a.neo4j" / "nodes.csv").open() as file:
        found = {
            row["id:ID"]: (int(row["community:long"]), float(row["pagerank:double"])) for row in csv.DictReader(file)
        }
    assert found == {key: (row["community"], row["pagerank"]) for key, row in nodes.items()}


def test_pseudonymised_nodes_keep_their_measures_and_lose_their_followers(held, nodes, tmp_path):
    held.export("network", tmp_path / "a.gexf", pseudonymise=True)
    held.export("network-nodes", tmp_path / "a.csv", pseudonymise=True)
    for content in (tmp_path / "a.gexf").read_text(), (tmp_path / "a.csv").read_text():
        assert not [telling for telling in (*CAMPS, "silent", "followers", *nodes) if telling in content]
    graph = nx.read_gexf(tmp_path / "a.gexf")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    measures = [(graph.nodes[row["id"]]["posts"], graph.nodes[row["id"]]["community"]) for row in rows]
    assert measures == [(row["posts"], row["community"]) for row in nodes.values()]
    assert all(row["id"] == row["handle"] == graph.nodes[row["id"]]["label"] for row in rows)


def test_a_match_that_only_mongodb_understands_still_exports(held, tmp_path):
    held.export("network", tmp_path / "a.gexf", match={"$expr": {"$eq": ["$author", "east7"]}})
    assert {posts for _, posts in nx.read_gexf(tmp_path / "a.gexf").nodes(data="posts")} == {0, 9}


def test_a_users_own_edges_may_be_anything(held, tmp_path):
    edges = "FROM (VALUES (1, 'b', '2'), (2, 'b<', 'inf'), (1, 'b<', 'many'), (2, 'b', '-1'), (3, NULL, '1')) edges(source, target, weight)"
    exported = held.export(held.sql(edges), tmp_path / "a.graphml")
    assert exported.notes == ["The graph has 4 nodes and 4 edges.", "It leaves out 1 row with no source or no target."]
    graph = nx.read_graphml(tmp_path / "a.graphml")
    assert dict(graph.nodes(data="weighted_degree")) == {"1": 3, "2": 1, "b": 2, "b<": 2}
    assert not any("posts" in node or "handle" in node for node in graph.nodes.values())


def test_an_empty_network(held, tmp_path):
    assert list(held.query("network-nodes", since="2031")) == []
    held.export("network", tmp_path / "a.gexf", since="2031")
    assert not nx.read_gexf(tmp_path / "a.gexf")
