"""Reductions over groups of rows."""

from __future__ import annotations

from typing import ClassVar, NamedTuple

import numpy as np

from workbench.families.checks import checked, length
from workbench.graph import UNKNOWN, Array, Size
from workbench.kernels.arrays import along_axis, highest, lowest, narrowed, widened
from workbench.kernels.layout.indexing import check_indices
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import (
    non_negative,
    same,
    same_dims,
)


class Combiner(NamedTuple):
    """How the rows of a segment become one."""

    ufunc: np.ufunc
    empty: int = 0
    """The result for a segment with no rows."""
    divisor: Kernel | None = None
    """From a segment's number of rows to what its result is divided by."""
    worst: Kernel | None = None
    """For an extreme, from a dtype to the value that every other beats."""
    beats: np.ufunc | None = None
    """For an extreme, whether one value wins over another."""


SUM = Combiner(np.add)
MEAN = Combiner(np.add, divisor=np.asarray)
SQRT_N = Combiner(np.add, divisor=np.sqrt)
PRODUCT = Combiner(np.multiply, empty=1)
MAX = Combiner(np.maximum, worst=lowest, beats=np.greater)
MIN = Combiner(np.minimum, worst=highest, beats=np.less)


class Segments(Op):
    """An op that combines the rows which have the same segment id."""

    category = Category.REDUCE
    allocates = True
    combiner: ClassVar[Combiner]

    def count(self, ids: Fact, given: tuple[Fact, ...]) -> Size:
        """The number of segments: an input, or else one more than the last id."""
        if given:
            given[0].with_rank(0)
            return non_negative(given[0].scalar, "the number of segments")
        known = ids.value
        if known is None:
            return UNKNOWN
        return max(int(known.flat[-1]) + 1, 0) if known.size else 0

    def divided(self, x: Array, ids: Array) -> Array:
        """A row for each segment, divided as the combiner says. Integers round towards zero."""
        if self.combiner.divisor is None:
            return x
        sizes = np.maximum(np.bincount(ids, minlength=len(x)), 1)
        by = along_axis(np.asarray(self.combiner.divisor(sizes), x.dtype), 0, x.ndim)
        return np.asarray((x - np.fmod(x, by)) // by if x.dtype.kind in "iu" else x / by)

    def combined(self, values: Array, starts: Array, empty: Value) -> Value:
        """One row for each run of rows."""
        return self.combiner.ufunc.reduceat(values, starts, 0, values.dtype)

    def reduce(self, rows: Array, ids: Array, count: int, *, extremes: bool) -> Array:
        """With `extremes`, the maximum of an empty segment is the lowest number, and without it 0."""
        check_indices(ids, count, "segment id")
        if (ids[1:] < ids[:-1]).any():
            raise ValueError("its segment ids are not sorted")
        values, empty = widened(rows), self.combiner.empty
        if extremes and self.combiner.worst:
            empty = self.combiner.worst(rows.dtype)
        result = np.full((count, *rows.shape[1:]), empty, values.dtype)
        starts = np.flatnonzero(np.diff(ids, prepend=-1))
        result[ids[starts]] = self.combined(values, starts, empty)
        return narrowed(self.divided(result, ids), rows)


class Segment(Segments):
    """The ids are sorted. The number of segments may be an input."""

    data_dependent = True

    def infer(self, data: Fact, ids: Fact, *count: Fact) -> Inferred:
        dims = data.with_min_rank(1)
        same(dims[0] if dims else UNKNOWN, length(ids), "counts of rows and ids")
        return dims and (self.count(ids, count), *dims[1:])

    def run(self, data: Array, ids: Array, *count: Array) -> Value:
        return self.reduce(data, ids, checked(self, data, ids, *count)[0], extremes=bool(count))


class UnsortedSegment(Segments):
    """The ids come in any order, and the number of segments is an input."""

    def infer(self, data: Fact, ids: Fact, count: Fact) -> Inferred:
        if data.dims is None or ids.dims is None:
            return None
        same_dims(data.dims[: len(ids.dims)], ids.dims, what="data's leading shape and ids' shape")
        return (self.count(ids, (count,)), *data.dims[len(ids.dims) :])

    def combined(self, values: Array, starts: Array, empty: Value) -> Value:
        """An extreme starts from `empty`. Rows are compared one by one, so a NaN wipes out what came before it."""
        ufunc, beats = self.combiner.ufunc, self.combiner.beats
        if beats is None or values.dtype.kind != "f":
            return super().combined(values, starts, empty)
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
