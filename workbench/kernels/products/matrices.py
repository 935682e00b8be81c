"""Products of matrices and of stacks of them."""

from __future__ import annotations

import math

import numpy as np

from workbench.graph import Array
from workbench.kernels.threads import PASS, expect, share, slices, threads_for
from workbench.kernels.types import Result

_FEW_ROWS = 4
_SMALL = 1 << 13
_IN_THE_CACHE = 1 << 20
_COLUMNS_AT_ONCE = 16  # as BLAS takes them


def product(a: Array, b: Array, out: Array | None = None) -> Result:
    """`np.matmul`, which threads share by matrices, by rows or by columns."""
    if a.ndim < 2 or b.ndim < 2 or a.dtype != b.dtype or a.shape[-1] != b.shape[-2]:
        expect(max(a.size, b.size))
        return np.matmul(a, b, out=out)
    rows, columns = a.shape[-2], b.shape[-1]
    multiply_adds = max(a.size * columns, b.size * rows)
    expect(multiply_adds)
    if 1 < rows < _FEW_ROWS and _SMALL <= b.size <= _IN_THE_CACHE:
        return _row_by_row(a, b, out)
    cost = multiply_adds + (a.size + b.size + rows * columns) * PASS
    threads = threads_for(cost)
    if threads == 1:
        return np.matmul(a, b, out=out)
    stack = a.shape[:-2] if a.shape[:-2] == b.shape[:-2] else np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    result = np.empty((*stack, rows, columns), a.dtype) if out is None else out
    if math.prod(stack) > 1 and (max(stack) % threads == 0 or max(stack) > 2 * threads):
        axis = stack.index(max(stack)) - result.ndim
        parts = [(_along(a, axis, s), _along(b, axis, s), _along(result, axis, s)) for s in slices(max(stack), cost)]
    elif rows >= columns:  # each thread reads all of the operand that is not cut
        parts = [(a[..., s, :], b, result[..., s, :]) for s in slices(rows, cost)]
    else:
        parts = [(a, b[..., s], result[..., s]) for s in slices(columns, cost, multiple=_COLUMNS_AT_ONCE)]
    share(lambda part: np.matmul(*part), parts, cost)
    return result


def _row_by_row(a: Array, b: Array, out: Array | None) -> Result:
    """For more than one row BLAS first copies all of `b`, which takes longer than reading it for each of a few."""
    return product(a[..., None, :], b[..., None, :, :], None if out is None else out[..., None, :])[..., 0, :]


def small_product(a: Array, b: Array) -> Result:
    """`product` of matrices where `b` is small, so that what counts is that `dot` is quick to call."""
    return a.dot(b) if len(a) == 1 else product(a, b)


def _along(x: Array, axis: int, part: slice) -> Array:
    """A slice along an axis that is counted from the end, unless `x` is broadcast along it."""
    if x.ndim < -axis or x.shape[axis] == 1:
        return x
    before = (slice(None),) * (x.ndim + axis)
    return x[(*before, part)]


def stacked_product(a: Array, b: Array) -> Result:
    """`a @ b`, as one large product where every matrix of `a` meets the same `b`."""
    if b.ndim == 2 and a.ndim > 2 and a.size:
        return product(a.reshape(-1, a.shape[-1]), b).reshape(*a.shape[:-1], b.shape[1])
    return product(a, b)


def adjoint(x: Array) -> Array:
    """Each matrix's conjugate transpose."""
    return (x.conj() if x.dtype.kind == "c" else x).swapaxes(-1, -2)
