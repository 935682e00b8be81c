"""A graph's structure, held by networkx, and the walks that the analyses, passes and views take over it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import filterfalse
from typing import TYPE_CHECKING, Any, TypeAlias

import networkx as nx

from workbench.graph.node import Node

if TYPE_CHECKING:
    DiGraph: TypeAlias = nx.DiGraph[str]
else:
    DiGraph = nx.DiGraph

Through: TypeAlias = Callable[[str], Container[str]]
"""Given a node that a walk has reached, says to which of its neighbours the walk may go on."""

_NO_DATA: dict[str, Any] = {}


class _LeanDiGraph(DiGraph):
    """A DiGraph whose nodes and edges hold no data, and so need no dictionary each."""

    def node_attr_dict_factory(self) -> dict[str, Any]:
        return _NO_DATA

    def edge_attr_dict_factory(self) -> dict[str, Any]:
        return _NO_DATA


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
        self.structure: DiGraph = _LeanDiGraph()
        self.structure.add_nodes_from(nodes)
        self.structure.add_edges_from(
            [(name, source) for name, node in nodes.items() for source in node.sources() if source in nodes]
        )
        nx.freeze(self.structure)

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
        return [name for name, users in self.structure.in_degree() if not users]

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
        forward: DiGraph = _LeanDiGraph()
        forward.add_nodes_from(self.structure)
        forward.add_edges_from(edge for edge in self.structure.edges() if edge not in self._back_edges)
        return forward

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
