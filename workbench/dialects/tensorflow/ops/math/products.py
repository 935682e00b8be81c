"""Matrix products."""

from __future__ import annotations

from typing import ClassVar

from workbench.dialects.tensorflow.registry import op
from workbench.families import einsum, products
from workbench.graph import Array, DType
from workbench.kernels.arrays import widened
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import same_dims


@op("MatMul", "SparseMatMul")
class MatMul(products.MatMul):
    attribute_settings: ClassVar = {"transpose_a": "flips_a", "transpose_b": "flips_b"}

    def operand_dims(self, a: Fact, b: Fact) -> tuple[Dims | None, Dims | None]:
        return a.with_rank(2), b.with_rank(2)


@op("BatchMatMulV2")
class BatchMatMul(products.MatMul):
    attribute_settings: ClassVar = {"adj_x": "flips_a", "adj_y": "flips_b"}
    conjugates = True

    def operand_dims(self, a: Fact, b: Fact) -> tuple[Dims | None, Dims | None]:
        return a.with_min_rank(2), b.with_min_rank(2)


@op("BatchMatMulV3")
class BatchMatMulOfTwoTypes(BatchMatMul):
    """It multiplies in the type of its result."""

    def factors(self, a: Array, b: Array) -> tuple[Array, Array]:
        dtype = DType.of(self.output_dtypes[0] or a.dtype).numpy
        left, right = (widened(factor.astype(dtype, copy=False)) for factor in (a, b))
        return super().factors(left, right)


@op("BatchMatMul")
class BatchMatMulOfOneBatch(BatchMatMul):
    """The old form, which does not broadcast."""

    def operand_dims(self, a: Fact, b: Fact) -> tuple[Dims | None, Dims | None]:
        left, right = super().operand_dims(a, b)
        rank = a.rank or b.rank
        if rank is None:
            return left, right
        batch = same_dims(a.with_rank(rank)[:-2], b.with_rank(rank)[:-2]) or ()
        return batch + a.with_rank(rank)[-2:], batch + b.with_rank(rank)[-2:]


@op("Einsum", "XlaEinsum")
class Einsum(einsum.Einsum):
    attribute_settings: ClassVar = {"equation": "equation"}

    def setup(self) -> None:
        if "->" not in self.equation or len(self.input_dtypes) > 2:
            raise ValueError(f"{self.equation!r} is not an equation with '->' for its one or two inputs")
        super().setup()
