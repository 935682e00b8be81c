"""Convolutions and their gradients."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import finite_range, widened
from workbench.dialects.tensorflow.ops.helpers.windows import Spatial, Windows, windows
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import dims_from, same, same_dims

_MANY_CHANNELS = 512
_CACHED_ELEMENTS = 1 << 16
_PATCH_ELEMENTS = 1 << 22
"""Patches are copied out for only so many images at a time as stay within this."""


class _Convolves(Spatial):
    """Filters have the axes [*window, input channels of a group, output channels]; for depthwise ops,
    [*window, channels, multiplier]."""

    category = Category.LAYER

    def setup(self) -> None:
        super().setup()
        self.depthwise = self.node.op.startswith("Depthwise")

    def result_dims(self, x: Sequence[Size], filters: Sequence[Size]) -> Dims:
        """From and to dims with the channels last."""
        (batch, *sizes, channels), (*window, depth, count) = x, filters
        if self.depthwise:
            count = same(channels, depth, "input's and filter's channel counts") * count
        elif isinstance(channels, int) and isinstance(depth, int):
            if not depth or not channels or channels % depth:
                raise ShapeError(f"its input has {channels} channels, which is no multiple of its filter's {depth}")
            if isinstance(count, int) and count % (channels // depth):
                raise ShapeError(f"its {count} filters do not split into {channels // depth} groups")
        return (batch, *self.sliding.counts(sizes, window), count)

    def geometry(self, x: Sequence[int], filters: Sequence[int], dy: Array | None = None) -> Windows:
        if len(filters) != self.rank or len(x) != self.rank or 0 in filters[:-1]:
            raise ValueError(f"its input {list(x)} and its filter {list(filters)} need rank {self.rank} and a window")
        if dy is not None or x[-1] != filters[-2]:
            same_dims(
                self.result_dims(x, filters), None if dy is None else dy.shape, what="output's and gradient's shapes"
            )
        return windows(self.sliding, tuple(x[1:-1]), tuple(filters[:-2]))


@op("Conv2D", "Conv3D", "DepthwiseConv2dNative")
class Convolution(_Convolves):
    def infer(self, x: Fact, filters: Fact, *_: Fact) -> Inferred:
        return self.laid_out(self.result_dims(self.last(x.with_rank(self.rank)), filters.with_rank(self.rank)))

    def run(self, x: Array, filters: Array, *_: Array) -> Value:
        images, weights = widened(self.enter(x)), widened(filters)
        geometry = self.geometry(images.shape, weights.shape)
        return self.leave((_depthwise if self.depthwise else _convolve)(geometry, images, weights), x)

    def cost(self, x: Array, filters: Array, *_: Array) -> int:
        return x.size * filters.size // max(math.prod(filters.shape[-2:-1]) * math.prod(self.sliding.strides), 1)


def _convolve(geometry: Windows, x: Array, filters: Array) -> Array:
    *window, depth, count = filters.shape
    shape, groups = (len(x), *geometry.counts, count), x.shape[-1] // depth
    if depth == 1 and groups > 1 and len(window) == 2:  # one group for each channel
        return _depthwise(geometry, x, filters.reshape(*window, groups, count // groups))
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


def _depthwise(geometry: Windows, x: Array, filters: Array) -> Array:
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


def _given_shape(self: Spatial, shape: Fact) -> Dims:
    """A gradient op gets the shape of its result as a vector, or in its oldest form from a tensor of that shape."""
    dims = shape.dims if self.node.op in ("Conv3DBackpropInput", "Conv3DBackpropFilter") else dims_from(shape)
    return Fact(None, dims).with_rank(self.rank)


@op("Conv2DBackpropInput", "Conv3DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput")
class InputGradient(_Convolves):
    """Also the transposed convolution."""

    host_memory = ("input_sizes",)

    def infer(self, shape: Fact, filters: Fact, dy: Fact) -> Inferred:
        batch, depth = dy.with_rank(self.rank)[0], filters.with_rank(self.rank)[-2]
        if self.node.op == "Conv2DBackpropInput" and shape.dims == (2,):
            return self.laid_out((batch, *(dims_from(shape) or ()), depth))
        first, *sizes, channels = self.last(_given_shape(self, shape))
        if self.depthwise or channels is UNKNOWN:  # with no other word on them, TensorFlow takes it to be one group
            channels = same(channels, depth, "channel counts") if self.depthwise or shape.value is None else channels
        return self.laid_out((same(first, batch, "batch sizes"), *sizes, channels))

    def run(self, shape: Array, filters: Array, dy: Array) -> Value:
        dims = self.last(self.infer(Fact.of(shape), Fact.of(filters), Fact.of(dy)))
        grads, weights = widened(self.enter(dy)), widened(filters)
        geometry, channels = self.geometry(dims, weights.shape, grads), dims[-1]
        taps = weights.reshape(math.prod(geometry.window), *weights.shape[-2:])
        if self.depthwise:
            split = grads.reshape(*grads.shape[:-1], *taps.shape[1:])
            parts = (np.einsum("...cm,cm->...c", split, tap) for tap in taps)
        else:
            groups = channels // taps.shape[1]
            rows = _by_group(grads, groups)
            products = (rows @ _by_group(tap, groups).swapaxes(1, 2) for tap in taps)
            parts = (part.swapaxes(0, 1).reshape(*grads.shape[:-1], channels) for part in products)
        return self.leave(geometry.spread(grads, channels, parts), dy)

    def cost(self, shape: Array, filters: Array, dy: Array) -> int:
        return dy.size * math.prod(filters.shape[:-1])


@op("Conv2DBackpropFilter", "Conv3DBackpropFilter", "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter")
class FilterGradient(_Convolves):
    host_memory = ("filter_sizes",)

    def infer(self, x: Fact, shape: Fact, dy: Fact) -> Inferred:
        return _given_shape(self, shape)

    def run(self, x: Array, shape: Array, dy: Array) -> Value:
        dims = self.infer(Fact.of(x), Fact.of(shape), Fact.of(dy))
        images, grads = widened(self.enter(x)), widened(self.enter(dy))
        geometry = self.geometry(images.shape, dims, grads)
        groups = dims[-2] if self.depthwise else images.shape[-1] // dims[-2]
        rows = _by_group(grads, groups)
        taps = np.stack([_by_group(tap, groups).swapaxes(1, 2) @ rows for tap in geometry.taps(geometry.over(images))])
        return taps.swapaxes(1, 2).reshape(dims).astype(x.dtype, copy=False)

    def cost(self, x: Array, shape: Array, dy: Array) -> int:
        return dy.size * math.prod(shape.tolist()[:-1] if shape.ndim == 1 else shape.shape[:-1])


@op("Dilation2D")
class Dilation2D(Spatial):
    category = Category.LAYER

    def infer(self, x: Fact, filters: Fact) -> Inferred:
        (batch, *sizes, channels), (*window, depth) = x.with_rank(4), filters.with_rank(3)
        return (batch, *self.sliding.counts(sizes, window), same(channels, depth, "channel counts"))

    def run(self, x: Array, filters: Array) -> Value:
        lowest = finite_range(x.dtype)[0]
        result = np.full(self.infer(Fact.of(x), Fact.of(filters)), lowest, x.dtype)
        geometry = windows(self.sliding, x.shape[1:3], filters.shape[:2])
        inside = geometry.taps(geometry.over(np.ones((1, *x.shape[1:3], 1), bool)))
        for tap, real, weight in zip(geometry.taps(geometry.over(x)), inside, np.concatenate(filters), strict=True):
            np.maximum(result, tap + weight, out=result, where=real)
        return result

    def cost(self, x: Array, filters: Array) -> int:
        return x.size * math.prod(filters.shape[:2])


@op("ExtractImagePatches")
class ExtractImagePatches(Spatial):
    category = Category.LAYER
    ksizes: tuple[int, ...]

    def infer(self, x: Fact) -> Inferred:
        (batch, *sizes, channels), window = x.with_rank(4), self.spatial(self.ksizes, "window sizes")
        return (batch, *self.sliding.counts(sizes, window), channels * math.prod(window))

    def run(self, x: Array) -> Value:
        shape = self.infer(Fact.of(x))
        return windows(self.sliding, x.shape[1:3], self.ksizes[1:3]).over(x).copy().reshape(shape)
