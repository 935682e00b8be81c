"""All that a dialect needs besides its ops, for a format whose nodes can keep their types in their ports."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from workbench.construct.body import body_context
from workbench.graph import Context, Function, FunctionRef, Graph, Node, Quantization, Shape, TensorType
from workbench.graph.arrays import read_only
from workbench.graph.node import Ports
from workbench.ops import Binder, Dialect, Op, ends
from workbench.ops.dialect import FunctionGraph

HINTS = "_declared_shapes"
"""Our own attribute of a node whose op has no shape rule: the shapes that the file declares for its outputs."""
_UNKNOWN = TensorType(None)


class PortsDialect(Dialect):
    """A dialect that has registered the ops of `ops.ends`, under names of its choice.

    The nodes of a library function include one for each argument. Those that return its results are added here.
    """

    inert_attributes = frozenset({HINTS})
    hints_attribute = HINTS

    def typed(self, graph: Graph) -> Graph:
        return with_types(graph)

    def function_graph(self, context: Context, function: FunctionRef) -> FunctionGraph:
        defined = context.functions[function.name]
        return self.with_returns(context, defined, defined.nodes.values())

    def with_returns(self, library: Context, function: Function, nodes: Iterable[Node]) -> FunctionGraph:
        """A function's body, from its arguments and its other nodes."""
        ports = Ports(declared_outputs=())
        returns = [Node(name, self._name(ends.Return), (t,), ports=ports) for name, t in function.returns.items()]
        graph = with_types(Graph([*nodes, *returns], body_context(library, function)))
        arguments = tuple(arg.name for arg in function.signature.inputs if arg.name in graph.nodes)
        return FunctionGraph(graph, arguments, tuple(function.returns), tuple(function.control_returns.values()))

    def with_body(self, function: Function, body: FunctionGraph) -> Function:
        graph = body.graph
        return dataclasses.replace(
            function,
            nodes={name: node for name, node in graph.nodes.items() if name not in body.returns},
            returns={name: graph.nodes[name].inputs[0] for name in body.returns},
            control_returns={name: name for name in body.control_returns},
            value_names=graph.context.value_names,
        )

    def constant(
        self,
        name: str,
        value: Any,
        after: Iterable[str] = (),
        device: str = "",
        quantization: Quantization | None = None,
    ) -> Node:
        array = np.asarray(value)
        attrs = {ends.VALUE: read_only(array) if array.flags.writeable else array}
        ports = Ports().giving([TensorType(None, quantization)])
        return Node(name, self._name(ends.Constant), (), tuple(after), attrs, device, ports=ports)

    def input(self, name: str, kind: TensorType, shape: Shape, device: str = "") -> Node:
        return Node(name, self._name(ends.Input), (), (), {ends.SHAPE: shape}, device, ports=Ports().giving([kind]))

    def identity(self, name: str, tensor: str, kind: TensorType, after: Iterable[str] = (), device: str = "") -> Node:
        return self.bundle(name, [tensor], [kind], after, device)._replace(op=self._name(ends.Identity))

    def bundle(
        self,
        name: str,
        tensors: Sequence[str],
        types: Sequence[TensorType],
        after: Iterable[str] = (),
        device: str = "",
    ) -> Node:
        ports = Ports().taking(types).giving(types)
        return Node(name, self._name(ends.Bundle), tuple(tensors), tuple(after), device=device, ports=ports)

    def _name(self, op: type[Op]) -> str:
        name = self.ops.name_in(op)
        if name is None:
            raise NotImplementedError(f"{type(self).__name__} has registered no op for ends.{op.__name__}.")
        return name


def with_types(graph: Graph) -> Graph:
    """The graph with the right input types in each node's ports; itself if it has them."""
    bind = Binder.of(graph)
    types: dict[str, TensorType] = {}
    changed: dict[str, Node] = {}
    for node in graph.topology.order:
        ports = (node.ports or Ports()).taking([types.get(tensor, _UNKNOWN) for tensor in node.inputs])
        if ports != node.ports:
            node = changed[node.name] = node._replace(ports=ports)
        for index, kind in enumerate(bind(node).types_of_outputs):
            types[f"{node.name}:{index}"] = kind
    return graph.with_nodes({**graph.nodes, **changed}.values()) if changed else graph
