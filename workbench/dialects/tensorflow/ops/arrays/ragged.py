"""Ragged tensors, which flow as their values and one partition of rows for each ragged axis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import one_of
from workbench.dialects.tensorflow.ops.helpers.rows import check_splits, places_in_rows, row_owners, splits_of
from workbench.dialects.tensorflow.registry import op, standalone
from workbench.families.checks import checked, length
from workbench.graph import UNKNOWN, Array, DType
from workbench.kernels.layout.indexing import check_indices
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import fresh, non_negative, same, same_dims, unknown


def _coordinates(levels: Sequence[tuple[int, Array]]) -> tuple[Array, list[int]]:
    """The dense index of every value and the bounding shape, from each level's row count and owners."""
    indices, shape = np.arange(levels[0][0])[:, None], [levels[0][0]]
    for _, owners in levels:
        check_indices(owners, len(indices), "row")
        indices = np.column_stack([indices[owners], places_in_rows(owners)])
        shape.append(int(indices[:, -1].max(initial=-1)) + 1)
    return indices, shape


@op("RaggedRange")
class RaggedRange(Op):
    allocates = True
    data_dependent = True
    Tsplits: DType

    def infer(self, *bounds: Fact) -> Inferred:
        vectors = [bound.with_rank(1) for bound in bounds if bound.dims != ()]
        return ((same_dims(*vectors) or (1,))[0] + 1,), (UNKNOWN,)

    def run(self, *bounds: Array) -> Value:
        checked(self, *bounds)
        starts, limits, deltas = np.broadcast_arrays(*map(np.atleast_1d, bounds))
        if not deltas.all():
            raise ValueError("a step cannot be 0")
        if starts.dtype.kind == "f":
            counts = np.ceil((limits - starts) / deltas)
        else:  # in Python's integers, since the distance may not fit the dtype
            counts = -((starts.astype(object) - limits.astype(object)) // deltas.astype(object))
        counts = np.maximum(counts, 0)
        if not sum(counts.tolist()) <= np.iinfo(self.Tsplits.numpy).max:
            raise ValueError(f"its ranges must be finite, with a total length that fits {self.Tsplits}")
        splits = splits_of(counts.astype(np.int64), self.Tsplits.numpy)
        owners = row_owners(splits)
        if starts.dtype.kind != "f":
            return splits, starts[owners] + places_in_rows(owners).astype(starts.dtype) * deltas[owners]
        values = deltas[owners]
        for start, row in zip(starts, np.split(values, splits[1:-1]), strict=False):
            row[:1] = start
            np.cumsum(row, out=row)  # TensorFlow adds step after step, and so rounds after each
        return splits, values


@op("RaggedGather")
class RaggedGather(Op):
    allocates = True
    data_dependent = True
    Tsplits: DType

    def infer(self, *inputs: Fact) -> Inferred:
        dims = inputs[-2].with_min_rank(1)
        return [*[(UNKNOWN,)] * (len(self.output_dtypes) - 1), dims and (UNKNOWN, *dims[1:])]

    def run(self, *inputs: Array) -> Value:
        *nested, values, indices = inputs
        uniform = [np.full(np.prod(indices.shape[:axis]), indices.shape[axis]) for axis in range(1, indices.ndim)]
        results = [splits_of(lengths, self.Tsplits.numpy) for lengths in uniform]
        rows = np.ravel(indices)
        for splits in nested:
            check_indices(rows, len(splits) - 1)
            results.append(splits_of(np.diff(splits)[rows], self.Tsplits.numpy))
            owners = row_owners(results[-1])
            rows = splits[rows][owners] + places_in_rows(owners)
        check_indices(rows, len(values))
        if not indices.ndim:  # the one row is the result, not a list of rows
            del results[0]
        if len(results) != len(self.output_dtypes) - 1:
            raise ValueError(f"its OUTPUT_RAGGED_RANK must be {len(results)} for these inputs")
        return [*results, values[rows]]


@op("RaggedTensorToSparse")
class RaggedToSparse(Op):
    allocates = True

    def infer(self, *inputs: Fact) -> Inferred:
        values = inputs[-1]
        rank = UNKNOWN if values.rank is None else values.rank + len(inputs) - 1
        count = fresh() if values.size is UNKNOWN else values.size
        return (count, rank), (count,), (rank,)

    def run(self, *inputs: Array) -> Value:
        *nested, values = inputs
        counts = [*(len(splits) - 1 for splits in nested[1:]), len(values)]
        for splits, count in zip(nested, counts, strict=True):
            check_splits(splits, count)
        outer, shape = _coordinates([(len(splits) - 1, row_owners(splits)) for splits in nested])
        row, *inner = np.indices(values.shape).reshape(values.ndim, -1)
        return np.column_stack([outer[row], *inner]), values.flatten(), np.array([*shape, *values.shape[1:]], np.int64)


@op("RaggedTensorToTensor")
class RaggedToTensor(Op):
    allocates = True
    data_dependent = True
    row_partition_types: tuple[str, ...]

    def setup(self) -> None:
        for kind in self.row_partition_types:
            one_of(kind, ("FIRST_DIM_SIZE", "VALUE_ROWIDS", "ROW_SPLITS"), "kind of partition")
        self.ragged_rank = sum(kind != "FIRST_DIM_SIZE" for kind in self.row_partition_types)

    def infer(self, shape: Fact, values: Fact, default: Fact, *partitions: Fact) -> Inferred:
        asked = shape.sizes if shape.rank == 1 else None
        if values.dims:
            dims: Dims | None = (UNKNOWN,) * (self.ragged_rank + 1) + values.dims[1:]
        else:
            dims = unknown(len(asked)) if asked else None
        if dims is None or shape.rank is None or (shape.rank == 1 and asked is None):
            return dims
        rows = partitions[0].size - 1 if self.row_partition_types[0] == "ROW_SPLITS" else partitions[0].scalar
        bounds = (rows, *dims[1:])
        sizes = []
        for size, bound in zip(asked or [-1] * len(dims), bounds, strict=True):
            if size == -1:
                sizes.append(bound)
            else:
                sizes.append(size if isinstance(size, int) else UNKNOWN)
        return same_dims(sizes, dims)

    def run(self, shape: Array, values: Array, default: Array, *partitions: Array) -> Value:
        if default.ndim >= values.ndim:
            raise ValueError(f"its default has the shape {list(default.shape)}, which has more axes than a value")
        levels, rows = [], 0
        for kind, partition in zip(self.row_partition_types, partitions, strict=True):
            if kind == "FIRST_DIM_SIZE":
                rows = partition.item()
            elif kind == "ROW_SPLITS":
                levels.append((len(partition) - 1, row_owners(partition)))
            else:
                levels.append((rows, partition))
        indices, bounds = _coordinates(levels)
        dims = checked(self, shape, values, default, *partitions)
        sizes = [bounds[axis] if size is UNKNOWN else size for axis, size in enumerate(dims)]
        result = np.full(sizes, default, values.dtype)
        inside = (indices < sizes[: len(bounds)]).all(1)
        result[tuple(indices[inside].T)] = values[inside]
        return result


@op("RaggedFillEmptyRows")
class RaggedFillEmptyRows(Op):
    """SparseFillEmptyRows for values of which only the row is given."""

    allocates = True
    data_dependent = True

    def setup(self) -> None:
        self.fill = standalone("SparseFillEmptyRows")

    def infer(self, owners: Fact, values: Fact, rows: Fact, default: Fact) -> Inferred:
        rows.with_rank(0)
        default.with_rank(0)
        filled = fresh()
        count = same(length(owners), length(values), "counts of row ids and values")
        return (filled,), (filled,), (non_negative(rows.scalar, "the number of rows"),), (count,)

    def run(self, owners: Array, values: Array, rows: Array, default: Array) -> Value:
        checked(self, owners, values, rows, default)
        indices, *rest = self.fill.run(owners[:, None], values, np.reshape(rows, 1), default)
        return indices[:, 0], *rest
