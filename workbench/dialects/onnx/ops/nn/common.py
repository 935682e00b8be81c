"""What the layers share: checks of attributes and operands, and the geometry of sliding windows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.errors import ShapeError
from workbench.families import windows
from workbench.graph import Array, Size
from workbench.kernels.windows.geometry import Ints, Sliding, Windows
from workbench.ops.fact import Fact
from workbench.ops.rules import same_dims

Pairs = tuple[tuple[int, int], ...]


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ValueError(f"its {name} must be one of {', '.join(map(repr, choices))}, but is {value!r}")


def check_least(name: str, values: float | Sequence[int], least: int) -> None:
    if np.any(np.less(values, least)):
        raise ValueError(f"its {name} must be at least {least}, not {np.asarray(values).tolist()}")


def check_shape(what: str, operand: Fact | None, *dims: Size) -> None:
    """Holds an operand to a shape, unless it is left out."""
    if operand is not None:
        same_dims(operand.dims, dims, what=f"given and expected shapes of {what}")


def single_number(name: str, parameter: Array) -> Array:
    """A scale or the like that must serve a whole tensor, with rank 0."""
    if parameter.size != 1:
        raise ValueError(f"its {name} must be one number, but has the shape {list(parameter.shape)}")
    return parameter.reshape(())


class Windowed(OnnxOp, windows.Windowed):
    """Reads how a window slides from the attributes that convolutions and pools have in common."""

    channels_first = True
    slack: ClassVar[int] = 0
    """How much of a negative padding is not shared out between the two ends. This follows ONNX Runtime."""

    auto_pad: str = "NOTSET"
    dilations: Ints = ()
    kernel_shape: Ints = ()
    pads: Ints = ()
    strides: Ints = ()

    def setup(self) -> None:
        check_choice("auto_pad", self.auto_pad or "NOTSET", ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"))
        check_least("dilations", self.dilations, 1)
        check_least("kernel_shape", self.kernel_shape, 1)
        check_least("strides", self.strides, 1)
        check_least("pads", self.pads, 0)
        self.pads_evenly = self.auto_pad.startswith("SAME")

    def per_axis(self, name: str, values: Ints, count: int, default: int) -> Ints:
        """An attribute that must have so many items, if it is given."""
        if values and len(values) != count:
            raise ShapeError(f"its {name} must have {count} items, but is {list(values)}")
        return values or (default,) * count

    def sliding(self, rank: int) -> Sliding:
        """How the windows move over this many spatial axes."""
        strides = self.per_axis("strides", self.strides, rank, 1)
        dilations = self.per_axis("dilations", self.dilations, rank, 1)
        if self.pads_evenly:
            return Sliding(strides, dilations, None)
        pads = self.per_axis("pads", () if self.auto_pad == "VALID" else self.pads, 2 * rank, 0)
        return Sliding(strides, dilations, tuple(zip(pads[:rank], pads[rank:], strict=True)))

    def windows_over(self, sizes: Ints, window: Ints) -> Windows:
        geometry = super().windows_over(sizes, window)
        if self.auto_pad != "SAME_LOWER":
            return geometry
        swapped = tuple((after, before) for before, after in geometry.pads[1:-1])
        return Windows(geometry.sliding._replace(pads=swapped), sizes, window)

    def from_first_window(self, x: Array, window: Ints) -> Array:
        """The input from where its first window starts. With long strides, even padding is negative and skips some."""
        if not self.pads_evenly:
            return x
        strides, dilations, _ = self.sliding(len(window))
        parts = []
        for size, taps, stride, dilation in zip(x.shape[2:], window, strides, dilations, strict=True):
            spare = (size - 1) % stride - (taps - 1) * dilation - self.slack
            skipped = spare // 2 if self.auto_pad == "SAME_UPPER" else (spare - 1) // 2
            parts.append(slice(max(skipped, 0), None))
        return x[:, :, *parts]

    def explicit_pads(self, rank: int) -> Pairs:
        """The padding that the attributes state, which is none where it is left to `auto_pad`."""
        return self.sliding(rank).pads or ((0, 0),) * rank


def spatial_rank(*operands: Fact) -> int | None:
    """The number of spatial axes, from the first of these arrays whose rank is known."""
    for operand in operands:
        dims = operand.with_min_rank(3)
        if dims is not None:
            return len(dims) - 2
    return None
