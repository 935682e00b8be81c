"""Turns a model's variables into constants."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from workbench.construct.conversion import converted
from workbench.construct.extract import Names, extract, inner_inputs
from workbench.construct.references import variables_of
from workbench.construct.validate import check_whole
from workbench.errors import ArgumentError, UnknownNameError, listing
from workbench.graph import Array, Graph
from workbench.ops import Binder, dialect_of
from workbench.ops.fact import fits, format_dims
from workbench.ops.roles import VariableOp
from workbench.passes.dialect import rewrites_of


def freeze(graph: Graph, outputs: Names | None = None, *, values: Mapping[str, Any] | None = None) -> Graph:
    """The part of a model that computes `outputs`, with a constant for each variable: one that `save` can write whole.

    The values are those restored from the checkpoint, or else `values` by the variables' names, such as a session's
    `variables()`. A model that writes to a variable on the way to its outputs cannot be frozen.
    """
    check_whole(graph)
    values = values or {}
    _check_names(graph, values)
    part = extract(graph, list(graph.outputs) if outputs is None else outputs, inner_inputs(graph))
    variables = variables_of(part)
    restored = {variables[name].key: value for name, value in part.context.variables.items() if name in variables}
    given = {variables[name].key: value for name, value in values.items() if name in variables}
    if missing := [repr(name) for name, op in variables.items() if op.key not in restored and op.key not in given]:
        raise ArgumentError(
            f"There is no value for the variable {listing(missing)}. Load the model with its checkpoint, "
            "or run its initializer in a session and pass values=session.variables()."
        )
    nodes = dict(part.nodes)
    for name, op in variables.items():
        value = _checked_copy(name, op, given[op.key]) if op.key in given else _converted(name, op, restored[op.key])
        nodes[name] = dialect_of(part.context).constant(name, value, nodes[name].control_inputs, nodes[name].device)
    carried = {f"{name}:0": op.value_dtype for name, op in variables.items()}
    return rewrites_of(part.context).by_value(part.with_nodes(nodes.values(), variables={}), carried)


def _check_names(graph: Graph, values: Mapping[str, Any]) -> None:
    if unknown := [graph.misspelt(name) for name in values if name not in graph.nodes]:
        raise UnknownNameError(f"values= takes the names of variable nodes, and there is no node {listing(unknown)}.")
    bind = Binder.of(graph)
    if others := [repr(name) for name in values if not isinstance(bind(graph.nodes[name]), VariableOp)]:
        raise ArgumentError(f"values= takes the names of variable nodes, but {listing(others)} is none.")


def _converted(name: str, op: VariableOp, value: Any) -> Array:
    try:
        return converted(value, op.value_dtype)
    except ValueError as error:
        raise ArgumentError(f"The variable {name!r} holds {op.value_dtype}, but its value is {error}.") from None


def _checked_copy(name: str, op: VariableOp, value: Any) -> Array:
    array = _converted(name, op, value)
    if not fits(array.shape, op.dims):
        raise ArgumentError(
            f"The variable {name!r} has the shape {format_dims(op.dims)}, but its value {format_dims(array.shape)}."
        )
    return array.copy()
