"""Parts of shape rules that several groups of ops need."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.dialects.tensorflow.ops.helpers.common import sizes_or_unknown
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Size
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import axis_of, non_negative, same, unknown


def distinct_axes(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    """The axes counted from the front, each of which may be named once."""
    found = tuple([axis_of(axis, rank) for axis in axes])
    if len(set(found)) != len(found):
        raise ShapeError(f"the axes {list(axes)} name an axis twice")
    return found


def reduced_dims(x: Fact, axes: Fact, keep_dims: bool) -> Dims | None:
    """The shape that a reduction leaves."""
    if not x.dims:
        return x.dims
    listed = axes.ints
    if listed is None:
        if keep_dims:
            return tuple(1 if size == 1 else UNKNOWN for size in x.dims)
        return unknown(len(x.dims) - axes.size)
    gone = {axis_of(axis, len(x.dims)) for axis in listed}
    return tuple(1 if axis in gone else size for axis, size in enumerate(x.dims) if keep_dims or axis not in gone)


def padding_pairs(paddings: Fact, rank: int | None) -> list[tuple[Size, Size]] | None:
    """The sizes before and after each axis, from a matrix with two columns."""
    rows, columns = paddings.with_rank(2)
    same(columns, 2, "paddings' column count and 2")
    rows = same(rows, UNKNOWN if rank is None else rank, "paddings' row count and the number of axes to pad")
    if not isinstance(rows, int) or unknown(rows) is None:
        return None
    sizes = [non_negative(size, "a padding") for size in sizes_or_unknown(paddings, 2 * rows, "paddings")]
    return list(zip(sizes[::2], sizes[1::2], strict=True))


def product_dims(a: Sequence[Size], b: Sequence[Size], flip_a: bool, flip_b: bool) -> Dims:
    """The shape of the product of the last two axes of each, either of which may be transposed first."""
    rows, inner = (a[-1], a[-2]) if flip_a else a[-2:]
    other, columns = (b[-1], b[-2]) if flip_b else b[-2:]
    same(inner, other, "inner sizes")
    return rows, columns


def decided_by(winner: bool, truths: Sequence[Size]) -> Size:
    """The "or" of symbolic truths if `winner` is True, and their "and" if it is False."""
    if winner in truths:
        return winner
    return UNKNOWN if UNKNOWN in truths else not winner
