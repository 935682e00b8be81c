"""Reductions, scans and searches along axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import ClassVar

import numpy as np

from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.graph.dim import maximum, minimum, product, total
from workbench.kernels.elementwise.activations import softmax
from workbench.kernels.reductions import axes as reductions
from workbench.kernels.reductions.axes import Axes
from workbench.kernels.reductions.sorting import top_k
from workbench.kernels.reductions.summation import summed
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.elements import decided_by
from workbench.ops.fact import Dims, Fact
from workbench.ops.operands import OperandOp
from workbench.ops.registry import variant
from workbench.ops.rules import axis_of, distinct_axes, fresh, non_negative, reaches, replaced, unknown


class _AlongAxes(OperandOp):
    category = Category.REDUCE
    allocates = True
    in_float32 = True


class Reduction(_AlongAxes):
    """Applies `function` over the axes that its second operand lists."""

    function: ClassVar[Callable[[Array, Axes, bool], Value]]
    on_sizes: ClassVar[Callable[[Sequence[Size]], Size] | None] = None
    """The same reduction of symbolic sizes."""
    keeps_one_element: ClassVar[bool] = True
    """Whether the reduction of a single element is that element."""
    keeps_axes = False
    """Whether the reduced axes stay, with the size 1."""
    no_axes_mean_none = True
    """If not, it reduces over all axes when none is listed."""
    may_repeat_axes = False

    def axes_of(self, listed: Sequence[int], rank: int) -> Axes:
        if not listed and not self.no_axes_mean_none:
            return tuple(range(rank))
        if self.may_repeat_axes:
            return tuple(sorted({axis_of(axis, rank) for axis in listed}))
        return distinct_axes(listed, rank)

    def shapes(self, x: Fact, axes: Fact | None = None) -> Inferred:
        if axes is not None and axes.size != 0:
            if axes.ints is None and self.may_repeat_axes and axes.size != 1 and not self.keeps_axes:
                return None
            return reduced_dims(x, axes, self.keeps_axes)
        if self.no_axes_mean_none:
            return x.dims
        return (x.dims and [1] * len(x.dims)) if self.keeps_axes else ()

    def compute_sizes(self, x: Fact, axes: Fact | None = None) -> Value:
        rule, elements = type(self).on_sizes, x.elements
        listed = () if axes is None else axes.ints
        if rule is None or elements is None or listed is None or not elements.size:
            return None
        gone = self.axes_of(listed, elements.ndim)
        count = math.prod(elements.shape[axis] for axis in gone)
        rows = np.moveaxis(elements, gone, range(len(gone))).reshape(count, -1).T
        return np.array([rule(list(row)) for row in rows], object).reshape(self.shapes(x, axes))

    def compute(self, x: Array, axes: Array | None = None) -> Value:
        gone = self.axes_of([] if axes is None else axes.ravel().tolist(), x.ndim)
        if not gone and self.keeps_one_element:
            return x.copy()
        return type(self).function(np.asarray(x), gone, bool(self.keeps_axes))

    def prepared(self, x: Fact, axes: Fact | None = None) -> Kernel:
        listed = () if axes is None else axes.ints
        if not listed or not x.rank or len({axis % x.rank for axis in listed}) < len(listed):
            return self.compute
        function, keeps_axes = type(self).function, bool(self.keeps_axes)
        gone = self.axes_of(listed, x.rank)
        return lambda x, _: function(x, gone, keeps_axes)


def reduced_dims(x: Fact, axes: Fact, keeps_axes: bool) -> Dims | None:
    """The shape that a reduction over these axes leaves."""
    if not x.dims:
        return x.dims
    if axes.ints is None:
        return tuple(1 if size == 1 else UNKNOWN for size in x.dims) if keeps_axes else unknown(len(x.dims) - axes.size)
    gone = {axis_of(axis, len(x.dims)) for axis in axes.ints}
    return tuple(1 if axis in gone else size for axis, size in enumerate(x.dims) if keeps_axes or axis not in gone)


SUM = variant(Reduction, function=summed, on_sizes=total, keeps_sign=True)
MEAN = variant(Reduction, function=reductions.mean_over)
PRODUCT = variant(Reduction, function=reductions.product_over, on_sizes=product, keeps_sign=True)
LARGEST = variant(Reduction, function=reductions.max_over, on_sizes=partial(reduce, maximum), keeps_sign=True)
SMALLEST = variant(Reduction, function=reductions.min_over, on_sizes=partial(reduce, minimum), keeps_sign=True)
ALL = variant(Reduction, function=reductions.all_over, on_sizes=partial(decided_by, False))
ANY = variant(Reduction, function=reductions.any_over, on_sizes=partial(decided_by, True))
NORM = variant(Reduction, function=reductions.norm_over, keeps_one_element=False)


class ArgExtreme(_AlongAxes):
    """The index of an extreme along the axis that is its second operand."""

    function: ClassVar[Callable[[Array, int], Value]]
    """Gives the first index. Formats differ in what a NaN does."""
    keeps_axis = False
    prefers_last = False

    def shapes(self, x: Fact, axis: Fact) -> Inferred:
        if x.dims is None:
            return None
        if not isinstance(axis.scalar, int):
            return unknown(len(x.dims) if self.keeps_axis else len(x.dims) - 1)
        return replaced(x.dims, axis_of(axis.scalar, len(x.dims)), [1] if self.keeps_axis else [])

    def compute(self, x: Array, axis: Array) -> Value:
        along, find = axis_of(axis.item(), x.ndim), type(self).function
        found = x.shape[along] - 1 - find(np.flip(x, along), along) if self.prefers_last else find(x, along)
        indices = np.asarray(found, DType.of(self.output_dtypes[0]).numpy)
        return np.expand_dims(indices, along) if self.keeps_axis else indices


class Cumulative(_AlongAxes):
    """The running reduction by a ufunc, along the axis that is its second operand."""

    function: ClassVar[np.ufunc]
    leaves_out_own = False
    """Whether each element is left out of its own result."""
    is_backwards = False

    def shapes(self, x: Fact, axis: Fact) -> Inferred:
        return x.with_min_rank(1)

    def compute_sizes(self, x: Fact, axis: Fact) -> Value:
        return None if x.elements is None or axis.value is None else self.compute(x.elements, axis.value)

    def compute(self, x: Array, axis: Array) -> Value:
        along = axis_of(axis.item(), x.ndim)
        return reductions.scan(self.function, x, along, exclusive=self.leaves_out_own, reverse=self.is_backwards)


RUNNING_SUM = variant(Cumulative, function=np.add)
RUNNING_PRODUCT = variant(Cumulative, function=np.multiply)
RUNNING_LOG_SUM = variant(Cumulative, function=np.logaddexp)


class TopK(_AlongAxes):
    """The k largest elements along an axis, sorted, and their indices. Of equal elements the first comes first."""

    gives_several = True
    axis = -1
    takes_largest = True

    def shapes(self, x: Fact, k: Fact) -> Inferred:
        count = fresh() if k.scalar is UNKNOWN else non_negative(k.scalar, "k")
        if x.dims is None:
            return None, None
        axis = axis_of(self.axis, len(x.dims))
        if not reaches(x.dims[axis], count):
            raise ShapeError(f"it cannot take the top {count} of {x.dims[axis]} elements")
        return [replaced(x.dims, axis, [count])] * 2

    def compute(self, x: Array, k: Array) -> Value:
        self.checked(x, k)
        rows, count = x.swapaxes(self.axis, -1), k.item()
        if self.takes_largest:
            values, indices = top_k(rows, count)
        else:
            indices = np.argsort(rows, -1, "stable")[..., :count]
            values = np.take_along_axis(rows, indices, -1)
        indices = indices.astype(DType.of(self.output_dtypes[1]).numpy, copy=False)
        return values.swapaxes(self.axis, -1), indices.swapaxes(self.axis, -1)


class Softmax(_AlongAxes):
    """Applies `function` to each row along an axis."""

    effort = 10
    function: ClassVar[Kernel] = staticmethod(softmax)
    """Works along the last axis."""
    takes_out: ClassVar[bool] = True
    """Whether `function` has an `out` argument, which may be its operand."""
    axis = -1
    takes_later_axes = False
    """Whether a row spans the axis and all after it."""

    def shapes(self, x: Fact) -> Inferred:
        if x.dims is not None:
            axis_of(self.axis, len(x.dims))
        return x.dims

    def works_by_rows(self, rank: int, inputs: Sequence[Fact] = ()) -> bool:
        return self.axis in (-1, rank - 1)

    def compute(self, x: Array) -> Value:
        axis, function = axis_of(self.axis, x.ndim), type(self).function
        if not x.size:
            return x.copy()
        if axis == x.ndim - 1:
            return function(x)
        if self.takes_later_axes:
            return function(x.reshape(math.prod(x.shape[:axis]), -1)).reshape(x.shape)
        return function(x.swapaxes(axis, -1)).swapaxes(axis, -1)

    def overwriting(self, x: Fact) -> Kernel | None:
        is_by_rows = self.axis == -1 or (x.rank is not None and self.works_by_rows(x.rank))
        return type(self).function if self.takes_out and self.is_plain and is_by_rows else None
