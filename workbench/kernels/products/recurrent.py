"""Recurrent cells, for a batch of rows: one step of each, and the loop over time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from workbench.graph import Array
from workbench.kernels.elementwise.activations import sigmoid
from workbench.kernels.products.matrices import product
from workbench.kernels.types import ArrayFunction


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
    activations: Sequence[ArrayFunction] = (sigmoid, np.tanh, np.tanh),
    coupled: bool = False,
) -> LstmState:
    """The step from the sums for the input gate, the candidate, the forget gate and the output gate.

    The peepholes are for the input, the forget and the output gate. A `cell_limit` above 0 clips the new cell.
    The activations are for the gates, the candidate and the cell. If `coupled`, it forgets as much as it lets in.
    """
    gate, propose, squash = activations
    input_gate, candidate, forget_gate, output_gate = gates
    if peepholes:
        input_gate = input_gate + cell * peepholes[0]
        forget_gate = forget_gate + cell * peepholes[1]
    input_gate, candidate = gate(input_gate), propose(candidate)
    forget_gate = 1 - input_gate if coupled else gate(forget_gate + forget_bias)
    cell = candidate * input_gate + cell * forget_gate
    if cell_limit > 0:
        cell = cell.clip(-cell_limit, cell_limit)
    if peepholes:
        output_gate = output_gate + cell * peepholes[2]
    output_gate, squashed = gate(output_gate), squash(cell)
    return LstmState(input_gate, cell, forget_gate, output_gate, candidate, squashed, squashed * output_gate)


def gru_step(
    x: Array, hidden: Array, gate_weights: Array, candidate_weights: Array, gate_bias: Array, candidate_bias: Array
) -> tuple[Array, Array, Array, Array]:
    """The reset gate, the update gate, the candidate and the new state. Weights have rows for `x`, then the state."""
    reset, update = np.split(sigmoid(product(np.concatenate([x, hidden], 1), gate_weights) + gate_bias), 2, 1)
    candidate = np.tanh(product(np.concatenate([x, hidden * reset], 1), candidate_weights) + candidate_bias)
    return reset, update, candidate, update * (hidden - candidate) + candidate


Step = Callable[..., Sequence[Array]]
"""Gives the new states from one step's input and the old states. The first state is the step's output."""


def unroll(
    step: Step, inputs: Array, states: Sequence[Array], lengths: Array | None, *, backwards: bool
) -> list[Array]:
    """The outputs for inputs [time, batch, width], and then the last states.

    A row is left alone at the times past its length, and its output there is zero. Backwards, each row starts at its
    own end, so in either direction all rows take their first step together.
    """
    if backwards:
        outputs, *finals = unroll(step, _reversed_rows(inputs, lengths), states, lengths, backwards=False)
        return [_reversed_rows(outputs, lengths), *finals]
    outputs = np.zeros((len(inputs), *states[0].shape), inputs.dtype)
    shortest = len(inputs) if lengths is None else lengths.min(initial=len(inputs))
    for time in range(len(inputs) if lengths is None else lengths.max(initial=0)):
        updated = step(inputs[time], outputs[time - 1] if time else states[0], *states[1:])
        if lengths is None or time < shortest:
            outputs[time], states = updated[0], updated
        else:
            is_running = (time < lengths)[:, None]
            np.copyto(outputs[time], updated[0], where=is_running)
            states = [np.where(is_running, new, old) for new, old in zip(updated, states, strict=True)]
    return [outputs, *states]


def _reversed_rows(x: Array, lengths: Array | None) -> Array:
    """[time, batch, width] with each row reversed within its length."""
    if lengths is None:
        return x[::-1]
    times = np.arange(len(x))[:, None]
    return x[np.where(times < lengths, lengths - 1 - times, times), np.arange(len(lengths))]
