"""What a rule of algebra can look at, and what it gives. It gets a node, and gives what is to take its place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from workbench.construct.references import sharing_a_variable
from workbench.graph import Node, node_name
from workbench.graph.arrays import compact
from workbench.ops import Fact, Op
from workbench.ops.operands import OperandOp
from workbench.passes.building import Operand, remade
from workbench.passes.editor import Editor
from workbench.passes.guards import Guards

Kind: TypeAlias = type[Op] | str
"""A family, or the name of one of the dialect's ops. An op that a user has replaced is of no kind,
and nor is one that computes with quantized numbers."""


class Same(NamedTuple):
    """The node's value is that of `tensor`. `skipped` lists the nodes in between."""

    tensor: str
    reason: str
    skipped: tuple[Node, ...] = ()


class Simpler(NamedTuple):
    """`node` does the same with less. It may take the results of new nodes, which come `before` it."""

    node: Node
    reason: str
    skipped: tuple[Node, ...] = ()
    before: tuple[Node, ...] = ()


class Matcher:
    """A graph as the rules see it."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.facts = editor.facts
        self.guards = Guards(editor)
        self.sharing = sharing_a_variable(editor.graph)
        self.rewritten: set[str] = set()
        """The nodes that a rule has replaced in this sweep."""
        self.settled: set[str] = set()
        """The nodes of chains for which a later node has found that nothing can be done."""
        self._takes_values: dict[Node, bool] = {}

    def op(self, node: Node) -> Any:
        """A node's op. The rule knows its class."""
        return self.editor.bind(node)

    def fact(self, tensor: str) -> Fact:
        """What is known of a tensor, with the value of a constant."""
        value = self.editor.constant(tensor)
        return self.facts.get(tensor) or Fact(None, None) if value is None else Fact.of(value)

    def result(self, node: Node) -> Fact:
        return self.fact(f"{node.name}:0")

    def operands(self, node: Node, count: int = 0) -> list[Any]:
        """At least `count` operands of a node: each a tensor's name, an attribute's array, or None if left out."""
        operands: list[Any] = self.op(node).operands(node.inputs)
        return operands + [None] * (count - len(operands))

    def operand_facts(self, node: Node, count: int) -> list[Any]:
        """A fact, or None where it is left out, for each of a node's first `count` operands."""
        facts = self.op(node).operands(list(map(self.fact, node.inputs)), Fact.of)
        return [*facts, *[None] * count][:count]

    def keeps_shape(self, node: Node, tensor: str) -> bool:
        dims = self.fact(tensor).dims
        return dims is not None and dims == self.result(node).dims

    def is_all(self, tensor: str, number: int) -> bool:
        value = self.editor.constant(tensor)
        if value is None or value.dtype == object or not value.size or value.flat[0] != number:
            return False
        return bool((compact(value) == number).all())

    def ints(self, tensor: str) -> list[int] | None:
        value = self.editor.constant(tensor)
        return None if value is None or value.size > 64 else list(value.ravel().tolist())

    def is_of(self, op: Op, *kinds: Kind) -> bool:
        for kind in kinds:
            if op.node.op == kind if isinstance(kind, str) else isinstance(op, kind):
                return op.obeys_laws and self.editor.dialect.ops.builtin_name(op) is not None
        return False

    def producer(self, tensor: str, *kinds: Kind) -> Node | None:
        """The node whose first output a tensor is, if it is of one of these kinds and can read no variable."""
        if not tensor.endswith(":0") or not self.is_of(self.editor.source_op(tensor), *kinds):
            return None
        node = self.editor.source(tensor)
        if node not in self._takes_values:  # a node of many inputs may have as many users
            dtypes = map(self.editor.dtype, node.inputs)
            self._takes_values[node] = not any(dtype is None or dtype.is_ref for dtype in dtypes)
        return node if self._takes_values[node] else None

    def sole_producer(self, tensor: str, *kinds: Kind) -> Node | None:
        """As `producer`, if nothing else needs that node."""
        return self.producer(tensor, *kinds) if self.editor.has_one_user(node_name(tensor)) else None

    def instead(
        self,
        node: Node,
        reason: str,
        skipped: Sequence[Node],
        op: type[OperandOp] | str,
        *operands: Operand,
        **attrs: Any,
    ) -> Simpler | None:
        """The outcome that puts a new node in place of `node`; None if the graph's format has no such node."""
        nodes = None if self.editor.needs_later_outputs(node) else remade(self.editor, node, op, operands, attrs)
        return None if nodes is None else Simpler(nodes[-1], reason, tuple(skipped), tuple(nodes[:-1]))

    def with_operands(self, node: Node, reason: str, skipped: Sequence[Node], *operands: Operand) -> Simpler | None:
        """The outcome that gives a node other operands."""
        nodes = remade(self.editor, node, node.op, operands, node.attrs)
        return None if nodes is None else Simpler(nodes[-1], reason, tuple(skipped), tuple(nodes[:-1]))


Rule: TypeAlias = Callable[[Matcher, Node], Same | Simpler | None]
Law: TypeAlias = tuple[Rule, Sequence[Kind]]
"""A rule, and the kinds of op for whose nodes it is asked."""
