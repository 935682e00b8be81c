"""Convolutions of arrays with the axes [batch, channels, *spatial], in which each channel is a plane of its own.

Filters have the axes [output channels, input channels of a group, *window]. Neither they nor the images are
transposed: a filter is a row of the left matrix as it is stored, and the product comes out with its channels first.
"""

from __future__ import annotations

import itertools
import math
from functools import partial

import numpy as np

from workbench.graph import Array
from workbench.kernels.layout.indexing import element_strides
from workbench.kernels.layout.padding import padded
from workbench.kernels.products.matrices import product
from workbench.kernels.threads import PASS, Finish, Index, as_it_is, blocks, expect, matmul, share, slices
from workbench.kernels.windows.geometry import Sliding, Windows, strided, windows

_PATCH_ELEMENTS = 1 << 18
"""Patches are copied out about so many elements at a time, which then stay in the cache."""
_DEPTHWISE_ELEMENTS = 1 << 17
_MOST_PRODUCTS = 1 << 22
"""Multiplying before shifting holds a product for each tap, filter and place of an image."""
_EFFORT_OF_A_FINISH = 4
_MANY_FILTERS = 128
_SMALL_INPUT = 1 << 16
_WIDE_ENOUGH = 64
_SHORTEST_RUN = 4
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
    return strided(x, (*x.shape[:2], *geometry.window, *geometry.counts), (*x.strides[:2], *within, *between))


def convolve_planes(geometry: Windows, x: Array, filters: Array, finish: Finish = as_it_is) -> Array:
    """The convolution, as a new array. The channel counts say how many groups there are."""
    count, depth = filters.shape[:2]
    shape = (len(x), count, *geometry.counts)
    if not x.size or 0 in shape:
        return _finished(np.zeros(shape, x.dtype), finish)
    expect(math.prod(shape))
    groups = x.shape[1] // depth
    matrices = filters.reshape(groups, count // groups, -1)
    is_dense = max(geometry.sliding.strides) == 1
    if is_dense and matrices.shape[2] == depth and not geometry.is_padded:
        if depth == 1 or groups > 1:
            return _finished(_weigh(matrices, x.reshape(len(x), groups, depth, -1)).reshape(shape), finish)
        if count >= _MANY_FILTERS or x.size < _SMALL_INPUT:
            return _by_filters(matrices[0], x, finish)
        return _by_patches(geometry, x, matrices, finish)
    if is_dense and count == groups == x.shape[1] > 1:
        return _depthwise(geometry, x, matrices, finish)
    if groups == 1 and (result := _by_runs(geometry, x, filters)) is not None:
        return _finished(result, finish)
    places = math.prod(geometry.counts)
    has_few_filters = groups == 1 and 2 * count <= depth
    if is_dense and has_few_filters and _FEWEST_COLUMNS <= places <= _MOST_PRODUCTS // (filters.size // depth):
        return _by_shifting(geometry, x, filters, finish)
    if groups == 1 and len(x) * places < min(count, matrices.shape[2]):
        return _finished(_by_depth(geometry, x, filters), finish)
    return _by_patches(geometry, x, matrices, finish)


def _finished(result: Array, finish: Finish) -> Array:
    """By whole planes, which lie together in memory. On a band of each plane numpy takes several times as long."""
    if finish is not as_it_is:
        cost = result.size * _EFFORT_OF_A_FINISH * PASS
        planes = blocks((*result.shape[:2], math.prod(result.shape[2:])), cost, _PATCH_ELEMENTS)
        share(partial(finish, result), planes, cost)
    return result


def _weigh(matrices: Array, columns: Array) -> Array:
    """The product. With an inner size of 1 numpy's own is slow."""
    return np.asarray(matrices * columns if matrices.shape[-1] == 1 else product(matrices, columns))


def _by_filters(matrix: Array, x: Array, finish: Finish) -> Array:
    """For a window of one element: some images at a time, or some of the filters on one image."""
    columns = x.reshape(*x.shape[:2], -1)
    result = np.empty((len(x), len(matrix), *x.shape[2:]), x.dtype)
    flat = result.reshape(len(x), len(matrix), -1)

    def convolve_some(planes: Index) -> None:
        matmul(matrix[planes[1:]], columns[planes[:1]], out=flat[planes])
        finish(result, planes)

    cost = result.size * (matrix.shape[1] + _EFFORT_OF_A_FINISH * PASS)
    share(convolve_some, blocks(flat.shape, cost, max(_PATCH_ELEMENTS, _MANY_FILTERS * flat.shape[2])), cost)
    return result


def _by_depth(geometry: Windows, x: Array, filters: Array) -> Array:
    """For many channels at few places: each thread copies and weighs the patches of some channels."""
    cost = len(x) * math.prod(geometry.counts) * filters.size
    parts = slices(x.shape[1], cost)
    sums = np.empty((len(parts), len(x), len(filters), math.prod(geometry.counts)), x.dtype)

    def convolve_part(number: int) -> None:
        matrix = filters[:, parts[number]].reshape(len(filters), -1)
        patches = np.ascontiguousarray(_patches(geometry, x[:, parts[number]]))
        matmul(matrix, patches.reshape(len(x), matrix.shape[1], -1), out=sums[number])

    share(convolve_part, range(len(parts)), cost)
    return np.asarray(sums.sum(0) if len(parts) > 1 else sums).reshape(len(x), len(filters), *geometry.counts)


def _by_patches(geometry: Windows, x: Array, matrices: Array, finish: Finish) -> Array:
    """Products of the filters and the patches, for some images or a band of one image at a time."""
    groups, width, inner = matrices.shape
    patches, places = _patches(geometry, x), math.prod(geometry.counts)
    axis = next((axis for axis, count in enumerate(geometry.counts) if count > 1), 0)
    before = (slice(None),) * (1 + len(geometry.window) + axis)
    row = places // geometry.counts[axis]
    result = np.empty((len(x), groups * width, *geometry.counts), x.dtype)
    flat = result.reshape(len(x), groups, width, places)

    def convolve_band(index: Index) -> None:
        batch, rows = (*index, slice(None), slice(None))[:2]
        top, bottom, _ = rows.indices(geometry.counts[axis])
        band = _as_matrices(patches[(batch, *before, rows)], groups, inner)
        matmul(matrices, band, out=flat[batch, ..., top * row : bottom * row])

    cost = len(x) * groups * places * inner * (width + PASS)
    columns = max(_PATCH_ELEMENTS // (groups * inner), _FEWEST_COLUMNS)
    share(convolve_band, blocks((len(x), geometry.counts[axis], row), cost, columns), cost)
    return _finished(result, finish)


def _as_matrices(patches: Array, groups: int, inner: int) -> Array:
    """[batch, groups, inner, places], with rows that BLAS can read. It is a view where the patches do not overlap."""
    matrices = patches.reshape(len(patches), groups, inner, -1)
    row_step, step = matrices.strides[-2:]
    return matrices if step == patches.itemsize and row_step >= matrices.shape[-1] * step else matrices.copy()


def _depthwise(geometry: Windows, x: Array, matrices: Array, finish: Finish) -> Array:
    """One filter for each channel, with strides of 1."""
    result = np.empty((*x.shape[:2], *geometry.counts), x.dtype)

    def convolve_some(planes: Index) -> None:
        result[planes] = _by_channel(geometry, x[planes], matrices[planes[1:]])
        finish(result, planes)

    cost = result.size * (2 * matrices.shape[2] + _EFFORT_OF_A_FINISH) * PASS
    share(convolve_some, blocks((*x.shape[:2], math.prod(geometry.counts)), cost, _PATCH_ELEMENTS), cost)
    return result


def _by_channel(geometry: Windows, x: Array, matrices: Array) -> Array:
    """Each tap's part of the patches is one run of a padded plane."""
    x = np.ascontiguousarray(_with_border(geometry, x))
    batch, channels, _, *others = x.shape
    steps, taps = element_strides(x.shape[2:]), matrices.shape[2]
    length = 1 + int(np.subtract(geometry.counts, 1) @ steps)
    within = steps * geometry.sliding.dilations * x.itemsize
    runs = strided(x, (batch, channels, *geometry.window, length), (*x.strides[:2], *within, x.itemsize))
    sums = np.empty((batch, channels, geometry.counts[0], *others), x.dtype)
    rows = sums.reshape(batch, channels, 1, -1)[..., :length]
    for planes in blocks((batch, channels, taps * length), 0, _DEPTHWISE_ELEMENTS):
        patches = np.ascontiguousarray(runs[planes])
        matmul(matrices[planes[1:]], patches.reshape(*patches.shape[:2], taps, length), out=rows[planes])
    return sums[:, :, *map(slice, geometry.counts)]


def _by_runs(geometry: Windows, x: Array, filters: Array) -> Array | None:
    """For a few long filters: a run of neighbouring places shares one patch, and each place has shifted filters.

    Far less is copied, and the product is wide enough for BLAS. It gives None where that does not pay, and for a
    result that is not finite: the zeros around a shifted filter would hand a NaN on to places that do not see it.
    """
    count, *_, taps = filters.shape
    strides, dilations, _ = geometry.sliding
    run = min(_WIDE_ENOUGH // count, taps // (2 * strides[-1]))
    if run < _SHORTEST_RUN or dilations[-1] != 1 or len(x) * math.prod(geometry.counts) < run * _WIDE_ENOUGH:
        return None
    step, runs = run * strides[-1], math.ceil(geometry.counts[-1] / run)
    span = taps + step - strides[-1]
    shifted = np.zeros((run, *filters.shape[:-1], span), x.dtype)
    for place in range(run):
        shifted[place, ..., place * strides[-1] :][..., :taps] = filters
    *pads, (before, after) = geometry.pads[1:-1]
    after += max((runs - 1) * step + span - (before + x.shape[-1] + after), 0)
    sliding = Sliding((*strides[:-1], step), dilations, (*pads, (before, after)))
    wide = windows(sliding, geometry.sizes, (*geometry.window[:-1], span))
    sums = _weighed_by_place(wide, x, shifted.reshape(run * count, -1).T)
    if not np.isfinite(sums).all():
        return None
    by_place = sums.reshape(len(x), *geometry.counts[:-1], -1, count)[..., : geometry.counts[-1], :]
    return np.ascontiguousarray(np.moveaxis(by_place, -1, 1))


def _weighed_by_place(geometry: Windows, x: Array, matrix: Array) -> Array:
    """Each patch as a row, times a matrix. The result has its channels last."""
    rank = len(geometry.window)
    patches = np.moveaxis(_patches(geometry, x), range(-rank, 0), range(1, rank + 1))
    result = np.empty((len(x), *geometry.counts, matrix.shape[1]), x.dtype)

    def weigh(band: Index) -> None:
        rows = np.ascontiguousarray(patches[band]).reshape(-1, len(matrix))
        matmul(rows, matrix, out=result[band].reshape(len(rows), -1))

    cost = patches.size * (matrix.shape[1] + PASS)
    share(weigh, blocks(result.shape, cost, matrix.shape[1] * max(_PATCH_ELEMENTS // len(matrix), _WIDE_ENOUGH)), cost)
    return result


def _by_shifting(geometry: Windows, x: Array, filters: Array, finish: Finish) -> Array:
    """Multiplies first, and then adds up the shifted products. With few filters that moves less than patches do."""
    count, depth = filters.shape[:2]
    x = np.ascontiguousarray(_with_border(geometry, x))
    by_tap = np.moveaxis(filters, 1, -1).reshape(-1, depth)
    result = np.empty((len(x), count, *geometry.counts), x.dtype)
    taps = tuple(range(1, x.ndim - 1))
    halo = x.shape[2] - geometry.counts[0]

    def convolve_band(band: tuple[int, slice]) -> None:
        number, rows = band
        image, target = x[number, :, rows.start : rows.stop + halo], result[number, :, rows]
        products = matmul(by_tap, image.reshape(depth, -1)).reshape(count, *geometry.window, *image.shape[1:])
        steps = products.strides[-len(taps) :]
        within = [products.strides[tap] + steps[tap - 1] * geometry.sliding.dilations[tap - 1] for tap in taps]
        shape = (count, *geometry.window, *target.shape[1:])
        np.add.reduce(strided(products, shape, (products.strides[0], *within, *steps)), taps, out=target)

    cost = x.size // depth * len(by_tap) * (depth + 2 * PASS)
    share(convolve_band, list(itertools.product(range(len(x)), slices(geometry.counts[0], cost))), cost)
    return _finished(result, finish)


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
