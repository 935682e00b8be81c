"""Counting the values in each row of a dense, a ragged or a sparse tensor. Weights that are empty stand for ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.rows import check_splits, row_owners
from workbench.dialects.tensorflow.ops.helpers.sparse import distinct_indices, entry_counts, flat_places, sparse_dims
from workbench.dialects.tensorflow.registry import register_variant
from workbench.errors import ShapeError
from workbench.families.checks import checked, length
from workbench.graph import UNKNOWN, Array, Size
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import dims_from, non_negative, same_dims, unknown


class _Rows(NamedTuple):
    """The values to count, the row of each, and the number of rows. A vector has no axis for rows."""

    values: Array
    owners: Array
    leading: tuple[int, ...]


def _dense_rows(x: Array) -> _Rows:
    return _Rows(x, np.arange(x.size) // max(x.shape[-1], 1), x.shape[:-1])


def _ragged_rows(splits: Array, values: Array) -> _Rows:
    check_splits(splits, values.size)
    return _Rows(values, row_owners(splits), (len(splits) - 1,))


def _sparse_rows(indices: Array, values: Array, shape: Array) -> _Rows:
    return _Rows(values, flat_places(indices[:, :-1], shape[:-1]), tuple(shape[:-1].tolist()))


def _before_last_axis(dims: Dims | None) -> Dims | None:
    if dims is not None and len(dims) not in (1, 2):
        raise ShapeError(f"it counts in a vector or a matrix, not in a tensor of rank {len(dims)}")
    return dims and dims[:-1]


def _dense_leading(x: Fact) -> Dims | None:
    return _before_last_axis(x.dims)


def _ragged_leading(splits: Fact, values: Fact) -> Dims:
    return (length(splits) - 1,)


def _sparse_leading(indices: Fact, values: Fact, shape: Fact) -> Dims | None:
    _, rank = entry_counts(indices, values, shape)
    return _before_last_axis(dims_from(shape) or unknown(rank))


class _Counts(Op):
    """Its first inputs are the tensor, which `rows` reads and for which `leading` gives the axis of rows, if any."""

    category = Category.REDUCE
    allocates = True
    rows: ClassVar[Callable[..., _Rows]]
    leading: ClassVar[Callable[..., Dims | None]]
    binary_output: bool

    def totals(self, rows: _Rows, weights: Array, limit: int | None) -> tuple[Array, Array]:
        """Each pair of a row and a value below the limit that occurs, and its count."""
        values = np.ravel(rows.values).astype(np.int64)
        if values.min(initial=0) < 0:
            raise ValueError(f"it cannot count the negative value {values.min()}")
        if weights.size:
            same_dims(rows.values.shape, weights.shape, what="values' and weights' shapes")
        counted = np.full(len(values), True) if limit is None else values < limit
        pairs, places = distinct_indices(np.column_stack([rows.owners, values])[counted])
        if self.binary_output:
            return pairs, np.ones(len(pairs), weights.dtype)
        totals = np.zeros(len(pairs), weights.dtype)
        np.add.at(totals, places, np.ravel(weights)[counted] if weights.size else 1)
        return pairs, totals


class DenseCounts(_Counts):
    """The tensor is followed by the number of bins and the weights."""

    def infer(self, *inputs: Fact) -> Inferred:
        *tensor, size, _ = inputs
        size.with_rank(0)
        leading = type(self).leading(*tensor)
        return None if leading is None else (*leading, non_negative(size.scalar, "the number of bins"))

    def run(self, *inputs: Array) -> Value:
        *tensor, size, weights = inputs
        result = np.zeros(checked(self, *inputs), weights.dtype)
        pairs, totals = self.totals(type(self).rows(*tensor), weights, int(size))
        np.atleast_2d(result)[tuple(pairs.T)] = totals
        return result


class SparseCounts(_Counts):
    """The tensor is followed by the weights."""

    data_dependent = True
    minlength: int
    maxlength: int

    def infer(self, *inputs: Fact) -> Inferred:
        leading = type(self).leading(*inputs[:-1])
        rank: Size = UNKNOWN if leading is None else len(leading) + 1
        return sparse_dims(rank)

    def run(self, *inputs: Array) -> Value:
        checked(self, *inputs)
        rows = type(self).rows(*inputs[:-1])
        limit = self.maxlength if self.maxlength >= 0 else None
        pairs, totals = self.totals(rows, inputs[-1], limit)
        bins = max(pairs[:, 1].max(initial=0) + 1, self.minlength) if limit is None else limit
        return pairs if rows.leading else pairs[:, 1:], totals, np.array([*rows.leading, bins], np.int64)


register_variant(DenseCounts, "RaggedBincount", rows=_ragged_rows, leading=_ragged_leading)
register_variant(DenseCounts, "SparseBincount", rows=_sparse_rows, leading=_sparse_leading)
register_variant(SparseCounts, "DenseCountSparseOutput", rows=_dense_rows, leading=_dense_leading)
register_variant(SparseCounts, "RaggedCountSparseOutput", rows=_ragged_rows, leading=_ragged_leading)
register_variant(SparseCounts, "SparseCountSparseOutput", rows=_sparse_rows, leading=_sparse_leading)
