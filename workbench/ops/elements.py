"""Work on the symbolic elements of small tensors: object arrays of `int`, `Dim` and `UNKNOWN`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import at_least, floor_divide, truncate_divide
from workbench.ops.fact import Fact


def each_element(function: Callable[..., Any], *arrays: Array | None) -> Array | None:
    """An object array of a Python function's results on broadcast elements; None if an array is None."""
    if any(array is None for array in arrays):
        return None
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def decided_by(winner: bool, truths: Sequence[Size]) -> Size:
    """The "or" of symbolic truths if `winner` is True, and their "and" if it is False."""
    if winner in truths:
        return winner
    return UNKNOWN if UNKNOWN in truths else not winner


def is_a_size(element: Size, signed: bool) -> bool:
    """Whether an element of a tensor is never negative, given that tensor's `Fact.signed`."""
    return bool(at_least(element, 0)) or not (signed or element is UNKNOWN or isinstance(element, int))


def size_mod(a: Size, b: Size) -> Size:
    return UNKNOWN if b == 0 else a - floor_divide(a, b) * b


def truncated_quotients(a: Fact, b: Fact) -> Array | None:
    """The elements of `a / b`, rounded towards zero."""

    def quotient(x: Size, y: Size) -> Size:
        are_sizes = is_a_size(x, a.signed) and is_a_size(y, b.signed)
        return floor_divide(x, y) if are_sizes else truncate_divide(x, y)

    return each_element(quotient, a.elements, b.elements)


def truncated_remainders(a: Fact, b: Fact) -> Array | None:
    """What `truncated_quotients` leaves over."""
    return each_element(lambda x, y, quotient: x - quotient * y, a.elements, b.elements, truncated_quotients(a, b))


def size_power(a: Size, b: Size) -> Size:
    return reduce(operator.mul, [a] * b, 1) if isinstance(b, int) and 0 <= b <= 4 else UNKNOWN


def answer(truth: bool | None, wanted: bool = True) -> Size:
    """Whether a truth that may be open is the wanted one."""
    return UNKNOWN if truth is None else truth == wanted


def chosen_size(condition: Size, a: Size, b: Size) -> Size:
    if isinstance(condition, int):
        return a if condition else b
    return a if a == b else UNKNOWN
