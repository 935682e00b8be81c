"""One step of a recurrent cell, for a batch of rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.graph import Array
from workbench.kernels.activations import sigmoid


class LstmState(NamedTuple):
    """All that one step of an LSTM computes."""

    input_gate: Array
    cell: Array
    forget_gate: Array
    output_gate: Array
    candidate: Array
    squashed_cell: Array
    hidden: Array


def lstm_step(
    gates: Sequence[Array],
    cell: Array,
    peepholes: Sequence[Array] | None = None,
    forget_bias: float = 0,
    cell_limit: float = 0,
) -> LstmState:
    """The step from the sums for the input gate, the candidate, the forget gate and the output gate.

    The peepholes are for the input, the forget and the output gate. A `cell_limit` above 0 clips the new cell.
    """
    input_gate, candidate, forget_gate, output_gate = gates
    if peepholes:
        input_gate = input_gate + cell * peepholes[0]
        forget_gate = forget_gate + cell * peepholes[1]
    input_gate, candidate, forget_gate = sigmoid(input_gate), np.tanh(candidate), sigmoid(forget_gate + forget_bias)
    cell = candidate * input_gate + cell * forget_gate
    if cell_limit > 0:
        cell = cell.clip(-cell_limit, cell_limit)
    if peepholes:
        output_gate = output_gate + cell * peepholes[2]
    output_gate, squashed = sigmoid(output_gate), np.tanh(cell)
    return LstmState(input_gate, cell, forget_gate, output_gate, candidate, squashed, squashed * output_gate)


def gru_step(
    x: Array, hidden: Array, gate_weights: Array, candidate_weights: Array, gate_bias: Array, candidate_bias: Array
) -> tuple[Array, Array, Array, Array]:
    """The reset gate, the update gate, the candidate and the new state. Weights have rows for `x`, then the state."""
    reset, update = np.split(sigmoid(np.concatenate([x, hidden], 1) @ gate_weights + gate_bias), 2, 1)
    candidate = np.tanh(np.concatenate([x, hidden * reset], 1) @ candidate_weights + candidate_bias)
    return reset, update, candidate, update * (hidden - candidate) + candidate
