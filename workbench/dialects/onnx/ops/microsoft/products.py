"""Products of 8-bit matrices whose results are scaled in the same node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.microsoft.common import FLOAT32, padded_operands, runtime_op
from workbench.dialects.onnx.ops.nn.common import single_number
from workbench.dialects.onnx.ops.quantized.linear import GivesCodes
from workbench.dialects.onnx.ops.quantized.products import RightFactor, across
from workbench.errors import ShapeError
from workbench.families.products import matmul_cost, matmul_dims, product_dims
from workbench.graph import Array, DType, Size
from workbench.kernels.quantized.linear import quantized, quantized_to_fit
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.fact import Fact, format_dims
from workbench.ops.rules import broadcast_dims, same


class IntegerProduct(OnnxOp):
    """An op that multiplies by a matrix of codes, which is made ready once if it is constant."""

    category = Category.LAYER
    allocates = True
    in_float32 = True
    factor_at: ClassVar[tuple[int, int]]
    """The operands that are the matrix and its zero point."""
    flips_b = False

    def with_factor(self, factor: RightFactor, *operands: Any) -> Value:
        """The kernel, for operands that fit the shape rule."""
        raise NotImplementedError

    def factor_operands(self, operands: Sequence[Any]) -> list[Any]:
        return [operands[position] if position < len(operands) else None for position in self.factor_at]

    def factor_of(self, b: Array, zero: Array | None, *, is_constant: bool = False) -> RightFactor:
        return RightFactor(b, zero, is_constant=is_constant, is_flipped=self.flips_b)

    def compute(self, *operands: Any) -> Value:
        self.checked(*operands)
        return self.with_factor(self.factor_of(*self.factor_operands(operands)), *operands)

    def prepared(self, *operands: Any) -> Kernel:
        b, zero = self.factor_operands(operands)
        if b.value is None or (zero is not None and zero.value is None):
            return self.compute
        factor = self.factor_of(b.value, None if zero is None else zero.value, is_constant=True)

        def kernel(*values: Any) -> Value:
            self.checked(*values)
            return self.with_factor(factor, *values)

        return kernel


class ProductToFloat(IntegerProduct):
    """`a @ b * scales + bias`, whose last operand is the bias. That may have leading axes of size 1."""

    bias_at: ClassVar[int]

    def shapes(self, *operands: Any) -> Inferred:
        a, b = operands[:2]
        bias = padded_operands(operands, self.bias_at + 1)[self.bias_at]
        if bias is not None:
            same(bias.size, 1 if b.rank == 1 else b.size_of(-1), "numbers of biases and of columns")
        return matmul_dims(a, b)

    def scaled(self, sums: Array, scales: Array, bias: Array | None) -> Array:
        result = sums.astype(np.float32)
        if scales.ndim > result.ndim:  # the product lacks a vector's axis
            scales = scales.squeeze(-2)
        result *= scales
        if bias is not None:
            result += bias.reshape(result.shape[-1:] if bias.size > 1 else ())
        return result

    def cost(self, a: Array, b: Array, *_: Array) -> int:
        return matmul_cost(a, b)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size * inputs[0].size_of(-1)


@runtime_op("DynamicQuantizeMatMul")
class DynamicQuantizeMatMul(ProductToFloat):
    """It first quantizes `a`, as DynamicQuantizeLinear does."""

    code_operands = (1,)
    settings = (2, 3)
    factor_at = (1, 3)
    bias_at = 4

    def with_factor(self, factor: RightFactor, *operands: Any) -> Value:
        a, b, b_scale, _, bias = padded_operands(operands, 5)
        codes, a_scale, a_zero = quantized_to_fit(a)
        return self.scaled(factor.product_with(codes, a_zero), a_scale * across(b_scale, b, -2), bias)


@runtime_op("MatMulIntegerToFloat")
class MatMulIntegerToFloat(ProductToFloat):
    """Either scale may be that of the columns, since the optimizer that writes it cannot tell the two apart."""

    code_operands = (0, 1)
    settings = (2, 3, 4, 5)
    factor_at = (1, 5)
    bias_at = 6

    def with_factor(self, factor: RightFactor, *operands: Any) -> Value:
        a, _, a_scale, b_scale, a_zero, _, bias = padded_operands(operands, 7)
        zero = None if a_zero is None else single_number("a_zero_point", a_zero)
        sums = factor.product_with(a, zero)
        broadcast_dims(sums.shape, a_scale.shape, b_scale.shape)
        scales = a_scale * b_scale
        return self.scaled(sums, scales.reshape(()) if scales.size == 1 else scales, bias)


@runtime_op("QGemm")
class QGemm(IntegerProduct, GivesCodes):
    """`alpha * (a @ b + c)`, where `c` has the scale of the product. Without a y_scale it gives floats."""

    attribute_settings: ClassVar = {"transA": "flips_a", "transB": "flips_b"}
    code_operands = (0, 3, 6)
    settings = (1, 2, 4, 5, 7, 8)
    factor_at = (3, 5)
    flips_a = False
    alpha: float

    def setup(self) -> None:
        positions = padded_operands(self.ports.in_position(range(len(self.input_dtypes))), 9)
        scale_at, zero_at = positions[7:]
        if (scale_at is None) != (zero_at is None):
            raise ValueError("it takes y_scale and y_zero_point together")
        self.gives(FLOAT32 if zero_at is None else self.input_dtypes[zero_at])

    def shapes(self, *operands: Any) -> Inferred:
        a, _, _, b, _, _, c, _, _ = padded_operands(operands, 9)
        left = a.with_rank(2)[:: -1 if self.flips_a else 1]
        right = b.with_rank(2)[:: -1 if self.flips_b else 1]
        dims = product_dims(left, right)
        if c is not None and len(broadcast_dims(dims, c.dims) or ()) > 2:
            raise ShapeError(f"its addend {c} has more axes than its product {format_dims(dims)}")
        return dims

    def with_factor(self, factor: RightFactor, *operands: Any) -> Value:
        a, a_scale, a_zero, _, b_scale, _, c, scale, zero = padded_operands(operands, 9)
        sums = factor.product_with(a.T if self.flips_a else a, single_number("a_zero_point", a_zero))
        if c is not None:
            sums += c
        scales = self.alpha * single_number("a_scale", a_scale) * across(b_scale, factor.codes, -2)
        if scale is None:
            return sums.astype(np.float32) * scales
        steps = sums.astype(np.float32) * (scales / single_number("y_scale", scale))
        return quantized(steps, single_number("y_zero_point", zero), DType.of(zero.dtype))

    def cost(self, *inputs: Array) -> int:
        a, b = inputs[0], inputs[3]
        return matmul_cost(a.T if self.flips_a else a, b.T if self.flips_b else b)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size * inputs[0].size_of(0 if self.flips_a else 1)
