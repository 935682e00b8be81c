"""Exact sums of products of codes. numpy multiplies integers without BLAS, so these sum floats, in short runs."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from workbench.graph import Array
from workbench.kernels.products.matrices import stacked_product

EXACT_IN_FLOAT32 = 2**24
"""Every whole number up to this one is a float32."""
LONGEST_STEP = 255
"""How far an 8-bit code can lie from its zero point."""


def exact_runs(magnitudes: Array) -> list[slice]:
    """Few runs of rows, in each of which float32 rounds no sum of a column's products with 8-bit steps.

    If even one row is too much, there are none.
    """
    length, count = max(magnitudes.shape[-2], 1), 1
    while True:
        step = math.ceil(length / count)
        runs = [slice(start, start + step) for start in range(0, length, step)]
        largest = LONGEST_STEP * max(float(magnitudes[..., run, :].sum(-2).max(initial=0)) for run in runs)
        if largest <= EXACT_IN_FLOAT32:
            return runs
        if step == 1:
            return []
        count = max(count + 1, math.ceil(count * largest / EXACT_IN_FLOAT32))


def exact_product(a: Array, b: Array, runs: Sequence[slice]) -> Array:
    """`a @ b` as int32, for float32 arrays of steps and the `exact_runs` of `b`."""
    first, *others = runs

    def part(run: slice) -> Array:
        rows = b[run] if b.ndim == 1 else b[..., run, :]
        return np.asarray(stacked_product(a[..., run], rows), np.int32)

    result = part(first)
    for run in others:
        result += part(run)
    return result
