"""Random crops that keep enough of some object, as Inception's preprocessing takes them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import scalar
from workbench.dialects.tensorflow.ops.helpers.random import Seeded
from workbench.dialects.tensorflow.registry import op
from workbench.families.checks import checked, length
from workbench.graph import Array
from workbench.kernels.random.philox import Stream
from workbench.ops.base import Category, Inferred, Op, RunContext, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same

_Box = tuple[int, int, int, int]
"""Top, left, bottom and right, in pixels."""


def _words(stream: Stream) -> Iterator[int]:
    for start in count(0, 16):
        yield from stream.skipped(start).words(64).tolist()


def _random_box(words: Iterator[int], height: int, width: int, aspect: np.float32, areas: Array) -> _Box | None:
    """A box of this aspect ratio in the image, whose area lies between two; None if the attempt finds none."""

    def width_for(rows: int) -> int:
        return round(rows * aspect)

    least, most = (round(np.sqrt(area / aspect)) for area in areas)
    if width_for(most) > width:
        most = int((width + 0.5 - 1e-7) / float(aspect))
        if width_for(most) > width:
            most -= 1
    most = min(most, height)
    rows = least + next(words) % (most - least + 1) if least < most else most
    if rows * width_for(rows) < areas[0]:
        rows += 1
    if rows * width_for(rows) > areas[1]:
        rows -= 1
    columns = width_for(rows)
    if not (areas[0] <= rows * columns <= areas[1] and 0 < rows <= height and 0 < columns <= width):
        return None
    top = next(words) % (height - rows) if rows < height else 0
    left = next(words) % (width - columns) if columns < width else 0
    return top, left, top + rows, left + columns


def _covers(box: _Box, objects: Array, share: float) -> bool:
    """Whether a box holds this share of any object that has an area."""
    areas = (objects[:, 2:] - objects[:, :2]).prod(1).astype(np.float32)
    shared = (np.minimum(objects[:, 2:], box[2:]) - np.maximum(objects[:, :2], box[:2])).clip(0).prod(1)
    return bool(((areas >= 1) & (shared.astype(np.float32) / areas >= share)).any())


class _Crops(Op):
    """Gives the crop's start and size for a slice, and its box. If no attempt succeeds, that is the whole image."""

    category = Category.STATE
    allocates = True
    aspect_ratio_range: tuple[float, ...]
    area_range: tuple[float, ...]
    max_attempts: int
    use_image_if_no_bounding_boxes: bool

    def setup(self) -> None:
        if len(self.aspect_ratio_range) != 2 or min(self.aspect_ratio_range) <= 0:
            raise ValueError("its aspect_ratio_range must be two positive numbers")
        if len(self.area_range) != 2 or not all(0 < share <= 1 for share in self.area_range):
            raise ValueError("its area_range must be two numbers above 0 and up to 1")

    def infer(self, size: Fact, boxes: Fact, *_: Fact) -> Inferred:
        same(length(size), 3, "image's rank and 3")
        same(boxes.with_rank(3)[2], 4, "boxes' length and 4")
        return (3,), (3,), (1, 1, 4)

    def crop(self, stream: Stream, size: Array, boxes: Array, share: float) -> Value:
        checked(self, size, boxes)
        if share < 0 or size.min() < 0 or not ((boxes >= 0) & (boxes <= 1)).all():
            raise ValueError("its sizes and min_object_covered must not be negative, and its boxes must lie in [0, 1]")
        if not boxes.size and not self.use_image_if_no_bounding_boxes:
            raise ValueError("it has no boxes. Give one, or set use_image_if_no_bounding_boxes")
        height, width, _ = size.tolist()
        scale = np.array([height, width, height, width], np.float32)
        objects = boxes.reshape(-1, 4) if boxes.size else np.array([[0, 0, 1, 1]])
        box = self._search(_words(stream), height, width, (objects * scale).astype(np.int64), share)
        top, left, bottom, right = box
        begin, extent = np.array([[top, left, 0], [bottom - top, right - left, -1]]).astype(size.dtype)
        return begin, extent, np.array([[box]], np.float32) / scale

    def _search(self, words: Iterator[int], height: int, width: int, objects: Array, share: float) -> _Box:
        areas = np.array(self.area_range, np.float32) * width * height
        narrowest, widest = np.array(self.aspect_ratio_range, np.float32)
        for _ in range(self.max_attempts):
            unit = next(words) % 2**23 / 2**23
            box = _random_box(words, height, width, unit * (widest - narrowest) + narrowest, areas)
            if box and _covers(box, objects, share):
                return box
        return 0, 0, height, width

    def cost(self, *inputs: Array) -> int:
        return 10_000 * max(self.max_attempts, 0)


@op("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2")
class RandomCrop(Seeded, _Crops):
    """The share of an object that must be kept is an input, or else an attribute."""

    def run(self, context: RunContext, size: Array, boxes: Array, *given: Array) -> Value:
        share = scalar(given[0], "min_object_covered") if given else self.attrs["min_object_covered"]
        return self.crop(self.reserve(context, self.max_attempts), size, boxes, share)


@op("StatelessSampleDistortedBoundingBox")
class StatelessCrop(_Crops):
    def run(self, size: Array, boxes: Array, share: Array, seed: Array) -> Value:
        return self.crop(Stream.scrambled(seed), size, boxes, scalar(share, "min_object_covered"))
