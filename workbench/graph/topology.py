"""A graph's structure, held by networkx, and the walks that the analyses, passes and views take over it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain, filterfalse
from typing import TYPE_CHECKING, Any, TypeAlias

import networkx as nx

from workbench.graph.bulk import bulk_work
from workbench.graph.node import Node

if TYPE_CHECKING:
    DiGraph: TypeAlias = nx.DiGraph[str]
else:
    DiGraph = nx.DiGraph

Through: TypeAlias = Callable[[str], Container[str]]
"""Given a node that a walk has reached, says to which of its neighbours the walk may go on."""

_NO_DATA: dict[str, Any] = {}
_Neighbours: TypeAlias = dict[str, dict[str, Any]]


class _LeanDiGraph(DiGraph):
    """A frozen DiGraph that is quick to make.

    Its nodes and edges hold no data, and so need no dictionary each. Predecessors are listed when first needed.
    """

    _node: _Neighbours
    _adj: dict[str, _Neighbours]

    @staticmethod
    def of(successors: dict[str, _Neighbours]) -> DiGraph:
        made = _LeanDiGraph()
        made._node = dict.fromkeys(successors, _NO_DATA)
        made._adj = successors
        del made._pred
        nx.freeze(made)
        return made

    @cached_property
    def _pred(self) -> dict[str, _Neighbours]:
        with bulk_work():
            predecessors: dict[str, _Neighbours] = {name: {} for name in self._adj}
        for name, successors in self._adj.items():
            for successor in successors:
                predecessors[successor][name] = _NO_DATA
        return predecessors


class Topology:
    """Which node waits for which. Each graph has one, as `graph.topology`, built when it is first needed.

    `structure` is a frozen `nx.DiGraph` of node names, with an edge from each node to every node that it waits for,
    by data or by control, in the order of its inputs. An input that names no node has no edge.

        needed = graph.topology.ancestors(["probabilities"])
        for node in graph.topology.order: ...
    """

    def __init__(self, nodes: Mapping[str, Node], back_edges: Collection[tuple[str, str]]) -> None:
        self._nodes = nodes
        self._back_edges = frozenset(back_edges)
        self.structure = _LeanDiGraph.of(
            {name: {source: _NO_DATA for source in node.sources() if source in nodes} for name, node in nodes.items()}
        )

    def sources(self, name: str) -> list[str]:
        """The nodes that this one waits for, each once."""
        return list(self.structure.successors(name))

    def users(self, name: str) -> list[str]:
        """The nodes that wait for this one, each once, in the order of the file."""
        return list(self.structure.predecessors(name))

    def user_count(self, name: str) -> int:
        """How many `users` a node has."""
        return len(self.structure.pred[name])

    def sinks(self) -> list[str]:
        """The nodes that nothing waits for."""
        awaited = set(chain.from_iterable(sources for _, sources in self.structure.adjacency()))
        return [name for name in self.structure if name not in awaited]

    @cached_property
    def order(self) -> Sequence[Node]:
        """Every node after those that it waits for, a loop's back edges aside, and otherwise as in the file.

        An illegal cycle is cut somewhere; see `cycle`.
        """
        return [self._nodes[name] for name in nx.dfs_postorder_nodes(self._without_back_edges)]

    @cached_property
    def positions(self) -> Mapping[str, int]:
        """Each node's place in `order`."""
        return {node.name: position for position, node in enumerate(self.order)}

    @cached_property
    def cycle(self) -> list[str]:
        """The nodes of a cycle that no back edge closes, in the direction of the data; empty if there is none."""
        forward, positions = self._without_back_edges, self.positions
        for name, sources in forward.adjacency():
            for source in sources:
                if positions[source] >= positions[name]:
                    names = [name, *nx.shortest_path(forward, source, name)[:-1]][::-1]
                    first = names.index(min(names))
                    return names[first:] + names[:first]
        return []

    @cached_property
    def _without_back_edges(self) -> DiGraph:
        if not self._back_edges:
            return self.structure
        forward = {name: dict.fromkeys(sources, _NO_DATA) for name, sources in self.structure.adjacency()}
        for name, source in self._back_edges:
            del forward[name][source]
        return _LeanDiGraph.of(forward)

    def ancestors(self, roots: Iterable[str], through: Through | None = None) -> set[str]:
        """These nodes and all that they wait for, directly or not."""
        return set(self.upstream(roots, through))

    def descendants(self, roots: Iterable[str], through: Through | None = None) -> set[str]:
        """These nodes and all that wait for them, directly or not."""
        return set(self._breadth_first(roots, self.structure.predecessors, through))

    def upstream(self, roots: Iterable[str], through: Through | None = None) -> Iterator[str]:
        """As `ancestors`, but one by one, with the nearest to each root first."""
        return self._breadth_first(roots, self.structure.successors, through)

    def _breadth_first(
        self, roots: Iterable[str], neighbours: Callable[[str], Iterator[str]], through: Through | None
    ) -> Iterator[str]:
        seen: set[str] = set()

        def onward(name: str) -> Iterator[str]:
            unseen = filterfalse(seen.__contains__, neighbours(name))
            return unseen if through is None else filter(through(name).__contains__, unseen)

        for root in roots:
            if root in seen:
                continue
            seen.add(root)
            yield root
            for _, name in nx.generic_bfs_edges(self.structure, root, onward):
                seen.add(name)
                yield name

    def in_running_order(self, roots: Iterable[str], through: Through) -> Iterator[str]:
        """As `ancestors`, but one by one, each after those that it waits for."""
        done: set[str] = set()
        allowed = cache(through)
        part = nx.subgraph_view(self.structure, filter_edge=lambda name, to: to not in done and to in allowed(name))
        # Without a depth limit, networkx would count the view's nodes anew for each root.
        for root in roots:
            if root in done:
                continue
            for name in nx.dfs_postorder_nodes(part, root, depth_limit=len(self._nodes)):
                done.add(name)
                yield name
