"""Convolutions of floats."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar

from workbench.dialects.onnx.ops.nn.common import (
    Windowed,
    check_least,
    check_shape,
    checked,
    divided,
    numbers,
    spatial_rank,
)
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import Array, Size
from workbench.graph.dim import minimum
from workbench.kernels.arrays import along_axis
from workbench.kernels.padding import padded_or_cropped
from workbench.kernels.planes import convolve_planes, convolve_planes_transposed
from workbench.kernels.windows import Ints, windows
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import non_negative, reaches, same, same_dims


class Convolves(Windowed):
    """An op with filters, whose shape gives the window."""

    slack = 1
    filters_at: ClassVar[int] = 1
    """The position of the filters among the inputs."""

    group: int = 1

    def setup(self) -> None:
        super().setup()
        check_least("group", self.group, 1)
        if any(self.pads) and (self.pads_evenly or self.auto_pad == "VALID"):
            raise ValueError("it has both pads and auto_pad, and may have only one")
        self._check_once = lru_cache(maxsize=64)(self._check)

    def window(self, filters: Dims) -> Dims:
        window = same_dims(filters[2:], self.kernel_shape or None, what="filters' window and kernel_shape") or ()
        if 0 in window:
            raise ShapeError("its filters have an empty window")
        return window

    def convolved_dims(self, x: Fact, filters: Fact, bias: Fact | None) -> Dims | None:
        rank = spatial_rank(x, filters) or len(self.kernel_shape)
        if not rank:
            return None
        batch, channels, *sizes = x.with_rank(rank + 2)
        count, depth, *_ = filter_dims = filters.with_rank(rank + 2)
        same(channels, depth * self.group, "input's and filters' channel counts")
        divided(count, self.group, "filters")
        check_shape("the bias", bias, count)
        counts = self.counts(sizes, self.window(filter_dims))
        if not all(reaches(count, 1) for count in counts):
            raise ShapeError(f"its window does not fit in an input with the sizes {sizes}")
        return (batch, count, *counts)

    def _check(self, x: Ints, filters: Ints, bias: Ints | None) -> None:
        self.convolved_dims(Fact(None, x), Fact(None, filters), Fact(None, bias))

    def convolved(self, x: Array, filters: Array, bias: Array | None = None) -> Array:
        self._check_once(x.shape, filters.shape, None if bias is None else bias.shape)
        x = self.from_first_window(x, filters.shape[2:])
        geometry = self.geometry(x.shape[2:], filters.shape[2:])
        return with_bias(convolve_planes(geometry, x, filters), bias)

    def products(self, x: Array, filters: Array) -> int:
        """Roughly how many multiplications the convolution takes."""
        return x.size * filters.size // max(math.prod(x.shape[1:2]) * math.prod(self.strides), 1)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size * inputs[self.filters_at].size_over(slice(1, None))


def with_bias(result: Array, bias: Array | None) -> Array:
    """Adds to each channel, in place."""
    if bias is not None:
        result += along_axis(bias, 1, result.ndim)
    return result


@op("Conv")
class Conv(Convolves):
    def shapes(self, x: Fact, filters: Fact, bias: Fact | None = None) -> Inferred:
        return self.convolved_dims(x, filters, bias)

    def compute(self, x: Array, filters: Array, bias: Array | None = None) -> Value:
        return self.convolved(x, filters, bias)

    def cost(self, x: Array, filters: Array, *_: Array) -> int:
        return self.products(x, filters)


@op("ConvTranspose")
class ConvTranspose(Convolves):
    """Each input element adds a window to the result. The padding is what is then cut off."""

    output_padding: Ints = ()
    output_shape: Ints = ()

    def setup(self) -> None:
        super().setup()
        check_least("output_padding", self.output_padding, 0)
        check_least("output_shape", self.output_shape, 0)

    def _covered(self, sizes: Sequence[Size], window: Sequence[Size]) -> list[Size]:
        """The sizes that the windows cover."""
        strides, dilations, _ = self.sliding(len(sizes))
        axes = zip(sizes, window, strides, dilations, strict=True)
        return [(size - 1) * stride + (taps - 1) * dilation + 1 for size, taps, stride, dilation in axes]

    def _uncut(self, sizes: Sequence[Size], window: Sequence[Size]) -> list[Size]:
        """The sizes before the padding is cut off."""
        extras = self.per_axis("output_padding", self.output_padding, len(sizes), 0)
        return [size + extra for size, extra in zip(self._covered(sizes, window), extras, strict=True)]

    def _result_sizes(self, sizes: Sequence[Size], window: Sequence[Size]) -> Sequence[Size]:
        rank, uncut = len(sizes), self._uncut(sizes, window)
        if len(self.output_shape) == rank + 2:  # some exporters put the batch and the channels first
            return self.output_shape[2:]
        if self.output_shape:
            return self.per_axis("output_shape", self.output_shape, rank, 0)
        strides, _, pads = self.sliding(rank)
        if pads is None:
            return [minimum(whole, size * stride) for whole, size, stride in zip(uncut, sizes, strides, strict=True)]
        return [
            non_negative(whole - sum(pair), "a size of its result") for whole, pair in zip(uncut, pads, strict=True)
        ]

    def shapes(self, x: Fact, filters: Fact, bias: Fact | None = None) -> Inferred:
        rank = spatial_rank(x, filters) or len(self.kernel_shape)
        if not rank:
            return None
        batch, channels, *sizes = x.with_rank(rank + 2)
        filter_dims = filters.with_rank(rank + 2)
        divided(same(channels, filter_dims[0], "input's and filters' channel counts"), self.group, "channels")
        count = filter_dims[1] * self.group
        check_shape("the bias", bias, count)
        if not all(reaches(size, 1) for size in sizes):
            raise ShapeError(f"its input {x} has an empty spatial axis")
        return (batch, count, *self._result_sizes(sizes, self.window(filter_dims)))

    def _cut_before(self, uncut: Sequence[Size], wanted: Ints) -> list[int]:
        """How much is cut off at the start of each axis."""
        if not (self.output_shape or self.pads_evenly):
            return [before for before, _ in self.explicit_pads(len(wanted))]
        totals = [max(whole - size, 0) for whole, size in zip(numbers(uncut), wanted, strict=True)]
        return [total // 2 if self.auto_pad == "SAME_UPPER" else total - total // 2 for total in totals]

    def compute(self, x: Array, filters: Array, bias: Array | None = None) -> Value:
        wanted = checked(self, x, filters, bias)[2:]
        sizes, window = x.shape[2:], filters.shape[2:]
        covered = numbers(self._covered(sizes, window))
        unpadded = self.sliding(len(sizes))._replace(pads=((0, 0),) * len(sizes))
        result = convolve_planes_transposed(windows(unpadded, covered, window), x, filters, self.group)
        axes = zip(self._cut_before(self._uncut(sizes, window), wanted), covered, wanted, strict=True)
        borders = [(-cut, cut + size - whole) for cut, whole, size in axes]
        if any(map(any, borders)):
            result = padded_or_cropped(result, [(0, 0), (0, 0), *borders])
        return with_bias(result, bias)

    def cost(self, x: Array, filters: Array, *_: Array) -> int:
        return x.size * math.prod(filters.shape[1:])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return inputs[0].size * inputs[1].size_over(slice(1, None))
