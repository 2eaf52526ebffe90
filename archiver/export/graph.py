"""A result's edges as a graph, for the formats that list nodes first."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from xml.sax.saxutils import quoteattr

from archiver.export.destination import Exported, require
from archiver.query.result import Result

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass
class Graph:
    is_directed: bool
    nodes: Iterator[tuple[str, str]]  # id, label
    edges: Iterator[tuple[str, str, float]]


@contextmanager
def graph_of(result: Result, exported: Exported) -> Iterator[Graph]:
    """The edges wait in a temporary database on disk, so that memory does not grow with the graph."""
    require(result, ("source", "target"), "network")
    is_directed = True
    with closing(sqlite3.connect("")) as spool:
        spool.execute("CREATE TABLE edges (source TEXT, target TEXT, weight, source_label TEXT, target_label TEXT)")
        for batch in exported.batches(result):
            columns = batch.to_pydict()
            is_directed = is_directed and "Undirected" not in columns.get("type", ())
            names = ("source", "target", "weight", "source_label", "target_label")
            rows = zip(*(columns.get(name, [None] * batch.num_rows) for name in names), strict=True)
            spool.executemany("INSERT INTO edges VALUES (?, ?, ?, ?, ?)", rows)
        spool.execute("DELETE FROM edges WHERE source IS NULL OR target IS NULL")
        nodes = spool.execute(
            "SELECT id, coalesce(min(label), id) FROM (SELECT source AS id, source_label AS label FROM edges "
            "UNION ALL SELECT target, target_label FROM edges) GROUP BY id"
        )
        yield Graph(is_directed, nodes, spool.execute("SELECT source, target, coalesce(weight, 1) FROM edges"))


def attribute(value: object) -> str:
    """Quoted for XML, which cannot hold most control characters at all."""
    return quoteattr(_NOT_IN_XML.sub("\ufffd", str(value)))
