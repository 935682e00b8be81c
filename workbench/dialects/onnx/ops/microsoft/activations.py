"""The Gelus."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from workbench.dialects.onnx.ops.base import OnnxOp, register_families
from workbench.dialects.onnx.ops.math.activations import Swish
from workbench.dialects.onnx.ops.microsoft.common import runtime_op
from workbench.dialects.onnx.registry import register_variant
from workbench.families.elementwise import elementwise
from workbench.graph import Array
from workbench.kernels.elementwise.activations import gelu, gelu_by_tanh
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same

register_families({"com.microsoft.Gelu": elementwise(gelu, effort=30, takes_out=True)})
register_variant(Swish, "com.microsoft.QuickGelu")


@runtime_op("BiasGelu")
class BiasGelu(OnnxOp):
    """Adds a bias along the last axis, and applies `function`."""

    category = Category.MATH
    allocates = True
    in_float32 = True
    effort = 30
    function: ClassVar[Kernel] = staticmethod(gelu)

    def shapes(self, x: Fact, bias: Fact | None = None) -> Inferred:
        dims = x.with_min_rank(1)
        if dims is None or bias is None:
            return dims
        return (*dims[:-1], same(dims[-1], bias.with_rank(1)[0], "input's and bias's widths"))

    def works_by_rows(self, rank: int, inputs: Sequence[Fact]) -> bool:
        return True

    def compute(self, x: Array, bias: Array | None = None) -> Value:
        self.checked(x, bias)
        return type(self).function(x if bias is None else x + bias)


register_variant(BiasGelu, "com.microsoft.FastGelu", function=gelu_by_tanh)
