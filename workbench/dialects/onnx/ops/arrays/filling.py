"""The ops that make an array, or repeat one."""

from __future__ import annotations

import math

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op
from workbench.dialects.onnx.scaled_sizes import ratio_of
from workbench.dialects.onnx.types import required_dtype
from workbench.errors import ShapeError
from workbench.graph import Array, DType, Size
from workbench.graph.dim import maximum
from workbench.graph.dtypes import FLOAT32
from workbench.kernels.arrays import is_half
from workbench.kernels.indexing import one_hot
from workbench.ops.base import Inferred, Value
from workbench.ops.demands import Lookup
from workbench.ops.fact import SMALL, Fact
from workbench.ops.ratios import steps_between
from workbench.ops.rules import axis_of, broadcast_dims, dims_from, non_negative, same, unknown


@op("ConstantOfShape")
class ConstantOfShape(OnnxOp):
    value: Array = np.zeros(1, FLOAT32.numpy)

    def setup(self) -> None:
        if not isinstance(self.value, np.ndarray) or self.value.size != 1:
            raise ValueError("its value must be a tensor of one element")
        self.gives(DType.of(self.value.dtype))

    def shapes(self, shape: Fact) -> Inferred:
        shape.with_rank(1)
        return unknown(shape.size) if shape.sizes is None else dims_from(shape)

    def compute(self, shape: Array) -> Value:
        return np.broadcast_to(self.value.reshape(()), self.shapes(Fact.of(shape)))


@op("Expand")
class Expand(OnnxOp):
    repeats = True
    moves = slice(0, 1)

    def shapes(self, x: Fact, shape: Fact) -> Inferred:
        return broadcast_dims(x.dims, unknown(shape.size) if shape.sizes is None else dims_from(shape))

    def compute(self, x: Array, shape: Array) -> Value:
        return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape.ravel().tolist())))


@op("Tile")
class Tile(OnnxOp):
    repeats = True
    moves = slice(0, 1)

    def shapes(self, x: Fact, repeats: Fact) -> Inferred:
        counts = dims_from(repeats)
        if counts is None:
            return unknown(x.rank)
        return [size * count for size, count in zip(x.with_rank(len(counts)), counts, strict=True)]

    def compute(self, x: Array, repeats: Array) -> Value:
        self.shapes(Fact.of(x), Fact.of(repeats))
        return np.tile(x, repeats.ravel())


@op("Range")
class Range(OnnxOp):
    allocates = True
    in_float32 = True
    keeps_sign = True
    stash_type: int = 1

    def setup(self) -> None:
        if is_half(self.input_dtypes[0]) and required_dtype(self.stash_type) not in ("float32", "float64"):
            raise ValueError("it is to count in a type narrower than float32, which is not supported")

    def shapes(self, start: Fact, limit: Fact, delta: Fact) -> Inferred:
        if start.dtype is not None and start.dtype.is_integer:
            if delta.scalar == 0:
                raise ShapeError("its step cannot be 0")
            return [maximum(-((start.scalar - limit.scalar) // delta.scalar), 0)]
        first, last, by = start.value, limit.value, delta.value
        if first is None or last is None or by is None:
            return [steps_between(*map(ratio_of, (start, limit, delta)))]
        return [self._count(first, last, by)]

    @staticmethod
    def _count(start: Array, limit: Array, delta: Array) -> int:
        first, last, step = start.item(), limit.item(), delta.item()
        if step == 0 or not math.isfinite(last - first + step):
            raise ShapeError(f"steps of {step} do not lead from {first} to {last}")
        count: int = -((first - last) // step) if isinstance(step, int) else math.ceil((last - first) / step)
        return max(count, 0)

    def compute_sizes(self, start: Fact, limit: Fact, delta: Fact) -> Value:
        (count,) = self.shapes(start, limit, delta)
        if not isinstance(count, int) or count > SMALL:
            return None
        return np.array([start.scalar + index * delta.scalar for index in range(count)], object)

    def compute(self, start: Array, limit: Array, delta: Array) -> Value:
        steps = np.arange(self._count(start, limit, delta)).astype(start.dtype)
        return start.reshape(()) + steps * delta.reshape(())

    def progression(self, start: Fact, limit: Fact, delta: Fact) -> tuple[Size, Size] | None:
        return start.scalar, delta.scalar


@op("EyeLike")
class EyeLike(OnnxOp):
    allocates = True
    dtype: int | None = None
    k: int

    def setup(self) -> None:
        self.gives(self.input_dtypes[0] if self.dtype is None else required_dtype(self.dtype))

    def shapes(self, x: Fact) -> Inferred:
        return x.with_rank(2)

    def compute(self, x: Array) -> Value:
        rows, columns = self.shapes(Fact.of(x))
        return np.eye(rows, columns, self.k, x.dtype if self.dtype is None else required_dtype(self.dtype).numpy)


@op("Trilu")
class Trilu(OnnxOp):
    allocates = True
    upper: int

    def shapes(self, x: Fact, k: Fact | None = None) -> Inferred:
        return x.with_min_rank(2)

    def compute(self, x: Array, k: Array | None = None) -> Value:
        rows, columns = self.shapes(Fact.of(x))[-2:]
        diagonal, offsets = 0 if k is None else k.item(), np.arange(columns) - np.arange(rows)[:, None]
        kept = offsets >= diagonal if self.upper else offsets <= diagonal
        return np.where(kept, x, np.array("" if x.dtype == object else 0, x.dtype))


@op("OneHot")
class OneHot(OnnxOp):
    """A negative index counts from the end. One outside the depth leaves its row off."""

    allocates = True
    axis: int

    def shapes(self, indices: Fact, depth: Fact, values: Fact) -> Inferred:
        same(values.size, 2, "count of values and 2")
        if indices.dims is None:
            return None
        axis = axis_of(self.axis, len(indices.dims) + 1)
        count = depth.scalar if depth.value is None else int(depth.value.item())
        return (*indices.dims[:axis], non_negative(count, "its depth"), *indices.dims[axis:])

    def selection(self, indices: Fact, depth: Fact, values: Fact) -> Lookup | None:
        return Lookup(0, depth.scalar if depth.value is None else int(depth.value.item()), from_the_end=True)

    def compute(self, indices: Array, depth: Array, values: Array) -> Value:
        shape = self.shapes(*map(Fact.of, (indices, depth, values)))
        axis, positions = axis_of(self.axis, len(shape)), np.asarray(indices).astype(np.int64)
        positions = np.where(positions < 0, positions + shape[axis], positions)
        off, on = (values.reshape(-1)[place, ...] for place in (0, 1))
        return one_hot(positions, shape[axis], axis, on, off)
