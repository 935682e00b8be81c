"""Joining strings along axes, and by segments."""

from __future__ import annotations

import math
from itertools import dropwhile
from operator import not_

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.text import encoded
from workbench.dialects.tensorflow.registry import op, standalone
from workbench.families.checks import checked
from workbench.families.reductions import reduced_dims
from workbench.graph import Array
from workbench.kernels.layout.indexing import check_indices, split_by_sizes
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import distinct_axes


@op("ReduceJoin")
class ReduceJoin(Op):
    category = Category.TEXT
    allocates = True
    keep_dims: bool
    separator: str

    def infer(self, x: Fact, axes: Fact) -> Inferred:
        return reduced_dims(x, axes, self.keep_dims)

    def run(self, x: Array, axes: Array) -> Value:
        shape, gone = checked(self, x, axes), distinct_axes(np.ravel(axes).tolist(), x.ndim)
        rows = np.moveaxis(x, gone[::-1], range(x.ndim - len(gone), x.ndim))
        rows = rows.reshape(math.prod(shape), math.prod(x.shape[axis] for axis in gone))
        return np.array([encoded(self.separator).join(row) for row in rows.tolist()], object).reshape(shape)


@op("UnsortedSegmentJoin")
class UnsortedSegmentJoin(Op):
    """As in TensorFlow, the empty strings at the start of a segment get no separator."""

    category = Category.TEXT
    allocates = True
    separator: str

    def setup(self) -> None:
        self.add = standalone("UnsortedSegmentSum")

    def infer(self, x: Fact, ids: Fact, count: Fact) -> Inferred:
        return self.add.infer(x, ids, count)

    def run(self, x: Array, ids: Array, count: Array) -> Value:
        shape = checked(self, x, ids, count)
        check_indices(ids, shape[0], "segment")
        rows = np.reshape(x, (ids.size, math.prod(shape[1:])))[np.argsort(ids, None, "stable")]
        segments = split_by_sizes(rows, 0, np.bincount(np.ravel(ids), minlength=shape[0]).tolist())
        separator = encoded(self.separator)
        joined = [separator.join(dropwhile(not_, column)) for segment in segments for column in segment.T.tolist()]
        return np.array(joined, object).reshape(shape)
