"""Rotary position embedding, by tables of cosines and sines with a row for each position."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.microsoft.common import runtime_op
from workbench.dialects.onnx.ops.nn.common import check_least, check_shape
from workbench.dialects.onnx.options import PartlySupported
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.kernels.layout.indexing import check_indices
from workbench.kernels.products.attention import join_heads, rotated, split_heads
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.demands import Lookup
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import divided, reaches, same, same_dims


def table_dims(cosines: Fact, sines: Fact) -> Dims:
    """The number of positions, and that of the pairs that are rotated."""
    return same_dims(cosines.with_rank(2), sines.dims, what="shapes of cos_cache and sin_cache") or ()


def check_positions(length: Size, tabled: Size) -> None:
    if not reaches(tabled, length):
        raise ShapeError(f"it has angles for {tabled} positions, but is given {length}")


def rotated_at(x: Array, positions: Array, cosines: Array, sines: Array, *, interleaved: bool) -> Array:
    """Rotates [batch, heads, positions, width] by the angles of positions [batch or 1, positions]."""
    check_indices(positions, len(cosines), "the position")
    return rotated(x, cosines[positions][:, None], sines[positions][:, None], interleaved=interleaved)


@runtime_op("RotaryEmbedding")
class RotaryEmbedding(OnnxOp, PartlySupported):
    """A single position is that of the first token. Unless the heads are counted, the tables tell their width."""

    category = Category.MATH
    allocates = True
    in_float32 = True
    settings = (2, 3)
    supported_values: ClassVar = {"scale": (1.0,)}

    interleaved: int = 0
    is_packed_batching: int = 0
    num_heads: int = 0
    rotary_embedding_dim: int = 0

    def setup(self) -> None:
        check_least("num_heads", self.num_heads, 0)
        check_least("rotary_embedding_dim", self.rotary_embedding_dim, 0)
        if self.rotary_embedding_dim and not self.num_heads:
            raise ValueError("with a rotary_embedding_dim it needs num_heads")

    def shapes(self, x: Fact, positions: Fact, cosines: Fact, sines: Fact) -> Inferred:
        if x.rank not in (None, 3, 4):
            raise ShapeError(f"its input must have rank 3 or 4, but is {x}")
        tabled, pairs = table_dims(cosines, sines)
        if pairs == 0:
            raise ShapeError("its cos_cache has no angles")
        width = self._head_width(x, pairs)
        same(self.rotary_embedding_dim or width, 2 * pairs, "rotated features and twice the width of cos_cache")
        if not reaches(width, self.rotary_embedding_dim):
            raise ShapeError(f"it rotates {self.rotary_embedding_dim} features of heads that have only {width}")
        if positions.rank in (0, 1):
            same(positions.size, 1, "number of position_ids of rank 1 and 1")
        elif positions.rank is not None:
            check_shape("position_ids", positions, x.size_of(0), x.size_of(-2))
        if not self.is_packed_batching:
            check_positions(x.size_of(-2), tabled)
        return x.dims

    def _head_width(self, x: Fact, pairs: Size) -> Size:
        if x.rank != 3:
            return x.size_of(3)
        if self.num_heads:
            return divided(x.size_of(2), self.num_heads, "features")
        if not isinstance(pairs, int):
            return UNKNOWN
        divided(x.size_of(2), 2 * pairs, "features")
        return 2 * pairs

    def compute(self, x: Array, positions: Array, cosines: Array, sines: Array) -> Value:
        self.checked(x, positions, cosines, sines)
        if positions.ndim < 2:
            positions = positions + np.arange(x.shape[-2])[None]
        heads = x if x.ndim == 4 else split_heads(x, self.num_heads or x.shape[2] // (2 * cosines.shape[1]))
        result = rotated_at(heads, positions, cosines, sines, interleaved=bool(self.interleaved))
        return result if x.ndim == 4 else join_heads(result)

    def lookup(self, x: Fact, positions: Fact, cosines: Fact, sines: Fact) -> Lookup:
        return Lookup(1, cosines.size_of(0))
