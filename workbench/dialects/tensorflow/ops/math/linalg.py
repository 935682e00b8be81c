"""Linear algebra on stacks of matrices."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.registry import op
from workbench.families.checks import checked
from workbench.graph import Array, Size
from workbench.graph.dim import minimum
from workbench.kernels.arrays import narrowed, widened
from workbench.kernels.products.matrices import adjoint
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import broadcast_dims, same, same_dims


def _square(x: Fact) -> Dims | None:
    dims = x.with_min_rank(2)
    if dims is None:
        return None
    size = same(dims[-2], dims[-1], "matrices' row and column counts")
    return (*dims[:-2], size, size)


class _Cubic(Op):
    """An op on matrices that takes cubic time. numpy's LinAlgError is a ValueError, as a kernel's errors must be."""

    category = Category.LAYER
    allocates = True

    def infer(self, *inputs: Fact) -> Inferred:
        return _square(inputs[0])

    def cost(self, *inputs: Array) -> int:
        return sum(x.size for x in inputs) * max(inputs[0].shape[-2:], default=1)


@op("Cholesky")
class Cholesky(_Cubic):
    def run(self, x: Array) -> Value:
        checked(self, x)
        try:
            return narrowed(np.linalg.cholesky(widened(x)), x)
        except np.linalg.LinAlgError:  # TensorFlow fills such a matrix's triangle with NaN, and goes on
            return np.stack([self.run(part) for part in x]) if x.ndim > 2 else np.tril(np.full_like(x, np.nan))


@op("MatrixInverse")
class MatrixInverse(_Cubic):
    adjoint: bool

    def run(self, x: Array) -> Value:
        checked(self, x)
        return narrowed(np.linalg.inv(widened(adjoint(x) if self.adjoint else x)), x)


@op("MatrixDeterminant")
class MatrixDeterminant(_Cubic):
    def infer(self, *inputs: Fact) -> Inferred:
        dims = _square(inputs[0])
        return dims and dims[:-2]

    def run(self, x: Array) -> Value:
        checked(self, x)
        return narrowed(np.linalg.det(widened(x)), x)


@op("LogMatrixDeterminant")
class LogMatrixDeterminant(_Cubic):
    """Gives the determinant's sign, and the logarithm of its magnitude."""

    def infer(self, *inputs: Fact) -> Inferred:
        dims = _square(inputs[0])
        batch = dims and dims[:-2]
        return batch, batch

    def run(self, x: Array) -> Value:
        checked(self, x)
        return [narrowed(part, x) for part in np.linalg.slogdet(widened(x))]


@op("MatrixSolve")
class MatrixSolve(_Cubic):
    broadcasts: ClassVar[bool] = False
    adjoint: bool

    def infer(self, *inputs: Fact) -> Inferred:
        a, b = _square(inputs[0]), inputs[1].with_min_rank(2)
        rank = len(a or b or ())
        if rank and not self.broadcasts:
            a, b = Fact(None, a).with_rank(rank), Fact(None, b).with_rank(rank)
        if a is None or b is None:
            return None
        joined = broadcast_dims if self.broadcasts else same_dims
        batch = joined(a[:-2], b[:-2]) or ()
        return (*batch, same(a[-1], b[-2], "row counts"), b[-1])

    def coefficients(self, matrix: Array) -> Array:
        """The part of the matrix that counts."""
        return matrix

    def run(self, matrix: Array, rhs: Array) -> Value:
        checked(self, matrix, rhs)
        a = self.coefficients(widened(matrix))
        return narrowed(np.linalg.solve(adjoint(a) if self.adjoint else a, widened(rhs)), rhs)


@op("MatrixTriangularSolve")
class MatrixTriangularSolve(MatrixSolve):
    broadcasts = True
    lower: bool

    def coefficients(self, matrix: Array) -> Array:
        return np.tril(matrix) if self.lower else np.triu(matrix)


@op("MatrixSolveLs")
class LeastSquares(_Cubic):
    fast: bool

    def infer(self, *inputs: Fact) -> Inferred:
        a, b = inputs[0].with_min_rank(2), inputs[1].with_min_rank(2)
        rank = len(a or b or ())
        if not rank:
            return None
        a, b = inputs[0].with_rank(rank), inputs[1].with_rank(rank)
        *batch, _ = same_dims(a[:-1], b[:-1]) or ()
        return (*batch, a[-1], b[-1])

    def run(self, a: Array, b: Array, ridge: Array) -> Value:
        checked(self, a, b)
        if not self.fast or not ridge:
            return np.linalg.pinv(a) @ b
        return narrowed(np.linalg.solve(adjoint(a) @ a + ridge * np.eye(a.shape[-1]), adjoint(a) @ b), a)


def _factor_dims(dims: Dims, full: bool) -> tuple[Dims, Size, Size]:
    """The batch shape, and the column counts of a left and a right factor."""
    least = minimum(*dims[-2:])
    return (dims[:-2], dims[-2], dims[-1]) if full else (dims[:-2], least, least)


@op("Qr")
class Qr(_Cubic):
    full_matrices: bool

    def infer(self, *inputs: Fact) -> Inferred:
        dims = inputs[0].with_min_rank(2)
        if dims is None:
            return None, None
        batch, inner, _ = _factor_dims(dims, self.full_matrices)
        return (*batch, dims[-2], inner), (*batch, inner, dims[-1])

    def run(self, x: Array) -> Value:
        return [narrowed(part, x) for part in np.linalg.qr(widened(x), "complete" if self.full_matrices else "reduced")]


@op("Svd")
class Svd(_Cubic):
    """Singular vectors are decided only up to their sign, which may differ from TensorFlow's."""

    compute_uv: bool
    full_matrices: bool

    def infer(self, *inputs: Fact) -> Inferred:
        dims = inputs[0].with_min_rank(2)
        values = dims and (*dims[:-2], minimum(*dims[-2:]))
        if dims is None or not self.compute_uv:
            return values, None, None
        batch, left, right = _factor_dims(dims, self.full_matrices)
        return values, (*batch, dims[-2], left), (*batch, dims[-1], right)

    def run(self, x: Array) -> Value:
        if not self.compute_uv:
            return narrowed(np.linalg.svd(widened(x), compute_uv=False), x), np.zeros(0, x.dtype), np.zeros(0, x.dtype)
        u, s, vh = np.linalg.svd(widened(x), self.full_matrices)
        return [narrowed(part, x) for part in (s, u, adjoint(vh))]


@op("SelfAdjointEigV2")
class SelfAdjointEig(_Cubic):
    compute_v: bool

    def infer(self, *inputs: Fact) -> Inferred:
        dims = _square(inputs[0])
        return dims and dims[:-1], dims if self.compute_v else None

    def run(self, x: Array) -> Value:
        values, vectors = np.linalg.eigh(widened(x))
        return narrowed(values, x), narrowed(vectors, x) if self.compute_v else np.zeros(0, x.dtype)
