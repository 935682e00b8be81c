"""Turns a model's variables into constants."""

from __future__ import annotations

from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any

from workbench.construct.conversion import converted
from workbench.construct.extract import Names, extract, inner_inputs, state_used
from workbench.construct.references import variables_of
from workbench.construct.validate import check_whole
from workbench.errors import ArgumentError, UnknownNameError, listing
from workbench.graph import Array, Graph
from workbench.ops import Binder, dialect_of
from workbench.ops.fact import fits, format_dims
from workbench.ops.roles import VariableOp
from workbench.passes.dialect import NotConstantError, rewrites_of


def freeze(graph: Graph, outputs: Names | None = None, *, values: Mapping[str, Any] | None = None) -> Graph:
    """The part of a model that computes `outputs`, with a constant for each variable: one that `save` can write whole.

    The values are those that a session starts from: restored from the checkpoint, and after the model's init op has
    run. `values` replaces them by the variables' names, and may be a session's `variables()`. A model that writes to a
    variable on the way to its outputs cannot be frozen.
    """
    part = _with_values(graph, outputs, values or {})
    return _with_constants(part, variables_of(part))


def freeze_unwritten(graph: Graph, outputs: Names | None = None) -> Graph:
    """As `freeze`, but the variables that no constant can stand for stay variables."""
    part = _with_values(graph, outputs, {})
    variables = variables_of(part)

    def freezable(keys: Sequence[Hashable]) -> list[Hashable]:
        """Halving finds the few that are written in few tries."""
        try:
            _with_constants(part, _having(variables, set(keys)))
        except NotConstantError:
            half = len(keys) // 2
            return freezable(keys[:half]) + freezable(keys[half:]) if half else []
        return list(keys)

    keys = list(dict.fromkeys(op.key for op in variables.values()))
    return _with_constants(part, _having(variables, set(freezable(keys))))


def _having(variables: Mapping[str, VariableOp], keys: Container[Hashable]) -> dict[str, VariableOp]:
    return {name: op for name, op in variables.items() if op.key in keys}


def _with_values(graph: Graph, outputs: Names | None, values: Mapping[str, Any]) -> Graph:
    """The part to freeze, with a value for each variable, and with initializers that touch none."""
    check_whole(graph)
    _check_names(graph, values)
    part = extract(graph, list(graph.outputs) if outputs is None else outputs, inner_inputs(graph))
    variables = variables_of(part)
    given = {op.key: _checked_copy(name, op, values[name]) for name, op in variables.items() if name in values}
    part = _overridden(part, given)
    if not state_used(part, variables).isdisjoint(state_used(part, part.topology.ancestors(part.context.initializers))):
        part = _overridden(rewrites_of(part.context).settled(part), given)
    if missing := [repr(name) for name in variables_of(part) if name not in part.context.variables]:
        raise ArgumentError(
            f"There is no value for the variable {listing(missing)}. Load the model with its checkpoint, "
            "or run its initializer in a session and pass values=session.variables()."
        )
    return part


def _overridden(graph: Graph, given: Mapping[Hashable, Array]) -> Graph:
    """The graph with these values, by key, in place of its own. All the nodes of one variable get its value."""
    variables, own = variables_of(graph), graph.context.variables
    by_key = {op.key: _converted(name, op, own[name]) for name, op in variables.items() if name in own} | dict(given)
    values = {name: by_key[op.key] for name, op in variables.items() if op.key in by_key}
    return graph.with_nodes(graph.nodes.values(), variables=values)


def _with_constants(graph: Graph, variables: Mapping[str, VariableOp]) -> Graph:
    nodes, values, constant = dict(graph.nodes), dict(graph.context.variables), dialect_of(graph.context).constant
    for name in variables:
        nodes[name] = constant(name, values.pop(name), nodes[name].control_inputs, nodes[name].device)
    carried = {f"{name}:0": op.value_dtype for name, op in variables.items()}
    return rewrites_of(graph.context).by_value(graph.with_nodes(nodes.values(), variables=values), carried)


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
