"""Convolutions, pools and resizing, of images with their channels last."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.tflite.ops.forms import OnCodes, OnReals, register
from workbench.dialects.tflite.ops.products import WithQuantizedWeights
from workbench.families import convolution, pooling
from workbench.families.resizing import ResizeImages
from workbench.families.windows import Windowed, numbers
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import maximum
from workbench.kernels.arrays import round_half_away
from workbench.kernels.images.resizing import linear_taps
from workbench.kernels.quantized.functions import resized_bytes, resized_codes
from workbench.kernels.windows.convolution import convolve_transposed
from workbench.kernels.windows.geometry import Sliding, Windows, windows
from workbench.kernels.windows.pooling import average_pool
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.registry import variant
from workbench.ops.rules import dims_from, same, same_dims

_LONG_FILTER = 128
"""Over one channel, so many taps mostly cancel. Such sums are in float64, or their error would depend on the BLAS."""


class _Sliding(Windowed):
    spatial: ClassVar[str] = "hw"
    """The letters by which its options name the axes between batch and channels."""

    def setup(self) -> None:
        super().setup()
        strides = tuple(self.attrs[f"stride_{axis}"] for axis in self.spatial)
        dilations = tuple(self.attrs.get(f"dilation_{axis}_factor", 1) for axis in self.spatial)
        padding = self.attrs["padding"]
        if min(strides + dilations) < 1 or padding not in ("SAME", "VALID"):
            raise ValueError(f"it has the strides {strides}, the dilations {dilations} and the padding {padding}")
        self._sliding = Sliding(strides, dilations, None if padding == "SAME" else ((0, 0),) * len(strides))

    def sliding(self, rank: int) -> Sliding:
        return self._sliding


class _Filtering(_Sliding, convolution.Filtering):
    filter_order: ClassVar[tuple[int, ...]] = (1, 2, 3, 0)
    """The axes of its filters, in the order that the family has them."""

    def filter_axes(self, rank: int) -> tuple[int, ...]:
        return self.filter_order

    def in_order(self, filters: Fact) -> Fact:
        dims = filters.with_rank(len(self.filter_order))
        return Fact(filters.dtype, [dims[axis] for axis in self.filter_order])


class Convolution(_Filtering):
    def shapes(self, x: Fact, filters: Fact, bias: Fact | None = None) -> Inferred:
        return self.convolved_dims(x, self.in_order(filters), bias)

    def compute(self, x: Array, filters: Array, bias: Array | None = None) -> Value:
        ordered = filters.transpose(self.filter_order)
        is_of_a_signal = x.shape[-1:] == (1,) and math.prod(ordered.shape[:-1]) >= _LONG_FILTER
        if is_of_a_signal and x.dtype == np.float32:
            return self.convolved(x.astype(np.float64), ordered.astype(np.float64), bias).astype(np.float32)
        return self.convolved(x, ordered, bias)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return self.products(outputs[0], self.in_order(inputs[1]))


class ConvolutionOnCodes(WithQuantizedWeights):
    @property
    def rounds_symmetrically(self) -> bool:
        return len(set(self.quantization(1).scales)) == 1


class TransposedConvolution(_Filtering):
    """Its first operand is the shape of its result."""

    filter_order = (1, 2, 0, 3)

    def shapes(self, shape: Fact, filters: Fact, x: Fact, bias: Fact | None = None) -> Inferred:
        rank = len(self.filter_order)
        *window, count, depth = self.in_order(filters).with_rank(rank)
        batch, *sizes, channels = x.with_rank(rank)
        same(channels, depth, "input's and filters' channel counts")
        dims = same_dims(dims_from(shape), (batch, *[UNKNOWN] * len(sizes), count)) or ()
        same_dims(self.counts(dims[1:-1], window), sizes, what="input's sizes and the counts of windows in the result")
        return dims

    def compute(self, shape: Array, filters: Array, x: Array, bias: Array | None = None) -> Value:
        sizes = TransposedConvolution.shapes(self, Fact.of(shape), Fact.of(filters), Fact.of(x))[1:-1]
        return self.spread(self.geometry(sizes, self._window(filters)), x, filters, bias)

    def _window(self, filters: Array) -> tuple[int, ...]:
        return tuple(filters.transpose(self.filter_order).shape[:-2])

    def spread(self, geometry: Windows, x: Array, filters: Array, bias: Array | None) -> Array:
        return self.with_bias(convolve_transposed(geometry, x, filters.transpose(self.filter_order), 1), bias)

    def cost(self, *inputs: Array) -> int:
        return math.prod(sorted(each.size for each in inputs)[-2:])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return self.products(inputs[2], self.in_order(inputs[1]))


class TransposedConvolutionWithBias(TransposedConvolution):
    """MediaPipe's op, which works out the shape of its result."""

    def _cuts(self, sizes: Sequence[Size], window: Sequence[Size]) -> Dims:
        """By how much the result is shorter than all that the filters cover."""
        axes = zip(sizes, window, self._sliding.strides, strict=True)
        cuts = [maximum(taps - (size - 1) % stride - 1, 0) for size, taps, stride in axes]
        return tuple(cuts if self._sliding.pads is None else [0] * len(cuts))

    def shapes(self, x: Fact, filters: Fact, bias: Fact, *_: Any) -> Inferred:  # type: ignore[override]
        count, *window, depth = filters.with_rank(4)
        batch, *sizes, channels = x.with_rank(4)
        same(channels, depth, "input's and filters' channel counts")
        axes = zip(sizes, window, self._sliding.strides, self._cuts(sizes, window), strict=True)
        return batch, *[stride * (size - 1) + taps - cut for size, taps, stride, cut in axes], count

    def compute(self, x: Array, filters: Array, bias: Array, *_: Any) -> Value:  # type: ignore[override]
        sizes, window = self.checked(x, filters, bias)[1:-1], self._window(filters)
        pads = tuple((cut // 2, cut - cut // 2) for cut in numbers(self._cuts(x.shape[1:-1], window)))
        return self.spread(windows(self._sliding._replace(pads=pads), sizes, window), x, filters, bias)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return self.products(inputs[0], self.in_order(inputs[1]))


class _Pool(_Sliding, pooling.Pool):
    def setup(self) -> None:
        super().setup()
        self.window = self.attrs["filter_height"], self.attrs["filter_width"]
        if min(self.window) < 1:
            raise ValueError(f"its window {self.window} is empty")


class MaxPool(_Pool, pooling.MaxPool):
    pass


class AveragePool(_Pool, pooling.AveragePool):
    pass


class L2Pool(_Pool):
    def pooled(self, geometry: Windows, images: Array) -> Array:
        return np.asarray(np.sqrt(average_pool(geometry, np.square(images))))


class MaxOfCodes(OnCodes):
    def compute(self, x: Array) -> Value:
        return self.clamped(super().compute(x))


class AverageOfCodes(OnCodes):
    def compute(self, x: Array) -> Value:
        return self.clamped(round_half_away(super().compute(x.astype(np.float64))))


class Resize(ResizeImages):
    attribute_settings: ClassVar = {"align_corners": "aligns_corners", "half_pixel_centers": "has_pixel_centres"}


class ResizeOfCodes(OnCodes, Resize):
    def compute(self, images: Array, size: Array, *_: Any) -> Value:
        resized = resized_bytes if images.dtype == np.uint8 else resized_codes
        return self.clamped(resized(images, self.checked(images, size)[1:3], self.grid))


_OF_VOLUMES = {"spatial": "dhw", "filter_order": (0, 1, 2, 3, 4)}

register({"CONV_2D": Convolution}, ConvolutionOnCodes)
register({"DEPTHWISE_CONV_2D": Convolution}, variant(WithQuantizedWeights, channel_axis=3), filter_order=(1, 2, 0, 3))
register({"TRANSPOSE_CONV": TransposedConvolution}, variant(WithQuantizedWeights, positions=(2, 1, 3)))
register({"CONV_3D": Convolution, "CONV_3D_TRANSPOSE": TransposedConvolution}, OnReals, **_OF_VOLUMES)
register({"Convolution2DTransposeBias": TransposedConvolutionWithBias, "L2_POOL_2D": L2Pool})
register({"MAX_POOL_2D": MaxPool}, MaxOfCodes)
register({"AVERAGE_POOL_2D": AveragePool}, AverageOfCodes)
register({"RESIZE_BILINEAR": Resize}, ResizeOfCodes, taps=linear_taps)
register({"RESIZE_NEAREST_NEIGHBOR": Resize}, None)
