"""Reading images with the axes [batch, *spatial, channels] at any points, and over any boxes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product

import numpy as np

from workbench.graph import Array
from workbench.kernels.images.resizing import ResamplingFilter, Taps

_FAR = 1 << 40
"""Further out than any image reaches."""


def taps_at(kind: ResamplingFilter, places: Array) -> Taps:
    """The taps of a filter at places of any shape. The axis of the taps comes first."""
    reach = math.ceil(kind.radius)
    below = np.floor(places)
    offsets = np.arange(1 - reach, reach + 1).reshape(-1, *[1] * places.ndim)
    return Taps(_as_indices(below) + offsets, kind.weigh(np.abs(places - below - offsets.astype(places.dtype))))


def nearest_at(places: Array) -> Taps:
    """One tap for each place, with halves going to the even index."""
    return Taps(_as_indices(np.rint(places))[None], np.ones((1, *places.shape), places.dtype))


def _as_indices(places: Array) -> Array:
    return np.asarray(np.nan_to_num(places, nan=-_FAR).clip(-_FAR, _FAR), np.int64)


def mirrored_indices(indices: Array, size: int, *, repeat_edge: bool) -> Array:
    """Indices that go back and forth over an axis in place of leaving it."""
    period = 2 * size if repeat_edge else max(2 * size - 2, 1)
    within = indices % period
    way_back = period - 1 - within if repeat_edge else period - within
    return np.where(within < size, within, way_back)


class Sampler:
    """Reads all the channels of images at some points. Outside an image they are zero."""

    def __init__(self, images: Array) -> None:
        self._sizes = images.shape[1:-1]
        self._pixels = np.zeros((math.prod(images.shape[:-1]) + 1, images.shape[-1]), images.dtype)
        self._pixels[:-1].reshape(images.shape)[...] = images

    def terms(self, owners: Array, taps: Sequence[Taps]) -> Iterator[Array]:
        """The weighted pixels, for each choice of a tap along each axis. `owners` names each point's image."""
        for choice in product(*(zip(*axis, strict=True) for axis in taps)):
            rows, is_inside, weight = owners, np.array(True), np.ones((), self._pixels.dtype)
            for (indices, weights), size in zip(choice, self._sizes, strict=True):
                rows = rows * size + indices
                is_inside = is_inside & (indices >= 0) & (indices < size)
                weight = weight * weights
            term = self._pixels.take(np.where(is_inside, rows, -1), 0)
            term *= weight[..., None]
            yield term

    def read(self, owners: Array, taps: Sequence[Taps]) -> Array:
        """The interpolated pixels, with the axes [*points, channels]."""
        return reduce(lambda total, term: np.add(total, term, out=total), self.terms(owners, taps))


def box_maxima(images: Array, owners: Array, rows: Sequence[Array], columns: Sequence[Array]) -> Array:
    """The maximum over each box, or zero if it is empty. `rows` and `columns` each hold the starts and the stops.

    A box is covered by four whose sides are powers of two, and the maxima of all those come from doubling.
    """
    owners, top, bottom, left, right = np.broadcast_arrays(owners, *rows, *columns)
    heights, widths = bottom - top, right - left
    result = np.zeros((*owners.shape, images.shape[-1]), images.dtype)
    for height, tall in _doubling_maxima(images, 1, heights.max(initial=0)):
        has_height = (height <= heights) & (heights < 2 * height)
        for width, maxima in _doubling_maxima(tall, 2, widths[has_height].max(initial=0)):
            boxes = has_height & (width <= widths) & (widths < 2 * width)
            corners = product((top[boxes], bottom[boxes] - height), (left[boxes], right[boxes] - width))
            result[boxes] = reduce(np.maximum, (maxima[owners[boxes], y, x] for y, x in corners))
    return result


def _doubling_maxima(x: Array, axis: int, longest: int) -> Iterator[tuple[int, Array]]:
    """For the lengths 1, 2, 4 and so on, the maximum of the run of that length that starts at each element."""
    length, before = 1, (slice(None),) * axis
    while length <= longest:
        yield length, x
        if 2 * length <= longest:
            x = np.maximum(x[(*before, slice(-length))], x[(*before, slice(length, None))])
        length *= 2
