"""Writes the shapes and values that the caller gave into the graph's inputs."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from typing import Any

from workbench.analysis.requirements.finding import Requirements
from workbench.analysis.shapes.inference import infer_shapes, refine
from workbench.construct.conversion import converted
from workbench.construct.extract import with_ends
from workbench.errors import ArgumentError, ShapeError, listing
from workbench.graph import UNKNOWN, Dim, Graph, Shape, node_name
from workbench.graph.arrays import format_array
from workbench.graph.graph import PINNED
from workbench.ops import Binder, Dims, Fact, Role
from workbench.ops.fact import format_dims
from workbench.ops.roles import InputOp
from workbench.ops.rules import same_dims
from workbench.passes.editor import Editor


def _input(editor: Editor, tensor: str, option: str) -> InputOp:
    node = editor.node(node_name(tensor))
    op = editor.bind(node)
    if not isinstance(op, InputOp):
        raise ArgumentError(
            f"{option} names {tensor!r}, which is a {node.op} node, not an input. "
            f"Make it one first: wb.extract(graph, outputs, feeds=[{tensor!r}])."
        )
    return op


def pin_shapes(editor: Editor, shapes: Mapping[str, Dims | None]) -> None:
    for tensor, dims in shapes.items():
        op, node = _input(editor, tensor, "input_shapes"), editor.source(tensor)
        shape = Shape(None if dims is None else tuple(size if isinstance(size, int) else None for size in dims))
        names = tuple(size.name or "" if isinstance(size, Dim) and size is not UNKNOWN else "" for size in dims or ())
        editor.put(op.with_shape(node, Shape(shape.dims, names)))
        if any(names):  # unlike a file's, the caller's names do say that sizes are equal
            editor.given[tensor] = Fact(None, dims)
        editor.commit("input shape", f"{node.name} is given the shape {shape}", [node.name])


def pin_values(editor: Editor, values: Mapping[str, Any]) -> None:
    for tensor, given in values.items():
        op, node = _input(editor, tensor, "input_values"), editor.source(tensor)
        wanted = f"The input {node.name!r} takes {op.output_dtypes[0]}{format_dims(op.dims)}, but input_values gives it"
        try:
            value = converted(given, op.output_dtypes[0], editor.dialect.text_type).copy()
            same_dims(op.dims, value.shape)
        except ShapeError:
            raise ArgumentError(f"{wanted} the shape {format_dims(value.shape)}.") from None
        except ValueError as error:
            raise ArgumentError(f"{wanted} {error}.") from None
        pinned = editor.constant_for(tensor, node.name, value, node.control_inputs, node.device)
        editor.put(pinned._replace(attrs={**pinned.attrs, PINNED: True}))
        editor.given.pop(tensor, None)
        editor.commit("input value", f"{node.name} is pinned to {format_array(value)}", [node.name], value)


def pin_to_defaults(editor: Editor, among: Container[str]) -> list[str]:
    """Makes each of these nodes that is an input with a default hand that on. Gives their tensors."""
    pinned = [node for node in editor.nodes.values() if node.name in among and editor.bind(node).role is Role.DEFAULT]
    for node in pinned:
        editor.put(editor.dialect.identity_in_place_of(node, node.inputs[0], editor.bind(node).type_of_output(0)))
        editor.given.pop(f"{node.name}:0", None)
        if node.name not in editor.fetched:
            editor.kept.discard(node.name)
    names = [node.name for node in pinned]
    editor.commit("input value", f"{listing(names, 3)} can no longer be fed, and keeps its default", names)
    return [f"{name}:0" for name in names]


def check_still_runs(original: Graph, editor: Editor) -> None:
    """Refuses inputs with which every run would fail, and a size that was opened although only one number fits."""
    opened = list(_opened_sizes(original, editor))
    if not opened and not editor.shapes.errors:
        return
    results = {f"{name}:{index}": f"{name}:{index}" for name, indices in editor.fetched.items() for index in indices}
    graph = with_ends(editor.graph, editor.graph.nodes, {}, results)
    shapes = refine(graph, editor.given, for_show=True)
    requirements = Requirements(shapes.execution_order, shapes.open_sizes)
    if requirements.verdict is False and shapes.errors and not _always_failed(original, results):
        error = shapes.errors[0]
        raise ShapeError(
            f"With the inputs that were given, the model could not run at all. {error}\n"
            "Give others; wb.infer_shapes(graph).requirements and `workbench shapes` say which sizes it takes.",
            error.node,
        )
    for tensor, axis in opened:
        size = shapes.facts[tensor].size_of(axis)
        if isinstance(size, Dim) and size.name and (requirement := requirements.fixing(size.name)):
            raise ShapeError(
                f"Axis {axis} of {graph.label(tensor)!r} cannot be left open: {requirement}. Give that number for it, "
                "or export the model again with that axis dynamic.",
                requirement.node,
            )


def _opened_sizes(original: Graph, editor: Editor) -> Iterator[tuple[str, int]]:
    """Each input and axis that declared a number, and no longer does."""
    for name in filter(original.is_input, editor.nodes):
        before, after = Binder.of(original)(original.nodes[name]), editor.bind(editor.nodes[name])
        if isinstance(before, InputOp) and isinstance(after, InputOp):
            for axis, (old, new) in enumerate(zip(before.dims or (), after.dims or (), strict=False)):
                if isinstance(old, int) and not isinstance(new, int):
                    yield f"{name}:0", axis


def _always_failed(graph: Graph, results: Mapping[str, str]) -> bool:
    return infer_shapes(with_ends(graph, graph.nodes, {}, results)).accepts({}) is False
