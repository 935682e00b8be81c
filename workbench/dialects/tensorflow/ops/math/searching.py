"""Sorting, searching and counting."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import scalar
from workbench.dialects.tensorflow.registry import op, register_families, register_variant
from workbench.errors import ShapeError
from workbench.families.checks import checked, length
from workbench.families.searching import NonZero, Unique
from workbench.graph import UNKNOWN, Array, DType
from workbench.kernels.arrays import widened
from workbench.kernels.reductions.sorting import search_rows
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import dims_from, fresh, non_negative, same, same_dims


@op("ListDiff")
class ListDiff(Op):
    category = Category.REDUCE
    allocates = True
    data_dependent = True
    keeps_sign = True
    out_idx: DType

    def infer(self, x: Fact, y: Fact) -> Inferred:
        if length(y) == 0:
            return [x.with_rank(1)] * 2
        length(x)
        if x.is_small and y.is_small and x.value is not None and y.value is not None:
            return [values.shape for values in self.run(x.value, y.value)]
        return [(fresh(),)] * 2

    def run(self, x: Array, y: Array) -> Value:
        if x.ndim != 1 or y.ndim != 1:
            raise ValueError("its inputs must be vectors")
        kept = np.flatnonzero(np.isin(widened(x), widened(y), invert=True))
        return x[kept], kept.astype(self.out_idx.numpy)


@op("NthElement")
class NthElement(Op):
    category = Category.REDUCE
    reverse: bool

    def infer(self, x: Fact, n: Fact) -> Inferred:
        dims = x.with_min_rank(1)
        return dims and dims[:-1]

    def run(self, x: Array, n: Array) -> Value:
        if not x.ndim or not 0 <= n < x.shape[-1]:
            raise IndexError(f"there is no element {n} along the last axis of the shape {list(x.shape)}")
        at = x.shape[-1] - 1 - int(n) if self.reverse else int(n)
        return np.partition(x, at)[..., at]


@op("InTopK", "InTopKV2")
class InTopK(Op):
    category = Category.REDUCE
    allocates = True

    def infer(self, predictions: Fact, targets: Fact, *k: Fact) -> Inferred:
        return (same(predictions.with_rank(2)[0], length(targets), "batch sizes"),)

    def run(self, predictions: Array, targets: Array, *k: Array) -> Value:
        checked(self, predictions, targets)
        valid = (targets >= 0) & (targets < predictions.shape[1]) & np.isfinite(predictions).all(1)
        rows = predictions[valid]
        better = (rows > np.take_along_axis(rows, targets[valid, None], 1)).sum(1)
        valid[valid.copy()] = better < (scalar(k[0], "k") if k else self.attrs["k"])
        return valid


class SearchSorted(Op):
    """Where each value would go in the sorted row of its batch."""

    category = Category.REDUCE
    allocates = True
    after_equal: ClassVar[bool]
    out_type: DType

    def infer(self, rows: Fact, values: Fact) -> Inferred:
        batch, count = values.with_rank(2)
        return same(rows.with_rank(2)[0], batch, "batch sizes"), count

    def run(self, rows: Array, values: Array) -> Value:
        checked(self, rows, values)
        return search_rows(rows, values, after_equal=self.after_equal).astype(self.out_type.numpy)


register_variant(SearchSorted, "LowerBound", after_equal=False)
register_variant(SearchSorted, "UpperBound", after_equal=True)


@op("Bincount")
class Bincount(Op):
    category = Category.REDUCE
    allocates = True
    by_rows: ClassVar[bool] = False
    """Whether each row of a matrix is counted apart."""

    def infer(self, x: Fact, size: Fact, weights: Fact) -> Inferred:
        size.with_rank(0)
        bins = non_negative(size.scalar, "the number of bins")
        if not self.by_rows:
            return (bins,)
        if (x.rank or 0) > 2:
            raise ShapeError(f"it counts in a vector or a matrix, not in {x}")
        return None if x.dims is None else (*x.dims[:-1], bins)

    def run(self, x: Array, size: Array, weights: Array) -> Value:
        shape, binary = checked(self, x, size, weights), self.attrs.get("binary_output")
        if x.size and x.min() < 0:
            raise ValueError(f"it cannot count the negative value {x.min()}")
        if weights.size:
            same_dims(x.shape, weights.shape, what="values' and weights' shapes")
        counted = x < size
        places = x + np.arange(len(x))[:, None] * size if len(shape) == 2 else np.asarray(x)
        counts = np.zeros(math.prod(shape), weights.dtype)
        if binary:
            counts[places[counted]] = 1
        else:
            np.add.at(counts, places[counted], weights[counted] if weights.size else weights.dtype.type(1))
        return counts.reshape(shape)


register_variant(Bincount, "DenseBincount", by_rows=True)


@op("HistogramFixedWidth")
class HistogramFixedWidth(Op):
    category = Category.REDUCE
    allocates = True
    dtype: DType

    def infer(self, x: Fact, limits: Fact, bins: Fact) -> Inferred:
        same_dims(limits.dims, (2,))
        return dims_from(bins) if bins.rank == 0 else (UNKNOWN,)

    def run(self, x: Array, limits: Array, bins: Array) -> Value:
        (low, high), count = limits.tolist(), bins.item()
        if not low < high or count < 1 or np.isnan(x).any():
            raise ValueError("it needs a range that is not empty, at least one bin, and no NaN")
        width = high / count - low / count  # rounded as in TensorFlow, which decides for a value on an edge
        places = np.clip((np.ravel(x).astype(np.float64) - low) / width, 0, count - 1)
        return np.bincount(places.astype(np.int64), minlength=count).astype(self.dtype.numpy)


@op("UnravelIndex")
class UnravelIndex(Op):
    category = Category.REDUCE
    allocates = True

    def infer(self, indices: Fact, shape: Fact) -> Inferred:
        return None if indices.dims is None else (length(shape), *indices.dims)

    def run(self, indices: Array, shape: Array) -> Value:
        return np.array(np.unravel_index(indices, shape.tolist()), indices.dtype)


register_families({"Where": NonZero, "Unique UniqueWithCounts UniqueV2 UniqueWithCountsV2": Unique})
