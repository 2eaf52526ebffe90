"""A folder with the two CSV files that `neo4j-admin database import` takes."""

import csv
import shlex
from collections.abc import Iterable
from pathlib import Path

from archiver.export.destination import Destination, Exported
from archiver.export.folders import new_folder
from archiver.export.graph import graph_of
from archiver.query.result import Result

_TYPES = {"string": "string", "integer": "long", "float": "double", "timestamp": "datetime"}


def write(result: Result, destination: Destination, exported: Exported) -> None:
    kind = str(result.aggregation.values.get("kind", result.name))
    relation = (f"co-{kind}" if result.name == "coordination" else kind).upper().replace("-", "_")
    with graph_of(result, exported) as graph, new_folder(destination) as folder:
        nodes = (
            (node, label, "Hashtag" if node.startswith("#") else "Account", *values)
            for node, label, *values in graph.nodes
        )
        _write(folder / "nodes.csv", ("id:ID", "label", ":LABEL", *_typed(graph.node_attributes)), nodes)
        edges = ((source, target, weight, relation, *values) for source, target, weight, *values in graph.edges)
        header = (":START_ID", ":END_ID", "weight:double", ":TYPE", *_typed(graph.edge_attributes))
        _write(folder / "relationships.csv", header, edges)
    files = (f"--{name}={destination.path / name}.csv" for name in ("nodes", "relationships"))
    exported.notes.append(f"Load it with: neo4j-admin database import full {shlex.join(files)}")


def _typed(attributes: dict[str, str]) -> list[str]:
    return [f"{name}:{_TYPES[kind]}" for name, kind in attributes.items()]


def _write(path: Path, header: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)
