"""What can be explored, and the graph, the feeds and the choices that lie behind each such thing."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from workbench.analysis import Constant, Shapes
from workbench.analysis.costs.counting import Costs
from workbench.analysis.shapes.inference import InputShapes, given_dims
from workbench.comparison import Comparison
from workbench.comparison.sensitivity import Sensitivity
from workbench.construct.opening import opened
from workbench.errors import ArgumentError
from workbench.graph import UNKNOWN, Dim, Graph, Size
from workbench.passes import Rewrite
from workbench.runtime.instantiation import Instantiation
from workbench.runtime.trace import Trace
from workbench.shipping.diff import Diff
from workbench.shipping.float16 import HalfRewrite
from workbench.views.protocol.words import Mode
from workbench.views.workspace.edits import Edits

MODE_OF: dict[type, Mode] = {
    Shapes: "shapes",
    Costs: "costs",
    Rewrite: "folding",
    HalfRewrite: "folding",
    Trace: "execution",
    Instantiation: "functions",
}


def feeds_behind(thing: object) -> Mapping[str, Any]:
    if isinstance(thing, Trace):
        return {tensor: value for tensor, value in thing.ends.feeds.items() if thing.graph.find_tensor(tensor)}
    if isinstance(thing, Sensitivity):
        return thing.feeds
    if not isinstance(thing, Comparison):
        return {}
    made_up = made_up_behind(thing)
    return {name: value for name, value in thing.feeds[0].items() if name not in made_up}


def made_up_behind(comparison: Comparison) -> dict[str, Any]:
    """The first graph's feeds that were made up. `made_up` may have another of a tensor's names than `feeds`."""
    graph = opened(comparison.graphs[0], [*comparison.made_up, *comparison.feeds[0]])
    tensors = set(map(graph.find_tensor, comparison.made_up))
    return {name: value for name, value in comparison.feeds[0].items() if graph.find_tensor(name) in tensors}


def edits_behind(thing: object) -> Edits:
    """The choices that led to a result of the user's, so that they outlast an edit."""
    if isinstance(thing, Costs):
        thing = thing.shapes
    if isinstance(thing, Comparison):
        return Edits(asked_for=tuple(pair.first for pair in thing.outputs))
    if isinstance(thing, Shapes):
        names = {tensor: name for name, tensor in thing.graph.inputs.items()}
        values = {names.get(tensor, tensor): value.tolist() for tensor, value in thing.input_values.items()}
        return Edits(input_shapes=thing.input_shapes, input_values=values)
    if isinstance(thing, Trace):
        return Edits(asked_for=tuple(dict.fromkeys(thing.ends.fetches.values())))
    if not isinstance(thing, Rewrite):
        return Edits()
    request = thing.request
    passes = "given" if "passes" in request.options else "optimize"
    return Edits(
        input_shapes=request.input_shapes,
        input_values=request.input_values,
        passes="fold" if request.only_folds else passes,
        asked_for=tuple(request.outputs or thing.graph.outputs),
        options=request.options,
        freezes=False,
    )


def graph_of(thing: object) -> Graph:
    if isinstance(thing, Graph):
        return thing
    if isinstance(thing, Shapes | Constant | Trace):
        return thing.graph
    if isinstance(thing, Costs):
        return thing.shapes.graph
    if isinstance(thing, Comparison | Diff | Sensitivity):
        return thing.graphs[0]
    if isinstance(thing, Rewrite):
        return thing.original
    if isinstance(thing, Instantiation):
        return thing.stages["defined"]
    kinds = "a graph, its shapes or costs, a constant, a rewrite, a trace, a comparison, a diff, a sensitivity"
    hint = " Open a file with wb.load first." if isinstance(thing, str | bytes | os.PathLike) else ""
    raise ArgumentError(f"Only {kinds} or an instantiation can be shown, not a {type(thing).__name__}.{hint}")


def as_written(graph: Graph, input_shapes: InputShapes | None) -> InputShapes:
    """Input shapes, checked, and spelt as a user would write them."""
    names = {tensor: name for name, tensor in graph.inputs.items()}
    return {
        names.get(tensor, tensor): None if dims is None else tuple(map(_size_as_written, dims))
        for tensor, dims in given_dims(graph, input_shapes).items()
    }


def _size_as_written(size: Size) -> int | str | Dim | None:
    if size is UNKNOWN:
        return None
    if isinstance(size, Dim) and size.name and size.name.isidentifier():
        return size.name
    return size
