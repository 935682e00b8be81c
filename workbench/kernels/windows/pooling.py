"""Pooling of arrays with the axes [batch, *spatial, channels]."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import repeat

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import lowest
from workbench.kernels.layout.padding import padded
from workbench.kernels.reductions.summation import summed
from workbench.kernels.threads import PASS, Index, blocks, share, threads_for
from workbench.kernels.types import Result
from workbench.kernels.windows.geometry import Windows


def _pool(ufunc: np.ufunc, geometry: Windows, x: Array, border: Result) -> Array:
    """Threads share the images, or bands of their rows."""
    whole = padded(x, geometry.pads, border) if geometry.is_padded else x
    cost = x.size * sum(geometry.window) * 2 * PASS // geometry.sliding.strides[0]
    if threads_for(cost) == 1 or 0 in geometry.counts:
        return _pool_padded(ufunc, geometry, whole, geometry.counts)
    result = np.empty((len(x), *geometry.counts, x.shape[-1]), x.dtype)

    def pool_band(band: Index) -> None:
        images, rows = (*band, slice(0, None), slice(0, None))[:2]
        target = result[images, rows]
        reach = (geometry.window[0] - 1) * geometry.sliding.dilations[0] + 1
        stride, top = geometry.sliding.strides[0], rows.start
        part = whole[images, top * stride : (top + target.shape[1] - 1) * stride + reach]
        target[...] = _pool_padded(ufunc, geometry, part, target.shape[1:-1])

    share(pool_band, blocks((*result.shape[:2], math.prod(result.shape[2:])), cost, result.size), cost)
    return result


def _pool_padded(ufunc: np.ufunc, geometry: Windows, x: Array, counts: tuple[int, ...]) -> Array:
    """Pools along one axis after another, so a window costs the sum of its sides and not their product."""
    result = x
    axes = zip(geometry.window, counts, geometry.sliding.strides, geometry.sliding.dilations, strict=True)
    for axis, (window, count, stride, dilation) in enumerate(axes, 1):
        before, reach = (slice(None),) * axis, (window - 1) * dilation + 1
        if count == 1:
            part = result[(*before, slice(0, reach, dilation))]
            result = summed(part, (axis,), True) if ufunc is np.add else ufunc.reduce(part, axis, keepdims=True)
            continue
        span = (count - 1) * stride + 1 if count else 0
        first, *taps = (result[(*before, slice(start, start + span, stride))] for start in range(0, reach, dilation))
        result = ufunc(first, taps.pop()) if taps else first.copy()
        for tap in taps:
            ufunc(result, tap, out=result)
    return result


def max_pool(geometry: Windows, x: Array, border: Result) -> Array:
    """The maximum of each window, with `border` as the padding."""
    return _pool(np.maximum, geometry, x, border)


def sum_pool(geometry: Windows, x: Array) -> Array:
    """The sum of each window."""
    return _pool(np.add, geometry, x, 0)


def average_pool(geometry: Windows, x: Array) -> Array:
    """The mean of each window's elements that are no padding."""
    result = sum_pool(geometry, x)
    result /= _population(geometry, x)
    return result


def at_maxima(geometry: Windows, x: Array, labels: Array) -> Array:
    """For each window, the label at its first maximum. The labels broadcast to `x`."""
    return np.asarray(sum(map(np.multiply, _winners(geometry, x), geometry.taps(geometry.over(labels)))))


def max_pool_gradient(geometry: Windows, x: Array, dy: Array) -> Array:
    """Each window's gradient, added at its first maximum."""
    parts = (np.where(wins, dy, 0) for wins in _winners(geometry, x))
    return geometry.spread(dy, x.shape[-1], parts)


def average_pool_gradient(geometry: Windows, dy: Array) -> Array:
    """Each window's gradient, shared among its elements."""
    shares = repeat(dy / _population(geometry, dy), math.prod(geometry.window))
    return geometry.spread(dy, dy.shape[-1], shares)


def _population(geometry: Windows, like: Array) -> Array | int:
    """How many elements of each window are no padding."""
    if not geometry.is_padded:
        return math.prod(geometry.window)
    return _pool(np.add, geometry, np.ones((1, *geometry.sizes, 1), like.dtype), 0)


def _winners(geometry: Windows, x: Array) -> Iterator[Array]:
    """For each tap, the windows whose first maximum it holds."""
    best = max_pool(geometry, x, -np.inf if x.dtype.kind == "f" else lowest(x.dtype))
    undecided = np.ones(best.shape, bool)
    for tap, is_real in zip(geometry.taps(geometry.over(x)), geometry.real_taps(), strict=True):
        wins = undecided & is_real & (tap == best)
        undecided ^= wins
        yield wins
