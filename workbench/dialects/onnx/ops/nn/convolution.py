"""Convolutions of floats."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

from workbench.dialects.onnx.ops.nn.common import Windowed, check_least, check_shape
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.families.convolution import Convolution, Filtering
from workbench.families.windows import numbers
from workbench.graph import Array, Size
from workbench.graph.dim import minimum
from workbench.kernels.layout.padding import padded_or_cropped
from workbench.kernels.windows.geometry import Ints, windows
from workbench.kernels.windows.planes import convolve_planes_transposed
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import divided, non_negative, reaches, same, same_dims


class Convolves(Windowed, Filtering):
    attribute_settings: ClassVar = {"group": "groups"}
    slack = 1
    filters_first = True
    needs_a_window = True
    groups = 1

    def setup(self) -> None:
        super().setup()
        check_least("group", self.groups, 1)
        if any(self.pads) and (self.pads_evenly or self.auto_pad == "VALID"):
            raise ValueError("it has both pads and auto_pad, and may have only one")

    def rank_of(self, *operands: Fact) -> int | None:
        return super().rank_of(*operands) or (len(self.kernel_shape) + 2 if self.kernel_shape else None)

    def window(self, filters: Sequence[Size]) -> Dims:
        stated = self.kernel_shape or None
        return same_dims(super().window(filters), stated, what="filters' window and kernel_shape") or ()


@op("Conv")
class Conv(Convolves, Convolution):
    pass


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
        rank = self.rank_of(x, filters)
        if rank is None:
            return None
        batch, channels, *sizes = x.with_rank(rank)
        filter_dims = filters.with_rank(rank)
        divided(same(channels, filter_dims[0], "input's and filters' channel counts"), self.groups, "channels")
        count = filter_dims[1] * self.groups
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
        wanted = self.checked(x, filters, bias)[2:]
        sizes, window = x.shape[2:], filters.shape[2:]
        covered = numbers(self._covered(sizes, window))
        unpadded = self.sliding(len(sizes))._replace(pads=((0, 0),) * len(sizes))
        result = convolve_planes_transposed(windows(unpadded, covered, window), x, filters, self.groups)
        axes = zip(self._cut_before(self._uncut(sizes, window), wanted), covered, wanted, strict=True)
        borders = [(-cut, cut + size - whole) for cut, whole, size in axes]
        if any(map(any, borders)):
            result = padded_or_cropped(result, [(0, 0), (0, 0), *borders])
        return self.with_bias(result, bias)

    def cost(self, *inputs: Array) -> int:
        x, filters = inputs[:2]
        return x.size * math.prod(filters.shape[1:])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return inputs[0].size * inputs[1].size_over(slice(1, None))
