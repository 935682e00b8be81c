"""Resizing and cropping of images."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import one_of
from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.families.checks import checked, length
from workbench.families.resizing import ResizeImages, height_and_width
from workbench.graph import Array
from workbench.kernels.arrays import narrowed
from workbench.kernels.images.resizing import (
    BOX,
    GAUSSIAN,
    KEYS_CUBIC,
    MITCHELL_CUBIC,
    TRIANGLE,
    Taps,
    area_taps,
    blend,
    blend_transposed,
    crop_and_resize,
    cubic_taps,
    filter_taps,
    lanczos,
    linear_taps,
    nearest_taps,
)
from workbench.kernels.layout.indexing import check_indices
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same


@op("ResizeNearestNeighbor")
class Resize(ResizeImages):
    attribute_settings: ClassVar = {"align_corners": "aligns_corners", "half_pixel_centers": "has_pixel_centres"}
    host_memory = ("size",)


register_variant(Resize, "ResizeBilinear", taps=linear_taps)
register_variant(Resize, "ResizeBicubic", taps=cubic_taps)
register_variant(Resize, "ResizeArea", taps=area_taps)


@op("ResizeBilinearGrad")
class ResizeBilinearGrad(Resize):
    def shapes(self, dy: Fact, original: Fact, *_: Fact) -> Inferred:
        return original.with_rank(4)

    def compute(self, dy: Array, original: Array, *_: Array) -> Value:
        return narrowed(_gradient(partial(linear_taps, self.grid), dy, self.checked(dy, original)), original)


@op("ResizeNearestNeighborGrad")
class ResizeNearestGrad(Resize):
    def compute(self, dy: Array, size: Array, *_: Array) -> Value:
        return narrowed(_gradient(partial(nearest_taps, self.grid), dy, self.checked(dy, size)), dy)


def _gradient(taps: Callable[[int, int], Taps], dy: Array, shape: tuple[int, ...]) -> Array:
    for axis in (1, 2):
        dy = blend_transposed(dy, axis, taps(shape[axis], dy.shape[axis]), shape[axis])
    return dy


_FILTERS = {
    "lanczos1": lanczos(1),
    "lanczos3": lanczos(3),
    "lanczos5": lanczos(5),
    "gaussian": GAUSSIAN,
    "box": BOX,
    "triangle": TRIANGLE,
    "keyscubic": KEYS_CUBIC,
    "mitchellcubic": MITCHELL_CUBIC,
}


@op("ScaleAndTranslate")
class ScaleAndTranslate(Resize):
    """What `tf.image.resize` becomes with antialiasing or the rarer methods."""

    kernel_type: str
    antialias: bool

    def setup(self) -> None:
        one_of(self.kernel_type, list(_FILTERS), "kernel type")

    def compute(self, images: Array, size: Array, *placement: Array) -> Value:
        shape, result = self.checked(images, size), images.astype(np.float32, copy=False)
        for axis, scale, shift in zip((1, 2), *placement, strict=True):
            if not scale > 0:
                raise ValueError(f"its scale must be positive, but is {scale}")
            old, new = images.shape[axis], shape[axis]
            taps = filter_taps(_FILTERS[self.kernel_type], old, new, scale, shift, antialias=self.antialias)
            result = blend(result, axis, taps)
        return result


@op("CropAndResize")
class CropAndResize(Op):
    allocates = True
    host_memory = ("crop_size",)
    method: str
    extrapolation_value: float

    def setup(self) -> None:
        one_of(self.method, ("bilinear", "nearest"), "method")

    def infer(self, images: Fact, boxes: Fact, owners: Fact, size: Fact) -> Inferred:
        count, corners = boxes.with_rank(2)
        same(corners, 4, "boxes' column count and 4")
        return (
            same(count, length(owners), "counts of boxes and indices"),
            *height_and_width(size),
            images.with_rank(4)[3],
        )

    def run(self, images: Array, boxes: Array, owners: Array, size: Array) -> Value:
        _, height, width, _ = checked(self, images, boxes, owners, size)
        check_indices(owners, len(images), "image index")
        if not np.isfinite(boxes).all():
            raise ValueError("its boxes are not all finite")
        nearest = self.method == "nearest"
        return crop_and_resize(images, boxes, owners, (height, width), self.extrapolation_value, nearest=nearest)
