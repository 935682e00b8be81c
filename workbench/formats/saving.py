"""Writing a graph to a file, all or nothing."""

from __future__ import annotations

import os
from pathlib import Path

from workbench.errors import ArgumentError, FileError, listing
from workbench.formats import limits
from workbench.formats.tensorflow.graph_def import write_graph
from workbench.formats.wire import Chunks
from workbench.formats.writing import write_file
from workbench.graph import Graph
from workbench.graph.arrays import format_bytes


def save(graph: Graph, path: str | os.PathLike[str]) -> None:
    """Writes a graph as a GraphDef: binary if `path` ends in `.pb`, text if in `.pbtxt`.

    It may replace a GraphDef, but no other file of a model and none that is read-only. A failure leaves any old file
    whole. A GraphDef has no place for the values of variables, so a graph that has restored ones is refused:
    `wb.freeze` it first.
    """
    if not isinstance(graph, Graph):
        hint = " Pass its .graph." if isinstance(getattr(graph, "graph", None), Graph) else ""
        raise ArgumentError(f"save takes a Graph and then a path, not a {type(graph).__name__}.{hint}")
    write_file(path, lambda target: _encode(graph, target), is_graph=True)


def _encode(graph: Graph, target: Path) -> Chunks:
    if restored := [name for name in graph.context.variables if name in graph.nodes]:
        raise FileError(
            f"a GraphDef cannot hold the restored values of its variables ({listing(restored, 3)}). "
            "Turn them into constants with wb.freeze(graph), and save that"
        )
    chunks = write_graph(graph)
    if (size := sum(map(len, chunks))) > limits.MESSAGE_BYTES:
        raise FileError(
            f"the graph takes {format_bytes(size)}, past the limit of {format_bytes(limits.MESSAGE_BYTES)} for a "
            "GraphDef. Save a part with wb.extract"
        )
    if target.suffix.lower() == ".pb":
        return chunks
    from workbench.formats.tensorflow.text import to_text

    if size > limits.TEXT_BYTES or len(text := to_text(b"".join(chunks), str(target))) > limits.TEXT_BYTES:
        raise FileError(f"the text is past the limit of {format_bytes(limits.TEXT_BYTES)}. Save as .pb")
    return [text]
