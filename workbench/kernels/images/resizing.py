"""Resampling by axis: a function gives the taps from an old size to a new one, and `blend` applies them.

Coordinates are float32, as in the runtimes, so that they round alike.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import along_axis, round_half_away

_CUBIC_STEPS = 1024  # the cubic's weights are those of a table with this many steps


class Taps(NamedTuple):
    """The source indices along one axis and their weights, each with the shape [taps, new size]."""

    indices: Array
    weights: Array


class Grid(NamedTuple):
    """How the new samples lie over the old ones."""

    corners: bool
    """The first and the last samples coincide."""
    centres: bool
    """A sample stands for the centre of its pixel."""

    def scale(self, old: int, new: int) -> np.float32:
        """The distance between new samples, in old ones."""
        if self.corners and new > 1:
            return np.float32(old - 1) / np.float32(new - 1)
        return np.float32(old) / np.float32(new)

    @property
    def offset(self) -> float:
        return 0.5 if self.centres else 0.0

    def sources(self, old: int, new: int) -> Array:
        """The place of each new sample among the old ones."""
        return np.asarray((np.arange(new, dtype=np.float32) + self.offset) * self.scale(old, new) - self.offset)


def blend(x: Array, axis: int, taps: Taps) -> Array:
    """A float32 or float64 array resampled along one axis. An index outside it reads the edge."""
    result = np.zeros((*x.shape[:axis], taps.indices.shape[1], *x.shape[axis + 1 :]), x.dtype)
    for indices, weights in zip(taps.indices, taps.weights, strict=True):
        part = x.take(indices.astype(np.intp), axis, mode="clip")
        part *= along_axis(weights.astype(x.dtype), axis, x.ndim)
        result += part
    return result


def blend_transposed(y: Array, axis: int, taps: Taps, old: int) -> Array:
    """The transpose of `blend`, back to an axis of the size `old`."""
    new = y.shape[axis]
    matrix = np.zeros((old, new), np.float32)
    np.add.at(matrix, (taps.indices.clip(0, old - 1).astype(np.intp), np.arange(new)), taps.weights)
    return np.moveaxis(np.tensordot(matrix, y, (1, axis)), 0, axis)


def nearest_indices(grid: Grid, old: int, new: int) -> Array:
    where = (np.arange(new, dtype=np.float32) + grid.offset) * grid.scale(old, new)
    return (round_half_away(where) if grid.corners else np.floor(where)).astype(np.intp)


def nearest_taps(grid: Grid, old: int, new: int) -> Taps:
    return Taps(nearest_indices(grid, old, new)[None], np.ones((1, new)))


def linear_taps(grid: Grid, old: int, new: int) -> Taps:
    where = grid.sources(old, new)
    below = np.floor(where)
    fraction = where - below
    return Taps(np.stack([below, np.ceil(where)]), np.stack([1 - fraction, fraction]))


def cubic_taps(grid: Grid, old: int, new: int) -> Taps:
    """With pixel centres, taps outside the axis are dropped, and the cubic is less sharp."""
    where, offsets = grid.sources(old, new), np.arange(-1, 3)[:, None]
    below = np.floor(where)
    distances = np.abs(np.rint((where - below) * _CUBIC_STEPS) / _CUBIC_STEPS - offsets)
    indices = below + offsets
    if not grid.centres:
        return Taps(indices, cubic_weights(distances, -0.75))
    weights = np.where((indices >= 0) & (indices < old), cubic_weights(distances, -0.5), 0)
    return Taps(indices, weights / weights.sum(0))


def area_taps(grid: Grid, old: int, new: int) -> Taps:
    """Each old pixel counts by how much of the new one it covers."""
    scale = grid.scale(old, new)
    if not scale:
        return Taps(np.zeros((1, new)), np.ones((1, new)))
    edges = np.arange(new + 1, dtype=np.float32) * scale
    indices = np.floor(edges[:-1]) + np.arange(int(scale) + 2)[:, None]
    covered = np.minimum(indices + 1, edges[1:]) - np.maximum(indices, edges[:-1])
    return Taps(indices, np.maximum(covered, 0) / scale)


def cubic_weights(distance: Array, a: float) -> Array:
    """Keys's cubic, whose slope at a distance of 1 is `a`."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def _mitchell(x: Array) -> Array:
    near, far = (7 / 6 * x - 2) * x * x + 8 / 9, ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9
    return np.where(x < 1, near, np.where(x < 2, far, 0))


class ResamplingFilter(NamedTuple):
    """A weight for each distance, which is zero beyond the radius."""

    radius: float
    weigh: Callable[[Array], Array]


def lanczos(radius: int) -> ResamplingFilter:
    return ResamplingFilter(radius, lambda x: np.where(x <= radius, np.sinc(x) * np.sinc(x / radius), 0))


GAUSSIAN = ResamplingFilter(1.5, lambda x: np.where(x < 1.5, np.exp(-2 * x * x), 0))
BOX = ResamplingFilter(1, lambda x: np.heaviside(0.5 - x, 0.5))
TRIANGLE = ResamplingFilter(1, lambda x: np.maximum(1 - x, 0))
KEYS_CUBIC = ResamplingFilter(2, lambda x: cubic_weights(x, -0.5))
MITCHELL_CUBIC = ResamplingFilter(2, _mitchell)


def filter_taps(kind: ResamplingFilter, old: int, new: int, scale: float, shift: float, *, antialias: bool) -> Taps:
    """The taps for `new place = old place * scale + shift`. With `antialias`, shrinking widens the filter."""
    stretch = max(1 / scale, 1) if antialias else 1
    reach = kind.radius * stretch
    centres = (np.arange(new, dtype=np.float32) + 0.5) * (1 / scale) - shift * (1 / scale)
    first = np.maximum(np.ceil(centres - reach - 0.5), 0)
    indices = first + np.arange(min(2 * int(np.ceil(reach)) + 1, old), dtype=np.float32)[:, None]
    weights = np.where(indices < old, kind.weigh(np.abs(indices + 0.5 - centres) * (1 / stretch)), 0)
    sums = weights.sum(0)
    inside = (centres >= 0) & (centres <= old) & (sums != 0)
    return Taps(indices, np.where(inside, weights / sums, 0))


def taps_around(kind: ResamplingFilter, places: Array, old: int, stretch: float, *, inside_only: bool) -> Taps:
    """The taps of a filter that is centred on each place and widened by `stretch`. Their weights add up to 1."""
    reach = int(np.ceil(kind.radius * stretch))
    indices = np.floor(places) + np.arange(1 - reach, reach + 1)[:, None]
    weights = kind.weigh(np.abs(indices - places) / stretch)
    if inside_only:
        weights = np.where((indices >= 0) & (indices < old), weights, 0)
    sums = weights.sum(0)
    return Taps(indices, weights / np.where(sums == 0, 1, sums))


def crop_and_resize(
    images: Array, boxes: Array, owners: Array, size: tuple[int, int], outside: float, *, nearest: bool
) -> Array:
    """For each box (top, left, bottom, right, from 0 to 1), that part of the image that `owners` names, resized."""
    _, height, width, _ = images.shape
    y = _samples(boxes[:, :1], boxes[:, 2:3], height, size[0])[:, :, None]
    x = _samples(boxes[:, 1:2], boxes[:, 3:], width, size[1])[:, None]
    inside = (y >= 0) & (y <= height - 1) & (x >= 0) & (x <= width - 1)
    y, x = y.clip(0, height - 1), x.clip(0, width - 1)

    def at(rows: Array, columns: Array) -> Array:
        return np.asarray(images[owners[:, None, None], rows.astype(np.intp), columns.astype(np.intp)], np.float32)

    def along_row(rows: Array) -> Array:
        return _lerp(at(rows, np.floor(x)), at(rows, np.ceil(x)), x)

    if nearest:
        result = at(round_half_away(y), round_half_away(x))
    else:
        result = _lerp(along_row(np.floor(y)), along_row(np.ceil(y)), y)
    return np.where(inside[..., None], result, np.float32(outside))


def _samples(start: Array, stop: Array, old: int, new: int) -> Array:
    if new == 1:
        return np.asarray(0.5 * (start + stop) * (old - 1))
    return np.asarray(start * (old - 1) + np.arange(new, dtype=np.float32) * ((stop - start) * (old - 1) / (new - 1)))


def _lerp(low: Array, high: Array, where: Array) -> Array:
    return np.asarray(low + (high - low) * (where - np.floor(where))[..., None])
