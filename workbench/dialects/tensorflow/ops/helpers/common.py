"""The checks of inputs and attributes, and the work on symbolic elements, that most groups of ops need."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.elements import each_element
from workbench.ops.fact import Dims, Fact


def checked(op: Op, *values: Value) -> Inferred:
    """Runs the op's shape rule on actual values, so that a kernel refuses what its rule refuses."""
    return op.infer(*map(Fact.of, values))


def scalar(x: Array, what: str) -> Any:
    """The value of an input that must have rank 0."""
    if x.ndim:
        raise ValueError(f"{what} must be a scalar, but has the shape {list(x.shape)}")
    return x.item()


def with_numeric_gaps(elements: Array | None) -> Array | None:
    """Symbolic elements with 0 where a kernel, taking an object array for strings, left an empty one."""
    return each_element(lambda element: 0 if element == b"" else element, elements)


def sizes_or_unknown(fact: Fact, count: int, what: str) -> Dims:
    """The elements of an input that must have this many."""
    sizes = fact.sizes
    if sizes is not None and len(sizes) != count:
        raise ShapeError(f"{what} must have {count} elements, but has {len(sizes)}")
    return (UNKNOWN,) * count if sizes is None else sizes


def length(vector: Fact) -> Size:
    """The size of an input that must be a vector."""
    return vector.with_rank(1)[0]


def one_of(value: str, allowed: Sequence[str], what: str) -> None:
    """Refuses an attribute that has none of the allowed values."""
    if value not in allowed:
        raise ValueError(f"its {what} is {value!r}, but must be one of {', '.join(allowed)}")


class SameShape(Op):
    """An op whose result has the shape of its first input."""

    def infer(self, *inputs: Any, **_: Any) -> Inferred:
        return inputs[0].dims
