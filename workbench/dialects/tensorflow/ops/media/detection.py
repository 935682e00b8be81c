"""Non-maximum suppression."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.errors import ShapeError
from workbench.families import searching
from workbench.families.checks import checked
from workbench.families.searching import check_threshold
from workbench.graph import UNKNOWN, Array
from workbench.graph.dim import equal, minimum
from workbench.kernels.images.suppression import suppress_by_class
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import non_negative, same_dims


@op("NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionV4", "NonMaxSuppressionV5")
class NonMaxSuppression(searching.NonMaxSuppression):
    attribute_settings: ClassVar = {"pad_to_max_output_size": "pads", "iou_threshold": "threshold"}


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
        check_threshold(threshold)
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
