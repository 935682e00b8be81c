"""Convolutions of arrays with the axes [batch, *spatial, channels].

Filters have the axes [*window, input channels of a group, output channels]. Depthwise filters have
[*window, channels, multiplier].
"""

from __future__ import annotations

import math

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import lowest
from workbench.kernels.windows import Windows

_MANY_CHANNELS = 512
_CACHED_ELEMENTS = 1 << 16
_PATCH_ELEMENTS = 1 << 22
"""Patches are copied out for only so many images at a time as stay within this."""


def convolve(geometry: Windows, x: Array, filters: Array) -> Array:
    """The convolution, as products of patches and filters. The channel counts say how many groups there are."""
    *window, depth, count = filters.shape
    shape, groups = (len(x), *geometry.counts, count), x.shape[-1] // depth
    if depth == 1 and groups > 1 and len(window) == 2:  # one group for each channel
        return convolve_depthwise(geometry, x, filters.reshape(*window, groups, count // groups))
    inner = math.prod(window) * depth
    matrix = filters.reshape(inner, count)
    if inner == x.shape[-1] == depth and geometry.counts == geometry.sizes and max(geometry.sliding.strides) == 1:
        return np.matmul(x.reshape(-1, depth), matrix).reshape(shape)  # type: ignore[no-any-return]
    patches, result = geometry.over(x), np.empty(shape, x.dtype)
    if not result.size:
        return result
    step, width = max(_PATCH_ELEMENTS // patches[0].size, 1), count // groups
    for start in range(0, len(x), step):
        rows = result[start : start + step].reshape(-1, count)
        for group in range(groups):
            part = np.ascontiguousarray(patches[start : start + step, ..., group * depth : (group + 1) * depth])
            columns = slice(group * width, (group + 1) * width)
            np.matmul(part.reshape(-1, inner), matrix[:, columns], out=rows[:, columns])
    return result


def convolve_depthwise(geometry: Windows, x: Array, filters: Array) -> Array:
    """The two-dimensional convolution of each channel with filters of its own."""
    height, width, channels, multiplier = filters.shape
    x = np.ascontiguousarray(x) if multiplier == 1 else x.repeat(multiplier, -1)
    patches, weights = geometry.over(x), filters.reshape(height, width, channels * multiplier)
    batch, rows, columns, _, _, channels = patches.shape
    result = np.empty((batch, rows, columns, channels), x.dtype)
    strided = geometry.sliding.strides[1] != 1
    if channels >= _MANY_CHANNELS // (2 if strided else 1) or not result.size:
        return np.einsum("nhwijc,ijc->nhwc", patches, weights, out=result)
    row = columns * channels  # with a whole row of the result as its inner loop, einsum is several times faster
    lines, flat = patches.transpose(0, 1, 3, 4, 2, 5), result.reshape(batch, rows, row)
    tiled = weights[:, :, None].repeat(columns, 2).reshape(height, width, row)
    step = max(_CACHED_ELEMENTS // lines[:, 0].size, 1) if strided else rows  # strided rows have to be copied for that
    for start in range(0, rows, step):
        part = lines[:, start : start + step].reshape(batch, -1, height, width, row)
        np.einsum("nhijr,ijr->nhr", part, tiled, out=flat[:, start : start + step])
    return result


def _by_group(x: Array, groups: int) -> Array:
    """[..., channels] as [groups, rows, channels of a group]."""
    return x.reshape(math.prod(x.shape[:-1]), groups, x.shape[-1] // groups).swapaxes(0, 1)


def convolve_transposed(geometry: Windows, y: Array, filters: Array, groups: int) -> Array:
    """The transpose of `convolve` in its input: from an array like its result to one like its input."""
    *window, depth, count = filters.shape
    channels, rows = depth * groups, _by_group(y, groups)
    products = (
        rows @ _by_group(tap, groups).swapaxes(1, 2) for tap in filters.reshape(math.prod(window), depth, count)
    )
    parts = (product.swapaxes(0, 1).reshape(*y.shape[:-1], channels) for product in products)
    return geometry.spread(y, channels, parts)


def convolve_depthwise_transposed(geometry: Windows, y: Array, filters: Array) -> Array:
    """The transpose of `convolve_depthwise` in its input."""
    *window, channels, multiplier = filters.shape
    split = y.reshape(*y.shape[:-1], channels, multiplier)
    taps = filters.reshape(math.prod(window), channels, multiplier)
    return geometry.spread(y, channels, (np.einsum("...cm,cm->...c", split, tap) for tap in taps))


def filter_gradient(geometry: Windows, x: Array, y: Array, groups: int) -> Array:
    """The transpose of a convolution in its filters, as [taps, input channels of a group, groups, outputs of one]."""
    rows = _by_group(y, groups)
    taps = [_by_group(tap, groups).swapaxes(1, 2) @ rows for tap in geometry.taps(geometry.over(x))]
    return np.stack(taps).swapaxes(1, 2)


def dilate(geometry: Windows, x: Array, filters: Array) -> Array:
    """Morphological dilation: the maximum over each window of input plus filter, which is [height, width, channels]."""
    result = np.full((len(x), *geometry.counts, x.shape[-1]), lowest(x.dtype), x.dtype)
    taps = zip(geometry.taps(geometry.over(x)), geometry.real_taps(), np.concatenate(filters), strict=True)
    for tap, is_real, weight in taps:
        np.maximum(result, tap + weight, out=result, where=is_real)
    return result
