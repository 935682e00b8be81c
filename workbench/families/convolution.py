"""Convolutions. The layout of the images and the filters chooses the kernel, so that nothing need be transposed."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np

from workbench.errors import ShapeError
from workbench.families.windows import Windowed
from workbench.graph import Array, Size
from workbench.kernels.arrays import along_axis
from workbench.kernels.threads import Finish, as_it_is
from workbench.kernels.windows.convolution import adding, convolve, convolve_depthwise
from workbench.kernels.windows.planes import convolve_planes
from workbench.ops.base import Inferred, Kernel, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import divided, reaches, same, same_dims


class Filtering(Windowed):
    """An op with filters [*window, depth, count], which slide over the input. Each sees `depth` of its channels."""

    filters_first = False
    """Whether the filters are [count, depth, *window] instead."""
    depthwise = False
    """Whether `depth` runs over all channels, each of which has `count` filters of its own."""
    groups = 0
    """Into how many groups the channels and the filters fall; 0 if that follows from the depth."""
    needs_a_window = False
    """Whether it is an error if no window fits."""
    filters_at: ClassVar[int] = 1
    """The position of the filters among the inputs."""

    def filter_axes(self, rank: int) -> tuple[int, ...]:
        """The axes of its filters as they are stored, in the order [*window, depth, count]."""
        return (*range(2, rank), 1, 0) if self.filters_first else tuple(range(rank))

    def window(self, filters: Sequence[Size]) -> Dims:
        window = tuple(filters[2:] if self.filters_first else filters[:-2])
        if 0 in window:
            raise ShapeError("its filters have an empty window")
        return window

    def rank_of(self, *operands: Fact) -> int | None:
        """The rank of the images and of the filters, if anything tells it."""
        return next((len(dims) for operand in operands if (dims := operand.with_min_rank(3))), None)

    def convolved_dims(self, x: Fact, filters: Fact, bias: Fact | None = None) -> Dims | None:
        rank = self.rank_of(x, filters)
        if rank is None:
            return None
        batch, *sizes, channels = self.last(x.with_rank(rank))
        filter_dims = filters.with_rank(rank)
        count = self._result_channels(channels, filter_dims)
        if bias is not None:
            same_dims(bias.dims, [count], what="given and expected shapes of the bias")
        counts = self.counts(sizes, self.window(filter_dims))
        if self.needs_a_window and not all(reaches(each, 1) for each in counts):
            raise ShapeError(f"its window does not fit in an input with the sizes {sizes}")
        return self.laid_out((batch, *counts, count))

    def _result_channels(self, channels: Size, filters: Dims) -> Size:
        count, depth = filters[:2] if self.filters_first else filters[:-3:-1]
        if self.depthwise:
            return same(channels, depth, "input's and filters' channel counts") * count
        if self.groups:
            same(channels, depth * self.groups, "input's and filters' channel counts")
            divided(count, self.groups, "filters")
        elif isinstance(channels, int) and isinstance(depth, int):
            if not depth or not channels or channels % depth:
                raise ShapeError(f"its input has {channels} channels, which is no multiple of its filter's {depth}")
            groups = channels // depth
            if isinstance(count, int) and count % groups:  # few who get here meant to have groups
                mismatch = f"its input has {channels} channels, but the filter takes {depth}"
                raise ShapeError(f"{mismatch}, and {count} filters do not make {groups} groups")
            divided(count, groups, "filters")
        return count

    @cached_property
    def result_shape(self) -> Callable[..., Any]:
        """`convolved_dims` for the shapes of arrays, worked out once for each."""
        return lru_cache(maxsize=64)(lambda *shapes: self.convolved_dims(*(Fact(None, shape) for shape in shapes)))

    def convolved(self, x: Array, filters: Array, bias: Array | None = None, finish: Finish = as_it_is) -> Array:
        self.result_shape(x.shape, filters.shape, None if bias is None else bias.shape)
        window = filters.shape[2:] if self.filters_first else filters.shape[:-2]
        x = self.from_first_window(x, window)
        geometry = self.geometry(self.last(x.shape)[1:-1], window)
        if self.channels_first and self.filters_first:
            return convolve_planes(geometry, x, filters, adding(bias, 1, finish))
        if self.filters_first:
            filters = np.moveaxis(filters, (0, 1), (-1, -2))
        function = convolve_depthwise if self.depthwise else convolve
        if not self.channels_first:
            return function(geometry, x, filters, adding(bias, x.ndim - 1, finish))
        result = self.in_own_layout(function(geometry, self.with_channels_last(x), filters))
        adding(bias, 1, finish)(result, ())
        return result

    def with_bias(self, result: Array, bias: Array | None) -> Array:
        """Adds to each channel, in place."""
        if bias is not None:
            result += along_axis(bias, 1, result.ndim) if self.channels_first else bias
        return result

    def cost(self, *inputs: Array) -> int:
        x, filters = inputs[0], inputs[self.filters_at]
        if x.ndim < 3:
            return x.size
        steps = math.prod(self.sliding(x.ndim - 2).strides)
        return x.size * filters.size // max(self.last(x.shape)[-1] * steps, 1)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return self.products(outputs[0], inputs[self.filters_at])

    def products(self, result: Fact, filters: Fact) -> Size:
        """The multiply-adds of the convolution that has this result. Its transpose takes as many."""
        one_filter = slice(1, None) if self.filters_first else slice(-2 if self.depthwise else -1)
        return result.size * filters.size_over(one_filter)


class Convolution(Filtering):
    """Convolves images with filters, and adds a bias if it has one."""

    def shapes(self, x: Fact, filters: Fact, bias: Fact | None = None, *_: Any) -> Inferred:
        return self.convolved_dims(x, filters, bias)

    def compute(self, x: Array, filters: Array, bias: Array | None = None, *_: Any) -> Value:
        return self.convolved(x, filters, bias)

    def finishing(self, *inputs: Fact) -> Kernel | None:
        is_usual = self.is_plain and type(self).compute is Convolution.compute
        if len(inputs) not in (2, 3) or not is_usual:
            return None
        if len(inputs) == 2:
            return lambda x, filters, finish: self.convolved(x, filters, None, finish)
        return self.convolved
