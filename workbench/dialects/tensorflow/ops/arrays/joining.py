"""Joining tensors and taking them apart."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects.tensorflow.registry import op, register_families, register_variant, standalone
from workbench.families.joining import Concat, Pack, Split, Unpack
from workbench.graph import Array
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same_dims

register_variant(Concat, "ConcatV2", moved_input=(-1, 0), moves=slice(0, -1), host_memory=("axis",))
register_variant(Concat, "Concat", moves=slice(1, None), host_memory=("concat_dim",))
register_variant(
    Split, "Split", moved_input=(0, 2), moves=slice(1, 2), scalar_operands=(2,), host_memory=("split_dim",)
)
register_variant(Split, "SplitV", has_a_free_size=True, host_memory=("size_splits", "split_dim"))


@op("ConcatOffset")
class ConcatOffset(Op):
    keeps_sign = True

    def infer(self, axis: Fact, *shapes: Fact) -> Inferred:
        return [same_dims(*[shape.with_rank(1) for shape in shapes])] * len(shapes)

    def symbolic(self, axis: Fact, *shapes: Fact) -> Value:
        along = axis.scalar
        elements = [shape.elements for shape in shapes if shape.elements is not None]
        return self._offsets(along, elements) if isinstance(along, int) and len(elements) == len(shapes) else None

    def run(self, axis: Array, *shapes: Array) -> Value:
        standalone("Concat", N=len(shapes)).infer(Fact.of(axis), *[Fact(None, shape.tolist()) for shape in shapes])
        return self._offsets(axis.item(), shapes)

    @staticmethod
    def _offsets(axis: int, shapes: Sequence[Array]) -> list[Array]:
        sizes = np.stack(shapes)
        offsets = np.zeros_like(sizes)
        offsets[1:, axis] = sizes[:-1, axis].cumsum()
        return list(offsets)


register_families({"Pack": Pack, "Unpack": Unpack})
