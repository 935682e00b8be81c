"""The base class of convolution and pooling, which reads layouts, strides and padding from the attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from workbench.dialects.tensorflow.ops.helpers.common import one_of
from workbench.families.windows import Windowed
from workbench.kernels.windows.geometry import Ints, Sliding


class Spatial(Windowed):
    """An op on images or volumes, in either layout."""

    rank: ClassVar[int] = 4
    """Of the images, with batch and channels."""
    padding: str

    def setup(self) -> None:
        layout = self.attrs.get("data_format", "NHWC")
        if "data_format" in self.attrs:
            one_of(layout, ("NDHWC", "NCDHW") if self.rank == 5 else ("NHWC", "NCHW"), "layout")
        one_of(self.padding, ("SAME", "VALID", "EXPLICIT"), "padding")
        self.channels_first = layout.startswith("NC")
        self._sliding = self._read_sliding()

    def sliding(self, rank: int) -> Sliding:
        return self._sliding

    def _read_sliding(self) -> Sliding:
        strides = self.attrs.get("strides", (1,) * self.rank)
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
