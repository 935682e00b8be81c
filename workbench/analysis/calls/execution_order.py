"""The nodes that run for a graph's outputs, in order and through every call: in which case each runs, and how often."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from workbench.analysis.calls.conditions import SizeTest, size_test
from workbench.analysis.calls.sites import CallSite, SiteTensor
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


class Branch(NamedTuple):
    """One of the `count` ways that a run may take at a branch, or at a loop that may be skipped."""

    choice: Hashable
    """The same for all the ways that exclude each other."""
    way: int
    ways: int


PathCondition: TypeAlias = tuple[Branch, ...]
"""The branches that lead to a node, outermost first. Those that the facts decide are left out."""


class NodeInstance(NamedTuple):
    """A node at its site."""

    site: CallSite
    node: Node
    op: Op
    condition: PathCondition
    times: Size

    @property
    def path(self) -> str:
        return self.site.path_of(self.node.name)

    @property
    def inputs(self) -> list[Fact]:
        return [self.site.refiner.fact(tensor) for tensor in self.node.inputs]

    def input(self, position: int) -> Fact:
        """One of the `inputs`, at the same cost however many there are."""
        return self.site.refiner.fact(self.node.inputs[position])

    @property
    def outputs(self) -> list[Fact]:
        return [self.site.refiner.fact(f"{self.node.name}:{index}") for index in range(len(self.op.output_dtypes))]


class ExecutionOrder:
    """Lists the `instances` of one run of the likely outputs. A body's nodes come before the node that calls it.

    A branch that is never taken is left out, and so is what a saver or an optimizer alone needs.
    """

    def __init__(self, refiner: Refiner) -> None:
        self.top = CallSite(refiner)
        ends = ranked_ends(refiner.graph)
        self.outputs = [ends.outputs[name] for name in ends.likely or ends.outputs]
        self.instances: list[NodeInstance] = []
        self.unfollowed: list[NodeInstance] = []
        """The calls whose bodies are missing from the `instances`."""
        self.dead: list[tuple[CallSite, Node]] = []
        """The nodes behind a switch that never goes their way."""
        self.skippable_loops: set[Branch] = set()
        """The branches that lead into a loop's body."""
        self.open_loops: dict[str, tuple[str, str]] = {}
        """The symbol for the trips of each loop that the sizes do not decide, with the loop's path and op."""
        self.descriptions: dict[Branch, str] = {}
        """A clause that says when each branch is taken."""
        self.size_tests: dict[Branch, SizeTest | None] = {}
        """For the branches that the sizes decide, how they do."""
        self._room = MOST_NODES_IN_CALLS
        self._needed: dict[Refiner, list[Node]] = {}
        fed = set(map(node_name, [*ends.inputs.values(), *refiner.given]))
        fed -= {name for name in fed if refiner.graph.is_input(name) and f"{name}:0" not in refiner.given}
        with bulk_work(), np.errstate(all="ignore"):
            self._walk(self.top, _needed_nodes(refiner, map(node_name, self.outputs), fed), (), 1, fed)

    def _walk(
        self, site: CallSite, nodes: Sequence[Node], condition: PathCondition, times: Size, fed: Iterable[str] = ()
    ) -> None:
        flow, skipped = _Dataflow(self, site), {name for name in fed if not site.graph.is_input(name)}
        for node in nodes:
            op = site.refiner.bind(node)
            own_condition = flow.condition_for(node, op)
            if own_condition is None:
                self.dead.append((site, node))
            if own_condition is None or node.name in skipped:
                continue
            instance = NodeInstance(site, node, op, condition + own_condition, flow.times(node, times))
            if isinstance(op, CallerOp):
                self._enter(instance, op)
            self.instances.append(instance)

    def _enter(self, instance: NodeInstance, op: CallerOp) -> None:
        for function, condition, times in self._callees(instance, op):
            inner = instance.site.inside(instance.node, function)
            if inner is None or inner.call is None or self._room < 0:
                self.unfollowed.append(instance)
                continue
            if inner.refiner not in self._needed:
                body = inner.call.body
                self._needed[inner.refiner] = _needed_nodes(inner.refiner, [*body.returns, *body.effects], set())
            self._room -= len(self._needed[inner.refiner])
            self._walk(inner, self._needed[inner.refiner], condition, times)

    def _callees(self, instance: NodeInstance, op: CallerOp) -> Iterator[tuple[FunctionRef, PathCondition, Size]]:
        """The functions that a node may run, each with its path condition and how often."""
        subject = f"the {instance.node.op} {instance.path!r}"
        if isinstance(op, BranchOp):
            selector = SiteTensor(instance.site, instance.node.inputs[0])
            if selector.value is not None and instance.node.name not in instance.site.refiner.problems:
                yield op.choose(selector.value), instance.condition, instance.times
                return
            for way, function in enumerate(op.choices):
                branch = Branch(instance.path, way, len(op.choices))
                self.descriptions[branch] = f"{subject} takes its branch {op.label_of(function)!r}"
                if selector.fact.dtype == "bool" and len(set(op.choices)) == 2:
                    self.size_tests[branch] = size_test(selector, op.choose(np.array(True)) == function)
                yield function, (*instance.condition, branch), instance.times
        elif isinstance(op, LoopOp):
            trips, into_body = self.loop(
                trips_of_call(instance.site, instance.node, op), instance.path, instance.node.op
            )
            for function in op.functions:
                if function != op.repeated:
                    yield function, instance.condition, instance.times * (trips + 1)
                elif trips != 0:
                    yield function, instance.condition + into_body, instance.times * trips
        else:
            yield from ((function, instance.condition, instance.times) for function in op.functions)

    def loop(self, trips: Size, path: str, kind: str) -> tuple[Size, PathCondition]:
        """A loop's trips, with a symbol if they are not known, and the branch into its body if that may be skipped."""
        if trips is UNKNOWN:
            symbol = f"?trips{len(self.open_loops) + 1}"
            self.open_loops[symbol] = path, kind
            trips = Dim.symbol(symbol)
        elif at_least(for_positive_sizes(trips), 1):
            return trips, ()
        branch = Branch(path, 1, 2)
        self.skippable_loops.add(branch)
        self.descriptions[branch] = f"the loop {path!r} runs at all"
        return trips, (branch,)


def _needed_nodes(refiner: Refiner, roots: Iterable[str], fed: set[str]) -> list[Node]:
    nodes = refiner.graph.nodes
    needed = refiner.graph.topology.ancestors(filter(nodes.__contains__, roots), lambda n: () if n in fed else nodes)
    return [node for node in refiner.order if node.name in needed]


class _Dataflow:
    """The branches and loops of one site that are made of switches and merges. None stands for a dead end."""

    def __init__(self, execution_order: ExecutionOrder, site: CallSite) -> None:
        self._execution_order = execution_order
        self._site = site
        self._conditions: dict[str, PathCondition | None] = {}  # only those that are not empty
        self._ports: dict[str, list[PathCondition | None]] = {}
        self._loops: dict[tuple[str, ...], tuple[Size, PathCondition]] = {}
        if has_loops(site.graph):
            for node in site.refiner.order:
                if site.refiner.bind(node).role is Role.CONDITION and node.inputs:
                    self._loops[frame_of(site.graph, node.name)] = self._loop(node)

    def _loop(self, node: Node) -> tuple[Size, PathCondition]:
        trips = trips_of_frame(SiteTensor(self._site, node.inputs[0]))
        return self._execution_order.loop(trips, self._site.path_of(node.name), node.op)

    def times(self, node: Node, outer: Size) -> Size:
        """How often a node runs, if its site runs `outer` times."""
        frame = loops_around(self._site.graph)[node.name] if self._loops else ()
        for depth in range(1, len(frame) + 1):
            outer = outer * self._loops.get(frame[:depth], (UNKNOWN,))[0]
        return outer

    def condition_for(self, node: Node, op: Op) -> PathCondition | None:
        """The branches within this site that lead to a node. Nodes must be asked for in running order."""
        condition = self._joined(node, op) if self._ports and op.role is not Role.TRIGGER else ()
        if condition != ():
            self._conditions[node.name] = condition
        if isinstance(op, SwitchOp) and condition is not None and len(node.inputs) == 2:
            self._ports[node.name] = [
                None if more is None else _union([condition, more]) for more in self._ways(node, op)
            ]
        return condition

    def _joined(self, node: Node, op: Op) -> PathCondition | None:
        if op.role is Role.MERGE:
            inputs = [SiteTensor(self._site, tensor) for tensor in node.inputs]
            arriving = [self._condition_of(x.tensor) for x in inputs if x.op is None or x.op.role is not Role.NEXT]
            live = [condition for condition in arriving if condition is not None]
            return (
                tuple(branch for branch in live[0] if all(branch in condition for condition in live)) if live else None
            )
        conditions = [
            *map(self._condition_of, node.inputs),
            *(self._conditions.get(name, ()) for name in node.control_inputs),
        ]
        live = [condition for condition in conditions if condition is not None]
        return _union(live) if len(live) == len(conditions) else None

    def _condition_of(self, tensor: str) -> PathCondition | None:
        name, port = split_tensor(tensor)
        ports = self._ports.get(name, ())
        return ports[port] if port < len(ports) else self._conditions.get(name, ())

    def _ways(self, node: Node, op: SwitchOp) -> list[PathCondition | None]:
        """What each output of a switch adds to the path condition."""
        predicate, ports = SiteTensor(self._site, node.inputs[1]), range(len(op.output_dtypes))
        frame = frame_of(self._site.graph, node.name) if self._loops else ()
        if predicate.op is not None and predicate.op.role is Role.CONDITION and frame in self._loops:
            trips, into_body = self._loops[frame]
            return [(), None if trips == 0 else into_body]
        if predicate.value is not None and predicate.value.shape == ():
            return [() if port == op.port(predicate.value) else None for port in ports]
        source = predicate.source(within=self._site)
        name = source.site.path_of(source.tensor.removesuffix(":0"))
        branches = [Branch(source, port, len(ports)) for port in ports]
        for branch in branches:
            outcome = bool(branch.way) if predicate.fact.dtype == "bool" else branch.way
            self._execution_order.descriptions[branch] = f"{name!r} is {outcome}"
            self._execution_order.size_tests[branch] = size_test(predicate, bool(branch.way))
        return [(branch,) for branch in branches]


def _union(conditions: Sequence[PathCondition]) -> PathCondition:
    return tuple(dict.fromkeys(branch for condition in conditions for branch in condition))


def split_by_branch(
    items: Iterable[tuple[PathCondition, T]],
) -> tuple[list[T], list[list[list[tuple[PathCondition, T]]]]]:
    """The items that every run meets, and for each outermost choice the items along each of its ways."""
    everywhere = []
    choices: dict[Hashable, list[list[tuple[PathCondition, T]]]] = {}
    for condition, item in items:
        if condition:
            branch = condition[0]
            if branch.choice not in choices:
                choices[branch.choice] = [[] for _ in range(branch.ways)]
            choices[branch.choice][branch.way].append((condition[1:], item))
        else:
            everywhere.append(item)
    return everywhere, list(choices.values())


def unavoidable(failures: Iterable[tuple[PathCondition, T]]) -> list[T]:
    """The failures of which every run meets one: those on no branch, and those of a choice whose ways all fail."""
    found, choices = split_by_branch(failures)
    for ways in choices:
        along_each = [unavoidable(way) for way in ways]
        if all(along_each):
            found += [failure for along in along_each for failure in along]
    return found
