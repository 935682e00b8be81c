"""Convolutions of arrays with the axes [batch, channels, *spatial], in which each channel is a plane of its own.

Filters have the axes [output channels, input channels of a group, *window]. Neither they nor the images are
transposed: a filter is a row of the left matrix as it is stored, and the product comes out with its channels first.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided

from workbench.graph import Array
from workbench.kernels.indexing import element_strides
from workbench.kernels.padding import padded
from workbench.kernels.windows import Windows

_PATCH_ELEMENTS = 1 << 18
"""Patches are copied out about so many elements at a time, which then stay in the cache."""
_DEPTHWISE_ELEMENTS = 1 << 17
_MOST_PRODUCTS = 1 << 22
"""Multiplying before shifting holds a product for each tap, filter and place of an image."""
_FEWEST_COLUMNS = 512
"""A product with fewer columns than this spends too much of its time on reading the filters."""


def as_images(x: Array) -> Array:
    """Each plane as an image with one channel, which is how `Windows` and pooling take them."""
    return x.reshape(x.shape[0] * x.shape[1], *x.shape[2:], 1)


def _with_border(geometry: Windows, x: Array) -> Array:
    return padded(x, ((0, 0), *geometry.pads[:-1])) if geometry.is_padded else x


def _patches(geometry: Windows, x: Array) -> Array:
    """A view with the axes [batch, channels, *window, *counts], of a padded copy if need be."""
    x = _with_border(geometry, x)
    within = [step * dilation for step, dilation in zip(x.strides[2:], geometry.sliding.dilations, strict=True)]
    between = [step * stride for step, stride in zip(x.strides[2:], geometry.sliding.strides, strict=True)]
    return as_strided(x, (*x.shape[:2], *geometry.window, *geometry.counts), (*x.strides[:2], *within, *between))


def convolve_planes(geometry: Windows, x: Array, filters: Array) -> Array:
    """The convolution, as a new array. The channel counts say how many groups there are."""
    count, depth = filters.shape[:2]
    shape = (len(x), count, *geometry.counts)
    if not x.size or 0 in shape:
        return np.zeros(shape, x.dtype)
    groups = x.shape[1] // depth
    matrices = filters.reshape(groups, count // groups, -1)
    is_dense = max(geometry.sliding.strides) == 1
    if is_dense and matrices.shape[2] == depth and not geometry.is_padded:
        return _weigh(matrices, x.reshape(len(x), groups, depth, -1)).reshape(shape)
    if is_dense and count == groups == x.shape[1] > 1:
        return _depthwise(geometry, x, matrices)
    places = math.prod(geometry.counts)
    has_few_filters = groups == 1 and 2 * count <= depth
    if is_dense and has_few_filters and _FEWEST_COLUMNS <= places <= _MOST_PRODUCTS // (filters.size // depth):
        return _by_shifting(geometry, x, filters)
    return _by_patches(geometry, x, matrices).reshape(shape)


def _weigh(matrices: Array, columns: Array) -> Array:
    """The product. With an inner size of 1 numpy's own is slow."""
    return np.asarray(matrices * columns if matrices.shape[-1] == 1 else matrices @ columns)


def _by_patches(geometry: Windows, x: Array, matrices: Array) -> Array:
    """Products of the filters and the patches, for some images or a band of one image at a time."""
    groups, width, inner = matrices.shape
    patches, places = _patches(geometry, x), math.prod(geometry.counts)
    if len(x) * groups * inner * places <= _PATCH_ELEMENTS:
        return np.asarray(matrices @ np.ascontiguousarray(patches).reshape(len(x), groups, inner, places))
    axis = next((axis for axis, count in enumerate(geometry.counts) if count > 1), 0)
    before = (slice(None),) * (1 + len(geometry.window) + axis)
    row = places // geometry.counts[axis]
    columns = max(_PATCH_ELEMENTS // (groups * inner), _FEWEST_COLUMNS)
    images, rows = max(columns // places, 1), max(columns // row, 1)
    result = np.empty((len(x), groups, width, places), x.dtype)
    for first in range(0, len(x), images):
        batch = slice(first, first + images)
        for top in range(0, geometry.counts[axis], rows):
            band = np.ascontiguousarray(patches[(batch, *before, slice(top, top + rows))])
            target = result[batch, :, :, top * row : (top + rows) * row]
            np.matmul(matrices, band.reshape(len(band), groups, inner, -1), out=target)
    return result


def _depthwise(geometry: Windows, x: Array, matrices: Array) -> Array:
    """One filter for each channel, with strides of 1. Each tap's part of the patches is one run of a padded plane."""
    x = np.ascontiguousarray(_with_border(geometry, x))
    batch, channels, _, *others = x.shape
    steps, taps = element_strides(x.shape[2:]), matrices.shape[2]
    length = 1 + int(np.subtract(geometry.counts, 1) @ steps)
    within = steps * geometry.sliding.dilations * x.itemsize
    runs = as_strided(x, (batch, channels, *geometry.window, length), (*x.strides[:2], *within, x.itemsize))
    sums = np.empty((batch, channels, geometry.counts[0], *others), x.dtype)
    rows = sums.reshape(batch, channels, 1, -1)[..., :length]
    at_once = max(_DEPTHWISE_ELEMENTS // (batch * taps * length), 1)
    for first in range(0, channels, at_once):
        some = slice(first, first + at_once)
        patches = np.ascontiguousarray(runs[:, some]).reshape(batch, -1, taps, length)
        np.matmul(matrices[some], patches, out=rows[:, some])
    return np.ascontiguousarray(sums[:, :, *map(slice, geometry.counts)])


def _by_shifting(geometry: Windows, x: Array, filters: Array) -> Array:
    """Multiplies first, and then adds up the shifted products. With few filters that moves less than patches do."""
    count, depth = filters.shape[:2]
    x = np.ascontiguousarray(_with_border(geometry, x))
    by_tap = np.moveaxis(filters, 1, -1).reshape(-1, depth)
    result = np.empty((len(x), count, *geometry.counts), x.dtype)
    taps = tuple(range(1, x.ndim - 1))
    for image, target in zip(x, result, strict=True):
        products = (by_tap @ image.reshape(depth, -1)).reshape(count, *geometry.window, *x.shape[2:])
        steps = products.strides[-len(taps) :]
        within = [products.strides[tap] + steps[tap - 1] * geometry.sliding.dilations[tap - 1] for tap in taps]
        shifted = as_strided(
            products, (count, *geometry.window, *geometry.counts), (products.strides[0], *within, *steps)
        )
        np.add.reduce(shifted, taps, out=target)
    return result


def overlap_patches(geometry: Windows, patches: Array) -> Array:
    """Patches [batch, channels, taps, *counts], each added at its place in the planes."""
    batch, channels, taps = patches.shape[:3]
    images = patches.reshape(batch * channels, taps, *geometry.counts, 1)
    return geometry.spread(images, 1, iter(images.swapaxes(0, 1))).reshape(batch, channels, *geometry.sizes)


def convolve_planes_transposed(geometry: Windows, y: Array, filters: Array, groups: int) -> Array:
    """The transpose of `convolve_planes` in its input: from an array like its result to one like its input."""
    count, depth = filters.shape[:2]
    taps, width = math.prod(geometry.window), count // groups
    matrices = filters.reshape(groups, width, depth * taps).swapaxes(1, 2)
    patches = _weigh(matrices, y.reshape(len(y), groups, width, math.prod(geometry.counts)))
    return overlap_patches(geometry, patches.reshape(len(y), groups * depth, taps, *geometry.counts))
