"""Scaled dot-product attention, with the rotation of its inputs and the update of its cache."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.nn.common import check_choice, check_least, check_shape
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import at_least, equal, product
from workbench.kernels.layout.indexing import check_indices, take
from workbench.kernels.layout.padding import padded
from workbench.kernels.products.attention import attention_weights, join_heads, rotated, shared_product, split_heads
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Dims, Fact, format_dims
from workbench.ops.rules import axis_of, divided, reaches, replaced, same, same_dims

_FLOAT64 = 11
_FLOAT_TYPES = (1, 10, _FLOAT64, 16)


def _head_dims(x: Fact, heads: int | None, attribute: str) -> Dims:
    """[batch, heads, positions, width], of an input that has these axes or has its heads side by side."""
    if x.rank != 3:
        return x.with_rank(4)
    if not heads or heads < 0:
        raise ShapeError(f"for an input of rank 3 it needs the attribute {attribute}, above 0")
    batch, positions, width = x.with_rank(3)
    return batch, heads, positions, divided(width, heads, "features")


def _by_head(x: Array, heads: int | None) -> Array:
    return split_heads(x, heads) if heads and x.ndim == 3 else x


@op("Attention")
class Attention(OnnxOp):
    """The softmax is computed in at least the precision that `softmax_precision` names."""

    category = Category.LAYER
    in_float32 = True
    cache_results = (1, 2)

    is_causal: int
    kv_num_heads: int | None = None
    left_window_size: int = -1
    q_num_heads: int | None = None
    qk_matmul_output_mode: int
    right_window_size: int = -1
    scale: float | None = None
    softcap: float
    softmax_precision: int = 1

    def setup(self) -> None:
        check_choice("qk_matmul_output_mode", self.qk_matmul_output_mode, range(4))
        check_choice("softmax_precision", self.softmax_precision, _FLOAT_TYPES)
        check_least("left_window_size", self.left_window_size, -1)
        check_least("right_window_size", self.right_window_size, -1)

    def shapes(
        self,
        query: Fact,
        key: Fact,
        value: Fact,
        mask: Fact | None = None,
        past_key: Fact | None = None,
        past_value: Fact | None = None,
        lengths: Fact | None = None,
    ) -> Inferred:
        if (past_key is None) != (past_value is None) or (past_key is not None and lengths is not None):
            raise ShapeError("it takes past_key and past_value together, and then no nonpad_kv_seqlen")
        ranks = {operand.rank for operand in (query, key, value)} - {None}
        if len(ranks) > 1:
            raise ShapeError(f"its Q, K and V must have one rank, but are {query}, {key} and {value}")
        batch, heads, queries, width = _head_dims(query, self.q_num_heads, "q_num_heads")
        key_dims = _head_dims(key, self.kv_num_heads, "kv_num_heads")
        value_dims = _head_dims(value, self.kv_num_heads, "kv_num_heads")
        leading = same_dims((batch, UNKNOWN, UNKNOWN), key_dims[:3], value_dims[:3], what="batches, heads and keys")
        batch, key_heads, keys = leading or ()
        width, value_width = same(width, key_dims[3], "query's and key's widths"), value_dims[3]
        if key_heads == 0:
            raise ShapeError("its keys have no heads")
        if isinstance(key_heads, int):
            divided(heads, key_heads, "query heads")
        if past_key is not None:
            past = past_key.with_rank(4)[2]
            check_shape("past_key", past_key, batch, key_heads, past, width)
            check_shape("past_value", past_value, batch, key_heads, past, value_width)
            keys += past
        check_shape("nonpad_kv_seqlen", lengths, batch)
        scores = batch, heads, queries, keys
        if mask is not None and mask.dims is not None:
            self._check_mask(mask.dims, scores)
        result = {3: (batch, queries, heads * value_width), 4: (batch, heads, queries, value_width), None: None}
        present = batch, key_heads, keys
        return result[next(iter(ranks), None)], (*present, width), (*present, value_width), scores

    def _check_mask(self, mask: Dims, scores: Dims) -> None:
        pairs = zip(reversed(mask[:-1]), reversed(scores[:-1]), strict=False)
        clashes = any(equal(own, 1) is False and equal(own, size) is False for own, size in pairs)
        if not 1 <= len(mask) <= 4 or clashes or at_least(scores[-1], mask[-1]) is False:
            raise ShapeError(f"its mask {format_dims(mask)} does not fit its scores {format_dims(scores)}")

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        mask: Array | None = None,
        past_key: Array | None = None,
        past_value: Array | None = None,
        lengths: Array | None = None,
    ) -> Value:
        self.checked(query, key, value, mask, past_key, past_value, lengths)
        is_packed = query.ndim == 3
        query = _by_head(query, self.q_num_heads)
        key, value = _by_head(key, self.kv_num_heads), _by_head(value, self.kv_num_heads)
        past = 0
        if past_key is not None and past_value is not None:
            past = past_key.shape[2]
            key, value = np.concatenate([past_key, key], 2), np.concatenate([past_value, value], 2)
        scale = 1 / math.sqrt(query.shape[3] or 1) if self.scale is None else self.scale
        products = shared_product(query * scale, key.swapaxes(2, 3))
        capped = self.softcap * np.tanh(products / self.softcap) if self.softcap > 0 else products
        scores = capped if mask is None else capped + self._bias(mask, capped)
        for is_hidden in self._hidden_keys(query.shape[2], key.shape[2], past, lengths):
            scores = np.where(is_hidden, -np.inf, scores)
        weights = attention_weights(scores.astype(np.float64) if self.softmax_precision == _FLOAT64 else scores)
        weights = weights.astype(query.dtype, copy=False)
        result = shared_product(weights, value).astype(query.dtype, copy=False)
        stages = products, capped, scores, weights
        return join_heads(result) if is_packed else result, key, value, stages[self.qk_matmul_output_mode]

    def _bias(self, mask: Array, scores: Array) -> Array:
        """What a mask adds to the scores. The keys past its end are hidden; in opset 23 one column broadcasts."""
        bias = (np.where(mask, 0, -np.inf) if mask.dtype == bool else mask).astype(scores.dtype, copy=False)
        missing = scores.shape[-1] - mask.shape[-1]
        if not missing or (self.version == 23 and mask.shape[-1] == 1):
            return bias
        return padded(bias, [(0, 0)] * (mask.ndim - 1) + [(0, missing)], -np.inf)

    def _hidden_keys(self, queries: int, keys: int, past: int, lengths: Array | None) -> Iterator[Array]:
        """For each rule but the mask, the keys that it hides from each query."""
        columns, places = np.arange(keys), np.arange(queries)[:, None] + past
        if lengths is not None:
            check_indices(lengths, keys + 1, "the number of keys")
            ends = lengths[:, None, None, None]
            places = places + ends - queries
            yield columns >= ends
        is_decoding = queries == 1 and past > 0  # ONNX Runtime then shows it all the new keys
        if self.is_causal and not is_decoding:
            yield columns > places
        if self.left_window_size >= 0:
            yield places - columns > self.left_window_size
        if self.right_window_size >= 0:
            yield columns - places > self.right_window_size

    def cost(self, query: Array, key: Array, *_: Array) -> int:
        return 2 * query.size * math.prod(key.shape[-2:-1])

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        """The scores and their weighted sum, in full: a mask saves nothing."""
        _, keys, values, scores = self.shapes(*self.operands(inputs, Fact.of))
        return product([*scores, keys[-1] + values[-1]])


@op("RotaryEmbedding")
class RotaryEmbedding(OnnxOp):
    category = Category.MATH
    allocates = True
    in_float32 = True
    settings = (1, 2)

    interleaved: int
    num_heads: int | None = None
    rotary_embedding_dim: int

    def setup(self) -> None:
        check_least("rotary_embedding_dim", self.rotary_embedding_dim, 0)

    def shapes(self, x: Fact, cosines: Fact, sines: Fact, positions: Fact | None = None) -> Inferred:
        batch, _, length, width = _head_dims(x, self.num_heads, "num_heads")
        if at_least(width, self.rotary_embedding_dim) is False:
            raise ShapeError(f"it rotates {self.rotary_embedding_dim} features of heads that have only {width}")
        pairs = divided(self.rotary_embedding_dim or width, 2, "rotated features")
        angles = (batch, length, pairs) if positions is None else (UNKNOWN, pairs)
        same_dims(cosines.dims, sines.dims, angles, what="given and expected shapes of the caches")
        check_shape("position_ids", positions, batch, length)
        return x.dims

    def compute(self, x: Array, cosines: Array, sines: Array, positions: Array | None = None) -> Value:
        self.checked(x, cosines, sines, positions)
        if positions is not None:
            cosines, sines = take(cosines, positions, 0), take(sines, positions, 0)
        heads = _by_head(x, self.num_heads)
        result = rotated(heads, cosines[:, None], sines[:, None], interleaved=bool(self.interleaved))
        return join_heads(result) if x.ndim == 3 else result


@op("TensorScatter")
class TensorScatter(OnnxOp):
    allocates = True
    cache_results = (0,)

    axis: int
    mode: str

    def setup(self) -> None:
        check_choice("mode", self.mode, ("linear", "circular"))

    def shapes(self, cache: Fact, update: Fact, starts: Fact | None = None) -> Inferred:
        rank = update.rank if cache.rank is None else cache.rank
        if rank is None:
            return None
        axis, dims, given = axis_of(self.axis, rank), cache.with_rank(rank), update.with_rank(rank)
        if axis == 0:
            raise ShapeError("its axis must not be that of the batch")
        if not reaches(dims[axis], given[axis]):
            raise ShapeError(f"its update {update} is longer than its cache {cache}")
        check_shape("write_indices", starts, dims[0])
        return same_dims(dims, replaced(given, axis, [UNKNOWN]), what="cache's and update's shapes")

    def compute(self, cache: Array, update: Array, starts: Array | None = None) -> Value:
        self.checked(cache, update, starts)
        axis = axis_of(self.axis, cache.ndim)
        if starts is None:
            starts = np.zeros(len(cache), np.int64)
        places = starts[:, None] + np.arange(update.shape[axis])
        if self.mode == "circular":
            places = np.where(places < 0, places, places % max(cache.shape[axis], 1))
        check_indices(places, cache.shape[axis], "the write index")
        result = cache.copy()
        np.moveaxis(result, axis, 1)[np.arange(len(cache))[:, None], places] = np.moveaxis(update, axis, 1)
        return result
