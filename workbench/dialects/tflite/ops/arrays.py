"""The ops that move, pick or make elements. On a quantized tensor they work with its codes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.tflite.registry import REGISTRY, op, register_families, register_variant
from workbench.families import batch_blocks, filling, indexing, joining, layout, reshaping, searching, shapes, slicing
from workbench.families.checks import SameShape, checked
from workbench.graph import Array, DType, Quantization, Size
from workbench.graph.dim import minimum
from workbench.kernels.arrays import round_half_away
from workbench.kernels.layout.indexing import scatter_at
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.demands import Lookup
from workbench.ops.fact import Fact
from workbench.ops.registry import variant
from workbench.ops.rules import dims_from, same_dims

register_families(
    {
        "SHAPE": shapes.Shape,
        "RANK": shapes.Rank,
        "BROADCAST_ARGS": shapes.BroadcastShapes,
        "RESHAPE": reshaping.Reshape,
        "EXPAND_DIMS": reshaping.AddAxis,
        "SQUEEZE": variant(reshaping.Squeeze, attribute_operands={"squeeze_dims": 1}),
        "TRANSPOSE": layout.Transpose,
        "TILE": layout.Tile,
        "BROADCAST_TO": layout.Broadcast,
        "PAD PADV2": layout.PadByPairs,
        "MIRROR_PAD": layout.MirrorPad,
        "REVERSE_V2": layout.Reverse,
        "SPACE_TO_BATCH_ND": batch_blocks.SpaceToBatch,
        "BATCH_TO_SPACE_ND": batch_blocks.BatchToSpace,
        "PACK": joining.Pack,
        "UNPACK": joining.Unpack,
        "SPLIT": variant(joining.Split, moved_input=(0, 2), moves=slice(1, 2)),
        "SPLIT_V": variant(joining.Split, has_a_free_size=True),
        "SLICE": slicing.Slice,
        "DYNAMIC_UPDATE_SLICE": slicing.DynamicUpdateSlice,
        "GATHER_ND": indexing.GatherAt,
        "FILL": variant(filling.Fill, allocates=True, moves=slice(1, 2)),
        "RANGE": variant(filling.Range, may_point_away=False),
        "ONE_HOT": variant(filling.OneHot, attribute_settings={"axis": "axis"}),
        "WHERE": searching.NonZero,
        "UNIQUE": variant(searching.Unique, gives_several=True),
    }
)
register_families(
    {"DEPTH_TO_SPACE": layout.DepthToSpace, "SPACE_TO_DEPTH": layout.SpaceToDepth},
    attribute_settings={"block_size": "block"},
)
register_variant(
    layout.ReverseSequence, "REVERSE_SEQUENCE", attribute_settings={"seq_dim": "time_axis", "batch_dim": "batch_axis"}
)
register_variant(
    indexing.Gather, "GATHER", attribute_operands={"axis": 2}, attribute_settings={"batch_dims": "batch_axes"}
)


class ReshapeByOption(reshaping.Reshaping):
    """In older files the target is an option, in which a lone 0 stands for a scalar."""

    def setup(self) -> None:
        target = self.attrs["new_shape"]
        self._target = np.array(() if target == (0,) else target, np.int32)
        self._reshape = reshaping.Reshape(self.node, self.signature, self.context)

    def shapes(self, x: Fact) -> Inferred:
        return self._reshape.shapes(x, Fact.of(self._target))

    def compute(self, x: Array) -> Value:
        return self._reshape.compute(x, self._target)


REGISTRY.with_one_input["RESHAPE"] = ReshapeByOption


@op("CONCATENATION")
class Concatenation(joining.Concat):
    """A part with other scales than the result's is brought to those."""

    attribute_operands: ClassVar = {"axis": 0}

    def setup(self) -> None:
        if self.attrs["fused_activation_function"] != "NONE":
            raise ValueError("a fused activation is not supported for it")
        self._result = self.type_of_output(0).quantization
        self._parts = [each.quantization for each in self.types_of_inputs]

    def compute(self, axis: Array, *xs: Array) -> Value:
        return super().compute(axis, *map(self._rescaled, xs, self._parts))

    def _rescaled(self, x: Array, own: Quantization | None) -> Array:
        if own is None or self._result is None or self._result == own:
            return x
        factor = np.float32(own.scales[0]) * (1 / np.float32(self._result.scales[0]))
        steps = round_half_away(x.astype(np.float32) * factor - own.zero_points[0] * factor)
        return np.asarray((steps + self.zero).clip(*DType.of(x.dtype).limits), x.dtype)


@op("STRIDED_SLICE")
class StridedSlice(slicing.StridedSlice):
    offset: bool
    """Whether each end counts from its begin."""

    def index(self, begin: Sequence[Size], end: Sequence[Size], strides: Sequence[Size]) -> slicing.Index:
        ends = [start + stop for start, stop in zip(begin, end, strict=True)] if self.offset else end
        return super().index(begin, ends, strides)


@op("EMBEDDING_LOOKUP")
class EmbeddingLookup(indexing.Gather):
    """Its indices come first. It gives the rows of a quantized table as floats, unless its result is quantized too."""

    moved_input = (0, 1)
    moves = slice(1, 2)

    def lookup(self, *inputs: Fact) -> Lookup | None:
        return Lookup(0, inputs[1].size_of(0))

    @property
    def obeys_laws(self) -> bool:
        return False

    def compute(self, x: Array, indices: Array, axis: Array | None = None) -> Value:
        rows, table = super().compute(x, indices), self.types_of_inputs[1].quantization
        if table is None or self.output_dtypes[0] != "float32":
            return rows
        if table.axis not in (None, 0):
            raise ValueError("its table must have one scale, or one for each row")
        scales = np.broadcast_to(np.array(table.scales, np.float32), len(x))[indices]
        codes = rows.view(np.int8) if rows.dtype == np.uint8 else rows
        return codes.astype(np.float32) * scales.reshape(*indices.shape, *[1] * (x.ndim - 1))


@op("SCATTER_ND")
class ScatterNd(Op):
    """Adds updates to zeros."""

    allocates = True

    def infer(self, indices: Fact, updates: Fact, shape: Fact) -> Inferred:
        return dims_from(shape)

    def run(self, indices: Array, updates: Array, shape: Array) -> Value:
        result = np.zeros(shape.tolist(), updates.dtype)
        scatter_at(result, indices, np.asarray(updates), np.add)
        return result


@op("SPARSE_TO_DENSE")
class SparseToDense(Op):
    allocates = True

    def infer(self, indices: Fact, shape: Fact, values: Fact, default: Fact) -> Inferred:
        return dims_from(shape)

    def run(self, indices: Array, shape: Array, values: Array, default: Array) -> Value:
        result = np.full(shape.tolist(), default.reshape(()), values.dtype)
        points = indices if indices.ndim == 2 else indices.reshape(-1, 1)
        scatter_at(result, points, np.broadcast_to(values, len(points)), None)
        return result


@op("ZEROS_LIKE")
class ZerosLike(SameShape):
    allocates = True

    def run(self, x: Array) -> Value:
        return np.zeros_like(x)


@op("MATRIX_DIAG")
class MatrixDiag(Op):
    allocates = True

    def infer(self, diagonal: Fact) -> Inferred:
        dims = diagonal.with_min_rank(1)
        return dims and (*dims, dims[-1])

    def run(self, diagonal: Array) -> Value:
        return _with_diagonal(np.zeros(checked(self, diagonal), diagonal.dtype), diagonal)


@op("MATRIX_SET_DIAG")
class MatrixSetDiag(Op):
    allocates = True

    def infer(self, x: Fact, diagonal: Fact) -> Inferred:
        if dims := x.with_min_rank(2):
            same_dims(diagonal.dims, (*dims[:-2], minimum(*dims[-2:])), what="given and expected diagonals' shapes")
        return dims

    def run(self, x: Array, diagonal: Array) -> Value:
        checked(self, x, diagonal)
        return _with_diagonal(np.array(x), diagonal)


def _with_diagonal(matrices: Array, diagonal: Array) -> Any:
    places = np.arange(diagonal.shape[-1])
    matrices[..., places, places] = diagonal
    return matrices
