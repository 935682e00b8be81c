"""Sums a value up in a few numbers."""

from __future__ import annotations

import math

import numpy as np

from workbench.graph import Array, DType
from workbench.graph.arrays import compact, read_only
from workbench.graph.mapped import check_file_behind
from workbench.ops import Value
from workbench.ops.values import DEAD, Variable
from workbench.runtime.trace import Summary

_BLOCK = 1 << 17  # elements: the three passes over a block find it in the cache
_lowest, _highest, _sum = np.minimum.reduce, np.maximum.reduce, np.add.reduce


def summarized(value: Value, dtype: DType | None = None) -> Summary:
    """A value's type, shape and statistics. `dtype` is the type that its tensor is declared to have."""
    if isinstance(value, Variable) and dtype is not None and dtype.is_ref:
        value = value.value
    if not isinstance(value, np.ndarray | np.generic):
        return Summary(dtype, dead=value is DEAD)
    dtype = DType.of(value.dtype) if dtype is None else dtype.base
    if not value.size or value.dtype.kind == "O":
        return Summary(dtype, value.shape)
    check_file_behind(value)
    if not value.shape and not dtype.is_complex:
        number = float(value)
        return Summary(dtype, (), number, number, number) if math.isfinite(number) else Summary(dtype, (), nonfinite=1)
    numbers = compact(np.asarray(value)).ravel("K")
    if numbers.dtype.char not in "fd":
        numbers = np.abs(numbers) if dtype.is_complex else numbers.astype(np.float64)
    low, high, total = _extremes_and_sum(numbers)
    if math.isfinite(total):
        return Summary(dtype, value.shape, low, high, total / numbers.size)
    finite = numbers[np.isfinite(numbers)].astype(np.float64)
    bad = (numbers.size - finite.size) * (value.size // numbers.size)
    if not finite.size:
        return Summary(dtype, value.shape, nonfinite=bad)
    return Summary(dtype, value.shape, float(finite.min()), float(finite.max()), float(finite.mean()), bad)


def outlined(value: Value, dtype: DType | None = None) -> Summary:
    """A value's type and shape alone."""
    if isinstance(value, np.ndarray | np.generic):
        return Summary(DType.of(value.dtype) if dtype is None else dtype.base, value.shape)
    return Summary(dtype, dead=value is DEAD)


def _extremes_and_sum(numbers: Array) -> tuple[float, float, float]:
    if numbers.size <= _BLOCK // 16:
        return float(_lowest(numbers)), float(_highest(numbers)), float(_sum(numbers))
    found = []
    for start in range(0, numbers.size, _BLOCK):  # on one thread: these calls are too short to share
        block = numbers[start : start + _BLOCK]
        total = np.einsum("i->", block)  # faster than `sum`, which adds in pairs
        found.append((float(_lowest(block)), float(_highest(block)), float(total)))
    lows, highs, totals = zip(*found, strict=True)
    return min(lows), max(highs), sum(totals)


def with_value(summary: Summary, value: Value) -> Summary:
    is_array = isinstance(value, np.ndarray | np.generic)
    return summary._replace(value=read_only(np.asarray(value))) if is_array else summary
