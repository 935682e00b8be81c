"""Ops on the boxes that a detector proposes."""

from __future__ import annotations

from functools import reduce

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.nn.common import check_choice, check_least, check_shape
from workbench.dialects.onnx.registry import op
from workbench.graph import UNKNOWN, Array
from workbench.kernels.arrays import round_half_away
from workbench.kernels.images.resizing import TRIANGLE, Taps
from workbench.kernels.images.sampling import Sampler, box_maxima, taps_at
from workbench.kernels.images.suppression import suppress_by_class
from workbench.kernels.layout.indexing import check_indices
from workbench.kernels.windows.geometry import Ints
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same

_SAMPLES_AT_ONCE = 1 << 20


def _check_finite(boxes: Array) -> None:
    if not np.isfinite(boxes).all():
        raise ValueError("its boxes must have finite coordinates")


class OverBoxes(OnnxOp):
    category = Category.REDUCE
    allocates = True
    in_float32 = True


@op("RoiAlign")
class RoiAlign(OverBoxes):
    """The mode `max` is ONNX Runtime's: the largest of the weighted pixels, not of the interpolated samples."""

    coordinate_transformation_mode: str = "output_half_pixel"
    mode: str
    output_height: int
    output_width: int
    sampling_ratio: int
    spatial_scale: float

    def setup(self) -> None:
        check_choice(
            "coordinate_transformation_mode", self.coordinate_transformation_mode, ("half_pixel", "output_half_pixel")
        )
        check_choice("mode", self.mode, ("avg", "max"))
        check_least("sampling_ratio", self.sampling_ratio, 0)
        self.bins = self.output_height, self.output_width
        check_least("output's height and width", self.bins, 1)

    def shapes(self, x: Fact, boxes: Fact, owners: Fact) -> Inferred:
        count = same(boxes.with_rank(2)[0], owners.with_rank(1)[0], "numbers of boxes and of batch indices")
        check_shape("rois", boxes, count, 4)
        return (count, x.with_rank(4)[1], *self.bins)

    def _starts_and_bin_sizes(self, boxes: Array) -> tuple[Array, Array]:
        """Each with a row for a box, and the columns y and x."""
        is_shifted = self.coordinate_transformation_mode == "half_pixel"
        corners = boxes[:, [1, 0, 3, 2]] * self.spatial_scale - (0.5 if is_shifted else 0)
        _check_finite(corners)
        starts, extents = corners[:, :2], corners[:, 2:] - corners[:, :2]
        return starts, (extents if is_shifted else np.maximum(extents, 1)) / np.array(self.bins, boxes.dtype)

    def compute(self, x: Array, boxes: Array, owners: Array) -> Value:
        result = np.zeros(self.checked(x, boxes, owners), x.dtype)
        check_indices(owners, len(x), "the batch index")
        starts, bin_sizes = self._starts_and_bin_sizes(boxes)
        grids = np.full(starts.shape, self.sampling_ratio) if self.sampling_ratio else np.ceil(bin_sizes)
        sampler = Sampler(np.moveaxis(x, 1, -1))
        for grid in np.unique(grids[(grids > 0).all(1)], axis=0):  # boxes with as many samples go together
            alike = np.flatnonzero((grids == grid).all(1))
            step = max(_SAMPLES_AT_ONCE // max(result[0].size * int(grid.prod()), 1), 1)
            for chosen in np.split(alike, range(step, len(alike), step)):
                rows, columns = (
                    _bin_places(starts[chosen, axis], bin_sizes[chosen, axis], self.bins[axis], int(grid[axis]))
                    for axis in (0, 1)
                )
                taps = _taps(rows[:, :, None, :, None], x.shape[2]), _taps(columns[:, None, :, None, :], x.shape[3])
                result[chosen] = np.moveaxis(self._pooled(sampler, owners[chosen].reshape(-1, 1, 1, 1, 1), taps), -1, 1)
        return result

    def _pooled(self, sampler: Sampler, owners: Array, taps: tuple[Taps, Taps]) -> Array:
        """The bins, from points with the axes [boxes, bin's row, bin's column, row in the bin, column in the bin]."""
        if self.mode == "avg":
            return np.asarray(sampler.read(owners, taps).mean((3, 4)))
        return np.asarray(reduce(np.maximum, sampler.terms(owners, taps)).max((3, 4)))


def _bin_places(starts: Array, bin_sizes: Array, bins: int, samples: int) -> Array:
    """Evenly spread places along one axis, as [boxes, bins, samples]."""
    starts, bin_sizes = starts[:, None, None], bin_sizes[:, None, None]
    edges = starts + np.arange(bins, dtype=starts.dtype)[:, None] * bin_sizes
    return np.asarray(edges + (np.arange(samples, dtype=starts.dtype) + 0.5) * bin_sizes / samples)


def _taps(places: Array, size: int) -> Taps:
    """A place within one pixel of the image reads its edge, and one further out is zero."""
    indices, weights = taps_at(TRIANGLE, places.clip(0, size - 1))
    return Taps(indices, np.where((places < -1) | (places > size), 0, weights))


@op("MaxRoiPool")
class MaxRoiPool(OverBoxes):
    pooled_shape: Ints
    spatial_scale: float

    def setup(self) -> None:
        check_least("pooled_shape", self.pooled_shape, 1)
        if len(self.pooled_shape) != 2:
            raise ValueError(f"its pooled_shape must be a height and a width, but is {list(self.pooled_shape)}")

    def shapes(self, x: Fact, boxes: Fact) -> Inferred:
        check_shape("rois", boxes, UNKNOWN, 5)
        return (boxes.with_rank(2)[0], x.with_rank(4)[1], *self.pooled_shape)

    def compute(self, x: Array, boxes: Array) -> Value:
        self.checked(x, boxes)
        _check_finite(boxes)
        owners = boxes[:, 0].astype(np.int64)
        check_indices(owners, len(x), "the batch index")
        left, top, right, bottom = round_half_away(boxes[:, 1:] * self.spatial_scale).T
        rows = _bin_edges(top, bottom, self.pooled_shape[0], x.shape[2])[:, :, :, None]
        columns = _bin_edges(left, right, self.pooled_shape[1], x.shape[3])[:, :, None, :]
        maxima = box_maxima(np.moveaxis(x, 1, -1), owners[:, None, None], list(rows), list(columns))
        return np.ascontiguousarray(np.moveaxis(maxima, -1, 1))


def _bin_edges(first: Array, last: Array, bins: int, size: int) -> Array:
    """The starts and the stops of the bins along one axis, as [2, boxes, bins]."""
    bin_sizes = np.maximum(last - first + 1, 1).astype(np.float32) / bins
    edges = np.arange(bins + 1, dtype=np.float32) * bin_sizes[:, None]
    whole = np.stack([np.floor(edges[:, :-1]), np.ceil(edges[:, 1:])]) + first[:, None]
    return np.asarray(whole.clip(0, size), np.int64)


@op("NonMaxSuppression")
class NonMaxSuppression(OverBoxes):
    """Each row of the result is an image, a class and a box."""

    data_dependent = True

    center_point_box: int

    def setup(self) -> None:
        check_choice("center_point_box", self.center_point_box, (0, 1))

    def shapes(self, boxes: Fact, scores: Fact, *_: Fact | None) -> Inferred:
        batch, _classes, count = scores.with_rank(3)
        check_shape("the boxes", boxes, batch, count, 4)
        return UNKNOWN, 3

    def compute(
        self,
        boxes: Array,
        scores: Array,
        most: Array | None = None,
        overlap: Array | None = None,
        least: Array | None = None,
    ) -> Value:
        self.checked(boxes, scores)
        count, threshold, lowest = _number(most, 0), _number(overlap, 0), _number(least, -np.inf)
        if not 0 <= threshold <= 1:
            raise ValueError(f"its iou_threshold must be from 0 to 1, but is {threshold}")
        found = [np.zeros((0, 3), np.int64)]
        if not scores.size:
            return found[0]
        if self.center_point_box:
            centres, halves = boxes[..., :2], boxes[..., 2:] / 2
            boxes = np.concatenate([centres - halves, centres + halves], -1)
        for image, (own_boxes, own_scores) in enumerate(zip(boxes, scores, strict=True)):
            by_class = np.broadcast_to(own_boxes[:, None], (len(own_boxes), len(own_scores), 4))
            rows, classes = suppress_by_class(by_class, own_scores.T, int(count), threshold, lowest)
            found.append(np.stack([np.full_like(classes, image), classes, rows], 1))
        return np.concatenate(found, dtype=np.int64)


def _number(operand: Array | None, default: float) -> float:
    return default if operand is None or not operand.size else operand.item()
