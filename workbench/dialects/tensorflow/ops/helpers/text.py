"""Work on strings that several groups of ops need."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.graph import Array, DType


def encoded(text: str) -> bytes:
    """A string attribute as the bytes that the file had."""
    return text.encode("utf-8", "surrogateescape")


def mapped(function: Callable[..., Any], *arrays: Array, dtype: Any = object) -> Array:
    """A Python function's results on the broadcast elements."""
    return np.array(np.frompyfunc(function, len(arrays), 1)(*arrays), dtype)


def parsed_number(text: bytes, dtype: DType) -> float:
    """The number that a string spells, with white space allowed around it."""
    try:
        if b"_" in text:  # only Python allows it
            raise ValueError
        if not dtype.is_float:
            if dtype.numpy.kind == "u" and b"-" in text:
                raise ValueError
            return int(np.array(int(text), dtype.numpy))
        return float.fromhex(text.decode()) if b"x" in text.lower() else float(text)
    except (ValueError, OverflowError):
        raise ValueError(f"the string {text[:80]!r} is no {dtype}") from None
