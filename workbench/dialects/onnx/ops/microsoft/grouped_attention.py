"""The attention of decoders: query heads that share keys, a cache, and rotation by position."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.microsoft.common import padded_operands, runtime_op
from workbench.dialects.onnx.ops.microsoft.masks import check_attention_bias
from workbench.dialects.onnx.ops.microsoft.rotary import check_positions, rotated_at, table_dims
from workbench.dialects.onnx.ops.nn.common import check_choice, check_least, check_shape
from workbench.dialects.onnx.options import PartlySupported
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import equal, maximum
from workbench.kernels.layout.indexing import split_by_sizes
from workbench.kernels.products.attention import (
    attention_weights,
    join_heads,
    shared_product,
    split_heads,
    weights_with_sinks,
)
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import divided, reaches, same

T = TypeVar("T", Fact, Array)

_SCORES = 1
_WEIGHTS = 2
"""The choices of `qk_output`."""


class _Operands(NamedTuple, Generic[T]):
    query: T
    key: T | None
    value: T | None
    past_key: T | None
    past_value: T | None
    last_positions: T
    """For each row of the batch, how many tokens it has after this run, less one."""
    total: T
    """The most tokens that any row has after this run."""
    cosines: T | None
    sines: T | None
    positions: T | None
    bias: T | None
    sinks: T | None


def _named(operands: Sequence[Any]) -> _Operands[Any]:
    count = len(_Operands._fields)
    return _Operands(*padded_operands(operands[:count], count))


@runtime_op("GroupQueryAttention")
class GroupQueryAttention(OnnxOp, PartlySupported):
    """Without a key, the query holds the heads of all three side by side.

    The past may be longer than its tokens. The new ones are written after those, and the rest of the present is zeros.
    A run whose tokens are all new is a first prompt, whose rows may be padded at their ends. A layer that shares
    another's cache has a key and a value of no tokens.
    """

    category = Category.LAYER
    allocates = True
    in_float32 = True
    settings = (7, 8)
    cache_results = (1, 2)
    unsupported_inputs = ("k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens")
    supported_values: ClassVar = {
        "k_quant_type": ("NONE",),
        "v_quant_type": ("NONE",),
        "kv_cache_bit_width": (0,),
        "sliding_window_cache": (0,),
    }

    causal: int
    do_rotary: int = 0
    kv_num_heads: int
    local_window_size: int
    num_heads: int
    qk_output: int
    rotary_interleaved: int = 0
    scale: float = 0.0
    smooth_softmax: int
    softcap: float = 0.0

    def setup(self) -> None:
        check_least("num_heads", self.num_heads, 1)
        check_least("kv_num_heads", self.kv_num_heads, 1)
        check_choice("causal", self.causal, (0, 1))
        check_choice("qk_output", self.qk_output, (0, _SCORES, _WEIGHTS))
        if self.num_heads % self.kv_num_heads:
            raise ValueError(f"its num_heads {self.num_heads} is no multiple of its kv_num_heads {self.kv_num_heads}")
        if not self.causal and self.local_window_size != -1:
            raise ValueError("it takes a local_window_size only if it is causal")
        if self.has_output(3) != bool(self.qk_output):
            raise ValueError("it has the output output_qk if, and only if, qk_output says what that holds")
        dtypes = _named(self.ports.in_position(self.input_dtypes))
        if dtypes.query and dtypes.past_key and dtypes.past_key is not dtypes.query:
            raise ValueError(f"there is no support for a cache of {dtypes.past_key} with a query of {dtypes.query}")
        self.gives(None, dtypes.query, dtypes.query)

    def shapes(self, *operands: Any) -> Inferred:
        given: _Operands[Fact] = _named(operands)
        batch, queries, _ = given.query.with_rank(3)
        width = self._head_width(given)
        same(given.last_positions.size, batch, "number of seqlens_k and batch")
        same(given.total.size, 1, "number of total_sequence_length and 1")
        total = given.total.scalar
        past = self._past_length(given, width)
        if not reaches(total, queries):
            raise ShapeError(f"its total_sequence_length {total} is less than its {queries} new tokens")
        new = queries if given.key is None else given.key.size_of(1)
        if not reaches(past + new, total):
            raise ShapeError(f"its total_sequence_length {total} is more than {past} cached and {new} new tokens")
        self._check_rotation(given, width)
        check_attention_bias(given.bias, batch, self.num_heads, queries, UNKNOWN)
        if given.bias is not None and not reaches(given.bias.size_of(3), total):
            raise ShapeError(f"its attention_bias {given.bias} has fewer columns than its {total} tokens")
        check_shape("head_sink", given.sinks, self.num_heads)
        present = batch, self.kv_num_heads, maximum(past, total), width
        return (batch, queries, self.num_heads * width), present, present, (batch, self.num_heads, queries, total)

    def _head_width(self, given: _Operands[Fact]) -> Size:
        batch, queries, features = given.query.with_rank(3)
        if (given.key is None) != (given.value is None):
            raise ShapeError("it takes a key and a value together")
        if given.key is None:
            return divided(features, self.num_heads + 2 * self.kv_num_heads, "features")
        new = given.key.with_rank(3)[1]
        if equal(new, 0) is False:
            same(new, queries, "numbers of keys and of queries")
        width = divided(features, self.num_heads, "features")
        check_shape("the key", given.key, batch, new, self.kv_num_heads * width)
        check_shape("the value", given.value, batch, new, self.kv_num_heads * width)
        return width

    def _past_length(self, given: _Operands[Fact], width: Size) -> Size:
        if (given.past_key is None) != (given.past_value is None):
            raise ShapeError("it takes past_key and past_value together")
        length = 0 if given.past_key is None else given.past_key.with_rank(4)[2]
        dims = given.query.size_of(0), self.kv_num_heads, length, width
        check_shape("past_key", given.past_key, *dims)
        check_shape("past_value", given.past_value, *dims)
        return length

    def _check_rotation(self, given: _Operands[Fact], width: Size) -> None:
        if self.do_rotary != 1:
            return
        if given.cosines is None or given.sines is None:
            raise ShapeError("with do_rotary it needs cos_cache and sin_cache")
        tabled, pairs = table_dims(given.cosines, given.sines)
        if not reaches(width, 2 * pairs):
            raise ShapeError(f"it rotates {2 * pairs} features of heads that have only {width}")
        if given.positions is None:
            check_positions(given.total.scalar, tabled)
        check_shape("position_ids", given.positions, given.query.size_of(0), given.query.size_of(1))

    def compute(self, *operands: Any) -> Value:
        _, present_shape, _, _ = self.checked(*operands)
        given: _Operands[Array] = _named(operands)
        query, key, value = self._heads(given)
        queries = query.shape[2]
        total = given.total.item()
        lengths = given.last_positions.reshape(-1, 1).astype(np.int64) + 1
        starts = np.zeros_like(lengths) if queries == total else lengths - queries
        if ((lengths < 1) | (lengths > total) | (starts < 0)).any():
            raise ValueError(
                f"its seqlens_k {given.last_positions.tolist()} do not fit {queries} new tokens of {total} in all"
            )
        places = starts + np.arange(queries)
        shares_a_cache = not key.shape[2]
        if self.do_rotary == 1:
            query = self._rotated(query, places, given)
            key = key if shares_a_cache else self._rotated(key, places, given)
        kept = lengths if shares_a_cache else starts
        keys = _appended(given.past_key, key, kept, present_shape)
        values = _appended(given.past_value, value, kept, present_shape)
        scores = self._scores(query, keys[:, :, :total], given.bias)
        is_hidden = self._hidden_keys(places, lengths, total)
        np.copyto(scores, -np.inf, where=is_hidden)
        sinks = np.zeros(1) if given.sinks is None and self.smooth_softmax == 1 else given.sinks
        weights = attention_weights(scores) if sinks is None else weights_with_sinks(scores, sinks)
        result = join_heads(shared_product(weights, values[:, :, :total]))
        return result, keys, values, np.where(is_hidden, 0, scores) if self.qk_output == _SCORES else weights

    def _heads(self, given: _Operands[Array]) -> list[Array]:
        """The query, the key and the value, each [batch, heads, positions, width]."""
        if given.key is None or given.value is None:
            heads = split_heads(given.query, self.num_heads + 2 * self.kv_num_heads)
            return split_by_sizes(heads, 1, [self.num_heads, self.kv_num_heads, self.kv_num_heads])
        shared = [split_heads(operand, self.kv_num_heads) for operand in (given.key, given.value)]
        return [split_heads(given.query, self.num_heads), *shared]

    def _rotated(self, heads: Array, places: Array, given: _Operands[Array]) -> Array:
        """Of the position_ids of a first prompt only the first counts, as the start of every row."""
        assert given.cosines is not None and given.sines is not None
        positions = places if given.positions is None else given.positions
        if given.positions is not None and heads.shape[2] == given.total.item():
            positions = places + given.positions[:1, :1]
        return rotated_at(heads, positions, given.cosines, given.sines, interleaved=self.rotary_interleaved == 1)

    def _scores(self, query: Array, keys: Array, bias: Array | None) -> Array:
        scale = self.scale or 1 / math.sqrt(query.shape[3] or 1)
        scores = shared_product(query * scale, keys.swapaxes(2, 3))
        if self.softcap > 0:
            scores = self.softcap * np.tanh(scores / self.softcap)
        if bias is not None:
            scores += bias[..., : keys.shape[2]]
        return scores

    def _hidden_keys(self, places: Array, lengths: Array, total: int) -> Array:
        """[batch, 1, queries, keys], from the queries' places [batch, queries] and the rows' lengths [batch, 1]."""
        ends = (np.minimum(places + 1, lengths) if self.causal else lengths)[:, None, :, None]
        columns = np.arange(total)
        is_hidden: Array = columns >= ends
        if self.local_window_size >= 0:
            is_hidden |= columns < ends - self.local_window_size
        return is_hidden

    def cost(self, query: Array, *others: Array) -> int:
        return 2 * query.size * max(math.prod(operand.shape[-2:-1]) for operand in (query, *others[:4]))

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        """The scores and their weighted sum, in full. Unless the total is known, the cache counts as full."""
        given: _Operands[Fact] = _named(self.operands(inputs, Fact.of))
        total = given.total.scalar
        if total is UNKNOWN:
            total = given.query.size_of(1) + (0 if given.past_key is None else given.past_key.size_of(2))
        return 2 * outputs[0].size * total


def _appended(past: Array | None, new: Array, starts: Array, shape: tuple[int, ...]) -> Array:
    """A new cache, in which each row has its past up to its start, then the new positions, and then zeros."""
    present = np.zeros(shape, new.dtype)
    for row, start in enumerate(starts.ravel().tolist()):
        if past is not None:
            present[row, :, :start] = past[row, :, :start]
        present[row, :, start : start + new.shape[2]] = new[row]
    return present
