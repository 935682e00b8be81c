"""Non-maximum suppression."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from workbench.dialects.tensorflow.ops.arrays.layout import padded
from workbench.dialects.tensorflow.ops.helpers.common import checked, length, narrowed, widened
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array
from workbench.graph.dim import equal, minimum
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import fresh, non_negative, same_dims

Overlap = Callable[[int, Array], Array]
"""How much one box overlaps each of some others."""


def _intersection_over_union(boxes: Array) -> Overlap:
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(1)

    def overlap(box: int, others: Array) -> Array:
        shared = np.maximum(np.minimum(high[box], high[others]) - np.maximum(low[box], low[others]), 0).prod(1)
        return np.where(shared > 0, shared / (areas[box] + areas[others] - shared), 0)

    return overlap


def _suppress(
    overlap: Overlap, scores: Array, most: int, threshold: Value, least: Value, sigma: Value = 0
) -> tuple[Array, Array]:
    """The boxes that stay and their scores, best first. With `sigma`, overlap lowers a score and removes nothing."""
    left = np.flatnonzero(scores > least)
    chosen: list[Value] = []
    scores, kept = scores[left], []
    while len(left) and len(chosen) < most:
        best = scores.argmax()
        chosen.append(left[best])
        kept.append(scores[best])
        shared = overlap(left[best], left)
        if sigma > 0:
            scores = scores * np.exp(-0.5 / sigma * shared * shared)
        stay = scores > least if sigma > 0 else ~(shared > threshold)
        stay[best] = False
        left, scores = left[stay], scores[stay]
    return np.array(chosen, np.int32), np.array(kept, scores.dtype)


def _check_threshold(threshold: Value) -> None:
    if not 0 <= threshold <= 1:
        raise ValueError(f"its iou_threshold must be from 0 to 1, but is {threshold}")


@op("NonMaxSuppression", "NonMaxSuppressionWithOverlaps", *[f"NonMaxSuppressionV{v}" for v in range(2, 6)])
class NonMaxSuppression(Op):
    category = Category.REDUCE
    allocates = True
    data_dependent = True

    def setup(self) -> None:
        self.pads = self.attrs.get("pad_to_max_output_size", False)
        self.has_boxes = not self.node.op.endswith("Overlaps")

    def infer(self, boxes: Fact, scores: Fact, most: Fact, *thresholds: Fact) -> Inferred:
        count = length(scores)
        same_dims(boxes.dims, (count, 4 if self.has_boxes else count), what="boxes' shape and what the scores ask for")
        for scalar in (most, *thresholds):
            scalar.with_rank(0)
        limit = non_negative(most.scalar, "max_output_size")
        kept = (limit if self.pads else fresh(),)
        return kept if self.signature.has_one_output else [*[kept] * (len(self.output_dtypes) - 1), ()]

    def run(self, boxes: Array, scores: Array, most: Array, *thresholds: Array) -> Value:
        checked(self, boxes, scores, most, *thresholds)
        defaults: list[Value] = [np.float32(self.attrs.get("iou_threshold", 0)), -np.inf, 0]
        defaults[: len(thresholds)] = map(widened, thresholds)
        threshold, least, sigma = defaults
        if sigma < 0:
            raise ValueError(f"its soft_nms_sigma must not be negative, but is {sigma}")
        if self.has_boxes:
            _check_threshold(threshold)
        overlap = _intersection_over_union(widened(boxes)) if self.has_boxes else lambda box, others: boxes[others, box]
        chosen, kept = _suppress(overlap, widened(scores), int(most), threshold, least, sigma)
        if self.signature.has_one_output:
            return chosen
        lists = [padded(x, [(0, (int(most) - len(x)) * self.pads)]) for x in (chosen, narrowed(kept, scores))]
        return [*lists[: len(self.output_dtypes) - 1], np.int32(len(chosen))]

    def cost(self, boxes: Array, scores: Array, most: Array, *thresholds: Array) -> int:
        return (boxes.size + 1000) * min(scores.size, int(most.max()))


@op("CombinedNonMaxSuppression")
class CombinedNonMaxSuppression(Op):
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
        counts, boxes = np.zeros(len(boxes), np.int32), np.broadcast_to(boxes, (*scores.shape, 4))
        for image in range(len(boxes) if scores.size else 0):
            found = [
                _suppress(_intersection_over_union(boxes[image, :, label]), column, int(per_class), threshold, least)[0]
                for label, column in enumerate(scores[image].T)
            ]
            rows, classes = np.concatenate(found), np.repeat(np.arange(len(found)), list(map(len, found)))
            order = np.argsort(-scores[image, rows, classes], kind="stable")[: labels.shape[1]]
            source, target = (image, rows[order], classes[order]), (image, slice(len(order)))
            best_boxes[target], best_scores[target], labels[target] = boxes[source], scores[source], classes[order]
            counts[image] = len(order)
        return best_boxes.clip(0, 1) if self.clip_boxes else best_boxes, best_scores, labels, counts

    def cost(self, boxes: Array, scores: Array, per_class: Array, *rest: Array) -> int:
        return 100 * scores.size * min(scores.size, int(per_class.max()))
