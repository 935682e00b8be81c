"""The checks of inputs and attributes, and the work on symbolic elements, that most groups of ops need."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from workbench.graph import Array
from workbench.ops.elements import each_element


def scalar(x: Array, what: str) -> Any:
    """The value of an input that must have rank 0."""
    if x.ndim:
        raise ValueError(f"{what} must be a scalar, but has the shape {list(x.shape)}")
    return x.item()


def with_numeric_gaps(elements: Array | None) -> Array | None:
    """Symbolic elements with 0 where a kernel, taking an object array for strings, left an empty one."""
    return each_element(lambda element: 0 if element == b"" else element, elements)


def one_of(value: str, allowed: Sequence[str], what: str) -> None:
    """Refuses an attribute that has none of the allowed values."""
    if value not in allowed:
        raise ValueError(f"its {what} is {value!r}, but must be one of {', '.join(allowed)}")
