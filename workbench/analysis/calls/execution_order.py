"""The nodes that run for a graph's outputs, in order and through every call: in which case each runs, and how often."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from workbench.analysis.calls.conditions import SizeTest, size_test
from workbench.analysis.calls.sites import CallSite, Placed
from workbench.analysis.calls.trips import trips_of_call, trips_of_frame
from workbench.analysis.ends import ranked_ends
from workbench.analysis.shapes.refiner import MOST_NODES_IN_CALLS, Refiner
from workbench.construct.loops import frame_of, has_loops, loops_around
from workbench.graph import UNKNOWN, Dim, FunctionRef, Node, Size, node_name, split_tensor
from workbench.graph.bulk import bulk_work
from workbench.graph.dim import at_least, for_positive_sizes
from workbench.ops import Fact, Op, Role
from workbench.ops.roles import BranchOp, CallerOp, LoopOp, SwitchOp

T = TypeVar("T")


class Fork(NamedTuple):
    """One of the `count` ways that a run may take at a branch, or at a loop that may be skipped."""

    choice: Hashable
    """The same for all the ways that exclude each other."""
    way: int
    ways: int


Route: TypeAlias = tuple[Fork, ...]
"""The forks that lead to a node, outermost first. Those that the facts decide are left out."""


class Stop(NamedTuple):
    """A node at its site."""

    site: CallSite
    node: Node
    op: Op
    route: Route
    times: Size

    @property
    def path(self) -> str:
        return self.site.prefix + self.node.name

    @property
    def inputs(self) -> list[Fact]:
        return [self.site.refiner.fact(tensor) for tensor in self.node.inputs]

    @property
    def outputs(self) -> list[Fact]:
        return [self.site.refiner.fact(f"{self.node.name}:{index}") for index in range(len(self.op.output_dtypes))]


class Itinerary:
    """Lists the `stops` of one run of the likely outputs. A body's nodes come before the node that calls it.

    A branch that is never taken is left out, and so is what a saver or an optimizer alone needs.
    """

    def __init__(self, refiner: Refiner) -> None:
        self.top = CallSite(refiner)
        ends = ranked_ends(refiner.graph)
        self.outputs = [ends.outputs[name] for name in ends.likely or ends.outputs]
        self.stops: list[Stop] = []
        self.unfollowed: list[Stop] = []
        """The calls whose bodies are missing from the stops."""
        self.open_loops: dict[str, tuple[str, str]] = {}
        """The symbol for the trips of each loop that the sizes do not decide, with the loop's path and op."""
        self.descriptions: dict[Fork, str] = {}
        """A clause that says when each fork is taken."""
        self.size_tests: dict[Fork, SizeTest | None] = {}
        """For the forks that the sizes decide, how they do."""
        self._room = MOST_NODES_IN_CALLS
        self._needed: dict[Refiner, list[Node]] = {}
        fed = set(map(node_name, [*ends.inputs.values(), *refiner.given]))
        fed -= {name for name in fed if refiner.graph.is_input(name) and f"{name}:0" not in refiner.given}
        with bulk_work(), np.errstate(all="ignore"):
            self._walk(self.top, _needed_nodes(refiner, map(node_name, self.outputs), fed), (), 1, fed)

    def _walk(self, site: CallSite, nodes: Sequence[Node], route: Route, times: Size, fed: Iterable[str] = ()) -> None:
        flow, skipped = _Dataflow(self, site), {name for name in fed if not site.graph.is_input(name)}
        for node in nodes:
            op = site.refiner.bind(node)
            own_route = flow.route_to(node, op)
            if own_route is None or node.name in skipped:
                continue
            stop = Stop(site, node, op, route + own_route, flow.times(node, times))
            if isinstance(op, CallerOp):
                self._enter(stop, op)
            self.stops.append(stop)

    def _enter(self, stop: Stop, op: CallerOp) -> None:
        for function, route, times in self._callees(stop, op):
            inner = stop.site.inside(stop.node, function)
            if inner is None or inner.call is None or self._room < 0:
                self.unfollowed.append(stop)
                continue
            if inner.refiner not in self._needed:
                body = inner.call.body
                self._needed[inner.refiner] = _needed_nodes(inner.refiner, [*body.returns, *body.effects], set())
            self._room -= len(self._needed[inner.refiner])
            self._walk(inner, self._needed[inner.refiner], route, times)

    def _callees(self, stop: Stop, op: CallerOp) -> Iterator[tuple[FunctionRef, Route, Size]]:
        """The functions that a node may run, each with its route and how often."""
        subject = f"the {stop.node.op} {stop.path!r}"
        if isinstance(op, BranchOp):
            selector = Placed(stop.site, stop.node.inputs[0])
            if selector.value is not None and stop.node.name not in stop.site.refiner.problems:
                yield op.choose(selector.value), stop.route, stop.times
                return
            for way, function in enumerate(op.choices):
                fork = Fork(stop.path, way, len(op.choices))
                self.descriptions[fork] = f"{subject} takes its branch {op.label_of(function)!r}"
                if selector.fact.dtype == "bool" and len(set(op.choices)) == 2:
                    self.size_tests[fork] = size_test(selector, op.choose(np.array(True)) == function)
                yield function, (*stop.route, fork), stop.times
        elif isinstance(op, LoopOp):
            trips, into_body = self.loop(trips_of_call(stop.site, stop.node, op), stop.path, stop.node.op)
            for function in op.functions:
                if function != op.repeated:
                    yield function, stop.route, stop.times * (trips + 1)
                elif trips != 0:
                    yield function, stop.route + into_body, stop.times * trips
        else:
            yield from ((function, stop.route, stop.times) for function in op.functions)

    def loop(self, trips: Size, path: str, kind: str) -> tuple[Size, Route]:
        """A loop's trips, with a symbol if they are not known, and the fork into its body if that may be skipped."""
        if trips is UNKNOWN:
            symbol = f"?trips{len(self.open_loops) + 1}"
            self.open_loops[symbol] = path, kind
            trips = Dim.symbol(symbol)
        elif at_least(for_positive_sizes(trips), 1):
            return trips, ()
        fork = Fork(path, 1, 2)
        self.descriptions[fork] = f"the loop {path!r} runs at all"
        return trips, (fork,)


def _needed_nodes(refiner: Refiner, roots: Iterable[str], fed: set[str]) -> list[Node]:
    nodes = refiner.graph.nodes
    needed = refiner.graph.topology.ancestors(filter(nodes.__contains__, roots), lambda n: () if n in fed else nodes)
    return [node for node in refiner.order if node.name in needed]


class _Dataflow:
    """The branches and loops of one site that are made of switches and merges. A route of None is a dead end."""

    def __init__(self, itinerary: Itinerary, site: CallSite) -> None:
        self._itinerary = itinerary
        self._site = site
        self._routes: dict[str, Route | None] = {}  # only those that are not empty
        self._ports: dict[str, list[Route | None]] = {}
        self._loops: dict[tuple[str, ...], tuple[Size, Route]] = {}
        if has_loops(site.graph):
            for node in site.refiner.order:
                if site.refiner.bind(node).role is Role.CONDITION and node.inputs:
                    self._loops[frame_of(site.graph, node.name)] = self._loop(node)

    def _loop(self, node: Node) -> tuple[Size, Route]:
        trips = trips_of_frame(Placed(self._site, node.inputs[0]))
        return self._itinerary.loop(trips, self._site.prefix + node.name, node.op)

    def times(self, node: Node, outer: Size) -> Size:
        """How often a node runs, if its site runs `outer` times."""
        frame = loops_around(self._site.graph)[node.name] if self._loops else ()
        for depth in range(1, len(frame) + 1):
            outer = outer * self._loops.get(frame[:depth], (UNKNOWN,))[0]
        return outer

    def route_to(self, node: Node, op: Op) -> Route | None:
        """The forks within this site that lead to a node. Nodes must be asked for in running order."""
        route = self._joined(node, op) if self._ports and op.role is not Role.TRIGGER else ()
        if route != ():
            self._routes[node.name] = route
        if isinstance(op, SwitchOp) and route is not None and len(node.inputs) == 2:
            self._ports[node.name] = [None if more is None else _union([route, more]) for more in self._ways(node, op)]
        return route

    def _joined(self, node: Node, op: Op) -> Route | None:
        if op.role is Role.MERGE:
            inputs = [Placed(self._site, tensor) for tensor in node.inputs]
            arriving = [self._route_of(x.tensor) for x in inputs if x.op is None or x.op.role is not Role.NEXT]
            live = [route for route in arriving if route is not None]
            return tuple(fork for fork in live[0] if all(fork in route for route in live)) if live else None
        routes = [*map(self._route_of, node.inputs), *(self._routes.get(name, ()) for name in node.control_inputs)]
        live = [route for route in routes if route is not None]
        return _union(live) if len(live) == len(routes) else None

    def _route_of(self, tensor: str) -> Route | None:
        name, port = split_tensor(tensor)
        ports = self._ports.get(name, ())
        return ports[port] if port < len(ports) else self._routes.get(name, ())

    def _ways(self, node: Node, op: SwitchOp) -> list[Route | None]:
        """What each output of a switch adds to the route."""
        predicate, ports = Placed(self._site, node.inputs[1]), range(len(op.output_dtypes))
        frame = frame_of(self._site.graph, node.name) if self._loops else ()
        if predicate.op is not None and predicate.op.role is Role.CONDITION and frame in self._loops:
            trips, into_body = self._loops[frame]
            return [(), None if trips == 0 else into_body]
        if predicate.value is not None and predicate.value.shape == ():
            return [() if port == op.port(predicate.value) else None for port in ports]
        source = predicate.source(within=self._site)
        name = source.site.prefix + source.tensor.removesuffix(":0")
        forks = [Fork(source, port, len(ports)) for port in ports]
        for fork in forks:
            outcome = bool(fork.way) if predicate.fact.dtype == "bool" else fork.way
            self._itinerary.descriptions[fork] = f"{name!r} is {outcome}"
            self._itinerary.size_tests[fork] = size_test(predicate, bool(fork.way))
        return [(fork,) for fork in forks]


def _union(routes: Sequence[Route]) -> Route:
    return tuple(dict.fromkeys(fork for route in routes for fork in route))


def split_by_fork(items: Iterable[tuple[Route, T]]) -> tuple[list[T], list[list[list[tuple[Route, T]]]]]:
    """The items that every run meets, and for each outermost choice the items along each of its ways."""
    everywhere = []
    choices: dict[Hashable, list[list[tuple[Route, T]]]] = {}
    for route, item in items:
        if route:
            fork = route[0]
            if fork.choice not in choices:
                choices[fork.choice] = [[] for _ in range(fork.ways)]
            choices[fork.choice][fork.way].append((route[1:], item))
        else:
            everywhere.append(item)
    return everywhere, list(choices.values())
