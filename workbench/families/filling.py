"""The ops that make a tensor from sizes."""

from __future__ import annotations

import math

import numpy as np

from workbench.errors import ShapeError
from workbench.graph import Array, Size
from workbench.graph.dim import equal, maximum
from workbench.kernels.arrays import narrowed, widened
from workbench.kernels.layout.indexing import one_hot
from workbench.ops.base import Inferred, Value
from workbench.ops.demands import Lookup
from workbench.ops.fact import SMALL, Fact
from workbench.ops.operands import OperandOp
from workbench.ops.ratios import ratio_of, steps_between
from workbench.ops.rules import axis_of, dims_from, non_negative, unknown


class Fill(OperandOp):
    """Repeats one value, its second operand, to a shape. Unless it `allocates`, the result takes no memory."""

    def shapes(self, shape: Fact, value: Fact) -> Inferred:
        if (shape.rank or 0) > 1 or equal(value.size, 1) is False:
            raise ShapeError(f"it needs a vector of sizes and one value, but has {shape} and {value}")
        return unknown(shape.size) if shape.sizes is None else dims_from(shape)

    def compute(self, shape: Array, value: Array) -> Value:
        if shape.ndim != 1 or value.ndim:
            self.checked(shape, value)
        sizes = shape.reshape(-1).tolist()
        if self.allocates:
            return np.full(sizes, value.reshape(()), value.dtype)
        return np.broadcast_to(value.reshape(()), sizes)


class Range(OperandOp):
    """Counts from a start towards a limit, which is left out."""

    allocates = True
    keeps_sign = True
    may_point_away = True
    """Whether a step that leads away from the limit gives nothing, and is no error."""

    def shapes(self, start: Fact, limit: Fact, step: Fact) -> Inferred:
        if start.dtype is None or not start.dtype.is_integer:
            first, last, by = start.value, limit.value, step.value
            if first is None or last is None or by is None:
                return [steps_between(*map(ratio_of, (start, limit, step)))]
            return [self._length(first, last, by)]
        if step.scalar == 0:
            raise ShapeError("its step cannot be 0")
        span = limit.scalar - start.scalar
        count = -(-span // step.scalar)
        if self.may_point_away:
            return [maximum(count, 0)]
        if isinstance(step.scalar, int):
            non_negative(span if step.scalar > 0 else -span, "the way to its limit")
        return [count]

    def _length(self, start: Array, limit: Array, step: Array) -> int:
        first, last, by = start.item(), limit.item(), step.item()
        points_away = (last - first) * by < 0
        if by == 0 or not math.isfinite(last - first + by) or (points_away and not self.may_point_away):
            raise ShapeError(f"steps of {by} do not lead from {first} to {last}")
        if points_away:
            return 0
        return int(-((first - last) // by)) if isinstance(by, int) else math.ceil(self.steps(start, limit, step))

    def steps(self, start: Array, limit: Array, step: Array) -> float:
        """For floats, how many steps lead to the limit. Formats round that in different ways."""
        return float((limit.item() - start.item()) / step.item())

    def compute_sizes(self, start: Fact, limit: Fact, step: Fact) -> Value:
        (count,) = self.shapes(start, limit, step)
        if not isinstance(count, int) or count > SMALL:
            return None
        return np.array([start.scalar + index * step.scalar for index in range(count)], object)

    def compute(self, start: Array, limit: Array, step: Array) -> Value:
        first = widened(start).reshape(())
        counts = np.arange(self._length(start, limit, step)).astype(first.dtype)
        return narrowed(first + counts * widened(step).reshape(()), start)

    def progression(self, start: Fact, limit: Fact, step: Fact) -> tuple[Size, Size] | None:
        return start.scalar, step.scalar


class OneHot(OperandOp):
    """Has one value at each index along a new axis, and another elsewhere. An index outside it leaves its row off."""

    allocates = True
    axis = -1
    counts_from_the_end = False
    """Whether a negative index does."""

    def on_and_off(self, *values: Array) -> tuple[Array, Array]:
        """The two values, from the operands after the depth."""
        on, off = values
        return on, off

    def shapes(self, indices: Fact, depth: Fact, *values: Fact) -> Inferred:
        if indices.dims is None:
            return None
        axis = axis_of(self.axis, len(indices.dims) + 1)
        return (*indices.dims[:axis], non_negative(_depth(depth), "its depth"), *indices.dims[axis:])

    def selection(self, indices: Fact, depth: Fact, *values: Fact) -> Lookup | None:
        return Lookup(0, _depth(depth), self.counts_from_the_end)

    def compute(self, indices: Array, depth: Array, *values: Array) -> Value:
        shape = self.checked(indices, depth, *values)
        axis = axis_of(self.axis, len(shape))
        positions = np.asarray(indices).astype(np.int64)
        if self.counts_from_the_end:
            positions = np.where(positions < 0, positions + shape[axis], positions)
        return one_hot(positions, shape[axis], axis, *self.on_and_off(*values))


def _depth(depth: Fact) -> Size:
    """It may be given as a float."""
    return depth.scalar if depth.value is None else int(depth.value.item())
