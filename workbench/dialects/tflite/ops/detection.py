"""The ops that choose among a detector's boxes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects.tflite.registry import op, register_variant
from workbench.families.checks import checked
from workbench.families.searching import NonMaxSuppression
from workbench.graph import Array
from workbench.kernels.images.suppression import intersection_over_union, suppress
from workbench.kernels.layout.padding import padded
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import reaches, same, same_dims

register_variant(NonMaxSuppression, "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", pads=True, gives_several=True)

_NEEDED = ("max_detections", "max_classes_per_detection", "nms_score_threshold", "nms_iou_threshold", "num_classes")
_SCALES = ("y_scale", "x_scale", "h_scale", "w_scale")
_PER_CLASS = 100


@op("TFLite_Detection_PostProcess")
class DetectionPostProcess(Op):
    """Decodes boxes from their anchors, and gives the best with their classes, their scores and their count.

    The regular way suppresses within each class, and the fast way once, by each box's best score. Zeros fill the rest.
    """

    category = Category.REDUCE
    allocates = True
    gives_several = True

    def setup(self) -> None:
        if missing := [name for name in (*_NEEDED, *_SCALES) if name not in self.attrs]:
            raise ValueError(f"it lacks the option {missing[0]!r}")
        self.most = int(self.attrs["max_detections"])
        self.labels_per_box = int(self.attrs["max_classes_per_detection"])
        self.classes = int(self.attrs["num_classes"])

    def infer(self, offsets: Fact, scores: Fact, anchors: Fact) -> Inferred:
        _, count = same_dims(offsets.with_rank(3)[:2], scores.with_rank(3)[:2], (1, anchors.size_of(0))) or ()
        same(anchors.with_rank(2)[1], 4, "anchors' width and 4")
        if not (reaches(scores.size_of(2), self.classes) and reaches(offsets.size_of(2), 4)):
            raise ValueError(f"{offsets} and {scores} are too narrow for {count} boxes of {self.classes} classes")
        room = self.most * self.labels_per_box
        return (1, room, 4), (1, room), (1, room), (1,)

    def run(self, *inputs: Array) -> Value:
        room = checked(self, *inputs)[1][1]
        pairs = zip(inputs, self.types_of_inputs, strict=True)
        offsets, scores, anchors = (kind.quantization.real(x) if kind.quantization else x for x, kind in pairs)
        boxes = self._decoded(offsets[0, :, :4], anchors)
        scores = scores[0, :, scores.shape[2] - self.classes :]
        choose = self._by_class if self.attrs.get("use_regular_nms") else self._by_best_score
        rows, labels, count = choose(boxes, scores)
        found = (boxes[rows], labels.astype(np.float32), scores[rows, labels])
        filled = [padded(each, [(0, room - len(rows)), *[(0, 0)] * (each.ndim - 1)])[None] for each in found]
        return *filled, np.array([count], np.float32)

    def _decoded(self, offsets: Array, anchors: Array) -> Array:
        """Corners, from each box's offset to its anchor's centre and the logarithm of its size over the anchor's."""
        scaled = offsets.astype(np.float64) / np.array([self.attrs[name] for name in _SCALES], np.float32)
        centres = (scaled[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
        halves = (0.5 * np.exp(scaled[:, 2:]) * anchors[:, 2:]).astype(np.float32)
        return np.concatenate([centres - halves, centres + halves], 1)

    def _kept(self, boxes: Array, scores: Array, most: int) -> Array:
        just_below = np.nextafter(np.float32(self.attrs["nms_score_threshold"]), np.float32(-np.inf))
        overlap = np.float32(self.attrs["nms_iou_threshold"])
        return suppress(intersection_over_union(boxes), scores, most, overlap, just_below)[0]

    def _by_class(self, boxes: Array, scores: Array) -> tuple[Array, Array, int]:
        most = min(int(self.attrs.get("detections_per_class", _PER_CLASS)), self.most)
        kept: Sequence[Array] = [self._kept(boxes, column, most) for column in scores.T]
        rows, labels = np.concatenate(kept), np.repeat(np.arange(len(kept)), list(map(len, kept)))
        best = np.argsort(-scores[rows, labels], kind="stable")[: self.most]
        return rows[best], labels[best], len(best)

    def _by_best_score(self, boxes: Array, scores: Array) -> tuple[Array, Array, int]:
        rows = self._kept(boxes, scores.max(1), self.most)
        labels = np.argsort(-scores[rows], 1, "stable")[:, : self.labels_per_box]
        return rows.repeat(labels.shape[1]), labels.reshape(-1), len(rows)
