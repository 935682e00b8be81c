"""A graph as the recognisers read it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

from workbench.analysis.shapes.inference import refine
from workbench.families.casts import Cast
from workbench.families.elementwise import Elementwise
from workbench.families.reshaping import Reshaping
from workbench.graph import Array, Graph, Node, node_name, split_tensor
from workbench.ops import Binder, Fact, Op, Role, dialect_of
from workbench.ops.roles import constant_value

REACH = 8
"""The most nodes in a row that are followed from any one place."""
_MOST_NEIGHBOURS = 24


class Reader:
    """Answers questions on a graph's tensors. `results` are the nodes that are wanted from outside the graph."""

    def __init__(self, graph: Graph, results: Collection[str], facts: Mapping[str, Fact] | None) -> None:
        self.graph = graph
        self._results = results
        self._given_facts = facts
        self._bind = Binder.of(graph)
        self._registry = dialect_of(graph.context).ops

    def node(self, tensor: str) -> Node:
        return self.graph.nodes[node_name(tensor)]

    def op(self, tensor: str) -> Any:
        """The op that makes a tensor; None unless it is the format's own, and obeys the laws of its family."""
        node = self.graph.nodes.get(node_name(tensor))
        if node is None:
            return None
        op = self._bind(node)
        return op if op.obeys_laws and self._registry.builtin_name(op) else None

    def is_from(self, tensor: str, *families: type[Op]) -> bool:
        return isinstance(self.op(tensor), families)

    def operands(self, tensor: str) -> list[Any]:
        """Those of the node that makes a tensor: each a tensor's name, an attribute's array, or None."""
        operands: list[Any] = self.op(tensor).operands(self.node(tensor).inputs)
        return operands

    def forwarded(self, tensor: str) -> str | None:
        """The tensor that this one merely hands on."""
        op = self.op(tensor)
        return self.node(tensor).inputs[split_tensor(tensor)[1]] if op is not None and op.forwards else None

    def origin(self, tensor: str) -> str:
        """The tensor itself, or the one that it is handed on from."""
        for _ in range(REACH):
            tensor = self.forwarded(tensor) or tensor
        return tensor

    def constant(self, operand: str | Array) -> Array | None:
        if not isinstance(operand, str):
            return operand
        op = self.op(self.origin(operand))
        return None if op is None else constant_value(op)

    def number(self, tensor: str) -> float | None:
        """The only element of a constant, which may have been cast to floats."""
        op = self.op(tensor)
        if isinstance(op, Cast) and op.output_dtypes[0] in ("float32", "float64"):
            tensor = self.node(tensor).inputs[0]
        value = self.constant(tensor)
        return float(value.item()) if value is not None and value.size == 1 and value.dtype.kind in "fiu" else None

    def is_weight(self, tensor: str) -> bool:
        """Whether a tensor is stored in the model: a constant, a variable or a default, perhaps unpacked."""
        for _ in range(REACH):
            node = self.graph.nodes.get(node_name(tensor))
            if node is None:
                return False
            op = self._bind(node)
            if op.role in (Role.CONSTANT, Role.DEFAULT) or op.reads_variable or op.stands_for_constant:
                return True
            if not node.inputs or not (op.unpacks or op.dequantizes or op.forwards or isinstance(op, Reshaping)):
                return False
            tensor = self.forwarded(tensor) or node.inputs[0]
        return False

    def rank(self, tensor: str) -> int | None:
        fact = self._facts.get(tensor)
        return None if fact is None else fact.rank

    @cached_property
    def _facts(self) -> Mapping[str, Fact]:
        return refine(self.graph).facts if self._given_facts is None else self._given_facts

    def users(self, tensor: str) -> list[str]:
        """The first result of each node that waits for this tensor's."""
        return [f"{name}:0" for name in self.graph.topology.users(node_name(tensor))]

    def before(self, tensor: str) -> Iterator[str]:
        """The tensor, and those near it from which it is computed element by element, nearest first."""
        found = [tensor]
        for each in found:  # which grows as it goes
            yield each
            if len(found) < _MOST_NEIGHBOURS and self._is_elementwise(each):
                found += [source for source in dict.fromkeys(self.node(each).inputs) if source not in found]

    def after(self, tensor: str) -> Iterator[str]:
        """The tensors near this one that are computed from it element by element, nearest first."""
        found = [tensor]
        for each in found:
            for user in self.users(each)[:_MOST_NEIGHBOURS]:
                if len(found) < _MOST_NEIGHBOURS and user not in found and self._is_elementwise(user):
                    found.append(user)
                    yield user

    def _is_elementwise(self, tensor: str) -> bool:
        op = self.op(tensor)
        return op is not None and (op.forwards or isinstance(op, Elementwise))

    def enclosed(self, names: Collection[str]) -> tuple[str, ...] | None:
        """These nodes in running order; None if any but the last is needed by another node, or from outside."""
        topology = self.graph.topology
        ordered = sorted(names, key=topology.positions.__getitem__)
        for name in ordered[:-1]:
            if name in self._results or any(user not in names for user in topology.users(name)):
                return None
        return tuple(ordered)
