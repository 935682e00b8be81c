"""Normalization. Axes are counted from the front, and where there is one `axis` the channels lie along it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import along_axis
from workbench.kernels.elementwise.arithmetic import along_rows
from workbench.kernels.reductions.summation import summed

_DOT_LENGTHS = range(32, 8193)
"""Those of the rows for which BLAS's dot product is quick, and rounds little."""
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


def mean_over(x: Array, axes: tuple[int, ...]) -> Array:
    """The mean over some axes, which stay with a size of 1."""
    return np.asarray(summed(x, axes, keep_dims=True) / math.prod([x.shape[axis] for axis in axes]))


def mean_square_over(x: Array, axes: tuple[int, ...]) -> Array:
    """`mean_over` of the squares."""
    if axes != (x.ndim - 1,) or x.shape[-1] not in _DOT_LENGTHS or x.dtype.char not in "fd":
        return mean_over(np.square(x), axes)
    means: Array = np.vecdot(x, x)[..., None] / x.shape[-1]
    return means


def centred(x: Array, axes: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """A new array of `x` less its mean over some axes, that mean, and the biased variance."""
    mean = mean_over(x, axes)
    deviations = np.asarray(x - mean)
    return deviations, mean, mean_square_over(deviations, axes)


def standardized(x: Array, axes: tuple[int, ...], epsilon: float) -> tuple[Array, Array, Array]:
    """A new array with mean 0 and variance 1 over some axes, the mean that it had, and the factor that scaled it."""
    result, mean, variance = centred(x, axes)
    factor = 1 / np.sqrt(variance + epsilon)
    result *= factor
    return result, mean, factor


def by_root_mean_square(x: Array, axes: tuple[int, ...], epsilon: float) -> tuple[Array, Array]:
    """A new array with a mean square of 1 over some axes, and the root that it was divided by."""
    root = np.sqrt(mean_square_over(x, axes) + epsilon)
    return x / root, root


def neighbour_sums(x: Array, radius: int) -> Array:
    """For each element, the sum of those within `radius` along the last axis."""
    sums = x.copy()
    for shift in range(1, min(radius + 1, x.shape[-1])):
        sums[..., shift:] += x[..., :-shift]
        sums[..., :-shift] += x[..., shift:]
    return sums
