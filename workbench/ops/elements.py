"""Work on the symbolic elements of small tensors: object arrays of `int`, `Dim` and `UNKNOWN`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.graph import UNKNOWN, Array, Size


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
