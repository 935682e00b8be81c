"""The geometry that convolution and pooling share: windows that slide over the spatial axes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided

from workbench.dialects.tensorflow.ops.arrays.layout import padded
from workbench.dialects.tensorflow.ops.helpers.common import one_of
from workbench.errors import ShapeError
from workbench.graph import Array, Size
from workbench.graph.dim import at_least, ceil_divide
from workbench.ops.base import Op, Value
from workbench.ops.fact import Dims

T = TypeVar("T")
Ints = tuple[int, ...]


class Sliding(NamedTuple):
    """How windows move, with one entry for each spatial axis. `pads` is None for SAME padding."""

    strides: Ints
    dilations: Ints
    pads: tuple[tuple[int, int], ...] | None

    def counts(self, sizes: Sequence[Size], window: Sequence[Size]) -> Dims:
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
        self.counts: Ints = sliding.counts(sizes, window)  # type: ignore[assignment]
        lacking = [
            max((count - 1) * stride + (k - 1) * dilation + 1 - size, 0)
            for size, k, count, stride, dilation in zip(sizes, window, self.counts, *sliding[:2], strict=True)
        ]
        self.pads = ((0, 0), *(sliding.pads or [(n // 2, n - n // 2) for n in lacking]), (0, 0))
        self.is_padded = any(map(any, self.pads))

    def over(self, x: Array, border: Value = 0) -> Array:
        """A view with the axes [batch, *counts, *window, channels], of a padded copy if need be."""
        return self._view(padded(x, self.pads, border) if self.is_padded else x)

    def _view(self, x: Array) -> Array:
        batch, *spatial, channel = x.strides
        steps = [step * by for factors in self.sliding[:2] for step, by in zip(spatial, factors, strict=True)]
        return as_strided(x, (len(x), *self.counts, *self.window, x.shape[-1]), (batch, *steps, channel))

    def taps(self, view: Array) -> Iterator[Array]:
        """For each place in the window, that element of every window."""
        return (view[(..., *place, slice(None))] for place in np.ndindex(self.window))

    def spread(self, like: Array, channels: int, parts: Iterator[Array]) -> Array:
        """The transpose of `taps`: adds each part to the elements that its tap reads."""
        total = padded(np.zeros((len(like), *self.sizes, channels), like.dtype), self.pads)
        for tap, part in zip(self.taps(self._view(total)), parts, strict=True):
            tap += part
        inside = [slice(before, before + size) for size, (before, _) in zip(self.sizes, self.pads[1:], strict=False)]
        return total[(slice(None), *inside)]


windows = lru_cache(maxsize=1024)(Windows)


class Spatial(Op):
    """An op on images or volumes in either layout. Its rule and kernel work with the channels last."""

    allocates = True
    padding: str

    def setup(self) -> None:
        self.rank = 5 if "3D" in self.node.op else 4
        layout = self.attrs.get("data_format", "NHWC")
        one_of(
            layout, ("NDHWC", "NCDHW") if self.rank == 5 and "data_format" in self.attrs else ("NHWC", "NCHW"), "layout"
        )
        one_of(self.padding, ("SAME", "VALID", "EXPLICIT"), "padding")
        self.channels_first = layout.startswith("NC")
        self.sliding = self.slide(self.attrs.get("strides", (1,) * self.rank))

    def slide(self, strides: Sequence[int]) -> Sliding:
        dilations = self.attrs.get("dilations") or self.attrs.get("rates") or (1,) * self.rank
        flat = self.attrs.get("explicit_paddings", ()) if self.padding == "EXPLICIT" else (0, 0) * self.rank
        if len(flat) != 2 * self.rank or min(flat) < 0:
            raise ValueError(f"its explicit paddings must be {2 * self.rank} sizes, but are {list(flat)}")
        first, *pads, last = self.last(tuple(zip(flat[::2], flat[1::2], strict=True)))
        if any(first + last):
            raise ValueError("it cannot pad the batch or the channels")
        steps = self.spatial(strides, "strides"), self.spatial(dilations, "dilations")
        return Sliding(*steps, None if self.padding == "SAME" else tuple(pads))

    def spatial(self, values: Sequence[int], what: str) -> Ints:
        """The entries of an attribute for the spatial axes; those for batch and channels must be 1."""
        if len(values) != self.rank or min(values) < 1 or self.last(values)[:: self.rank - 1] != (1, 1):
            raise ValueError(
                f"its {what} {list(values)} must be {self.rank} positive numbers, 1 for batch and channels"
            )
        return self.last(values)[1:-1]

    def last(self, values: Sequence[T]) -> tuple[T, ...]:
        """One value for each axis, with that for the channels moved last."""
        return (values[0], *values[2:], values[1]) if self.channels_first else tuple(values)

    def laid_out(self, dims: Sequence[T]) -> tuple[T, ...]:
        """The inverse of `last`."""
        return (dims[0], dims[-1], *dims[1:-1]) if self.channels_first else tuple(dims)

    def enter(self, x: Array) -> Array:
        """An input with its channels last."""
        if x.ndim != self.rank:
            raise ValueError(f"it needs an input of rank {self.rank}, but has the shape {list(x.shape)}")
        return np.moveaxis(x, 1, -1) if self.channels_first else x

    def leave(self, y: Array, like: Array) -> Array:
        """A result in the op's layout and an input's dtype."""
        return (np.moveaxis(y, -1, 1) if self.channels_first else y).astype(like.dtype, copy=False)
