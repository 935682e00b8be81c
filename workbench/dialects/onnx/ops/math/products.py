"""Products of matrices and tensors."""

from __future__ import annotations

import math
import re
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp, register_families
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.families import einsum
from workbench.families.products import MatMul, Product
from workbench.graph import Array
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Dims, Fact, format_dims
from workbench.ops.rules import broadcast_dims, same

register_families({"MatMul": MatMul})


@op("Gemm")
class Gemm(OnnxOp, MatMul):
    """`alpha * a @ b + beta * c`. Since opset 29 `a` may have any rank."""

    attribute_settings: ClassVar = {"transA": "flips_a", "transB": "flips_b"}
    alpha: float
    beta: float

    def operand_dims(self, a: Fact, b: Fact) -> tuple[Dims | None, Dims | None]:
        return a.with_rank(2) if self.version < 29 else a.with_min_rank(1), b.with_rank(2)

    def shapes(self, a: Fact, b: Fact, c: Fact | None = None, *_: Any) -> Inferred:
        dims = super().shapes(a, b)
        if dims is not None and c is not None and len(broadcast_dims(dims, c.dims) or ()) > len(dims):
            raise ShapeError(f"its addend {c} has more axes than its product {format_dims(dims)}")
        return dims

    def compute(self, a: Array, b: Array, c: Array | None = None, *_: Any) -> Value:
        result = super().compute(a, b)
        if self.alpha != 1:
            result = result * self.alpha
        if c is not None and self.beta:
            addend = c if self.beta == 1 else c * self.beta
            result = result.astype(np.result_type(result, addend), copy=False)
            result += addend
        return result.astype(a.dtype, copy=False)


@op("Einsum")
class Einsum(OnnxOp, einsum.Einsum):
    attribute_settings: ClassVar = {"equation": "equation"}
    broadcasts = True

    def setup(self) -> None:
        if not re.fullmatch(r"([A-Za-z,]|\.\.\.)*(->([A-Za-z]|\.\.\.)*)?", self.equation.replace(" ", "")):
            raise ValueError(f"{self.equation!r} is not an equation")
        super().setup()
        if len(set(self.result)) < len(self.result):
            raise ValueError(f"each output label of {self.equation!r} must be given once")


@op("Det")
class Det(OnnxOp, Product):
    def shapes(self, x: Fact) -> Inferred:
        dims = x.with_min_rank(2)
        if dims is None:
            return None
        same(dims[-1], dims[-2], "matrices' sides")
        return dims[:-2]

    def compute(self, x: Array) -> Value:
        return np.linalg.det(x)

    def cost(self, x: Array) -> int:
        return x.size * math.prod(x.shape[-1:])
