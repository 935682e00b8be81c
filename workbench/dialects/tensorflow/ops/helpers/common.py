"""What the kernels of several families share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.graph.dim import at_least
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Dims, Fact


def checked(op: Op, *values: Value) -> Inferred:
    """Runs the op's shape rule on actual values, so that a kernel refuses what its rule refuses."""
    return op.infer(*map(Fact.of, values))


def is_half(dtype: DType | None) -> bool:
    """Whether this is a float type in which numpy computes slowly, inexactly or not at all."""
    return dtype is not None and dtype.is_float and dtype.base.name not in ("float32", "float64")


def widened(x: Array) -> Array:
    """The array as float32 if it is a narrower float."""
    narrow = x.dtype.itemsize <= 2 and x.dtype.kind in "fV"
    return x.astype(np.float32) if narrow else x


def narrowed(result: Value, like: Array) -> Array:
    """The result in the dtype of an input."""
    return np.asarray(result).astype(like.dtype, copy=False)


def zeros(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """Zeros, or empty strings."""
    return np.full(shape, b"", object) if dtype.kind == "O" else np.zeros(shape, dtype)


def finite_range(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The lowest and the highest finite value."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    highest = np.nextafter(dtype.type(np.inf), dtype.type(0))
    return -highest, highest


def scalar(x: Array, what: str) -> Any:
    """The value of an input that must have rank 0."""
    if x.ndim:
        raise ValueError(f"{what} must be a scalar, but has the shape {list(x.shape)}")
    return x.item()


def with_numeric_gaps(elements: Array | None) -> Array | None:
    """Symbolic elements with 0 where a kernel, taking an object array for strings, left an empty one."""
    return each_element(lambda element: 0 if element == b"" else element, elements)


def check_indices(indices: Array, limit: int, what: str = "index") -> None:
    """Refuses an index outside [0, limit), which numpy might wrap around."""
    if indices.size and (indices.min() < 0 or indices.max() >= limit):
        flat = np.ravel(indices)
        raise IndexError(f"{what} {flat[(flat < 0) | (flat >= limit)][0]} is not in [0, {limit})")


def each_element(function: Callable[..., Any], *arrays: Array | None) -> Array | None:
    """An object array of a Python function's results on broadcast elements; None if an array is None."""
    if any(array is None for array in arrays):
        return None
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def sizes_or_unknown(fact: Fact, count: int, what: str) -> Dims:
    """The elements of an input that must have this many."""
    sizes = fact.sizes
    if sizes is not None and len(sizes) != count:
        raise ShapeError(f"{what} must have {count} elements, but has {len(sizes)}")
    return (UNKNOWN,) * count if sizes is None else sizes


def is_a_size(element: Size, signed: bool) -> bool:
    """Whether an element of a tensor is never negative, given that tensor's `Fact.signed`."""
    return bool(at_least(element, 0)) or not (signed or element is UNKNOWN or isinstance(element, int))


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
