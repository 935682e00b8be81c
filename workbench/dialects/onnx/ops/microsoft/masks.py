"""The masks and biases of attention's scores, which have the axes [batch, heads, queries, keys]."""

from __future__ import annotations

import numpy as np

from workbench.dialects.onnx.ops.microsoft.common import check_repeats
from workbench.dialects.onnx.ops.nn.common import check_shape
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import equal
from workbench.ops.fact import Fact
from workbench.ops.rules import same


def check_mask(mask: Fact | None, batch: Size, queries: Size, keys: Size) -> None:
    """Holds a mask to one of the forms that `hidden_by_mask` reads."""
    if mask is None or mask.dims is None:
        return
    if mask.rank == 1:
        if all(equal(mask.dims[0], length) is False for length in (batch, 2 * batch, 3 * batch + 2)):
            raise ShapeError(f"its mask {mask} must have 1 or 2 items for each of {batch} rows, or 3 and 2 more")
    elif mask.rank == 2:
        check_repeats("mask", mask, (batch, keys))
        if equal(mask.dims[1], 1) is False:
            same(mask.dims[0], batch, "mask's and input's batches")
    elif mask.rank == 3:
        check_shape("the mask", mask, batch, queries, keys)
    else:
        raise ShapeError(f"there is no support for a mask of rank {mask.rank}")


def hidden_by_mask(mask: Array, batch: int, keys: int) -> Array:
    """Which scores a mask hides, with axes that broadcast to theirs.

    A mask has a 0 for each hidden key, for all queries or for each. One that is a single column hides nothing. A vector
    has the end of each row's keys, and if it has two items for each row, then the start of each.
    """
    if mask.ndim == 3:
        return mask[:, None] <= 0
    if mask.ndim == 2:
        return mask[:, None, None] <= 0 if mask.shape == (batch, keys) else np.zeros((), bool)
    columns = np.arange(keys)
    hidden = columns >= mask[:batch, None, None, None]
    return hidden | (columns < mask[batch:, None, None, None]) if len(mask) == 2 * batch else hidden


def check_attention_bias(bias: Fact | None, batch: Size, heads: Size, queries: Size, keys: Size) -> None:
    """One bias may serve the whole batch, or all heads."""
    if bias is not None:
        check_shape("attention_bias", bias, UNKNOWN, UNKNOWN, queries, keys)
        check_repeats("attention_bias", bias, (batch, heads))
