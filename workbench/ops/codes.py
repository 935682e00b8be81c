"""What an op says of its codes: the integers that stand for real numbers."""

from __future__ import annotations

from typing import NamedTuple

from workbench.graph import Size


class PackedCodes(NamedTuple):
    """The codes in an input, each element of which holds several. `total` is without any padding."""

    total: Size
    bits: int


class ScaleInputs(NamedTuple):
    """Which inputs of a node hold the terms of `real = (code - zero point) * scale`, and how those are spread."""

    scale: int
    zero_point: int | None
    """None if the zero point is 0."""
    axis: int | None
    """None if one scale serves the whole tensor. It may count from the end."""
    block_size: int = 0
    """How many neighbours along the axis share a scale; 0 if each slice across the axis has one."""
