"""Turns Python values into arrays of a given type."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.graph import Array, DType


def converted_container(value: Any, dtype: DType, text_type: type) -> Any:
    """A value as a list, a dict or None, as its type asks, with `converted` arrays inside."""
    if not dtype.container:
        return converted(value, dtype, text_type)
    inner = dtype.contents[-1]
    if dtype.container == "optional":
        return None if value is None else converted_container(value, inner, text_type)
    if dtype.container == "sequence" and isinstance(value, list | tuple):
        return [converted_container(item, inner, text_type) for item in value]
    if dtype.container == "map" and isinstance(value, Mapping):
        keys = converted(list(value), dtype.contents[0], text_type).tolist()
        return dict(zip(keys, converted(list(value.values()), inner, text_type).tolist(), strict=True))
    raise ValueError(f"a {type(value).__name__}, not a {'dict' if dtype.container == 'map' else 'list'}")


def converted(value: Any, dtype: DType | None, text_type: type = bytes) -> Array:
    """A value as an array of this dtype, if it is of the same kind and fits. Raises ValueError with the reason.

    Whole numbers written in Python also serve as floats; an integer array does not. Strings become `text_type`.
    """
    from_python = not hasattr(value, "dtype")
    try:
        array: Array = np.asarray(value)
        if array.dtype.kind in "SU" and from_python:
            array = np.asarray(value, object)  # numpy's own strings lose trailing zero bytes
    except ValueError:
        raise ValueError("rows of different lengths") from None
    if array.dtype.kind in "OSUT":
        array = _as_strings(array, text_type) if array.size else array.astype(object)
    given = DType.of(array.dtype)
    if dtype is None or array.dtype == dtype.numpy:
        return array
    kind, wanted = _kind(given), _kind(dtype.base)
    widens = from_python and (kind, wanted) in (("integer", "float"), ("integer", "complex"), ("float", "complex"))
    if kind != wanted and not widens and not (from_python and array.size == 0):
        raise ValueError(f"{given}; convert it with .astype({str(dtype.base)!r}) if that is what you mean")
    with np.errstate(all="ignore"):
        result = array.astype(dtype.numpy)
        lost = _lost(array, result, wanted)
    if lost.size:
        raise ValueError(f"{given} with the value {lost[0]}, which does not fit")
    return result


def _lost(array: Array, result: Array, kind: str) -> Array:
    """The elements that a conversion did more to than round them."""
    if kind == "integer":
        return np.extract(result != array, array)
    if kind not in ("float", "complex") or (result.itemsize > 1 and np.isfinite(result).all()):
        return np.empty(0)
    import ml_dtypes

    # The smallest types have no Inf, and give a NaN or their largest number.
    limits = ml_dtypes.finfo(result.dtype)  # type: ignore[no-untyped-call]
    before, after = (each.astype(np.complex128 if kind == "complex" else np.float64) for each in (array, result))
    is_in_range = (np.abs(before) <= float(limits.max)) & np.isfinite(after)
    is_rounded = np.isclose(after, before, rtol=float(limits.eps) / 2, equal_nan=True)
    return np.extract(~(is_in_range | is_rounded), array)


def _kind(dtype: DType) -> str:
    if dtype.is_integer or dtype.name.startswith("q"):
        return "integer"
    return "float" if dtype.is_float else "complex" if dtype.is_complex else dtype.name


def _as_strings(array: Array, text_type: type) -> Array:
    items = array.astype(object).ravel().tolist()
    for item in items:
        if not isinstance(item, str | bytes):
            raise ValueError(f"{type(item).__name__} objects")
    try:
        strings = [item if isinstance(item, text_type) else text_type(item, "utf-8") for item in items]
    except UnicodeError:
        raise ValueError("text that is not in UTF-8") from None
    return np.array(strings, object).reshape(array.shape)
