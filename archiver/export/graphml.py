"""GraphML."""

from typing import Any

from archiver.durable import replacing
from archiver.export.destination import Destination, Exported
from archiver.export.graph import XML_TYPES, attribute, graph_of, known
from archiver.query.result import Result


def write(result: Result, destination: Destination, exported: Exported) -> None:
    with graph_of(result, exported) as graph, replacing(destination.path) as draft, draft.open("w", -1, "utf-8") as out:
        of_nodes, of_edges = {"label": "string", **graph.node_attributes}, {"weight": "float", **graph.edge_attributes}
        out.write(
            '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
            f"{_declared('node', of_nodes)}{_declared('edge', of_edges)}"
            f'<graph edgedefault="{"directed" if graph.is_directed else "undirected"}">\n'
        )
        out.writelines(
            f"<node id={attribute(node)}>{_data('node', of_nodes, values)}</node>\n" for node, *values in graph.nodes
        )
        out.writelines(
            f"<edge source={attribute(source)} target={attribute(target)}>{_data('edge', of_edges, values)}</edge>\n"
            for source, target, *values in graph.edges
        )
        out.write("</graph>\n</graphml>\n")


def _declared(owner: str, attributes: dict[str, str]) -> str:
    return "".join(
        f'<key id="{_key(owner, name)}" for="{owner}" attr.name="{name}" attr.type="{XML_TYPES[kind]}"/>\n'
        for name, kind in attributes.items()
    )


def _data(owner: str, attributes: dict[str, str], values: list[Any]) -> str:
    return "".join(
        f'<data key="{_key(owner, name)}">{attribute(value)[1:-1]}</data>' for name, value in known(attributes, values)
    )


def _key(owner: str, name: str) -> str:
    """Both nodes and edges can have a cluster, and no two keys may have one id."""
    return f"{owner}_{name}" if name == "cluster" else name
