"""Products of matrices, and of stacks of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

from workbench.graph import Array, Size
from workbench.graph.dim import at_least
from workbench.kernels.products.matrices import adjoint, small_product, stacked_product
from workbench.kernels.threads import Finish
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.operands import OperandOp
from workbench.ops.rules import broadcast_dims, same

_SMALL_MATRIX = (1 << 18) - 1  # elements


class Product(OperandOp):
    category = Category.LAYER
    allocates = True
    in_float32 = True


class MatMul(Product):
    """`a @ b`, as numpy has it: a vector counts as a row on the left, and as a column on the right."""

    flips_a = False
    flips_b = False
    """Whether each matrix of an operand is transposed first."""
    conjugates = False
    """Whether what is transposed is conjugated too."""

    def operand_dims(self, a: Fact, b: Fact) -> tuple[Dims | None, Dims | None]:
        """The operands' dims, held to the ranks that the format allows."""
        return a.with_min_rank(1), b.with_min_rank(1)

    def shapes(self, a: Fact, b: Fact, *_: Any) -> Inferred:
        left, right = self.operand_dims(a, b)
        return product_dims(_flipped(left) if self.flips_a else left, _flipped(right) if self.flips_b else right)

    def factors(self, a: Array, b: Array) -> tuple[Array, Array]:
        flip = adjoint if self.conjugates else _transposed
        return flip(a) if self.flips_a else a, flip(b) if self.flips_b else b

    def compute(self, a: Array, b: Array, *_: Any) -> Value:
        self._check(a.shape, b.shape)
        return stacked_product(*self.factors(a, b))

    @cached_property
    def _check(self) -> Callable[..., object]:
        """Holds the shapes of arrays to the rule, once for each."""
        return lru_cache(maxsize=64)(lambda a, b: MatMul.shapes(self, Fact(None, a), Fact(None, b)))

    def prepared(self, a: Fact, b: Fact, *others: Any) -> Kernel:
        is_usual = type(self).compute is MatMul.compute and not (self.flips_a or self.conjugates)
        is_proved = bool(a.rank) and b.rank == 2 and a.size_of(-1) == b.size_of(-1 if self.flips_b else -2)
        if not is_usual or not (is_proved or a.rank == b.rank == 2):
            return self.compute
        multiply: Kernel = small_product if at_least(_SMALL_MATRIX, b.size) else stacked_product
        return (lambda a, b: multiply(a, b.T)) if self.flips_b else multiply

    def finishing(self, *inputs: Fact) -> Kernel | None:
        if type(self).compute is not MatMul.compute or not self.is_plain or len(inputs) != 2:
            return None

        def kernel(a: Array, b: Array, finish: Finish) -> Value:
            self._check(a.shape, b.shape)
            return stacked_product(*self.factors(a, b), finish)

        return kernel

    def cost(self, a: Array, b: Array, *_: Array) -> int:
        return matmul_cost(_transposed(a) if self.flips_a else a, _transposed(b) if self.flips_b else b)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        b = inputs[1]
        return outputs[0].size * b.size_of(-1 if self.flips_b or b.rank == 1 else -2)


def matmul_dims(a: Fact, b: Fact) -> Dims | None:
    """The shape of `a @ b`."""
    return product_dims(a.with_min_rank(1), b.with_min_rank(1))


def product_dims(left: Dims | None, right: Dims | None) -> Dims | None:
    """The shape of the product of tensors with these dims."""
    if left is None or right is None:
        return None
    same(left[-1], right[-min(len(right), 2)], "inner sizes")
    columns = right[-1:] if len(right) > 1 else ()
    return (*(broadcast_dims(left[:-2], right[:-2]) or ()), *left[-2:-1], *columns)


def matmul_cost(a: Array, b: Array) -> int:
    """Roughly the multiplications in `a @ b`."""
    return max(a.size * math.prod(b.shape[1:][-1:]), b.size * math.prod(a.shape[-2:-1]))


def _flipped(dims: Dims | None) -> Dims | None:
    return dims and (*dims[:-2], *reversed(dims[-2:]))


def _transposed(x: Array) -> Array:
    return x.swapaxes(-1, -2) if x.ndim > 1 else x
