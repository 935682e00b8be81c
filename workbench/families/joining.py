"""The ops that join tensors along an axis, and split them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from workbench.errors import ShapeError
from workbench.families.checks import checked
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import at_least, ceil_divide, choose, total
from workbench.kernels.layout.indexing import split_by_sizes
from workbench.ops.base import Inferred, Kernel, Op, Value
from workbench.ops.elements import is_a_size
from workbench.ops.fact import Dims, Fact
from workbench.ops.operands import OperandOp
from workbench.ops.rules import (
    axis_of,
    divided,
    ignores_empty_tensors,
    non_negative,
    replaced,
    same,
    same_dims,
    unknown,
)


class Concat(OperandOp):
    """Joins the operands after the first, which is the axis."""

    allocates = True
    moves = slice(None)
    ignores_empty_parts = False
    """Whether a part that is empty along the axis may have any sizes on the others."""

    def shapes(self, axis: Fact, *xs: Fact) -> Inferred:
        ranks = {x.rank for x in xs if x.rank is not None}
        if len(ranks) > 1:
            raise ShapeError(f"its inputs must have one rank, but are {', '.join(map(str, xs))}")
        if not ranks:
            return None
        (rank,) = ranks
        if not isinstance(axis.scalar, int) and rank != 1:
            return unknown(rank)
        along = axis_of(axis.scalar, rank) if isinstance(axis.scalar, int) else 0
        lengths = [x.with_rank(rank)[along] for x in xs]
        parts = [replaced(x.with_rank(rank), along, [UNKNOWN]) for x in xs]
        return replaced(self._common_dims(along, lengths, parts), along, [total(lengths)])

    def _common_dims(self, along: int, lengths: Sequence[Size], parts: Sequence[Dims]) -> Dims:
        """The result's sizes on the other axes, from each part's length and its own sizes."""
        counting = [(length, dims) for length, dims in zip(lengths, parts, strict=True) if length != 0]
        binding = [dims for length, dims in counting if at_least(length, 1)]
        if not self.ignores_empty_parts:
            binding = list(parts)
        elif len(binding) < len(counting) and len(set(parts)) > 1 and ignores_empty_tensors():
            binding = [dims for _, dims in counting]
        if binding:
            return same_dims(*binding, what=f"shapes apart from axis {along}") or ()
        sizes = parts[0]
        for length, dims in reversed(counting):
            sizes = tuple(choose(own, length, otherwise) for own, otherwise in zip(dims, sizes, strict=True))
        return sizes

    def compute(self, axis: Array, *xs: Array) -> Value:
        along = axis.item()
        try:
            return np.concatenate(xs, along)
        except ValueError:
            self.checked(axis, *xs)
            return np.concatenate([x for x in xs if x.shape[along]] or xs[:1], along)


class Split(OperandOp):
    """Cuts a tensor along an axis into a part for each output. Without sizes the parts are equal."""

    moves = slice(0, 1)
    gives_several = True
    has_a_free_size = False
    """Whether one size may be -1, for the rest."""
    last_may_be_shorter = False
    """Whether parts without sizes need not come out even."""

    def shapes(self, x: Fact, sizes: Fact | None, axis: Fact) -> Inferred:
        count, along = self.output_count, axis.scalar
        if count == 1 and sizes is not None and sizes.value is None:
            return [x.dims]
        if x.dims is None or not isinstance(along, int):
            return [x.dims if count == 1 else unknown(x.rank)] * count
        along = axis_of(along, len(x.dims))
        return [replaced(x.dims, along, [size]) for size in self._lengths(x.dims[along], sizes)]

    def _lengths(self, whole: Size, sizes: Fact | None) -> Sequence[Any]:
        count = self.output_count
        if sizes is None or (sizes.size == 0 and not self.has_a_free_size):
            if not self.last_may_be_shorter:
                return [divided(whole, count, "elements along the axis")] * count
            part = ceil_divide(whole, count)
            return [*[part] * (count - 1), non_negative(whole - part * (count - 1), "the last part")]
        lengths = (UNKNOWN,) * count if sizes.sizes is None else sizes.sizes
        if len(lengths) != count:
            raise ShapeError(f"it is given {len(lengths)} sizes for {count} outputs")
        free = [index for index, size in enumerate(lengths) if size == -1 and self.has_a_free_size]
        if len(free) > 1:
            raise ShapeError("only one of the sizes may be -1")
        if not free:
            if self.has_a_free_size:  # a formula that may be negative may be the -1
                lengths = tuple(s if isinstance(s, int) or is_a_size(s, sizes.signed) else UNKNOWN for s in lengths)
            free = [index for index, size in enumerate(lengths) if size is UNKNOWN]
        if len(free) == 1:
            lengths = replaced(lengths, free[0], [whole - total(replaced(lengths, free[0], ()))])
        same(total(lengths), whole, "parts' total and the size of the axis")
        return list(map(non_negative, lengths))

    def compute(self, x: Array, sizes: Array | None, axis: Array) -> Value:
        along = axis_of(axis.item(), x.ndim)
        return split_by_sizes(x, along, self._lengths(x.shape[along], None if sizes is None else Fact.of(sizes)))

    def prepared(self, x: Fact, sizes: Fact | None, axis: Fact) -> Kernel:
        along = axis.scalar
        if not isinstance(along, int) or not x.dims or (sizes is not None and sizes.value is None):
            return self.compute
        if not isinstance(x.size_of(along), int):
            return self.compute
        before = (slice(None),) * (along % len(x.dims))
        ends = np.cumsum([0, *self._lengths(x.dims[along], sizes)]).tolist()
        indices = [(*before, slice(start, end)) for start, end in pairwise(ends)]
        return lambda x, *_: [x[index] for index in indices]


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


class Unpack(Op):
    moves = slice(0, 1)
    gives_several = True
    axis: int

    def infer(self, x: Fact) -> Inferred:
        if x.dims is None:
            return [None] * len(self.output_dtypes)
        axis = axis_of(self.axis, len(x.dims))
        same(x.dims[axis], len(self.output_dtypes), f"size on axis {axis} and its number of outputs")
        return [replaced(x.dims, axis, ())] * len(self.output_dtypes)

    def run(self, x: Array) -> Value:
        axis = axis_of(self.axis, x.ndim)
        if x.shape[axis] != len(self.output_dtypes):
            checked(self, x)
        before: Value = (slice(None),) * axis
        return [x[(*before, index, ...)] for index in range(len(self.output_dtypes))]
