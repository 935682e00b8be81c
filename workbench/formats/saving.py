"""Writing a graph to a file, all or nothing."""

from __future__ import annotations

import os
from functools import partial

from workbench.errors import ArgumentError
from workbench.formats.format import format_of
from workbench.formats.writing import write_file
from workbench.graph import Graph


def save(graph: Graph, path: str | os.PathLike[str]) -> None:
    """Writes a graph as a GraphDef: binary if `path` ends in `.pb`, text if in `.pbtxt`.

    It may replace a GraphDef, but no other file of a model and none that is read-only. A failure leaves any old file
    whole. A GraphDef has no place for the values of variables, so a graph that has restored ones is refused:
    `wb.freeze` it first.
    """
    if not isinstance(graph, Graph):
        hint = " Pass its .graph." if isinstance(getattr(graph, "graph", None), Graph) else ""
        raise ArgumentError(f"save takes a Graph and then a path, not a {type(graph).__name__}.{hint}")
    write_file(path, partial(format_of(graph.context.dialect).encode, graph), is_graph=True)
