"""The geometry that convolution and pooling share: windows that slide over the spatial axes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np
from numpy.lib.stride_tricks import as_strided

from workbench.errors import ShapeError
from workbench.graph import Array, Size
from workbench.graph.dim import at_least, ceil_divide
from workbench.kernels.layout.padding import padded
from workbench.kernels.types import Result

Ints = tuple[int, ...]


def strided(x: Array, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """`as_strided`, in a tenth of its time where the array lies in one piece."""
    if x.flags.c_contiguous and x.size and x.dtype.kind in "biuf":
        return np.ndarray(shape, x.dtype, x, 0, strides)
    return as_strided(x, shape, strides)


class Sliding(NamedTuple):
    """How windows move, with one entry for each spatial axis. `pads` is None to pad as the strides need."""

    strides: Ints
    dilations: Ints
    pads: tuple[tuple[int, int], ...] | None

    def counts(self, sizes: Sequence[Size], window: Sequence[Size]) -> tuple[Size, ...]:
        """The number of windows along each axis."""
        if self.pads is None:
            return tuple(map(ceil_divide, sizes, self.strides))
        counts = []
        for size, k, stride, dilation, pad in zip(sizes, window, self.strides, self.dilations, self.pads, strict=True):
            span = (k - 1) * dilation + 1
            counts.append((size + sum(pad) - span + stride) // stride)
            if at_least(counts[-1], 0) is False:
                raise ShapeError(f"a window that spans {span} does not fit in an axis of size {size}")
        return tuple(counts)


class Windows:
    """The windows over arrays with the axes [batch, *spatial, channels] and given spatial sizes."""

    def __init__(self, sliding: Sliding, sizes: Ints, window: Ints) -> None:
        self.sliding, self.sizes, self.window = sliding, sizes, window
        self.counts = cast(Ints, sliding.counts(sizes, window))
        self.pads = ((0, 0), *(sliding.pads or self._even_pads()), (0, 0))
        self.is_padded = any(map(any, self.pads))

    def _even_pads(self) -> Iterator[tuple[int, int]]:
        """The padding that lets every window fit, split evenly, with an odd element at the end."""
        axes = zip(self.sizes, self.window, self.counts, self.sliding.strides, self.sliding.dilations, strict=True)
        for size, taps, count, stride, dilation in axes:
            lacking = max((count - 1) * stride + (taps - 1) * dilation + 1 - size, 0)
            yield lacking // 2, lacking - lacking // 2

    def band(self, start: int, stop: int) -> tuple[Windows, slice]:
        """The windows from `start` to `stop` along the first axis, and the part of that axis which they cover."""
        strides, dilations, _ = self.sliding
        (before, _), *others = self.pads[1:-1]
        top = start * strides[0] - before
        bottom = (stop - 1) * strides[0] + (self.window[0] - 1) * dilations[0] + 1 - before
        first = min(max(top, 0), self.sizes[0])
        last = max(min(bottom, self.sizes[0]), first)
        above = min(max(first - top, 0), bottom - top)
        pads = (above, bottom - top - above - (last - first))
        sliding = Sliding(strides, dilations, (pads, *others))
        return windows(sliding, (last - first, *self.sizes[1:]), self.window), slice(first, last)

    def over(self, x: Array, border: Result = 0) -> Array:
        """A view with the axes [batch, *counts, *window, channels], of a padded copy if need be."""
        return self._view(padded(x, self.pads, border) if self.is_padded else x)

    def _view(self, x: Array) -> Array:
        batch, *spatial, channel = x.strides
        between = [step * stride for step, stride in zip(spatial, self.sliding.strides, strict=True)]
        within = [step * dilation for step, dilation in zip(spatial, self.sliding.dilations, strict=True)]
        return strided(x, (len(x), *self.counts, *self.window, x.shape[-1]), (batch, *between, *within, channel))

    def taps(self, view: Array) -> Iterator[Array]:
        """For each place in the window, that element of every window."""
        return (view[(..., *place, slice(None))] for place in np.ndindex(self.window))

    def real_taps(self) -> Iterator[Array]:
        """For each place in the window, the windows in which it is no padding."""
        return self.taps(self.over(np.ones((1, *self.sizes, 1), bool)))

    def spread(self, like: Array, channels: int, parts: Iterator[Array]) -> Array:
        """The transpose of `taps`: adds each part to the elements that its tap reads."""
        sizes = [size + sum(pair) for size, pair in zip(self.sizes, self.pads[1:], strict=False)]
        total = np.zeros((len(like), *sizes, channels), like.dtype)
        for tap, part in zip(self.taps(self._view(total)), parts, strict=True):
            tap += part
        inside = [slice(before, before + size) for size, (before, _) in zip(self.sizes, self.pads[1:], strict=False)]
        return total[(slice(None), *inside)]


windows = lru_cache(maxsize=1024)(Windows)
"""`Windows`, made once for each geometry."""
