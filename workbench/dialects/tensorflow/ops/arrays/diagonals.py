"""Diagonals and bands of matrices. The older ops are the newest with the main diagonal for a band."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import one_of, scalar
from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.errors import ShapeError
from workbench.families.checks import checked
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import at_least, equal, maximum, minimum
from workbench.kernels.arrays import zeros
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import same_dims

Band = tuple[int, int]
"""The lowest and the highest diagonal. The main one is 0."""


def _packed_rank(band: Band) -> int:
    """One diagonal is held as a vector, and several as a matrix with a row for each."""
    return 1 if band[0] == band[1] else 2


def _matrix_size(asked: Size, least: Size) -> Size:
    if asked == -1:
        return least
    return asked if at_least(asked, 0) else UNKNOWN


class _Diagonals(Op):
    """An op between matrices and a band of their diagonals, which is held packed."""

    allocates = True
    host_memory = ("k", "num_rows", "num_cols")
    may_lie_outside: ClassVar[bool] = False
    """Whether the band may reach past the matrix."""

    def setup(self) -> None:
        self.align = self.attrs.get("align", "LEFT_LEFT")
        one_of(self.align, ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"), "alignment")

    @staticmethod
    def band(given: tuple[Fact, ...]) -> Band | None:
        """The lowest and the highest diagonal, from the first of the optional inputs."""
        k = given[0].ints if given else (0,)
        if k is not None and (len(k) not in (1, 2) or k[0] > k[-1]):
            raise ShapeError(f"k={list(k)} is neither a diagonal nor a range of them")
        return (k[0], k[-1]) if k else None

    def packed_dims(self, dims: Dims, band: Band) -> Dims:
        """The shape in which the band of such matrices is held."""
        *batch, rows, columns = dims
        low, high = band
        is_outside = any(k and (at_least(k, columns) or at_least(-k, rows)) for k in band)
        if is_outside and not self.may_lie_outside:
            raise ShapeError(f"the diagonals {low} to {high} are not all in a matrix of {rows} by {columns}")
        longest = minimum(rows + min(high, 0), columns - max(low, 0))
        return (*batch, longest) if low == high else (*batch, high - low + 1, longest)

    def places(self, shape: tuple[int, ...], given: tuple[Array, ...]) -> tuple[Value, Value]:
        """Each element of the band, as an index into the matrices and as one into the packed form."""
        rows, columns = shape[-2:]
        low, high = self.band(tuple(map(Fact.of, given))) or (0, 0)
        longest = min(rows + min(high, 0), columns - max(low, 0))
        diagonals = np.arange(high, low - 1, -1)
        lengths = np.minimum(rows + np.minimum(diagonals, 0), columns - np.maximum(diagonals, 0))
        which, step = np.nonzero(np.arange(longest) < lengths[:, None])
        k = diagonals[which]
        left = ((k >= 0) & self.align.startswith("LEFT")) | ((k <= 0) & self.align.endswith("LEFT"))
        packed = step + np.where(left, 0, longest - lengths[which])
        in_matrices = (..., step - np.minimum(k, 0), step + np.maximum(k, 0))
        return in_matrices, (..., packed) if low == high else (..., which, packed)


@op("MatrixDiag")
class MatrixDiag(_Diagonals):
    def infer(self, diagonals: Fact, *given: Fact) -> Inferred:
        band = self.band(given)
        if band is None:
            return None
        dims = diagonals.with_min_rank(_packed_rank(band))
        if dims is None:
            return None
        batch = dims[: -_packed_rank(band)]
        least = dims[-1] - min(band[1], 0), dims[-1] + max(band[0], 0)
        asked: list[Size] = [fact.scalar for fact in given[1:3]] or [-1, -1]
        if asked == [-1, -1]:
            asked = [maximum(*least)] * 2
        sizes = list(map(_matrix_size, asked, least))
        if any(at_least(size, low) is False for size, low in zip(sizes, least, strict=True)):
            raise ShapeError(f"a matrix of {sizes[0]} by {sizes[1]} is too small for the diagonals")
        if all(equal(size, low) is False for size, low in zip(sizes, least, strict=True)):
            raise ShapeError(f"a matrix of {sizes[0]} by {sizes[1]} is too large for the diagonals")
        same_dims(self.packed_dims((*batch, *sizes), band), dims, what="band's and diagonals' shapes")
        return (*batch, *sizes)

    def run(self, diagonals: Array, *given: Array) -> Value:
        shape = checked(self, diagonals, *given)
        if given:
            result = np.full(shape, scalar(given[3], "the padding"), diagonals.dtype)
        else:
            result = zeros(shape, diagonals.dtype)
        inside, packed = self.places(shape, given)
        result[inside] = diagonals[packed]
        return result


register_variant(MatrixDiag, "MatrixDiagV2 MatrixDiagV3", may_lie_outside=True)


@op("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
class MatrixDiagPart(_Diagonals):
    def infer(self, x: Fact, *given: Fact) -> Inferred:
        dims, band = x.with_min_rank(2), self.band(given)
        return None if dims is None or band is None else self.packed_dims(dims, band)

    def run(self, x: Array, *given: Array) -> Value:
        result = np.full(checked(self, x, *given), scalar(given[1], "the padding") if given else 0, x.dtype)
        inside, packed = self.places(x.shape, given)
        result[packed] = x[inside]
        return result


@op("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
class MatrixSetDiag(_Diagonals):
    def infer(self, x: Fact, diagonals: Fact, *given: Fact) -> Inferred:
        dims, band = x.with_min_rank(2), self.band(given)
        if band is None or diagonals.dims is None:
            return dims
        batch = diagonals.dims[: -_packed_rank(band)]
        dims = same_dims(dims, (*batch, UNKNOWN, UNKNOWN), what="batch shapes") or ()
        same_dims(self.packed_dims(dims, band), diagonals.dims, what="band's and diagonals' shapes")
        return dims

    def run(self, x: Array, diagonals: Array, *given: Array) -> Value:
        inside, packed = self.places(checked(self, x, diagonals, *given), given)
        result = np.array(x)
        result[inside] = diagonals[packed]
        return result


@op("MatrixBandPart")
class MatrixBandPart(Op):
    allocates = True

    def infer(self, x: Fact, lower: Fact, upper: Fact) -> Inferred:
        return x.with_min_rank(2)

    def run(self, x: Array, lower: Array, upper: Array) -> Value:
        rows, columns = checked(self, x, lower, upper)[-2:]
        if scalar(lower, "num_lower") > rows or scalar(upper, "num_upper") > columns:
            raise ValueError(f"a matrix of {rows} by {columns} has no band from {-lower} to {upper}")
        k = np.arange(columns) - np.arange(rows)[:, None]
        return np.where(((lower < 0) | (-k <= lower)) & ((upper < 0) | (k <= upper)), x, zeros((), x.dtype))


@op("Diag")
class Diag(Op):
    allocates = True

    def infer(self, x: Fact) -> Inferred:
        dims = x.with_min_rank(1)
        return dims and dims * 2

    def run(self, x: Array) -> Value:
        return np.diag(np.ravel(x)).reshape(checked(self, x))


@op("DiagPart")
class DiagPart(Op):
    def infer(self, x: Fact) -> Inferred:
        dims = x.with_min_rank(2)
        if dims is None:
            return None
        half = len(dims) // 2
        return same_dims(dims[:half], dims[half:], what="halves")

    def run(self, x: Array) -> Value:
        shape = checked(self, x)
        return x.reshape(math.prod(shape), math.prod(shape)).diagonal().reshape(shape)
