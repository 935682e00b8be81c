"""The facts of inputs that a caller has pinned to values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from workbench.construct.conversion import converted
from workbench.construct.extract import resolve
from workbench.errors import ArgumentError
from workbench.graph import Array, Graph, node_name
from workbench.ops import Binder, Fact, dialect_of
from workbench.ops.fact import fits, format_dims
from workbench.ops.roles import InputOp


def pinned_facts(graph: Graph, input_values: Mapping[str, Any] | None) -> dict[str, Fact]:
    """A caller's `input_values`, checked, by full tensor name."""
    if input_values is None:
        return {}
    if not isinstance(input_values, Mapping):
        raise ArgumentError("input_values must map names to values, such as {'training': False}.")
    tensors = resolve(graph, (), list(input_values)).feeds
    values = zip(tensors, input_values.values(), strict=True)
    return {tensor: Fact.of(_pinned_value(graph, tensor, given)) for tensor, given in values}


def _pinned_value(graph: Graph, tensor: str, given: Any) -> Array:
    node = graph.nodes[node_name(tensor)]
    op = Binder.of(graph)(node)
    if not isinstance(op, InputOp):
        raise ArgumentError(
            f"input_values names {tensor!r}, which is a {node.op} node, not an input. "
            f"Make it one first: wb.extract(graph, outputs, feeds=[{tensor!r}])."
        )
    dtype = op.output_dtype(0)
    refusal = f"The input {node.name!r} takes {dtype}{format_dims(op.dims)}, but is given"
    try:
        value = converted(given, dtype, dialect_of(graph.context).text_type)
    except ValueError as error:
        raise ArgumentError(f"{refusal} {error}.") from None
    if not fits(value.shape, op.dims):
        raise ArgumentError(f"{refusal} the shape {format_dims(value.shape)}.")
    return value.copy()
