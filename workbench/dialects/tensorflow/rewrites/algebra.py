"""The rules of algebra for the ops that only TensorFlow has."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.graph import Node
from workbench.passes.laws.arithmetic import decided_selection, one_input, without_operand
from workbench.passes.laws.layout import same_shape
from workbench.passes.laws.matching import Law, Matcher, Same, Simpler

_UNIFORM = ("RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2")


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


def no_bias(matcher: Matcher, node: Node) -> Same | None:
    return without_operand(matcher, node, 1, 0)


def nothing_to_reverse(matcher: Matcher, node: Node) -> Same | None:
    axes, dims = matcher.ints(node.inputs[1]), matcher.fact(f"{node.name}:0").dims
    if axes is not None and dims is not None and all(dims[axis] == 1 for axis in axes):
        return Same(node.inputs[0], "reverses only axes of size 1")
    return None


def keeps_all_by_comparing(matcher: Matcher, node: Node) -> Simpler | None:
    """Dropout's mask `uniform >= rate`, at a rate of 0."""
    draw = matcher.producer(node.inputs[0], *_UNIFORM)
    if draw is None or not matcher.is_all(node.inputs[1], 0) or matcher.fact(node.inputs[1]).dims != ():
        return None
    reason = f"is all True, since {draw.name} is never below 0"
    return matcher.instead(node, reason, [draw], "Fill", draw.inputs[0], np.array(True))


def keeps_all_by_rounding(matcher: Matcher, node: Node) -> Simpler | None:
    """Dropout's mask `floor(keep + uniform)`, where all is kept."""
    total = matcher.producer(node.inputs[0], "Add", "AddV2")
    dtype = matcher.op(node).output_dtypes[0]
    for keep, other in (total.inputs, total.inputs[::-1]) if total and dtype else ():
        draw = matcher.producer(other, *_UNIFORM)
        if draw is not None and matcher.is_all(keep, 1) and matcher.fact(keep).dims == () and total and dtype:
            reason = f"is all 1, since {draw.name} is at least 0 and below 1"
            return matcher.instead(node, reason, [draw, total], "Fill", draw.inputs[0], np.ones((), dtype.numpy))
    return None


LAWS: Sequence[Law] = (
    (no_bias, ["BiasAdd", "BiasAddV1"]),
    (proved_shape, ["EnsureShape"]),
    (slice_from_the_start, ["Slice"]),
    (whole_slice, ["StridedSlice"]),
    (one_input, ["AddN", "AccumulateNV2"]),
    (keeps_all_by_comparing, ["GreaterEqual"]),
    (keeps_all_by_rounding, ["Floor"]),
    (nothing_to_reverse, ["ReverseV2"]),
    (decided_selection, ["Select"]),
)
