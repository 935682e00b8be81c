"""Decides which tensors are constant, and computes them. The refiner, `evaluate_constant` and folding all use it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from workbench.analysis.budget import Budget, OverBudget
from workbench.construct.body import reachable_bodies
from workbench.construct.calls import call_mismatch
from workbench.errors import WorkbenchError
from workbench.graph import Array, Graph, Node, node_name
from workbench.graph.arrays import read_only, stored_bytes
from workbench.ops import Binder, Fact, Op, Role, Value
from workbench.ops.registry import BrokenOp, UnknownOp
from workbench.ops.values import DEAD

CACHE_LIMIT = 1024
NOT_EVALUATED = "was not evaluated"

_ROLE_REASONS = {
    Role.INPUT: "is an input",
    Role.DEFAULT: "has a default, but may be fed another value",
    Role.ARGUMENT: "is an argument of the function",
    Role.MERGE: "is a Merge, whose value depends on the branch or the iteration",
    Role.ENTER: "enters a loop",
    Role.EXIT: "leaves a loop",
    Role.NEXT: "carries a value to the next iteration of a loop",
    Role.CONDITION: "steers a loop",
}


class Blocked(NamedTuple):
    """Why a node is not constant: for a `reason` of its own, or because the node `by` is not."""

    reason: str = ""
    by: str | None = None


class Evaluation(NamedTuple):
    """The values that could be computed, and what it took: the nodes run, and the tensors that needed no run."""

    values: dict[str, Value]
    nodes: list[Node]
    from_shapes: list[str]
    from_cache: list[str]


class Evaluator:
    """`facts` may still be growing, as long as it covers everything upstream of what is asked."""

    def __init__(
        self, graph: Graph, facts: Mapping[str, Fact], fed: Collection[str] = (), cache_limit: int = CACHE_LIMIT
    ) -> None:
        self.graph = graph
        self.facts = facts
        self.cache_limit = cache_limit
        self.status: dict[str, Blocked | None] = {node_name(tensor): Blocked("is fed") for tensor in fed}
        """Of each node looked at so far: why it is not constant, or None if it is."""
        self.cache: dict[str, Array] = {}
        self._bind = Binder.of(graph)
        self._budget = Budget(graph.context)
        self._pure_calls: dict[tuple[object, ...], bool] = {}

    def value(self, tensor: str) -> Array | None:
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
        op = self._bind(node)
        if op.role is not None and op.role is not Role.CALL:
            return op.role is Role.ARGUMENT
        if op.reads_shapes:
            return True
        return not all(self.facts[t].constant for t in node.inputs) and not self._own_reason(node, op)

    def is_constant(self, name: str) -> bool:
        """Walks back from a node until its status is known. No node is ever looked at twice."""
        status, stack, on_path = self.status, [name], set[str]()
        while stack:
            current = stack[-1]
            if current not in status:
                node = self.graph.nodes[current]
                verdict = self._verdict(node, on_path)
                if isinstance(verdict, list):
                    on_path.add(current)
                    stack += verdict
                    continue
                status[current] = verdict
                on_path.discard(current)
            stack.pop()
        return status[name] is None

    def _verdict(self, node: Node, on_path: set[str]) -> Blocked | list[str] | None:
        """A node's status, or else the nodes whose status it waits for."""
        op = self._bind(node)
        if op.role is Role.CONSTANT:
            return None
        if op.output_dtypes and all(
            self.is_answered_by_shapes(f"{node.name}:{i}") for i in range(len(op.output_dtypes))
        ):
            return None
        if reason := self._own_reason(node, op):
            return Blocked(reason)
        pending = []
        for tensor in node.inputs:
            source = node_name(tensor)
            if source in on_path or source == node.name or source not in self.graph.nodes:
                return Blocked(f"has an input that is missing or part of a cycle, {tensor}")
            if source not in self.status:
                pending.append(source)
            elif self.status[source] is not None and not self.is_answered_by_shapes(tensor):
                return Blocked(by=source)
        return pending or None

    def _own_reason(self, node: Node, op: Op) -> str:
        if op.role in _ROLE_REASONS:
            return _ROLE_REASONS[op.role]
        if isinstance(op, UnknownOp):
            return f"has the unknown op {node.op}"
        if isinstance(op, BrokenOp):
            return f"is malformed: {op.problem}"
        if op.role is Role.CALL:
            if not self.is_pure_call(node):
                return "calls a function that has state"
            mismatch = call_mismatch(op)
            return f"is malformed: {mismatch}" if mismatch else ""
        if op.stateful or op.needs_context:
            return f"has state: {node.op} may give another value in each run"
        if not op.has_kernel:
            return f"{NOT_EVALUATED}: there is no kernel for {node.op}"
        return "" if node.inputs else "is a source other than Const"

    def is_pure_call(self, node: Node) -> bool:
        """Whether nothing that the node may call has state, whatever the node's own op claims."""
        key = tuple(self._bind(node).functions)
        if key not in self._pure_calls:
            try:
                bodies = reachable_bodies(self.graph.with_nodes([node])).values()
                ops = [Binder.of(body.graph)(body.graph.nodes[name]) for body in bodies for name in body.effects]
                self._pure_calls[key] = bool(bodies) and not any(op.stateful and op.role is not Role.CALL for op in ops)
            except WorkbenchError:
                self._pure_calls[key] = False
        return self._pure_calls[key]

    def path_to_blocker(self, name: str) -> tuple[list[str], str]:
        """The nodes from the one that blocks this node to this node, and that first one's reason."""
        path = [name]
        while (blocked := self.status[path[-1]] or Blocked()).by is not None:
            path.append(blocked.by)
        return path[::-1], blocked.reason

    def evaluate(self, tensors: Iterable[str]) -> Evaluation:
        """Computes constant tensors together. A node that fails becomes blocked, as does what depends on it."""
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
        seen: set[str] = set()
        stack: list[str | Node] = [*reversed(tensors)]
        while stack:
            item = stack.pop()
            if not isinstance(item, str):
                result.nodes.append(item)
            elif item in result.values or (name := node_name(item)) in seen:
                continue
            elif self.is_answered_by_shapes(item):
                result.values[item] = self.facts[item].known
                result.from_shapes.append(item)
            elif item in self.cache:
                result.values[item] = self.cache[item]
                result.from_cache.append(item)
            else:
                seen.add(name)
                node = self.graph.nodes[name]
                stack += [node, *reversed(node.inputs)]
        return result

    def _run(self, node: Node, values: dict[str, Value]) -> None:
        op = self._bind(node)
        if op.role is Role.CONSTANT:
            values[f"{node.name}:0"] = value = op.run()
            self._budget.allow_for(value)
            return
        tensors = [f"{node.name}:{index}" for index in range(len(op.output_dtypes))]
        for tensor in node.inputs:
            if tensor not in values and self.status.get(node_name(tensor)) is not None:
                self.status[node.name] = Blocked(by=node_name(tensor))
                return
            if values.get(tensor, DEAD) is DEAD:
                self.status[node.name] = Blocked(f"takes {tensor}, which never has a value")
                return
        sizes = [self.facts[tensor].nbytes if tensor in self.facts else None for tensor in tensors]
        try:
            inputs = [values[tensor] for tensor in node.inputs]
            self._check_dtypes(node, op)
            results = self._budget.run(op, inputs, None if None in sizes else sum(filter(None, sizes)))
        except Exception as error:  # whatever a kernel raises, the answer is "not evaluated"
            cause = " ".join(str(error.__cause__ if isinstance(error.__cause__, OverBudget) else error).split())
            self.status[node.name] = Blocked(f"{NOT_EVALUATED}: {cause.rstrip('.') or type(error).__name__}")
            return
        for tensor, value in zip(tensors, results, strict=False):
            if isinstance(value, np.ndarray | np.generic):
                value = np.asarray(value)
                value = read_only(value) if value.flags.writeable else value
                if value.nbytes <= self.cache_limit and (
                    value.dtype != object or stored_bytes(value) <= self.cache_limit
                ):
                    self.cache[tensor] = value
            values[tensor] = value

    def _check_dtypes(self, node: Node, op: Op) -> None:
        for tensor, wanted in zip(node.inputs, op.input_dtypes, strict=False):
            given = self.facts[tensor].dtype if tensor in self.facts else None
            if given is not wanted and given and wanted:
                raise ValueError(f"it takes {wanted}, but {tensor} is {given}")
