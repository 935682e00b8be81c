"""Sums whose rounding error stays small along any axis of any layout.

numpy adds pairwise only along the axis that is innermost in memory. Along every other it adds one element after
another, which in float32 is off by percents after a million elements.
"""

from __future__ import annotations

import math

import numpy as np

from workbench.graph import Array
from workbench.kernels.threads import matmul
from workbench.kernels.types import ArrayFunction, Result

_LONGEST_RUN = 256  # the most elements that numpy may add one after another
_BLOCK = 64
_LONGEST_ROW = 1024  # for BLAS, which keeps several partial sums
_LONGEST_COLUMN = 4096
_LARGE = 4096
_add_up: ArrayFunction = np.add.reduce


def summed(x: Array, axes: tuple[int, ...], keep_dims: bool = False) -> Result:
    """The sum over distinct axes, counted from the front, in the dtype of `x`."""
    if x.size <= _LONGEST_RUN or x.dtype.kind not in "fc" or not axes:
        return _add_up(x, axes, x.dtype, None, keep_dims)
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    count = math.prod([x.shape[axis] for axis in axes])
    if x.size >= _LARGE and x.dtype.kind == "f" and x.flags.c_contiguous:
        sums = _contiguous_sum(x, sorted(axes))
    elif count <= _LONGEST_RUN or x.transpose(*kept, *sorted(axes)).flags.c_contiguous:
        return _add_up(x, axes, x.dtype, None, keep_dims)
    else:
        sums = x
        for axis in sorted(axes, key=lambda axis: -x.shape[axis]):
            sums = np.expand_dims(_in_blocks(sums, axis, _add_up, _LONGEST_RUN, _BLOCK), axis)
    if keep_dims:
        return sums.reshape([1 if axis in axes else size for axis, size in enumerate(x.shape)])
    return sums.reshape([x.shape[axis] for axis in kept])


def _contiguous_sum(x: Array, axes: list[int]) -> Result:
    """Sums each stretch of neighbouring axes at once, by BLAS where that beats numpy's loop over short rows."""
    while axes:
        first = last = axes.pop()
        while axes and axes[-1] == first - 1:
            first = axes.pop()
        before, after = x.shape[:first], x.shape[last + 1 :]
        count, width = math.prod(x.shape[first : last + 1]), math.prod(after)
        if width > 1:
            sums = _in_blocks(x.reshape(-1, count, width), 1, _column_sums, _LONGEST_COLUMN, _LONGEST_ROW)
        elif count > _LONGEST_ROW:
            sums = _add_up(x.reshape(-1, count), 1)
        else:
            sums = matmul(x.reshape(-1, count), np.ones(count, x.dtype))
        x = sums.reshape(before + after)
    return x


def _column_sums(x: Array, axis: int) -> Result:
    """The sum over the last axis but one."""
    return matmul(np.ones(x.shape[axis], x.dtype), x)


def _in_blocks(x: Array, axis: int, add_up: ArrayFunction, longest: int, block: int) -> Result:
    """The sum over one axis. If that is too long, it is the sum of the sums of blocks, which are views."""
    length = x.shape[axis]
    if length <= longest:
        return add_up(x, axis)
    before, whole = (slice(None),) * axis, length - length % block
    blocks = x[(*before, slice(whole))].reshape(*x.shape[:axis], -1, block, *x.shape[axis + 1 :])
    sums = _in_blocks(add_up(blocks, axis + 1), axis, add_up, longest, block)
    if whole < length:
        sums += add_up(x[(*before, slice(whole, None))], axis)
    return sums
