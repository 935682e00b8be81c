"""The ops that find elements, whose results may have sizes that depend on the data."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.families.checks import SameShape, checked, length
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.kernels.arrays import narrowed, widened
from workbench.kernels.images.suppression import intersection_over_union, listed_overlap, suppress
from workbench.kernels.layout.padding import padded
from workbench.kernels.reductions.sorting import unique_in_order
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import SMALL, Fact
from workbench.ops.rules import (
    axis_of,
    fresh,
    non_negative,
    replaced,
    same_dims,
    unknown,
)


class NonZero(Op):
    """The coordinates of the elements that are not zero, in a row each."""

    category = Category.REDUCE
    data_dependent = True
    keeps_sign = True

    def infer(self, x: Fact) -> Inferred:
        known = x.known
        count: Size = UNKNOWN
        if x.size == 0:
            count = 0
        elif known is not None and known.size <= SMALL:
            count = int(np.count_nonzero(known))
        return count, UNKNOWN if x.rank is None else x.rank

    def run(self, x: Array) -> Value:
        Fact.of(x).with_min_rank(1)
        return np.argwhere(widened(x)).astype(np.int64, copy=False)


class Unique(Op):
    """Distinct elements, or slices along an axis, in the order in which they first appear."""

    category = Category.REDUCE
    allocates = True
    data_dependent = True

    def infer(self, x: Fact, *axis: Fact) -> Inferred:
        count, along = fresh(), axis[0].ints if axis else ()
        if along is None or (along and x.dims is None):
            return [unknown(x.rank), (UNKNOWN,), (count,)][: len(self.output_dtypes)]
        dims = (x.dims or ()) if along else x.with_rank(1)
        at = axis_of(along[0], len(dims)) if along else 0
        return [replaced(dims, at, [count]), (dims[at],), (count,)][: len(self.output_dtypes)]

    def run(self, x: Array, *axis: Array) -> Value:
        checked(self, x, *axis)
        along = axis[0].item() if axis and axis[0].size else 0
        distinct, places, counts = unique_in_order(x, along)
        index_type = DType.of(self.output_dtypes[1]).numpy
        results = [distinct, places.astype(index_type), counts.astype(index_type)]
        return results[: len(self.output_dtypes)]


class Bucketize(SameShape):
    category = Category.MATH
    allocates = True
    elementwise = True
    boundaries: tuple[float, ...]

    def setup(self) -> None:
        if list(self.boundaries) != sorted(self.boundaries):
            raise ValueError("its boundaries are not sorted")

    def run(self, x: Array) -> Value:
        common = np.float64 if x.dtype == np.float64 else np.float32
        return np.searchsorted(np.array(self.boundaries, common), x.astype(common), "right").astype(np.int32)


class NonMaxSuppression(Op):
    """Later versions take more of the overlap threshold, the least score and sigma, and give scores and a count."""

    category = Category.REDUCE
    allocates = True
    data_dependent = True
    has_boxes: ClassVar[bool] = True
    """If not, the first input is a matrix of overlaps."""
    pads = False
    """Whether zeros fill the results up to the most boxes that may be kept."""
    threshold = 0.0
    """Of the overlap, unless an input gives it."""

    def infer(self, boxes: Fact, scores: Fact, most: Fact, *thresholds: Fact) -> Inferred:
        count = length(scores)
        same_dims(boxes.dims, (count, 4 if self.has_boxes else count), what="boxes' shape and what the scores ask for")
        for scalar in (most, *thresholds):
            scalar.with_rank(0)
        limit = non_negative(most.scalar, "max_output_size")
        kept = (limit if self.pads else fresh(),)
        if self.signature.has_one_output:
            return kept
        return [kept] * (len(self.output_dtypes) - 1) + [()]

    def run(self, boxes: Array, scores: Array, most: Array, *thresholds: Array) -> Value:
        checked(self, boxes, scores, most, *thresholds)
        defaults: list[Value] = [np.float32(self.threshold), -np.inf, 0]
        defaults[: len(thresholds)] = map(widened, thresholds)
        threshold, least, sigma = defaults
        if sigma < 0:
            raise ValueError(f"its soft_nms_sigma must not be negative, but is {sigma}")
        if self.has_boxes:
            check_threshold(threshold)
        overlap = intersection_over_union(widened(boxes)) if self.has_boxes else listed_overlap(boxes)
        chosen, kept = suppress(overlap, widened(scores), int(most), threshold, least, sigma)
        if self.signature.has_one_output:
            return chosen
        spare = int(most) - len(chosen) if self.pads else 0
        lists = [padded(x, [(0, spare)]) for x in (chosen, narrowed(kept, scores))]
        return [*lists[: len(self.output_dtypes) - 1], np.int32(len(chosen))]

    def cost(self, boxes: Array, scores: Array, most: Array, *thresholds: Array) -> int:
        return (boxes.size + 1000) * min(scores.size, int(most.max()))


def check_threshold(threshold: Value) -> None:
    if not 0 <= threshold <= 1:
        raise ValueError(f"its iou_threshold must be from 0 to 1, but is {threshold}")
