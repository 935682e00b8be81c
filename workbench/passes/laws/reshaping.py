"""The laws of the ops that only give their elements another shape."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.construct.attributes import attributes_for
from workbench.families.layout import Transpose
from workbench.families.reductions import Reduction
from workbench.families.reshaping import Flatten, Reshape, Reshaping, Squeeze, Unsqueeze, constant_target
from workbench.graph import UNKNOWN, Node, Size
from workbench.graph.dim import product
from workbench.ops import Dims
from workbench.passes.laws.layout import order_of
from workbench.passes.laws.matching import Law, Matcher, Same, Simpler


def reshapes_in_a_row(matcher: Matcher, node: Node) -> Same | Simpler | None:
    inner = matcher.producer(node.inputs[0], Reshaping, Transpose)
    if inner is None or not (_only_reshapes(matcher, node) and _only_reshapes(matcher, inner)):
        return None
    source, reason = inner.inputs[0], f"does not need {inner.name}"
    before, dims = matcher.fact(source).dims, matcher.result(node).dims
    if before is not None and dims is not None:
        if before == dims:
            return Same(source, f"undoes {inner.name}", (inner,))
        for family, axes in ((Unsqueeze, _extra_ones(dims, before)), (Squeeze, _extra_ones(before, dims))):
            if axes and (found := matcher.instead(node, reason, [inner], family, source, axes)):
                return found
    if found := _as_one_reshape(matcher, node, source, reason, [inner]):
        return found
    op, between = matcher.op(node), matcher.fact(node.inputs[0]).dims
    if isinstance(op, Reshape) and op.ignores_shape(matcher.fact(node.inputs[1]), between, before):
        return matcher.with_operands(node, reason, [inner], source, node.inputs[1])
    return None


def _only_reshapes(matcher: Matcher, node: Node) -> bool:
    """Whether a node keeps the elements in their order. A transpose does if it moves only axes of size 1."""
    if not isinstance(matcher.op(node), Transpose):
        return True
    order, dims = order_of(matcher, node), matcher.fact(node.inputs[0]).dims
    if order is None or dims is None:
        return False
    long_axes = [axis for axis in order if dims[axis] != 1]
    return long_axes == sorted(long_axes)


def _extra_ones(longer: Dims, shorter: Dims) -> list[int] | None:
    """The axes of size 1 without which one shape is the other; None if there are no such."""
    axes, rest = [], list(shorter)
    for axis, size in enumerate(longer):
        if rest and size == rest[0]:
            rest.pop(0)
        elif size == 1:
            axes.append(axis)
        else:
            return None
    return None if rest else axes


def _as_one_reshape(matcher: Matcher, node: Node, source: str, reason: str, skipped: Sequence[Node]) -> Simpler | None:
    """A node that gives `source` the shape of this one's result, and needs no computed sizes for that."""
    before, dims = matcher.fact(source).dims, matcher.result(node).dims
    registry = matcher.editor.dialect.ops
    reshape = registry.builtin.get(registry.name_in(Reshape) or "")
    if dims is None or reshape is None or not issubclass(reshape, Reshape):
        return None
    never_zero = _never_zero(matcher, node, *skipped)
    target = constant_target(dims, before, never_zero, copies_zeros=reshape.copies_zeros)
    if target is not None:
        return matcher.instead(node, reason, skipped, Reshape, source, target)
    for axis in range(len(before) + 1) if before is not None else ():
        if before is not None and dims == (product(before[:axis]), product(before[axis:])):
            return matcher.instead(node, reason, skipped, Flatten, source, np.array(axis))
    return None


def _never_zero(matcher: Matcher, *nodes: Node) -> list[Size]:
    """The sizes for which one of these nodes fails if they are 0."""
    sizes: list[Size] = []
    for node in nodes:
        op, dims = matcher.op(node), matcher.result(node).dims
        if isinstance(op, Reshape) and dims is not None:
            sizes += op.never_zero(matcher.fact(node.inputs[1]), dims)
    return sizes


def transposes_around_ones(matcher: Matcher, node: Node) -> Simpler | None:
    """A transpose, then axes of size 1 added or dropped, then a transpose: the first can do the work of both."""
    middle = matcher.sole_producer(node.inputs[0], Reshaping)
    first = None if middle is None else matcher.sole_producer(middle.inputs[0], Transpose)
    if middle is None or first is None:
        return None
    source, between, last = (matcher.fact(each.inputs[0]).dims for each in (first, middle, node))
    first_order, last_order = order_of(matcher, first), order_of(matcher, node)
    if source is None or between is None or last is None or first_order is None or last_order is None:
        return None
    if [size for size in between if size != 1] != [size for size in last if size != 1]:
        return None
    long_axes = iter([axis for axis in first_order if source[axis] != 1])
    origins = [next(long_axes, None) if size != 1 else None for size in last]
    moved = [origin for origin in (origins[axis] for axis in last_order) if origin is not None]
    if moved != sorted(moved):
        return None
    return _as_one_reshape(
        matcher, node, first.inputs[0], f"undoes {first.name}, and so only reshapes", [first, middle]
    )


def computed_target(matcher: Matcher, node: Node) -> Simpler | None:
    """A reshape whose target is computed, although the shape of its input tells as much."""
    sizes = matcher.fact(node.inputs[1]).partial
    if sizes is None or UNKNOWN in sizes.flat:
        return None
    return _as_one_reshape(matcher, node, node.inputs[0], "needs no computed target", ())


def unsqueeze_of_a_reduction(matcher: Matcher, node: Node) -> Simpler | None:
    inner = matcher.sole_producer(node.inputs[0], Reduction)
    if inner is None or matcher.op(inner).keeps_axes:
        return None
    x, axes = matcher.operand_facts(inner, 2)
    _, added = matcher.operand_facts(node, 2)
    if axes is None or not axes.ints or not added.ints or not x.rank:
        return None
    if sorted(axis % x.rank for axis in axes.ints) != sorted(axis % x.rank for axis in added.ints):
        return None
    op = matcher.op(inner)
    keeping = {name: True for name, setting in op.attribute_settings.items() if setting == "keeps_axes"}
    attrs = {**matcher.editor.dialect.without_hints(inner).attrs, **attributes_for(op.signature, keeping)}
    reason = f"is {inner.name} keeping its axes"
    return matcher.instead(node, reason, [inner], inner.op, *matcher.operands(inner), **attrs) if keeping else None


LAWS: Sequence[Law] = (
    (reshapes_in_a_row, [Reshaping, Transpose]),
    (transposes_around_ones, [Transpose]),
    (computed_target, [Reshape]),
    (unsqueeze_of_a_reduction, [Unsqueeze]),
)
