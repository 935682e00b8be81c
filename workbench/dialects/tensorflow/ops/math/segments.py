"""Reductions over groups of rows."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.registry import register_variant
from workbench.families.checks import checked, length
from workbench.families.segments import (
    MAX,
    MEAN,
    MIN,
    PRODUCT,
    SQRT_N,
    SUM,
    Segment,
    Segments,
    UnsortedSegment,
)
from workbench.graph import Array
from workbench.kernels.layout.indexing import check_indices, take
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import non_negative, same


class SparseSegment(Segments):
    """It combines the rows that its indices pick."""

    data_dependent = True

    def infer(self, data: Fact, indices: Fact, ids: Fact, *count: Fact) -> Inferred:
        dims = data.with_min_rank(1)
        same(length(indices), length(ids), "counts of indices and ids")
        return dims and (self.count(ids, count), *dims[1:])

    def run(self, data: Array, indices: Array, ids: Array, *count: Array) -> Value:
        shape = checked(self, data, indices, ids, *count)
        return self.reduce(take(data, indices, 0), ids, shape[0], extremes=False)


class SparseSegmentGrad(Segments):
    """Adds each segment's gradient to the rows that went into it."""

    def infer(self, dy: Fact, indices: Fact, ids: Fact, rows: Fact) -> Inferred:
        dims = dy.with_min_rank(1)
        same(length(indices), length(ids), "counts of indices and ids")
        return dims and (non_negative(rows.scalar), *dims[1:])

    def run(self, dy: Array, indices: Array, ids: Array, rows: Array) -> Value:
        result = np.zeros(checked(self, dy, indices, ids, rows), dy.dtype)
        check_indices(indices, len(result))
        check_indices(ids, len(dy), "segment id")
        np.add.at(result, indices, self.divided(dy, ids)[ids])
        return result


register_variant(Segment, "SegmentSum SegmentSumV2", combiner=SUM)
register_variant(Segment, "SegmentMean", combiner=MEAN)
register_variant(Segment, "SegmentProd SegmentProdV2", combiner=PRODUCT)
register_variant(Segment, "SegmentMax SegmentMaxV2", combiner=MAX)
register_variant(Segment, "SegmentMin SegmentMinV2", combiner=MIN)
register_variant(UnsortedSegment, "UnsortedSegmentSum", combiner=SUM)
register_variant(UnsortedSegment, "UnsortedSegmentProd", combiner=PRODUCT)
register_variant(UnsortedSegment, "UnsortedSegmentMax", combiner=MAX)
register_variant(UnsortedSegment, "UnsortedSegmentMin", combiner=MIN)
register_variant(SparseSegment, "SparseSegmentSum SparseSegmentSumWithNumSegments", combiner=SUM)
register_variant(SparseSegment, "SparseSegmentMean SparseSegmentMeanWithNumSegments", combiner=MEAN)
register_variant(SparseSegment, "SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments", combiner=SQRT_N)
register_variant(SparseSegmentGrad, "SparseSegmentSumGrad", combiner=SUM)
register_variant(SparseSegmentGrad, "SparseSegmentMeanGrad", combiner=MEAN)
register_variant(SparseSegmentGrad, "SparseSegmentSqrtNGrad", combiner=SQRT_N)
