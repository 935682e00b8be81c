"""What an op says of its codes: the integers that stand for real numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.graph import Quantization, Size
from workbench.ops.fact import Fact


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


def quantization_from(scale: Fact, zero_point: Fact | None, axis: int | None = None) -> Quantization | None:
    """That of a scale and a zero point which are constants: one of each, or one for each index along an axis."""
    scales = scale.value
    if scales is None or scales.ndim > 1 or not scales.size or (scales.size > 1 and axis is None):
        return None
    zeros = np.zeros(scales.shape, int) if zero_point is None else zero_point.value
    if zeros is None or zeros.size != scales.size:
        return None
    terms = tuple(scales.astype(float).ravel().tolist()), tuple(zeros.astype(int).ravel().tolist())
    return Quantization(*terms, axis if scales.size > 1 else None)


def shared_quantization(tensors: Sequence[Fact]) -> Quantization | None:
    """The one scale and zero point that all of them have, if there is one."""
    found = {each.quantization for each in tensors}
    only = found.pop() if len(found) == 1 else None
    return only if only is not None and only.axis is None else None
