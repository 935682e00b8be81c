"""`replace`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from workbench.analysis.shapes.inference import infer_shapes
from workbench.construct.extract import extract, inner_inputs
from workbench.construct.validate import check_whole
from workbench.errors import ArgumentError, counted
from workbench.graph import Graph, Node, TensorType, node_name, split_tensor
from workbench.ops import Binder, Fact, Role, dialect_of
from workbench.ops.dialect import typed
from workbench.ops.roles import VariableOp
from workbench.passes.surgery.grafting import (
    check_fit,
    check_one_format,
    grafted,
    set_apart,
    without_new_contradictions,
)
from workbench.passes.surgery.inside import changed_at


def replace(graph: Graph, node: str, by: Graph | Callable[..., Any]) -> Graph:
    """The graph in which a node, also one inside a call or a loop, is computed in another way. It keeps its name.

    `by` is a graph of the same format, whose inputs and outputs stand for the node's in order. It may leave out the
    inputs that are weights. For TensorFlow it may also be a function of the node's inputs, such as `wb.op.Softsign`.
    A type or a shape that does not fit is refused.
    """
    if not callable(by):
        check_one_format(graph, by)
    check_whole(graph)
    graph = typed(graph)
    replaced = changed_at(graph, node, partial(_replaced, by))
    return without_new_contradictions(replaced, [graph], f"What replaces {node!r}")


def _replaced(by: Graph | Callable[..., Any], graph: Graph, tensor: str) -> Graph:
    node, dialect = graph.nodes[node_name(tensor)], dialect_of(graph.context)
    if graph.is_input(node.name):
        raise ArgumentError(f"{node.name!r} is an input. To compute it, put a graph before this one with wb.join.")
    shapes = infer_shapes(graph)
    facts = {tensor: shapes.facts.get(tensor, Fact(None, None)) for tensor in node.inputs}
    if not isinstance(by, Graph):
        by = dialect.traced(by, [facts[tensor].dtype for tensor in node.inputs])
    check_whole(by)
    by = extract(by, list(by.outputs), list(dict.fromkeys([*by.inputs, *inner_inputs(by)])))
    given = _inputs_for(graph, node, len(by.inputs))
    for (name, taker), giver in zip(by.inputs.items(), given, strict=True):
        check_fit(by, taker, name, facts[giver], graph.label(giver))
    _check_outputs(graph, node, len(by.outputs))
    guest = set_apart(by, graph, node.name)
    results = list(guest.outputs.values())
    types = [Binder.of(guest)(guest.nodes[name]).type_of_output(index) for name, index in map(split_tensor, results)]
    _check_quantization(graph, node, types)
    if len(results) == 1:
        heir = dialect.identity_in_place_of(node, results[0], types[0])
    else:
        heir = dialect.bundle(node.name, results, types, node.control_inputs, node.device)
    whole = grafted(graph, guest, dict(zip(guest.inputs.values(), given, strict=True)))
    nodes = {**whole.nodes, node.name: heir}
    for name in guest.nodes:  # those that start the new work wait for all that the node did
        if node.control_inputs and not guest.nodes[name].sources():
            nodes[name] = nodes[name]._replace(control_inputs=node.control_inputs)
    if len(results) == 1:
        nodes = _without_wrapping(whole, nodes, node.name, guest)
    variables = {name: value for name, value in whole.context.variables.items() if name != node.name}
    value_names = {tensor: name for tensor, name in whole.context.value_names.items() if node_name(tensor) in nodes}
    return whole.with_nodes(nodes.values(), variables=variables, value_names=value_names)


def _without_wrapping(whole: Graph, nodes: dict[str, Node], name: str, guest: Graph) -> dict[str, Node]:
    """Where it can, gives the name to the node that computes the result, in place of one that only hands it on."""
    bind, heir = Binder.of(whole), nodes[name]
    while bind(heir).forwards and len(heir.inputs) == 1 and not heir.control_inputs:
        source = nodes[node_name(heir.inputs[0])]
        is_own = source.name in guest.nodes and not guest.is_input(source.name) and not bind(source).stateful
        if not is_own or len(bind(source).output_dtypes) != 1:
            break
        if any(user in nodes and user != name for user in guest.topology.users(source.name)):
            break
        del nodes[source.name]
        heir = nodes[name] = source._replace(name=name, device=heir.device)
    return nodes


def _inputs_for(graph: Graph, node: Node, count: int) -> Sequence[str]:
    """The node's inputs, or if the replacement has fewer, those that are no weights."""
    if count == len(node.inputs):
        return node.inputs
    computed = [tensor for tensor in node.inputs if not _is_a_weight(graph, tensor)]
    if count != len(computed):
        raise ArgumentError(
            f"The {node.op} node {node.name!r} has {counted(len(node.inputs), 'input')}, {len(computed)} without its "
            f"weights, but what replaces it has {count}."
        )
    return computed


def _is_a_weight(graph: Graph, tensor: str) -> bool:
    node = graph.nodes[node_name(tensor)]
    op = Binder.of(graph)(node)
    if (op.forwards or op.reads_variable or op.role is Role.DEFAULT) and len(node.inputs) == 1:
        return _is_a_weight(graph, node.inputs[0])
    return op.role is Role.CONSTANT or isinstance(op, VariableOp) or op.output_dtypes == ["resource"]


def _check_quantization(graph: Graph, node: Node, types: Sequence[TensorType]) -> None:
    for old, new in zip(Binder.of(graph)(node).types_of_outputs, types, strict=False):
        if old.quantization != new.quantization:
            raise ArgumentError(f"The {node.op} node {node.name!r} gives {old}, but what replaces it gives {new}.")


def _check_outputs(graph: Graph, node: Node, count: int) -> None:
    taken = [tensor for user in graph.topology.users(node.name) for tensor in graph.nodes[user].inputs]
    indices = [index for name, index in map(split_tensor, [*taken, *graph.outputs.values()]) if name == node.name]
    if max(indices, default=0) >= count:
        raise ArgumentError(
            f"Output {max(indices, default=0)} of {node.name!r} is in use, but what replaces it has only "
            f"{counted(count, 'output')}."
        )
