"""Elementwise arithmetic that numpy lacks or defines otherwise, and wrappers that make such functions fast."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from workbench.graph import Array
from workbench.kernels.types import ArrayFunction, Result

_LONG_ROW = 128
_WORTH_TILING = 1 << 13
_BLOCK = 1 << 16


def along_rows(ufunc: ArrayFunction) -> ArrayFunction:
    """The ufunc, made fast for a second operand with one value for each channel: numpy pays for every row."""

    def kernel(x: Array, y: Array, out: Array | None = None) -> Result:
        channels = y.size
        if x.size < _WORTH_TILING or channels >= _LONG_ROW or not x.shape[-1:] == y.shape[-1:] == (channels,):
            return ufunc(x, y, out=out)
        if not x.flags.c_contiguous or not (out is None or out is x):
            return ufunc(x, y, out=out)
        row = y.reshape(1, channels).repeat(x.shape[-2], 0).reshape(-1)
        rows = x.reshape(-1, row.size)
        if out is None:
            return ufunc(rows, row).reshape(x.shape)
        ufunc(rows, row, out=rows)
        return out

    return kernel


def in_blocks(function: Callable[[Array, Array], None], block: int = _BLOCK) -> Callable[..., Result]:
    """A kernel that applies a function of many steps to pieces that stay in the cache."""

    def kernel(x: Array, out: Array | None = None) -> Result:
        if x.ndim and x.size <= block:
            result = np.empty(x.shape, x.dtype) if out is None else out
            function(x, result)
            return result
        result = out if out is not None and out.flags.c_contiguous else np.empty(x.shape, x.dtype)
        source, target = x.reshape(-1), result.reshape(-1)
        for start in range(0, x.size, block):
            function(source[start : start + block], target[start : start + block])
        if out is not None and out is not result:
            out[...] = result
        return result if out is None else out

    return kernel


def _check_divisor(x: Array, y: Array) -> None:
    if y.dtype.kind in "iu" and x.size and not y.all():
        raise ValueError("integer division by zero")


def truncated_quotient(x: Array, y: Array) -> Result:
    """The quotient, rounded towards zero."""
    _check_divisor(x, y)
    return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else np.trunc(x / y)


def floored_quotient(x: Array, y: Array) -> Result:
    """The quotient, rounded down."""
    _check_divisor(x, y)
    return x // y if x.dtype.kind in "iu" else np.floor(x / y)


def truncated_remainder(x: Array, y: Array) -> Result:
    """The remainder with the sign of `x`."""
    _check_divisor(x, y)
    return np.fmod(x, y)


def floored_remainder(x: Array, y: Array) -> Result:
    """The remainder with the sign of `y`."""
    _check_divisor(x, y)
    return np.mod(x, y)


def power(x: Array, y: Array) -> Result:
    return np.square(x) if y.ndim == 0 and y == 2 else np.power(x, y)


def squared_difference(x: Array, y: Array, out: Array | None = None) -> Result:
    gap = np.subtract(x, y, out=out)
    return np.multiply(gap, gap.conj() if gap.dtype.kind == "c" else gap, out=out)


def rsqrt(x: Array, out: Array | None = None) -> Result:
    return np.divide(1, np.sqrt(x, out=out), out=out)
