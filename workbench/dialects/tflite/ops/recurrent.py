"""The fused recurrent ops. Each keeps its state from one run to the next, as LiteRT does until it is reset."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from workbench.dialects.tflite.files.tensors import type_of
from workbench.dialects.tflite.ops.forms import RANGES
from workbench.dialects.tflite.ops.products import real_weights
from workbench.dialects.tflite.registry import ACTIVATION, INTERMEDIATES, op
from workbench.graph import Array, DType, Quantization, Size
from workbench.graph.dim import total
from workbench.kernels.elementwise.activations import sigmoid
from workbench.kernels.products.matrices import product
from workbench.kernels.quantized.fixed_point import SHORT, Multiplier, saturated, shifted_right
from workbench.kernels.quantized.functions import rounded_to_bytes
from workbench.kernels.reductions.normalization import standardized
from workbench.ops.base import Category, Inferred, RunContext, Value
from workbench.ops.fact import Fact
from workbench.ops.operands import OperandOp
from workbench.ops.rules import same

# Where an LSTM's operands lie. Its gates come in the order input, forget, cell and output.
_FROM_INPUT, _FROM_STATE, _BIASES, _NORMS = 1, 5, 12, 20
_PEEPHOLES = {0: 9, 1: 10, 3: 11}
_PROJECTION, _PROJECTION_BIAS, _HIDDEN, _CELL = 16, 17, 18, 19
_OPERANDS = 24
_GATE_SCALE = np.float32(2**-12)
_NORM_EPSILON = 1e-8


class _Recurrent(OperandOp):
    category = Category.LAYER
    needs_context = True

    def setup(self) -> None:
        self.stateful = True
        activation = self.attrs[ACTIVATION]
        if activation != "TANH" and activation not in RANGES:
            raise ValueError(f"its activation {activation} is not supported")
        self.activation: Callable[[Array], Value] = np.tanh
        if activation in RANGES:
            self.activation = lambda x: np.clip(x, *RANGES[activation])
        self._types = self.operands(self.types_of_inputs)
        self.is_integer = self.input_dtypes[0] != "float32"

    @property
    def owns_state(self) -> bool:
        return True

    def quantization(self, position: int) -> Quantization:
        found: Quantization | None = self._types[position].quantization
        if found is None or found.axis is not None:
            raise ValueError(f"its input {position} must have one scale")
        return found

    def scale(self, position: int) -> np.float32:
        return np.float32(self.quantization(position).scales[0])

    def real(self, operands: Sequence[Any], position: int) -> Any:
        """A weight as floats, if it is there."""
        if operands[position] is None or operands[position].dtype == np.float32:
            return operands[position]
        return real_weights(operands[position], self.quantization(position))

    def times(self, x: Array, operands: Sequence[Any], position: int) -> Value:
        """Rows of floats times a matrix that may be quantized, for which they are rounded first."""
        if operands[position].dtype != np.float32:
            x = rounded_to_bytes(x, is_symmetric=not self.attrs["asymmetric_quantize_inputs"])
        return product(x, self.real(operands, position).T)

    def sums(self, steps: Array, weights: Array) -> Array:
        """Rows of whole numbers times a matrix of codes, exactly."""
        return np.asarray(product(steps.astype(np.float64), weights.T.astype(np.float64)), np.int64)


@op("UNIDIRECTIONAL_SEQUENCE_LSTM", "LSTM")
class Lstm(_Recurrent):
    """Without weights for its input gate it lets in as much as it forgets. Data of rank 2 is one step."""

    def setup(self) -> None:
        super().setup()
        for name in ("diagonal_recurrent_tensors", "kernel_type"):
            if self.attrs.get(name) not in (None, False, "FULL"):
                raise ValueError(f"its {name} {self.attrs[name]} is not supported")
        self._time_axis = 0 if self.attrs.get("time_major") else 1

    def shapes(self, x: Fact, *others: Any) -> Inferred:
        dims = x.with_min_rank(2)
        same(x.size_of(-1), others[_FROM_INPUT].size_of(1), "input's and weights' widths")
        return dims and (*dims[:-1], others[_FROM_STATE].size_of(1))

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        operands = self.operands(inputs)
        matrices = [*operands[_FROM_INPUT : _FROM_STATE + 4], operands[_PROJECTION]]
        return inputs[0].size_over(slice(-1)) * total([each.size for each in matrices if each is not None])

    def cost(self, *inputs: Array) -> int:
        return math.prod(inputs[0].shape[:-1]) * sum(each.size for each in inputs[1:])

    def compute(self, context: RunContext, *given: Any) -> Value:
        operands: list[Any] = [*given, *[None] * (_OPERANDS - len(given))]
        x = operands[0]
        shape = self.checked(*operands)
        by_time = x[None] if x.ndim == 2 else x.swapaxes(0, self._time_axis)
        state = context.own_state(self.node, lambda: [np.array(operands[_HIDDEN]), np.array(operands[_CELL])])
        hidden, cell = (each.reshape(by_time.shape[1], -1) for each in state)
        step = self._integer_step if self.is_integer else self._float_step
        results = np.empty((*by_time.shape[:2], shape[-1]), DType.of(self.output_dtypes[0]).numpy)
        for time, rows in enumerate(by_time):
            hidden, cell = step(operands, rows, hidden, cell)
            results[time] = hidden
        state[:] = hidden, cell
        return results[0] if x.ndim == 2 else results.swapaxes(0, self._time_axis)

    def _float_step(self, operands: Sequence[Any], x: Array, hidden: Array, cell: Array) -> tuple[Array, Array]:
        def gate(number: int, cell: Array) -> Value:
            sums = self.times(x, operands, _FROM_INPUT + number) + self.times(hidden, operands, _FROM_STATE + number)
            if number in _PEEPHOLES and operands[_PEEPHOLES[number]] is not None:
                sums += cell * self.real(operands, _PEEPHOLES[number])
            if operands[_NORMS + number] is not None:
                sums = standardized(sums, (1,), _NORM_EPSILON)[0] * operands[_NORMS + number]
            return sums + operands[_BIASES + number]

        kept = sigmoid(gate(1, cell))
        let_in = 1 - kept if operands[_FROM_INPUT] is None else sigmoid(gate(0, cell))
        cell = _clipped(kept * cell + let_in * self.activation(gate(2, cell)), self.attrs["cell_clip"])
        hidden = sigmoid(gate(3, cell)) * self.activation(cell)
        if operands[_PROJECTION] is None:
            return hidden, cell
        bias = operands[_PROJECTION_BIAS]
        projected = self.times(hidden, operands, _PROJECTION) + (0 if bias is None else bias)
        return _clipped(projected, self.attrs["proj_clip"]), cell

    @cached_property
    def _before_projection(self) -> Quantization:
        """That of the hidden state, which is the last of five intermediate tensors."""
        tensors = json.loads(self.attrs[INTERMEDIATES].data) if INTERMEDIATES in self.attrs else []
        found = type_of(tensors[4]).quantization if len(tensors) == 5 else None
        if found is None or self.input_dtypes[0] != "int8" or any(self._types[_NORMS:]):
            raise ValueError("in integers only int8 with five intermediates and no layer norm is supported")
        return found

    @cached_property
    def _multiplier(self) -> Callable[[int, int], Multiplier]:
        """From the products of two operands to a gate's scale."""
        return cache(lambda weights, data: Multiplier.of(self.scale(weights) * self.scale(data) / _GATE_SCALE))

    def _integer_step(self, operands: Sequence[Any], x: Array, hidden: Array, cell: Array) -> tuple[Array, Array]:
        """The gates have 3 bits before the point, and the cell as many as its scale, a power of two, leaves."""
        inner = self._before_projection
        cell_bits = 15 + round(math.log2(self.scale(_CELL)))
        sources = {_FROM_INPUT: (0, x), _FROM_STATE: (_HIDDEN, hidden)}

        def gate(number: int, cell: Array) -> Value:
            result: Value = 0
            for first, (data, codes) in sources.items():
                sums = self.sums(self.quantization(data).steps(codes), operands[first + number])
                sums += operands[_BIASES + number] if first == _FROM_INPUT else 0
                result = saturated(result + self._multiplier(first + number, data).times(sums), 16)
            if number in _PEEPHOLES and operands[_PEEPHOLES[number]] is not None:
                peeped = self._multiplier(_PEEPHOLES[number], _CELL).times(cell * operands[_PEEPHOLES[number]])
                result = saturated(result + peeped, 16)
            return result

        cell = cell.astype(np.int64)
        kept = _looked_up(SHORT.sigmoid, 3, gate(1, cell))
        let_in = SHORT.one - kept if operands[_FROM_INPUT] is None else _looked_up(SHORT.sigmoid, 3, gate(0, cell))
        added = shifted_right(let_in * _looked_up(SHORT.tanh, 3, gate(2, cell)), 15 + cell_bits)
        cell = saturated(shifted_right(kept * cell, 15) + added, 16)
        cell = _clipped(cell, min(int(np.float32(self.attrs["cell_clip"]) / self.scale(_CELL)), SHORT.one))
        shown = _looked_up(SHORT.sigmoid, 3, gate(3, cell)) * _looked_up(SHORT.tanh, cell_bits, cell)
        hidden = Multiplier.of(np.float32(2**-30 / inner.scales[0])).times(shown)
        if operands[_PROJECTION] is None:
            return saturated(hidden + inner.zero_points[0], 8), cell
        return self._projected(operands, saturated(hidden + inner.zero_points[0], 8)), cell

    def _projected(self, operands: Sequence[Any], codes: Array) -> Value:
        inner, bias = self._before_projection, operands[_PROJECTION_BIAS]
        sums = self.sums(inner.steps(codes), operands[_PROJECTION]) + (0 if bias is None else bias)
        factor = self.scale(_PROJECTION) * np.float32(inner.scales[0]) / self.scale(_HIDDEN)
        result = saturated(Multiplier.of(factor).times(sums) + self.quantization(_HIDDEN).zero_points[0], 8)
        return _clipped(result, min(int(np.float32(self.attrs["proj_clip"]) / self.scale(_HIDDEN)), 127))


def _clipped(x: Array, limit: float) -> Array:
    return x.clip(-limit, limit) if limit > 0 else x


def _looked_up(function: Callable[[Array, int], Value], whole: int, x: Array) -> Value:
    return _table(function, whole)[x + 2**15]


@cache
def _table(function: Callable[[Array, int], Value], whole: int) -> Value:
    return function(np.arange(-(2**15), 2**15), whole)


@op("SVDF")
class Svdf(_Recurrent):
    """Each filter sums the data to one number, and then sums the last few of those. `rank` filters make a unit."""

    rank: int

    def shapes(self, x: Fact, by_feature: Fact, by_time: Fact, bias: Fact | None, state: Fact) -> Inferred:
        batch, width = x.with_rank(2)
        same(width, by_feature.size_of(1), "input's and weights' widths")
        return batch, same(by_feature.size_of(0), by_time.size_of(0), "counts of filters") // self.rank

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return inputs[0].size_of(0) * (inputs[1].size + inputs[2].size)

    def compute(self, context: RunContext, *operands: Any) -> Value:
        x, by_feature, by_time, bias, first = operands
        shape = self.checked(*operands)
        state = context.own_state(self.node, lambda: [np.array(first)])
        if self.is_integer:
            sums = self.sums(self.quantization(0).steps(x), by_feature)
            latest = saturated(Multiplier.of(self.scale(0) * self.scale(1) / self.scale(4)).times(sums), 16)
        else:
            latest = self.times(x, operands, 1)
        memory = np.concatenate([state[0].reshape(len(x), *by_time.shape)[..., 1:], latest[..., None]], -1)
        state[0] = memory
        weights = by_time if self.is_integer else self.real(operands, 2)
        sums = (memory * weights).sum(-1).reshape(*shape, self.rank).sum(-1) + (0 if bias is None else bias)
        result = self.type_of_output(0).quantization
        if result is None:
            return self.activation(sums)
        factor = self.scale(4) * self.scale(2) / np.float32(result.scales[0])
        return saturated(Multiplier.of(factor).times(sums) + self.zero, 8).astype(np.int8)
