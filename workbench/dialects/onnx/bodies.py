"""Builds the graph of a subgraph or a local function, for one caller's attributes and types.

Neither declares types that can be relied on, so the caller passes its own as the attribute `ARGUMENT_TYPES`.
In a `Function`, an argument `x` is named `x:0`, as a node's output is.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable
from typing import Any

from onnx import GraphProto

from workbench.construct.body import body_context
from workbench.dialects.onnx.ports import shared, with_types
from workbench.dialects.onnx.registry import ARGUMENT, RETURN
from workbench.dialects.onnx.schemas import ports_of
from workbench.dialects.onnx.types import read_shape
from workbench.graph import AttrRef, Attrs, Context, DType, Function, FunctionRef, Graph, Node, node_name
from workbench.graph.attributes import ARGUMENT_TYPES
from workbench.graph.node import Ports
from workbench.ops.dialect import FunctionGraph

LEFT_OUT = "left out"
"""Among the types of a function's arguments: the caller does not pass this one."""


def taking(function: FunctionRef, dtypes: Iterable[DType | str | None]) -> FunctionRef:
    """The function for arguments of these types."""
    return FunctionRef(function.name, {**function.attrs, ARGUMENT_TYPES: tuple(dtypes)})


def declared_ranks(subgraph: Function) -> list[int | None]:
    """For each argument of a subgraph, the rank that the file declares."""
    shapes = {value.name: read_shape(value.type).dims for value in GraphProto.FromString(subgraph.extra).input}
    found = (shapes.get(subgraph.value_names.get(f"{arg.name}:0", "")) for arg in subgraph.signature.inputs)
    return [None if dims is None else len(dims) for dims in found]


def build_body(library: Context, function: Function, attrs: Attrs) -> FunctionGraph:
    signature = function.signature
    attrs = {**signature.defaults, **attrs}
    dtypes = dict(zip((arg.name for arg in signature.inputs), attrs[ARGUMENT_TYPES], strict=False))
    left_out = {name for name, dtype in dtypes.items() if dtype == LEFT_OUT}
    arguments = [
        Node(arg.name, ARGUMENT, ports=shared(Ports((), (dtypes.get(arg.name),))))
        for arg in signature.inputs
        if arg.name not in left_out
    ]
    nodes = [_without(left_out, substituted(node, attrs)) for node in function.nodes.values()]
    returns = [Node(name, RETURN, (tensor,), ports=Ports((), ())) for name, tensor in function.returns.items()]
    graph = with_types(Graph([*arguments, *nodes, *returns], body_context(library, function)))
    return FunctionGraph(graph, tuple(node.name for node in arguments), tuple(function.returns), ())


def substituted(node: Node, given: Attrs) -> Node:
    """The node with the values of the attributes that it refers to. It lacks one that has no value."""
    if not any(isinstance(value, AttrRef | FunctionRef) for value in node.attrs.values()):
        return node
    return node._replace(attrs=_substituted(node.attrs, given))


def _substituted(attrs: Attrs, given: Attrs) -> dict[str, Any]:
    result = {}
    for name, value in attrs.items():
        if isinstance(value, FunctionRef):
            result[name] = FunctionRef(value.name, _substituted(value.attrs, given))
        elif not isinstance(value, AttrRef):
            result[name] = value
        elif value.name in given:
            result[name] = given[value.name]
    return result


def _without(arguments: Collection[str], node: Node) -> Node:
    """The node, leaving out the inputs that the function's caller has left out."""
    if not any(source in arguments for source in node.data_sources()):
        return node
    ports = ports_of(node)
    inputs = [None if t is None or node_name(t) in arguments else t for t in ports.in_position(node.inputs)]
    absent = tuple(position for position, tensor in enumerate(inputs) if tensor is None)
    return node._replace(inputs=tuple(filter(None, inputs)), ports=ports._replace(absent_inputs=absent))


def redefined(function: Function, body: FunctionGraph) -> Function:
    """The function with another body."""
    ends = {*body.arguments, *body.returns}
    nodes = {name: node for name, node in body.graph.nodes.items() if name not in ends}
    returns = {name: body.graph.nodes[name].inputs[0] for name in body.returns}
    return dataclasses.replace(function, nodes=nodes, returns=returns, value_names=body.graph.context.value_names)
