"""Matrix products."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import checked, is_half, narrowed, widened
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import Array, DType, Size
from workbench.graph.dim import at_least
from workbench.kernels.summation import summed
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import broadcast_dims, same, same_dims

_SMALL_MATRIX = 1 << 14  # elements: up to here, what counts is that `dot` is quicker to call than `matmul`


def _product_dims(a: Dims, b: Dims, flip_a: bool, flip_b: bool) -> Dims:
    rows, inner = a[-2:][:: -1 if flip_a else 1]
    other, columns = b[-2:][:: -1 if flip_b else 1]
    same(inner, other, "inner sizes")
    return rows, columns


def _stacked_product(a: Array, b: Array) -> Value:
    """`a @ b`, as one large product where every matrix of `a` meets the same `b`."""
    if b.ndim == 2 and a.ndim > 2 and a.size:
        return np.matmul(a.reshape(-1, a.shape[-1]), b).reshape(*a.shape[:-1], b.shape[1])
    return np.matmul(a, b)


@op("MatMul", "SparseMatMul")
class MatMul(Op):
    category = Category.LAYER
    allocates = True
    transpose_a: bool
    transpose_b: bool

    def infer(self, a: Fact, b: Fact) -> Inferred:
        return _product_dims(a.with_rank(2), b.with_rank(2), self.transpose_a, self.transpose_b)

    def run(self, a: Array, b: Array) -> Value:
        if a.ndim != 2 or b.ndim != 2 or a.shape[not self.transpose_a] != b.shape[self.transpose_b]:
            checked(self, a, b)
        result = np.matmul(widened(a.T if self.transpose_a else a), widened(b.T if self.transpose_b else b))
        return narrowed(result, a) if self.node.op == "MatMul" else result

    def specialize(self, a: Fact, b: Fact) -> Kernel:
        if a.rank != 2 or b.rank != 2 or is_half(a.dtype) or is_half(b.dtype) or self.transpose_a:
            return self.run
        product: Kernel = np.ndarray.dot if at_least(_SMALL_MATRIX, b.size) else np.matmul
        return (lambda a, b: product(a, b.T)) if self.transpose_b else product

    def cost(self, a: Array, b: Array) -> int:
        return a.size * b.size // max(a.shape[not self.transpose_a] if a.ndim == 2 else 1, 1)


@op("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
class BatchMatMul(Op):
    category = Category.LAYER
    allocates = True
    adj_x: bool
    adj_y: bool

    def infer(self, x: Fact, y: Fact) -> Inferred:
        a, b = x.with_min_rank(2), y.with_min_rank(2)
        broadcasts = self.node.op != "BatchMatMul"
        if not broadcasts and (rank := x.rank or y.rank):
            a, b = x.with_rank(rank), y.with_rank(rank)
        if a is None or b is None:
            return None
        batch = (broadcast_dims if broadcasts else same_dims)(a[:-2], b[:-2]) or ()
        return (*batch, *_product_dims(a, b, self.adj_x, self.adj_y))

    def run(self, x: Array, y: Array) -> Value:
        if min(x.ndim, y.ndim) < 2 or self.node.op == "BatchMatMul":
            checked(self, x, y)
        dtype = (self.output_dtypes[0] or DType.of(x.dtype)).numpy
        a, b = (widened(v.astype(dtype, copy=False)) for v in (x, y))
        result = _stacked_product(adjoint(a) if self.adj_x else a, adjoint(b) if self.adj_y else b)
        return result.astype(dtype, copy=False)

    def cost(self, x: Array, y: Array) -> int:
        return max(x.size * max(y.shape[-2:], default=1), y.size * max(x.shape[-2:], default=1))


def adjoint(x: Array) -> Array:
    """Each matrix's conjugate transpose."""
    return (x.conj() if x.dtype.kind == "c" else x).swapaxes(-1, -2)


@op("Einsum", "XlaEinsum")
class Einsum(Op):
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
        sizes: dict[str, Size] = {}
        batches: list[Dims | None] = []
        for term, x in zip(self.terms, xs, strict=True):
            head, dots, tail = term.partition(".")
            dims = x.with_min_rank(len(term) - 1) if dots else x.with_rank(len(term))
            if dims is None:
                batches.append(None)
                dims = x.with_rank(len(term) - 1)
            batches.append(dims[len(head) : len(dims) - len(tail)])
            for label, size in zip(head + tail, dims[: len(head)] + dims[len(dims) - len(tail) :], strict=True):
                sizes[label] = same(sizes.get(label, size), size, f"sizes for the label {label!r}")
        batch = broadcast_dims(*batches)
        if batch and "." not in self.result:
            raise ShapeError(f"the output of {self.equation!r} has no '...' for its inputs' extra axes")
        if batch is None and "." in self.result:
            return None
        return [size for label in self.result for size in (batch or () if label == "." else [sizes[label]])]

    def run(self, *xs: Array) -> Value:
        return narrowed(self._planned([x.ndim for x in xs], check=True)(*map(widened, xs)), xs[0])

    def specialize(self, *xs: Fact) -> Kernel:
        ranks = [x.rank for x in xs if x.rank is not None]
        if len(ranks) != len(xs) or is_half(xs[0].dtype):
            return self.run
        return self._planned(ranks, check=False)

    def _planned(self, ranks: Sequence[int], check: bool) -> Kernel:
        """The kernel for inputs of these ranks. Two inputs become one stack of matrix products."""
        labels = dict(zip(sorted({*"".join(self.terms)} - {"."}), string.ascii_letters, strict=False))
        extra = [rank - len(term) + 1 if "." in term else 0 for term, rank in zip(self.terms, ranks, strict=True)]
        spare = string.ascii_letters[len(labels) :][: max(*extra, 0)]
        *terms, result = (
            "".join(labels.get(label) or spare[len(spare) - count :] for label in term)
            for term, count in zip([*self.terms, self.result], [*extra, len(spare)], strict=True)
        )
        distinct = "".join(dict.fromkeys(result))
        contract = _contraction(terms, distinct) if len(terms) == 2 else _reduction(terms[0], distinct)
        valid: set[tuple[tuple[int, ...], ...]] = set()

        def kernel(*xs: Array) -> Value:
            shapes = tuple([x.shape for x in xs])
            if check or shapes not in valid:  # numpy would broadcast a named axis of size 1
                checked(self, *xs)
                valid.clear()
                valid.add(shapes)
            return contract(*xs) if distinct == result else _inflated(contract(*xs), distinct, result)

        return kernel

    def cost(self, *xs: Array) -> int:
        return int(math.sqrt(math.prod(x.size for x in xs) * math.prod(checked(self, *xs)))) + xs[0].size


def _inflated(x: Array, distinct: str, result: str) -> Array:
    """Zeros, with `x` on the diagonal that the result's repeated labels name."""
    whole = np.zeros([x.shape[distinct.index(label)] for label in result], x.dtype)
    np.einsum(f"{result}->{distinct}", whole)[...] = x
    return whole


def _reduction(term: str, kept: Sequence[str]) -> Kernel:
    """Orders one input's axes as `kept`, and sums over the others."""
    gone = [label for label in dict.fromkeys(term) if label not in kept]
    equation = f"{term}->{''.join([*kept, *gone])}"
    axes = tuple(range(len(kept), len(kept) + len(gone)))
    if not axes:
        return lambda x: np.einsum(equation, x)
    return lambda x: summed(np.einsum(equation, x), axes)


def _contraction(terms: Sequence[str], result: str) -> Kernel:
    left, right = terms
    batch = [label for label in result if label in left and label in right]
    rows, columns = ([label for label in result if label not in other] for other in (right, left))
    shared = [label for label in dict.fromkeys(left) if label in right and label not in result]
    first, second = _reduction(left, batch + rows + shared), _reduction(right, batch + shared + columns)
    order = [(batch + rows + columns).index(label) for label in result]
    start, row_end, sum_end = len(batch), len(batch) + len(rows), len(batch) + len(shared)

    def kernel(x: Array, y: Array) -> Value:
        a, b = first(x), second(y)
        tall, wide, inner = a.shape[start:row_end], b.shape[sum_end:], math.prod(a.shape[row_end:])
        a, b = a.reshape(*a.shape[:start], math.prod(tall), inner), b.reshape(*b.shape[:start], inner, math.prod(wide))
        product = np.matmul(a, b)
        return product.reshape(product.shape[:start] + tall + wide).transpose(order)

    return kernel
