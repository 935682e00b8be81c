"""Algebra that is exact for every input, NaN and infinity included. So there is no `x * 0`, and no sum is regrouped.

This is the engine, with the rules that any dialect can use. A dialect lists the rules for each of its ops.
A rule gets a node and gives what is to take its place, or None. `x + 0` turns -0.0 into 0.0; we let that go.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from workbench.construct.references import sharing_a_variable
from workbench.graph import Node, node_name
from workbench.graph.arrays import compact
from workbench.ops import Fact, Op
from workbench.ops.registry import Registry
from workbench.passes.dialect import rewrites_of
from workbench.passes.editor import Editor
from workbench.passes.guards import Guards
from workbench.passes.identities import bypass
from workbench.passes.quantized import is_in_quantized_group


class Same(NamedTuple):
    """The node's value is that of `tensor`. `skipped` lists the nodes in between."""

    tensor: str
    reason: str
    skipped: tuple[Node, ...] = ()


class Simpler(NamedTuple):
    """`node` does the same with less. It may take new `constants`, which come before it."""

    node: Node
    reason: str
    skipped: tuple[Node, ...] = ()
    constants: tuple[Node, ...] = ()


class Matcher:
    """What a rule can look at."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.facts = editor.facts
        self.guards = Guards(editor)
        self.sharing = sharing_a_variable(editor.graph)

    def op(self, node: Node) -> Op:
        return self.editor.bind(node)

    def fact(self, tensor: str) -> Fact:
        return self.facts.get(tensor) or Fact(None, None)

    def keeps_shape(self, node: Node, tensor: str) -> bool:
        dims = self.fact(tensor).dims
        return dims is not None and dims == self.fact(f"{node.name}:0").dims

    def is_all(self, tensor: str, number: int) -> bool:
        value = self.editor.constant(tensor)
        if value is None or value.dtype == object or not value.size or value.flat[0] != number:
            return False
        return bool((compact(value) == number).all())

    def ints(self, tensor: str) -> list[int] | None:
        value = self.editor.constant(tensor)
        return None if value is None or value.size > 64 else list(value.ravel().tolist())

    def producer(self, tensor: str, *classes: type[Op]) -> Node | None:
        """The node that makes a tensor, if its op is of exactly one of these classes and it reads no variable."""
        if type(self.editor.source_op(tensor)) not in classes:
            return None
        node = self.editor.source(tensor)
        return None if self.is_reference(node) else node

    def is_reference(self, node: Node) -> bool:
        return any((dtype := self.fact(tensor).dtype) is None or dtype.is_ref for tensor in node.inputs)


Rule = Callable[[Matcher, Node], Same | Simpler | None]


def rules_by_class(registry: Registry, table: Iterable[tuple[Rule, str]]) -> Mapping[type[Op], Sequence[Rule]]:
    """The rules for each op, from a table in which each rule has its ops' names, with spaces between them."""
    found: dict[type[Op], list[Rule]] = {}
    for rule, names in table:
        for cls in dict.fromkeys(registry.builtin[name] for name in names.split()):
            found.setdefault(cls, []).append(rule)
    return found


def simplify(editor: Editor) -> None:
    """Applies to each node the first of its op's rules that matches."""
    rules, matcher = rewrites_of(editor.context).algebra, Matcher(editor)
    for node, op in editor.sweep():
        if type(op) not in rules:
            continue
        for rule in rules[type(op)]:
            found = rule(matcher, node)
            if found is not None and not (isinstance(found, Same) and editor.needs_later_outputs(node)):
                if not (_loses_a_copy(matcher, node, found) or _changes_a_quantized_group(editor, node, found)):
                    _rewrite(matcher, node, op, found)
                break


def _loses_a_copy(matcher: Matcher, node: Node, found: Same | Simpler) -> bool:
    taken = {found.tensor} if isinstance(found, Same) else set(found.node.inputs) - set(node.inputs)
    return not matcher.sharing.isdisjoint(map(node_name, taken))


def _changes_a_quantized_group(editor: Editor, node: Node, found: Same | Simpler) -> bool:
    """A node of a group may go, or get plainer operands. It may not become another op, or be merged with one."""
    if isinstance(found, Same) or (found.node.op == node.op and not found.skipped):
        return False
    return any(is_in_quantized_group(editor, each) for each in (node, *found.skipped))


def _rewrite(matcher: Matcher, node: Node, op: Op, found: Same | Simpler) -> None:
    editor = matcher.editor
    if isinstance(found, Same):
        new, constants = (
            editor.dialect.identity_in_place_of(node, found.tensor, op.output_dtypes[0]),
            tuple[Node, ...](),
        )
    else:
        new, constants = found.node, found.constants
    passed = {f"{skipped.name}:0" for skipped in found.skipped}
    dropped = [t for old in (node, *found.skipped) for t in old.inputs if t not in new.inputs and t not in passed]
    waits = [*(name for old in (node, *found.skipped) for name in old.control_inputs), *_waits(matcher, dropped)]
    for constant in constants:
        editor.put(constant._replace(control_inputs=tuple(dict.fromkeys(waits))))
    new = new._replace(control_inputs=tuple(dict.fromkeys(waits)))
    editor.put(new)
    editor.commit("algebra", f"{node.name} {found.reason}", [*(skipped.name for skipped in found.skipped), node.name])
    if isinstance(found, Same) and node.name in editor.nodes:
        bypass(editor, new, editor.bind(new))


def _waits(matcher: Matcher, dropped: Iterable[str]) -> Iterable[str]:
    editor = matcher.editor
    for tensor in dropped:
        if editor.constant(tensor) is not None:
            yield from editor.source(tensor).control_inputs
        else:
            yield from matcher.guards.waits_for([tensor])


def neutral_element(number: int, positions: Sequence[int]) -> Rule:
    """The rule for an op of two operands that gives one of them if the other, at one of `positions`, is `number`."""

    def neutral_element(matcher: Matcher, node: Node) -> Same | None:
        for position in positions:
            constant, other = node.inputs[position], node.inputs[1 - position]
            is_scalar = matcher.fact(constant).dims == ()
            if matcher.is_all(constant, number) and (is_scalar or matcher.keeps_shape(node, other)):
                return Same(other, f"changes nothing: its other operand is all {number}")
        return None

    return neutral_element


def undone(matcher: Matcher, node: Node) -> Same | None:
    """The rule for an op that is its own inverse."""
    inner = matcher.producer(node.inputs[0], type(matcher.op(node)))
    return None if inner is None else Same(inner.inputs[0], f"undoes {inner.name}", (inner,))


def same_shape(matcher: Matcher, node: Node) -> Same | None:
    """The rule for an op that does nothing but give its first input another shape."""
    return Same(node.inputs[0], "leaves the shape as it is") if matcher.keeps_shape(node, node.inputs[0]) else None
