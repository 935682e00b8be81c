"""Decides which tensors are constant, and computes them. The refiner, `evaluate_constant` and folding all use it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from workbench.analysis.constants.budget import Budget, OverBudget
from workbench.analysis.constants.obstacles import Blocked, Obstacle
from workbench.construct.body import reachable_bodies
from workbench.construct.calls import call_mismatch
from workbench.errors import WorkbenchError
from workbench.graph import Array, Graph, Node, node_name
from workbench.graph.arrays import read_only, stored_bytes
from workbench.ops import Binder, BrokenOp, Fact, Op, Role, UnknownOp, Value, dialect_of
from workbench.ops.values import DEAD

CACHE_LIMIT = 1024

_BY_ROLE = {
    Role.INPUT: Obstacle.INPUT,
    Role.DEFAULT: Obstacle.DEFAULT,
    Role.ARGUMENT: Obstacle.ARGUMENT,
    Role.ENTER: Obstacle.ENTER,
    Role.EXIT: Obstacle.EXIT,
    Role.NEXT: Obstacle.NEXT,
    Role.CONDITION: Obstacle.CONDITION,
}


class Evaluation(NamedTuple):
    """The values that could be computed, and what it took: the nodes run, and the tensors that needed no run."""

    values: dict[str, Value]
    nodes: list[Node]
    from_shapes: list[str]
    from_cache: list[str]


class Evaluator:
    """The constant evaluator: says whether a tensor is the same in every run, and if so computes it.

    It walks the graph's topology back from the tensor, stops wherever the refiner's `facts` or its own cache have the
    answer, and runs the kernels of what lies between, within a budget. It remembers why each node is not constant.

        evaluator = Evaluator(graph, shapes.facts)
        evaluator.value("flatten/Prod:0")           # an array, or None
        evaluator.path_to_blocker("conv1/Relu")     # (["image", ..., "conv1/Relu"], Blocked(Obstacle.INPUT))

    `facts` may still be growing, as long as it covers everything upstream of what is asked.
    """

    def __init__(
        self, graph: Graph, facts: Mapping[str, Fact], fed: Collection[str] = (), cache_limit: int = CACHE_LIMIT
    ) -> None:
        self.graph = graph
        self.facts = facts
        self.cache_limit = cache_limit
        self.status: dict[str, Blocked | None] = {node_name(tensor): Blocked(Obstacle.FED) for tensor in fed}
        """Of each node looked at so far: why it is not constant, or None if it is."""
        self.cache: dict[str, Array] = {}
        self._ops = Binder.of(graph).ops(graph)
        self._budget = Budget(graph.context)
        self._pure_calls: dict[tuple[object, ...], bool] = {}

    def value(self, tensor: str) -> Array | None:
        """The tensor's value; None if it is not constant, or cannot be computed."""
        if tensor in self.cache:
            return self.cache[tensor]
        if not self.is_constant(node_name(tensor)) and not self.is_answered_by_shapes(tensor):
            return None
        value = self.evaluate([tensor]).values.get(tensor)
        return value if isinstance(value, np.ndarray) else None

    def is_answered_by_shapes(self, tensor: str) -> bool:
        """Whether the refiner knows the value although not all that it is computed from is constant."""
        fact = self.facts.get(tensor)
        if fact is None or fact.known is None:
            return False
        node = self.graph.nodes[node_name(tensor)]
        op = self._ops[node.name]
        if op.role is not None and op.role is not Role.CALL:
            return op.role in (Role.ARGUMENT, Role.INPUT, Role.DEFAULT)  # it was passed a value, or pinned to one
        if op.reads_shapes:
            return True
        return not all(self.facts[t].constant for t in node.inputs) and not self._own_obstacle(node, op)

    def is_constant(self, name: str) -> bool:
        """Walks back from a node until its status is known. No node is ever decided twice."""
        if name not in self.status:
            for reached in self.graph.topology.in_running_order([name], self._undecided_sources):
                self.status[reached] = self._verdict(self.graph.nodes[reached])
        return self.status[name] is None

    def constants(self) -> set[str]:
        """All the nodes that are constant."""
        status = self.status
        for node in self.graph.topology.order:
            if node.name not in status:
                status[node.name] = self._verdict(node)
        return {name for name, blocked in status.items() if blocked is None}

    def _undecided_sources(self, name: str) -> Collection[str]:
        """The nodes whose status must be known before this one's can be."""
        node = self.graph.nodes[name]
        op = self._ops[node.name]
        if op.role is Role.CONSTANT or self._is_known_from_shapes(node, op) or self._own_obstacle(node, op):
            return ()
        return {source for source in node.data_sources() if source not in self.status}

    def _is_known_from_shapes(self, node: Node, op: Op) -> bool:
        if not self.is_answered_by_shapes(f"{node.name}:0"):
            return False
        return all(self.is_answered_by_shapes(f"{node.name}:{index}") for index in range(1, len(op.output_dtypes)))

    def _verdict(self, node: Node) -> Blocked | None:
        """A node's status, once those of its sources are known."""
        op = self._ops[node.name]
        if op.role is Role.CONSTANT or self._is_known_from_shapes(node, op):
            return None
        if blocked := self._own_obstacle(node, op):
            return blocked
        for tensor in node.inputs:
            source = node_name(tensor)
            if source not in self.status:
                return Blocked(Obstacle.MISSING_INPUT, tensor)
            if self.status[source] is not None and not self.is_answered_by_shapes(tensor):
                return Blocked(Obstacle.UPSTREAM, source)
        return None

    def _own_obstacle(self, node: Node, op: Op) -> Blocked | None:
        """What keeps a node from being constant whatever its inputs are."""
        if op.role is not None:
            if op.role in _BY_ROLE:
                return Blocked(_BY_ROLE[op.role])
            if op.role is Role.MERGE:
                return Blocked(Obstacle.MERGE, dialect_of(op.context).word_for(Role.MERGE))
            if op.role is Role.CALL:
                return self._obstacle_in_call(node, op)
        if isinstance(op, UnknownOp):
            return Blocked(Obstacle.UNKNOWN_OP, node.op)
        if isinstance(op, BrokenOp):
            return Blocked(Obstacle.MALFORMED, op.problem)
        if (op.stateful or op.needs_context) and not op.is_repeatable(*map(self._fact, node.inputs)):
            return Blocked(Obstacle.STATE, node.op)
        if not op.has_kernel:
            return Blocked(Obstacle.NO_KERNEL, node.op)
        if not node.inputs and node.ports is None:  # with ports, it has only left out its optional inputs
            return Blocked(Obstacle.SOURCE, dialect_of(op.context).word_for(Role.CONSTANT))
        return None

    def _fact(self, tensor: str) -> Fact:
        return self.facts.get(tensor) or Fact(None, None)

    def _obstacle_in_call(self, node: Node, op: Op) -> Blocked | None:
        if not self.is_pure_call(node):
            return Blocked(Obstacle.STATEFUL_CALL)
        mismatch = call_mismatch(op)
        return Blocked(Obstacle.MALFORMED, mismatch) if mismatch else None

    def is_pure_call(self, node: Node) -> bool:
        """Whether nothing that the node may call has state, whatever the node's own op claims."""
        key = tuple(self._ops[node.name].functions)
        if key not in self._pure_calls:
            try:
                bodies = reachable_bodies(self.graph.with_nodes([node])).values()
                ops = [Binder.of(body.graph)(body.graph.nodes[name]) for body in bodies for name in body.effects]
                self._pure_calls[key] = bool(bodies) and not any(op.stateful and op.role is not Role.CALL for op in ops)
            except WorkbenchError:
                self._pure_calls[key] = False
        return self._pure_calls[key]

    def path_to_blocker(self, name: str) -> tuple[list[str], Blocked]:
        """For a node that is not constant: the nodes from the one that blocks it to itself, and that one's reason."""
        path = [name]
        while True:
            blocked = self.status[path[-1]]
            assert blocked is not None
            if blocked.kind is not Obstacle.UPSTREAM:
                return path[::-1], blocked
            path.append(blocked.subject)

    def evaluate(self, tensors: Iterable[str]) -> Evaluation:
        """Computes constant tensors together. A node that fails becomes blocked, as does what depends on it."""
        self.graph.check_mapped_files()
        wanted = list(tensors)
        result = self.plan(wanted)
        values, uses = result.values, Counter(wanted)
        uses.update([tensor for node in result.nodes for tensor in node.inputs])
        with np.errstate(all="ignore"):
            for node in result.nodes:
                self._run(node, values)
                for tensor in node.inputs:
                    uses[tensor] -= 1
                    if not uses[tensor]:
                        values.pop(tensor, None)
        return result

    def plan(self, tensors: list[str]) -> Evaluation:
        """The smallest subgraph that decides these tensors, in order, with the values at which the walk stopped."""
        result = Evaluation({}, [], [], [])

        def sources_to_run(needed: Iterable[str]) -> list[str]:
            return [node_name(tensor) for tensor in needed if not self._take_if_known(tensor, result)]

        nodes = self.graph.nodes
        order = self.graph.topology.in_running_order(
            sources_to_run(tensors), lambda name: set(sources_to_run(nodes[name].inputs))
        )
        result.nodes.extend(nodes[name] for name in order)
        return result

    def _take_if_known(self, tensor: str, result: Evaluation) -> bool:
        """Puts a tensor's value into the result, if the shapes or the cache have it."""
        if tensor in result.values:
            return True
        if self.is_answered_by_shapes(tensor):
            result.values[tensor] = self.facts[tensor].known
            result.from_shapes.append(tensor)
        elif tensor in self.cache:
            result.values[tensor] = self.cache[tensor]
            result.from_cache.append(tensor)
        return tensor in result.values

    def _run(self, node: Node, values: dict[str, Value]) -> None:
        op = self._ops[node.name]
        if op.role is Role.CONSTANT:
            values[f"{node.name}:0"] = value = op.run()
            self._budget.allow_for(value)
            return
        tensors = [f"{node.name}:{index}" for index in range(len(op.output_dtypes))]
        for tensor in node.inputs:
            if tensor not in values and self.status.get(node_name(tensor)) is not None:
                self.status[node.name] = Blocked(Obstacle.UPSTREAM, node_name(tensor))
                return
            if values.get(tensor, DEAD) is DEAD:
                self.status[node.name] = Blocked(Obstacle.DEAD_INPUT, tensor)
                return
        sizes = [self.facts[tensor].nbytes if tensor in self.facts else None for tensor in tensors]
        try:
            inputs = [values[tensor] for tensor in node.inputs]
            self._check_dtypes(node, op)
            results = self._budget.run(op, inputs, None if None in sizes else sum(filter(None, sizes)))
        except Exception as error:  # whatever a kernel raises, the answer is "not evaluated"
            cause = " ".join(str(error.__cause__ if isinstance(error.__cause__, OverBudget) else error).split())
            self.status[node.name] = Blocked(Obstacle.FAILED, cause.rstrip(".") or type(error).__name__)
            return
        for tensor, value in zip(tensors, results, strict=False):
            if isinstance(value, np.ndarray | np.generic):
                value = np.asarray(value)
                value = read_only(value) if value.flags.writeable else value
                if self._fits_the_cache(value):
                    self.cache[tensor] = value
            values[tensor] = value

    def _fits_the_cache(self, value: Array) -> bool:
        if value.nbytes > self.cache_limit:
            return False
        return value.dtype != object or stored_bytes(value) <= self.cache_limit

    def _check_dtypes(self, node: Node, op: Op) -> None:
        for tensor, wanted in zip(node.inputs, op.input_dtypes, strict=False):
            given = self.facts[tensor].dtype if tensor in self.facts else None
            if given is not wanted and given and wanted:
                raise ValueError(f"it takes {wanted}, but {tensor} is {given}")
