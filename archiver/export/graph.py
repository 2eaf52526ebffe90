"""A result's edges as a graph with measured nodes, for the formats that list nodes first."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from xml.sax.saxutils import quoteattr

import pyarrow as pa
from duckdb import DuckDBPyConnection

from archiver.errors import plural
from archiver.export.destination import Exported, python_rows, require
from archiver.query import rows
from archiver.query.analyses.nodes import add_nodes
from archiver.query.filter.from_mongo import Untranslatable
from archiver.query.filter.to_mongo import to_mongo
from archiver.query.filter.to_sql import to_sql
from archiver.query.result import Result

# The attributes and their types. Edges have only those that the query gives as a column of that type.
_OF_NODES = {
    "handle": "string",
    "followers": "integer",
    "posts": "integer",
    "weighted_in_degree": "float",
    "weighted_out_degree": "float",
    "weighted_degree": "float",
    "pagerank": "float",
    "community": "integer",
    "cluster": "integer",
}
_OF_EDGES = {"first": "timestamp", "last": "timestamp", "expected": "float", "surprise": "float", "cluster": "integer"}

XML_TYPES = {"string": "string", "integer": "long", "float": "double", "timestamp": "string"}

_BATCH = 20_000  # rows
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass
class Graph:
    is_directed: bool
    node_attributes: dict[str, str]  # their types
    edge_attributes: dict[str, str]
    nodes: Iterator[tuple[Any, ...]]  # id, label, and then the attributes
    edges: Iterator[tuple[Any, ...]]  # source, target, weight, and then the attributes. A time is ISO 8601 text.


@contextmanager
def graph_of(result: Result, exported: Exported) -> Iterator[Graph]:
    """The edges wait in DuckDB, which moves them to disk if they are many. Read the nodes before the edges."""
    require(result, ("source", "target"), "network")
    of_edges = {name: kind for name, kind in _OF_EDGES.items() if result.columns.get(name) == kind}
    of_nodes = dict(_OF_NODES)
    if "cluster" not in of_edges:
        del of_nodes["cluster"]
    if result.shape.pseudonyms:  # a number of followers could lead back to an account
        del of_nodes["followers"]
    with result.stores.mirror().opened() as connection:
        _add_posts(connection, result)
        _add_edges(connection, result, exported, list(of_edges))
        is_directed = not connection.sql("FROM edges WHERE type = 'Undirected' LIMIT 1").fetchall()
        add_nodes(connection, is_directed=is_directed, are_accounts=result.aggregation.query.is_shipped)
        exported.notes += _notes(connection, exported)
        nodes = "nodes"
        if "cluster" in of_edges:
            ends = "SELECT unnest([source, target]) AS id, cluster FROM edges"
            nodes += f" JOIN (SELECT id, min(cluster) AS cluster FROM ({ends}) GROUP BY id) USING (id)"
        shown = (
            f"strftime({name}, '%Y-%m-%dT%H:%M:%SZ')" if kind == "timestamp" else name
            for name, kind in of_edges.items()
        )
        yield Graph(
            is_directed,
            of_nodes,
            of_edges,
            _read(connection, f"SELECT id, label, {', '.join(of_nodes)} FROM {nodes} ORDER BY id"),
            _read(connection, f"SELECT source, target, weight, {', '.join(shown)} FROM edges"),
        )


def attribute(value: object) -> str:
    """Quoted for XML, which cannot hold most control characters at all."""
    return quoteattr(_NOT_IN_XML.sub("\ufffd", value)) if isinstance(value, str) else f'"{value}"'


def known(attributes: dict[str, str], values: list[Any]) -> Iterator[tuple[str, Any]]:
    """The name and value of each attribute that is not null."""
    return ((name, value) for name, value in zip(attributes, values, strict=True) if value is not None)


def _notes(connection: DuckDBPyConnection, exported: Exported) -> list[str]:
    ((nodes, edges),) = connection.sql("SELECT (SELECT count(*) FROM nodes), (SELECT count(*) FROM edges)").fetchall()
    notes = [f"The graph has {plural(nodes, 'node')} and {plural(edges, 'edge')}."]
    if edges < exported.rows:
        notes.append(f"It leaves out {plural(exported.rows - edges, 'row')} with no source or no target.")
    return notes


def _add_posts(connection: DuckDBPyConnection, result: Result) -> None:
    """Make the view `_posts`, of those that pass the filter."""
    try:
        condition = to_sql(result.aggregation.passing)
    except Untranslatable:  # a --match that only MongoDB understands
        passing = result.stores.database()["all_posts"].find(to_mongo(result.aggregation.passing), ["_id"])
        connection.register("passing", pa.table({"id": pa.array((post["_id"] for post in passing), pa.string())}))
        condition = "_id IN (FROM passing)"
    connection.execute(f"CREATE VIEW _posts AS FROM _all_posts WHERE {condition}")


def _add_edges(connection: DuckDBPyConnection, result: Result, exported: Exported, attributes: list[str]) -> None:
    """Make the table `edges`, as `add_nodes` needs it. A weight that is missing or is no finite number counts as 1."""
    texts = ("source", "target", "source_label", "target_label", "type")
    columns = [f"{name if name in result.columns else 'NULL'}::VARCHAR AS {name}" for name in texts]
    weight = "weight" if result.columns.get("weight") in ("integer", "float") else "try_cast(weight AS DOUBLE)"
    columns.append(f"if(isfinite({weight}), {weight}, 1) AS weight" if "weight" in result.columns else "1 AS weight")
    columns += [*attributes, "source_key::VARCHAR AS source_key", "target_key::VARCHAR AS target_key"]
    edges = f"SELECT {', '.join(columns)} FROM batch WHERE source IS NOT NULL AND target IS NOT NULL"
    empty = result.schema.empty_table()
    connection.register("batch", _with_keys(empty, empty["source"], empty["target"]))
    connection.execute(f"CREATE TABLE edges AS {edges}")
    for batch in result.map(_keyed_edges, in_arrow=True):
        connection.register("batch", batch)
        connection.execute(f"INSERT INTO edges {edges}")
        exported.count(batch.num_rows)


def _keyed_edges(shape: rows.Shape, batch: rows.Batch) -> pa.Table:
    """The edges as they are to be shown, with each end also as it was before any pseudonym took its place."""
    edges = pa.table(rows.arrow(shape, batch))
    if not shape.pseudonyms:
        return _with_keys(edges, edges["source"], edges["target"])
    real = rows.documents(replace(shape, pseudonyms=None), batch)
    return _with_keys(edges, *([str(edge.get(end)) for edge in real] for end in ("source", "target")))


def _with_keys(edges: pa.Table, sources: Any, targets: Any) -> pa.Table:
    columns = {name: edges[name] for name in edges.column_names}
    return pa.table(columns | {"source_key": sources, "target_key": targets})


def _read(connection: DuckDBPyConnection, query: str) -> Iterator[tuple[Any, ...]]:
    for batch in connection.sql(query).to_arrow_reader(_BATCH):
        yield from python_rows(batch)
