"""GEXF, Gephi's own format."""

from typing import Any

from archiver.durable import replacing
from archiver.export.destination import Destination, Exported
from archiver.export.graph import XML_TYPES, attribute, graph_of, known
from archiver.query.result import Result


def write(result: Result, destination: Destination, exported: Exported) -> None:
    with graph_of(result, exported) as graph, replacing(destination.path) as draft, draft.open("w", -1, "utf-8") as out:
        out.write(
            '<?xml version="1.0" encoding="UTF-8"?>\n<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n'
            f'<graph defaultedgetype="{"directed" if graph.is_directed else "undirected"}">\n'
            f"{_declared('node', graph.node_attributes)}{_declared('edge', graph.edge_attributes)}<nodes>\n"
        )
        out.writelines(
            f"<node id={attribute(node)} label={attribute(label)}>{_values(graph.node_attributes, values)}</node>\n"
            for node, label, *values in graph.nodes
        )
        out.write("</nodes>\n<edges>\n")
        out.writelines(
            f'<edge id="{number}" source={attribute(source)} target={attribute(target)} weight={attribute(weight)}>'
            f"{_values(graph.edge_attributes, values)}</edge>\n"
            for number, (source, target, weight, *values) in enumerate(graph.edges)
        )
        out.write("</edges>\n</graph>\n</gexf>\n")


def _declared(owner: str, attributes: dict[str, str]) -> str:
    each = (f'<attribute id="{name}" title="{name}" type="{XML_TYPES[kind]}"/>\n' for name, kind in attributes.items())
    return f'<attributes class="{owner}">\n{"".join(each)}</attributes>\n'


def _values(attributes: dict[str, str], values: list[Any]) -> str:
    each = (f'<attvalue for="{name}" value={attribute(value)}/>' for name, value in known(attributes, values))
    return f"<attvalues>{''.join(each)}</attvalues>"
