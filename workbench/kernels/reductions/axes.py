"""Reductions and scans. Axes are distinct and counted from the front, and results have the dtype of the input."""

from __future__ import annotations

import math

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import highest, lowest
from workbench.kernels.reductions.summation import summed
from workbench.kernels.types import Result

Axes = tuple[int, ...]


def _reduce(ufunc: np.ufunc, x: Array, axes: Axes, keep_dims: bool) -> Result:
    return ufunc.reduce(x, axes, x.dtype, keepdims=keep_dims)


def _filled(x: Array, axes: Axes, keep_dims: bool, value: Result) -> Result:
    """The reduction of an array without elements, in which every result is this value."""
    return np.full_like(_reduce(np.add, x, axes, keep_dims), value)


def mean_over(x: Array, axes: Axes, keep_dims: bool) -> Result:
    """The mean. That of integers is rounded towards zero."""
    count = math.prod([x.shape[axis] for axis in axes])
    if x.dtype.kind not in "iu":
        return summed(x, axes, keep_dims) / count
    sums = x.sum(axes, np.dtype(f"{x.dtype.kind}8"), keepdims=keep_dims)
    return ((sums - np.fmod(sums, count)) // count).astype(x.dtype)


def max_over(x: Array, axes: Axes, keep_dims: bool) -> Result:
    """The maximum. That of nothing is the lowest value."""
    if x.dtype == bool:
        return any_over(x, axes, keep_dims)
    if x.size:
        return _reduce(np.maximum, x, axes, keep_dims)
    return _filled(x, axes, keep_dims, lowest(x.dtype) if x.dtype.kind in "iu" else -np.inf)


def min_over(x: Array, axes: Axes, keep_dims: bool) -> Result:
    """The minimum. That of nothing is the highest value."""
    if x.dtype == bool:
        return all_over(x, axes, keep_dims)
    if x.size:
        return _reduce(np.minimum, x, axes, keep_dims)
    return _filled(x, axes, keep_dims, highest(x.dtype) if x.dtype.kind in "iu" else np.inf)


def product_over(x: Array, axes: Axes, keep_dims: bool) -> Result:
    return _reduce(np.multiply, x, axes, keep_dims)


def all_over(x: Array, axes: Axes, keep_dims: bool) -> Result:
    return _reduce(np.logical_and, x, axes, keep_dims)


def any_over(x: Array, axes: Axes, keep_dims: bool) -> Result:
    return _reduce(np.logical_or, x, axes, keep_dims)


def norm_over(x: Array, axes: Axes, keep_dims: bool) -> Result:
    """The Euclidean norm."""
    return np.sqrt(summed(np.asarray(x * x.conj()), axes, keep_dims)).astype(x.dtype)


def arg_max(x: Array, axis: int) -> Result:
    """The index of the first maximum. NaN never wins."""
    return (np.fmax(x, lowest(x.dtype)) if x.dtype.kind == "f" else x).argmax(axis)


def arg_min(x: Array, axis: int) -> Result:
    """The index of the first minimum. NaN never wins."""
    return (np.fmin(x, highest(x.dtype)) if x.dtype.kind == "f" else x).argmin(axis)


def scan(ufunc: np.ufunc, x: Array, axis: int, *, exclusive: bool, reverse: bool) -> Array:
    """The running reduction along an axis. With `exclusive`, each element is left out of its own result."""
    result = np.empty(x.shape, x.dtype)
    source, target = x.swapaxes(0, axis), result.swapaxes(0, axis)
    if reverse:
        source, target = source[::-1], target[::-1]
    if exclusive:
        target[:1] = ufunc.identity
        source, target = source[:-1], target[1:]
    ufunc.accumulate(source, 0, result.dtype, target)
    return result
