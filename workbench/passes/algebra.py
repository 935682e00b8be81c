"""Algebra that is exact for every input, NaN and infinity included. So there is no `x * 0`, and no sum is regrouped.

A rule gets a node and gives what is to take its place, or None. `x + 0` turns -0.0 into 0.0; we let that go.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from workbench.construct.nodes import constant_node, identity_node
from workbench.construct.references import sharing_a_variable
from workbench.graph import Node, node_name
from workbench.graph.arrays import compact
from workbench.ops import Fact, Op
from workbench.passes.editor import Editor
from workbench.passes.guards import Guards
from workbench.passes.identities import bypass


class Same(NamedTuple):
    """The node's value is that of `tensor`. `skipped` lists the nodes in between."""

    tensor: str
    reason: str
    skipped: tuple[Node, ...] = ()


class Simpler(NamedTuple):
    node: Node
    reason: str
    skipped: tuple[Node, ...] = ()
    constants: tuple[Node, ...] = ()


class Scene:
    """What a rule can look at."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.facts = editor.facts
        self.guards = Guards(editor)
        self.sharing = sharing_a_variable(editor.graph)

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

    def producer(self, tensor: str, *ops: str) -> Node | None:
        if self.editor.nodes[node_name(tensor)].op not in ops:
            return None
        node = self.editor.source(tensor)
        return node if self.editor.bind(node).has_kernel and not self.is_reference(node) else None

    def is_reference(self, node: Node) -> bool:
        return any((dtype := self.fact(tensor).dtype) is None or dtype.is_ref for tensor in node.inputs)


Rule = Callable[[Scene, Node], Same | Simpler | None]
RULES: dict[str, list[Rule]] = {}


def rule(*ops: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        for name in ops:
            RULES.setdefault(name, []).append(function)
        return function

    return register


def simplify(editor: Editor) -> None:
    scene = Scene(editor)
    for node, op in editor.sweep():
        if node.op in RULES and op.has_kernel and len(op.output_dtypes) == 1:
            found = next(filter(None, (apply(scene, node) for apply in RULES[node.op])), None)
            if found is not None and not _loses_a_copy(scene, node, found):
                _rewrite(scene, node, op, found)


def _loses_a_copy(scene: Scene, node: Node, found: Same | Simpler) -> bool:
    taken = {found.tensor} if isinstance(found, Same) else set(found.node.inputs) - set(node.inputs)
    return not scene.sharing.isdisjoint(map(node_name, taken))


def _rewrite(scene: Scene, node: Node, op: Op, found: Same | Simpler) -> None:
    editor = scene.editor
    new = identity_node(node, found.tensor, op.output_dtypes[0]) if isinstance(found, Same) else found.node
    passed = {f"{skipped.name}:0" for skipped in found.skipped}
    dropped = [t for old in (node, *found.skipped) for t in old.inputs if t not in new.inputs and t not in passed]
    waits = [*(name for old in (node, *found.skipped) for name in old.control_inputs), *_waits(scene, dropped)]
    for constant in found.constants if isinstance(found, Simpler) else ():
        editor.put(constant._replace(control_inputs=tuple(dict.fromkeys(waits))))
    editor.put(new := new._replace(control_inputs=tuple(dict.fromkeys(waits))))
    editor.commit("algebra", f"{node.name} {found.reason}", [*(skipped.name for skipped in found.skipped), node.name])
    if isinstance(found, Same) and node.name in editor.nodes:
        bypass(editor, new, editor.bind(new))


def _waits(scene: Scene, dropped: Iterable[str]) -> Iterable[str]:
    editor = scene.editor
    for tensor in dropped:
        if editor.constant(tensor) is not None:
            yield from editor.source(tensor).control_inputs
        else:
            yield from scene.guards.waits_for([tensor])


_NEUTRAL = {  # for each op: the number, and the inputs that it may be
    **dict.fromkeys(("Add", "AddV2", "LogicalOr"), (0, (1, 0))),
    **dict.fromkeys(("Mul", "LogicalAnd"), (1, (1, 0))),
    **dict.fromkeys(("Sub", "BiasAdd"), (0, (1,))),
    **dict.fromkeys(("Div", "RealDiv", "Pow"), (1, (1,))),
}


@rule(*_NEUTRAL)
def neutral_element(scene: Scene, node: Node) -> Same | None:
    number, positions = _NEUTRAL[node.op]
    for position in positions:
        constant, other = node.inputs[position], node.inputs[1 - position]
        if scene.is_all(constant, number) and (scene.fact(constant).dims == () or scene.keeps_shape(node, other)):
            return Same(other, f"changes nothing: its other operand is all {number}")
    return None


@rule("Reshape", "Squeeze", "BroadcastTo", "EnsureShape", "Slice")
def same_shape(scene: Scene, node: Node) -> Same | None:
    if node.op == "EnsureShape" and scene.fact(node.inputs[0]).static is None:
        return None
    if node.op == "Slice" and not scene.is_all(node.inputs[1], 0):
        return None
    return Same(node.inputs[0], "leaves the shape as it is") if scene.keeps_shape(node, node.inputs[0]) else None


@rule("StridedSlice")
def whole_slice(scene: Scene, node: Node) -> Same | None:
    moves_axes = node.attrs.get("new_axis_mask") or node.attrs.get("shrink_axis_mask")
    if not moves_axes and scene.is_all(node.inputs[3], 1) and scene.keeps_shape(node, node.inputs[0]):
        return Same(node.inputs[0], "takes all of its input")
    return None


@rule("Tile", "Pad", "PadV2", "MirrorPad")
def nothing_added(scene: Scene, node: Node) -> Same | None:
    if scene.is_all(node.inputs[1], 1 if node.op == "Tile" else 0) and scene.keeps_shape(node, node.inputs[0]):
        return Same(node.inputs[0], "adds no elements")
    return None


@rule("Split", "SplitV", "AddN", "ConcatV2")
def one_part(scene: Scene, node: Node) -> Same | None:
    if node.op.startswith("Split") or node.attrs.get("N") == 1:
        return Same(node.inputs[node.op == "Split"], "has only one part")
    return None


@rule("ConcatV2")
def empty_parts(scene: Scene, node: Node) -> Same | Simpler | None:
    *parts, axis = node.inputs
    along = scene.ints(axis)
    shapes = [scene.fact(part).static for part in parts]
    if not along or scene.fact(f"{node.name}:0").dims is None:
        return None
    kept = [part for part, shape in zip(parts, shapes, strict=True) if not shape or shape[along[0]]]
    if not kept or len(kept) == len(parts):
        return None
    if len(kept) == 1:
        return Same(kept[0], "has only one part that is not empty")
    return Simpler(node._replace(inputs=(*kept, axis), attrs={**node.attrs, "N": len(kept)}), "has empty parts")


@rule("Cast")
def same_type(scene: Scene, node: Node) -> Same | None:
    return Same(node.inputs[0], "casts to the type that it has") if node.attrs["SrcT"] == node.attrs["DstT"] else None


@rule("Neg", "LogicalNot", "Conj", "Invert")
def undone(scene: Scene, node: Node) -> Same | None:
    inner = scene.producer(node.inputs[0], node.op)
    return None if inner is None else Same(inner.inputs[0], f"undoes {inner.name}", (inner,))


@rule("ReverseV2")
def nothing_to_reverse(scene: Scene, node: Node) -> Same | None:
    axes, dims = scene.ints(node.inputs[1]), scene.fact(f"{node.name}:0").dims
    if axes is not None and dims is not None and all(dims[axis] == 1 for axis in axes):
        return Same(node.inputs[0], "reverses only axes of size 1")
    return None


@rule("Sum", "Prod", "Max", "Min", "Mean", "All", "Any")
def nothing_to_reduce(scene: Scene, node: Node) -> Same | None:
    axes = scene.ints(node.inputs[1])
    if axes == [] or (axes and scene.keeps_shape(node, node.inputs[0])):
        return Same(node.inputs[0], "reduces only axes of size 1")
    return None


@rule("Select", "SelectV2")
def decided_selection(scene: Scene, node: Node) -> Same | None:
    for truth, chosen in ((1, node.inputs[1]), (0, node.inputs[2])):
        if scene.is_all(node.inputs[0], truth) and scene.keeps_shape(node, chosen):
            return Same(chosen, f"has a condition that is all {bool(truth)}")
    return None


@rule("Transpose")
def transposes(scene: Scene, node: Node) -> Same | Simpler | None:
    order = scene.ints(node.inputs[1])
    if order is None or sorted(order) != list(range(len(order))) or scene.fact(f"{node.name}:0").dims is None:
        return None
    if order == sorted(order):
        return Same(node.inputs[0], "keeps the axes in their order")
    inner = scene.producer(node.inputs[0], "Transpose")
    before = scene.ints(inner.inputs[1]) if inner else None
    if inner is None or before is None or sorted(before) != sorted(order):
        return None
    both = [before[axis] for axis in order]
    if both == sorted(both):
        return Same(inner.inputs[0], f"undoes {inner.name}", (inner,))
    dtype = scene.editor.bind(node).attrs["Tperm"].numpy
    constant = constant_node(scene.editor.namer(f"{node.name}/perm"), np.array(both, dtype), device=node.device)
    merged = node._replace(inputs=(inner.inputs[0], f"{constant.name}:0"))
    return Simpler(merged, f"and {inner.name} are one transpose", (inner,), (constant,))


@rule("Reshape")
def reshape_of_a_reshape(scene: Scene, node: Node) -> Same | Simpler | None:
    inner, target = scene.producer(node.inputs[0], "Reshape", "Squeeze", "ExpandDims"), scene.ints(node.inputs[1])
    if inner is None or scene.fact(node.inputs[0]).dims is None:
        return None
    if scene.keeps_shape(node, inner.inputs[0]):
        return Same(inner.inputs[0], f"undoes {inner.name}", (inner,))
    if target is None or 0 in target:
        return None
    return Simpler(node._replace(inputs=(inner.inputs[0], node.inputs[1])), f"does not need {inner.name}", (inner,))


@rule("Add", "AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum", "Pow", "LogicalAnd", "LogicalOr")
def needless_broadcast(scene: Scene, node: Node) -> Simpler | None:
    for position, other in enumerate(reversed(node.inputs)):
        filled = scene.producer(node.inputs[position], "Fill", "BroadcastTo")
        if filled is not None and scene.keeps_shape(node, other):
            source = filled.inputs[filled.op == "Fill"]
            inputs = (other, source) if position else (source, other)
            return Simpler(node._replace(inputs=inputs), f"broadcasts by itself, without {filled.name}", (filled,))
    return None
