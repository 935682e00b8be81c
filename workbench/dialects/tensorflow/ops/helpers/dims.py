"""The matrix in which TensorFlow's ops take paddings."""

from __future__ import annotations

from workbench.dialects.tensorflow.ops.helpers.common import sizes_or_unknown
from workbench.graph import UNKNOWN, Size
from workbench.ops.fact import Fact
from workbench.ops.rules import non_negative, same, unknown


def padding_pairs(paddings: Fact, rank: int | None) -> list[tuple[Size, Size]] | None:
    """The sizes before and after each axis, from a matrix with two columns."""
    rows, columns = paddings.with_rank(2)
    same(columns, 2, "paddings' column count and 2")
    rows = same(rows, UNKNOWN if rank is None else rank, "paddings' row count and the number of axes to pad")
    if not isinstance(rows, int) or unknown(rows) is None:
        return None
    sizes = [non_negative(size, "a padding") for size in sizes_or_unknown(paddings, 2 * rows, "paddings")]
    return list(zip(sizes[::2], sizes[1::2], strict=True))
