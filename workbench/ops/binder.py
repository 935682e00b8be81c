"""Gives each node its op."""

from __future__ import annotations

from collections.abc import Mapping

from workbench.graph import Context, Graph, Node, Signature
from workbench.ops.base import Op
from workbench.ops.dialect import dialect_of
from workbench.ops.fact import SMALL
from workbench.ops.registry import revision
from workbench.ops.roles import ConstantOp


class UnknownOp(Op):
    """An op whose signature nobody gave. It may have any number of outputs, and it may have state."""


class BrokenOp(Op):
    """Stands for a node whose attributes or inputs its op refuses."""

    problem = ""


class Binder:
    """The one gate from a node to its `Op`: `Binder.of(graph)(node)`.

    Nodes that share their attributes share the op. It never raises: a faulty node gets a `BrokenOp`.
    """

    def __init__(self, context: Context) -> None:
        self.context = context
        self._revision = revision()
        self._registry = dialect_of(context).ops
        self._bound: dict[tuple[str, int, int, int], Op] = {}  # an Op holds its node, so no id is ever reused
        self._by_node: dict[Node, Op] = {}

    @staticmethod
    def of(graph: Graph) -> Binder:
        """The binder that all graphs with this graph's context share."""
        return Binder.of_context(graph.context)

    @staticmethod
    def of_context(context: Context) -> Binder:
        binder: Binder | None = context.memo.get(Binder)
        if binder is None or binder._revision != revision():
            binder = context.memo[Binder] = Binder(context)
        return binder

    def __call__(self, node: Node) -> Op:
        key = node.op, id(node.attrs), len(node.inputs), id(node.ports)
        bound = self._bound.get(key) or self._by_node.get(node)
        if bound is None:
            bound = self._bind(node)
            if bound.needs_context:
                self._by_node[node] = bound
            elif not (isinstance(bound, ConstantOp) and bound.run().size > SMALL):  # that would pin a weight
                self._bound[key] = bound
        return bound

    def ops(self, graph: Graph) -> Mapping[str, Op]:
        """The op of each node, by its name. The graph keeps them, so here a large constant too is bound only once."""
        return graph.derived(self._bind_all)

    def take_ops(self, graph: Graph, ops: Mapping[str, Op]) -> None:
        """For a new graph whose nodes this binder has bound already."""
        graph.take_derived(self._bind_all, ops)

    def _bind_all(self, graph: Graph) -> Mapping[str, Op]:
        return {name: self(node) for name, node in graph.nodes.items()}

    def _bind(self, node: Node) -> Op:
        cls, signature = self._registry.resolve(node, self.context)
        if cls is None:
            return UnknownOp(node, signature, self.context)
        try:
            bound = cls(node, signature, self.context)
            if len(bound.input_dtypes) != len(node.inputs) and self._counts_are_given(bound):
                raise ValueError(f"it has {len(node.inputs)} inputs, but {node.op} takes {len(bound.input_dtypes)}")
            return bound
        except Exception as error:  # attributes come from a file, so they can be wrong in any way
            return self._broken(node, signature, str(error))

    @staticmethod
    def _counts_are_given(bound: Op) -> bool:
        return all((arg.count_attr or arg.types_attr) in bound.attrs for arg in bound.signature.inputs if arg.is_list)

    def _broken(self, node: Node, signature: Signature, problem: str) -> Op:
        try:
            broken = BrokenOp(node, signature, self.context)
        except ValueError:
            broken = BrokenOp(node, Signature(node.op, stateful=signature.stateful), self.context)
        broken.problem = problem
        return broken
