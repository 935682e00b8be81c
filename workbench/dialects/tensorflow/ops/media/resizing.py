"""Resizing and cropping of images. Coordinates are float32, as TensorFlow's are, so that they round alike."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import (
    check_indices,
    checked,
    length,
    narrowed,
    one_of,
    sizes_or_unknown,
)
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import Array
from workbench.graph.dim import at_least
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import same

Taps = tuple[Array, Array]
"""For one axis, the source indices and their weights, each with the shape [taps, output size]."""

_CUBIC_STEPS = 1024


def _target(size: Fact) -> Dims:
    size.with_rank(1)
    sizes = sizes_or_unknown(size, 2, "the new size")
    if any(at_least(each, 1) is False for each in sizes):
        raise ShapeError(f"the new size must be positive, but is {list(sizes)}")
    return sizes


def _cubic(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def _round(x: Array) -> Array:
    """Halves go away from zero."""
    return np.asarray(np.trunc(x.astype(np.float64) + np.copysign(0.5, x)))


def _blend(x: Array, axis: int, taps: Taps) -> Array:
    result = np.zeros((*x.shape[:axis], taps[0].shape[1], *x.shape[axis + 1 :]), np.float32)
    for indices, weights in zip(*taps, strict=True):
        part = x.take(indices.astype(np.intp), axis, mode="clip")
        part *= weights.astype(np.float32).reshape((-1,) + (1,) * (3 - axis))
        result += part
    return result


class _Resizes(Op):
    allocates = True
    host_memory = ("size",)

    def setup(self) -> None:
        self.corners = self.attrs.get("align_corners", False)
        self.centres = self.attrs.get("half_pixel_centers", False)
        if self.corners and self.centres:
            raise ValueError("align_corners and half_pixel_centers exclude each other")

    def infer(self, images: Fact, size: Fact, *_: Fact) -> Inferred:
        batch, height, width, channels = images.with_rank(4)
        if 0 in (height, width, channels):
            raise ShapeError(f"it cannot resize the empty images {images}")
        return (batch, *_target(size), channels)

    def scale(self, old: int, new: int) -> np.float32:
        shift = self.corners and new > 1
        return np.float32(old - shift) / np.float32(new - shift)

    def sources(self, old: int, new: int) -> Array:
        half = 0.5 * self.centres
        return np.asarray((np.arange(new, dtype=np.float32) + half) * self.scale(old, new) - half)

    def taps(self, old: int, new: int) -> Taps:
        where = self.sources(old, new)
        below = np.floor(where)
        return np.stack([below, np.ceil(where)]), np.stack([1 - (where - below), where - below])

    def run(self, images: Array, size: Array, *_: Array) -> Value:
        shape, result = checked(self, images, size), images.astype(np.float32, copy=False)
        for axis in (2, 1):
            result = _blend(result, axis, self.taps(images.shape[axis], shape[axis]))
        return result


@op("ResizeBilinear")
class ResizeBilinear(_Resizes):
    pass


@op("ResizeNearestNeighbor")
class ResizeNearest(_Resizes):
    def taps(self, old: int, new: int) -> Taps:
        where = (np.arange(new, dtype=np.float32) + 0.5 * self.centres) * self.scale(old, new)
        return (_round(where) if self.corners else np.floor(where))[None], np.ones((1, new))

    def run(self, images: Array, size: Array, *_: Array) -> Value:
        shape = checked(self, images, size)
        for axis in (2, 1):
            images = images.take(self.taps(images.shape[axis], shape[axis])[0][0].astype(np.intp), axis, mode="clip")
        return images


@op("ResizeBicubic")
class ResizeBicubic(_Resizes):
    def taps(self, old: int, new: int) -> Taps:
        where, offsets = self.sources(old, new), np.arange(-1, 3)[:, None]
        below = np.floor(where)
        distances = np.abs(np.rint((where - below) * _CUBIC_STEPS) / _CUBIC_STEPS - offsets)
        indices = below + offsets
        if not self.centres:
            return indices, _cubic(distances, -0.75)
        weights = _cubic(distances, -0.5) * ((indices >= 0) & (indices < old))
        return indices, weights / weights.sum(0)


@op("ResizeArea")
class ResizeArea(_Resizes):
    def taps(self, old: int, new: int) -> Taps:
        scale = self.scale(old, new)
        if not scale:
            return np.zeros((1, new)), np.ones((1, new))
        edges = np.arange(new + 1, dtype=np.float32) * scale
        indices = np.floor(edges[:-1]) + np.arange(int(scale) + 2)[:, None]
        return indices, np.maximum(np.minimum(indices + 1, edges[1:]) - np.maximum(indices, edges[:-1]), 0) / scale


@op("ResizeBilinearGrad")
class ResizeBilinearGrad(_Resizes):
    def infer(self, dy: Fact, original: Fact, *_: Fact) -> Inferred:
        return original.with_rank(4)

    def run(self, dy: Array, original: Array, *_: Array) -> Value:
        return narrowed(_transposed(self, dy, checked(self, dy, original)), original)


@op("ResizeNearestNeighborGrad")
class ResizeNearestGrad(ResizeNearest):
    def run(self, dy: Array, size: Array, *_: Array) -> Value:
        return narrowed(_transposed(self, dy, checked(self, dy, size)), dy)


def _transposed(resize: _Resizes, dy: Array, shape: tuple[int, ...]) -> Array:
    for axis in (1, 2):
        old, new = shape[axis], dy.shape[axis]
        indices, weights = resize.taps(old, new)
        matrix = np.zeros((old, new), np.float32)
        np.add.at(matrix, (indices.clip(0, old - 1).astype(np.intp), np.arange(new)), weights)
        dy = np.moveaxis(np.tensordot(matrix, dy, (1, axis)), 0, axis)
    return dy


def _mitchell(x: Array) -> Array:
    near, far = (7 / 6 * x - 2) * x * x + 8 / 9, ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9
    return np.where(x < 1, near, np.where(x < 2, far, 0))


def _lanczos(radius: int) -> tuple[float, Callable[[Array], Array]]:
    return radius, lambda x: np.sinc(x) * np.sinc(x / radius) * (x <= radius)


_FILTERS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x) * (x < 1.5)),
    "box": (1, lambda x: np.heaviside(0.5 - x, 0.5)),
    "triangle": (1, lambda x: np.maximum(1 - x, 0)),
    "keyscubic": (2, lambda x: _cubic(x, -0.5)),
    "mitchellcubic": (2, _mitchell),
}


@op("ScaleAndTranslate")
class ScaleAndTranslate(_Resizes):
    """What `tf.image.resize` becomes with antialiasing or the rarer methods."""

    kernel_type: str
    antialias: bool

    def setup(self) -> None:
        one_of(self.kernel_type, list(_FILTERS), "kernel type")

    def run(self, images: Array, size: Array, *placement: Array) -> Value:
        shape, result = checked(self, images, size), images.astype(np.float32, copy=False)
        radius, weigh = _FILTERS[self.kernel_type]
        for axis, scale, shift in zip((1, 2), *placement, strict=True):
            if not scale > 0:
                raise ValueError(f"its scale must be positive, but is {scale}")
            old, stretch = images.shape[axis], max(1 / scale, 1) if self.antialias else 1
            centres = (np.arange(shape[axis], dtype=np.float32) + 0.5) * (1 / scale) - shift * (1 / scale)
            first = np.maximum(np.ceil(centres - radius * stretch - 0.5), 0)
            indices = first + np.arange(min(2 * int(np.ceil(radius * stretch)) + 1, old), dtype=np.float32)[:, None]
            weights = weigh(np.abs(indices + 0.5 - centres) * (1 / stretch)) * (indices < old)
            sums = weights.sum(0)
            inside = (centres >= 0) & (centres <= old) & (sums != 0)
            result = _blend(result, axis, (indices, np.where(inside, weights / sums, 0)))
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
        return (same(count, length(owners), "counts of boxes and indices"), *_target(size), images.with_rank(4)[3])

    def run(self, images: Array, boxes: Array, owners: Array, size: Array) -> Value:
        _, height, width, _ = checked(self, images, boxes, owners, size)
        check_indices(owners, len(images), "image index")
        if not np.isfinite(boxes).all():
            raise ValueError("its boxes are not all finite")
        y = _samples(boxes[:, :1], boxes[:, 2:3], images.shape[1], height)[:, :, None]
        x = _samples(boxes[:, 1:2], boxes[:, 3:], images.shape[2], width)[:, None]
        inside = (y >= 0) & (y <= images.shape[1] - 1) & (x >= 0) & (x <= images.shape[2] - 1)
        y, x = y.clip(0, images.shape[1] - 1), x.clip(0, images.shape[2] - 1)

        def at(rows: Array, columns: Array) -> Array:
            return np.asarray(images[owners[:, None, None], rows.astype(np.intp), columns.astype(np.intp)], np.float32)

        if self.method == "nearest":
            result = at(_round(y), _round(x))
        else:
            top, bottom = (_lerp(at(row, np.floor(x)), at(row, np.ceil(x)), x) for row in (np.floor(y), np.ceil(y)))
            result = _lerp(top, bottom, y)
        return np.where(inside[..., None], result, np.float32(self.extrapolation_value))


def _samples(start: Array, stop: Array, old: int, new: int) -> Array:
    if new == 1:
        return np.asarray(0.5 * (start + stop) * (old - 1))
    return np.asarray(start * (old - 1) + np.arange(new, dtype=np.float32) * ((stop - start) * (old - 1) / (new - 1)))


def _lerp(low: Array, high: Array, where: Array) -> Array:
    return np.asarray(low + (high - low) * (where - np.floor(where))[..., None])
