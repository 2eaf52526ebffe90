"""GraphML."""

from archiver.durable import replacing
from archiver.export.destination import Destination, Exported
from archiver.export.graph import attribute, graph_of
from archiver.query.result import Result


def write(result: Result, destination: Destination, exported: Exported) -> None:
    with graph_of(result, exported) as graph, replacing(destination.path) as draft, draft.open("w", -1, "utf-8") as out:
        out.write(
            '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
            '<key id="label" for="node" attr.name="label" attr.type="string"/>\n'
            '<key id="weight" for="edge" attr.name="weight" attr.type="double"/>\n'
            f'<graph edgedefault="{"directed" if graph.is_directed else "undirected"}">\n'
        )
        out.writelines(f"<node id={attribute(node)}>{_data('label', label)}</node>\n" for node, label in graph.nodes)
        out.writelines(
            f"<edge source={attribute(source)} target={attribute(target)}>{_data('weight', weight)}</edge>\n"
            for source, target, weight in graph.edges
        )
        out.write("</graph>\n</graphml>\n")


def _data(key: str, value: object) -> str:
    return f'<data key="{key}">{attribute(value)[1:-1]}</data>'
