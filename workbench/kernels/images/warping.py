"""Projective transforms of images, whose axes are batch, height, width and channels."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import round_half_away
from workbench.kernels.types import Result

Border = Callable[[Array, int], Array]
"""Says where coordinates along an axis of some size are read. What stays outside is read as the fill value."""


def filled(coordinates: Array, size: int) -> Array:
    """The border `k k | a b c | k k`."""
    return coordinates


def clamped(coordinates: Array, size: int) -> Array:
    """The border `a a | a b c | c c`."""
    return np.asarray(np.clip(coordinates, 0, size - 1))


def reflected(coordinates: Array, size: int) -> Array:
    """The border `b a | a b c | c b`."""
    within = np.fmod(coordinates, 2 * size)
    before = np.where(within < -size, within + 2 * size, -within - 1)
    after = np.where(within >= size, 2 * size - within - 1, within)
    return clamped(np.where(coordinates < 0, before, after), size)


def wrapped(coordinates: Array, size: int) -> Array:
    """The border `b c | a b c | a b`. As in TensorFlow, the periods are counted in spans from `a` to `c`."""
    periods = np.trunc(np.abs(coordinates) / max(size - 1, 1))
    after = np.where(coordinates > size - 1, coordinates - size * periods, coordinates)
    return clamped(np.where(coordinates < 0, coordinates + size * (periods + 1), after), size)


def project(
    images: Array, transforms: Array, size: tuple[int, int], border: Border, fill: Result, *, bilinear: bool
) -> Array:
    """Images of a new size. A transform has the first 8 elements of the matrix that maps their points to the old."""
    count, height, width, _ = images.shape
    y, x = np.indices(size, np.float32, sparse=True)
    matrix = transforms.T[:, :, None, None]
    depth = matrix[6] * x + matrix[7] * y + 1
    columns = border((matrix[0] * x + matrix[1] * y + matrix[2]) / depth, width)
    rows = border((matrix[3] * x + matrix[4] * y + matrix[5]) / depth, height)
    framed = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=fill)
    items = np.arange(count)[:, None, None]

    def framed_index(places: Array, limit: int) -> Array:
        return np.asarray(np.nan_to_num(places, nan=-1).clip(-1, limit).astype(np.intp) + 1)

    def read(row: Array, column: Array) -> Array:
        return np.asarray(framed[items, framed_index(row, height), framed_index(column, width)])

    def blend(places: Array, values_at: Callable[[Array], Array]) -> Array:
        low = np.floor(places)
        first = (low + 1 - places)[..., None] * values_at(low).astype(np.float32, copy=False)
        second = (places - low)[..., None] * values_at(low + 1).astype(np.float32, copy=False)
        return np.asarray(first + second)

    if bilinear:
        result = blend(rows, lambda row: blend(columns, lambda column: read(row, column)))
    else:
        result = read(round_half_away(rows), round_half_away(columns))
    return np.where(depth[..., None] == 0, fill, result.astype(images.dtype, copy=False))
