"""Parts of shape rules that several groups of ops need."""

from __future__ import annotations

from workbench.dialects.tensorflow.ops.helpers.common import sizes_or_unknown
from workbench.graph import UNKNOWN, Size
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import axis_of, non_negative, same, unknown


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
