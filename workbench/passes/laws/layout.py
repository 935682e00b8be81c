"""The laws of the ops that transpose, repeat, pad, cut and join."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.errors import ShapeError, listing
from workbench.families.indexing import Gather
from workbench.families.joining import Concat, Split
from workbench.families.layout import Broadcast, Pad, Tile, Transpose
from workbench.families.reshaping import Reshaping
from workbench.graph import Node
from workbench.passes.laws.matching import Law, Matcher, Same, Simpler
from workbench.passes.quantized import is_in_quantized_group


def same_shape(matcher: Matcher, node: Node) -> Same | None:
    """For an op that does nothing to its first input unless it changes the shape."""
    return Same(node.inputs[0], "leaves the shape as it is") if matcher.keeps_shape(node, node.inputs[0]) else None


def order_of(matcher: Matcher, transpose: Node) -> Sequence[int] | None:
    """The order of a transpose's axes; None if it is not known, or is none."""
    x, order = matcher.operand_facts(transpose, 2)
    try:
        axes: Sequence[int] | None = matcher.op(transpose).order(x, order)
    except ShapeError:
        return None
    return axes if axes is not None and x.rank in (None, len(axes)) else None


def transposes(matcher: Matcher, node: Node) -> Same | Simpler | None:
    order = order_of(matcher, node)
    if order is None:
        return None
    if list(order) == sorted(order):
        return Same(node.inputs[0], "keeps the axes in their order")
    inner = matcher.producer(node.inputs[0], Transpose)
    before = None if inner is None else order_of(matcher, inner)
    if inner is None or before is None or len(before) != len(order):
        return None
    both = [before[axis] for axis in order]
    if both == sorted(both):
        return Same(inner.inputs[0], f"undoes {inner.name}", (inner,))
    return matcher.with_operands(node, f"and {inner.name} are one transpose", [inner], inner.inputs[0], both)


def no_padding(matcher: Matcher, node: Node) -> Same | None:
    pads = matcher.operand_facts(node, 2)[1].ints
    is_idle = pads is not None and not any(pads) and matcher.result(node).dims is not None
    return Same(node.inputs[0], "adds no elements") if is_idle else None


def one_part(matcher: Matcher, node: Node) -> Same | None:
    return Same(matcher.operands(node)[0], "has only one part") if matcher.op(node).output_count == 1 else None


def parts_of_a_concat(matcher: Matcher, node: Node) -> Same | Simpler | None:
    """Parts that are empty go."""
    given_axis, *given = matcher.operands(node)
    rank = matcher.result(node).rank
    axis = _axis_of(matcher, node, rank)
    facts = zip(given, map(matcher.fact, given), strict=True)
    parts = [tensor for tensor, fact in facts if axis is None or fact.rank != rank or fact.size_of(axis) != 0]
    if len(parts) == 1:
        return Same(parts[0], "has only one part that is not empty")
    if not parts or parts == given:
        return None
    return matcher.with_operands(node, "has empty parts", (), given_axis, *parts)


def nested_concats(matcher: Matcher, node: Node) -> Simpler | None:
    """A part that is itself joined along the same axis gives its own parts, however deep that goes."""
    given_axis, *given = matcher.operands(node)
    rank = matcher.result(node).rank
    axis = _axis_of(matcher, node, rank)
    if axis is None or is_in_quantized_group(matcher.editor, node):
        return None
    parts: list[str] = []
    skipped = []
    waiting = given[::-1]
    while waiting:
        tensor = waiting.pop()
        inner = matcher.sole_producer(tensor, Concat)
        if inner is None or _axis_of(matcher, inner, rank) != axis or is_in_quantized_group(matcher.editor, inner):
            parts.append(tensor)
        else:
            waiting += reversed(matcher.operands(inner)[1:])
            skipped.append(inner)
    if not skipped:
        return None
    reason = f"can join the parts of {listing((inner.name for inner in skipped), 3)} itself"
    return matcher.with_operands(node, reason, skipped, given_axis, *parts)


def _axis_of(matcher: Matcher, concat: Node, rank: int | None) -> int | None:
    """Counted from the front, if the rank is known."""
    axis = matcher.operand_facts(concat, 1)[0].scalar
    if not isinstance(axis, int):
        return None
    return axis + rank if axis < 0 and rank else axis


def computed_broadcast(matcher: Matcher, node: Node) -> Simpler | None:
    """Where the target is broadcast too, a size in it that the input has already may as well be 1."""
    x, shape = matcher.operand_facts(node, 2)
    if not matcher.op(node).stretches_target or shape.partial is None or x.dims is None or shape.rank != 1:
        return None
    wanted = list(shape.partial)
    own = [1] * len(wanted) + list(x.dims)
    target = [1 if size == had else size for size, had in zip(wanted, own[len(own) - len(wanted) :], strict=True)]
    if not all(isinstance(size, int) for size in target):
        return None
    return matcher.with_operands(node, f"can expand to {target}", (), node.inputs[0], target)


def whole_gather(matcher: Matcher, node: Node) -> Same | None:
    indices = matcher.editor.constant(node.inputs[1])
    if indices is None or indices.ndim != 1 or not matcher.keeps_shape(node, node.inputs[0]):
        return None
    is_in_order = indices.tolist() == list(range(len(indices))) and not matcher.op(node).batch_axes
    return Same(node.inputs[0], "takes all in order") if is_in_order else None


LAWS: Sequence[Law] = (
    (same_shape, [Reshaping, Broadcast, Tile]),
    (transposes, [Transpose]),
    (no_padding, [Pad]),
    (one_part, [Split]),
    (parts_of_a_concat, [Concat]),
    (computed_broadcast, [Broadcast]),
    (whole_gather, [Gather]),
)
CHAIN_LAWS: Sequence[Law] = ((nested_concats, [Concat]),)
