"""The order in which nodes can be visited."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.graph import Graph, Node
from workbench.ops import Role, registered_ops


def ops_with_role(*roles: Role) -> frozenset[str]:
    """The names of the ops that have one of these roles."""
    return frozenset(name for name, cls in registered_ops().items() if cls.role in roles)


def topological(graph: Graph) -> Sequence[Node]:
    """Every node after those that it waits for, a loop's back edges aside, and otherwise as in the file.

    A dangling input is ignored, and an illegal cycle is cut somewhere; see `has_illegal_cycle`.
    """
    return graph.derived(_sorted)[0]


def has_illegal_cycle(graph: Graph) -> bool:
    """Whether some cycle is not closed by a loop's back edge."""
    return graph.derived(_sorted)[1]


def _sorted(graph: Graph) -> tuple[list[Node], bool]:
    nodes, order, cyclic = graph.nodes, [], False
    merges, nexts = ops_with_role(Role.MERGE), ops_with_role(Role.NEXT)
    done: set[str] = set()
    waiting: set[str] = set()
    for root in nodes.values():
        stack = [root]
        while stack:
            node = stack[-1]
            name = node.name
            if name not in done and name not in waiting:
                needed = [nodes[s] for s in node.sources() if s not in done and s in nodes]
                if needed and node.op in merges:
                    needed = [source for source in needed if source.op not in nexts]
                if needed:
                    waiting.add(name)
                    cyclic = cyclic or any(source.name in waiting for source in needed)
                    stack += [source for source in reversed(needed) if source.name not in waiting]
                    continue
            stack.pop()
            if name not in done:
                done.add(name)
                waiting.discard(name)
                order.append(node)
    return order, cyclic
