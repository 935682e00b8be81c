"""The rules of algebra for TensorFlow's ops. `RULES`, at the end, says which op has which."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects.tensorflow.registry import REGISTRY, builtin_name
from workbench.graph import Array, DType, Node
from workbench.ops import Op
from workbench.passes.algebra import Matcher, Rule, Same, Simpler, neutral_element, same_shape, undone

_UNIFORM = ("RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2")


def _classes(*names: str) -> list[type[Op]]:
    return [REGISTRY.builtin[name] for name in names]


def proved_shape(matcher: Matcher, node: Node) -> Same | None:
    """An EnsureShape goes only if it cannot fail."""
    return None if matcher.fact(node.inputs[0]).static is None else same_shape(matcher, node)


def slice_from_the_start(matcher: Matcher, node: Node) -> Same | None:
    return same_shape(matcher, node) if matcher.is_all(node.inputs[1], 0) else None


def whole_slice(matcher: Matcher, node: Node) -> Same | None:
    moves_axes = node.attrs.get("new_axis_mask") or node.attrs.get("shrink_axis_mask")
    if not moves_axes and matcher.is_all(node.inputs[3], 1) and matcher.keeps_shape(node, node.inputs[0]):
        return Same(node.inputs[0], "takes all of its input")
    return None


def nothing_added(neutral: int) -> Rule:
    """The rule for an op whose second input says how much to add to each axis, where `neutral` means nothing."""

    def nothing_added(matcher: Matcher, node: Node) -> Same | None:
        if matcher.is_all(node.inputs[1], neutral) and matcher.keeps_shape(node, node.inputs[0]):
            return Same(node.inputs[0], "adds no elements")
        return None

    return nothing_added


def one_part(position: int, count: str) -> Rule:
    """The rule for an op that splits or joins as many parts as its attribute `count` says. `position` is the data's."""

    def one_part(matcher: Matcher, node: Node) -> Same | None:
        return Same(node.inputs[position], "has only one part") if node.attrs.get(count) == 1 else None

    return one_part


def empty_parts(matcher: Matcher, node: Node) -> Same | Simpler | None:
    *parts, axis = node.inputs
    along = matcher.ints(axis)
    shapes = [matcher.fact(part).static for part in parts]
    if not along or matcher.fact(f"{node.name}:0").dims is None:
        return None
    kept = [part for part, shape in zip(parts, shapes, strict=True) if not shape or shape[along[0]]]
    if not kept or len(kept) == len(parts):
        return None
    if len(kept) == 1:
        return Same(kept[0], "has only one part that is not empty")
    return Simpler(node._replace(inputs=(*kept, axis), attrs={**node.attrs, "N": len(kept)}), "has empty parts")


def same_type(matcher: Matcher, node: Node) -> Same | None:
    return Same(node.inputs[0], "casts to the type that it has") if node.attrs["SrcT"] == node.attrs["DstT"] else None


def nothing_to_reverse(matcher: Matcher, node: Node) -> Same | None:
    axes, dims = matcher.ints(node.inputs[1]), matcher.fact(f"{node.name}:0").dims
    if axes is not None and dims is not None and all(dims[axis] == 1 for axis in axes):
        return Same(node.inputs[0], "reverses only axes of size 1")
    return None


def nothing_to_reduce(matcher: Matcher, node: Node) -> Same | None:
    axes = matcher.ints(node.inputs[1])
    if axes == [] or (axes and matcher.keeps_shape(node, node.inputs[0])):
        return Same(node.inputs[0], "reduces only axes of size 1")
    return None


def decided_selection(matcher: Matcher, node: Node) -> Same | None:
    for truth, chosen in ((1, node.inputs[1]), (0, node.inputs[2])):
        if matcher.is_all(_filler(matcher, node.inputs[0]), truth) and matcher.keeps_shape(node, chosen):
            return Same(chosen, f"has a condition that is all {bool(truth)}")
    return None


def _filler(matcher: Matcher, tensor: str) -> str:
    """The one value that a Fill repeats, or else the tensor itself."""
    fill = matcher.producer(tensor, *_classes("Fill"))
    return tensor if fill is None else fill.inputs[1]


def _uniform(matcher: Matcher, tensor: str) -> Node | None:
    """The node that draws a tensor from [0, 1)."""
    is_uniform = builtin_name(matcher.editor.source_op(tensor)) in _UNIFORM
    return matcher.editor.source(tensor) if is_uniform else None


def _filled(matcher: Matcher, node: Node, shaped_by: Node, value: Array, reason: str, *skipped: Node) -> Simpler:
    """A Fill in place of `node`, in the shape that is the first input of `shaped_by`."""
    editor = matcher.editor
    constant = editor.dialect.constant(editor.namer(f"{node.name}/value"), value, device=node.device)
    attrs = {"T": DType.of(value.dtype), "index_type": matcher.op(shaped_by).input_dtypes[0]}
    fill = Node(node.name, "Fill", (shaped_by.inputs[0], f"{constant.name}:0"), (), attrs, node.device)
    return Simpler(fill, reason, (shaped_by, *skipped), (constant,))


def keeps_all_by_comparing(matcher: Matcher, node: Node) -> Simpler | None:
    """Dropout's mask `uniform >= rate`, at a rate of 0."""
    draw = _uniform(matcher, node.inputs[0])
    if draw is None or not matcher.is_all(node.inputs[1], 0) or matcher.fact(node.inputs[1]).dims != ():
        return None
    return _filled(matcher, node, draw, np.array(True), f"is all True, since {draw.name} is never below 0")


def keeps_all_by_rounding(matcher: Matcher, node: Node) -> Simpler | None:
    """Dropout's mask `floor(keep + uniform)`, where all is kept."""
    total = matcher.producer(node.inputs[0], *_classes("Add", "AddV2"))
    dtype = matcher.op(node).output_dtypes[0]
    for keep, other in (total.inputs, total.inputs[::-1]) if total and dtype else ():
        draw = _uniform(matcher, other)
        if draw is not None and matcher.is_all(keep, 1) and matcher.fact(keep).dims == () and total and dtype:
            reason = f"is all 1, since {draw.name} is at least 0 and below 1"
            return _filled(matcher, node, draw, np.ones((), dtype.numpy), reason, total)
    return None


def cast_of_a_fill(matcher: Matcher, node: Node) -> Simpler | None:
    fill = matcher.producer(node.inputs[0], *_classes("Fill"))
    value = None if fill is None else matcher.editor.constant(fill.inputs[1])
    if fill is None or value is None:
        return None
    return _filled(matcher, node, fill, np.asarray(matcher.op(node).run(value)), f"fills in place of {fill.name}")


def transposes(matcher: Matcher, node: Node) -> Same | Simpler | None:
    order = matcher.ints(node.inputs[1])
    if order is None or sorted(order) != list(range(len(order))) or matcher.fact(f"{node.name}:0").dims is None:
        return None
    if order == sorted(order):
        return Same(node.inputs[0], "keeps the axes in their order")
    inner = matcher.producer(node.inputs[0], *_classes("Transpose"))
    before = matcher.ints(inner.inputs[1]) if inner else None
    if inner is None or before is None or sorted(before) != sorted(order):
        return None
    both = [before[axis] for axis in order]
    if both == sorted(both):
        return Same(inner.inputs[0], f"undoes {inner.name}", (inner,))
    dtype = matcher.op(node).attrs["Tperm"].numpy
    name = matcher.editor.namer(f"{node.name}/perm")
    constant = matcher.editor.dialect.constant(name, np.array(both, dtype), device=node.device)
    merged = node._replace(inputs=(inner.inputs[0], f"{constant.name}:0"))
    return Simpler(merged, f"and {inner.name} are one transpose", (inner,), (constant,))


def reshape_of_a_reshape(matcher: Matcher, node: Node) -> Same | Simpler | None:
    inner = matcher.producer(node.inputs[0], *_classes("Reshape", "Squeeze", "ExpandDims"))
    target = matcher.ints(node.inputs[1])
    if inner is None or matcher.fact(node.inputs[0]).dims is None:
        return None
    if matcher.keeps_shape(node, inner.inputs[0]):
        return Same(inner.inputs[0], f"undoes {inner.name}", (inner,))
    if target is None or 0 in target:
        return None
    return Simpler(node._replace(inputs=(inner.inputs[0], node.inputs[1])), f"does not need {inner.name}", (inner,))


def needless_broadcast(matcher: Matcher, node: Node) -> Simpler | None:
    for position, other in enumerate(reversed(node.inputs)):
        for kind, value_position in (("Fill", 1), ("BroadcastTo", 0)):
            spread = matcher.producer(node.inputs[position], *_classes(kind))
            if spread is not None and matcher.keeps_shape(node, other):
                inputs = list(node.inputs)
                inputs[position] = spread.inputs[value_position]
                reason = f"broadcasts by itself, without {spread.name}"
                return Simpler(node._replace(inputs=tuple(inputs)), reason, (spread,))
    return None


_EITHER, _SECOND = (1, 0), (1,)

RULES: Sequence[tuple[Rule, str]] = (  # an op's rules are tried in this order
    (neutral_element(0, _EITHER), "Add AddV2 LogicalOr"),
    (neutral_element(1, _EITHER), "Mul LogicalAnd"),
    (neutral_element(0, _SECOND), "Sub BiasAdd BiasAddV1"),
    (neutral_element(1, _SECOND), "Div RealDiv Pow"),
    (same_shape, "Reshape Squeeze BroadcastTo"),
    (proved_shape, "EnsureShape"),
    (slice_from_the_start, "Slice"),
    (whole_slice, "StridedSlice"),
    (nothing_added(1), "Tile"),
    (nothing_added(0), "Pad PadV2 MirrorPad"),
    (one_part(1, "num_split"), "Split"),
    (one_part(0, "num_split"), "SplitV"),
    (one_part(0, "N"), "AddN AccumulateNV2 ConcatV2"),
    (empty_parts, "ConcatV2"),
    (same_type, "Cast"),
    (cast_of_a_fill, "Cast"),
    (keeps_all_by_comparing, "GreaterEqual"),
    (keeps_all_by_rounding, "Floor"),
    (undone, "Neg LogicalNot Conj Invert"),
    (nothing_to_reverse, "ReverseV2"),
    (nothing_to_reduce, "Sum Prod Max Min Mean All Any"),
    (decided_selection, "Select SelectV2"),
    (transposes, "Transpose"),
    (reshape_of_a_reshape, "Reshape"),
    (needless_broadcast, "Add AddV2 Sub Mul Div RealDiv Maximum Minimum Pow LogicalAnd LogicalOr"),
)
