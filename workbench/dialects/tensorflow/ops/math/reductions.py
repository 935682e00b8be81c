"""Reductions and scans along axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import SameShape, finite_range, is_half, narrowed, scalar, widened
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.graph.dim import maximum, minimum, product, total
from workbench.kernels.summation import summed
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import axis_of, replaced, unknown

Axes = tuple[int, ...]
_add_up: Kernel = np.add.reduce


def distinct_axes(axes: Sequence[int], rank: int) -> Axes:
    """The axes counted from the front, each of which may be named once."""
    found = tuple([axis_of(axis, rank) for axis in axes])
    if len(set(found)) != len(found):
        raise ShapeError(f"the axes {list(axes)} name an axis twice")
    return found


def reduced_dims(x: Fact, axes: Fact, keep_dims: bool) -> Dims | None:
    """The shape that a reduction leaves."""
    if not x.dims:
        return x.dims
    listed = axes.ints
    if listed is None:
        if keep_dims:
            return tuple(1 if size == 1 else UNKNOWN for size in x.dims)
        return unknown(len(x.dims) - axes.size)
    gone = {axis_of(axis, len(x.dims)) for axis in listed}
    return tuple(1 if axis in gone else size for axis, size in enumerate(x.dims) if keep_dims or axis not in gone)


class Reduction(Op):
    category = Category.REDUCE
    allocates = True
    keeps_sign = True
    host_memory = ("reduction_indices",)
    function: ClassVar[Callable[[Array, Axes, bool], Value]]
    on_sizes: ClassVar[Callable[[Sequence[Size]], Size] | None]
    keep_dims: bool

    def infer(self, x: Fact, axes: Fact) -> Inferred:
        return reduced_dims(x, axes, self.keep_dims)

    def symbolic(self, x: Fact, axes: Fact) -> Value:
        rule, elements, listed = type(self).on_sizes, x.elements, axes.ints
        if rule is None or elements is None or listed is None or not elements.size:
            return None
        gone = distinct_axes(listed, elements.ndim)
        rows = np.moveaxis(elements, gone, range(len(gone))).reshape(math.prod(elements.shape[a] for a in gone), -1).T
        return np.array([rule(list(row)) for row in rows], object).reshape(self.infer(x, axes))

    def run(self, x: Array, axes: Array) -> Value:
        gone = distinct_axes(axes.reshape(-1).tolist(), x.ndim)
        return (
            narrowed(type(self).function(widened(x), gone, self.keep_dims), x)
            if gone or self.node.op == "EuclideanNorm"
            else x.copy()
        )

    def specialize(self, x: Fact, axes: Fact) -> Kernel:
        listed = axes.ints
        if not listed or x.rank is None or is_half(x.dtype) or not all(-x.rank <= a < x.rank for a in listed):
            return self.run
        function, gone, keep_dims = type(self).function, tuple(a % x.rank for a in listed), self.keep_dims
        return lambda x, _: function(x, gone, keep_dims)


def _mean(x: Array, axes: Axes, keep_dims: bool) -> Value:
    count = math.prod([x.shape[axis] for axis in axes])
    if x.dtype.kind not in "iu":
        return summed(x, axes, keep_dims) / count
    sums = _add_up(x, axes, f"{x.dtype.kind}8", None, keep_dims)
    return ((sums - np.fmod(sums, count)) // count).astype(x.dtype)


def _extreme(ufunc: np.ufunc, end: int) -> Callable[[Array, Axes, bool], Value]:
    def function(x: Array, axes: Axes, keep_dims: bool) -> Value:
        if x.size:
            return ufunc.reduce(x, axes, keepdims=keep_dims)
        limits = finite_range(x.dtype) if x.dtype.kind in "iu" else (-np.inf, np.inf)
        return ufunc.reduce(x, axes, keepdims=keep_dims, initial=limits[end])

    return function


def _plain(ufunc: np.ufunc) -> Callable[[Array, Axes, bool], Value]:
    return lambda x, axes, keep_dims: ufunc.reduce(x, axes, x.dtype, keepdims=keep_dims)


def _norm(x: Array, axes: Axes, keep_dims: bool) -> Value:
    return np.sqrt(summed(np.asarray(x * x.conj()), axes, keep_dims)).astype(x.dtype)


def _decided_by(winner: bool) -> Callable[[Sequence[Size]], Size]:
    return lambda truths: winner if winner in truths else UNKNOWN if UNKNOWN in truths else not winner


def _reduction(name: str, function: Callable[..., Value], on_sizes: Callable[..., Any] | None = None) -> None:
    op(name)(type(name, (Reduction,), {"function": function, "on_sizes": on_sizes}))


_reduction("Sum", summed, total)
_reduction("Mean", _mean)
_reduction("Prod", _plain(np.multiply), product)
_reduction("Max", _extreme(np.maximum, 0), lambda sizes: reduce(maximum, sizes))
_reduction("Min", _extreme(np.minimum, 1), lambda sizes: reduce(minimum, sizes))
_reduction("All", _plain(np.logical_and), _decided_by(False))
_reduction("Any", _plain(np.logical_or), _decided_by(True))
_reduction("EuclideanNorm", _norm)


@op("L2Loss")
class L2Loss(Op):
    category = Category.REDUCE
    allocates = True

    def infer(self, x: Fact) -> Inferred:
        return ()

    def run(self, x: Array) -> Value:
        return narrowed(summed(np.square(widened(x)), tuple(range(x.ndim))) / 2, x)


@op("ArgMax", "ArgMin")
class ArgExtreme(Op):
    """Of equal elements the first wins, and NaN never does."""

    category = Category.REDUCE
    allocates = True
    host_memory = ("dimension",)
    output_type: DType

    def infer(self, x: Fact, dimension: Fact) -> Inferred:
        if x.dims is None:
            return None
        if len(x.dims) <= 1:
            return ()
        axis = dimension.scalar
        return replaced(x.dims, axis_of(axis, len(x.dims)), ()) if isinstance(axis, int) else unknown(len(x.dims) - 1)

    def run(self, x: Array, dimension: Array) -> Value:
        x, axis, largest = widened(x), axis_of(scalar(dimension, "its axis"), x.ndim), self.node.op == "ArgMax"
        if x.dtype.kind == "f":
            x = (np.fmax if largest else np.fmin)(x, finite_range(x.dtype)[not largest])
        return (x.argmax(axis) if largest else x.argmin(axis)).astype(self.output_type.numpy)


@op("Cumsum", "Cumprod", "CumulativeLogsumexp")
class Scan(SameShape):
    category = Category.REDUCE
    allocates = True
    host_memory = ("axis",)
    exclusive: bool
    reverse: bool

    def symbolic(self, x: Fact, axis: Fact) -> Value:
        elements, along = x.elements, axis.value
        return None if elements is None or along is None else self.run(elements, along)

    def run(self, x: Array, axis: Array) -> Value:
        ufuncs: dict[str, np.ufunc] = {"Cumsum": np.add, "Cumprod": np.multiply}
        ufunc, along = ufuncs.get(self.node.op, np.logaddexp), axis_of(scalar(axis, "its axis"), x.ndim)
        source = widened(x)
        result = np.empty(x.shape, source.dtype)
        source, target = (a.swapaxes(0, along)[:: -1 if self.reverse else 1] for a in (source, result))
        if self.exclusive:
            target[:1] = ufunc.identity
            source, target = source[:-1], target[1:]
        ufunc.accumulate(source, 0, result.dtype, target)
        return narrowed(result, x)
