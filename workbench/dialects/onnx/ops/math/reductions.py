"""Reductions, scans and searches along axes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op, register_variant
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import maximum, minimum, product, total
from workbench.kernels import reductions
from workbench.kernels.reductions import Axes
from workbench.kernels.sorting import top_k
from workbench.kernels.summation import summed
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import axis_of, fresh, non_negative, reaches, replaced, unknown


class Reduction(OnnxOp):
    """Without axes it reduces over all of them, or with `noop_with_empty_axes` over none."""

    category = Category.REDUCE
    allocates = True
    in_float32 = True
    became_inputs: ClassVar = {"axes": 1}
    function: ClassVar[Kernel]
    on_sizes: ClassVar[Callable[[Sequence[Size]], Size] | None] = None
    keepdims: int
    noop_with_empty_axes: int = 0

    def axes_of(self, listed: Sequence[int], rank: int) -> Axes:
        if not listed and not self.noop_with_empty_axes:
            return tuple(range(rank))
        return tuple(sorted({axis_of(axis, rank) for axis in listed}))

    def shapes(self, x: Fact, axes: Fact | None = None) -> Inferred:
        listed = () if axes is None or axes.size == 0 else axes.ints
        if x.dims is None:
            return () if listed == () and not (self.keepdims or self.noop_with_empty_axes) else None
        if listed is None:
            return [1 if size == 1 else UNKNOWN for size in x.dims] if self.keepdims else self._rank_alone(x, axes)
        gone = self.axes_of(listed, len(x.dims))
        return [1 if axis in gone else size for axis, size in enumerate(x.dims) if self.keepdims or axis not in gone]

    @staticmethod
    def _rank_alone(x: Fact, axes: Fact | None) -> Inferred:
        """Several axes that are not known may be the same one."""
        return unknown(x.rank - 1) if x.rank and axes is not None and axes.size == 1 else None

    def compute_sizes(self, x: Fact, axes: Fact | None = None) -> Value:
        rule, listed = type(self).on_sizes, () if axes is None else axes.ints
        if rule is None or x.elements is None or not x.elements.size or listed is None or x.dtype == "bool":
            return None
        if len(self.axes_of(listed, x.elements.ndim)) < x.elements.ndim:
            return None
        return np.full(self.shapes(x, axes), rule(list(x.elements.flat)), object)

    def compute(self, x: Array, axes: Array | None = None) -> Value:
        listed = [] if axes is None else axes.ravel().tolist()
        return type(self).function(np.asarray(x), self.axes_of(listed, x.ndim), bool(self.keepdims))


def _in_floats(function: Kernel) -> Kernel:
    """A reduction of floats, made to take integers too."""

    def reduction(x: Array, axes: Axes, keep_dims: bool) -> Value:
        if x.dtype.kind == "f":
            return function(x, axes, keep_dims)
        return function(x.astype(np.float64), axes, keep_dims).astype(x.dtype)

    return reduction


def _summing(term: Kernel) -> Kernel:
    return lambda x, axes, keep_dims: summed(np.asarray(term(x)), axes, keep_dims)


def _log_sum(x: Array, axes: Axes, keep_dims: bool) -> Value:
    return np.log(summed(x, axes, keep_dims))


def _log_sum_exp(x: Array, axes: Axes, keep_dims: bool) -> Value:
    largest = reductions.max_over(x, axes, keep_dims=True)
    shift = np.where(np.isfinite(largest), largest, 0)
    result = _log_sum(np.asarray(np.exp(x - shift)), axes, keep_dims=True) + shift
    return result if keep_dims else result.squeeze(axes)


def _mean(x: Array, axes: Axes, keep_dims: bool) -> Value:
    """The mean of nothing is 0, as in ONNX Runtime."""
    return (reductions.mean_over if x.size else summed)(x, axes, keep_dims)


def _max(x: Array, axes: Axes, keep_dims: bool) -> Value:
    return (reductions.any_over if x.dtype == bool else reductions.max_over)(x, axes, keep_dims)


def _min(x: Array, axes: Axes, keep_dims: bool) -> Value:
    return (reductions.all_over if x.dtype == bool else reductions.min_over)(x, axes, keep_dims)


register_variant(Reduction, "ReduceSum", function=summed, on_sizes=total, keeps_sign=True)
register_variant(Reduction, "ReduceProd", function=reductions.product_over, on_sizes=product, keeps_sign=True)
register_variant(Reduction, "ReduceMax", function=_max, on_sizes=lambda all: reduce(maximum, all), keeps_sign=True)
register_variant(Reduction, "ReduceMin", function=_min, on_sizes=lambda all: reduce(minimum, all), keeps_sign=True)
register_variant(Reduction, "ReduceMean", function=_mean)
register_variant(Reduction, "ReduceL1", function=_summing(np.abs))
register_variant(Reduction, "ReduceSumSquare", function=_summing(np.square))
register_variant(Reduction, "ReduceL2", function=_in_floats(reductions.norm_over))
register_variant(Reduction, "ReduceLogSum", function=_in_floats(_log_sum))
register_variant(Reduction, "ReduceLogSumExp", function=_in_floats(_log_sum_exp))


class ArgExtreme(OnnxOp):
    category = Category.REDUCE
    allocates = True
    in_float32 = True
    function: ClassVar[Kernel]
    axis: int
    keepdims: int
    select_last_index: int = 0

    def shapes(self, x: Fact) -> Inferred:
        if x.dims is None:
            return None
        return replaced(x.dims, axis_of(self.axis, len(x.dims)), [1] if self.keepdims else [])

    def compute(self, x: Array) -> Value:
        axis, find = axis_of(self.axis, x.ndim), type(self).function
        if not x.size and 0 in replaced(x.shape, axis, ()):  # there is nothing to search, even if the axis is empty
            return np.zeros(self.shapes(Fact.of(x)), np.int64)
        if not self.select_last_index:
            return find(x, axis, keepdims=bool(self.keepdims))
        return x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=bool(self.keepdims))


register_variant(ArgExtreme, "ArgMax", function=np.argmax)
register_variant(ArgExtreme, "ArgMin", function=np.argmin)


class Cumulative(OnnxOp):
    category = Category.REDUCE
    allocates = True
    in_float32 = True
    became_inputs: ClassVar = {"axis": 1}
    function: ClassVar[np.ufunc]
    exclusive: int = 0
    reverse: int = 0

    def shapes(self, x: Fact, axis: Fact) -> Inferred:
        return x.with_min_rank(1)

    def compute(self, x: Array, axis: Array) -> Value:
        along = axis_of(axis.item(), x.ndim)
        return reductions.scan(self.function, x, along, exclusive=bool(self.exclusive), reverse=bool(self.reverse))


register_variant(Cumulative, "CumSum", function=np.add)
register_variant(Cumulative, "CumProd", function=np.multiply)
register_variant(Cumulative, "LogCumSumExp", function=np.logaddexp)


@op("TopK")
class TopK(OnnxOp):
    """Its results are always sorted. Of equal elements the first comes first."""

    category = Category.REDUCE
    allocates = True
    in_float32 = True
    became_inputs: ClassVar = {"k": 1}
    axis: int
    largest: int = 1

    def shapes(self, x: Fact, k: Fact) -> Inferred:
        if x.dims is None:
            return None, None
        axis = axis_of(self.axis, len(x.dims))
        count = fresh() if k.scalar is UNKNOWN else non_negative(k.scalar, "k")
        if not reaches(x.dims[axis], count):
            raise ShapeError(f"it cannot take {count} of {x.dims[axis]} elements")
        dims = replaced(x.dims, axis, [count])
        return dims, dims

    def compute(self, x: Array, k: Array) -> Value:
        self.shapes(Fact.of(x), Fact.of(k))
        rows, count = x.swapaxes(self.axis, -1), k.item()
        if self.largest:
            values, indices = top_k(rows, count)
        else:
            indices = np.argsort(rows, -1, "stable")[..., :count]
            values = np.take_along_axis(rows, indices, -1)
        return values.swapaxes(self.axis, -1), indices.swapaxes(self.axis, -1)


@op("Unique")
class Unique(OnnxOp):
    category = Category.REDUCE
    data_dependent = True
    in_float32 = True
    axis: int | None = None
    sorted: int

    def shapes(self, x: Fact) -> Inferred:
        count = fresh()
        if self.axis is None:
            return [count], [count], [x.size], [count]
        if x.dims is None:
            return None, [count], [UNKNOWN], [count]
        axis = axis_of(self.axis, len(x.dims))
        return replaced(x.dims, axis, [count]), [count], [x.dims[axis]], [count]

    def compute(self, x: Array) -> Value:
        x, axis = (x.reshape(-1), 0) if self.axis is None else (x, axis_of(self.axis, x.ndim))
        keys = np.unique(x.ravel(), return_inverse=True)[1].reshape(x.shape)  # numpy cannot compare rows of strings
        _, first, places, counts = np.unique(keys, True, True, True, axis if x.ndim > 1 else None)
        order = np.arange(len(first)) if self.sorted else np.argsort(first)
        return x.take(first[order], axis), first[order], np.argsort(order)[places.ravel()], counts[order]
