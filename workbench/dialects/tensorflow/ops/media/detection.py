"""Non-maximum suppression."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import checked, length
from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array
from workbench.graph.dim import equal, minimum
from workbench.kernels.arrays import narrowed, widened
from workbench.kernels.images.suppression import intersection_over_union, listed_overlap, suppress, suppress_by_class
from workbench.kernels.layout.padding import padded
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import fresh, non_negative, same_dims


def _check_threshold(threshold: Value) -> None:
    if not 0 <= threshold <= 1:
        raise ValueError(f"its iou_threshold must be from 0 to 1, but is {threshold}")


@op("NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionV4", "NonMaxSuppressionV5")
class NonMaxSuppression(Op):
    """Later versions take more of the overlap threshold, the least score and sigma, and give scores and a count."""

    category = Category.REDUCE
    allocates = True
    data_dependent = True
    has_boxes: ClassVar[bool] = True
    """If not, the first input is a matrix of overlaps."""

    def setup(self) -> None:
        self.pads = self.attrs.get("pad_to_max_output_size", False)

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
        defaults: list[Value] = [np.float32(self.attrs.get("iou_threshold", 0)), -np.inf, 0]
        defaults[: len(thresholds)] = map(widened, thresholds)
        threshold, least, sigma = defaults
        if sigma < 0:
            raise ValueError(f"its soft_nms_sigma must not be negative, but is {sigma}")
        if self.has_boxes:
            _check_threshold(threshold)
        overlap = intersection_over_union(widened(boxes)) if self.has_boxes else listed_overlap(boxes)
        chosen, kept = suppress(overlap, widened(scores), int(most), threshold, least, sigma)
        if self.signature.has_one_output:
            return chosen
        spare = int(most) - len(chosen) if self.pads else 0
        lists = [padded(x, [(0, spare)]) for x in (chosen, narrowed(kept, scores))]
        return [*lists[: len(self.output_dtypes) - 1], np.int32(len(chosen))]

    def cost(self, boxes: Array, scores: Array, most: Array, *thresholds: Array) -> int:
        return (boxes.size + 1000) * min(scores.size, int(most.max()))


register_variant(NonMaxSuppression, "NonMaxSuppressionWithOverlaps", has_boxes=False)


@op("CombinedNonMaxSuppression")
class CombinedNonMaxSuppression(Op):
    """Suppresses within each class of each image, and gives each image's best boxes, scores, classes and count."""

    category = Category.REDUCE
    allocates = True
    pad_per_class: bool
    clip_boxes: bool

    def infer(self, boxes: Fact, scores: Fact, per_class: Fact, most: Fact, *thresholds: Fact) -> Inferred:
        batch, count, classes = scores.with_rank(3)
        batch, _, kinds, _ = same_dims(boxes.dims, (batch, count, UNKNOWN, 4), what="boxes' and scores' shapes") or ()
        if equal(kinds, 1) is False and equal(kinds, classes) is False:
            raise ShapeError(f"it has boxes for {kinds} classes, but scores for {classes}")
        kept = non_negative(minimum(most.scalar, per_class.scalar * classes) if self.pad_per_class else most.scalar)
        return (batch, kept, 4), (batch, kept), (batch, kept), (batch,)

    def run(self, boxes: Array, scores: Array, per_class: Array, most: Array, threshold: Array, least: Array) -> Value:
        shapes = checked(self, boxes, scores, per_class, most)
        _check_threshold(threshold)
        best_boxes, best_scores, labels = (np.zeros(shape, np.float32) for shape in shapes[:3])
        counts = np.zeros(len(boxes), np.int32)
        boxes = np.broadcast_to(boxes, (*scores.shape, 4))
        for image in range(len(boxes) if scores.size else 0):
            rows, classes = suppress_by_class(boxes[image], scores[image], int(per_class), threshold, least)
            order = np.argsort(-scores[image, rows, classes], kind="stable")[: labels.shape[1]]
            rows, classes, count = rows[order], classes[order], len(order)
            best_boxes[image, :count] = boxes[image, rows, classes]
            best_scores[image, :count] = scores[image, rows, classes]
            labels[image, :count] = classes
            counts[image] = count
        return best_boxes.clip(0, 1) if self.clip_boxes else best_boxes, best_scores, labels, counts

    def cost(self, boxes: Array, scores: Array, per_class: Array, *rest: Array) -> int:
        return 100 * scores.size * min(scores.size, int(per_class.max()))
