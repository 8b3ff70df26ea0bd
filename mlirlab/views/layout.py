"""Graphviz's layout. It runs in the worker, since Graphviz can abort."""

import json
from typing import Any

import pygraphviz


def place(source: str) -> dict[str, Any]:
    """The DOT graph `source` with positions, in Graphviz's JSON form."""
    graph = pygraphviz.AGraph(string=source)
    try:
        placed: dict[str, Any] = json.loads(graph.draw(format="json0", prog="dot"))
    finally:
        graph.close()
    return placed
