"""Saves a workspace's result, and writes the Python that does the same."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.analysis import infer_shapes
from workbench.construct.loops import has_loops, loops_around
from workbench.construct.references import variables_of
from workbench.errors import listing
from workbench.formats import save
from workbench.formats.format import format_of
from workbench.formats.saving import check_saving, usual_file_name
from workbench.formats.writing import Saved
from workbench.graph import Graph, node_name
from workbench.passes import freeze
from workbench.views.workspace.edits import PASSES
from workbench.views.workspace.workspace import Workspace


def usual_path(graph: Graph) -> str:
    """Where to save, in the form that the graph came in."""
    has_a_folder_format = format_of(graph.context.dialect).folder_format is not None
    if has_a_folder_format and graph.context.signature is not None:
        return "edited_model"
    return usual_file_name(graph, "edited")


def folder_format(graph: Graph, path: str) -> str | None:
    """The `format` for `save`. A path with no suffix stands for a folder, if the dialect has such a format."""
    is_a_folder = os.path.isdir(os.path.expanduser(path)) or not os.path.splitext(path)[1]
    return format_of(graph.context.dialect).folder_format if is_a_folder else None


def check_path(graph: Graph, path: str) -> None:
    check_saving(path, folder_format(graph, path), graph.context.dialect)


def flaws(graph: Graph) -> list[str]:
    """Why a saved file would not work, a sentence each."""
    found = [*graph.context.problems[:1], *(str(error).splitlines()[0] for error in infer_shapes(graph).errors[:1])]
    frames = loops_around(graph) if has_loops(graph) else {}
    if in_loops := [repr(name) for name, tensor in graph.outputs.items() if frames.get(node_name(tensor))]:
        found.append(f"Its output {listing(in_loops, 3)} lies inside a loop, where it has no single value.")
    empty = [repr(name) for name in variables_of(graph) if name not in graph.context.variables]
    if empty and not graph.context.initializers:
        found.append(f"It has no weights for {listing(empty, 3)}. Load the model with its checkpoint.")
    return found


def save_result(workspace: Workspace, path: str) -> Saved:
    """One file has no place for variables, so for one they are frozen."""
    graph, format = workspace.result, folder_format(workspace.source, path)
    return save(freeze(graph) if _must_freeze(workspace, format) else graph, path, format=format)


def _must_freeze(workspace: Workspace, format: str | None) -> bool:
    return format is None and bool(workspace.graph.context.variables)


def python_for(workspace: Workspace, path: str) -> str:
    """A program that makes the edits, and saves the result. Writing it runs no pass."""
    source, edits, format = workspace.source, workspace.edits, folder_format(workspace.source, path)
    fetches = edits.fetches(source)
    lines = ["import workbench as wb", "", workspace.opening_line]
    if workspace.graph is not source:
        lines.append(_call("extract", fetches, {"feeds": list(edits.feeds)} if edits.feeds else {}))
    if edits.passes != "none":
        lines.append(_rewriting(workspace) + ".graph")
    elif pins := edits.pins(workspace.graph):
        lines.append(_call("optimize", fetches or None, {**pins, "passes": []}) + ".graph")
    if _must_freeze(workspace, format):
        lines.append("g = wb.freeze(g)")
    lines.append(f"wb.save(g, {path!r}, format={format!r})" if format else f"wb.save(g, {path!r})")
    return "\n".join(lines)


def _rewriting(workspace: Workspace) -> str:
    """Python that passes `g` through the passes. Where nothing is frozen or cut off, `shrink` only calls them."""
    edits = workspace.edits
    passes = PASSES[edits.pipeline(workspace.source)]
    fetches = edits.fetches(workspace.source) or None
    arguments = edits.arguments(workspace.graph)
    graph = workspace.graph
    are_inputs = all(graph.is_input(node_name(graph.tensor(name))) for name in workspace.input_shapes)
    if are_inputs and not workspace.freezes:
        return _call(passes.__name__, fetches, arguments)
    return _call("shrink", fetches, {"by": passes, "keep_state": True, **arguments})


def _call(function: str, outputs: list[str] | None, options: Mapping[str, Any]) -> str:
    """Python that passes `g` through a function."""
    given = [f"{name}={_literal(value)}" for name, value in options.items()]
    return f"g = wb.{function}({', '.join(['g', repr(outputs), *given])})"


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{name!r}: {_literal(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, np.ndarray | np.generic):
        return _literal(value.tolist())
    if isinstance(value, float) and not np.isfinite(value):
        return f"float('{value}')"
    if value in PASSES.values():
        return f"wb.{value.__name__}"
    return getattr(value, "__name__", repr(value)) if callable(value) else repr(value)
