"""Linear quantization, and exact products of quantized matrices."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from workbench.graph import Array, DType
from workbench.kernels.elementwise.casting import cast
from workbench.kernels.products.matrices import stacked_product

_EXACT_IN_FLOAT32 = 2**24
"""Every whole number up to this one is a float32."""
_UINT8 = DType.named("uint8")


@cache
def _limits(dtype: DType) -> tuple[int, int]:
    import ml_dtypes

    limits = ml_dtypes.iinfo(dtype.numpy)  # type: ignore[no-untyped-call]
    return int(limits.min), int(limits.max)


def quantized(steps: Array, zero: Array | None, dtype: DType, *, saturate: bool = True) -> Array:
    """The codes that lie so many steps from the zero point. Integers round to even and saturate; NaN is the lowest."""
    if not dtype.is_integer:
        shifted = steps if zero is None else steps + zero.astype(np.float32)
        return cast(np.asarray(shifted), dtype, saturate=saturate)
    low, high = _limits(dtype)
    codes = np.asarray(np.rint(steps))
    if zero is not None:
        codes += zero.astype(np.float32)
    codes.clip(low, high, out=codes)
    np.copyto(codes, low, where=np.isnan(codes))
    return codes.astype(dtype.numpy)


def centred(codes: Array, zero: Array | None) -> Array:
    """How many steps each code lies from the zero point, as a new array of float32."""
    if zero is not None and codes.dtype == np.int32:
        return np.asarray(codes.astype(np.int64) - zero, np.float32)
    steps = np.array(codes, np.float32)
    if zero is not None:
        steps -= zero.astype(np.float32)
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


def largest_magnitude(x: Array) -> int:
    """Of an array of whole numbers."""
    return int(max(x.max(initial=0), -x.min(initial=0)))


def exact_product(a: Array, b: Array, largest_term: int) -> Array:
    """`a @ b` as int32, for float32 arrays of whole numbers, no two of which have a product beyond `largest_term`.

    numpy multiplies integers without BLAS. So this sums floats, in runs too short for a sum to be rounded.
    """
    run = _EXACT_IN_FLOAT32 // max(largest_term, 1)

    def part(start: int) -> Array:
        inner = slice(start, start + run)
        rows = b[inner] if b.ndim == 1 else b[..., inner, :]
        return np.asarray(stacked_product(a[..., inner], rows), np.int32)

    result = part(0)
    for start in range(run, a.shape[-1], run):
        result += part(start)
    return result
