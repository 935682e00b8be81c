"""Products of quantized matrices. A scale or a zero point is for all, or for a row of `a`, or for a column of `b`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.quantized.linear import GivesCodes
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.families.products import matmul_cost, matmul_dims
from workbench.graph import Array, DType, Size
from workbench.kernels.products.matrices import stacked_product
from workbench.kernels.quantized.budget import BUDGET
from workbench.kernels.quantized.exact import exact_product, exact_runs
from workbench.kernels.quantized.linear import centred, quantized
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.fact import Fact

_SLAB = 1 << 20
"""How many weights are unpacked at once, unless they are kept."""


def across(parameter: Array, matrix: Array, inner_axis: int) -> Array:
    """A scale or a zero point, made to broadcast to the matrices. It must not vary along the axis that is summed."""
    if parameter.size == 1:
        return parameter.reshape(())
    spread = np.expand_dims(parameter, inner_axis) if parameter.ndim == 1 else parameter
    fits = 2 <= spread.ndim <= matrix.ndim and np.broadcast_shapes(spread.shape, matrix.shape) == matrix.shape
    if not fits or spread.shape[inner_axis] != 1:
        raise ShapeError(f"scales or zero points of the shape {list(parameter.shape)} do not fit {Fact.of(matrix)}")
    return spread


def _steps(matrix: Array, zero: Array | None, inner_axis: int) -> Array:
    return centred(matrix, None if zero is None else across(zero, matrix, inner_axis))


def _runs(steps: Array) -> list[slice]:
    return exact_runs(np.abs(steps[:, None] if steps.ndim == 1 else steps))


class RightFactor:
    """`b` less its zero point, ready to be multiplied by. A constant is kept as floats, if the budget allows."""

    def __init__(self, b: Array, zero: Array | None, *, is_constant: bool = False, is_flipped: bool = False) -> None:
        self.codes = b.T if is_flipped else b
        self._zero = None if zero is None else across(zero, self.codes, -2)
        self._is_of_integers = b.dtype.kind in "iu"
        unpack = partial(centred, self.codes, self._zero)
        self._kept = BUDGET.keep([b, zero], is_flipped, 4 * b.size, unpack) if is_constant else None
        self._runs = _runs(self._kept) if self._kept is not None and b.ndim and self._is_of_integers else None

    def product_with(self, a: Array, zero: Array | None) -> Array:
        """`(a - zero) @ self`: exact and int32 if both are integers, and otherwise float32."""
        steps = _steps(a, zero, -1)
        if not a.ndim or not self.codes.ndim or a.shape[-1] != self.codes.shape[-2:][0]:
            matmul_dims(Fact.of(steps), Fact.of(self.codes))
        if self._is_of_integers and a.dtype.kind in "iu":
            parts = [exact_product(steps, slab, self._runs or _runs(slab)) for slab in self._slabs()]
        else:
            parts = [np.asarray(stacked_product(steps, slab)) for slab in self._slabs()]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, -1)

    def _slabs(self) -> Iterator[Array]:
        """The steps, some columns at a time."""
        if self._kept is not None:
            yield self._kept
        elif self.codes.ndim == 1 or self.codes.size <= _SLAB:
            yield centred(self.codes, self._zero)
        else:
            columns = self.codes.shape[-1]
            zero = None if self._zero is None else np.broadcast_to(self._zero, self.codes.shape)[..., :1, :]
            step = max(_SLAB * columns // self.codes.size, 1)
            for part in (np.s_[..., start : start + step] for start in range(0, columns, step)):
                yield centred(self.codes[part], None if zero is None else zero[part])


def _constant_factor(b: Fact, zero: Fact | None) -> RightFactor | None:
    """The factor, if it is the same in every run."""
    if b.value is None or (zero is not None and zero.value is None):
        return None
    return RightFactor(b.value, None if zero is None else zero.value, is_constant=True)


@op("MatMulInteger")
class MatMulInteger(OnnxOp):
    settings = (2, 3)
    category = Category.LAYER
    allocates = True

    def shapes(self, a: Fact, b: Fact, *zeros: Fact | None) -> Inferred:
        return matmul_dims(a, b)

    def compute(self, a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None) -> Value:
        return RightFactor(b, b_zero).product_with(a, a_zero)

    def prepared(self, a: Fact, b: Fact, a_zero: Fact | None = None, b_zero: Fact | None = None) -> Kernel:
        factor = _constant_factor(b, b_zero)
        if factor is None:
            return self.compute
        return lambda a, b, a_zero=None, b_zero=None: factor.product_with(a, a_zero)

    def cost(self, a: Array, b: Array, *zeros: Array) -> int:
        return matmul_cost(a, b)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size * inputs[0].size_of(-1)


@op("QLinearMatMul")
class QLinearMatMul(GivesCodes):
    settings = (1, 2, 4, 5, 6, 7)
    category = Category.LAYER
    allocates = True

    def shapes(self, *operands: Fact) -> Inferred:
        return matmul_dims(operands[0], operands[3])

    def compute(self, *operands: Array, factor: RightFactor | None = None) -> Value:
        a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = operands
        if scale.size != 1 or zero.size != 1:
            raise ShapeError("its result's scale and zero point must be single numbers")
        sums = (factor or RightFactor(b, b_zero)).product_with(a, a_zero).astype(np.float32)
        ratio = across(a_scale, a, -1).astype(np.float32) * across(b_scale, b, -2).astype(np.float32)
        ratio = ratio / scale.astype(np.float32).reshape(())
        if ratio.ndim and min(a.ndim, b.ndim) == 1:  # the product lacks the vector's axis
            ratio = ratio.squeeze(-2 if a.ndim == 1 else -1)
        return quantized(sums * ratio, zero.reshape(()), DType.of(zero.dtype))

    def prepared(self, *operands: Fact) -> Kernel:
        factor = _constant_factor(operands[3], operands[5])
        return lambda *values: self.compute(*values, factor=factor)

    def cost(self, *operands: Array) -> int:
        return matmul_cost(operands[0], operands[3])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size * inputs[0].size_of(-1)
