"""The laws of elementwise ops, casts and reductions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.errors import ShapeError
from workbench.families.casts import Cast
from workbench.families.elementwise import Elementwise
from workbench.families.filling import Fill
from workbench.families.functions import NOT, SELECT
from workbench.families.layout import Broadcast
from workbench.families.reductions import Reduction
from workbench.graph import Array, DType, Node
from workbench.ops.rules import broadcast_dims
from workbench.passes.laws.matching import Law, Matcher, Same, Simpler

_NUMBERS = frozenset(("bool", "float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8"))


def neutral_operand(matcher: Matcher, node: Node) -> Same | None:
    op = matcher.op(node)
    if op.neutral is None or len(node.inputs) != 2:
        return None
    return without_operand(matcher, node, 1, op.neutral) or (
        without_operand(matcher, node, 0, op.neutral) if op.commutative else None
    )


def without_operand(matcher: Matcher, node: Node, position: int, neutral: int) -> Same | None:
    """For an op of two inputs that gives one of them if the other, at this position, is `neutral`."""
    constant, other = node.inputs[position], node.inputs[1 - position]
    if matcher.is_all(constant, neutral) and (matcher.fact(constant).dims == () or matcher.keeps_shape(node, other)):
        return Same(other, f"changes nothing: its other operand is all {neutral}")
    return None


def one_input(matcher: Matcher, node: Node) -> Same | None:
    """For an op that combines any number of inputs."""
    return Same(node.inputs[0], "has only one input") if len(node.inputs) == 1 else None


def one_of_any_number(matcher: Matcher, node: Node) -> Same | None:
    return one_input(matcher, node) if matcher.op(node).takes_any_number else None


def applied_twice(matcher: Matcher, node: Node) -> Same | None:
    op = matcher.op(node)
    inner = matcher.producer(node.inputs[0], type(op)) if op.is_own_inverse or op.is_idempotent else None
    if inner is None:
        return None
    if op.is_own_inverse:
        return Same(inner.inputs[0], f"undoes {inner.name}", (inner,))
    is_rounded = op.output_dtypes[0] is not None and op.output_dtypes[0].is_complex  # as the sign of such a number is
    return None if is_rounded else Same(node.inputs[0], f"does what {inner.name} has done")


def needless_cast(matcher: Matcher, node: Node) -> Same | Simpler | None:
    op = matcher.op(node)
    source, target = matcher.editor.dtype(node.inputs[0]), op.output_dtypes[0]
    if source is None or target is None:
        return None
    if source.base is target:
        return Same(node.inputs[0], "casts to the type that it has")
    inner = matcher.producer(node.inputs[0], Cast)
    first = None if inner is None else matcher.editor.dtype(inner.inputs[0])
    if inner is None or first is None or not _loses_nothing(first, source) or target.name not in _NUMBERS:
        return None
    if source.is_float and not first.is_float:
        if target.is_integer and not _loses_nothing(first, target):
            return None  # an integer that does not fit wraps around, and a float does not
        if not op.rounds_to_nearest:
            return None
    return matcher.with_operands(node, f"does not need {inner.name}", [inner], inner.inputs[0], *node.inputs[1:])


def _loses_nothing(source: DType, target: DType) -> bool:
    if not _NUMBERS.issuperset((source.name, target.name)) or (source == "int64" and target.is_float):
        return False
    return np.can_cast(source.numpy, target.numpy, "safe")


def cast_of_a_fill(matcher: Matcher, node: Node) -> Simpler | None:
    fill = matcher.producer(node.inputs[0], Fill)
    value = None if fill is None else matcher.operand_facts(fill, 2)[1].known
    target = matcher.op(node).output_dtypes[0]
    if fill is None or value is None or target is None or target.name not in _NUMBERS:
        return None
    filler = np.asarray(matcher.op(node).converted(value, target))
    return matcher.instead(node, f"fills in place of {fill.name}", [fill], fill.op, fill.inputs[0], filler)


def decided_selection(matcher: Matcher, node: Node) -> Same | Simpler | None:
    condition, if_true, if_false = node.inputs
    fill = matcher.producer(condition, Fill)
    value = (matcher.fact(condition) if fill is None else matcher.operand_facts(fill, 2)[1]).known
    if value is not None and value.size and (value.all() or not value.any()):
        truth = bool(value.all())
        chosen = if_true if truth else if_false
        if matcher.keeps_shape(node, chosen):
            return Same(chosen, f"has a condition that is all {truth}")
    negation = matcher.producer(condition, NOT)
    if negation is None:
        return None
    reason = f"swaps its choices, without {negation.name}"
    return matcher.with_operands(node, reason, [negation], negation.inputs[0], if_false, if_true)


def needless_broadcast(matcher: Matcher, node: Node) -> Simpler | None:
    """An operand need not be spread out if the others give the result its shape."""
    op = matcher.op(node)
    if len(node.inputs) < 2 or not (op.elementwise and op.broadcasts) or op.has_shape_of_first:
        return None
    if not may_broadcast(op, matcher.result(node).rank):
        return None
    for position, tensor in enumerate(node.inputs):
        spread = matcher.producer(tensor, Broadcast, Fill)
        if spread is None:
            continue
        operands: list[str | Array] = list(node.inputs)
        source = matcher.operands(spread)[1 if matcher.is_of(matcher.op(spread), Fill) else 0]
        operands[position] = source if isinstance(source, str) else source.reshape(())
        try:
            dims = broadcast_dims(*(matcher.fact(each).dims if isinstance(each, str) else () for each in operands))
        except ShapeError:
            continue
        if dims is not None and dims == matcher.result(node).dims:
            return matcher.with_operands(node, f"broadcasts by itself, without {spread.name}", [spread], *operands)
    return None


def may_broadcast(op: Elementwise, rank: int | None) -> bool:
    return op.most_broadcast_axes is None or (rank is not None and rank <= op.most_broadcast_axes)


def nothing_to_reduce(matcher: Matcher, node: Node) -> Same | None:
    op = matcher.op(node)
    _, axes = matcher.operand_facts(node, 2)
    listed = () if axes is None else axes.ints
    if listed is None or not op.keeps_one_element:
        return None
    is_idle = (not listed and op.no_axes_mean_none) or matcher.keeps_shape(node, node.inputs[0])
    return Same(node.inputs[0], "reduces only axes of size 1") if is_idle else None


LAWS: Sequence[Law] = (
    (neutral_operand, [Elementwise]),
    (one_of_any_number, [Elementwise]),
    (applied_twice, [Elementwise]),
    (needless_cast, [Cast]),
    (cast_of_a_fill, [Cast]),
    (decided_selection, [SELECT]),
    (needless_broadcast, [Elementwise]),
    (nothing_to_reduce, [Reduction]),
)
