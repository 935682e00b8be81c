"""Convolutions of arrays with the axes [batch, *spatial, channels].

Filters have the axes [*window, input channels of a group, output channels]. Depthwise filters have
[*window, channels, multiplier].
"""

from __future__ import annotations

import math

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import lowest
from workbench.kernels.products import product
from workbench.kernels.threads import PASS, Index, blocks, share
from workbench.kernels.windows import Windows

_MANY_CHANNELS = 512
_CACHED_ELEMENTS = 1 << 17
_PATCH_ELEMENTS = 1 << 18
"""Patches are copied out about so many elements at a time, which then stay in the cache."""
_FEWEST_ROWS = 512
"""A product with fewer rows than this spends too much of its time on reading the filters."""
_DEPTHWISE_TAP = 16  # the cost of one multiply-add outside a matrix product


def convolve(geometry: Windows, x: Array, filters: Array) -> Array:
    """The convolution, as products of patches and filters. The channel counts say how many groups there are."""
    *window, depth, count = filters.shape
    shape, groups = (len(x), *geometry.counts, count), x.shape[-1] // depth
    if depth == 1 and groups > 1 and len(window) == 2:  # one group for each channel
        return convolve_depthwise(geometry, x, filters.reshape(*window, groups, count // groups))
    inner = math.prod(window) * depth
    matrix = filters.reshape(inner, count)
    if inner == x.shape[-1] == depth and geometry.counts == geometry.sizes and max(geometry.sliding.strides) == 1:
        return product(x.reshape(-1, depth), matrix).reshape(shape)  # type: ignore[no-any-return]
    patches, result = geometry.over(x), np.empty(shape, x.dtype)
    if not result.size:
        return result
    places, width = result.size // count, count // groups

    def convolve_band(band: Index) -> None:
        rows = result[band].reshape(-1, count)
        for group in range(groups):
            part = np.ascontiguousarray(patches[band][..., group * depth : (group + 1) * depth])
            columns = slice(group * width, (group + 1) * width)
            product(part.reshape(-1, inner), matrix[:, columns], rows[:, columns])

    cost = places * inner * (count + groups * PASS)
    if places < width:  # threads had better share the filters
        convolve_band(())
    else:
        share(convolve_band, blocks(shape, cost, count * max(_PATCH_ELEMENTS // inner, _FEWEST_ROWS)), cost)
    return result


def convolve_depthwise(geometry: Windows, x: Array, filters: Array) -> Array:
    """The two-dimensional convolution of each channel with filters of its own."""
    height, width, channels, multiplier = filters.shape
    x = np.ascontiguousarray(x) if multiplier == 1 else x.repeat(multiplier, -1)
    patches, weights = geometry.over(x), filters.reshape(height, width, channels * multiplier)
    batch, rows, columns, _, _, channels = patches.shape
    result = np.empty((batch, rows, columns, channels), x.dtype)
    if not result.size:
        return result
    cost, strided = result.size * height * width * _DEPTHWISE_TAP, geometry.sliding.strides[1] != 1
    if channels >= _MANY_CHANNELS // (2 if strided else 1):
        equation, operand, target, most = "nhwijc,ijc->nhwc", patches, result, result.size
    else:  # with a whole row of the result as its inner loop, einsum is several times faster
        row = columns * channels
        equation, operand = "nhijr,ijr->nhr", patches.transpose(0, 1, 3, 4, 2, 5)
        target = result.reshape(batch, rows, row)
        weights = weights[:, :, None].repeat(columns, 2).reshape(height, width, row)
        most = max(_CACHED_ELEMENTS // (height * width), row) if strided else result.size  # strided rows are copied

    def convolve_band(band: Index) -> None:
        part = operand[band]
        np.einsum(equation, part.reshape(*target[band].shape[:-1], *weights.shape), weights, out=target[band])

    share(convolve_band, blocks((batch, rows, columns * channels), cost, most), cost)
    return result


def _by_group(x: Array, groups: int) -> Array:
    """[..., channels] as [groups, rows, channels of a group]."""
    return x.reshape(math.prod(x.shape[:-1]), groups, x.shape[-1] // groups).swapaxes(0, 1)


def convolve_transposed(geometry: Windows, y: Array, filters: Array, groups: int) -> Array:
    """The transpose of `convolve` in its input: from an array like its result to one like its input."""
    *window, depth, count = filters.shape
    channels, rows = depth * groups, _by_group(y, groups)
    products = (
        product(rows, _by_group(tap, groups).swapaxes(1, 2)) for tap in filters.reshape(math.prod(window), depth, count)
    )
    parts = (each.swapaxes(0, 1).reshape(*y.shape[:-1], channels) for each in products)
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
    taps = [product(_by_group(tap, groups).swapaxes(1, 2), rows) for tap in geometry.taps(geometry.over(x))]
    return np.stack(taps).swapaxes(1, 2)


def dilate(geometry: Windows, x: Array, filters: Array) -> Array:
    """Morphological dilation: the maximum over each window of input plus filter, which is [height, width, channels]."""
    result = np.full((len(x), *geometry.counts, x.shape[-1]), lowest(x.dtype), x.dtype)
    taps = zip(geometry.taps(geometry.over(x)), geometry.real_taps(), np.concatenate(filters), strict=True)
    for tap, is_real, weight in taps:
        np.maximum(result, tap + weight, out=result, where=is_real)
    return result
