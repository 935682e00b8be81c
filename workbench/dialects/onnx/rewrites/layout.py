"""The rules for the ops that reshape, transpose, cut and join."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.dialects.onnx.ops.arrays.shapes import Reshape, constant_target
from workbench.dialects.onnx.rewrites.nodes import fact_of, instead, operand_facts, producer, sole_producer
from workbench.graph import UNKNOWN, Node, Size
from workbench.graph.dim import at_least, product
from workbench.ops import Dims
from workbench.passes.algebra import Matcher, Rule, Same, Simpler, same_shape

_RESHAPING = ("Reshape", "Squeeze", "Unsqueeze", "Flatten")
_REDUCTIONS = (
    *("ReduceSum", "ReduceProd", "ReduceMean", "ReduceMax", "ReduceMin"),
    *("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"),
)
_END = 2**63 - 1

Cuts = dict[int, tuple[int, int, int]]
"""The start, the end and the step for each axis that a Slice cuts."""


def _order(matcher: Matcher, transpose: Node) -> Sequence[int] | None:
    rank = matcher.fact(transpose.inputs[0]).rank
    order: Sequence[int] | None = transpose.attrs.get("perm", None if rank is None else range(rank)[::-1])
    return order


def _only_reshapes(matcher: Matcher, node: Node) -> bool:
    """Whether a node keeps the elements in their order. A Transpose does if it moves only axes of size 1."""
    if node.op != "Transpose":
        return True
    order, dims = _order(matcher, node), matcher.fact(node.inputs[0]).dims
    if order is None or dims is None or len(order) != len(dims):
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


def _never_zero(matcher: Matcher, *nodes: Node) -> list[Size]:
    """The sizes for which one of these nodes fails if they are 0."""
    sizes: list[Size] = []
    for node in nodes:
        op, dims = matcher.op(node), matcher.fact(f"{node.name}:0").dims
        if isinstance(op, Reshape) and dims is not None:
            sizes += op.never_zero(fact_of(matcher, node.inputs[1]), dims)
    return sizes


def reshapes_in_a_row(matcher: Matcher, node: Node) -> Same | Simpler | None:
    inner = producer(matcher, node.inputs[0], *_RESHAPING, "Transpose")
    if inner is None or not (_only_reshapes(matcher, node) and _only_reshapes(matcher, inner)):
        return None
    source, reason = inner.inputs[0], f"does not need {inner.name}"
    before, dims = matcher.fact(source).dims, matcher.fact(f"{node.name}:0").dims
    if before is not None and dims is not None:
        if before == dims:
            return Same(source, f"undoes {inner.name}", (inner,))
        if axes := _extra_ones(dims, before):
            return instead(matcher, node, reason, [inner], "Unsqueeze", source, axes)
        if axes := _extra_ones(before, dims):
            return instead(matcher, node, reason, [inner], "Squeeze", source, axes)
    target = None if dims is None else constant_target(dims, before, _never_zero(matcher, inner, node))
    if target is not None:
        return instead(matcher, node, reason, [inner], "Reshape", source, target)
    if (axis := _flattened_axis(dims, before)) is not None:
        return instead(matcher, node, reason, [inner], "Flatten", source, axis=axis)
    if node.op == "Reshape" and _copies_the_same(matcher, node, before):
        return instead(matcher, node, reason, [inner], "Reshape", source, node.inputs[1], **node.attrs)
    return None


def _flattened_axis(dims: Dims | None, source: Dims | None) -> int | None:
    """The axis at which a Flatten makes `dims` of the dims `source`. Unlike a -1, that works for empty tensors."""
    if dims is None or source is None or len(dims) != 2:
        return None
    axes = range(len(source) + 1)
    return next((axis for axis in axes if dims == (product(source[:axis]), product(source[axis:]))), None)


def _copies_the_same(matcher: Matcher, reshape: Node, other: Dims | None) -> bool:
    """Whether a Reshape's target means the same for an input with other dims: no 0 in it copies a size that differs."""
    target, own = fact_of(matcher, reshape.inputs[1]).sizes, matcher.fact(reshape.inputs[0]).dims
    if reshape.attrs.get("allowzero"):
        return True
    if target is None or own is None or other is None:
        return target is not None and all(isinstance(size, int) and size != 0 for size in target)
    return all(
        size == -1 or at_least(size, 1) or own[axis : axis + 1] == other[axis : axis + 1]
        for axis, size in enumerate(target)
    )


def computed_target(matcher: Matcher, node: Node) -> Simpler | None:
    """A Reshape whose target is computed, and which a constant target or a Flatten can stand for."""
    x, shape = (fact_of(matcher, tensor) for tensor in node.inputs)
    dims = matcher.fact(f"{node.name}:0").dims
    if shape.partial is None or dims is None or UNKNOWN in shape.partial.flat:
        return None
    target = constant_target(dims, x.dims, _never_zero(matcher, node))
    if target is not None:
        return instead(matcher, node, f"can reshape to {target}", (), "Reshape", node.inputs[0], target)
    axis = _flattened_axis(dims, x.dims)
    return None if axis is None else instead(matcher, node, "only flattens", (), "Flatten", node.inputs[0], axis=axis)


def unsqueeze_of_a_reduction(matcher: Matcher, node: Node) -> Simpler | None:
    inner = sole_producer(matcher, node.inputs[0], *_REDUCTIONS)
    if inner is None or matcher.op(inner).attrs["keepdims"]:
        return None
    (x, axes), (_, added) = operand_facts(matcher, inner, 2), operand_facts(matcher, node, 2)
    if axes is None or not axes.ints or not added.ints or not x.rank:
        return None
    if sorted(axis % x.rank for axis in axes.ints) != sorted(axis % x.rank for axis in added.ints):
        return None
    attrs = {name: value for name, value in inner.attrs.items() if name != "axes"} | {"keepdims": 1}
    return instead(
        matcher, node, f"is {inner.name} keeping its axes", [inner], inner.op, inner.inputs[0], axes.ints, **attrs
    )


def transposes(matcher: Matcher, node: Node) -> Same | Simpler | None:
    order = _order(matcher, node)
    if order is not None and list(order) == sorted(order):
        return Same(node.inputs[0], "keeps the axes in their order")
    inner = producer(matcher, node.inputs[0], "Transpose")
    before = None if inner is None else _order(matcher, inner)
    if order is None or inner is None or before is None or len(before) != len(order):
        return None
    both = tuple(before[axis] for axis in order)
    if list(both) == sorted(both):
        return Same(inner.inputs[0], f"undoes {inner.name}", (inner,))
    return instead(matcher, node, f"and {inner.name} are one transpose", [inner], "Transpose", *inner.inputs, perm=both)


def transposes_around_ones(matcher: Matcher, node: Node) -> Simpler | None:
    """A Transpose, then axes of size 1 added or dropped, then a Transpose: the first can do the work of both."""
    middle = sole_producer(matcher, node.inputs[0], *_RESHAPING)
    first = None if middle is None else sole_producer(matcher, middle.inputs[0], "Transpose")
    if middle is None or first is None:
        return None
    source, between, last = (matcher.fact(tensor).dims for tensor in (*first.inputs, middle.inputs[0], node.inputs[0]))
    orders, dims = (_order(matcher, first), _order(matcher, node)), matcher.fact(f"{node.name}:0").dims
    if source is None or between is None or last is None or dims is None or orders[0] is None or orders[1] is None:
        return None
    if [size for size in between if size != 1] != [size for size in last if size != 1]:
        return None
    long_axes = iter([axis for axis in orders[0] if source[axis] != 1])
    origins = [next(long_axes, None) if size != 1 else None for size in last]
    moved = [origin for origin in (origins[axis] for axis in orders[1]) if origin is not None]
    target = constant_target(dims, source, _never_zero(matcher, middle)) if moved == sorted(moved) else None
    reason = f"undoes {first.name}, and so only reshapes"
    return None if target is None else instead(matcher, node, reason, [first, middle], "Reshape", *first.inputs, target)


def _cuts(matcher: Matcher, node: Node) -> Cuts | None:
    """None unless all the bounds are known. An end that is computed as the axis's own size is the open end."""
    x, starts, ends, axes, steps = operand_facts(matcher, node, 5)
    if starts.ints is None or ends.sizes is None or any(fact and fact.ints is None for fact in (axes, steps)):
        return None
    count = len(starts.ints)
    listed, strides = axes.ints if axes else range(count), steps.ints if steps else [1] * count
    if not count == len(ends.sizes) == len(listed) == len(strides) or (x.rank is None and min(listed, default=0) < 0):
        return None
    cuts: Cuts = {}
    for axis, start, end, step in zip(listed, starts.ints, ends.sizes, strides, strict=True):
        if x.rank is not None and not -x.rank <= axis < x.rank:
            return None
        size: Size = UNKNOWN if x.dims is None else x.dims[axis]
        if step > 0 and (end == 2**31 - 1 or (at_least(end, size) and (at_least(end, 0) or end == size))):
            end = _END
        elif step < 0 and end in (2**31 - 1, _END):  # ONNX Runtime takes it so, but onnx's inference does not
            end = -_END
        if not isinstance(end, int):
            return None
        if (start, end, step) != (0, _END, 1):
            cuts[axis % x.rank if x.rank else axis] = start, end, step
    return cuts


def slices(matcher: Matcher, node: Node) -> Same | Simpler | None:
    cuts = _cuts(matcher, node)
    if cuts is None:
        return None
    if not cuts:
        return Same(node.inputs[0], "takes all of its input")
    inner = producer(matcher, node.inputs[0], "Slice")
    earlier = None if inner is None else _cuts(matcher, inner)
    if inner is not None and earlier is not None and earlier.keys().isdisjoint(cuts):
        return _one_slice(matcher, node, inner.inputs[0], earlier | cuts, f"and {inner.name} are one slice", [inner])
    ends, goes_back = operand_facts(matcher, node, 3)[2].ints, any(step < 0 for _, _, step in cuts.values())
    if ends is None or (goes_back and ends != tuple(end for _, end, _ in cuts.values())):
        return _one_slice(matcher, node, node.inputs[0], cuts, "has plainer bounds", [])
    return None


def _one_slice(matcher: Matcher, node: Node, x: str, cuts: Cuts, reason: str, skipped: list[Node]) -> Simpler | None:
    starts, ends, steps = zip(*cuts.values(), strict=True)
    return instead(
        matcher, node, reason, skipped, "Slice", x, starts, ends, list(cuts), None if set(steps) == {1} else steps
    )


def no_padding(matcher: Matcher, node: Node) -> Same | None:
    pads = operand_facts(matcher, node, 2)[1].ints
    return Same(node.inputs[0], "adds no elements") if pads is not None and not any(pads) else None


def one_part(matcher: Matcher, node: Node) -> Same | None:
    return Same(node.inputs[0], "has only one part") if len(matcher.op(node).output_dtypes) == 1 else None


def parts_of_a_concat(matcher: Matcher, node: Node) -> Simpler | None:
    """Parts that are empty go, and one that is itself joined along the same axis gives its own parts."""
    rank, axis = matcher.fact(f"{node.name}:0").rank, node.attrs["axis"]
    parts: list[str] = []
    skipped = []
    for tensor in node.inputs:
        inner, dims = sole_producer(matcher, tensor, "Concat"), fact_of(matcher, tensor).dims
        if inner is not None and (inner.attrs["axis"] == axis or (rank and (inner.attrs["axis"] - axis) % rank == 0)):
            parts += inner.inputs
            skipped.append(inner)
        elif not (dims and len(dims) == rank and dims[axis] == 0):
            parts.append(tensor)
    if not parts or tuple(parts) == node.inputs:
        return None
    reason = f"can join the parts of {skipped[0].name} itself" if skipped else "has empty parts"
    return instead(matcher, node, reason, skipped, "Concat", *parts, axis=axis)


def computed_expansion(matcher: Matcher, node: Node) -> Simpler | None:
    """A size in an Expand's target that the input has already may as well be 1."""
    x, shape = (fact_of(matcher, tensor) for tensor in node.inputs)
    if shape.partial is None or x.dims is None or shape.rank != 1:
        return None
    wanted = list(shape.partial)
    own = [1] * len(wanted) + list(x.dims)
    target = [1 if size == had else size for size, had in zip(wanted, own[len(own) - len(wanted) :], strict=True)]
    if not all(isinstance(size, int) for size in target):
        return None
    return instead(matcher, node, f"can expand to {target}", (), "Expand", node.inputs[0], target)


def whole_gather(matcher: Matcher, node: Node) -> Same | None:
    indices = matcher.editor.constant(node.inputs[1])
    is_in_order = indices is not None and indices.ndim == 1 and indices.tolist() == list(range(len(indices)))
    return (
        Same(node.inputs[0], "takes all in order")
        if is_in_order and matcher.keeps_shape(node, node.inputs[0])
        else None
    )


RULES: Sequence[tuple[Rule, str]] = (  # an op's rules are tried in this order
    (same_shape, "Reshape Squeeze Flatten Expand Tile"),
    (transposes, "Transpose"),
    (reshapes_in_a_row, "Reshape Squeeze Unsqueeze Flatten Transpose"),
    (transposes_around_ones, "Transpose"),
    (computed_target, "Reshape"),
    (unsqueeze_of_a_reduction, "Unsqueeze"),
    (slices, "Slice"),
    (no_padding, "Pad"),
    (one_part, "Split"),
    (parts_of_a_concat, "Concat"),
    (computed_expansion, "Expand"),
    (whole_gather, "Gather"),
)
