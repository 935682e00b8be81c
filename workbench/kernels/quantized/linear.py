"""Linear quantization."""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from workbench.graph import Array, DType
from workbench.kernels.elementwise.casting import cast
from workbench.kernels.types import ArrayFunction, Result

_ROUNDER = np.array(1.5 * 2**23, np.float32)
"""A sum with it has no bits after the point. Unlike `rint`, adding it and taking it off never gives -0."""
_UINT8 = DType.named("uint8")


@cache
def _limits(dtype: DType) -> tuple[int, int]:
    import ml_dtypes

    limits = ml_dtypes.iinfo(dtype.numpy)  # type: ignore[no-untyped-call]
    return int(limits.min), int(limits.max)


def _shifts(zero: Array | None) -> bool:
    """Whether a zero point may be other than 0."""
    return zero is not None and (zero.size != 1 or bool(zero))


def quantized(steps: Array, zero: Array | None, dtype: DType, *, saturate: bool = True) -> Array:
    """The codes that lie so many steps from the zero point. Integers round to even and saturate; NaN is the lowest.

    It may overwrite the steps.
    """
    if not dtype.is_integer:
        shifted = steps if zero is None else steps + zero.astype(np.float32)
        return cast(np.asarray(shifted), dtype, saturate=saturate)
    low, high = _limits(dtype)
    codes = np.asarray(steps)
    np.rint(codes, codes)
    if _shifts(zero):
        codes += np.asarray(zero, np.float32)
    codes.clip(low, high, out=codes)
    _replace_nans(codes, low)
    return codes.astype(dtype.numpy)


def round_trip(scale: Array, zero: int, dtype: DType) -> ArrayFunction:
    """The function from float32 to the real numbers of its codes, which have at most 16 bits. It takes an `out`."""
    low, high = (np.float32(limit - zero) for limit in _limits(dtype))

    def kernel(x: Array, out: Array | None = None) -> Array:
        steps: Array = np.divide(x, scale, out)
        steps.clip(low, high, out=steps)
        _replace_nans(steps, low)
        steps += _ROUNDER
        steps -= _ROUNDER
        steps *= scale
        return steps

    return kernel


def _replace_nans(x: Array, number: Result) -> None:
    if math.isnan(np.maximum.reduce(x, None, initial=0)):
        x[np.isnan(x)] = number


def centred(codes: Array, zero: Array | None) -> Array:
    """How many steps each code lies from the zero point, as a new array of float32."""
    if zero is not None and codes.dtype == np.int32:
        return np.asarray(codes.astype(np.int64) - zero, np.float32)
    steps = np.array(codes, np.float32)
    if _shifts(zero):
        steps -= np.asarray(zero, np.float32)
    return steps


def dequantized(codes: Array, scale: Array, zero: Array | None) -> Array:
    """The real numbers that codes stand for, as a new array of float32."""
    values = centred(codes, zero)
    values *= scale.astype(np.float32, copy=False)
    return values


def quantized_to_fit(x: Array) -> tuple[Array, Array, Array]:
    """Codes of uint8, with the scale and the zero point by which those just cover `x` and 0."""
    low = x.min(initial=0)
    high = x.max(initial=0)
    scale = np.asarray(1 if low == high else (high - low) / np.float32(255), np.float32)
    zero = quantized(-low / scale, None, _UINT8)
    return quantized(x / scale, zero, _UINT8), scale, zero


class Addend(NamedTuple):
    """Codes with their one scale and zero point."""

    codes: Array
    scale: Array
    zero: Array | None


def sum_in_steps(first: Addend, second: Addend, scale: Array, zero: Array | None) -> Array:
    """The codes of a sum before they are rounded, by two fused multiply-adds: the second addend's, then the first's."""

    def fused(a: Array, factor: Array, addend: Array) -> Array:
        return np.asarray(a * np.float64(factor) + addend, np.float32)

    def number(zero: Array | None) -> Array:
        return np.asarray(0 if zero is None else zero, np.float32)

    first_ratio = first.scale / scale
    second_ratio = second.scale / scale
    offset = number(zero) - fused(number(first.zero), first_ratio, number(second.zero) * second_ratio)
    return fused(first.codes, first_ratio, fused(second.codes, second_ratio, offset))
