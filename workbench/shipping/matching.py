"""Pairs the nodes of two graphs by what they are and where they stand. Names only break ties."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, count
from typing import Any

from workbench.graph import Array, FunctionRef, Graph, node_name, split_tensor
from workbench.graph.arrays import fingerprint
from workbench.graph.attributes import attr_key
from workbench.ops import Binder, Op, Role, dialect_of
from workbench.ops.roles import VariableOp, constant_value


class Side:
    """The nodes of a graph that `roots` need, in running order. A constant is a part of each node that takes it."""

    def __init__(self, graph: Graph, roots: Iterable[str]) -> None:
        self.graph = graph
        self._bind = Binder.of(graph)
        needed = graph.topology.ancestors(roots)
        ordered = (node.name for node in graph.topology.order if node.name in needed)
        self.nodes = {name: at for at, name in enumerate(ordered) if self.op(name).role is not Role.CONSTANT}
        self.users: dict[str, dict[Hashable, list[str]]] = defaultdict(lambda: defaultdict(list))
        for name in self.nodes:
            for position, (source, index) in enumerate(map(split_tensor, graph.nodes[name].inputs)):
                self.users[source][index, position].append(name)
        self.label = cache(self._label)
        self._content = cache(self._fingerprint)

    def op(self, name: str) -> Op:
        return self._bind(self.graph.nodes[name])

    def sources(self, name: str) -> list[str]:
        return list(map(node_name, self.graph.nodes[name].inputs))

    def value(self, name: str) -> Array | None:
        """That of a constant, or the one that a variable starts with."""
        return self.graph.context.variables.get(name, constant_value(self.op(name)))

    def attributes(self, name: str) -> dict[str, Any]:
        """Those that decide a result, with their defaults. What only names a function or a variable is left out."""
        op, dialect = self.op(name), dialect_of(self.graph.context)
        if op.role in (Role.INPUT, Role.DEFAULT, Role.ARGUMENT, Role.RETURN) or isinstance(op, VariableOp):
            return {}
        own = {key: value for key, value in op.attrs.items() if key not in dialect.inert_attributes}
        return {key: value for key, value in own.items() if not dialect.is_implied(key) and not _is_function(value)}

    def _fingerprint(self, name: str) -> Hashable:
        value = self.value(name) if name in self.graph.nodes else None
        return None if value is None else fingerprint(value)

    def _label(self, name: str) -> tuple[Hashable, ...]:
        """The op, the attributes and the weights."""
        weights = tuple(map(self._content, (name, *self.sources(name))))
        return self.graph.nodes[name].op, attr_key(self.attributes(name)), weights


def _is_function(value: Any) -> bool:
    return any(isinstance(each, FunctionRef) for each in (value if isinstance(value, tuple) else (value,)))


Pairs = Iterable[tuple[str, str]]
Key = Callable[[Side, str], Hashable]
_EVIDENCE: Sequence[Key] = (
    lambda side, name: (side.label(name), name),
    lambda side, name: side.label(name),
    lambda side, name: (side.label(name)[0], name),
    lambda side, name: side.label(name)[:2],
    lambda side, name: side.label(name)[0],
)
"""What two neighbours of a pair may have in common, the strongest first."""
_TIED = len(_EVIDENCE)
_MOST_ROUNDS = 64


class Matching:
    """`pairs` grows from the `seeds`, and from nodes whose weights are theirs alone, to their neighbours.

    `ends` are nodes that give the same output. They need not be the same node, as when one was appended.
    """

    def __init__(self, first: Side, second: Side, seeds: Pairs, ends: Pairs) -> None:
        self.pairs: dict[str, str] = {}
        self.taken: set[str] = set()
        self._sides = first, second
        self._waiting: list[tuple[int, int, str, str]] = []
        self._ticket = count()
        for a, b in seeds:
            self._pair(a, b)
        self._ends = list(ends)
        for a, b in self._ends:
            self._offer([a], [b])
        ours, theirs = ([name for name in side.nodes if _has_weights(side, name)] for side in self._sides)
        self._grow(self._alike(ours, theirs, _EVIDENCE[1]))
        self._grow(self._alike(first.nodes, second.nodes, _EVIDENCE[2]))
        for _ in range(_MOST_ROUNDS):
            groups = [(ours[:1], theirs[:1]) for ours, theirs in self._after_one_pair(_EVIDENCE[-1])]
            if not groups:
                break
            self._grow(groups)
        self._grow(self._after_one_pair(lambda _, name: name))
        self._grow(([a], [b]) for a, b in self._in_one_place())

    def _after_one_pair(self, key: Key) -> Iterator[tuple[list[str], list[str]]]:
        """The nodes with one key that follow the same pair, with only nodes between them that have no partner."""
        first, second = self._sides
        positions = {name: first.nodes[name] for name in self.pairs}
        of_partners = {self.pairs[name]: position for name, position in positions.items()}
        latest = {first: _latest(first, positions), second: _latest(second, of_partners)}
        return self._alike(first.nodes, second.nodes, lambda side, name: (latest[side][name], key(side, name)))

    def _in_one_place(self) -> Iterator[tuple[str, str]]:
        """Nodes of different ops that take the same tensor, and give their results to one node."""
        first, second = self._sides
        sources = (zip(first.sources(a), second.sources(b), strict=False) for a, b in list(self.pairs.items()))
        for a, b in (*self._ends, *chain.from_iterable(sources)):
            are_free = a in first.nodes and a not in self.pairs and b in second.nodes and b not in self.taken
            if are_free and any(self.pairs.get(name) in second.sources(b) for name in first.sources(a)):
                yield a, b

    def _grow(self, groups: Iterable[tuple[list[str], list[str]]]) -> None:
        for ours, theirs in groups:
            if len(ours) == len(theirs) == 1:
                self._pair(ours[0], theirs[0])
        while self._waiting:
            *_, a, b = heapq.heappop(self._waiting)
            self._pair(a, b)

    def _pair(self, a: str, b: str) -> None:
        first, second = self._sides
        if a in self.pairs or b in self.taken or a not in first.nodes or b not in second.nodes:
            return
        self.pairs[a] = b
        self.taken.add(b)
        ours, theirs = first.sources(a), second.sources(b)
        for sources in zip(ours, theirs, strict=False):
            self._offer(sources[:1], sources[1:])
        if len(ours) != len(theirs):
            self._offer(ours, theirs, is_loose=True)
        self._offer(first.graph.nodes[a].control_inputs, second.graph.nodes[b].control_inputs)
        for place, users in first.users[a].items():
            self._offer(users, second.users[b].get(place, ()))

    def _offer(self, ours: Collection[str], theirs: Collection[str], *, is_loose: bool = False) -> None:
        """Nodes that have the same place beside a pair. Those that nothing tells apart go in their order."""
        for rank, key in enumerate(_EVIDENCE):
            for group in self._alike(ours, theirs, key):
                is_tied = is_loose or max(map(len, group)) > 1
                self._push(rank + _TIED * is_tied, zip(*group, strict=False))

    def _push(self, rank: int, pairs: Iterable[tuple[str, str]]) -> None:
        for a, b in pairs:
            heapq.heappush(self._waiting, (rank, next(self._ticket), a, b))

    def _alike(self, ours: Iterable[str], theirs: Iterable[str], key: Key) -> Iterator[tuple[list[str], list[str]]]:
        """The nodes without a partner, in groups of both sides that have one key."""
        groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        first, second = self._sides
        for name in (name for name in ours if name in first.nodes and name not in self.pairs):
            groups[key(first, name)][0].append(name)
        for name in (name for name in theirs if name in second.nodes and name not in self.taken):
            groups[key(second, name)][1].append(name)
        return (group for group in groups.values() if all(group))


def _has_weights(side: Side, name: str) -> bool:
    return any(value is not None and value.size > 1 for value in map(side.value, (name, *side.sources(name))))


def _latest(side: Side, positions: Mapping[str, int]) -> dict[str, int]:
    """For each node its position, if it has one, or else the latest of those before it."""
    found: dict[str, int] = {}
    for name in side.nodes:
        found[name] = positions.get(name, max((found.get(each, -1) for each in side.sources(name)), default=-1))
    return found
