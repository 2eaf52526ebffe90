"""A folder with the two CSV files that `neo4j-admin database import` takes."""

import csv
import shlex
from collections.abc import Iterable
from pathlib import Path

from archiver.export.destination import Destination, Exported, new_folder
from archiver.export.graph import graph_of
from archiver.query.result import Result


def write(result: Result, destination: Destination, exported: Exported) -> None:
    relation = str(result.aggregation.values.get("kind", result.name)).upper().replace("-", "_")
    with graph_of(result, exported) as graph, new_folder(destination) as folder:
        nodes = ((node, label, "Hashtag" if node.startswith("#") else "Account") for node, label in graph.nodes)
        _write(folder / "nodes.csv", ("id:ID", "label", ":LABEL"), nodes)
        edges = ((*edge, relation) for edge in graph.edges)
        _write(folder / "relationships.csv", (":START_ID", ":END_ID", "weight:double", ":TYPE"), edges)
    files = (f"--{name}={destination.path / name}.csv" for name in ("nodes", "relationships"))
    exported.notes.append(f"Load it with: neo4j-admin database import full {shlex.join(files)}")


def _write(path: Path, header: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)
