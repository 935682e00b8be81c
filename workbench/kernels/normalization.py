"""Normalization with one parameter for each channel. The channels lie along `axis`, counted from the front."""

from __future__ import annotations

from typing import Any

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import along_axis
from workbench.kernels.elementwise import along_rows

_add = along_rows(np.add)
_subtract = along_rows(np.subtract)
_multiply = along_rows(np.multiply)


def other_axes(axis: int, rank: int) -> tuple[int, ...]:
    """All axes but one."""
    return tuple(other for other in range(rank) if other != axis)


def channel_moments(x: Array, axis: int, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    """Each channel's mean and biased variance, which are summed in float64."""
    axes, count = other_axes(axis, x.ndim), x.size // max(x.shape[axis], 1)
    mean = (x.sum(axes, np.float64) / count).astype(dtype)
    squares = np.square(x - along_axis(mean, axis, x.ndim))
    return mean, (squares.sum(axes, np.float64) / count).astype(dtype)


def batch_norm(x: Array, axis: int, mean: Array, variance: Array, scale: Array, offset: Array, epsilon: float) -> Array:
    """`(x - mean) * scale / sqrt(variance + epsilon) + offset`, in one new array."""
    result: Array = _subtract(x, along_axis(mean, axis, x.ndim))
    _multiply(result, along_axis(scale / np.sqrt(variance + epsilon), axis, x.ndim), result)
    _add(result, along_axis(offset, axis, x.ndim), result)
    return result


def neighbour_sums(x: Array, radius: int) -> Array:
    """For each element, the sum of those within `radius` along the last axis."""
    sums = x.copy()
    for shift in range(1, min(radius + 1, x.shape[-1])):
        sums[..., shift:] += x[..., :-shift]
        sums[..., :-shift] += x[..., shift:]
    return sums
