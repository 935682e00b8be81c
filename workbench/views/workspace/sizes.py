"""The named sizes of a workspace's inputs, each of which can be given a number in all inputs at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from workbench.analysis.ends import ranked_ends
from workbench.analysis.shapes.symbols import NO_NAME
from workbench.errors import UnknownNameError, listing
from workbench.graph import Dim, node_name
from workbench.ops import Binder, Dims
from workbench.ops.roles import InputOp
from workbench.views.workspace.given import as_written
from workbench.views.workspace.workspace import Workspace


def named_sizes(workspace: Workspace) -> dict[str, int | None]:
    """By name, the number that a size has in all inputs; None if it has none, or several."""
    shapes = _input_shapes(workspace)
    found = {}
    for name, axes in _named_axes(workspace).items():
        size, *others = {shapes[input_name][axis] for input_name, axis in axes}
        found[name] = size if isinstance(size, int) and not others else None
    return found


def with_size(workspace: Workspace, name: str, number: int | None) -> Workspace:
    """The workspace with a number for a named size. With None the size is open again."""
    named = _named_axes(workspace)
    if name not in named:
        raise UnknownNameError(f"The inputs have no size {name!r}. They have {listing(named) or 'none with a name'}.")
    shapes = _input_shapes(workspace)
    changed = {input_name: list(shapes[input_name]) for input_name, _ in named[name]}
    for input_name, axis in named[name]:
        changed[input_name][axis] = Dim.symbol(name) if number is None else number
    return with_shapes(workspace, {input_name: tuple(dims) for input_name, dims in changed.items()})


def with_shapes(workspace: Workspace, shapes: Mapping[str, Sequence[int | str | Dim | None] | None]) -> Workspace:
    """The workspace with some inputs' shapes fixed, or with None let go. The names of their sizes are remembered."""
    graph, edits = workspace.graph, workspace.edits
    tensors = set(map(graph.tensor, shapes))
    kept = {name: shape for name, shape in edits.input_shapes.items() if graph.find_tensor(name) not in tensors}
    fixed = {name: list(map(_with_own_name, shape)) for name, shape in shapes.items() if shape is not None}
    size_names = {axis: name for name, axes in _named_axes(workspace).items() for axis in axes}
    return workspace.edited(replace(edits, input_shapes={**kept, **as_written(graph, fixed)}, size_names=size_names))


def _with_own_name(size: int | str | Dim | None) -> int | str | Dim | None:
    """A symbol such as `x.0` was made up by the refiner, and only says that the size is open."""
    return None if isinstance(size, Dim) and not (size.name or "").isidentifier() else size


def _input_shapes(workspace: Workspace) -> dict[str, Dims]:
    facts = workspace.diagrams.top.facts
    shapes = {
        name: facts[tensor].dims for name, tensor in ranked_ends(workspace.graph).inputs.items() if tensor in facts
    }
    return {name: dims for name, dims in shapes.items() if dims is not None}


def _named_axes(workspace: Workspace) -> dict[str, list[tuple[str, int]]]:
    """By name, each input and axis that has it now, or had it before it got a number."""
    graph = workspace.graph
    found: dict[str, list[tuple[str, int]]] = {}
    for input_name, dims in _input_shapes(workspace).items():
        op = Binder.of(graph)(graph.nodes[node_name(graph.tensor(input_name))])
        shape = op.declared_shape if isinstance(op, InputOp) and len(op.dims or ()) == len(dims) else None
        for axis, size in enumerate(dims):
            declared = "" if shape is None else shape.name_of(axis)
            name = size.name if isinstance(size, Dim) else workspace.edits.size_names.get((input_name, axis), declared)
            if name and name.isidentifier() and name != NO_NAME:
                found.setdefault(name, []).append((input_name, axis))
    return found
