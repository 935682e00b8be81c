"""What convolutions and pools share: windows that slide over the spatial axes of images in either layout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import TypeVar, cast

import numpy as np

from workbench.graph import Array, Size
from workbench.kernels.windows.geometry import Ints, Sliding, Windows, windows
from workbench.ops.base import Category
from workbench.ops.fact import Dims
from workbench.ops.operands import OperandOp

T = TypeVar("T")


class Windowed(OperandOp):
    """An op that slides a window over an array [batch, *spatial, channels]. A format says how, in `sliding`."""

    category = Category.LAYER
    allocates = True
    in_float32 = True
    channels_first = False
    """Whether the array is [batch, channels, *spatial] instead."""

    def sliding(self, rank: int) -> Sliding:
        """How the windows move over this many spatial axes."""
        raise NotImplementedError

    def counts(self, sizes: Sequence[Size], window: Sequence[Size]) -> Dims:
        """The number of windows along each spatial axis."""
        return self.sliding(len(sizes)).counts(sizes, window)

    def windows_over(self, sizes: Ints, window: Ints) -> Windows:
        """The windows over spatial axes of these sizes."""
        return windows(self.sliding(len(sizes)), sizes, window)

    @cached_property
    def geometry(self) -> Callable[[Ints, Ints], Windows]:
        """`windows_over`, worked out once for each size."""
        return lru_cache(maxsize=64)(self.windows_over)

    def from_first_window(self, x: Array, window: Ints) -> Array:
        """The operand, without any elements that lie before its first window."""
        return x

    def last(self, values: Sequence[T]) -> tuple[T, ...]:
        """One value for each axis, with that for the channels moved last."""
        return (values[0], *values[2:], values[1]) if self.channels_first else tuple(values)

    def laid_out(self, values: Sequence[T]) -> tuple[T, ...]:
        """The inverse of `last`."""
        return (values[0], values[-1], *values[1:-1]) if self.channels_first else tuple(values)

    def with_channels_last(self, x: Array) -> Array:
        return np.moveaxis(x, 1, -1) if self.channels_first else x

    def in_own_layout(self, x: Array) -> Array:
        """The inverse of `with_channels_last`."""
        return np.moveaxis(x, -1, 1) if self.channels_first else x


def numbers(sizes: Sequence[Size]) -> Ints:
    """Sizes that were worked out from those of arrays, and so are no formulas."""
    return cast(Ints, tuple(sizes))
