"""How far rounding alone moves a graph's outputs. Some graphs magnify it beyond any tolerance."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from workbench.comparison.measuring import error_between
from workbench.errors import ExecutionError, ShapeError
from workbench.ops import Value

_NEAR = 8  # times the graph's own error


def rounding_error(
    run: Callable[[Mapping[str, Any]], Sequence[Value]],
    feeds: Mapping[str, Any],
    outputs: Sequence[Value],
    errors: Mapping[int, float],
) -> float | None:
    """How far the outputs move when the feeds change in their last bit; None unless that accounts for `errors`.

    `errors` has, by an output's position, how far another graph is off.
    """
    if not all(map(math.isfinite, errors.values())):
        return None
    try:
        again = run({name: nudged(value) for name, value in feeds.items()})
    except (ExecutionError, ShapeError):
        return None
    own = {position: error_between(outputs[position], again[position]) for position in errors}
    return max(own.values()) if all(is_accounted_for(errors[position], own[position]) for position in errors) else None


def is_accounted_for(error: float, own_error: float) -> bool:
    """Whether an error is near what a change in the last bit of the inputs causes."""
    return error <= _NEAR * own_error < math.inf


def nudged(value: Any) -> Any:
    """Each float that is no whole number, moved to one of its neighbours."""
    if not isinstance(value, np.ndarray) or value.dtype.kind != "f":
        return value
    towards = np.random.default_rng(0).choice([-np.inf, np.inf], value.shape).astype(value.dtype)
    return np.where(value == np.round(value), value, np.nextafter(value, towards))
