"""Ops that make a tensor from sizes, and arithmetic on whole shapes."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.families import filling
from workbench.families.checks import SameShape, checked
from workbench.families.shapes import BroadcastShapes
from workbench.graph import UNKNOWN, Array, DType
from workbench.kernels.arrays import narrowed, zeros
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import broadcast_dims, dims_from, non_negative
from workbench.ops.tensor_list import zeros_like

register_variant(filling.Fill, "Fill", allocates=True, moves=slice(1, 2), host_memory=("dims",))
register_variant(
    filling.OneHot, "OneHot", attribute_settings={"axis": "axis"}, scalar_operands=(1, 2, 3), host_memory=("depth",)
)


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
class Range(filling.Range):
    may_point_away = False
    host_memory = ("start", "limit", "delta")

    def steps(self, start: Array, limit: Array, step: Array) -> float:
        return abs(float((limit - start) / step))


@op("LinSpace")
class LinSpace(Op):
    allocates = True

    def infer(self, start: Fact, stop: Fact, count: Fact) -> Inferred:
        for scalar in (start, stop, count):
            scalar.with_rank(0)
        return [non_negative(count.scalar - 1, "its count less one") + 1]

    def run(self, start: Array, stop: Array, count: Array) -> Value:
        return narrowed(np.linspace(float(start), float(stop), *checked(self, start, stop, count)), start)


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


register_variant(BroadcastShapes, "BroadcastArgs")
