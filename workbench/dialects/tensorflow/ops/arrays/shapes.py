"""Ops that read a shape, or give a tensor another one."""

from __future__ import annotations

from typing import Any

import numpy as np

from workbench.dialects.tensorflow.registry import op, register_families, register_variant
from workbench.families import reshaping, shapes
from workbench.graph import Array
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same

register_families({"Shape": shapes.Shape, "Size": shapes.ElementCount}, host_memory=("output",))
register_variant(reshaping.Reshape, "Reshape", host_memory=("shape",))
register_variant(reshaping.Squeeze, "Squeeze", attribute_operands={"squeeze_dims": 1})


@op("ShapeN")
class ShapeN(shapes.Shape):
    host_memory = ("output",)

    def shapes(self, *xs: Fact) -> Inferred:
        return list(map(super().shapes, xs))

    def compute_sizes(self, *xs: Fact) -> Value:
        return list(map(super().compute_sizes, xs))

    def compute(self, *xs: Array) -> Value:
        return list(map(super().compute, xs))


@op("Rank")
class Rank(shapes.ReadsShapes):
    host_memory = ("output",)

    def shapes(self, x: Fact) -> Inferred:
        return ()

    def compute_sizes(self, x: Fact) -> Value:
        return None if x.rank is None else np.array(x.rank, object)

    def compute(self, x: Array) -> Value:
        return np.array(x.ndim, np.int32)


@op("ExpandDims")
class ExpandDims(reshaping.Unsqueeze):
    """It adds one axis."""

    host_memory = ("dim",)

    @classmethod
    def can_take(cls, *operands: Any) -> bool:
        return np.size(operands[1]) == 1

    def shapes(self, x: Fact, axes: Fact) -> Inferred:
        same(axes.size, 1, "count of axes and 1")
        return super().shapes(x, axes)

    def compute(self, x: Array, axes: Array) -> Value:
        return super().compute(x, axes.reshape(1))
