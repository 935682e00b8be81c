"""The rules for ONNX's own elementwise ops."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects.onnx.types import number_of
from workbench.graph import Node
from workbench.passes.laws.arithmetic import one_input
from workbench.passes.laws.matching import Law, Matcher, Same, Simpler


def known_type(matcher: Matcher, node: Node) -> Simpler | None:
    target = matcher.op(node).output_dtypes[0]
    if target is None:
        return None
    return matcher.instead(node, "has a known type", (), "Cast", node.inputs[0], **node.attrs, to=number_of(target))


def _bounds(matcher: Matcher, node: Node) -> tuple[float, float] | None:
    """The range to which a node clips its first input, if that is all it does."""
    if node.op == "Relu":
        return 0, np.inf
    if node.op != "Clip" and len(node.inputs) != 2:
        return None
    _, *facts = matcher.operand_facts(node, 3)
    if any(fact is not None and (fact.known is None or fact.dims != () or np.isnan(fact.known)) for fact in facts):
        return None
    first, second = (None if fact is None else float(fact.known) for fact in facts)
    low, high = (second, first) if node.op == "Min" else (first, second)
    most = float(np.finfo(np.float32).max) if node.op == "Clip" else np.inf  # a Clip never lets infinity through
    return -most if low is None else low, most if high is None else high


def clips_in_a_row(matcher: Matcher, node: Node) -> Simpler | None:
    inner, dtype = (
        matcher.sole_producer(node.inputs[0], "Relu", "Clip", "Max", "Min"),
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
    return matcher.instead(node, f"and {inner.name} are one Clip", [inner], "Clip", inner.inputs[0], *bounds)


def no_dropout(matcher: Matcher, node: Node) -> Same | None:
    facts = [matcher.fact(tensor) for tensor in node.inputs]
    return Same(node.inputs[0], "drops nothing") if matcher.op(node).is_repeatable(*facts) else None


LAWS: Sequence[Law] = (
    (one_input, ["Mean"]),
    (known_type, ["CastLike"]),
    (clips_in_a_row, ["Relu", "Clip", "Max", "Min"]),
    (no_dropout, ["Dropout"]),
)
