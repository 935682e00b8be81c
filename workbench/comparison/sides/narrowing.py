"""Cuts a runtime's fault down to few nodes. No tensor between them is exposed, so the runtime may still fuse them."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.comparison.draws import Draws
from workbench.comparison.flow import Computed, Flow
from workbench.comparison.measuring import is_array
from workbench.comparison.reproduction import Reproduction
from workbench.comparison.sides.judging import is_off
from workbench.comparison.sides.pieces import Piece
from workbench.comparison.sides.runtimes import RunBy
from workbench.comparison.steadiness import nudged
from workbench.comparison.watching import Runs
from workbench.errors import WorkbenchError
from workbench.execution.program import describe
from workbench.graph import node_name
from workbench.graph.path import NodePath
from workbench.ops import Value
from workbench.runtime.trials import Rerunner

_MOST_DROPS_TRIED = 24


class Fault(NamedTuple):
    """The tensors that some nodes compute, the last of which the runtime gets wrong."""

    tensors: list[Computed]
    reproduction: Reproduction


class Narrowing:
    """`theirs` has the runtime's values of some tensors. A piece is fed those, and else our own."""

    def __init__(
        self, flow: Flow, feeds: Mapping[str, Any], runtime: RunBy, theirs: Mapping[Computed, Value], tolerance: float
    ) -> None:
        self._graph = graph = flow.graph
        self._runtime = runtime
        self._tolerance = tolerance
        self._tensors = [each for each in flow.tensors if each.sketch and not each.path.calls and not each.is_in_loop]
        fed = {node_name(graph.tensor(name)) for name in feeds}
        self._computed = set(graph.topology.descendants(list(fed))) - fed
        self._places = {node.name: place for place, node in enumerate(graph.topology.order)}
        taken = {tensor for name in self._computed for tensor in graph.nodes[name].inputs}
        wanted = [tensor for tensor in taken if node_name(tensor) in self._computed or node_name(tensor) in fed]
        looped = {each.path for each in flow.tensors if each.is_in_loop}
        _, kept = Runs(flow.runner, feeds, Draws()).run_keeping(NodePath((), tensor) for tensor in wanted)
        kept |= {each.path: value for each, value in theirs.items() if describe(value) == each.type}
        self._values = {path.name: value for path, value in kept.items() if is_array(value) and path not in looped}

    def fault(self, last: Computed, exposed: Collection[Computed]) -> Fault | None:
        """The fewest nodes that still give a wrong result, of those between `exposed` tensors and the last."""
        ends = {each.path.name for each in exposed}
        nodes = self._behind(last, lambda tensor: tensor not in ends)
        found = self._tried(last, nodes)
        if found is None:
            return None
        found = self._ended_early(found, nodes)
        last = found.tensors[-1]
        nodes = list(found.reproduction.nodes)

        def lacks_too_much(count: int) -> bool:
            return self._tried(last, nodes[count:]) is None

        count = bisect.bisect_left(range(1, len(nodes)), True, key=lacks_too_much)
        found = (self._tried(last, nodes[count:]) if count else None) or found
        for name in found.reproduction.nodes[:-1][:_MOST_DROPS_TRIED]:
            if name in found.reproduction.nodes:
                found = self._tried(last, [each for each in found.reproduction.nodes if each != name]) or found
        return found

    def _ended_early(self, found: Fault, nodes: Collection[str]) -> Fault:
        """Halving may miss a fault in a side branch, so it goes on while a direct source of the last is wrong."""
        while len(found.tensors) > 1:
            earlier = found.tensors[:-1]
            place = bisect.bisect_left(earlier, True, key=lambda each: self._tried(each, nodes) is not None)
            sources = [each for each in earlier if each in found.tensors[-1].sources]
            tried = (self._tried(each, nodes) for each in (*earlier[place : place + 1], *sources))
            shorter = next(filter(None, tried), None)
            if shorter is None:
                break
            found = shorter
        return found

    def _behind(self, last: Computed, is_inside: Callable[[str], bool]) -> list[str]:
        """The nodes that a piece needs, in running order. What cannot be fed is computed in it."""

        def sources(name: str) -> list[str]:
            inside = (each for each in self._graph.nodes[name].inputs if is_inside(each) or each not in self._values)
            return [source for source in map(node_name, inside) if source in self._computed]

        return sorted(self._graph.topology.ancestors([last.node], sources), key=self._places.__getitem__)

    def _tried(self, last: Computed, allowed: Collection[str]) -> Fault | None:
        """The fault, if it shows in a piece of these nodes."""
        within = set(allowed)
        nodes = self._behind(last, lambda tensor: node_name(tensor) in within)
        within = set(nodes)
        taken = dict.fromkeys(tensor for name in nodes for tensor in self._graph.nodes[name].inputs)
        feeds = {each: self._values[each] for each in taken if each in self._values and node_name(each) not in within}
        tensors = [*(each for each in self._tensors if each.node in within and each.number < last.number), last]
        try:
            return self._run(tensors, nodes, feeds)
        except WorkbenchError:  # not every part of a model is one that can be saved and run
            return None

    def _run(self, tensors: list[Computed], nodes: Sequence[str], feeds: Mapping[str, Value]) -> Fault | None:
        last = tensors[-1]
        piece = Piece(self._graph, [last.path.name], list(feeds))
        with piece.in_runtime(self._runtime) as run:
            (theirs,) = run(feeds)
        runner = Rerunner(piece.graph, piece.outputs)
        (ours,) = runner.run(feeds, None)

        def when_nudged() -> Value:
            return runner.run({name: nudged(value) for name, value in feeds.items()}, None)[0]

        if not is_off(tensors, ours, theirs, self._tolerance, when_nudged):
            return None
        name = next(iter(piece.graph.outputs))
        reproduction = Reproduction(
            graph=piece.graph,
            nodes=tuple(nodes),
            feeds={piece.names[tensor]: np.array(feeds[tensor]) for tensor in piece.fed},
            expected={name: ours},
            got={name: theirs},
            runtime=self._runtime.name,
            versions=self._runtime.versions,
        )
        return Fault(tensors, reproduction)
