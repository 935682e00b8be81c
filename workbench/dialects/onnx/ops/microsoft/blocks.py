"""Weights of a few bits, with a scale and a zero point for each block of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.microsoft.common import padded_operands, runtime_op
from workbench.dialects.onnx.ops.nn.common import check_choice, check_least, check_shape
from workbench.dialects.onnx.options import PartlySupported
from workbench.errors import ShapeError
from workbench.graph import Array, DType, Size
from workbench.graph.dim import ceil_divide, equal
from workbench.kernels.layout.indexing import check_indices
from workbench.kernels.products.matrices import stacked_product
from workbench.kernels.quantized.blocks import BlockMatrix, unpacked_codes
from workbench.kernels.quantized.budget import BUDGET
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.codes import PackedCodes
from workbench.ops.demands import Lookup
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import axis_of, replaced, same

_BITS = (2, 4, 8)


def _check_block_size(size: int) -> None:
    if size < 16 or size.bit_count() != 1:
        raise ValueError(f"its block_size must be a power of 2 from 16 on, but is {size}")


@runtime_op("MatMulNBits")
class MatMulNBits(OnnxOp, PartlySupported):
    """`a @ b.T + bias`, in float32. That meets any `accuracy_level`, which is the least that a runtime must keep to."""

    attribute_settings: ClassVar = {"K": "width", "N": "rows"}
    category = Category.LAYER
    allocates = True
    code_operands = (1,)
    settings = (2, 3, 4)
    supported_values: ClassVar = {"bits": _BITS, "weight_prepacked": (0,)}
    width = 0
    rows = 0

    accuracy_level: int
    bits: int
    block_size: int

    def setup(self) -> None:
        check_least("K", self.width, 1)
        check_least("N", self.rows, 1)
        check_choice("accuracy_level", self.accuracy_level, range(5))
        _check_block_size(self.block_size)
        self.blocks = math.ceil(self.width / self.block_size)

    def shapes(self, *operands: Any) -> Inferred:
        a, packed, scales, zeros, groups, bias = padded_operands(operands, 6)
        dims = a.with_min_rank(1)
        same(a.size_of(-1), self.width, "input's width and K")
        check_shape("the bias", bias, self.rows)
        if packed.static is not None and packed.size != 0:
            check_shape("B", packed, self.rows, self.blocks, self.block_size * self.bits // 8)
            self._check_terms(scales, zeros, groups)
        return None if dims is None else (*dims[:-1], self.rows)

    def _check_terms(self, scales: Fact, zeros: Fact | None, groups: Fact | None) -> None:
        """Scales and zero points may have a row for each row of weights, or be flat."""
        same(scales.size, self.rows * self.blocks, "numbers of scales and of blocks")
        if zeros is not None and zeros.dtype is not None:
            per_row = math.ceil(self.blocks * self.bits / 8) if zeros.dtype == "uint8" else self.blocks
            same(zeros.size, self.rows * per_row, "given and expected sizes of zero_points")
        if groups is not None:
            (length,) = groups.with_rank(1)
            if all(equal(length, size) is False for size in (self.width, self.blocks * self.block_size)):
                raise ShapeError(f"its g_idx must have an item for each of {self.width} features, but is {groups}")

    def _matrix(self, packed: Array, scales: Array, zeros: Array | None, groups: Array | None) -> BlockMatrix:
        if zeros is None:
            zeros = np.broadcast_to(np.float32(1 << (self.bits - 1)), (self.rows, self.blocks))
        elif zeros.dtype == np.uint8:
            zeros = unpacked_codes(zeros.reshape(self.rows, -1), self.bits)[:, : self.blocks]
        else:
            zeros = zeros.astype(np.float32, copy=False).reshape(self.rows, self.blocks)
        if groups is not None:
            groups = groups[: self.width]
            check_indices(groups, self.blocks, "the g_idx")
        scales = scales.astype(np.float32, copy=False).reshape(self.rows, self.blocks)
        return BlockMatrix(packed, scales, zeros, self.bits, self.width, groups)

    def compute(self, *operands: Any, real: Array | None = None) -> Value:
        """`real` is the transposed matrix as floats, if that is at hand. A matrix with no bytes stands for zeros."""
        shape = self.checked(*operands)
        a, packed, scales, zeros, groups, bias = padded_operands(operands, 6)
        x = a.astype(np.float32, copy=False)
        if real is not None:
            result = stacked_product(x, real)
        elif packed.size:
            result = self._matrix(packed, scales, zeros, groups).applied_to(x)
        else:
            result = np.zeros(shape, np.float32)
        if bias is not None:
            result += bias.astype(np.float32, copy=False)
        return result.astype(a.dtype, copy=False)

    def prepared(self, *operands: Any) -> Kernel:
        """A constant matrix is unpacked in the first run and kept, if the budget allows."""
        facts = padded_operands(operands, 6)[1:5]
        stored: list[Any] = [None if fact is None else fact.value for fact in facts]
        if any(fact is not None and fact.value is None for fact in facts) or facts[0].size == 0:
            return self.compute

        @cache
        def real() -> Array | None:
            reading = self.bits, self.width, self.block_size
            return BUDGET.keep(stored, reading, 4 * self.rows * self.width, lambda: self._matrix(*stored).transposed())

        a = operands[0]
        is_bare = a.dtype == "float32" and a.size_of(-1) == self.width and padded_operands(operands, 6)[5] is None

        def kernel(x: Array, *others: Any) -> Value:
            matrix = real()
            if is_bare and matrix is not None:
                return stacked_product(x, matrix)
            return self.compute(x, *others, real=matrix)

        return kernel

    def packed_codes(self, position: int, inputs: Sequence[Fact]) -> PackedCodes:
        return PackedCodes(self.rows * self.width, self.bits)

    def cost(self, a: Array, *_: Array) -> int:
        return (a.size + self.width) * self.rows

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return 0 if inputs[1].size == 0 else outputs[0].size * self.width


@runtime_op("GatherBlockQuantized")
class GatherBlockQuantized(OnnxOp):
    """Gathers slices, and dequantizes only those. An index outside the axis gives zeros.

    Data of uint8 and its zero points hold several codes in each byte, along their last axis.
    """

    allocates = True
    code_operands = (0,)
    settings = (2, 3)

    bits: int
    block_size: int
    gather_axis: int
    quantize_axis: int

    def setup(self) -> None:
        dtype = self.input_dtypes[0]
        holds_floats = dtype is not None and not dtype.is_integer
        if holds_floats and len(self.input_dtypes) > 3:
            raise ValueError(f"it takes no zero_points for data of {dtype}")
        if self.block_size or not holds_floats:
            _check_block_size(self.block_size)
        if not holds_floats:
            check_choice("bits", self.bits, _BITS if dtype in (None, "uint8") else (4,))

    def _per_byte(self, dtype: DType | None) -> int:
        return 8 // self.bits if dtype == "uint8" else 1

    def shapes(self, data: Fact, indices: Fact, scales: Fact, zeros: Fact | None = None) -> Inferred:
        stored = data.with_min_rank(1)
        if stored is None or data.dtype is None:
            return None
        along = axis_of(self.gather_axis, len(stored))
        per_byte = self._per_byte(data.dtype)
        if per_byte > 1 and along == len(stored) - 1:
            raise ShapeError("it cannot gather along the axis in which its codes share bytes")
        dims = (*stored[:-1], stored[-1] * per_byte)
        blocks = self._block_dims(dims, scales, may_repeat=not data.dtype.is_integer)
        check_shape("the scales", scales, *blocks)
        check_shape("zero_points", zeros, *blocks[:-1], ceil_divide(blocks[-1], per_byte))
        return None if indices.dims is None else replaced(dims, along, indices.dims)

    def _block_dims(self, dims: Dims, scales: Fact, *, may_repeat: bool) -> Dims:
        """The shape of the scales. If they `may_repeat`, one can serve a whole axis."""
        axis = axis_of(self.quantize_axis, len(dims))
        count = ceil_divide(dims[axis], self.block_size) if self.block_size else 1
        if may_repeat:
            pairs = zip(scales.with_rank(len(dims)), dims, strict=True)
            dims = tuple(size if equal(own, 1) is False else own for own, size in pairs)
        return replaced(dims, axis, [count])

    def compute(self, data: Array, indices: Array, scales: Array, zeros: Array | None = None) -> Value:
        shape = self.checked(data, indices, scales, zeros)
        along = axis_of(self.gather_axis, data.ndim)
        length = data.shape[along]
        if not length:
            return np.zeros(shape, scales.dtype)
        flat = indices.ravel().astype(np.int64)
        picked = flat % length
        values = self._codes(data.take(picked, along))
        if zeros is not None:
            values -= self._for_each_code(zeros, picked, values.shape)
        elif data.dtype == np.uint8:
            values -= 1 << (self.bits - 1)
        values *= self._for_each_code(scales, picked, values.shape)
        values.swapaxes(0, along)[(flat < -length) | (flat >= length)] = 0
        return values.reshape(shape).astype(scales.dtype, copy=False)

    def _codes(self, stored: Array) -> Array:
        return unpacked_codes(stored, self.bits) if stored.dtype == np.uint8 else stored.astype(np.float32)

    def _for_each_code(self, terms: Array, picked: Array, shape: tuple[int, ...]) -> Array:
        """The scales or the zero points, made to broadcast to the picked slices, which have this shape."""
        along = axis_of(self.gather_axis, len(shape))
        axis = axis_of(self.quantize_axis, len(shape))
        if terms.shape[along] > 1:
            terms = terms.take(picked // self.block_size if axis == along else picked, along)
        terms = self._codes(terms)
        if axis != along and self.block_size:
            terms = terms.take(np.arange(shape[axis]) // self.block_size, axis)
        return terms[..., : shape[-1]]

    def packed_codes(self, position: int, inputs: Sequence[Fact]) -> PackedCodes | None:
        data = inputs[0]
        return PackedCodes(data.size * 8 // self.bits, self.bits) if data.dtype == "uint8" else None

    def selection(self, data: Fact, *_: Fact) -> Lookup:
        return Lookup(1, data.size_of(self.gather_axis), from_the_end=True)
