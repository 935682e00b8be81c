"""BERT's first layer: the normalized sum of the embeddings of words, positions and segments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.onnx.ops.microsoft.common import check_repeats, padded_operands, runtime_op
from workbench.dialects.onnx.ops.nn.common import check_least, check_shape, single_number
from workbench.dialects.onnx.ops.nn.normalization import Normalizes
from workbench.dialects.onnx.options import PartlySupported
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array
from workbench.kernels.layout.indexing import check_indices
from workbench.kernels.quantized.linear import dequantized
from workbench.kernels.reductions.normalization import standardized
from workbench.ops.base import Inferred, Value
from workbench.ops.demands import Lookup
from workbench.ops.fact import Fact
from workbench.ops.rules import reaches, same, same_dims

_WEIGHTS = ("word_embedding", "position_embedding", "segment_embedding", "gamma", "beta")
"""The operands from the third on."""


@runtime_op("EmbedLayerNormalization")
class EmbedLayerNormalization(Normalizes, PartlySupported):
    """It also gives the number of ones in each row of the mask, and the sum before it is normalized."""

    supported_values: ClassVar = {"mask_index_type": (0, 1)}
    epsilon: float

    def setup(self) -> None:
        check_least("epsilon", self.epsilon, 0)

    def shapes(self, *operands: Any) -> Inferred:
        ids, segment_ids, words, positions, segments, scale, offset, mask, position_ids = padded_operands(operands, 9)
        if (segment_ids is None) != (segments is None):
            raise ShapeError("it takes segment_ids and segment_embedding together")
        others = [operand.dims for operand in (segment_ids, mask) if operand is not None]
        batch, length = same_dims(ids.with_rank(2), *others, what="shapes of input_ids, segment_ids and the mask") or ()
        width = same(words.with_rank(2)[1], positions.with_rank(2)[1], "embeddings' widths")
        check_shape("segment_embedding", segments, UNKNOWN, width)
        check_shape("gamma", scale, width)
        check_shape("beta", offset, width)
        if position_ids is not None:
            check_shape("position_ids", position_ids, UNKNOWN, length)
            check_repeats("position_ids", position_ids, (batch,))
        elif not reaches(positions.size_of(0), length):
            raise ShapeError(f"it has embeddings for {positions.size_of(0)} positions, but is given {length}")
        return (batch, length, width), (batch,), (batch, length, width)

    def compute(self, *operands: Any) -> Value:
        self.checked(*operands)
        return self.embedded(lambda name, values: values, *operands)

    def embedded(self, real: Callable[[str, Array], Array], *operands: Any) -> Value:
        """The results. `real` gives the floats for some of the values of the weight with that name."""
        ids, segment_ids, words, positions, segments, scale, offset, mask, position_ids = padded_operands(operands, 9)

        def rows(name: str, table: Array, indices: Array) -> Array:
            check_indices(indices, len(table), f"the {name} index")
            return real(name, table.take(indices, 0))

        total = rows("word_embedding", words, ids)
        total += rows(
            "position_embedding", positions, np.arange(ids.shape[1]) if position_ids is None else position_ids
        )
        if segments is not None:
            total += rows("segment_embedding", segments, segment_ids)
        result, _, _ = standardized(total, (2,), self.epsilon)
        result *= real("gamma", scale)
        result += real("beta", offset)
        lengths = np.zeros(len(ids), np.int32) if mask is None else (mask == 1).sum(1, np.int32)
        return result, lengths, total

    def lookup(self, *inputs: Fact) -> Lookup:
        return Lookup(0, self.operands(inputs, Fact.of)[2].size_of(0))


@runtime_op("QEmbedLayerNormalization")
class QEmbedLayerNormalization(EmbedLayerNormalization):
    """After the mask come a scale for each of its five weights, and then a zero point for each."""

    code_operands = (2, 3, 4, 5, 6)
    settings = tuple(range(8, 18))

    def shapes(self, *operands: Any) -> Inferred:
        if len({operands[position] is None for position in (4, 10, 15)}) > 1:
            raise ShapeError("it takes segment_embedding together with its scale and its zero point")
        return super().shapes(*operands[:8])

    def compute(self, *operands: Any) -> Value:
        self.checked(*operands)
        scales = dict(zip(_WEIGHTS, operands[8:13], strict=True))
        zeros = dict(zip(_WEIGHTS, operands[13:], strict=True))

        def real(name: str, codes: Array) -> Array:
            scale = single_number(f"{name}_scale", scales[name])
            return dequantized(codes, scale, single_number(f"{name}_zero_point", zeros[name]))

        return self.embedded(real, *operands[:8])
