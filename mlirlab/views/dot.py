"""A graph as DOT: with its text for people, or as empty boxes for Graphviz to place."""

from collections import Counter
from collections.abc import Callable

import graphviz

from .graph import Edge, Graph, Node

Attributes = dict[str, str]


def readable(graph: Graph) -> str:
    def node(node: Node) -> Attributes:
        label = "".join(_literal(row.text) + r"\l" for row in node.rows)
        return {"label": graphviz.nohtml(label), **({"style": "rounded"} if node.kind != "block" else {})}

    def edge(edge: Edge) -> Attributes:
        return {"label": graphviz.nohtml(_literal(edge.label))} if edge.label else {}

    dot = graphviz.Digraph(node_attr={"shape": "box", "fontname": "monospace"}, edge_attr={"fontname": "monospace"})
    return _fill(dot, graph, lambda index: node(graph.nodes[index]), lambda index: edge(graph.edges[index]))


def _literal(text: str) -> str:
    """Graphviz reads both backslash escapes and HTML entities in a label."""
    return text.replace("\\", "\\\\").replace("&", "&amp;")


def boxes(graph: Graph, nodes: list[tuple[float, float]], labels: list[tuple[float, float] | None]) -> str:
    """The graph with these sizes in place of text, so that its layout does not depend on the fonts installed."""
    forward = {(edge.tail, edge.head) for edge in graph.edges if edge.kind == "forward"}
    joining = Counter(head for _, head in forward)

    def node(index: int) -> Attributes:
        return {"width": f"{nodes[index][0] / 72:.4f}", "height": f"{nodes[index][1] / 72:.4f}"}

    def edge(index: int) -> Attributes:
        each = graph.edges[index]
        # Heavy edges are drawn straight, which keeps code that runs in order in one column.
        in_order = each.head == each.tail + 1 and each.label != "then" and joining[each.head] < 2
        attributes = {"id": str(index), "weight": "8" if in_order else "1"}
        if each.kind == "back" and (each.head, each.tail) in forward:
            attributes["weight"] = "8"  # Of equal weight, the two bow apart.
        if size := labels[index]:
            table = f'<table fixedsize="true" width="{size[0]:.0f}" height="{size[1]:.0f}"><tr><td></td></tr></table>'
            attributes["label"] = f"<{table}>"
        return attributes

    dot = graphviz.Digraph(
        graph_attr={"nodesep": "0.25", "ranksep": "0.3", "newrank": "true", "nslimit": "8", "mclimit": "0.5"},
        node_attr={"shape": "box", "fixedsize": "true", "label": ""},
        edge_attr={"arrowsize": "0.6"},
    )
    return _fill(dot, graph, node, edge)


def _fill(
    dot: graphviz.Digraph, graph: Graph, node: Callable[[int], Attributes], edge: Callable[[int], Attributes]
) -> str:
    stack = [dot]
    for item in graph.nested():
        if item is None:
            inner = stack.pop()
            stack[-1].subgraph(inner)
        elif isinstance(item, tuple):
            stack.append(graphviz.Digraph(f"cluster_{item[-1]}", graph_attr={"style": "rounded", "margin": "9"}))
        else:
            stack[-1].node(f"n{item}", **node(item))
    styles = {"forward": {}, "back": {"style": "dashed"}, "hidden": {"style": "invis"}}
    for index, each in enumerate(graph.edges):
        dot.edge(f"n{each.tail}", f"n{each.head}", **edge(index), **styles[each.kind])
    source: str = dot.source
    return source
