"""Convolutions of arrays with the axes [batch, *spatial, channels].

Filters have the axes [*window, input channels of a group, output channels]. Depthwise filters have
[*window, channels, multiplier].
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import along_axis, lowest
from workbench.kernels.elementwise.arithmetic import along_rows
from workbench.kernels.products.matrices import product
from workbench.kernels.threads import PASS, Finish, Index, as_it_is, blocks, expect, matmul, part_of, share
from workbench.kernels.windows.geometry import Windows, strided

_MANY_CHANNELS = 512
_STRIDED_ROW_ELEMENTS = 1 << 19
_PATCH_ELEMENTS = 1 << 20
"""Patches are copied out about so many elements at a time. Smaller bands lose more in calls than the cache saves."""
_FEWEST_ROWS = 512
"""A product with fewer rows than this spends too much of its time on reading the filters."""
_FEW_FILTERS = 32
"""With no more filters than this, copying whole patches takes a large part of a convolution's time."""
_LONG_ROW = 16
_DEPTHWISE_TAP = 16  # the cost of one multiply-add outside a matrix product
_add = along_rows(np.add)


def adding(bias: Array | None, axis: int, finish: Finish) -> Finish:
    """A `Finish` that first adds a bias to the channels along an axis."""
    if bias is None:
        return finish

    def add_and_finish(result: Array, index: Index) -> None:
        block = result[index]
        _add(block, part_of(along_axis(bias, axis, result.ndim), index, result.ndim), block)
        finish(result, index)

    return add_and_finish


def _patches_of(geometry: Windows, x: Array, band: Index) -> Array:
    """Those for a block of the result. Only the part of the input that they cover is copied to be padded."""
    if not geometry.is_padded or len(band) != 2:
        return geometry.over(x[band[:1]])[(slice(None), *band[1:])]
    part, rows = geometry.band(band[1].start, band[1].stop)
    return part.over(x[band[0], rows])


def convolve(geometry: Windows, x: Array, filters: Array, finish: Finish = as_it_is) -> Array:
    """The convolution, as products of patches and filters. The channel counts say how many groups there are."""
    *window, depth, count = filters.shape
    shape, groups = (len(x), *geometry.counts, count), x.shape[-1] // depth
    if depth == 1 and groups > 1 and len(window) == 2:  # one group for each channel
        return convolve_depthwise(geometry, x, filters.reshape(*window, groups, count // groups), finish)
    result = np.empty(shape, x.dtype)
    if not result.size:
        finish(result, ())
        return result
    expect(result.size)
    inner, places, width = math.prod(window) * depth, result.size // count, count // groups
    matrix = filters.reshape(inner, count)
    is_pointwise = inner == depth and geometry.counts == geometry.sizes and max(geometry.sliding.strides) == 1

    def convolve_band(band: Index) -> None:
        rows = result[band].reshape(-1, count)
        patches = x[band] if is_pointwise else _patches_of(geometry, x, band)
        for group in range(groups):
            part = np.ascontiguousarray(patches[..., group * depth : (group + 1) * depth])
            columns = slice(group * width, (group + 1) * width)
            product(part.reshape(-1, inner), matrix[:, columns], rows[:, columns])
        finish(result, band)

    if 2 * places < width:  # threads had better share the filters
        convolve_band(())
        return result
    by_strips = groups == 1 and _suits_strips(geometry, count)
    work = partial(_convolve_strips, geometry, x, matrix, result, finish) if by_strips else convolve_band
    copied_per_place = inner // window[0] if by_strips else inner
    rows_at_once = max(_PATCH_ELEMENTS // (copied_per_place + count), _FEWEST_ROWS)
    cost = places * (inner * count + (inner * groups + 2 * count) * PASS)
    share(work, _bands(shape, cost, count * rows_at_once), cost)
    return result


def _suits_strips(geometry: Windows, filter_count: int) -> bool:
    """Whether each window lies one row below the last, and a row of the result is worth a product of its own."""
    if len(geometry.window) != 2 or geometry.window[0] == 1:
        return False
    moves_by_a_row = geometry.sliding.strides[0] == geometry.sliding.dilations[0] == 1
    return moves_by_a_row and filter_count <= _FEW_FILTERS and geometry.counts[1] >= _LONG_ROW


def _convolve_strips(geometry: Windows, x: Array, matrix: Array, result: Array, finish: Finish, band: Index) -> None:
    """Copies one strip of the input for each column of the result, in which the patches of that column overlap."""
    patches = _patches_of(geometry, x, band)
    batch, rows, columns, height, *across = patches.shape
    image_step, _, column_step, *steps_within = patches.strides
    shape = (batch, columns, rows + height - 1, *across)
    strips = strided(patches, shape, (image_step, column_step, *steps_within)).copy()
    image_step, column_step, row_step = strips.strides[:3]
    by_row = strided(strips, (batch, rows, columns, len(matrix)), (image_step, row_step, column_step, strips.itemsize))
    matmul(by_row, matrix, out=result[band])
    finish(result, band)


def _bands(shape: tuple[int, ...], cost: int, most_elements: int) -> Sequence[Index]:
    """Blocks of images, or of one image's rows."""
    return blocks((*shape[:2], math.prod(shape[2:])), cost, most_elements)


def convolve_depthwise(geometry: Windows, x: Array, filters: Array, finish: Finish = as_it_is) -> Array:
    """The two-dimensional convolution of each channel with filters of its own."""
    height, width, channels, multiplier = filters.shape
    x = np.ascontiguousarray(x) if multiplier == 1 else x.repeat(multiplier, -1)
    channels *= multiplier
    result = np.empty((len(x), *geometry.counts, channels), x.dtype)
    if not result.size:
        finish(result, ())
        return result
    expect(max(x.size, result.size))
    weights, columns = filters.reshape(height, width, channels), geometry.counts[1]
    is_strided = geometry.sliding.strides[1] != 1
    has_short_rows = channels < _MANY_CHANNELS // (2 if is_strided else 1)
    if has_short_rows:  # with a whole row of the result as its inner loop, einsum is several times faster
        weights = weights[:, :, None].repeat(columns, 2).reshape(height, width, columns * channels)

    def convolve_band(band: Index) -> None:
        patches, target = _patches_of(geometry, x, band), result[band]
        if has_short_rows:
            _weigh_rows(patches, weights, target, is_strided=is_strided)
        else:
            np.einsum("nhwijc,ijc->nhwc", patches, weights, out=target)
        finish(result, band)

    cost = result.size * (height * width * _DEPTHWISE_TAP + 2 * PASS)
    share(convolve_band, _bands(result.shape, cost, _PATCH_ELEMENTS), cost)
    return result


def _weigh_rows(patches: Array, weights: Array, target: Array, *, is_strided: bool) -> None:
    """`weights` are tiled to the length of a row. Strided rows have to be copied, a few at a time."""
    batch, rows = target.shape[:2]
    lines, flat = patches.transpose(0, 1, 3, 4, 2, 5), target.reshape(batch, rows, -1)
    step = max(_STRIDED_ROW_ELEMENTS // lines[:, 0].size, 1) if is_strided else rows
    for start in range(0, rows, step):
        part = lines[:, start : start + step].reshape(batch, -1, *weights.shape)
        np.einsum("nhijr,ijr->nhr", part, weights, out=flat[:, start : start + step])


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
