"""Convolutions at displaced points, and over a stream."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.nn.common import check_choice, check_least, check_shape, spatial_rank
from workbench.dialects.onnx.ops.nn.convolution import Convolves
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import Array, Size
from workbench.kernels.arrays import along_axis
from workbench.kernels.elementwise.activations import sigmoid
from workbench.kernels.images.resizing import TRIANGLE
from workbench.kernels.images.sampling import Sampler, taps_at
from workbench.kernels.threads import matmul
from workbench.kernels.windows.geometry import Sliding, Windows, windows
from workbench.kernels.windows.planes import convolve_planes
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import divided, same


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
            matmul(filters.reshape(self.groups, len(filters) // self.groups, -1), columns).reshape(shape), bias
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
