"""Reading and writing elements by index."""

from __future__ import annotations

import math

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import check_indices, checked, with_numeric_gaps, zeros
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array
from workbench.graph.dim import maximum
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import axis_of, dims_from, same_dims, unknown


def take(params: Array, indices: Array, axis: int) -> Array:
    """`params` at these indices along an axis, always as a new array."""
    check_indices(indices, params.shape[axis])
    taken = params.take(indices.reshape(-1), axis)
    return taken.reshape(params.shape[:axis] + indices.shape + params.shape[axis + 1 :])


@op("Gather")
class Gather(Op):
    allocates = True
    moves = slice(0, 1)

    def infer(self, params: Fact, indices: Fact) -> Inferred:
        dims = params.with_min_rank(1)
        return None if dims is None or indices.dims is None else (*indices.dims, *dims[1:])

    def run(self, params: Array, indices: Array) -> Value:
        return take(params, indices, axis_of(0, params.ndim))


@op("GatherV2")
class GatherV2(Op):
    allocates = True
    moves = slice(0, 1)
    host_memory = ("axis",)
    batch_dims: int

    def _batch(self, index_rank: int) -> int:
        if abs(self.batch_dims) > index_rank:
            raise ShapeError(f"batch_dims={self.batch_dims} is out of range for indices of rank {index_rank}")
        return self.batch_dims + index_rank * (self.batch_dims < 0)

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
        shape, batch = checked(self, params, indices, axis), self._batch(indices.ndim)
        check_indices(indices, params.shape[along])
        count, between = math.prod(params.shape[:batch]), math.prod(params.shape[batch:along])
        blocks = params.reshape(count, between, *params.shape[along:])
        rows = indices.reshape(count, 1, math.prod(indices.shape[batch:]))
        return blocks[np.arange(count)[:, None, None], np.arange(between)[:, None], rows].reshape(shape)


def _addressed(dims: Dims | None, indices: Dims | None) -> Dims | None:
    """The shape of what `indices`, whose last axis holds coordinates, picks from a tensor."""
    if dims is None or indices is None or not isinstance(depth := indices[-1], int):
        return None
    if depth > len(dims):
        raise ShapeError(f"an index has {depth} coordinates, but the tensor has {len(dims)} axes")
    return (*indices[:-1], *dims[depth:])


class _ByCoordinates(Op):
    allocates = True
    bad_indices_policy: str

    def locate(self, shape: tuple[int, ...], indices: Array) -> tuple[Array, Array, tuple[int, int]]:
        """Rows of the tensor seen as a matrix, which of the indices they are for, and that matrix's shape."""
        depth = indices.shape[-1]
        points = indices.reshape(math.prod(indices.shape[:-1]), depth).astype(np.int64)
        valid = np.asarray(((points >= 0) & (points < shape[:depth])).all(1))
        if self.bad_indices_policy != "IGNORE" and not valid.all():
            raise IndexError(f"the index {points[~valid][0].tolist()} is outside the shape {list(shape)}")
        steps = np.array([math.prod(shape[axis + 1 : depth]) for axis in range(depth)], np.int64)
        return points[valid] @ steps, valid, (math.prod(shape[:depth]), math.prod(shape[depth:]))

    def scatter(self, target: Array, indices: Array, updates: Array, ufunc: np.ufunc | None) -> Array:
        indices = indices[:, None] if indices.ndim == 1 and self._is_a_list(target, indices, updates) else indices
        Fact.of(indices).with_min_rank(1)
        same_dims(_addressed(target.shape, indices.shape), updates.shape, what="updates' shape and the indexed shape")
        rows, valid, matrix = self.locate(target.shape, indices)
        values = updates.reshape(len(valid), matrix[1])[valid]
        if ufunc is None:
            target.reshape(matrix)[rows] = values
        else:
            ufunc.at(target.reshape(matrix), rows, values)
        return target

    @staticmethod
    def _is_a_list(target: Array, indices: Array, updates: Array) -> bool:
        return bool(updates.shape == (len(indices), *target.shape[1:]))


@op("GatherNd")
class GatherNd(_ByCoordinates):
    moves = slice(0, 1)

    def infer(self, params: Fact, indices: Fact) -> Inferred:
        return _addressed(params.with_min_rank(1), indices.with_min_rank(1))

    def symbolic(self, params: Fact, indices: Fact) -> Value:
        return with_numeric_gaps(super().symbolic(params, indices))

    def run(self, params: Array, indices: Array) -> Value:
        shape = checked(self, params, indices)
        rows, valid, matrix = self.locate(params.shape, indices)
        if len(rows) == len(valid):
            return params.reshape(matrix)[rows].reshape(shape)
        result = zeros((len(valid), matrix[1]), params.dtype)
        result[valid] = params.reshape(matrix)[rows]
        return result.reshape(shape)


@op("ScatterNd")
class ScatterNd(_ByCoordinates):
    def infer(self, indices: Fact, updates: Fact, shape: Fact) -> Inferred:
        return dims_from(shape)

    def run(self, indices: Array, updates: Array, shape: Array) -> Value:
        return self.scatter(zeros(shape.tolist(), updates.dtype), indices, updates, np.add)


_COMBINERS: dict[str, np.ufunc | None] = {
    "TensorScatterUpdate": None,
    "TensorScatterAdd": np.add,
    "TensorScatterSub": np.subtract,
    "TensorScatterMax": np.maximum,
    "TensorScatterMin": np.minimum,
    "ScatterNdNonAliasingAdd": np.add,
}


@op(*_COMBINERS)
class TensorScatter(_ByCoordinates):
    def infer(self, x: Fact, indices: Fact, updates: Fact) -> Inferred:
        return x.dims

    def symbolic(self, x: Fact, indices: Fact, updates: Fact) -> Value:
        old, where, new = x.elements, indices.value, updates.elements
        if old is None or where is None or new is None or self.node.op.endswith(("Max", "Min")):
            return None
        return self.run(old, where, new)

    def run(self, x: Array, indices: Array, updates: Array) -> Value:
        return self.scatter(np.array(x, order="C"), indices, updates, _COMBINERS[self.node.op])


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
        vars(self).update(moves=slice(self.N, None))

    def infer(self, *inputs: Fact) -> Inferred:
        rows, tails = UNKNOWN * 0, []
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
