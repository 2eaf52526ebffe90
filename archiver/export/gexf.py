"""GEXF, Gephi's own format."""

from archiver.durable import replacing
from archiver.export.destination import Destination, Exported
from archiver.export.graph import attribute, graph_of
from archiver.query.result import Result


def write(result: Result, destination: Destination, exported: Exported) -> None:
    with graph_of(result, exported) as graph, replacing(destination.path) as draft, draft.open("w", -1, "utf-8") as out:
        out.write(
            '<?xml version="1.0" encoding="UTF-8"?>\n<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">\n'
            f'<graph defaultedgetype="{"directed" if graph.is_directed else "undirected"}">\n<nodes>\n'
        )
        out.writelines(f"<node id={attribute(node)} label={attribute(label)}/>\n" for node, label in graph.nodes)
        out.write("</nodes>\n<edges>\n")
        out.writelines(
            f'<edge id="{number}" source={attribute(source)} target={attribute(target)} weight={attribute(weight)}/>\n'
            for number, (source, target, weight) in enumerate(graph.edges)
        )
        out.write("</edges>\n</graph>\n</gexf>\n")
