"""The LSTM that dynamic quantization writes."""

from __future__ import annotations

from typing import Any

import numpy as np

from workbench.dialects.onnx.ops.microsoft.common import runtime_op
from workbench.dialects.onnx.ops.nn.common import check_shape
from workbench.dialects.onnx.ops.nn.recurrent import LSTM
from workbench.graph import Array
from workbench.kernels.quantized.linear import dequantized, quantized_to_fit
from workbench.ops.base import Inferred, Kernel, Value
from workbench.ops.fact import Fact

_STORED = (1, 2, 8, 9, 10, 11)
"""The operands that are the two weights, and then a scale and a zero point for each."""


def _real(codes: Array, scale: Array, zero: Array) -> Array:
    """A weight as the standard's LSTM takes it."""
    by_direction = (len(codes), 1, -1)
    return dequantized(codes, scale.reshape(by_direction), zero.reshape(by_direction)).swapaxes(1, 2)


def _real_weights(weights: Array, recurrence: Array, *terms: Array) -> tuple[Array, Array]:
    return _real(weights, *terms[:2]), _real(recurrence, *terms[2:])


@runtime_op("DynamicQuantizeLSTM")
class DynamicQuantizeLSTM(LSTM):
    """Its weights are codes, and transposed. The input and each state are rounded to 8 bits before they meet them."""

    code_operands = (1, 2)
    settings = (8, 9, 10, 11)

    def shapes(self, *operands: Any) -> Inferred:
        x, weights, recurrence = operands[:3]
        for name, term in zip(("W_scale", "W_zero_point", "R_scale", "R_zero_point"), operands[8:], strict=True):
            if term.rank is not None:
                check_shape(name, term, *(self.directions, weights.size_of(2))[: max(term.rank, 1)])
        return self.result_dims(x, _transposed(weights), _transposed(recurrence), *operands[3:8])

    def as_factor(self, x: Array) -> Array:
        return dequantized(*quantized_to_fit(x))

    def compute(self, *operands: Any, real: tuple[Array, Array] | None = None) -> Value:
        self.checked(*operands)
        weights = real or _real_weights(*(operands[position] for position in _STORED))
        x = operands[0]
        lengths = operands[4]
        if lengths is not None:  # the times that no row reaches have no part in the input's scale
            x = np.where(np.arange(len(x))[:, None, None] < lengths.max(initial=0), x, 0)
        return self.unrolled(x, *weights, *operands[3:8])

    def prepared(self, *operands: Any) -> Kernel:
        stored = [operands[position].value for position in _STORED]
        if any(value is None for value in stored):
            return self.compute
        real = _real_weights(*stored)
        return lambda *values: self.compute(*values, real=real)


def _transposed(weights: Fact) -> Fact:
    directions, rows, columns = weights.with_rank(3)
    return Fact(None, (directions, columns, rows))
