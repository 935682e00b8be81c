"""Borders. Each axis has a pair of sizes, for before and after."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.graph import Array
from workbench.kernels.threads import copy_into
from workbench.kernels.types import Result


def padded(x: Array, pairs: Sequence[Sequence[int]], value: Result = 0) -> Array:
    """A new array with a constant border. Each element is written about once."""
    result = np.empty([size + before + after for size, (before, after) in zip(x.shape, pairs, strict=True)], x.dtype)
    inside: Result = ()
    for size, (before, after) in zip(x.shape, pairs, strict=True):
        if before:
            result[(*inside, slice(0, before))] = value
        if after:
            result[(*inside, slice(before + size, None))] = value
        inside += (slice(before, before + size),)
    copy_into(result[(*inside, ...)], x)
    return result


def padded_or_cropped(x: Array, pairs: Sequence[Sequence[int]], value: Result = 0) -> Array:
    """`padded`, where a negative size cuts elements off. It may cut into the border on the other side."""
    grown = [(max(before, 0), max(after, 0)) for before, after in pairs]
    result = padded(x, grown, value) if any(map(any, grown)) else x
    kept = [
        slice(max(-before, 0), size + min(after, 0)) for size, (before, after) in zip(result.shape, pairs, strict=True)
    ]
    return np.array(result[tuple(kept)], x.dtype)
