"""Reductions and scans along axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import SameShape, scalar
from workbench.dialects.tensorflow.ops.helpers.dims import reduced_dims
from workbench.dialects.tensorflow.ops.helpers.variants import register_variant
from workbench.dialects.tensorflow.registry import op
from workbench.graph import Array, DType, Size
from workbench.graph.dim import maximum, minimum, product, total
from workbench.kernels.arrays import is_half, narrowed, widened
from workbench.kernels.reductions import (
    Axes,
    all_over,
    any_over,
    arg_max,
    arg_min,
    max_over,
    mean_over,
    min_over,
    norm_over,
    product_over,
    scan,
)
from workbench.kernels.summation import summed
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.elements import decided_by
from workbench.ops.fact import Fact
from workbench.ops.rules import axis_of, distinct_axes, replaced, unknown


class Reduction(Op):
    """Applies `function` over the axes that its second input names."""

    category = Category.REDUCE
    allocates = True
    keeps_sign = True
    host_memory = ("reduction_indices",)
    function: ClassVar[Callable[[Array, Axes, bool], Value]]
    on_sizes: ClassVar[Callable[[Sequence[Size]], Size] | None] = None
    """The same reduction of symbolic sizes."""
    keeps_one_element: ClassVar[bool] = True
    """Whether the reduction of a single element is that element."""
    keep_dims: bool

    def infer(self, x: Fact, axes: Fact) -> Inferred:
        return reduced_dims(x, axes, self.keep_dims)

    def symbolic(self, x: Fact, axes: Fact) -> Value:
        rule, elements, listed = type(self).on_sizes, x.elements, axes.ints
        if rule is None or elements is None or listed is None or not elements.size:
            return None
        gone = distinct_axes(listed, elements.ndim)
        count = math.prod(elements.shape[axis] for axis in gone)
        rows = np.moveaxis(elements, gone, range(len(gone))).reshape(count, -1).T
        return np.array([rule(list(row)) for row in rows], object).reshape(self.infer(x, axes))

    def run(self, x: Array, axes: Array) -> Value:
        gone = distinct_axes(axes.reshape(-1).tolist(), x.ndim)
        if not gone and self.keeps_one_element:
            return x.copy()
        return narrowed(type(self).function(widened(x), gone, self.keep_dims), x)

    def specialize(self, x: Fact, axes: Fact) -> Kernel:
        listed = axes.ints
        if not listed or x.rank is None or is_half(x.dtype) or not all(-x.rank <= a < x.rank for a in listed):
            return self.run
        function, keep_dims = type(self).function, self.keep_dims
        gone = tuple(axis % x.rank for axis in listed)
        return lambda x, _: function(x, gone, keep_dims)


register_variant(Reduction, "Sum", function=summed, on_sizes=total)
register_variant(Reduction, "Mean", function=mean_over)
register_variant(Reduction, "Prod", function=product_over, on_sizes=product)
register_variant(Reduction, "Max", function=max_over, on_sizes=partial(reduce, maximum))
register_variant(Reduction, "Min", function=min_over, on_sizes=partial(reduce, minimum))
register_variant(Reduction, "All", function=all_over, on_sizes=partial(decided_by, False))
register_variant(Reduction, "Any", function=any_over, on_sizes=partial(decided_by, True))
register_variant(Reduction, "EuclideanNorm", function=norm_over, keeps_one_element=False)


@op("L2Loss")
class L2Loss(Op):
    category = Category.REDUCE
    allocates = True

    def infer(self, x: Fact) -> Inferred:
        return ()

    def run(self, x: Array) -> Value:
        return narrowed(summed(np.square(widened(x)), tuple(range(x.ndim))) / 2, x)


class ArgExtreme(Op):
    """The index of an extreme along one axis. Of equal elements the first wins, and NaN never does."""

    category = Category.REDUCE
    allocates = True
    host_memory = ("dimension",)
    function: ClassVar[Callable[[Array, int], Value]]
    output_type: DType

    def infer(self, x: Fact, dimension: Fact) -> Inferred:
        if x.dims is None:
            return None
        if len(x.dims) <= 1:
            return ()
        axis = dimension.scalar
        return replaced(x.dims, axis_of(axis, len(x.dims)), ()) if isinstance(axis, int) else unknown(len(x.dims) - 1)

    def run(self, x: Array, dimension: Array) -> Value:
        axis = axis_of(scalar(dimension, "its axis"), x.ndim)
        return type(self).function(widened(x), axis).astype(self.output_type.numpy)


register_variant(ArgExtreme, "ArgMax", function=arg_max)
register_variant(ArgExtreme, "ArgMin", function=arg_min)


class Scan(SameShape):
    """The running reduction by `ufunc` along one axis."""

    category = Category.REDUCE
    allocates = True
    host_memory = ("axis",)
    ufunc: ClassVar[np.ufunc]
    exclusive: bool
    reverse: bool

    def symbolic(self, x: Fact, axis: Fact) -> Value:
        elements, along = x.elements, axis.value
        return None if elements is None or along is None else self.run(elements, along)

    def run(self, x: Array, axis: Array) -> Value:
        along = axis_of(scalar(axis, "its axis"), x.ndim)
        return narrowed(scan(self.ufunc, widened(x), along, exclusive=self.exclusive, reverse=self.reverse), x)


register_variant(Scan, "Cumsum", ufunc=np.add)
register_variant(Scan, "Cumprod", ufunc=np.multiply)
register_variant(Scan, "CumulativeLogsumexp", ufunc=np.logaddexp)
