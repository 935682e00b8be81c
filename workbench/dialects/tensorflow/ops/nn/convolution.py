"""Convolutions and their gradients."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

from workbench.dialects.tensorflow.ops.helpers.common import checked
from workbench.dialects.tensorflow.ops.helpers.spatial import Spatial
from workbench.dialects.tensorflow.ops.helpers.variants import register_variant
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.kernels.arrays import is_half, narrowed, widened
from workbench.kernels.convolution import (
    convolve,
    convolve_depthwise,
    convolve_depthwise_transposed,
    convolve_transposed,
    dilate,
    filter_gradient,
)
from workbench.kernels.threads import Finish
from workbench.kernels.windows import Windows, windows
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import dims_from, same, same_dims


class _Convolves(Spatial):
    """A convolution or one of its gradients. `kernels.convolution` gives the axes of the filters."""

    category = Category.LAYER

    depthwise: ClassVar[bool] = False
    takes_sizes: ClassVar[bool] = True
    """A gradient gets the shape of its result as a vector. The oldest ones get a tensor of that shape instead."""

    def given_dims(self, shape: Fact) -> Dims:
        """The shape that a gradient is asked for."""
        return Fact(None, dims_from(shape) if self.takes_sizes else shape.dims).with_rank(self.rank)

    def result_dims(self, x: Sequence[Size], filters: Sequence[Size]) -> Dims:
        """From and to dims with the channels last."""
        batch, *sizes, channels = x
        *window, depth, count = filters
        if self.depthwise:
            count = same(channels, depth, "input's and filter's channel counts") * count
        elif isinstance(channels, int) and isinstance(depth, int):
            if not depth or not channels or channels % depth:
                raise ShapeError(f"its input has {channels} channels, which is no multiple of its filter's {depth}")
            if isinstance(count, int) and count % (channels // depth):
                raise ShapeError(f"its {count} filters do not split into {channels // depth} groups")
        return (batch, *self.sliding.counts(sizes, window), count)

    def geometry(self, x: Sequence[int], filters: Sequence[int], dy: Array | None = None) -> Windows:
        """The windows for these shapes, which must fit each other and any gradient. The channels are last."""
        if len(filters) != self.rank or len(x) != self.rank or 0 in filters[:-1]:
            raise ValueError(f"its input {list(x)} and its filter {list(filters)} need rank {self.rank} and a window")
        if dy is not None or x[-1] != filters[-2]:
            dims = self.result_dims(x, filters)
            same_dims(dims, None if dy is None else dy.shape, what="output's and gradient's shapes")
        return windows(self.sliding, tuple(x[1:-1]), tuple(filters[:-2]))

    def products(self, result: Fact, filters: Fact) -> Size:
        """The multiply-adds of the convolution that has this result. Each of its gradients takes as many."""
        return result.size * filters.size_over(slice(-2 if self.depthwise else -1))


@op("Conv2D")
class Convolution(_Convolves):
    def infer(self, x: Fact, filters: Fact, *_: Fact) -> Inferred:
        return self.laid_out(self.result_dims(self.last(x.with_rank(self.rank)), filters.with_rank(self.rank)))

    def run(self, x: Array, filters: Array, *_: Array) -> Value:
        images, weights = widened(self.enter(x)), widened(filters)
        geometry = self.geometry(images.shape, weights.shape)
        function = convolve_depthwise if self.depthwise else convolve
        return self.leave(function(geometry, images, weights), x)

    def finishing(self, x: Fact, filters: Fact, *_: Fact) -> Kernel | None:
        is_plain = type(self).run is Convolution.run and not self.channels_first and not is_half(x.dtype)
        function = convolve_depthwise if self.depthwise else convolve

        def kernel(images: Array, weights: Array, finish: Finish) -> Value:
            return function(self.geometry(images.shape, weights.shape), images, weights, finish)

        return kernel if is_plain else None

    def cost(self, x: Array, filters: Array, *_: Array) -> int:
        return x.size * filters.size // max(math.prod(filters.shape[-2:-1]) * math.prod(self.sliding.strides), 1)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return self.products(outputs[0], inputs[1])


register_variant(Convolution, "Conv3D", rank=5)
register_variant(Convolution, "DepthwiseConv2dNative", depthwise=True)


class InputGradient(_Convolves):
    """Also the transposed convolution."""

    host_memory = ("input_sizes",)
    may_omit_channels: ClassVar[bool] = False
    """Whether the sizes may be just a height and a width."""

    def infer(self, shape: Fact, filters: Fact, dy: Fact) -> Inferred:
        batch, depth = dy.with_rank(self.rank)[0], filters.with_rank(self.rank)[-2]
        if self.may_omit_channels and shape.dims == (2,):
            return self.laid_out((batch, *(dims_from(shape) or ()), depth))
        first, *sizes, channels = self.last(self.given_dims(shape))
        is_open = channels is UNKNOWN and shape.value is None  # TensorFlow then takes it to be one group
        if self.depthwise or is_open:
            channels = same(channels, depth, "channel counts")
        return self.laid_out((same(first, batch, "batch sizes"), *sizes, channels))

    def run(self, shape: Array, filters: Array, dy: Array) -> Value:
        dims = self.last(checked(self, shape, filters, dy))
        grads, weights = widened(self.enter(dy)), widened(filters)
        geometry = self.geometry(dims, weights.shape, grads)
        if self.depthwise:
            return self.leave(convolve_depthwise_transposed(geometry, grads, weights), dy)
        return self.leave(convolve_transposed(geometry, grads, weights, groups=dims[-1] // weights.shape[-2]), dy)

    def cost(self, shape: Array, filters: Array, dy: Array) -> int:
        return dy.size * math.prod(filters.shape[:-1])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return self.products(inputs[2], inputs[1])


register_variant(InputGradient, "Conv2DBackpropInput", may_omit_channels=True)
register_variant(InputGradient, "Conv3DBackpropInput", rank=5, takes_sizes=False)
register_variant(InputGradient, "Conv3DBackpropInputV2", rank=5)
register_variant(InputGradient, "DepthwiseConv2dNativeBackpropInput", depthwise=True)


@op("Conv2DBackpropFilter")
class FilterGradient(_Convolves):
    host_memory = ("filter_sizes",)

    def infer(self, x: Fact, shape: Fact, dy: Fact) -> Inferred:
        return self.given_dims(shape)

    def run(self, x: Array, shape: Array, dy: Array) -> Value:
        dims = checked(self, x, shape, dy)
        images, grads = widened(self.enter(x)), widened(self.enter(dy))
        geometry = self.geometry(images.shape, dims, grads)
        groups = dims[-2] if self.depthwise else images.shape[-1] // dims[-2]
        return narrowed(filter_gradient(geometry, images, grads, groups).reshape(dims), x)

    def cost(self, x: Array, shape: Array, dy: Array) -> int:
        return dy.size * math.prod(shape.tolist()[:-1] if shape.ndim == 1 else shape.shape[:-1])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return self.products(inputs[2], outputs[0])


register_variant(FilterGradient, "Conv3DBackpropFilter", rank=5, takes_sizes=False)
register_variant(FilterGradient, "Conv3DBackpropFilterV2", rank=5)
register_variant(FilterGradient, "DepthwiseConv2dNativeBackpropFilter", depthwise=True)


@op("Dilation2D")
class Dilation2D(Spatial):
    category = Category.LAYER

    def infer(self, x: Fact, filters: Fact) -> Inferred:
        batch, *sizes, channels = x.with_rank(4)
        *window, depth = filters.with_rank(3)
        return (batch, *self.sliding.counts(sizes, window), same(channels, depth, "channel counts"))

    def run(self, x: Array, filters: Array) -> Value:
        checked(self, x, filters)
        return dilate(windows(self.sliding, x.shape[1:3], filters.shape[:2]), x, filters)

    def cost(self, x: Array, filters: Array) -> int:
        return x.size * math.prod(filters.shape[:2])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return 0


@op("ExtractImagePatches")
class ExtractImagePatches(Spatial):
    category = Category.LAYER
    ksizes: tuple[int, ...]

    def infer(self, x: Fact) -> Inferred:
        batch, *sizes, channels = x.with_rank(4)
        window = self.spatial(self.ksizes, "window sizes")
        return (batch, *self.sliding.counts(sizes, window), channels * math.prod(window))

    def run(self, x: Array) -> Value:
        shape = checked(self, x)
        return windows(self.sliding, x.shape[1:3], self.ksizes[1:3]).over(x).copy().reshape(shape)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return 0
