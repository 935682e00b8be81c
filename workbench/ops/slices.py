"""The length of a slice whose bounds may be formulas."""

from __future__ import annotations

from workbench.graph import UNKNOWN, Size
from workbench.graph.dim import at_least, ceil_divide, maximum, minimum
from workbench.ops.elements import is_a_size
from workbench.ops.fact import Fact


def _position(index: Size, size: Size, signed: bool) -> tuple[Size, bool | None]:
    """An index counted from the front, and whether it was given so; None if that depends on the run."""
    from_front = is_a_size(index, signed) or at_least(index, 0)
    if from_front is None and at_least(index + 1, size):  # it is negative only where the axis is empty
        return maximum(index, 0), True
    if from_front is None:
        return index + size * minimum(maximum(-index, 0), 1), None
    return (index if from_front else index + size), from_front


def slice_length(part: slice, size: Size, begin: Fact, end: Fact) -> Size:
    """The number of elements that a slice, whose bounds may be formulas, takes from an axis."""
    step = part.step
    if size == 0 or not isinstance(step, int):
        return size * UNKNOWN
    low, high = (part.start, part.stop) if step > 0 else (part.stop, part.start)
    low_signed, high_signed = (begin.signed, end.signed) if step > 0 else (end.signed, begin.signed)
    shift = 1 if step < 0 else 0  # going backwards, the slice covers (stop, start]
    first: Size = 0
    last = size
    if low is not None:
        first, from_front = _position(low, size, low_signed)
        first = first + shift if from_front else maximum(first + shift, 0)
    if high is not None:
        last, from_front = _position(high, size, high_signed)
        last = last + shift if from_front is False else minimum(last + shift, size)
    if high is None and isinstance(low, int) and low < 0:
        return ceil_divide(minimum(size, -low - shift), abs(step))
    return maximum(ceil_divide(last - first, abs(step)), 0)
