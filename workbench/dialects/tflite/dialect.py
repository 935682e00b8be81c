"""TensorFlow Lite's answers to what the middle asks of a dialect."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping
from functools import cache

from workbench.analysis.shapes.declarations import declared_shapes
from workbench.construct.dialect import HINTS, PortsDialect
from workbench.construct.names import Namer
from workbench.dialects.tflite.registry import REGISTRY, VERSION
from workbench.graph import Graph, Node, Shape

_VARIABLE = "VAR_HANDLE"


class LiteDialect(PortsDialect):
    ops = REGISTRY
    current_version = 3
    inert_attributes = frozenset({HINTS, VERSION})
    keeps_unused_inputs = True
    runs_initializers = True

    def shapes_at_a_cut(self, graph: Graph, tensors: Collection[str]) -> Mapping[str, Shape]:
        return declared_shapes(graph, tensors)

    def shared_state(self, node: Node) -> Hashable | None:
        if node.op == _VARIABLE:
            return node.attrs.get("container", ""), node.attrs.get("shared_name", "")
        return (node.op, node.attrs.get("table_id", 0)) if node.op == "HASHTABLE" else None

    def with_state_apart_from(self, host: Graph) -> Callable[[Node], Node]:
        parts = [host.nodes, *(function.nodes for function in host.functions.values())]
        renamed = cache(Namer({node.attrs.get("shared_name", "") for nodes in parts for node in nodes.values()}))

        def set_apart(node: Node) -> Node:
            if node.op != _VARIABLE:
                return node
            return node._replace(attrs={**node.attrs, "shared_name": renamed(node.attrs.get("shared_name", ""))})

        return set_apart


DIALECT = LiteDialect()
