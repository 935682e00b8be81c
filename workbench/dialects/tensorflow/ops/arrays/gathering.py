"""Reading and writing elements by index."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import with_numeric_gaps
from workbench.dialects.tensorflow.registry import op, register_variant, standalone
from workbench.families import indexing
from workbench.families.checks import checked
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import maximum
from workbench.kernels.arrays import zeros
from workbench.kernels.layout.indexing import check_indices
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import dims_from, same_dims

register_variant(indexing.Gather, "Gather")
register_variant(indexing.Gather, "GatherV2", attribute_settings={"batch_dims": "batch_axes"}, host_memory=("axis",))


class _ByCoordinates(indexing.ByCoordinates):
    bad_indices_policy: str

    def setup(self) -> None:
        self.skips_outside = self.bad_indices_policy == "IGNORE"


@op("GatherNd")
class GatherNd(_ByCoordinates, indexing.GatherAt):
    def symbolic(self, *inputs: Fact) -> Value:
        return with_numeric_gaps(super().symbolic(*inputs))


@op("TensorScatterUpdate")
class TensorScatter(_ByCoordinates, indexing.ScatterAt):
    """Its indices may also be a plain list of rows."""

    def scatter(self, target: Array, indices: Array, updates: Array) -> Array:
        are_rows = indices.ndim == 1 and updates.shape == (len(indices), *target.shape[1:])
        return super().scatter(target, indices[:, None] if are_rows else indices, updates)


register_variant(TensorScatter, "TensorScatterAdd ScatterNdNonAliasingAdd", combine=np.add)
register_variant(TensorScatter, "TensorScatterSub", combine=np.subtract)
register_variant(TensorScatter, "TensorScatterMax", combine=np.maximum)
register_variant(TensorScatter, "TensorScatterMin", combine=np.minimum)


@op("ScatterNd")
class ScatterNd(Op):
    """Adds updates to zeros."""

    allocates = True
    bad_indices_policy: str

    def setup(self) -> None:
        self.add = standalone("TensorScatterAdd", bad_indices_policy=self.bad_indices_policy)

    def infer(self, indices: Fact, updates: Fact, shape: Fact) -> Inferred:
        return dims_from(shape)

    def run(self, indices: Array, updates: Array, shape: Array) -> Value:
        return self.add.run(zeros(shape.tolist(), updates.dtype), indices, updates)


@op("DynamicPartition")
class DynamicPartition(Op):
    allocates = True
    data_dependent = True
    num_partitions: int

    def infer(self, data: Fact, partitions: Fact) -> Inferred:
        if data.dims is None or partitions.dims is None:
            return [None] * self.num_partitions
        rank, known = len(partitions.dims), partitions.value
        same_dims(data.dims[:rank], partitions.dims, what="data's leading shape and partitions' shape")
        counts = [UNKNOWN if known is None else int((known == part).sum()) for part in range(self.num_partitions)]
        return [(count, *data.dims[rank:]) for count in counts]

    def run(self, data: Array, partitions: Array) -> Value:
        same_dims(data.shape[: partitions.ndim], partitions.shape, what="data's leading shape and partitions' shape")
        check_indices(partitions, self.num_partitions, "partition")
        return [np.asarray(data)[partitions == part] for part in range(self.num_partitions)]


@op("DynamicStitch", "ParallelDynamicStitch")
class DynamicStitch(Op):
    allocates = True
    N: int

    def setup(self) -> None:
        self.moves = slice(self.N, None)

    def infer(self, *inputs: Fact) -> Inferred:
        rows: Size = 0
        tails = []
        for indices, data in zip(inputs[: self.N], inputs[self.N :], strict=True):
            known = indices.value
            rows = UNKNOWN if known is None else maximum(rows, int(known.max(initial=-1)) + 1)
            if indices.dims is not None and data.dims is not None:
                same_dims(data.dims[: len(indices.dims)], indices.dims, what="data's leading shape and indices' shape")
                tails.append(data.dims[len(indices.dims) :])
        tail = same_dims(*tails, what="rows' shapes")
        return None if tail is None else (rows, *tail)

    def symbolic(self, *inputs: Fact) -> Value:
        return with_numeric_gaps(super().symbolic(*inputs))

    def run(self, *inputs: Array) -> Value:
        result = zeros(checked(self, *inputs), inputs[-1].dtype)
        for indices, data in zip(inputs[: self.N], inputs[self.N :], strict=True):
            check_indices(indices, len(result))
            result[indices.reshape(-1)] = data.reshape(indices.size, *result.shape[1:])
        return result
