"""Reading and writing elements by index. An index never wraps around, and axes are counted from the front."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import along_axis, zeros


def check_indices(indices: Array, limit: int, what: str = "index") -> None:
    """Refuses an index outside [0, limit), which numpy might wrap around."""
    if indices.size and (indices.min() < 0 or indices.max() >= limit):
        flat = np.ravel(indices)
        raise IndexError(f"{what} {flat[(flat < 0) | (flat >= limit)][0]} is not in [0, {limit})")


def take(params: Array, indices: Array, axis: int, *, from_the_end: bool = False) -> Array:
    """`params` at these indices along an axis, always as a new array. Only on request may an index be negative."""
    if not from_the_end:
        check_indices(indices, params.shape[axis])
    taken = params.take(indices.reshape(-1), axis)
    return taken.reshape(params.shape[:axis] + indices.shape + params.shape[axis + 1 :])


def take_in_batches(params: Array, indices: Array, axis: int, batch_rank: int) -> Array:
    """`take` for each item of a batch, which spans the first `batch_rank` axes of both arrays."""
    check_indices(indices, params.shape[axis])
    count, between = math.prod(params.shape[:batch_rank]), math.prod(params.shape[batch_rank:axis])
    blocks = params.reshape(count, between, *params.shape[axis:])
    rows = indices.reshape(count, 1, math.prod(indices.shape[batch_rank:]))
    taken = blocks[np.arange(count)[:, None, None], np.arange(between)[:, None], rows]
    return taken.reshape(params.shape[:axis] + indices.shape[batch_rank:] + params.shape[axis + 1 :])


def element_strides(shape: Sequence[int]) -> Array:
    """How many elements apart the neighbours along each axis lie, in row-major order."""
    return np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)


def _as_rows(x: Array, coordinates: Array, skip_outside: bool) -> tuple[Array, Array, Array]:
    """`x` as a matrix with a row for each possible point, the rows of the points inside it, and which these are."""
    depth = coordinates.shape[-1]
    leading = x.shape[:depth]
    points = coordinates.reshape(math.prod(coordinates.shape[:-1]), depth).astype(np.int64)
    inside = np.asarray(((points >= 0) & (points < leading)).all(1))
    if not skip_outside and not inside.all():
        raise IndexError(f"the index {points[~inside][0].tolist()} is outside the shape {list(x.shape)}")
    matrix = x.reshape(math.prod(leading), math.prod(x.shape[depth:]))
    return matrix, points[inside] @ element_strides(leading), inside


def gather_at(x: Array, coordinates: Array, *, skip_outside: bool = False) -> Array:
    """The parts of `x` at the points along the last axis of `coordinates`. A skipped point gives zeros."""
    shape = coordinates.shape[:-1] + x.shape[coordinates.shape[-1] :]
    matrix, rows, inside = _as_rows(x, coordinates, skip_outside)
    if len(rows) == len(inside):
        return matrix[rows].reshape(shape)
    result = zeros((len(inside), matrix.shape[1]), x.dtype)
    result[inside] = matrix[rows]
    return result.reshape(shape)


def scatter_at(
    target: Array, coordinates: Array, updates: Array, combine: np.ufunc | None, *, skip_outside: bool = False
) -> None:
    """Combines updates into a contiguous array at the points that `gather_at` would read. None replaces."""
    matrix, rows, inside = _as_rows(target, coordinates, skip_outside)
    values = updates.reshape(len(inside), matrix.shape[1])[inside]
    if combine is None:
        matrix[rows] = values
    else:
        combine.at(matrix, rows, values)


def split_by_sizes(x: Array, axis: int, sizes: Sequence[int]) -> list[Array]:
    """Views of consecutive parts along an axis."""
    before = (slice(None),) * axis
    return [x[(*before, slice(start, stop))] for start, stop in pairwise(accumulate(sizes, initial=0))]


def reverse_sequences(x: Array, lengths: Array, batch_axis: int, time_axis: int) -> Array:
    """The array with the first steps of each item of a batch reversed, as many as its length says."""
    check_indices(lengths, x.shape[time_axis] + 1, "length")
    rows = np.moveaxis(x, (batch_axis, time_axis), (0, 1))
    steps, ends = np.arange(rows.shape[1]), lengths[:, None]
    turned = rows[np.arange(len(rows))[:, None], np.where(steps < ends, ends - 1 - steps, steps)]
    return np.moveaxis(turned, (0, 1), (batch_axis, time_axis))


def one_hot(indices: Array, depth: int, axis: int, on: Array, off: Array) -> Array:
    """`on` at each index along a new axis, and `off` elsewhere."""
    classes = along_axis(np.arange(depth), axis, indices.ndim + 1)
    return np.where(np.expand_dims(indices, axis) == classes, on, off)
