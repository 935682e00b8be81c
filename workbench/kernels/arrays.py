"""Small helpers for arrays of any dtype: working precision, limits, blanks and rounding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.graph import Array, DType
from workbench.kernels.types import Result


def is_half(dtype: DType | None) -> bool:
    """Whether this is a float type in which numpy computes slowly, inexactly or not at all."""
    return dtype is not None and dtype.is_float and dtype.base.name not in ("float32", "float64")


def widened(x: Array) -> Array:
    """The array as float32 if it is a narrower float."""
    narrow = x.dtype.itemsize <= 2 and x.dtype.kind in "fV"
    return x.astype(np.float32) if narrow else x


def narrowed(result: Result, like: Array) -> Array:
    """The result in the dtype of an input."""
    return np.asarray(result).astype(like.dtype, copy=False)


def zeros(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """Zeros, or empty strings."""
    return np.full(shape, b"", object) if dtype.kind == "O" else np.zeros(shape, dtype)


def lowest(dtype: np.dtype[Any]) -> Any:
    """The lowest finite value."""
    return np.iinfo(dtype).min if dtype.kind in "iu" else -highest(dtype)


def highest(dtype: np.dtype[Any]) -> Any:
    """The highest finite value."""
    return np.iinfo(dtype).max if dtype.kind in "iu" else np.nextafter(dtype.type(np.inf), dtype.type(0))


def round_half_away(x: Array) -> Array:
    """The nearest whole numbers, with halves going away from zero."""
    return np.asarray(np.trunc(np.float64(0.5) * np.sign(x) + x), x.dtype)


def along_axis(vector: Array, axis: int, rank: int) -> Array:
    """A vector reshaped so that it broadcasts along one axis, counted from the front, of an array of this rank."""
    return vector.reshape((vector.size,) + (1,) * (rank - 1 - axis))
