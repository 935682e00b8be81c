"""The base class of convolution and pooling, which reads layouts, strides and padding from the attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, TypeVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import one_of
from workbench.graph import Array
from workbench.kernels.windows import Ints, Sliding
from workbench.ops.base import Op

T = TypeVar("T")


class Spatial(Op):
    """An op on images or volumes in either layout. Its rule and kernel work with the channels last."""

    allocates = True
    rank: ClassVar[int] = 4
    """Of the images, with batch and channels."""
    padding: str

    def setup(self) -> None:
        layout = self.attrs.get("data_format", "NHWC")
        if "data_format" in self.attrs:
            one_of(layout, ("NDHWC", "NCDHW") if self.rank == 5 else ("NHWC", "NCHW"), "layout")
        one_of(self.padding, ("SAME", "VALID", "EXPLICIT"), "padding")
        self.channels_first = layout.startswith("NC")
        self.sliding = self.slide(self.attrs.get("strides", (1,) * self.rank))

    def slide(self, strides: Sequence[int]) -> Sliding:
        """How windows move with these strides, and with the dilations and the padding of the attributes."""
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
