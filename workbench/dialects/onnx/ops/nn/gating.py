"""The newer layers of language models: gated units, mixtures of experts and linear attention."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.nn.common import check_choice, check_least, check_shape
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import equal
from workbench.kernels.elementwise.activations import gelu, gelu_by_tanh, sigmoid
from workbench.kernels.layout.indexing import check_indices
from workbench.kernels.products.attention import join_heads, linear_attention_step, shared_product, split_heads
from workbench.kernels.threads import matmul
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import divided, same, same_dims


class GatedUnit(OnnxOp):
    """An activation of the first input, times the second. They do not broadcast."""

    category = Category.MATH
    allocates = True
    in_float32 = True

    def activated(self, gate: Array) -> Value:
        raise NotImplementedError

    def shapes(self, gate: Fact, value: Fact) -> Inferred:
        return same_dims(gate.dims, value.dims)

    def compute(self, gate: Array, value: Array) -> Value:
        same_dims(gate.shape, value.shape)
        return self.activated(gate) * value


@op("GeGLU")
class GeGLU(GatedUnit):
    approximate: str

    def setup(self) -> None:
        check_choice("approximate", self.approximate, ("none", "tanh"))

    def activated(self, gate: Array) -> Value:
        return gelu_by_tanh(gate) if self.approximate == "tanh" else gelu(gate)


@op("SwiGLU")
class SwiGLU(GatedUnit):
    alpha: float

    def activated(self, gate: Array) -> Value:
        return gate * sigmoid(gate * self.alpha)


@op("GroupedMatMul")
class GroupedMatMul(OnnxOp):
    """Multiplies each row by the matrices that it has chosen, with one product for each matrix."""

    category = Category.LAYER
    allocates = True
    in_float32 = True

    transB: int

    def shapes(self, x: Fact, weights: Fact, choices: Fact, bias: Fact | None = None) -> Inferred:
        rows, inner = x.with_rank(2)
        groups, depth, width = weights.with_rank(3)
        if self.transB:
            depth, width = width, depth
        same(inner, depth, "inner sizes")
        check_shape("the bias", bias, groups, width)
        choosers, count = choices.with_rank(2)
        return same(rows, choosers, "numbers of rows"), count, width

    def compute(self, x: Array, weights: Array, choices: Array, bias: Array | None = None) -> Value:
        result = np.empty(self.checked(x, weights, choices, bias), x.dtype)
        check_indices(choices, len(weights), "the group")
        for group in np.unique(choices):
            rows, places = np.nonzero(choices == group)
            result[rows, places] = matmul(x[rows], weights[group].T if self.transB else weights[group])
        if bias is not None:
            result += bias[choices]
        return result

    def cost(self, x: Array, weights: Array, choices: Array, *_: Array) -> int:
        return choices.size * math.prod(weights.shape[1:])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return outputs[0].size * inputs[0].size_of(-1)


@op("LinearAttention")
class LinearAttention(OnnxOp):
    """Each value head has a matrix as its state. `chunk_size` is only a hint, which has no bearing on the results."""

    category = Category.LAYER
    in_float32 = True

    kv_num_heads: int
    q_num_heads: int
    scale: float
    update_rule: str
    v_num_heads: int = 0

    def setup(self) -> None:
        check_choice("update_rule", self.update_rule, ("linear", "gated", "delta", "gated_delta"))
        check_least("numbers of heads", (self.q_num_heads, self.kv_num_heads), 1)
        check_least("v_num_heads", self.v_num_heads, 0)
        if self.v_num_heads and self.q_num_heads != self.kv_num_heads:
            raise ValueError("with v_num_heads, its q_num_heads and kv_num_heads must be equal")
        self.state_heads = self.v_num_heads or self.kv_num_heads
        self.result_heads = self.v_num_heads or self.q_num_heads
        if self.result_heads % self.kv_num_heads:
            raise ValueError(f"its {self.result_heads} heads cannot share {self.kv_num_heads} key heads evenly")
        dtypes = {operand.name: operand.dtype for operand in self.signature.inputs}
        state_dtype = dtypes.get("past_state", dtypes["query"])
        self.gives(None, state_dtype, state_dtype)

    def shapes(
        self,
        query: Fact,
        key: Fact,
        value: Fact,
        past: Fact | None = None,
        decay: Fact | None = None,
        rate: Fact | None = None,
    ) -> Inferred:
        leading = (operand.with_rank(3)[:2] for operand in (query, key, value))
        batch, time = same_dims(*leading, what="batch sizes and lengths") or ()
        width = divided(query.with_rank(3)[2], self.q_num_heads, "query features")
        width = same(width, divided(key.with_rank(3)[2], self.kv_num_heads, "key features"), "heads' widths")
        value_width = divided(value.with_rank(3)[2], self.state_heads, "value features")
        if width == 0:
            raise ShapeError("its heads have no features")
        state = self.state_heads, width, value_width
        check_shape("past_state", past, batch, *state)
        self._check_gate("decay", decay, "gated" in self.update_rule, (batch, time), self.state_heads * width)
        self._check_gate("beta", rate, "delta" in self.update_rule, (batch, time), 1)
        return (batch, time, self.result_heads * value_width), (batch, *state), (batch, time, *state)

    def _check_gate(self, name: str, gate: Fact | None, is_used: bool, leading: tuple[Size, Size], other: Size) -> None:
        """A gate has a number for each head, or else `other` numbers."""
        if is_used != (gate is not None):
            raise ShapeError(f"the update_rule {self.update_rule!r} {'needs' if is_used else 'takes no'} {name}")
        if gate is not None:
            check_shape(name, gate, *leading, UNKNOWN)
            count = gate.with_rank(3)[2]
            if equal(count, self.state_heads) is False and equal(count, other) is False:
                raise ShapeError(f"its {name} must have {self.state_heads} or {other} features, but has {count}")

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        past: Array | None = None,
        decay: Array | None = None,
        rate: Array | None = None,
    ) -> Value:
        _, state_shape, history_shape = self.checked(query, key, value, past, decay, rate)
        batch, time, _ = query.shape
        queries = split_heads(query, self.q_num_heads).repeat(self.result_heads // self.q_num_heads, 1)
        queries *= self.scale or 1 / math.sqrt(queries.shape[3])
        keys = split_heads(key, self.kv_num_heads).repeat(self.state_heads // self.kv_num_heads, 1)
        values = split_heads(value, self.state_heads)
        decays = None if decay is None else split_heads(np.exp(decay), self.state_heads)
        rates = None if rate is None else split_heads(rate, rate.shape[2])
        state = np.zeros(state_shape, query.dtype) if past is None else past
        history = np.empty(history_shape, query.dtype) if self.output_count > 2 else None
        result = np.empty((batch, self.result_heads, time, values.shape[3]), query.dtype)
        for step in range(time):
            gates = (None if gate is None else gate[:, :, step] for gate in (decays, rates))
            state = linear_attention_step(state, keys[:, :, step], values[:, :, step], *gates)
            result[:, :, step : step + 1] = shared_product(queries[:, :, step : step + 1], state)
            if history is not None:
                history[:, step] = state
        return join_heads(result), state, history

    def cost(self, query: Array, key: Array, value: Array, *_: Array) -> int:
        return 3 * query.size * math.prod(value.shape[2:]) // self.kv_num_heads
