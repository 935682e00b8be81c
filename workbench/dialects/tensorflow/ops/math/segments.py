"""Reductions over groups of rows."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.ops.arrays.gathering import take
from workbench.dialects.tensorflow.ops.helpers.common import (
    check_indices,
    checked,
    finite_range,
    length,
    narrowed,
    widened,
)
from workbench.dialects.tensorflow.registry import op
from workbench.graph import UNKNOWN, Array, Size
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import non_negative, same, same_dims

_UFUNCS: dict[str, np.ufunc] = {
    "Sum": np.add,
    "Mean": np.add,
    "SqrtN": np.add,
    "Prod": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
}


class _Segments(Op):
    category = Category.REDUCE
    allocates = True
    host_memory = ("num_segments",)

    def setup(self) -> None:
        self.kind = next(kind for kind in _UFUNCS if kind in self.node.op)

    def count(self, ids: Fact, given: tuple[Fact, ...]) -> Size:
        """The number of segments: an input, or else one more than the last id."""
        if given:
            given[0].with_rank(0)
            return non_negative(given[0].scalar, "the number of segments")
        known = ids.value
        return UNKNOWN if known is None else max(int(known.flat[-1]) + 1, 0) if known.size else 0

    def divisors(self, ids: Array, count: int, like: Array) -> Array:
        sizes = np.maximum(np.bincount(ids, minlength=count), 1).reshape((count,) + (1,) * (like.ndim - 1))
        return np.asarray(np.sqrt(sizes) if self.kind == "SqrtN" else sizes, like.dtype)

    def combined(self, values: Array, starts: Array, empty: Value) -> Value:
        """One row for each run of rows."""
        return _UFUNCS[self.kind].reduceat(values, starts, 0, values.dtype)

    def reduce(self, rows: Array, ids: Array, count: int, *, extremes: bool) -> Array:
        """With `extremes`, the maximum of an empty segment is the lowest number, and without it 0."""
        check_indices(ids, count, "segment id")
        if (ids[1:] < ids[:-1]).any():
            raise ValueError("its segment ids are not sorted")
        values, empty = widened(rows), int(self.kind == "Prod")
        if extremes and self.kind in ("Max", "Min"):
            empty = finite_range(rows.dtype)[self.kind == "Min"]
        result = np.full((count, *rows.shape[1:]), empty, values.dtype)
        starts = np.flatnonzero(np.diff(ids, prepend=-1))
        result[ids[starts]] = self.combined(values, starts, empty)
        if self.kind in ("Mean", "SqrtN"):
            by = self.divisors(ids, count, result)
            result = (result - np.fmod(result, by)) // by if result.dtype.kind in "iu" else result / by
        return narrowed(result, rows)


@op("SegmentMean", *[f"Segment{kind}{v}" for kind in ("Sum", "Prod", "Max", "Min") for v in ("", "V2")])
class Segment(_Segments):
    data_dependent = True

    def infer(self, data: Fact, ids: Fact, *count: Fact) -> Inferred:
        dims = data.with_min_rank(1)
        same(dims[0] if dims else UNKNOWN, length(ids), "counts of rows and ids")
        return dims and (self.count(ids, count), *dims[1:])

    def run(self, data: Array, ids: Array, *count: Array) -> Value:
        return self.reduce(data, ids, checked(self, data, ids, *count)[0], extremes=bool(count))


@op(*[f"UnsortedSegment{kind}" for kind in ("Sum", "Prod", "Max", "Min")])
class UnsortedSegment(_Segments):
    def infer(self, data: Fact, ids: Fact, count: Fact) -> Inferred:
        if data.dims is None or ids.dims is None:
            return None
        same_dims(data.dims[: len(ids.dims)], ids.dims, what="data's leading shape and ids' shape")
        return (self.count(ids, (count,)), *data.dims[len(ids.dims) :])

    def combined(self, values: Array, starts: Array, empty: Value) -> Value:
        """An extreme starts from `empty`. TensorFlow compares row by row, so a NaN wipes out what came before it."""
        if self.kind not in ("Max", "Min") or values.dtype.kind != "f":
            return super().combined(values, starts, empty)
        ufunc, beats = (np.maximum, np.greater) if self.kind == "Max" else (np.minimum, np.less)
        extremes = ufunc(ufunc.reduceat(values, starts, 0), values.dtype.type(empty))
        if np.isnan(extremes).any():
            for run, rows in enumerate(np.split(values, starts[1:])):
                best = empty
                for row in rows:
                    best = np.where(beats(best, row), best, row)
                extremes[run] = best
        return extremes

    def run(self, data: Array, ids: Array, count: Array) -> Value:
        shape, flat = checked(self, data, ids, count), np.ravel(ids)
        order = np.argsort(flat, kind="stable")[np.count_nonzero(flat < 0) :]  # a negative id drops its row
        return self.reduce(data.reshape(flat.size, *shape[1:])[order], flat[order], shape[0], extremes=True)


@op(*[f"SparseSegment{kind}{v}" for kind in ("Sum", "Mean", "SqrtN") for v in ("", "WithNumSegments")])
class SparseSegment(_Segments):
    data_dependent = True

    def infer(self, data: Fact, indices: Fact, ids: Fact, *count: Fact) -> Inferred:
        dims = data.with_min_rank(1)
        same(length(indices), length(ids), "counts of indices and ids")
        return dims and (self.count(ids, count), *dims[1:])

    def run(self, data: Array, indices: Array, ids: Array, *count: Array) -> Value:
        shape = checked(self, data, indices, ids, *count)
        return self.reduce(take(data, indices, 0), ids, shape[0], extremes=False)


@op("SparseSegmentSumGrad", "SparseSegmentMeanGrad", "SparseSegmentSqrtNGrad")
class SparseSegmentGrad(_Segments):
    def infer(self, dy: Fact, indices: Fact, ids: Fact, rows: Fact) -> Inferred:
        dims = dy.with_min_rank(1)
        same(length(indices), length(ids), "counts of indices and ids")
        return dims and (non_negative(rows.scalar), *dims[1:])

    def run(self, dy: Array, indices: Array, ids: Array, rows: Array) -> Value:
        result = np.zeros(checked(self, dy, indices, ids, rows), dy.dtype)
        check_indices(indices, len(result))
        check_indices(ids, len(dy), "segment id")
        np.add.at(result, indices, (dy if self.kind == "Sum" else dy / self.divisors(ids, len(dy), dy))[ids])
        return result
