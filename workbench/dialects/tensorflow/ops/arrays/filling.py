"""Ops that make a tensor from sizes, and arithmetic on whole shapes."""

from __future__ import annotations

import math

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import SameShape, checked, length
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.graph.dim import ceil_divide, equal, maximum
from workbench.kernels.arrays import narrowed, widened, zeros
from workbench.kernels.indexing import one_hot
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.demands import Lookup
from workbench.ops.fact import SMALL, Fact
from workbench.ops.rules import axis_of, broadcast_dims, dims_from, non_negative
from workbench.ops.tensor_list import zeros_like


@op("Fill")
class Fill(Op):
    allocates = True
    moves = slice(1, 2)
    host_memory = ("dims",)

    def infer(self, shape: Fact, value: Fact) -> Inferred:
        if (shape.rank or 0) > 1 or (value.rank or 0) > 1 or equal(value.size, 1) is False:
            raise ShapeError(f"it needs a vector of sizes and a scalar, but has {shape} and {value}")
        return dims_from(shape)

    def run(self, shape: Array, value: Array) -> Value:
        if shape.ndim != 1 or value.ndim:
            checked(self, shape, value)
        return np.full(shape.reshape(-1).tolist(), value.reshape(()), value.dtype)


@op("Empty")
class Empty(Op):
    allocates = True
    skippable = True
    dtype: DType

    def infer(self, shape: Fact) -> Inferred:
        return dims_from(shape)

    def run(self, shape: Array) -> Value:
        return zeros(shape.tolist(), self.dtype.numpy)


@op("ZerosLike")
class ZerosLike(SameShape):
    allocates = True
    keeps_sign = True

    def symbolic(self, x: Fact) -> Value:
        return _filled_like(x, 0)

    def run(self, x: Array) -> Value:
        return zeros_like(x) if self.output_dtypes[0] == "variant" else zeros(x.shape, x.dtype)


@op("OnesLike")
class OnesLike(SameShape):
    allocates = True
    keeps_sign = True

    def symbolic(self, x: Fact) -> Value:
        return _filled_like(x, 1)

    def run(self, x: Array) -> Value:
        return np.ones(x.shape, x.dtype)


def _filled_like(x: Fact, number: int) -> Array | None:
    if not x.is_small:
        return None
    return np.full(x.static or (), bool(number) if x.dtype == "bool" else number, object)


@op("Range")
class Range(Op):
    allocates = True
    keeps_sign = True
    host_memory = ("start", "limit", "delta")

    def infer(self, start: Fact, limit: Fact, delta: Fact) -> Inferred:
        if start.dtype is not None and start.dtype.is_integer:
            step, span = delta.scalar, limit.scalar - start.scalar
            if step == 0:
                raise ShapeError("its step cannot be 0")
            if isinstance(step, int):  # a run fails if the span and the step point different ways
                return [ceil_divide(non_negative(span if step > 0 else -span, "the way to its limit"), abs(step))]
            return [-(-span // step)]
        first, last, by = start.value, limit.value, delta.value
        return [UNKNOWN if first is None or last is None or by is None else self._count(first, last, by)]

    @staticmethod
    def _count(start: Array, limit: Array, delta: Array) -> int:
        first, last, step = start.item(), limit.item(), delta.item()
        if step == 0 or (last - first) * step < 0 or not math.isfinite(last - first + step):
            raise ShapeError(f"steps of {step} do not lead from {first} to {last}")
        if start.dtype.kind in "iu":
            return int(-((first - last) // step))
        return math.ceil(abs(float((limit - start) / delta)))

    def symbolic(self, start: Fact, limit: Fact, delta: Fact) -> Value:
        (count,) = self.infer(start, limit, delta)
        if not isinstance(count, int) or count > SMALL:
            return None
        return np.array([start.scalar + index * delta.scalar for index in range(count)], object)

    def run(self, start: Array, limit: Array, delta: Array) -> Value:
        first = widened(start)
        steps = np.arange(self._count(start, limit, delta)).astype(first.dtype)
        return narrowed(first + steps * widened(delta), start)

    def progression(self, start: Fact, limit: Fact, delta: Fact) -> tuple[Size, Size] | None:
        return start.scalar, delta.scalar


@op("LinSpace")
class LinSpace(Op):
    allocates = True

    def infer(self, start: Fact, stop: Fact, count: Fact) -> Inferred:
        for scalar in (start, stop, count):
            scalar.with_rank(0)
        return [non_negative(count.scalar - 1, "its count less one") + 1]

    def run(self, start: Array, stop: Array, count: Array) -> Value:
        return narrowed(np.linspace(float(start), float(stop), *checked(self, start, stop, count)), start)


@op("OneHot")
class OneHot(Op):
    allocates = True
    host_memory = ("depth",)
    axis: int

    def infer(self, indices: Fact, depth: Fact, on: Fact, off: Fact) -> Inferred:
        for scalar in (depth, on, off):
            scalar.with_rank(0)
        if indices.dims is None:
            return None
        axis = axis_of(self.axis, len(indices.dims) + 1)
        return (*indices.dims[:axis], non_negative(depth.scalar, "its depth"), *indices.dims[axis:])

    def selection(self, indices: Fact, depth: Fact, on: Fact, off: Fact) -> Lookup | None:
        return Lookup(0, depth.scalar)

    def run(self, indices: Array, depth: Array, on: Array, off: Array) -> Value:
        checked(self, indices, depth, on, off)
        return one_hot(indices, int(depth), axis_of(self.axis, indices.ndim + 1), on, off)


@op("BroadcastArgs")
class BroadcastArgs(Op):
    allocates = True
    keeps_sign = True

    def infer(self, a: Fact, b: Fact) -> Inferred:
        return [maximum(length(a), length(b))]

    def symbolic(self, a: Fact, b: Fact) -> Value:
        dims = broadcast_dims(a.sizes, b.sizes)
        return None if dims is None else np.array(dims, object)

    def run(self, a: Array, b: Array) -> Value:
        checked(self, a, b)
        return np.array(broadcast_dims(a.tolist(), b.tolist()), a.dtype)


@op("BroadcastGradientArgs")
class BroadcastGradientArgs(Op):
    """The axes over which the gradient of each operand of a broadcast is summed."""

    allocates = True

    def infer(self, a: Fact, b: Fact) -> Inferred:
        first, second = a.value, b.value
        if first is None or second is None:
            return [(UNKNOWN,), (UNKNOWN,)]
        return [axes.shape for axes in self.run(first, second)]

    def run(self, a: Array, b: Array) -> Value:
        first, second = a.tolist(), b.tolist()
        broadcast_dims(first, second)
        if first == second:
            return [np.array([], a.dtype), np.array([], a.dtype)]
        rank = max(len(first), len(second))
        aligned = [[1] * (rank - len(shape)) + shape for shape in (first, second)]
        return [np.array([axis for axis, size in enumerate(shape) if size == 1], a.dtype) for shape in aligned]
