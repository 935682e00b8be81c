"""Tells when two nodes compute the same, so that a size which depends on the data gets one symbol for both."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from workbench.graph import UNKNOWN, Graph, Node, split_tensor
from workbench.ops import Binder, Fact

_DEEPEST = 4


def computation(graph: Graph, facts: Mapping[str, Fact], node: Node, depth: int = _DEEPEST) -> Hashable:
    """A key that is equal only for nodes whose results are equal in every run. It looks back a few nodes."""
    op = Binder.of(graph)(node)
    if not depth or op.role is not None or op.stateful or not op.has_kernel or not 0 < len(node.inputs) <= 4:
        return node.name
    return op, *(_operand(graph, facts, tensor, depth) for tensor in node.inputs)


def _operand(graph: Graph, facts: Mapping[str, Fact], tensor: str, depth: int) -> Hashable:
    fact, (name, index) = facts.get(tensor), split_tensor(tensor)
    if fact is None or name not in graph.nodes:
        return tensor
    if fact.known is not None or (fact.partial is not None and UNKNOWN not in fact.partial.flat):
        return fact
    return computation(graph, facts, graph.nodes[name], depth - 1), index
