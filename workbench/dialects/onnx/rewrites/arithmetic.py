"""The rules for elementwise ops, casts and reductions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects.onnx.rewrites.nodes import dtype_of, fact_of, instead, operand_facts, producer, sole_producer
from workbench.dialects.onnx.types import number_of
from workbench.graph import Array, DType, Node
from workbench.ops.rules import broadcast_dims
from workbench.passes.algebra import Matcher, Rule, Same, Simpler, neutral_element, undone

_NUMBERS = frozenset(("bool", "float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8"))
_REDUCTIONS = "ReduceSum ReduceProd ReduceMean ReduceMax ReduceMin"
_BINARY = "Add Sub Mul Div Max Min Pow And Or Equal Less LessOrEqual Greater GreaterOrEqual Where"


def one_input(matcher: Matcher, node: Node) -> Same | None:
    return Same(node.inputs[0], "has only one input") if len(node.inputs) == 1 else None


def done_already(matcher: Matcher, node: Node) -> Same | None:
    inner = producer(matcher, node.inputs[0], node.op)
    return None if inner is None else Same(node.inputs[0], f"does what {inner.name} has done")


def needless_cast(matcher: Matcher, node: Node) -> Same | Simpler | None:
    source, target = dtype_of(matcher.editor, node.inputs[0]), matcher.op(node).output_dtypes[0]
    if source is None or target is None:
        return None
    if source is target:
        return Same(node.inputs[0], "casts to the type that it has")
    if node.op == "CastLike":
        return instead(
            matcher, node, "has a known type", (), "Cast", node.inputs[0], **node.attrs, to=number_of(target)
        )
    inner = producer(matcher, node.inputs[0], "Cast")
    first = None if inner is None else dtype_of(matcher.editor, inner.inputs[0])
    if inner is None or first is None or not _loses_nothing(first, source) or target.name not in _NUMBERS:
        return None
    if source.is_float and not first.is_float and target.is_integer and not _loses_nothing(first, target):
        return None  # an integer that does not fit wraps around, and a float does not
    return instead(matcher, node, f"does not need {inner.name}", [inner], "Cast", inner.inputs[0], **node.attrs)


def _loses_nothing(source: DType, target: DType) -> bool:
    if not _NUMBERS.issuperset((source.name, target.name)) or (source == "int64" and target.is_float):
        return False
    return np.can_cast(source.numpy, target.numpy, "safe")


def decided_selection(matcher: Matcher, node: Node) -> Same | Simpler | None:
    condition, if_true, if_false = node.inputs
    for truth, chosen in ((1, if_true), (0, if_false)):
        if matcher.is_all(condition, truth) and matcher.keeps_shape(node, chosen):
            return Same(chosen, f"has a condition that is all {bool(truth)}")
    negation = producer(matcher, condition, "Not")
    if negation is None:
        return None
    reason = f"swaps its choices, without {negation.name}"
    return instead(matcher, node, reason, [negation], "Where", negation.inputs[0], if_false, if_true)


def needless_broadcast(matcher: Matcher, node: Node) -> Simpler | None:
    """An operand need not be spread out if the others give the result its shape."""
    result = matcher.fact(f"{node.name}:0").dims
    for position, tensor in enumerate(node.inputs):
        spread = producer(matcher, tensor, "Expand", "ConstantOfShape")
        if spread is None or result is None:
            continue
        operands: list[str | Array] = list(node.inputs)
        if spread.op == "Expand":
            operands[position] = spread.inputs[0]
        else:
            operands[position] = matcher.op(spread).run(np.zeros(0, np.int64))
        shapes = [fact_of(matcher, each).dims if isinstance(each, str) else () for each in operands]
        try:
            if broadcast_dims(*shapes) == result:
                return instead(matcher, node, f"broadcasts without {spread.name}", [spread], node.op, *operands)
        except ValueError:
            continue
    return None


def cast_of_a_filler(matcher: Matcher, node: Node) -> Simpler | None:
    fill = sole_producer(matcher, node.inputs[0], "ConstantOfShape")
    if fill is None:
        return None
    value = matcher.op(node).run(matcher.op(fill).run(np.ones(1, np.int64)))
    if DType.of(value.dtype).name not in _NUMBERS:
        return None
    return instead(
        matcher, node, f"fills in place of {fill.name}", [fill], "ConstantOfShape", *fill.inputs, value=value
    )


def _bounds(matcher: Matcher, node: Node) -> tuple[float, float] | None:
    """The range to which a node clips its first input, if that is all it does."""
    if node.op == "Relu":
        return 0, np.inf
    if node.op != "Clip" and len(node.inputs) != 2:
        return None
    _, *facts = operand_facts(matcher, node, 3)
    if any(fact is not None and (fact.known is None or fact.dims != () or np.isnan(fact.known)) for fact in facts):
        return None
    first, second = (None if fact is None else float(fact.known) for fact in facts)
    low, high = (second, first) if node.op == "Min" else (first, second)
    most = float(np.finfo(np.float32).max) if node.op == "Clip" else np.inf  # a Clip never lets infinity through
    return -most if low is None else low, most if high is None else high


def clips_in_a_row(matcher: Matcher, node: Node) -> Simpler | None:
    inner, dtype = (
        sole_producer(matcher, node.inputs[0], "Relu", "Clip", "Max", "Min"),
        matcher.op(node).output_dtypes[0],
    )
    if inner is None or dtype is None or dtype != "float32":
        return None
    first, second = _bounds(matcher, inner), _bounds(matcher, node)
    if first is None or second is None:
        return None
    low, high = max(first[0], second[0]), min(first[1], second[1])
    if low > high:
        return None
    bounds = [np.array(bound, dtype.numpy) for bound in (low, high)]
    return instead(matcher, node, f"and {inner.name} are one Clip", [inner], "Clip", inner.inputs[0], *bounds)


def nothing_to_reduce(matcher: Matcher, node: Node) -> Same | None:
    _, axes = operand_facts(matcher, node, 2)
    is_known = axes is None or axes.known is not None
    return (
        Same(node.inputs[0], "reduces only axes of size 1")
        if is_known and matcher.keeps_shape(node, node.inputs[0])
        else None
    )


def no_dropout(matcher: Matcher, node: Node) -> Same | None:
    facts = [fact_of(matcher, tensor) for tensor in node.inputs]
    return Same(node.inputs[0], "drops nothing") if matcher.op(node).is_repeatable(*facts) else None


_EITHER, _SECOND = (1, 0), (1,)

RULES: Sequence[tuple[Rule, str]] = (  # an op's rules are tried in this order
    (neutral_element(0, _EITHER), "Add Or Xor"),
    (neutral_element(1, _EITHER), "Mul And"),
    (neutral_element(0, _SECOND), "Sub"),
    (neutral_element(1, _SECOND), "Div Pow"),
    (one_input, "Max Min Sum Mean Concat"),
    (undone, "Neg Not BitwiseNot"),
    (done_already, "Relu Abs Ceil Floor Round Sign"),
    (needless_cast, "Cast CastLike"),
    (cast_of_a_filler, "Cast"),
    (decided_selection, "Where"),
    (needless_broadcast, _BINARY),
    (clips_in_a_row, "Relu Clip Max Min"),
    (nothing_to_reduce, _REDUCTIONS),
    (no_dropout, "Dropout"),
)
