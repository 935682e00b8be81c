"""Recurrent layers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.nn.common import check_choice, check_least, check_shape
from workbench.dialects.onnx.registry import op
from workbench.graph import Array, Size
from workbench.kernels.elementwise.activations import elu, leaky_relu, relu, sigmoid, softplus, softsign
from workbench.kernels.layout.indexing import check_indices
from workbench.kernels.products.matrices import product, stacked_product
from workbench.kernels.products.recurrent import Step, lstm_step, unroll
from workbench.kernels.types import ArrayFunction
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import divided, same


class _Activation(NamedTuple):
    """A function, and the defaults of the alpha and the beta that it takes after its input, if any."""

    function: ArrayFunction
    defaults: tuple[float | None, ...] = ()


_ACTIVATIONS: Mapping[str, _Activation] = {
    "relu": _Activation(relu),
    "tanh": _Activation(np.tanh),
    "sigmoid": _Activation(sigmoid),
    "softsign": _Activation(softsign),
    "softplus": _Activation(softplus),
    "affine": _Activation(lambda x, alpha, beta: alpha * x + beta, (None, None)),
    "leakyrelu": _Activation(leaky_relu, (0.01,)),
    "thresholdedrelu": _Activation(lambda x, alpha: np.where(x > alpha, x, 0), (1,)),
    "scaledtanh": _Activation(lambda x, alpha, beta: alpha * np.tanh(beta * x), (None, None)),
    "hardsigmoid": _Activation(lambda x, alpha, beta: (alpha * x + beta).clip(0, 1), (0.2, 0.5)),
    "elu": _Activation(lambda x, alpha: np.where(x < 0, alpha * elu(x), x), (1,)),
}


def _with_parameters(function: Callable[..., Array], parameters: Sequence[float | None]) -> ArrayFunction:
    return (lambda x: function(x, *parameters)) if parameters else function


class _Cell(NamedTuple):
    """The parameters of one direction. The weights are those for the state, as [hidden, gates * hidden]."""

    weights: Array
    bias: Array
    peepholes: Array | None
    activations: Sequence[ArrayFunction]


class Recurrent(OnnxOp):
    """The inputs' part of every gate is computed for all times at once, and only the state's part step by step."""

    category = Category.LAYER
    allocates = True
    in_float32 = True

    gates: ClassVar[int]
    default_activations: ClassVar[tuple[str, ...]]
    state_count: ClassVar[int] = 1

    activation_alpha: tuple[float, ...] = ()
    activation_beta: tuple[float, ...] = ()
    activations: tuple[str, ...] = ()
    clip: float | None = None
    direction: str
    hidden_size: int | None = None
    layout: int = 0

    def setup(self) -> None:
        check_choice("direction", self.direction, ("forward", "reverse", "bidirectional"))
        check_choice("layout", self.layout, (0, 1))
        if self.hidden_size is not None:
            check_least("hidden_size", self.hidden_size, 1)
        if self.clip is not None and not self.clip > 0:
            raise ValueError(f"its clip must be above 0, but is {self.clip}")
        self.directions = 2 if self.direction == "bidirectional" else 1
        functions, count = self._functions(), len(self.default_activations)
        if len(functions) not in (count * self.directions, count * 2):
            raise ValueError(f"it needs {count} activations for each direction, but has {len(functions)} in all")
        self.functions_by_direction = functions[:count], functions[count:]

    def _functions(self) -> list[ArrayFunction]:
        """The activations. Each takes the next alpha and beta, if it has a use for them."""
        given = iter(self.activation_alpha), iter(self.activation_beta)
        functions = []
        for name in self.activations or self.default_activations * self.directions:
            check_choice("activation", name.lower(), _ACTIVATIONS)
            function, defaults = _ACTIVATIONS[name.lower()]
            parameters = [next(values, default) for default, values in zip(defaults, given, strict=False)]
            if None in parameters:
                raise ValueError(f"its activation {name} needs an activation_alpha and an activation_beta")
            functions.append(_with_parameters(function, parameters))
        return functions

    def clipped(self, function: ArrayFunction) -> ArrayFunction:
        limit = self.clip
        return function if limit is None else lambda x: function(x.clip(-limit, limit))

    def shapes(self, *operands: Any) -> Inferred:
        return self.result_dims(*operands)

    def result_dims(
        self,
        x: Fact,
        weights: Fact,
        recurrence: Fact,
        bias: Fact | None = None,
        lengths: Fact | None = None,
        hidden: Fact | None = None,
        cell: Fact | None = None,
        peepholes: Fact | None = None,
    ) -> Inferred:
        time, batch, width = x.with_rank(3)
        if self.layout:
            time, batch = batch, time
        size = same(recurrence.with_rank(3)[2], divided(weights.with_rank(3)[1], self.gates, "rows of weights"))
        if self.hidden_size is not None:
            size = same(size, self.hidden_size, "weights' width and hidden_size")
        state = (batch, self.directions, size) if self.layout else (self.directions, batch, size)
        check_shape("W", weights, self.directions, self.gates * size, width)
        check_shape("R", recurrence, self.directions, self.gates * size, size)
        check_shape("B", bias, self.directions, 2 * self.gates * size)
        check_shape("sequence_lens", lengths, batch)
        check_shape("initial_h", hidden, *state)
        check_shape("initial_c", cell, *state)
        check_shape("P", peepholes, self.directions, 3 * size)
        outputs = (batch, time, self.directions, size) if self.layout else (time, self.directions, batch, size)
        return outputs, state, state

    def as_factor(self, x: Array) -> Array:
        """The input or a state, as the weights are multiplied by it."""
        return x

    def step(self, cell: _Cell) -> Step:
        raise NotImplementedError

    def compute(self, *operands: Any) -> Value:
        self.checked(*operands)
        return self.unrolled(*operands)

    def unrolled(
        self,
        x: Array,
        weights: Array,
        recurrence: Array,
        bias: Array | None = None,
        lengths: Array | None = None,
        hidden: Array | None = None,
        cell: Array | None = None,
        peepholes: Array | None = None,
    ) -> Value:
        size = recurrence.shape[2]
        state_shape = (len(x), self.directions, size) if self.layout else (self.directions, x.shape[1], size)
        states = [np.zeros(state_shape, x.dtype) if state is None else state for state in (hidden, cell)]
        if self.layout:
            x, *states = (array.swapaxes(0, 1) for array in (x, *states))
        if lengths is not None:
            check_indices(lengths, len(x) + 1, "the sequence length")
            states = [np.where(lengths[:, None] > 0, state, 0) for state in states]  # an empty sequence gives zeros
        rows = weights.shape[1]
        if bias is None:
            bias = np.zeros((self.directions, 2 * rows), x.dtype)
        passes = []
        for index in range(self.directions):
            inputs = stacked_product(self.as_factor(x), weights[index].T) + bias[index, :rows]
            own_peepholes = None if peepholes is None else peepholes[index]
            parameters = _Cell(
                recurrence[index].T, bias[index, rows:], own_peepholes, self.functions_by_direction[index]
            )
            starts = [state[index] for state in states[: self.state_count]]
            backwards = index == 1 or self.direction == "reverse"
            passes.append(unroll(self.step(parameters), inputs, starts, lengths, backwards=backwards))
        outputs, *finals = zip(*passes, strict=True)
        if self.layout:
            return [np.stack(outputs, 2).swapaxes(0, 1), *(np.stack(final, 1) for final in finals)]
        return [np.stack(outputs, 1), *map(np.stack, finals)]

    def cost(self, x: Array, weights: Array, recurrence: Array, *_: Array) -> int:
        return int(np.prod(x.shape[:2])) * (weights.size + recurrence.size)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        x, weights, recurrence = inputs[:3]
        return x.size_over(slice(2)) * (weights.size + recurrence.size)


@op("RNN")
class RNN(Recurrent):
    gates = 1
    default_activations = ("Tanh",)

    def step(self, cell: _Cell) -> Step:
        activation = self.clipped(cell.activations[0])
        return lambda inputs, hidden: [activation(inputs + product(hidden, cell.weights) + cell.bias)]


@op("GRU")
class GRU(Recurrent):
    """The gates are in the order update, reset, candidate."""

    gates = 3
    default_activations = ("Sigmoid", "Tanh")

    linear_before_reset: int

    def step(self, cell: _Cell) -> Step:
        gate, propose = map(self.clipped, cell.activations)
        size = len(cell.weights)
        gate_weights, candidate_weights = cell.weights[:, : 2 * size], cell.weights[:, 2 * size :]
        gate_bias, candidate_bias = cell.bias[: 2 * size], cell.bias[2 * size :]

        def advance(inputs: Array, hidden: Array) -> list[Array]:
            gates = gate(inputs[:, : 2 * size] + product(hidden, gate_weights) + gate_bias)
            update, reset = gates[:, :size], gates[:, size:]
            if self.linear_before_reset:
                recalled = reset * (product(hidden, candidate_weights) + candidate_bias)
            else:
                recalled = product(reset * hidden, candidate_weights) + candidate_bias
            candidate = propose(inputs[:, 2 * size :] + recalled)
            return [update * (hidden - candidate) + candidate]

        return advance


@op("LSTM")
class LSTM(Recurrent):
    """The gates are in the order input, output, forget, candidate, and so are the three peepholes."""

    gates = 4
    default_activations = ("Sigmoid", "Tanh", "Tanh")
    state_count = 2

    input_forget: int

    def step(self, cell: _Cell) -> Step:
        gate, propose, squash = cell.activations
        activations = self.clipped(gate), self.clipped(propose), squash
        size = len(cell.weights)
        peepholes = None if cell.peepholes is None else list(cell.peepholes.reshape(3, size)[[0, 2, 1]])

        def advance(inputs: Array, hidden: Array, memory: Array) -> list[Array]:
            sums = inputs + product(self.as_factor(hidden), cell.weights) + cell.bias
            input_gate, output_gate, forget_gate, candidate = sums.reshape(len(sums), 4, size).swapaxes(0, 1)
            gates = input_gate, candidate, forget_gate, output_gate
            state = lstm_step(gates, memory, peepholes, activations=activations, coupled=bool(self.input_forget))
            return [state.hidden, state.cell]

        return advance
