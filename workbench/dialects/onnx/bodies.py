"""Builds the graph of a subgraph or a local function, for one caller's attributes and types.

Neither declares types that can be relied on, so the caller passes its own as the attribute `ARGUMENT_TYPES`.
In a `Function`, an argument `x` is named `x:0`, as a node's output is.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from onnx import GraphProto

from workbench.dialects.onnx.registry import ARGUMENT
from workbench.dialects.onnx.types import read_shape
from workbench.graph import AttrRef, Attrs, DType, Function, FunctionRef, Node, node_name
from workbench.graph.attributes import ARGUMENT_TYPES
from workbench.graph.node import Ports, shared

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


def body_nodes(function: Function, attrs: Attrs) -> list[Node]:
    """The arguments and the other nodes of a function, for a caller with these attributes."""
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
    return [*arguments, *nodes]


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
    ports = node.whole_ports
    inputs = [None if t is None or node_name(t) in arguments else t for t in ports.in_position(node.inputs)]
    absent = tuple(position for position, tensor in enumerate(inputs) if tensor is None)
    return node._replace(inputs=tuple(filter(None, inputs)), ports=ports._replace(absent_inputs=absent))
