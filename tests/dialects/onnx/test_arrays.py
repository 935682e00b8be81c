import math

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from tests.dialects.onnx.drawn import ANY, check_drawn, computed, node

FAR = (2**31 - 1, 2**63 - 1, -(2**31), -(2**63))


def anything(draw, least=0, most=4):
    return draw.array(draw.shape(least, most), draw.pick(*ANY))


def like(draw, x, shape):
    return draw.array(shape, "str" if x.dtype == object else x.dtype.name)


def indices_into(draw, size, shape, opset, dtype=None):
    return draw.ints(-size if opset >= 11 else 0, max(size - 1, 0), shape).astype(dtype or draw.pick("int32", "int64"))


def with_list(op, x, opset, since, name, values, outputs=1, **attributes):
    """A node with a list that was an attribute, and has been an input since some opset."""
    if opset < since:
        return node(op, [x], opset, outputs, **attributes, **{name: values or None})
    return node(op, [x, None if values is None else np.int64(values)], opset, outputs, **attributes)


def shape_of(draw):
    op = draw.pick("Shape", "Shape", "Size")
    opset = draw.opset(op)
    ends = {name: draw.maybe(draw.int(-6, 6)) for name in ("start", "end") if op == "Shape" and opset >= 15}
    return node(op, [anything(draw)], opset, **ends)


def reshape(draw):
    x, opset = anything(draw), draw.opset("Reshape")
    target = draw.pick(list(x.shape), list(x.shape[::-1]), [x.size], [*x.shape[:1], 1, math.prod(x.shape[1:])])
    target = [
        0 if x.shape[axis : axis + 1] == (size,) and draw.chance(0.3) else size for axis, size in enumerate(target)
    ]
    if target and draw.chance():
        target[draw.axis(len(target))] = -1
    may_allow_zero = opset >= 14 and not {0, -1} <= set(target)
    return node("Reshape", [x, np.int64(target)], opset, allowzero=draw.maybe(1) if may_allow_zero else None)


def flatten(draw):
    x, opset = anything(draw), draw.opset("Flatten")
    return node("Flatten", [x], opset, axis=draw.maybe(draw.int(-x.ndim if opset >= 11 else 0, x.ndim)))


def squeeze(draw):
    x, opset = anything(draw), draw.opset("Squeeze")
    axes = [axis for axis in draw.axes(x.ndim, opset >= 11) if x.shape[axis] == 1]
    return with_list("Squeeze", x, opset, 13, "axes", draw.pick(None, axes, axes))


def unsqueeze(draw):
    x, opset, count = anything(draw), draw.opset("Unsqueeze"), draw.int(1, 3)
    axes = draw.axes(x.ndim + count, opset >= 11, least=count)[:count]
    return with_list("Unsqueeze", x, opset, 13, "axes", axes)


def transpose(draw):
    x = anything(draw)
    return node(
        "Transpose", [x], draw.opset("Transpose"), perm=draw.maybe(draw.rng.permutation(x.ndim).tolist() or None)
    )


def blocks(draw):
    op, block = draw.pick("DepthToSpace", "SpaceToDepth"), draw.int(1, 3)
    factors = [1, block * block, 1, 1] if op == "DepthToSpace" else [1, 1, block, block]
    x = draw.array(np.multiply(draw.shape(4, 4), factors))
    return node(op, [x], draw.opset(op), blocksize=block, mode=draw.maybe("CRD"))


def concat(draw):
    x, opset = anything(draw, 1), draw.opset("Concat")
    axis, xs = draw.axis(x.ndim, opset >= 11), [x]
    for _ in range(draw.int(0, 2)):
        shape = list(x.shape)
        shape[axis] = draw.int(0, 3)
        xs.append(like(draw, x, shape))
    return node("Concat", xs, opset, axis=axis)


def split(draw):
    opset, shape, count = draw.opset("Split"), draw.shape(1), draw.int(1, 3)
    axis, sizes = draw.axis(len(shape), opset >= 11), draw.maybe(draw.ints(0, 3, count).tolist())
    shape[axis] = sum(sizes) if sizes else draw.pick(count * draw.int(0, 3), draw.int(0, 9))
    parts = count if opset >= 18 and not sizes else None
    x = draw.array(shape, draw.pick(*ANY))
    return with_list("Split", x, opset, 13, "split", sizes, count, axis=axis, num_outputs=parts)


def slices(draw):
    x, opset = anything(draw, 1), draw.opset("Slice")
    axes = draw.axes(x.ndim, opset >= 11)
    starts, ends = ([draw.pick(*FAR) if draw.chance(0.2) else draw.int(-6, 6) for _ in axes] for _ in range(2))
    if opset < 10:
        return node("Slice", [x], opset, starts=starts, ends=ends, axes=draw.maybe(axes))
    steps = [draw.pick(1, 1, 2, 3, -1, -2, 7, FAR[1]) for _ in axes]
    return node("Slice", [x, *np.int64([starts, ends]), draw.maybe(np.int64(axes)), draw.maybe(np.int64(steps))], opset)


def pad(draw):
    x, opset, mode = anything(draw, 1), draw.opset("Pad"), draw.pick(None, "edge", "reflect", "wrap")
    axes = draw.maybe(draw.axes(x.ndim)) if opset >= 18 else None
    pads = draw.ints(draw.pick(0, 0, -1, -2), 3, 2 * len(axes or x.shape))
    if opset < 11:
        return node("Pad", [x], opset, pads=pads.tolist(), mode=mode, value=draw.maybe(1.5))
    return node("Pad", [x, pads, draw.maybe(like(draw, x, [])), axes and np.int64(axes)], opset, mode=mode)


def gather(draw):
    x, opset = anything(draw, 1), draw.opset("Gather")
    axis = -1 if x.dtype == object else draw.axis(x.ndim)  # ONNX Runtime loses all but the first string of a slice
    return node("Gather", [x, indices_into(draw, x.shape[axis], draw.shape(0, 2), opset)], opset, axis=axis)


def element_indices(draw, x, axis, opset):
    shape = [draw.int(min(size, 1), size) for size in x.shape]
    shape[axis] = draw.int(0, 5)
    return indices_into(draw, x.shape[axis], shape, opset)


def gather_elements(draw):
    x, opset = anything(draw, 1), draw.opset("GatherElements")
    axis = draw.axis(x.ndim)
    return node("GatherElements", [x, element_indices(draw, x, axis, opset)], opset, axis=axis)


def points(draw, sizes, shape):
    return np.stack([indices_into(draw, size, shape, 11, "int64") for size in sizes], -1)


def gather_nd(draw):
    x, opset = draw.array(draw.shape(1, empty=0), draw.pick(*ANY)), draw.opset("GatherND")
    batch = draw.int(0, x.ndim - 1) if opset >= 12 else 0
    indices = points(draw, x.shape[batch : draw.int(batch + 1, x.ndim)], [*x.shape[:batch], *draw.shape(0, 2)])
    return node("GatherND", [x, indices], opset, batch_dims=batch or None)


def reduction(draw, opset):
    return draw.pick(None, *["add", "mul"] if opset >= 16 else [], *["max", "min"] if opset >= 18 else [])


def scatter_elements(draw):
    op = draw.pick("Scatter", "ScatterElements", "ScatterElements")
    x, opset = anything(draw, 1), draw.opset(op)
    axis = draw.axis(x.ndim)
    indices = element_indices(draw, x, axis, opset)
    return node(op, [x, indices, like(draw, x, indices.shape)], opset, axis=axis, reduction=reduction(draw, opset))


def scatter_nd(draw):
    x, opset, shape = anything(draw, 1), draw.opset("ScatterND"), draw.shape(0, 2)
    depth = draw.int(1, x.ndim)
    inputs = [x, points(draw, x.shape[:depth], shape), like(draw, x, [*shape, *x.shape[depth:]])]
    return node("ScatterND", inputs, opset, reduction=reduction(draw, opset))


def compress(draw):
    x, opset = anything(draw, 1), draw.opset("Compress")
    axis = draw.maybe(draw.axis(x.ndim, opset >= 11))
    return node("Compress", [x, draw.array([draw.int(0, 6)], "bool")], opset, axis=axis)


def non_zero(draw):
    return node("NonZero", [anything(draw)], draw.opset("NonZero"))


def reverse_sequence(draw):
    x, batch = anything(draw, 2), draw.int(0, 1)
    lengths = draw.ints(0, x.shape[1 - batch], x.shape[batch])
    return node("ReverseSequence", [x, lengths], 10, batch_axis=batch, time_axis=1 - batch)


def constant_of_shape(draw):
    value = draw.maybe(numpy_helper.from_array(draw.array([1], draw.pick(*ANY))))
    return node("ConstantOfShape", [np.int64(draw.shape())], draw.opset("ConstantOfShape"), value=value)


def expand(draw):
    shape = draw.shape()
    x = draw.array(draw.broadcasting_to(shape), draw.pick(*ANY))
    return node("Expand", [x, np.int64(draw.broadcasting_to(shape))], draw.opset("Expand"))


def tile(draw):
    x = anything(draw)
    return node("Tile", [x, np.int64(draw.shape(x.ndim, x.ndim))], draw.opset("Tile"))


def ranges(draw):
    dtype = draw.pick("float32", "float64", "int16", "int32", "int64")
    return node("Range", [draw.array([], dtype) for _ in range(3)], draw.opset("Range"))


def eye_like(draw):
    dtype = draw.pick(None, TensorProto.INT64, TensorProto.DOUBLE)
    return node("EyeLike", [anything(draw, 2, 2)], draw.opset("EyeLike"), dtype=dtype, k=draw.maybe(draw.int(-5, 5)))


def trilu(draw):
    return node("Trilu", [anything(draw, 2), draw.maybe(np.int64(draw.int(-5, 5)))], 14, upper=draw.maybe(0))


def one_hot(draw):
    indices = draw.array(draw.shape(0, 3), draw.pick("int64", "int64", "int32", "float32"))
    depth = np.full(draw.pick([], [1]), draw.int(1, 5), draw.pick(indices.dtype, "int64", "float32"))
    values = draw.array([2], draw.pick("int64", "float32", "int32", "str"))
    return node("OneHot", [indices, depth, values], draw.opset("OneHot"), axis=draw.maybe(draw.axis(indices.ndim + 1)))


def split_to_sequence(draw):
    x = anything(draw, 1)
    axis = draw.axis(x.ndim)
    first = draw.int(0, x.shape[axis])
    sizes = draw.pick(None, np.int64(draw.int(1, 5)), np.int32([first, x.shape[axis] - first]))
    keepdims = draw.maybe(0) if x.size or sizes is None else None
    return node("SplitToSequence", [x, sizes], draw.opset("SplitToSequence"), axis=axis, keepdims=keepdims)


@pytest.mark.parametrize(
    "draw_node",
    [
        *(shape_of, reshape, flatten, squeeze, unsqueeze, transpose, blocks, concat, split, slices, pad, gather),
        *(gather_elements, gather_nd, scatter_elements, scatter_nd, compress, non_zero, reverse_sequence),
        *(constant_of_shape, expand, tile, ranges, eye_like, trilu, one_hot, split_to_sequence),
    ],
)
def test_drawn(draw_node):
    check_drawn(draw_node)


def test_a_scattered_mean_of_integers_is_rounded_down():
    (means,) = computed("ScatterElements", [np.int32([-2, 2]), [0, 1], np.int32([-3, 3])], 29, reduction="mean")
    assert means.tolist() == [-3, 2]
