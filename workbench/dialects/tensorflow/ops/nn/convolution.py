"""Convolutions and their gradients."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

from workbench.dialects.tensorflow.ops.helpers.spatial import Spatial
from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.families import convolution
from workbench.graph import UNKNOWN, Array, Size
from workbench.kernels.windows.convolution import (
    convolve_depthwise_transposed,
    convolve_transposed,
    dilate,
    filter_gradient,
)
from workbench.kernels.windows.geometry import Windows
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import dims_from, same, same_dims


class _Convolves(Spatial, convolution.Filtering):
    """A convolution or one of its gradients."""

    takes_sizes: ClassVar[bool] = True
    """A gradient gets the shape of its result as a vector. The oldest ones get a tensor of that shape instead."""

    def rank_of(self, *operands: Fact) -> int:
        return self.rank

    def given_dims(self, shape: Fact) -> Dims:
        """The shape that a gradient is asked for."""
        return Fact(None, dims_from(shape) if self.takes_sizes else shape.dims).with_rank(self.rank)

    def windows_of_gradient(self, x: Sequence[int], filters: Sequence[int], dy: Array) -> Windows:
        """The windows for an input and filters of these shapes, which must fit each other and the gradient."""
        dims = self.convolved_dims(Fact(None, x), Fact(None, filters))
        same_dims(dims, dy.shape, what="output's and gradient's shapes")
        return self.geometry(self.last(x)[1:-1], tuple(filters[:-2]))


@op("Conv2D")
class Convolution(_Convolves, convolution.Convolution):
    pass


register_variant(Convolution, "Conv3D", rank=5)
register_variant(Convolution, "DepthwiseConv2dNative", depthwise=True)


class InputGradient(_Convolves):
    """Also the transposed convolution."""

    host_memory = ("input_sizes",)
    may_omit_channels: ClassVar[bool] = False
    """Whether the sizes may be just a height and a width."""

    def shapes(self, shape: Fact, filters: Fact, dy: Fact) -> Inferred:
        batch, depth = dy.with_rank(self.rank)[0], filters.with_rank(self.rank)[-2]
        if self.may_omit_channels and shape.dims == (2,):
            return self.laid_out((batch, *(dims_from(shape) or ()), depth))
        first, *sizes, channels = self.last(self.given_dims(shape))
        is_open = channels is UNKNOWN and shape.value is None  # TensorFlow then takes it to be one group
        if self.depthwise or is_open:
            channels = same(channels, depth, "channel counts")
        return self.laid_out((same(first, batch, "batch sizes"), *sizes, channels))

    def compute(self, shape: Array, filters: Array, dy: Array) -> Value:
        dims = self.checked(shape, filters, dy)
        geometry = self.windows_of_gradient(dims, filters.shape, dy)
        grads = self.with_channels_last(dy)
        if self.depthwise:
            return self.in_own_layout(convolve_depthwise_transposed(geometry, grads, filters))
        groups = self.last(dims)[-1] // filters.shape[-2]
        return self.in_own_layout(convolve_transposed(geometry, grads, filters, groups=groups))

    def cost(self, *inputs: Array) -> int:
        _, filters, dy = inputs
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

    def shapes(self, x: Fact, shape: Fact, dy: Fact) -> Inferred:
        return self.given_dims(shape)

    def compute(self, x: Array, shape: Array, dy: Array) -> Value:
        dims = self.checked(x, shape, dy)
        geometry = self.windows_of_gradient(x.shape, dims, dy)
        images, grads = map(self.with_channels_last, (x, dy))
        groups = dims[-2] if self.depthwise else images.shape[-1] // dims[-2]
        return filter_gradient(geometry, images, grads, groups).reshape(dims)

    def cost(self, *inputs: Array) -> int:
        _, shape, dy = inputs
        return dy.size * math.prod(shape.tolist()[:-1] if shape.ndim == 1 else shape.shape[:-1])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return self.products(inputs[2], outputs[0])


register_variant(FilterGradient, "Conv3DBackpropFilter", rank=5, takes_sizes=False)
register_variant(FilterGradient, "Conv3DBackpropFilterV2", rank=5)
register_variant(FilterGradient, "DepthwiseConv2dNativeBackpropFilter", depthwise=True)


@op("Dilation2D")
class Dilation2D(Spatial):
    def shapes(self, x: Fact, filters: Fact) -> Inferred:
        batch, *sizes, channels = x.with_rank(4)
        *window, depth = filters.with_rank(3)
        return (batch, *self.counts(sizes, window), same(channels, depth, "channel counts"))

    def compute(self, x: Array, filters: Array) -> Value:
        self.checked(x, filters)
        return dilate(self.geometry(x.shape[1:3], filters.shape[:2]), x, filters)

    def cost(self, x: Array, filters: Array) -> int:
        return x.size * math.prod(filters.shape[:2])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return 0


@op("ExtractImagePatches")
class ExtractImagePatches(Spatial):
    ksizes: tuple[int, ...]

    def shapes(self, x: Fact) -> Inferred:
        batch, *sizes, channels = x.with_rank(4)
        window = self.spatial(self.ksizes, "window sizes")
        return (batch, *self.counts(sizes, window), channels * math.prod(window))

    def compute(self, x: Array) -> Value:
        shape = self.checked(x)
        return self.geometry(x.shape[1:3], self.ksizes[1:3]).over(x).copy().reshape(shape)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return 0
