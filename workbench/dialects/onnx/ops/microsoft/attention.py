"""Attention with as many heads for keys as for queries."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.microsoft.common import padded_operands, runtime_op
from workbench.dialects.onnx.ops.microsoft.masks import check_attention_bias, check_mask, hidden_by_mask
from workbench.dialects.onnx.ops.microsoft.products import IntegerProduct
from workbench.dialects.onnx.ops.nn.common import check_least, check_shape, single_number
from workbench.dialects.onnx.ops.quantized.products import RightFactor, across
from workbench.dialects.onnx.options import PartlySupported
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import product
from workbench.kernels.products.attention import attention_weights, join_heads, shared_product, split_heads
from workbench.kernels.products.matrices import stacked_product
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import divided, same, same_dims


class Attends(OnnxOp, PartlySupported):
    """Attention over [batch, heads, positions, width]. A mask only lowers a score, by `mask_filter_value`."""

    category = Category.LAYER
    in_float32 = True

    mask_filter_value: float = -10000.0
    num_heads: int
    scale: float = 0.0
    unidirectional: int

    def setup(self) -> None:
        check_least("num_heads", self.num_heads, 1)

    def scores(self, query: Array, key: Array, past: int, mask: Array | None, bias: Array | None) -> Array:
        """What the softmax is taken of. The first `past` keys are from earlier runs."""
        batch, _, queries, width = query.shape
        keys = key.shape[2]
        scores = shared_product(query * (self.scale or 1 / math.sqrt(width or 1)), key.swapaxes(2, 3))
        if bias is not None:
            scores += bias
        if mask is not None:
            scores += hidden_by_mask(mask, batch, keys) * np.float32(self.mask_filter_value)
        if self.unidirectional == 1:  # the last query sees all keys, even if more are new than there are queries
            is_later = np.arange(keys) > np.arange(queries - 1)[:, None] + past
            np.copyto(scores[:, :, :-1], np.finfo(scores.dtype).min, where=is_later)
        return scores

    def attended(self, scores: Array, value: Array) -> Array:
        return join_heads(shared_product(attention_weights(scores), value))


@runtime_op("Attention")
class Attention(Attends):
    """Self-attention that first projects its input. Its cache has the keys and the values in one tensor."""

    unsupported_inputs = ("past_sequence_length",)
    supported_values: ClassVar = {"do_rotary": (0,), "past_present_share_buffer": (0,)}
    cache_results = (1,)

    qkv_hidden_sizes: tuple[int, ...] = ()

    def setup(self) -> None:
        super().setup()
        sizes = self.qkv_hidden_sizes
        check_least("qkv_hidden_sizes", sizes, 1)
        if sizes and (len(sizes) != 3 or sizes[0] != sizes[1]):
            raise ValueError(f"its qkv_hidden_sizes must be three, the first two equal, but are {list(sizes)}")

    def float_operands(self, operands: Sequence[Any]) -> list[Any]:
        """The input, the weights, the bias, the mask, the past and the attention bias."""
        return padded_operands(operands, 6)

    def _widths(self, columns: Size) -> tuple[Size, Size]:
        """Of all heads' keys, and of their values."""
        if not self.qkv_hidden_sizes:
            width = divided(columns, 3, "columns of weights")
            return width, width
        same(columns, sum(self.qkv_hidden_sizes), "weights' columns and the sum of qkv_hidden_sizes")
        return self.qkv_hidden_sizes[1], self.qkv_hidden_sizes[2]

    def shapes(self, *operands: Any) -> Inferred:
        x, weights, bias, mask, past, attention_bias = self.float_operands(operands)
        batch, queries, features = x.with_rank(3)
        rows, columns = weights.with_rank(2)
        same(features, rows, "input's width and weights' rows")
        check_shape("the bias", bias, columns)
        key_width, value_width = self._widths(columns)
        head_width = divided(key_width, self.num_heads, "features of keys")
        divided(value_width, self.num_heads, "features of values")
        if past is not None or self.has_output(1):
            same(key_width, value_width, "cached keys' and values' widths")
        check_shape("past", past, 2, batch, self.num_heads, UNKNOWN, head_width)
        keys = queries if past is None else queries + past.size_of(3)
        check_mask(mask, batch, queries, keys)
        check_attention_bias(attention_bias, batch, self.num_heads, queries, keys)
        return (batch, queries, value_width), (2, batch, self.num_heads, keys, head_width)

    def compute(self, *operands: Any) -> Value:
        self.checked(*operands)
        return self.after_projection(stacked_product(operands[0], operands[1]), operands)

    def after_projection(self, projected: Array, operands: Sequence[Any]) -> Value:
        _, _, bias, mask, past, attention_bias = self.float_operands(operands)
        if bias is not None:
            projected += bias
        width = self.qkv_hidden_sizes[0] if self.qkv_hidden_sizes else projected.shape[2] // 3
        query, key, value = (split_heads(part, self.num_heads) for part in np.split(projected, [width, 2 * width], 2))
        if past is not None:
            key = np.concatenate([past[0], key], 2)
            value = np.concatenate([past[1], value], 2)
        scores = self.scores(query, key, key.shape[2] - query.shape[2], mask, attention_bias)
        return self.attended(scores, value), np.stack([key, value]) if self.has_output(1) else np.empty(0, key.dtype)

    def cost(self, x: Array, weights: Array, *_: Array) -> int:
        return math.prod(x.shape[:2]) * (weights.size + math.prod(x.shape[1:]))

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        """The projection, the scores and their weighted sum."""
        (batch, queries, _), present = self.shapes(*self.operands(inputs, Fact.of))
        weights = inputs[1]
        key_width, value_width = self._widths(weights.size_of(1))
        return product([batch, queries, weights.size + present[3] * (key_width + value_width)])


@runtime_op("QAttention")
class QAttention(IntegerProduct, Attention):
    """Only the projection is in integers."""

    allocates = False
    code_operands = (0, 1)
    settings = (3, 4, 6, 7)
    factor_at = (1, 7)

    def float_operands(self, operands: Sequence[Any]) -> list[Any]:
        x, weights, bias, _, _, mask, _, _, past = padded_operands(operands, 9)
        return [x, weights, bias, mask, past, None]

    def with_factor(self, factor: RightFactor, *operands: Any) -> Value:
        x, weights, _, x_scale, weight_scale, _, x_zero, _, _ = padded_operands(operands, 9)
        zero = None if x_zero is None else single_number("input_zero_point", x_zero)
        projected = factor.product_with(x, zero).astype(np.float32)
        projected *= single_number("input_scale", x_scale) * across(weight_scale, weights, -2)
        return self.after_projection(projected, operands)


@runtime_op("MultiHeadAttention")
class MultiHeadAttention(Attends):
    """Keys and values of rank 4 are already split into heads, and have their part of the bias."""

    unsupported_inputs = ("past_sequence_length", "cache_indirection")
    cache_results = (1, 2)

    def setup(self) -> None:
        super().setup()
        if len(self.input_dtypes) + len(self.ports.absent_inputs) < 3 or {1, 2} & set(self.ports.absent_inputs):
            raise ValueError("there is no support for packed QKV or packed KV: it needs a key and a value")
        self.gives(None, None, None, self.output_dtype(3) or self.input_dtypes[0])

    def _head_dims(self, x: Fact) -> Dims:
        if x.rank != 3:
            return same_dims(x.with_rank(4), (UNKNOWN, self.num_heads, UNKNOWN, UNKNOWN), what="numbers of heads") or ()
        batch, positions, width = x.with_rank(3)
        return batch, self.num_heads, positions, divided(width, self.num_heads, "features")

    def shapes(self, *operands: Any) -> Inferred:
        query, key, value, bias, mask, attention_bias, past_key, past_value = padded_operands(operands, 8)
        if (past_key is None) != (past_value is None):
            raise ShapeError("it takes past_key and past_value together")
        if len({key.rank, value.rank} - {None}) > 1:
            raise ShapeError(f"its key and its value must have one rank, but are {key} and {value}")
        if past_key is not None and key.rank == 4:
            raise ShapeError("it takes no past_key with a key of rank 4")
        batch, heads, queries, width = self._head_dims(Fact(None, query.with_rank(3)))
        key_dims = self._head_dims(key)
        value_dims = self._head_dims(value)
        leading = same_dims((batch, heads, UNKNOWN), key_dims[:3], value_dims[:3], what="batches, heads and keys")
        batch, _, keys = leading or ()
        width = same(width, key_dims[3], "query's and key's widths")
        value_width = value_dims[3]
        check_shape("the bias", bias, heads * (2 * width + value_width))
        if past_key is not None:
            past = past_key.with_rank(4)[2]
            check_shape("past_key", past_key, batch, heads, past, width)
            check_shape("past_value", past_value, batch, heads, past, value_width)
            keys += past
        check_mask(mask, batch, queries, keys)
        check_attention_bias(attention_bias, batch, heads, queries, keys)
        present = batch, heads, keys
        result = batch, queries, heads * value_width
        return result, (*present, width), (*present, value_width), (batch, heads, queries, keys)

    def compute(self, *operands: Any) -> Value:
        self.checked(*operands)
        query, key, value, bias, mask, attention_bias, past_key, past_value = padded_operands(operands, 8)
        width = query.shape[2]
        biases = [None] * 3 if bias is None else np.split(bias, [width, 2 * width])
        query, key, value = map(self._by_head, (query, key, value), biases)
        past = 0
        if past_key is not None:
            past = past_key.shape[2]
            key = np.concatenate([past_key, key], 2)
            value = np.concatenate([past_value, value], 2)
        scores = self.scores(query, key, past, mask, attention_bias)
        return self.attended(scores, value), key, value, scores

    def _by_head(self, x: Array, bias: Array | None) -> Array:
        return x if x.ndim == 4 else split_heads(x if bias is None else x + bias, self.num_heads)

    def cost(self, query: Array, key: Array, *_: Array) -> int:
        return 2 * query.size * math.prod(key.shape[-2:-1])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        _, keys, values, scores = self.shapes(*self.operands(inputs, Fact.of))
        return product([*scores, keys[-1] + values[-1]])
