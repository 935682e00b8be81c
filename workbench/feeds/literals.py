"""Feeds that a user types: a number, a list or a text."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

import numpy as np

from workbench.construct.conversion import converted
from workbench.errors import ArgumentError
from workbench.graph import Array
from workbench.ops import Dims, Fact
from workbench.ops.fact import fits

_BOOLEANS = {"true": True, "false": False}


def parse_value(text: str) -> Any:
    """A Python literal, `true` or `false`. Any other text is a string, which only an input of strings will take."""
    literal = text.strip()
    if literal in _BOOLEANS:
        return _BOOLEANS[literal]
    try:
        return ast.literal_eval(literal)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


class FeedText(NamedTuple):
    """A number, a list or a text, as it was typed."""

    text: str

    def array_for(self, name: str, wanted: Fact, giver: str) -> Array:
        """`giver` says where it was typed, for the error."""
        value = _as_strings(self.text) if wanted.dtype == "string" else parse_value(self.text)
        try:
            return _fitted(converted(value, wanted.dtype), wanted.dims)
        except ValueError as error:
            raise ArgumentError(f"The input {name!r} takes {wanted.dtype}, but {giver} gives it {error}.") from None


def _as_strings(text: str) -> Any:
    """A quoted string or a list of such is a literal. Anything else, even `42`, is the text itself."""

    def is_strings(value: Any) -> bool:
        return all(map(is_strings, value)) if isinstance(value, list) else isinstance(value, str | bytes)

    value = parse_value(text)
    return value if is_strings(value) else text


def _fitted(array: Array, dims: Dims | None) -> Array:
    """A single value fills the input's shape. A list gets the one axis that it lacks: the batch, or else the last."""
    if dims is None:
        return array
    if array.ndim == 0:
        return np.broadcast_to(array, [size if isinstance(size, int) else 1 for size in dims])
    return next((each for each in (array, array[None], array[..., None]) if fits(each.shape, dims)), array)
