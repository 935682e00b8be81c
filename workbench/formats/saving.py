"""Writing a graph to a file or a folder, all or nothing."""

from __future__ import annotations

import os
from collections.abc import Sequence

from workbench.errors import ArgumentError
from workbench.formats.folders import check_folder, write_folder
from workbench.formats.format import Format, format_of, formats
from workbench.formats.writing import Saved, check_destination, write_graph
from workbench.graph import Graph


def save(graph: Graph, path: str | os.PathLike[str], *, format: str | None = None, shapes: bool = False) -> Saved:
    """Writes a graph in its own format. ONNX goes to `.onnx`, or `.textproto` for text, with external data if need be.

    TensorFlow's goes to a SavedModel with `format="saved_model"`, or else to a GraphDef (`.pb`, or `.pbtxt` for text).
    A SavedModel is a folder, with the signatures, tables, assets and variables. A GraphDef has no place for the values
    of variables, so a graph that has restored ones is refused: `wb.freeze` it first.
    TensorFlow Lite's goes to `.tflite`.

    With `shapes`, an ONNX file declares the inferred shape of every tensor, formulas included, for viewers to show.

    Each may replace one of its own kind, but no other model and nothing read-only. A failure leaves the old one whole.
    The result has every file that was `written`, and the external data of a replaced model, which is `left` as it is.
    """
    if not isinstance(graph, Graph):
        hint = " Pass its .graph." if isinstance(getattr(graph, "graph", None), Graph) else ""
        raise ArgumentError(f"save takes a Graph and then a path, not a {type(graph).__name__}.{hint}")
    graph.check_mapped_files()
    own = format_of(graph.context.dialect)
    if shapes:
        graph = own.with_shapes_declared(graph)
    if format is None:
        return write_graph(path, graph)
    return write_folder(path, _with_folder_format(format, [own]), graph)


def usual_file_name(graph: Graph, stem: str) -> str:
    """A name under which a graph can be saved."""
    suffix, _ = format_of(graph.context.dialect).suffixes[0]
    return stem + suffix


def check_saving(path: str | os.PathLike[str], format: str | None, dialect: str | None = None) -> None:
    """Refuses a path and a format under which no graph, or none of this dialect, could be saved."""
    if format is None:
        check_destination(path, is_graph=True, dialect=dialect)
    else:
        check_folder(path, _with_folder_format(format, [format_of(dialect)] if dialect else list(formats())))


def _with_folder_format(name: str, candidates: Sequence[Format]) -> Format:
    for each in candidates:
        if each.folder_format == name:
            return each
    choices = "".join(f'"{each.folder_format}", or ' for each in candidates if each.folder_format)
    raise ArgumentError(f"There is no format {name!r}. Give {choices}leave it out for one file.")
