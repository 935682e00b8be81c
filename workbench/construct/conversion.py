"""Turns Python values into arrays of a given type."""

from __future__ import annotations

from typing import Any

import numpy as np

from workbench.graph import Array, DType


def converted(value: Any, dtype: DType | None) -> Array:
    """A value as an array of this dtype, if it is of the same kind and fits. Raises ValueError with the reason.

    Whole numbers written in Python also serve as floats; an integer array does not.
    """
    from_python = not hasattr(value, "dtype")
    try:
        array: Array = np.asarray(value)
        if array.dtype.kind in "SU" and from_python:
            array = np.asarray(value, object)  # numpy's own strings lose trailing zero bytes
    except ValueError:
        raise ValueError("rows of different lengths") from None
    if array.dtype.kind in "OSUT":
        array = _as_bytes(array) if array.size else array.astype(object)
    given = DType.of(array.dtype)
    if dtype is None or array.dtype == dtype.numpy:
        return array
    kind, wanted = _kind(given), _kind(dtype.base)
    widens = from_python and (kind, wanted) in (("integer", "float"), ("integer", "complex"), ("float", "complex"))
    if kind != wanted and not widens and not (from_python and array.size == 0):
        raise ValueError(f"{given}; convert it with .astype({str(dtype.base)!r}) if that is what you mean")
    with np.errstate(all="ignore"):
        result = array.astype(dtype.numpy)
    if wanted == "integer" and not np.array_equal(result, array):
        raise ValueError(f"{given} with the value {array[result != array].flat[0]}, which does not fit")
    return result


def _kind(dtype: DType) -> str:
    if dtype.is_integer or dtype.name.startswith("q"):
        return "integer"
    return "float" if dtype.is_float else "complex" if dtype.is_complex else dtype.name


def _as_bytes(array: Array) -> Array:
    items = array.astype(object).ravel().tolist()
    for item in items:
        if not isinstance(item, str | bytes):
            raise ValueError(f"{type(item).__name__} objects")
    return np.array([item.encode() if isinstance(item, str) else item for item in items], object).reshape(array.shape)
