"""Joining tensors and taking them apart."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import checked, scalar, sizes_or_unknown
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import total
from workbench.kernels.indexing import split_by_sizes
from workbench.ops.base import Inferred, Kernel, Op, Value
from workbench.ops.elements import is_a_size
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import axis_of, divides, non_negative, replaced, same, same_dims, unknown


def _concatenated(xs: Sequence[Fact], axis: Size) -> Dims | None:
    ranks = {x.rank for x in xs if x.rank is not None}
    if len(ranks) > 1:
        raise ShapeError(f"its inputs must have one rank, but are {', '.join(map(str, xs))}")
    if not ranks:
        return None
    (rank,) = ranks
    if not isinstance(axis, int) and rank != 1:
        return unknown(rank)
    along = axis_of(axis, rank) if isinstance(axis, int) else 0
    shapes = [x.with_rank(rank) for x in xs]
    others = same_dims(*[replaced(dims, along, [UNKNOWN]) for dims in shapes], what=f"shapes apart from axis {along}")
    return replaced(others or (), along, [total(dims[along] for dims in shapes)])


@op("ConcatV2")
class ConcatV2(Op):
    allocates = True
    moves = slice(0, -1)
    host_memory = ("axis",)

    def infer(self, *inputs: Fact) -> Inferred:
        return _concatenated(inputs[:-1], inputs[-1].scalar)

    def run(self, *inputs: Array) -> Value:
        return np.concatenate(inputs[:-1], inputs[-1].item())


@op("Concat")
class Concat(Op):
    allocates = True
    moves = slice(1, None)
    host_memory = ("concat_dim",)

    def infer(self, axis: Fact, *xs: Fact) -> Inferred:
        return _concatenated(xs, axis.scalar)

    def run(self, axis: Array, *xs: Array) -> Value:
        return np.concatenate(xs, axis.item())


@op("ConcatOffset")
class ConcatOffset(Op):
    keeps_sign = True

    def infer(self, axis: Fact, *shapes: Fact) -> Inferred:
        return [same_dims(*[shape.with_rank(1) for shape in shapes])] * len(shapes)

    def symbolic(self, axis: Fact, *shapes: Fact) -> Value:
        along = axis.scalar
        elements = [shape.elements for shape in shapes if shape.elements is not None]
        return self._offsets(along, elements) if isinstance(along, int) and len(elements) == len(shapes) else None

    def run(self, axis: Array, *shapes: Array) -> Value:
        _concatenated([Fact(None, shape.tolist()) for shape in shapes], axis.item())
        return self._offsets(axis.item(), shapes)

    @staticmethod
    def _offsets(axis: int, shapes: Sequence[Array]) -> list[Array]:
        sizes = np.stack(shapes)
        offsets = np.zeros_like(sizes)
        offsets[1:, axis] = sizes[:-1, axis].cumsum()
        return list(offsets)


@op("Pack")
class Pack(Op):
    allocates = True
    moves = slice(None)
    axis: int

    def infer(self, *xs: Fact) -> Inferred:
        dims = same_dims(*[x.dims for x in xs])
        if dims is None:
            return None
        axis = axis_of(self.axis, len(dims) + 1)
        return (*dims[:axis], len(xs), *dims[axis:])

    def run(self, *xs: Array) -> Value:
        if self.axis == 0 and xs[0].dtype.kind != "O":
            return np.array(xs, xs[0].dtype)
        return np.stack(xs, self.axis)


@op("Unpack")
class Unpack(Op):
    moves = slice(0, 1)
    num: int
    axis: int

    def infer(self, x: Fact) -> Inferred:
        if x.dims is None:
            return [None] * self.num
        axis = axis_of(self.axis, len(x.dims))
        same(x.dims[axis], self.num, f"size on axis {axis} and its number of outputs")
        return [replaced(x.dims, axis, ())] * self.num

    def run(self, x: Array) -> Value:
        axis = axis_of(self.axis, x.ndim)
        if x.shape[axis] != self.num:
            checked(self, x)
        before: Value = (slice(None),) * axis
        return [x[(*before, index, ...)] for index in range(self.num)]


@op("Split")
class Split(Op):
    moves = slice(1, 2)
    host_memory = ("split_dim",)
    num_split: int

    def _part(self, size: Size) -> Size:
        if not divides(self.num_split, size):
            raise ShapeError(f"a size of {size} does not split into {self.num_split} equal parts")
        return size // self.num_split

    def infer(self, axis: Fact, x: Fact) -> Inferred:
        along = axis.scalar
        if x.dims is None or not isinstance(along, int):
            return [x.dims if self.num_split == 1 else unknown(x.rank)] * self.num_split
        along = axis_of(along, len(x.dims))
        return [replaced(x.dims, along, [self._part(x.dims[along])])] * self.num_split

    def run(self, axis: Array, x: Array) -> Value:
        along = axis_of(scalar(axis, "its axis"), x.ndim)
        return split_by_sizes(x, along, [self._part(x.shape[along])] * self.num_split)  # type: ignore[list-item]

    def specialize(self, axis: Fact, x: Fact) -> Kernel:
        along = axis.scalar
        if not isinstance(along, int) or axis.rank or not x.dims or not -len(x.dims) <= along < len(x.dims):
            return self.run
        size = x.dims[along]
        if not isinstance(size, int) or not size or size % self.num_split:
            return self.run
        step, before = size // self.num_split, (slice(None),) * (along % len(x.dims))
        indices = [(*before, slice(start, start + step)) for start in range(0, size, step)]
        return lambda _, x: [x[index] for index in indices]


@op("SplitV")
class SplitV(Op):
    moves = slice(0, 1)
    host_memory = ("size_splits", "split_dim")
    num_split: int

    def infer(self, x: Fact, size_splits: Fact, axis: Fact) -> Inferred:
        along = axis.scalar
        if x.dims is None or not isinstance(along, int) or (self.num_split == 1 and size_splits.value is None):
            return [x.dims if self.num_split == 1 else unknown(x.rank)] * self.num_split
        along = axis_of(along, len(x.dims))
        sizes = sizes_or_unknown(size_splits, self.num_split, "size_splits")
        if sizes.count(-1) > 1:
            raise ShapeError("only one of the sizes may be -1")
        if -1 not in sizes:  # then a formula that may be negative may be the -1
            sizes = tuple(
                size if isinstance(size, int) or is_a_size(size, size_splits.signed) else UNKNOWN for size in sizes
            )
        free = [index for index, size in enumerate(sizes) if size == -1]
        if not free:
            free = [index for index, size in enumerate(sizes) if size is UNKNOWN]
        if len(free) == 1:
            sizes = replaced(sizes, free[0], [x.dims[along] - total(replaced(sizes, free[0], ()))])
        same(total(sizes), x.dims[along], f"parts' total and the size of axis {along}")
        return [replaced(x.dims, along, [non_negative(size)]) for size in sizes]

    def run(self, x: Array, size_splits: Array, axis: Array) -> Value:
        along = axis_of(axis.item(), x.ndim)
        return split_by_sizes(x, along, [dims[along] for dims in checked(self, x, size_splits, axis)])
