"""Turns nodes into a library function: the inverse of building a body."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from workbench.construct.names import Namer
from workbench.graph import ArgSpec, Context, DType, Function, Node, Signature, split_tensor
from workbench.ops import Binder, Role
from workbench.ops.dialect import FunctionGraph


class _Notation:
    """Names tensors as a function does: `x` for an argument, and `node:out:0` for a node's output."""

    def __init__(self, bind: Binder, nodes: Mapping[str, Node], arguments: Mapping[str, str]) -> None:
        self._bind = bind
        self._nodes = nodes
        self._arguments = arguments  # the signature's name for each `_Arg` node

    def reference(self, tensor: str) -> str:
        source, index = split_tensor(tensor)
        if source in self._arguments:
            return self._arguments[source]
        op = self._bind(self._nodes[source])
        for arg in op.signature.outputs:
            count = len(arg.dtypes(op.attrs))
            if index < count:
                return f"{source}:{arg.name}:{index}"
            index -= count
        return f"{source}:output:{index}"

    def inner_nodes(self) -> dict[str, Node]:
        """The nodes between the arguments and the returns."""
        inner = {}
        for name, node in self._nodes.items():
            if name not in self._arguments and self._bind(node).role is not Role.RETURN:
                waits = tuple(self._arguments.get(source, source) for source in node.control_inputs)
                inner[name] = node._replace(inputs=tuple(map(self.reference, node.inputs)), control_inputs=waits)
        return inner


def define_function(
    name: str,
    context: Context,
    nodes: Iterable[Node],
    results: Sequence[tuple[str, DType]],
    control_returns: Sequence[str] = (),
) -> Function:
    """`nodes` has an `_Arg` for each argument, in order; any `_Retval` among them is left out."""
    bind = Binder(context)
    by_name = {node.name: node for node in nodes if bind(node).role is not Role.RETURN}
    arguments = [node for node in by_name.values() if bind(node).role is Role.ARGUMENT]
    notation = _Notation(bind, by_name, {node.name: node.name for node in arguments})
    body, namer = notation.inner_nodes(), Namer(by_name)
    inputs = tuple(ArgSpec(node.name, node.attrs["T"]) for node in arguments)
    outputs = tuple(ArgSpec(namer("result"), dtype) for _, dtype in results)
    signature = Signature(name, inputs, outputs, stateful=any(bind(by_name[inner]).stateful for inner in body))
    returns = {arg.name: notation.reference(tensor) for arg, (tensor, _) in zip(outputs, results, strict=True)}
    return Function(signature, body, returns, {node: node for node in control_returns})


def redefined(function: Function, body: FunctionGraph) -> Function:
    """A function that takes no attributes, with another body."""
    nodes, signature = body.graph.nodes, function.signature
    arguments = {name: arg.name for name, arg in zip(body.arguments, signature.inputs, strict=True)}
    notation = _Notation(Binder.of(body.graph), nodes, arguments)
    results = (notation.reference(nodes[name].inputs[0]) for name in body.returns)
    returns = {arg.name: result for arg, result in zip(signature.outputs, results, strict=True)}
    return dataclasses.replace(function, nodes=notation.inner_nodes(), returns=returns)
