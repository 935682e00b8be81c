"""Every version of a graph under a rewrite, in one: when each node and edge came, changed and went."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from workbench.graph import Graph, Node, node_name
from workbench.passes import Step

_CONTROL = ":^"

StepsByFunction: TypeAlias = Mapping[str, Sequence[tuple[int, Step]]]
"""A rewrite's steps with their numbers, by the function in which they were taken. The graph's own go by ""."""


class Lifetime(NamedTuple):
    """The steps at which an edge comes and goes. `died` is None for one that stays."""

    born: int = 0
    died: int | None = None


class NodeVersion(NamedTuple):
    """What a node is from a step on; None once it is removed."""

    step: int
    node: Node | None


def control_edge(source: str) -> str:
    """What stands in a tensor's place for a control edge from this node."""
    return source + _CONTROL


class Overlay:
    """The steps in one graph or body, replayed and sorted by node. An edge is a tensor with the node that takes it."""

    def __init__(self, original: Graph, steps: StepsByFunction, function: str = "") -> None:
        self.original = original
        self.versions: defaultdict[str, list[NodeVersion]] = defaultdict(list)
        self.lifetimes: defaultdict[str, dict[str, Lifetime]] = defaultdict(dict)
        """By the node that takes the edge, then by tensor."""
        self._steps = steps
        self._first = dict(original.nodes)
        self._users: defaultdict[str, set[str]] = defaultdict(set)
        for node in self._first.values():
            self._connect(_edges(node), node.name, 0)
        for number, step in steps.get(function, ()):
            self._take(step, number)
        self.union = original.with_nodes(self._first.values()) if function in steps else original
        """Every node that ever exists, as it first is."""
        self.wiring = Graph(map(self._wired, self._first.values()), self.union.context)
        """The same nodes with every edge that they ever have."""

    def inside(self, function: str, body: Graph) -> Overlay:
        """That of a function which one of its nodes calls."""
        return Overlay(body, self._steps, function)

    def lasts(self, name: str) -> bool:
        """Whether a node is there in the end."""
        versions = self.versions.get(name)
        return not versions or versions[-1].node is not None

    def _take(self, step: Step, number: int) -> None:
        added = {node.name: node for node in step.added}
        for name in dict.fromkeys([*(node.name for node in step.removed), *added]):
            self.versions[name].append(NodeVersion(number, added.get(name)))
            kept = _edges(added[name]) if name in added else []
            for edge in self.lifetimes[name].keys() - kept:
                self._disconnect(edge, name, number)
            self._connect(kept, name, number)
        for name, node in added.items():
            self._first.setdefault(name, node)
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

    def _wired(self, node: Node) -> Node:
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
