"""Matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

from workbench.dialects.tensorflow.ops.helpers.common import checked
from workbench.dialects.tensorflow.ops.helpers.variants import register_variant
from workbench.dialects.tensorflow.registry import op
from workbench.graph import Array, DType, Size
from workbench.graph.dim import at_least
from workbench.kernels.arrays import is_half, narrowed, widened
from workbench.kernels.einsum import einsum_function
from workbench.kernels.products import adjoint, product, small_product, stacked_product
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.einsum import einsum_dims, einsum_multiply_adds
from workbench.ops.fact import Fact
from workbench.ops.rules import broadcast_dims, product_dims, same_dims

_SMALL_MATRIX = 1 << 14  # elements


@op("MatMul")
class MatMul(Op):
    category = Category.LAYER
    allocates = True
    keeps_dtype: ClassVar[bool] = True
    """If not, a product of narrow floats is float32."""
    transpose_a: bool
    transpose_b: bool

    def infer(self, a: Fact, b: Fact) -> Inferred:
        return product_dims(a.with_rank(2), b.with_rank(2), self.transpose_a, self.transpose_b)

    def run(self, a: Array, b: Array) -> Value:
        left = a.T if self.transpose_a else a
        right = b.T if self.transpose_b else b
        if a.ndim != 2 or b.ndim != 2 or left.shape[1] != right.shape[0]:
            checked(self, a, b)
        result = product(widened(left), widened(right))
        return narrowed(result, a) if self.keeps_dtype else result

    def specialize(self, a: Fact, b: Fact) -> Kernel:
        if a.rank != 2 or b.rank != 2 or is_half(a.dtype) or is_half(b.dtype) or self.transpose_a:
            return self.run
        multiply: Kernel = small_product if at_least(_SMALL_MATRIX, b.size) else product
        return (lambda a, b: multiply(a, b.T)) if self.transpose_b else multiply

    def cost(self, a: Array, b: Array) -> int:
        left = a.T if self.transpose_a else a
        inner = left.shape[1] if a.ndim == 2 else 1
        return a.size * b.size // max(inner, 1)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size * inputs[1].with_rank(2)[1 if self.transpose_b else 0]


register_variant(MatMul, "SparseMatMul", keeps_dtype=False)


@op("BatchMatMulV2", "BatchMatMulV3")
class BatchMatMul(Op):
    category = Category.LAYER
    allocates = True
    broadcasts: ClassVar[bool] = True
    adj_x: bool
    adj_y: bool

    def infer(self, x: Fact, y: Fact) -> Inferred:
        a, b = x.with_min_rank(2), y.with_min_rank(2)
        rank = x.rank or y.rank
        if rank and not self.broadcasts:
            a, b = x.with_rank(rank), y.with_rank(rank)
        if a is None or b is None:
            return None
        joined = broadcast_dims if self.broadcasts else same_dims
        batch = joined(a[:-2], b[:-2]) or ()
        return (*batch, *product_dims(a, b, self.adj_x, self.adj_y))

    def run(self, x: Array, y: Array) -> Value:
        if min(x.ndim, y.ndim) < 2 or not self.broadcasts:
            checked(self, x, y)
        dtype = (self.output_dtypes[0] or DType.of(x.dtype)).numpy
        a, b = (widened(v.astype(dtype, copy=False)) for v in (x, y))
        result = stacked_product(adjoint(a) if self.adj_x else a, adjoint(b) if self.adj_y else b)
        return result.astype(dtype, copy=False)

    def cost(self, x: Array, y: Array) -> int:
        return max(x.size * max(y.shape[-2:], default=1), y.size * max(x.shape[-2:], default=1))

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size * inputs[1].size_of(-1 if self.adj_y else -2)


register_variant(BatchMatMul, "BatchMatMul", broadcasts=False)


@op("Einsum", "XlaEinsum")
class Einsum(Op):
    """Its `terms` and its `result` have a label for each axis, and "." in place of an ellipsis."""

    category = Category.LAYER
    equation: str

    def setup(self) -> None:
        left, arrow, self.result = self.equation.replace(" ", "").replace("...", ".").partition("->")
        self.terms = left.split(",")
        if not arrow or len(self.terms) != len(self.input_dtypes) or len(self.terms) > 2:
            raise ValueError(f"{self.equation!r} is not an equation with '->' for its one or two inputs")
        if not set(self.result) <= {*left, "."} or any(term.count(".") > 1 for term in (*self.terms, self.result)):
            raise ValueError(f"each output label of {self.equation!r} must be in an input, and '...' once in a term")

    def infer(self, *xs: Fact) -> Inferred:
        return einsum_dims(self.terms, self.result, xs)

    def run(self, *xs: Array) -> Value:
        checked(self, *xs)
        contract = einsum_function(self.terms, self.result, [x.ndim for x in xs])
        return narrowed(contract(*map(widened, xs)), xs[0])

    def specialize(self, *xs: Fact) -> Kernel:
        ranks = [x.rank for x in xs if x.rank is not None]
        if len(ranks) != len(xs) or is_half(xs[0].dtype):
            return self.run
        contract = einsum_function(self.terms, self.result, ranks)
        valid_shapes = None

        def kernel(*values: Array) -> Value:
            nonlocal valid_shapes
            shapes = [value.shape for value in values]
            if shapes != valid_shapes:  # numpy would broadcast a named axis of size 1
                checked(self, *values)
                valid_shapes = shapes
            return contract(*values)

        return kernel

    def cost(self, *xs: Array) -> int:
        return int(math.sqrt(math.prod(x.size for x in xs) * math.prod(checked(self, *xs)))) + xs[0].size

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return einsum_multiply_adds(self.terms, self.result, inputs)
