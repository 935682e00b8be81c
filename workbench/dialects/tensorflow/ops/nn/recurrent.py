"""Recurrent cells that run as one op, and the decoding of their outputs."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import check_indices, checked, length, scalar
from workbench.dialects.tensorflow.ops.nn.activations import sigmoid
from workbench.dialects.tensorflow.ops.text.strings import sparse_rows
from workbench.dialects.tensorflow.registry import op
from workbench.graph import UNKNOWN, Array
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import axis_of, fresh, same, same_dims


def _state_dims(x: Dims, *states: Fact) -> Dims:
    return same_dims((x[-2], UNKNOWN), *[state.dims for state in states], what="states' shapes") or ()


class _Lstm(Op):
    """The outputs: input gate, cell state, forget and output gates, the cell's input and output, and h."""

    allocates = True
    cell_clip: float
    use_peephole: bool

    def step(self, x: Array, cell: Array, h: Array, weights: Array, *vectors: Array) -> list[Array]:
        to_input, to_forget, to_output, bias = vectors
        gate, candidate, forget, output = np.split(np.concatenate([x, h], 1) @ weights + bias, 4, 1)
        if self.node.op == "BlockLSTMV2":
            candidate, forget = forget, candidate
        if self.use_peephole:
            gate, forget = gate + cell * to_input, forget + cell * to_forget
        gate, candidate = sigmoid(gate), np.tanh(candidate)
        forget = sigmoid(forget + self.attrs.get("forget_bias", 0))
        cell = candidate * gate + cell * forget
        if self.cell_clip > 0:
            cell = cell.clip(-self.cell_clip, self.cell_clip)
        output, squashed = sigmoid(output + cell * to_output if self.use_peephole else output), np.tanh(cell)
        return [gate, cell, forget, output, candidate, squashed, squashed * output]

    def cost(self, *inputs: Array) -> int:
        return sum(x.size for x in inputs) * max(inputs[-8].size, 1)


@op("LSTMBlockCell")
class LstmCell(_Lstm):
    def infer(self, x: Fact, cell: Fact, h: Fact, *parameters: Fact) -> Inferred:
        batch, units = _state_dims(x.with_rank(2), cell, h)
        return [(batch, same(units, length(parameters[-1]) // 4, "unit counts"))] * 7

    def run(self, *inputs: Array) -> Value:
        checked(self, *inputs)
        return self.step(*inputs)


@op("BlockLSTM", "BlockLSTMV2")
class LstmBlock(_Lstm):
    def infer(self, steps: Fact, x: Fact, cell: Fact, h: Fact, *parameters: Fact) -> Inferred:
        batch, units = _state_dims(x.with_rank(3), cell, h)
        return [(x.with_rank(3)[0], batch, same(units, length(parameters[-1]) // 4, "unit counts"))] * 7

    def run(self, steps: Array, x: Array, cell: Array, h: Array, *parameters: Array) -> Value:
        results = np.zeros((7, *checked(self, steps, x, cell, h, *parameters)[0]), x.dtype)
        check_indices(steps, len(x) + 1, "the step count")
        for time in range(scalar(steps, "the step count")):
            results[:, time] = self.step(x[time], cell, h, *parameters)
            cell, h = results[1, time], results[6, time]
        return list(results)


@op("GRUBlockCell")
class GruCell(Op):
    allocates = True

    def infer(self, x: Fact, h: Fact, *parameters: Fact) -> Inferred:
        return [_state_dims(x.with_rank(2), h)] * 4

    def run(self, x: Array, h: Array, to_gates: Array, to_cell: Array, gate_bias: Array, cell_bias: Array) -> Value:
        checked(self, x, h)
        reset, update = np.split(sigmoid(np.concatenate([x, h], 1) @ to_gates + gate_bias), 2, 1)
        candidate = np.tanh(np.concatenate([x, h * reset], 1) @ to_cell + cell_bias)
        return reset, update, candidate, update * (h - candidate) + candidate


@op("CTCGreedyDecoder")
class GreedyDecoder(Op):
    allocates = True
    data_dependent = True
    merge_repeated: bool
    blank_index: int

    def infer(self, logits: Fact, lengths: Fact) -> Inferred:
        count = fresh()
        return (count, 2), (count,), (2,), (same(logits.with_rank(3)[1], length(lengths), "batch sizes"), 1)

    def run(self, logits: Array, lengths: Array) -> Value:
        checked(self, logits, lengths)
        check_indices(lengths, len(logits) + 1, "length")
        best, within = logits.argmax(2).T, np.arange(len(logits)) < lengths[:, None]
        kept = within & (best != axis_of(self.blank_index, logits.shape[2]))
        if self.merge_repeated:
            kept &= np.diff(best, prepend=-1) != 0
        rows = [row[mask] for row, mask in zip(best, kept, strict=True)]
        return *sparse_rows(rows, np.int64), -logits.max(2).T.sum(1, keepdims=True, where=within)
