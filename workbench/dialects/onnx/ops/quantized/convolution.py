"""Convolutions of codes. Their sums are exact."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from workbench.dialects.onnx.ops.nn.common import single_number
from workbench.dialects.onnx.ops.nn.convolution import Convolves
from workbench.dialects.onnx.ops.quantized.linear import GivesCodes
from workbench.dialects.onnx.registry import op
from workbench.graph import Array, DType
from workbench.kernels.arrays import along_axis
from workbench.kernels.quantized.budget import BUDGET
from workbench.kernels.quantized.exact import EXACT_IN_FLOAT32, exact_runs
from workbench.kernels.quantized.linear import centred, quantized
from workbench.kernels.threads import Index, part_of
from workbench.ops.base import Inferred, Kernel, Value
from workbench.ops.fact import Fact


class _Filters(NamedTuple):
    """Filters less their zero point, as floats, and the runs of channels whose sums those floats hold."""

    steps: Array
    runs: list[slice]


def _by_filter(name: str, parameter: Array, filters: Array) -> Array:
    if parameter.ndim > 1 or parameter.size not in (1, len(filters)):
        raise ValueError(f"its {name} must be one number, or one for each of its {len(filters)} filters")
    return parameter


def _steps(filters: Array, zero: Array | None) -> Array:
    if zero is not None:
        zero = along_axis(_by_filter("w_zero_point", zero, filters), 0, filters.ndim)
    return centred(filters, zero)


class ConvolvesBytes(Convolves):
    filter_zero_at: ClassVar[int]

    def in_runs(self, steps: Array) -> _Filters:
        runs = exact_runs(np.einsum(np.abs(steps), range(steps.ndim), [1, 0]))
        if len(runs) == 1 or (runs and self.groups == 1):
            return _Filters(steps, runs)
        return _Filters(steps.astype(np.float64), [slice(None)])

    def prepared(self, *operands: Any) -> Kernel:
        """Constant filters are unpacked in the first run and kept, if the budget allows."""
        filters, zero = operands[self.filters_at], (*operands, None, None)[self.filter_zero_at]
        if filters.value is None or (zero is not None and zero.value is None):
            return self.compute
        stored: list[Any] = [filters.value, None if zero is None else zero.value]

        @cache
        def kept() -> _Filters | None:
            steps = BUDGET.keep(stored, "filters", 4 * filters.value.size, partial(_steps, *stored))
            return None if steps is None else self.in_runs(steps)

        return lambda *values: self.compute(*values, kept=kept)

    def sums(
        self, x: Array, x_zero: Array | None, filters: _Filters, use: Callable[[Array, Array | None, Index], None]
    ) -> None:
        """Has `use` take each block of the sums: the floats of the last run, and the int32 of all others, if any."""
        steps = centred(x, None if x_zero is None else single_number("x_zero_point", x_zero))
        steps = steps.astype(filters.steps.dtype, copy=False)
        *others, last = filters.runs
        earlier: Array | None = None
        for run in others:
            part = self.convolved(steps[:, run], filters.steps[:, run]).astype(np.int32)
            earlier = part if earlier is None else earlier + part

        def finish(result: Array, index: Index) -> None:
            use(result[index], None if earlier is None else earlier[index], index)

        self.convolved(steps[:, last] if others else steps, filters.steps[:, last], None, finish)


def _as_int32(sums: Array, earlier: Array | None) -> Array:
    whole = (sums if sums.dtype == np.float32 else sums.astype(np.int64)).astype(np.int32)
    return whole if earlier is None else whole + earlier


@op("ConvInteger")
class ConvInteger(ConvolvesBytes):
    settings = (2, 3)
    filter_zero_at = 3

    def shapes(self, x: Fact, filters: Fact, *_: Fact | None) -> Inferred:
        return self.convolved_dims(x, filters, None)

    def compute(
        self,
        x: Array,
        filters: Array,
        x_zero: Array | None = None,
        filter_zero: Array | None = None,
        kept: Callable[[], _Filters | None] = lambda: None,
    ) -> Value:
        result = np.empty(self.result_shape(x.shape, filters.shape, None), np.int32)

        def store(sums: Array, earlier: Array | None, index: Index) -> None:
            result[index] = _as_int32(sums, earlier)

        self.sums(x, x_zero, kept() or self.in_runs(_steps(filters, filter_zero)), store)
        return result


@op("QLinearConv")
class QLinearConv(ConvolvesBytes, GivesCodes):
    filters_at = 3
    filter_zero_at = 5
    settings = (1, 2, 4, 5, 6, 7)

    def shapes(self, x: Fact, x_scale: Fact, x_zero: Fact, filters: Fact, *others: Fact | None) -> Inferred:
        return self.convolved_dims(x, filters, others[4] if len(others) > 4 else None)

    def compute(
        self,
        x: Array,
        x_scale: Array,
        x_zero: Array,
        filters: Array,
        filter_scale: Array,
        filter_zero: Array,
        y_scale: Array,
        y_zero: Array,
        bias: Array | None = None,
        kept: Callable[[], _Filters | None] = lambda: None,
    ) -> Value:
        codes = np.empty(self.result_shape(x.shape, filters.shape, None if bias is None else bias.shape), y_zero.dtype)
        worth = single_number("x_scale", x_scale) * _by_filter("w_scale", filter_scale, filters)
        worth = along_axis(worth / single_number("y_scale", y_scale), 1, x.ndim)
        zero, dtype = single_number("y_zero_point", y_zero), DType.of(y_zero.dtype)
        biases = along_axis(np.zeros(1, np.int32) if bias is None else bias, 1, x.ndim)
        as_floats = biases.astype(np.float32)
        floats_are_exact = np.abs(as_floats).max(initial=0) < EXACT_IN_FLOAT32

        def rescale(sums: Array, earlier: Array | None, index: Index) -> None:
            if earlier is None and floats_are_exact and sums.dtype == np.float32:
                sums += part_of(as_floats, index, x.ndim)
            else:
                sums = (_as_int32(sums, earlier) + part_of(biases, index, x.ndim)).astype(np.float32)
            sums *= part_of(worth, index, x.ndim)
            codes[index] = quantized(sums, zero, dtype)

        self.sums(x, x_zero, kept() or self.in_runs(_steps(filters, filter_zero)), rescale)
        return codes
