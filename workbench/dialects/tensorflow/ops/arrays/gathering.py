"""Reading and writing elements by index."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import checked, with_numeric_gaps
from workbench.dialects.tensorflow.ops.helpers.variants import register_variant
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import maximum
from workbench.kernels.arrays import zeros
from workbench.kernels.indexing import check_indices, gather_at, scatter_at, take, take_in_batches
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.demands import Lookup
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import axis_of, dims_from, same_dims, unknown


@op("Gather")
class Gather(Op):
    allocates = True
    moves = slice(0, 1)

    def infer(self, params: Fact, indices: Fact) -> Inferred:
        dims = params.with_min_rank(1)
        return None if dims is None or indices.dims is None else (*indices.dims, *dims[1:])

    def run(self, params: Array, indices: Array) -> Value:
        return take(params, indices, axis_of(0, params.ndim))

    def lookup(self, params: Fact, indices: Fact) -> Lookup | None:
        return Lookup(1, params.size_of(0))


@op("GatherV2")
class GatherV2(Op):
    allocates = True
    moves = slice(0, 1)
    host_memory = ("axis",)
    batch_dims: int

    def _batch(self, index_rank: int) -> int:
        if abs(self.batch_dims) > index_rank:
            raise ShapeError(f"batch_dims={self.batch_dims} is out of range for indices of rank {index_rank}")
        return self.batch_dims + index_rank if self.batch_dims < 0 else self.batch_dims

    def infer(self, params: Fact, indices: Fact, axis: Fact) -> Inferred:
        dims, along = params.with_min_rank(1), axis.scalar
        if dims is None or indices.dims is None:
            return None
        batch = self._batch(len(indices.dims))
        if not isinstance(along, int):
            return unknown(len(dims) + len(indices.dims) - 1 - batch)
        along = axis_of(along, len(dims))
        if along < batch:
            raise ShapeError(f"axis {along} is one of the {batch} batch axes")
        shared = same_dims(dims[:batch], indices.dims[:batch], what="batch shapes") or ()
        return (*shared, *dims[batch:along], *indices.dims[batch:], *dims[along + 1 :])

    def run(self, params: Array, indices: Array, axis: Array) -> Value:
        along = axis_of(axis.item(), params.ndim)
        if not self.batch_dims:
            return take(params, indices, along)
        checked(self, params, indices, axis)
        return take_in_batches(params, indices, along, self._batch(indices.ndim))

    def lookup(self, params: Fact, indices: Fact, axis: Fact) -> Lookup | None:
        along = axis.scalar
        return Lookup(1, params.size_of(along)) if isinstance(along, int) else None


def _addressed(dims: Dims | None, indices: Dims | None) -> Dims | None:
    """The shape of what `indices`, whose last axis holds coordinates, picks from a tensor."""
    if dims is None or indices is None:
        return None
    depth = indices[-1]
    if not isinstance(depth, int):
        return None
    if depth > len(dims):
        raise ShapeError(f"an index has {depth} coordinates, but the tensor has {len(dims)} axes")
    return (*indices[:-1], *dims[depth:])


class _ByCoordinates(Op):
    """An op whose indices hold, along their last axis, coordinates in the leading axes of a tensor."""

    allocates = True
    bad_indices_policy: str

    @property
    def skips_outside(self) -> bool:
        return self.bad_indices_policy == "IGNORE"

    def lookup_in(self, x: Fact, indices: Fact) -> Lookup | None:
        """The lookup of the second input's indices in `x`, if each has one coordinate."""
        return Lookup(1, x.size_of(0)) if indices.size_of(-1) == 1 and not self.skips_outside else None

    def scatter(self, target: Array, indices: Array, updates: Array, combine: np.ufunc | None) -> Array:
        if indices.ndim == 1 and updates.shape == (len(indices), *target.shape[1:]):  # a plain list of rows
            indices = indices[:, None]
        Fact.of(indices).with_min_rank(1)
        same_dims(_addressed(target.shape, indices.shape), updates.shape, what="updates' shape and the indexed shape")
        scatter_at(target, indices, updates, combine, skip_outside=self.skips_outside)
        return target


@op("GatherNd")
class GatherNd(_ByCoordinates):
    moves = slice(0, 1)

    def infer(self, params: Fact, indices: Fact) -> Inferred:
        return _addressed(params.with_min_rank(1), indices.with_min_rank(1))

    def symbolic(self, params: Fact, indices: Fact) -> Value:
        return with_numeric_gaps(super().symbolic(params, indices))

    def run(self, params: Array, indices: Array) -> Value:
        checked(self, params, indices)
        return gather_at(params, indices, skip_outside=self.skips_outside)

    def lookup(self, params: Fact, indices: Fact) -> Lookup | None:
        return self.lookup_in(params, indices)


@op("ScatterNd")
class ScatterNd(_ByCoordinates):
    def infer(self, indices: Fact, updates: Fact, shape: Fact) -> Inferred:
        return dims_from(shape)

    def run(self, indices: Array, updates: Array, shape: Array) -> Value:
        return self.scatter(zeros(shape.tolist(), updates.dtype), indices, updates, np.add)


class TensorScatter(_ByCoordinates):
    """A copy of a tensor in which updates are combined with the indexed parts, or replace them."""

    combine: ClassVar[np.ufunc | None]
    works_on_sizes: ClassVar[bool] = True

    def infer(self, x: Fact, indices: Fact, updates: Fact) -> Inferred:
        return x.dims

    def symbolic(self, x: Fact, indices: Fact, updates: Fact) -> Value:
        old, where, new = x.elements, indices.value, updates.elements
        if old is None or where is None or new is None or not self.works_on_sizes:
            return None
        return self.run(old, where, new)

    def run(self, x: Array, indices: Array, updates: Array) -> Value:
        return self.scatter(np.array(x, order="C"), indices, updates, self.combine)

    def lookup(self, x: Fact, indices: Fact, updates: Fact) -> Lookup | None:
        return self.lookup_in(x, indices)


register_variant(TensorScatter, "TensorScatterUpdate", combine=None)
register_variant(TensorScatter, "TensorScatterAdd ScatterNdNonAliasingAdd", combine=np.add)
register_variant(TensorScatter, "TensorScatterSub", combine=np.subtract)
register_variant(TensorScatter, "TensorScatterMax", combine=np.maximum, works_on_sizes=False)
register_variant(TensorScatter, "TensorScatterMin", combine=np.minimum, works_on_sizes=False)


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
