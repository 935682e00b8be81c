"""Products of matrices and of stacks of them."""

from __future__ import annotations

import math

import numpy as np

from workbench.graph import Array
from workbench.kernels.threads import (
    PASS,
    Finish,
    Index,
    as_it_is,
    blocks,
    expect,
    matmul,
    part_of,
    share,
    slices,
    threads_for,
)
from workbench.kernels.types import Result

_FEW_ROWS = 4
_SMALL = 1 << 13
_IN_THE_CACHE = 1 << 20
"""Fewer rows than that are multiplied one by one, by a matrix whose count of elements lies between these two."""
_BLOCK = 1 << 17
_MANY_ROWS = 512
"""A result that is to be finished is made in blocks of so many elements, or of so many rows if that is more."""
_COLUMNS_AT_ONCE = 16  # as BLAS takes them


def product(a: Array, b: Array, out: Array | None = None, finish: Finish = as_it_is) -> Result:
    """`np.matmul`, which threads share by matrices, by rows or by columns."""
    if a.ndim < 2 or b.ndim < 2 or a.dtype != b.dtype or a.shape[-1] != b.shape[-2]:
        result = matmul(a, b, out)
        finish(result, ())
        return result
    rows, columns = a.shape[-2], b.shape[-1]
    multiply_adds = max(a.size * columns, b.size * rows)
    elements = multiply_adds // (a.shape[-1] or 1)
    expect(elements)
    cost = multiply_adds + (a.size + b.size + elements) * PASS
    if 1 < rows < _FEW_ROWS and _SMALL <= b.shape[-2] * columns <= _IN_THE_CACHE:
        result = _row_by_row(a, b, out)
    elif threads_for(cost) == 1:
        result = matmul(a, b, out)
    else:
        return _shared_product(a, b, out, finish, cost)
    finish(result, ())
    return result


def _shared_product(a: Array, b: Array, out: Array | None, finish: Finish, cost: int) -> Array:
    """Each thread reads all of an operand that is not cut."""
    rows, columns = a.shape[-2], b.shape[-1]
    stack = a.shape[:-2] if a.shape[:-2] == b.shape[:-2] else np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    result = np.empty((*stack, rows, columns), a.dtype) if out is None else out

    def multiply_rows(index: Index) -> None:
        np.matmul(part_of(a, index, result.ndim), part_of(b, index[: len(stack)], result.ndim), out=result[index])
        finish(result, index)

    def multiply_columns(part: slice) -> None:
        np.matmul(a, b[..., part], out=result[..., part])

    if math.prod(stack) > 1 or rows >= columns:
        at_once = result.size if finish is as_it_is else max(_BLOCK, _MANY_ROWS * columns)
        share(multiply_rows, blocks(result.shape, cost, at_once), cost)
    else:
        share(multiply_columns, slices(columns, cost, multiple=_COLUMNS_AT_ONCE), cost)
        finish(result, ())
    return result


def _row_by_row(a: Array, b: Array, out: Array | None) -> Result:
    """For more than one row BLAS first copies all of `b`, which takes longer than reading it for each of a few."""
    return matmul(a[..., None, :], b[..., None, :, :], None if out is None else out[..., None, :])[..., 0, :]


def small_product(a: Array, b: Array) -> Result:
    """`stacked_product` where `b` is a small matrix. For a few rows, what counts is how quick numpy is to call."""
    if a.size == len(b):
        return a.dot(b) if a.ndim == 2 else a @ b
    if a.ndim != 2 or len(a) >= _FEW_ROWS:
        return stacked_product(a, b)
    return a.dot(b) if b.size < _SMALL else (a[:, None] @ b)[:, 0]


def stacked_product(a: Array, b: Array, finish: Finish = as_it_is) -> Result:
    """`a @ b`, as one large product where every matrix of `a` meets the same `b`."""
    if b.ndim != 2 or a.ndim <= 2 or not a.size or a.size == a.shape[-2] * a.shape[-1]:
        return product(a, b, None, finish)
    result = product(a.reshape(-1, a.shape[-1]), b).reshape(*a.shape[:-1], b.shape[1])
    finish(result, ())
    return result


def adjoint(x: Array) -> Array:
    """Each matrix's conjugate transpose."""
    return (x.conj() if x.dtype.kind == "c" else x).swapaxes(-1, -2)
