"""Ops that read a shape, or give a tensor another one."""

from __future__ import annotations

from workbench.dialects.tensorflow.registry import op, register_families, register_variant
from workbench.families import reshaping, shapes
from workbench.graph import Array
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Fact

register_families({"Shape": shapes.Shape, "Size": shapes.ElementCount, "Rank": shapes.Rank}, host_memory=("output",))
register_variant(reshaping.Reshape, "Reshape", host_memory=("shape",))
register_variant(reshaping.AddAxis, "ExpandDims", host_memory=("dim",))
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
