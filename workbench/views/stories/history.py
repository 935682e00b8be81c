"""When each node and edge of a rewritten graph came, changed and went."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from workbench.graph import Node, node_name
from workbench.passes import Rewrite, Step
from workbench.views.model.diagram import Lifetime

_CONTROL = ":^"


class NodeVersion(NamedTuple):
    """What a node is from a step on; None once it is removed."""

    step: int
    node: Node | None


def control_edge(source: str) -> str:
    """What stands in a tensor's place for a control edge from this node."""
    return source + _CONTROL


class RewriteHistory:
    """A rewrite's steps, replayed and sorted by node. An edge is a tensor together with the node that takes it."""

    def __init__(self, rewrite: Rewrite) -> None:
        self.first = dict(rewrite.original.nodes)
        """Every node that ever exists, as it first is."""
        self.versions: defaultdict[str, list[NodeVersion]] = defaultdict(list)
        self.lifetimes: defaultdict[str, dict[str, Lifetime]] = defaultdict(dict)
        """By the node that takes the edge, then by tensor."""
        self._users: defaultdict[str, set[str]] = defaultdict(set)
        for node in self.first.values():
            self._connect(_edges(node), node.name, 0)
        for number, step in enumerate(rewrite.steps, 1):
            if not step.function:
                self._take(step, number)

    def _take(self, step: Step, number: int) -> None:
        added = {node.name: node for node in step.added}
        for name in dict.fromkeys([*(node.name for node in step.removed), *added]):
            self.versions[name].append(NodeVersion(number, added.get(name)))
            kept = _edges(added[name]) if name in added else []
            for edge in self.lifetimes[name].keys() - kept:
                self._disconnect(edge, name, number)
            self._connect(kept, name, number)
        for name, node in added.items():
            self.first.setdefault(name, node)
        moves = {old: [new] for old, new in step.rewired.items()}
        moves |= {control_edge(old): list(map(control_edge, new)) for old, new in step.rewaited.items()}
        for old, new in moves.items():
            for user in sorted(self._users[old]):
                self._disconnect(old, user, number)
                self._connect(new, user, number)

    def _connect(self, edges: Iterable[str], user: str, number: int) -> None:
        lifetimes = self.lifetimes[user]
        for edge in edges:
            born = lifetimes[edge].born if edge in lifetimes else number
            lifetimes[edge] = Lifetime(born)
            self._users[edge].add(user)

    def _disconnect(self, edge: str, user: str, number: int) -> None:
        born, died = self.lifetimes[user][edge]
        self.lifetimes[user][edge] = Lifetime(born, number if died is None else died)
        self._users[edge].discard(user)

    def wired(self, node: Node) -> Node:
        """A node with every input that it ever has."""
        own = set(_edges(node))
        later = [edge for edge in self.lifetimes[node.name] if edge not in own]
        if not later:
            return node
        inputs = [edge for edge in later if not edge.endswith(_CONTROL)]
        waits = [node_name(edge) for edge in later if edge.endswith(_CONTROL)]
        return node._replace(inputs=(*node.inputs, *inputs), control_inputs=(*node.control_inputs, *waits))


def _edges(node: Node) -> list[str]:
    return [*node.inputs, *map(control_edge, node.control_inputs)]
