"""Products of matrices and tensors."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import Array, Size
from workbench.kernels.einsum import einsum_function
from workbench.kernels.products import stacked_product
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.einsum import einsum_dims, einsum_multiply_adds
from workbench.ops.fact import Dims, Fact, format_dims
from workbench.ops.rules import broadcast_dims, product_dims, same


def matmul_dims(a: Fact, b: Fact) -> Dims | None:
    """The shape of `a @ b`, as numpy has it: a vector counts as a row on the left, and as a column on the right."""
    left, right = a.with_min_rank(1), b.with_min_rank(1)
    if left is None or right is None:
        return None
    same(left[-1], right[-min(len(right), 2)], "inner sizes")
    columns = right[-1:] if len(right) > 1 else ()
    return (*(broadcast_dims(left[:-2], right[:-2]) or ()), *left[-2:-1], *columns)


def matmul_cost(a: Array, b: Array) -> int:
    """Roughly the multiplications in `a @ b`."""
    return max(a.size * math.prod(b.shape[1:][-1:]), b.size * math.prod(a.shape[-2:-1]))


class Product(OnnxOp):
    category = Category.LAYER
    allocates = True
    in_float32 = True


@op("MatMul")
class MatMul(Product):
    def shapes(self, a: Fact, b: Fact) -> Inferred:
        return matmul_dims(a, b)

    def compute(self, a: Array, b: Array) -> Value:
        return stacked_product(a, b)

    def cost(self, a: Array, b: Array) -> int:
        return matmul_cost(a, b)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size * inputs[0].size_of(-1)


@op("Gemm")
class Gemm(Product):
    """`alpha * a @ b + beta * c`. Since opset 29 `a` may have any rank."""

    alpha: float
    beta: float
    transA: int
    transB: int

    def shapes(self, a: Fact, b: Fact, c: Fact | None = None) -> Inferred:
        left, right = a.with_rank(2) if self.version < 29 else a.with_min_rank(1), b.with_rank(2)
        if left is None:
            return None
        if len(left) == 1:
            dims = product_dims((1, *left), right, False, bool(self.transB))[1:]
        else:
            dims = (*left[:-2], *product_dims(left, right, bool(self.transA), bool(self.transB)))
        if c is not None and c.dims is not None and len(broadcast_dims(dims, c.dims) or ()) > len(dims):
            raise ShapeError(f"its addend {c} has more axes than its product {format_dims(dims)}")
        return dims

    def compute(self, a: Array, b: Array, c: Array | None = None) -> Value:
        if b.ndim != 2 or (a.ndim != 2 and self.version < 29):
            self.shapes(Fact.of(a), Fact.of(b))
        left = a.swapaxes(-1, -2) if self.transA and a.ndim > 1 else a
        result = stacked_product(left, b.T if self.transB else b)
        if self.alpha != 1:
            result = result * self.alpha
        if c is not None and self.beta:
            addend = c if self.beta == 1 else c * self.beta
            result = result.astype(np.result_type(result, addend), copy=False)
            result += addend
        return result.astype(a.dtype, copy=False)

    def cost(self, a: Array, b: Array, *c: Array) -> int:
        return a.size * math.prod(b.shape[:1] if self.transB else b.shape[1:])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size * inputs[1].size_of(1 if self.transB else 0)


@op("Einsum")
class Einsum(Product):
    """Its `terms` and its `result` have a label for each axis, and "." in place of an ellipsis."""

    allocates = False
    equation: str

    def setup(self) -> None:
        left, arrow, self.result = self.equation.replace(" ", "").replace("...", "*").partition("->")
        if not re.fullmatch(r"[A-Za-z*,]*", left) or not re.fullmatch(r"[A-Za-z*]*", self.result):
            raise ValueError(f"{self.equation!r} is not an equation")
        left, self.result = left.replace("*", "."), self.result.replace("*", ".")
        self.terms = left.split(",")
        if not arrow:
            once = sorted(label for label, count in Counter(left).items() if count == 1 and label.isalpha())
            self.result = "".join([".", *once] if "." in left else once)
        if len(self.terms) != len(self.input_dtypes) or any(t.count(".") > 1 for t in (*self.terms, self.result)):
            raise ValueError(f"{self.equation!r} needs a term for each input, with '...' at most once in each")
        if not set(self.result) <= {*left, "."} or len(set(self.result)) < len(self.result):
            raise ValueError(f"each output label of {self.equation!r} must be in an input, and be given once")

    def shapes(self, *xs: Fact) -> Inferred:
        return einsum_dims(self.terms, self.result, xs, broadcasts=True)

    def compute(self, *xs: Array) -> Value:
        """Contracts the inputs in pairs from the left, and keeps the labels that are still needed."""
        self.shapes(*map(Fact.of, xs))
        term, value = self.terms[0], np.asarray(xs[0])
        for position in range(1, len(xs)):
            pair, later = [term, self.terms[position]], "".join([*self.terms[position + 1 :], self.result])
            kept = "".join(label for label in dict.fromkeys("".join(pair)) if label in later)
            value, term = _contracted(pair, kept, value, np.asarray(xs[position])), kept
        return einsum_function([term], self.result, [value.ndim])(value)

    def cost(self, *xs: Array) -> int:
        return int(math.sqrt(math.prod(x.size for x in xs) * max(x.size for x in xs)))

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return einsum_multiply_adds(self.terms, self.result, inputs)


def _contracted(terms: Sequence[str], result: str, x: Array, y: Array) -> Array:
    sizes: dict[str, int] = {}
    labelled = [_labels_by_axis(term, array.ndim) for term, array in zip(terms, (x, y), strict=True)]
    for labels, array in zip(labelled, (x, y), strict=True):
        sizes |= {label: size for label, size in zip(labels, array.shape, strict=True) if label != "." and size != 1}
    x, y = (
        np.broadcast_to(array, [sizes.get(label, size) for label, size in zip(labels, array.shape, strict=True)])
        for labels, array in zip(labelled, (x, y), strict=True)
    )
    return np.asarray(einsum_function(terms, result, [x.ndim, y.ndim])(x, y))


def _labels_by_axis(term: str, rank: int) -> str:
    return term.replace(".", "." * (rank - len(term) + 1))


@op("Det")
class Det(Product):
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
