"""Recurrent cells that run as one op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import scalar
from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.families.checks import checked, length
from workbench.graph import UNKNOWN, Array, Size
from workbench.kernels.layout.indexing import check_indices
from workbench.kernels.products.matrices import product
from workbench.kernels.products.recurrent import LstmState, gru_step, lstm_step
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import same, same_dims


def _state_dims(x: Dims, *states: Fact) -> Dims:
    return same_dims((x[-2], UNKNOWN), *[state.dims for state in states], what="states' shapes") or ()


class _Lstm(Op):
    """An LSTM whose outputs are the fields of `LstmState`."""

    allocates = True
    gate_places: ClassVar[tuple[int, ...]] = (0, 1, 2, 3)
    """Which quarter of the weights is for the input gate, the candidate, the forget and the output gate."""
    cell_clip: float
    use_peephole: bool

    def step(self, x: Array, cell: Array, h: Array, weights: Array, *vectors: Array) -> LstmState:
        *peepholes, bias = vectors
        sums = np.split(product(np.concatenate([x, h], 1), weights) + bias, 4, 1)
        gates = [sums[place] for place in self.gate_places]
        forget_bias = self.attrs.get("forget_bias", 0)
        return lstm_step(gates, cell, peepholes if self.use_peephole else None, forget_bias, self.cell_clip)

    def cost(self, *inputs: Array) -> int:
        data = inputs[-8]  # two states and five parameters follow it
        return sum(x.size for x in inputs) * max(data.size, 1)


@op("LSTMBlockCell")
class LstmCell(_Lstm):
    def infer(self, x: Fact, cell: Fact, h: Fact, *parameters: Fact) -> Inferred:
        batch, units = _state_dims(x.with_rank(2), cell, h)
        return [(batch, same(units, length(parameters[-1]) // 4, "unit counts"))] * 7

    def run(self, *inputs: Array) -> Value:
        checked(self, *inputs)
        return list(self.step(*inputs))

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size_of(0) * inputs[3].size


@op("BlockLSTM")
class LstmBlock(_Lstm):
    def infer(self, steps: Fact, x: Fact, cell: Fact, h: Fact, *parameters: Fact) -> Inferred:
        batch, units = _state_dims(x.with_rank(3), cell, h)
        return [(x.with_rank(3)[0], batch, same(units, length(parameters[-1]) // 4, "unit counts"))] * 7

    def run(self, steps: Array, x: Array, cell: Array, h: Array, *parameters: Array) -> Value:
        results = np.zeros((7, *checked(self, steps, x, cell, h, *parameters)[0]), x.dtype)
        check_indices(steps, len(x) + 1, "the step count")
        for time in range(scalar(steps, "the step count")):
            state = self.step(x[time], cell, h, *parameters)
            results[:, time] = state
            cell, h = state.cell, state.hidden
        return list(results)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return inputs[0].scalar * outputs[0].size_of(1) * inputs[4].size


register_variant(LstmBlock, "BlockLSTMV2", gate_places=(0, 2, 1, 3))


@op("GRUBlockCell")
class GruCell(Op):
    allocates = True

    def infer(self, x: Fact, h: Fact, *parameters: Fact) -> Inferred:
        return [_state_dims(x.with_rank(2), h)] * 4

    def run(self, x: Array, h: Array, to_gates: Array, to_cell: Array, gate_bias: Array, cell_bias: Array) -> Value:
        checked(self, x, h)
        return gru_step(x, h, to_gates, to_cell, gate_bias, cell_bias)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size_of(0) * (inputs[2].size + inputs[3].size)
