"""Convolutions of quantized numbers, at displaced points, and over a stream."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.nn.common import check_choice, check_least, check_shape, single_number, spatial_rank
from workbench.dialects.onnx.ops.nn.convolution import Convolves
from workbench.dialects.onnx.ops.quantized.linear import GivesCodes
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import Array, DType, Size
from workbench.kernels.arrays import along_axis
from workbench.kernels.elementwise.activations import sigmoid
from workbench.kernels.images.resizing import TRIANGLE
from workbench.kernels.images.sampling import Sampler, taps_at
from workbench.kernels.quantized.linear import quantized
from workbench.kernels.windows.geometry import Sliding, Windows, windows
from workbench.kernels.windows.planes import convolve_planes
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import divided, same

_EXACT_TERMS = (1 << 24) // (255 * 255)
"""float32 adds up so many products of bytes without rounding."""


def _by_filter(name: str, parameter: Array, filters: Array) -> Array:
    if parameter.ndim > 1 or parameter.size not in (1, len(filters)):
        raise ValueError(f"its {name} must be one number, or one for each of its {len(filters)} filters")
    return parameter


class ConvolvesBytes(Convolves):
    def sums(self, x: Array, x_zero: Array | None, filters: Array, filter_zero: Array | None) -> Array:
        """The exact convolution as int32. It is computed in floats, for which numpy has fast products."""
        exact = np.float32 if math.prod(filters.shape[1:]) <= _EXACT_TERMS else np.float64
        x, filters = x.astype(exact), filters.astype(exact)
        if x_zero is not None:
            x -= single_number("x_zero_point", x_zero)
        if filter_zero is not None:
            filters -= along_axis(_by_filter("w_zero_point", filter_zero, filters), 0, filters.ndim)
        return self.convolved(x, filters).astype(np.int64).astype(np.int32)


@op("ConvInteger")
class ConvInteger(ConvolvesBytes):
    settings = (2, 3)

    def shapes(self, x: Fact, filters: Fact, *_: Fact | None) -> Inferred:
        return self.convolved_dims(x, filters, None)

    def compute(self, x: Array, filters: Array, x_zero: Array | None = None, filter_zero: Array | None = None) -> Value:
        return self.sums(x, x_zero, filters, filter_zero)


@op("QLinearConv")
class QLinearConv(ConvolvesBytes, GivesCodes):
    filters_at = 3
    settings = (1, 2, 4, 5, 6, 7)

    def shapes(self, x: Fact, x_scale: Fact, x_zero: Fact, filters: Fact, *others: Fact | None) -> Inferred:
        return self.convolved_dims(x, filters, others[4] if len(others) > 4 else None)

    def compute(
        self,
        x: Array,
        x_scale: Array,
        x_zero: Array,
        filters: Array,
        filter_scale: Array,
        filter_zero: Array,
        y_scale: Array,
        y_zero: Array,
        bias: Array | None = None,
    ) -> Value:
        self._check(x.shape, filters.shape, None if bias is None else bias.shape)
        result = self.with_bias(self.sums(x, x_zero, filters, filter_zero), bias).astype(np.float32)
        scale = (
            single_number("x_scale", x_scale)
            * _by_filter("w_scale", filter_scale, filters)
            / single_number("y_scale", y_scale)
        )
        result *= along_axis(scale, 1, result.ndim)
        return quantized(result, single_number("y_zero_point", y_zero), DType.of(y_zero.dtype))


@op("DeformConv")
class DeformConv(Convolves):
    """Each tap of each window is moved by an offset of its own, which a group of channels shares."""

    offset_group: int

    def setup(self) -> None:
        super().setup()
        check_least("offset_group", self.offset_group, 1)

    def shapes(
        self, x: Fact, filters: Fact, offsets: Fact, bias: Fact | None = None, mask: Fact | None = None
    ) -> Inferred:
        rank = spatial_rank(x, filters, offsets)
        if rank is None:
            return None
        x_dims, filter_dims = x.with_rank(rank + 2), filters.with_rank(rank + 2)
        batch, count, *counts = self.convolved_dims(Fact(None, x_dims), filters, bias) or ()
        divided(x_dims[1], self.offset_group, "channels")
        taps = self.offset_group * math.prod(self.window(filter_dims))
        check_shape("the offsets", offsets, batch, taps * rank, *counts)
        check_shape("the mask", mask, batch, taps, *counts)
        return (batch, count, *counts)

    def compute(
        self, x: Array, filters: Array, offsets: Array, bias: Array | None = None, mask: Array | None = None
    ) -> Value:
        shape = self.checked(x, filters, offsets, bias, mask)
        if not x.size or 0 in shape:
            return self.with_bias(np.zeros(shape, x.dtype), bias)
        sizes, images = x.shape[2:], len(x) * self.offset_group
        regular = _tap_places(self.geometry(sizes, filters.shape[2:])).astype(x.dtype)
        places = regular + offsets.reshape(images, *regular.shape)
        sampler = Sampler(np.moveaxis(x.reshape(images, -1, *sizes), 1, -1))
        taps = [taps_at(TRIANGLE, places[:, :, axis]) for axis in range(len(sizes))]
        patches = sampler.read(np.arange(images)[:, None, None], taps)
        if mask is not None:
            patches *= mask.reshape(*patches.shape[:-1], 1)
        columns = np.moveaxis(patches, -1, 1).reshape(len(x), self.groups, -1, math.prod(shape[2:]))
        return self.with_bias(
            (filters.reshape(self.groups, len(filters) // self.groups, -1) @ columns).reshape(shape), bias
        )


def _tap_places(geometry: Windows) -> Array:
    """Where the taps lie before they are moved, with the axes [taps, spatial axis, windows]."""
    rank = len(geometry.sizes)
    within = np.indices(geometry.window).reshape(rank, -1).T * geometry.sliding.dilations
    starts = np.indices(geometry.counts).reshape(rank, -1).T * geometry.sliding.strides
    starts -= [before for before, _ in geometry.pads[1:-1]]
    return np.asarray(within[:, :, None] + starts.T)


@op("CausalConvWithState")
class CausalConvWithState(OnnxOp):
    """A depthwise convolution over time. The state is the end of the input, which the next call's windows reach."""

    category = Category.LAYER
    allocates = True
    in_float32 = True

    activation: str
    dilation: int = 1

    def setup(self) -> None:
        check_choice("activation", self.activation, ("none", "silu", "swish"))
        check_least("dilation", self.dilation, 1)

    def shapes(self, x: Fact, filters: Fact, bias: Fact | None = None, past: Fact | None = None) -> Inferred:
        batch, channels, length = x.with_rank(3)
        count, _, taps = filters.with_rank(3)
        if taps == 0:
            raise ShapeError("its filters have an empty window")
        channels = same(channels, count, "input's and filters' channel counts")
        state = batch, channels, (taps - 1) * self.dilation
        check_shape("the weight", filters, channels, 1, taps)
        check_shape("the bias", bias, channels)
        check_shape("past_state", past, *state)
        return (batch, channels, length), state

    def compute(self, x: Array, filters: Array, bias: Array | None = None, past: Array | None = None) -> Value:
        _, state_shape = self.checked(x, filters, bias, past)
        history = np.concatenate([np.zeros(state_shape, x.dtype) if past is None else past, x], 2)
        geometry = windows(Sliding((1,), (self.dilation,), ((0, 0),)), history.shape[2:], filters.shape[2:])
        result = convolve_planes(geometry, history, filters)
        if bias is not None:
            result += along_axis(bias, 1, 3)
        if self.activation != "none":
            result *= sigmoid(result)
        return result, history[:, :, x.shape[2] :].copy()

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size * inputs[1].size_of(-1)
