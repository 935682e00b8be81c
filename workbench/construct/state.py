"""Where state makes it matter when, and how often, a node runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from workbench.construct.body import pruned_body, reachable_bodies
from workbench.errors import WorkbenchError
from workbench.graph import Context, FunctionRef, Graph
from workbench.ops import Binder, Op, Role


def touches_state(op: Op) -> bool:
    """Whether an op reads or changes a variable or another resource that it is given."""
    takes_state = any(dtype and (dtype.is_ref or dtype == "resource") for dtype in op.input_dtypes)
    return op.role is None and op.stateful and takes_state


def draws_in_order(op: Op) -> bool:
    """Whether an op gives the next values of a sequence, so that it matters which iteration or call comes first."""
    return op.owns_state and not any(dtype and (dtype.is_ref or dtype.is_handle) for dtype in op.output_dtypes)


def _ops_within(graph: Graph) -> Iterator[Op]:
    """The ops of a graph, and of every function that it may call."""
    for part in (graph, *(body.graph for body in reachable_bodies(graph).values())):
        yield from map(Binder.of(part), part.nodes.values())


def writes_state(graph: Graph) -> bool:
    """Whether the graph, or a function that it may call, changes a variable or another resource."""
    try:
        return any(op.has_effect and touches_state(op) for op in _ops_within(graph))
    except WorkbenchError:
        return True


def keeps_state(graph: Graph) -> bool:
    """Whether a run leaves something for the next: in a resource, or in a node such as a recurrent layer."""
    return writes_state(graph) or any(op.has_effect and op.owns_state for op in _ops_within(graph))


def may_reshape_a_variable(graph: Graph) -> bool:
    """Whether the graph, or a function that it may call, may give a variable another shape than the declared one."""
    try:
        return any(op.may_reshape_variable for op in _ops_within(graph))
    except WorkbenchError:
        return True


def does_something(op: Op) -> bool:
    """Whether an op has an effect. A call has one only if a node in its functions does."""
    if op.role is not Role.CALL:
        return op.has_effect
    try:
        inside = (inner for called in op.functions for inner in _ops_within(pruned_body(op.context, called).graph))
        return any(inner.has_effect and inner.role not in (Role.CALL, Role.RETURN) for inner in inside)
    except WorkbenchError:
        return True


def has_effects(graph: Graph) -> bool:
    """Whether the graph, or a function that it may call, writes, prints, asserts or draws from a seeded stream."""
    try:
        ops = (op for op in _ops_within(graph) if op.role not in (Role.CALL, Role.RETURN))
        return any(op.has_effect or draws_in_order(op) for op in ops)
    except WorkbenchError:
        return True


def call_sites(graph: Graph) -> Counter[FunctionRef]:
    """How many nodes call each function, in the graph and in the functions that it may call."""
    return Counter(function for op in _ops_within(graph) for function in op.functions)


def with_own_state(context: Context, function: FunctionRef) -> list[FunctionRef]:
    """Of a function and those that it may call, each in which or under which some node has state of its own."""

    def has_own_state(called: FunctionRef) -> bool:
        return any(op.owns_state or op.shares_state_by_name for op in _ops_within(pruned_body(context, called).graph))

    if not has_own_state(function):
        return []
    return [function, *filter(has_own_state, reachable_bodies(pruned_body(context, function).graph))]


def ops_of(context: Context, function: FunctionRef) -> list[Op]:
    """The ops of the part of a function that runs."""
    body = pruned_body(context, function).graph
    return list(map(Binder.of(body), body.nodes.values()))
