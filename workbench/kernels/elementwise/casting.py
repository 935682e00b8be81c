"""Conversion between any two element types, the narrow floats and integers and text among them."""

from __future__ import annotations

import numpy as np

from workbench.graph import Array, DType
from workbench.kernels.arrays import round_half_away

_LARGEST_EXPONENT = 127  # of float8_e8m0fnu, which has no sign and no mantissa
_WORDS = {"nan": "NaN", "inf": "INF", "-inf": "-INF"}


def cast(x: Array, dtype: DType, *, saturate: bool = True, rounding: str = "up") -> Array:
    """A new array of another type. Floats go to integers by truncation, and integers that do not fit wrap around.

    Only to an integer that is narrower than a byte is a float rounded: to the nearest, and a half away from zero.
    With `saturate`, a value beyond the range of an 8-bit float becomes its largest. `rounding` is "up", "down" or
    "nearest", for the type that holds only powers of two.
    """
    x, source = np.asarray(x), DType.of(x.dtype)
    if source is dtype:
        return x.copy()
    if source == "string":
        return cast(_parsed(x, dtype), dtype, saturate=saturate, rounding=rounding)
    if x.dtype.kind not in "biufc" or source.name.startswith("float8"):  # numpy itself does not know the type
        x = x.astype(np.float32 if source.is_float else np.int32)
    if dtype == "string":
        return _printed(x)
    if dtype == "float8_e8m0fnu":
        return _as_power_of_two(x, dtype, saturate, rounding)
    if saturate and dtype.name.startswith("float8"):
        import ml_dtypes

        largest = float(ml_dtypes.finfo(dtype.numpy).max)  # type: ignore[no-untyped-call]
        x = np.asarray(np.clip(x, -largest, largest))
    if dtype.is_integer and dtype.numpy.kind not in "iu" and x.dtype.kind == "f":
        x = round_half_away(x)
    if dtype.numpy.kind in "iu" and x.dtype.kind == "f" and dtype.numpy.itemsize < 4:
        x = x.astype(np.int32)
    return x.astype(dtype.numpy)


def _parsed(texts: Array, dtype: DType) -> Array:
    def number(text: str) -> float | int:
        return int(text) if dtype.is_integer and text.strip().lstrip("+-").isdigit() else float(text)

    wide = "float64" if not dtype.is_integer else "uint64" if dtype == "uint64" else "int64"
    return np.array([number(text) for text in texts.flat], wide).reshape(texts.shape)


def _printed(x: Array) -> Array:
    if x.dtype.kind == "f":
        texts = [_WORDS.get(text, text) for text in (f"{number:.8g}" for number in x.ravel().tolist())]
    else:
        texts = [str(int(number)) for number in x.ravel().tolist()]
    return np.array(texts, object).reshape(x.shape)


def _as_power_of_two(x: Array, dtype: DType, saturate: bool, rounding: str) -> Array:
    magnitude = np.abs(x.astype(np.float64))
    fraction, exponent = np.frexp(magnitude)  # the fraction is at least 0.5, and below 1
    goes_up = {"up": fraction > 0.5, "down": False, "nearest": fraction >= 0.75}[rounding]
    exponent = np.where(magnitude == 0, -np.inf, np.where(np.isinf(magnitude), np.inf, exponent - 1 + goes_up))
    is_lost = np.isnan(magnitude)
    if not saturate:
        is_lost = is_lost | (np.abs(exponent) > _LARGEST_EXPONENT)
    biased = np.clip(exponent, -_LARGEST_EXPONENT, _LARGEST_EXPONENT) + _LARGEST_EXPONENT
    return np.where(is_lost, 255, biased).astype(np.uint8).view(dtype.numpy)
