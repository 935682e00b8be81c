"""The checks of operands that many ops need."""

from __future__ import annotations

from typing import Any

from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Size
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import (
    non_negative,
    same,
    unknown,
)


def checked(op: Op, *values: Value) -> Inferred:
    """Runs the op's shape rule on actual values, so that a kernel refuses what its rule refuses."""
    return op.infer(*map(Fact.of, values))


def sizes_or_unknown(fact: Fact, count: int, what: str) -> Dims:
    """The elements of an input that must have this many."""
    sizes = fact.sizes
    if sizes is not None and len(sizes) != count:
        raise ShapeError(f"{what} must have {count} elements, but has {len(sizes)}")
    return (UNKNOWN,) * count if sizes is None else sizes


def length(vector: Fact) -> Size:
    """The size of an input that must be a vector."""
    return vector.with_rank(1)[0]


class SameShape(Op):
    """An op whose result has the shape of its first input."""

    def infer(self, *inputs: Any, **_: Any) -> Inferred:
        return inputs[0].dims


def padding_pairs(paddings: Fact, rank: int | None) -> list[tuple[Size, Size]] | None:
    """The sizes before and after each axis, from a matrix with two columns."""
    rows, columns = paddings.with_rank(2)
    same(columns, 2, "paddings' column count and 2")
    rows = same(rows, UNKNOWN if rank is None else rank, "paddings' row count and the number of axes to pad")
    if not isinstance(rows, int) or unknown(rows) is None:
        return None
    sizes = [non_negative(size, "a padding") for size in sizes_or_unknown(paddings, 2 * rows, "paddings")]
    return list(zip(sizes[::2], sizes[1::2], strict=True))
