"""Sparse tensors, which flow as three: indices, values and a dense shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.sparse import (
    by_component,
    check_order,
    entry_counts,
    flat_places,
    sparse_dims,
)
from workbench.dialects.tensorflow.registry import op
from workbench.families.checks import checked, length, sizes_or_unknown
from workbench.families.products import product_dims
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import total
from workbench.kernels.arrays import narrowed, widened
from workbench.kernels.layout.indexing import check_indices, element_strides
from workbench.kernels.products.matrices import adjoint
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import axis_of, dims_from, fresh, same, same_dims


@op("SparseToDense")
class SparseToDense(Op):
    allocates = True
    validate_indices: bool

    def infer(self, indices: Fact, shape: Fact, values: Fact, default: Fact) -> Inferred:
        shape.with_rank(1)
        default.with_rank(0)
        return dims_from(shape)

    def run(self, indices: Array, shape: Array, values: Array, default: Array) -> Value:
        result = np.full(checked(self, indices, shape, values, default), default, values.dtype)
        places = flat_places(indices if indices.ndim > 1 else indices.reshape(-1, 1), shape)
        same_dims(values.shape or None, places.shape, what="counts of values and indices")
        if self.validate_indices:
            check_order(places)
        result.reshape(-1)[places] = values
        return result


@op("SparseReorder")
class SparseReorder(Op):
    allocates = True

    def infer(self, indices: Fact, values: Fact, shape: Fact) -> Inferred:
        count, rank = entry_counts(indices, values, shape)
        return (count, rank), (count,)

    def run(self, indices: Array, values: Array, shape: Array) -> Value:
        checked(self, indices, values, shape)
        order = np.lexsort(indices.T[::-1])
        return indices[order], values[order]


@op("SparseReshape")
class SparseReshape(Op):
    allocates = True

    def infer(self, indices: Fact, shape: Fact, target: Fact) -> Inferred:
        return (indices.with_rank(2)[0], length(target)), target.with_rank(1)

    def run(self, indices: Array, shape: Array, target: Array) -> Value:
        checked(self, indices, shape, target)
        sizes, total = target.tolist(), math.prod(shape.tolist())
        if sizes.count(-1) == 1 and 0 not in sizes:
            sizes[sizes.index(-1)] = total // -math.prod(sizes)
        if min(sizes, default=0) < 0 or math.prod(sizes) != total:
            raise ValueError(f"the shape {shape.tolist()} cannot be made {target.tolist()}")
        result = np.array(sizes, np.int64)
        return flat_places(indices, shape)[:, None] // element_strides(sizes) % result, result


@op("SparseFillEmptyRows")
class SparseFillEmptyRows(Op):
    allocates = True
    data_dependent = True

    def infer(self, indices: Fact, values: Fact, shape: Fact, default: Fact) -> Inferred:
        count, rank = entry_counts(indices, values, shape)
        filled = fresh()
        default.with_rank(0)
        return (filled, rank), (filled,), (dims_from(shape) or (UNKNOWN,))[:1], (count,)

    def run(self, indices: Array, values: Array, shape: Array, default: Array) -> Value:
        checked(self, indices, values, shape, default)
        check_indices(indices[:, 0], shape[0], "row")
        empty = np.bincount(indices[:, 0], minlength=shape[0]) == 0
        added = np.zeros((np.count_nonzero(empty), len(shape)), np.int64)
        added[:, 0] = np.flatnonzero(empty)
        every = np.concatenate([indices, added])
        order = np.argsort(every[:, 0], kind="stable")
        filled = np.concatenate([values, np.full(len(added), default, values.dtype)])
        return every[order], filled[order], empty, np.argsort(order)[: len(indices)]


@op("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
class SparseFillEmptyRowsGrad(Op):
    allocates = True

    def infer(self, places: Fact, dy: Fact) -> Inferred:
        return places.with_rank(1), ()

    def run(self, places: Array, dy: Array) -> Value:
        check_indices(places, len(dy))
        return dy[places], np.delete(dy, places).sum(dtype=dy.dtype)


@op("SparseSlice")
class SparseSlice(Op):
    allocates = True
    data_dependent = True

    def infer(self, indices: Fact, values: Fact, shape: Fact, start: Fact, size: Fact) -> Inferred:
        _, rank = entry_counts(indices, values, shape)
        return sparse_dims(same(rank, same(length(start), length(size))))

    def run(self, indices: Array, values: Array, shape: Array, start: Array, size: Array) -> Value:
        checked(self, indices, values, shape, start, size)
        if (size < 0).any():
            raise ValueError(f"its size must not be negative, but is {size.tolist()}")
        inside = ((indices >= start) & (indices < start + size)).all(1)
        return indices[inside] - start, values[inside], np.clip(shape - start, 0, size)


@op("SparseTensorDenseAdd")
class SparseTensorDenseAdd(Op):
    allocates = True

    def infer(self, indices: Fact, values: Fact, shape: Fact, dense: Fact) -> Inferred:
        entry_counts(indices, values, shape)
        return same_dims(dims_from(shape), dense.dims)

    def run(self, indices: Array, values: Array, shape: Array, dense: Array) -> Value:
        checked(self, indices, values, shape, dense)
        result = np.array(dense, order="C")
        np.add.at(result.reshape(-1), flat_places(indices, shape), values)
        return result


@op("SparseTensorDenseMatMul")
class SparseTensorDenseMatMul(Op):
    allocates = True
    adjoint_a: bool
    adjoint_b: bool

    def infer(self, indices: Fact, values: Fact, shape: Fact, b: Fact) -> Inferred:
        entry_counts(indices, values, shape)
        dims = sizes_or_unknown(shape, 2, "the sparse shape")
        left = dims[::-1] if self.adjoint_a else dims
        right = b.with_rank(2)[::-1] if self.adjoint_b else b.with_rank(2)
        return product_dims(tuple(left), right)

    def run(self, indices: Array, values: Array, shape: Array, b: Array) -> Value:
        dense = widened(adjoint(b) if self.adjoint_b else b)
        result = np.zeros(checked(self, indices, values, shape, b), dense.dtype)
        flat_places(indices, shape)
        rows, columns = indices.T
        if self.adjoint_a:
            rows, columns, values = columns, rows, values.conj()
        np.add.at(result, rows, values[:, None] * dense[columns])
        return narrowed(result, b)

    def cost(self, indices: Array, values: Array, shape: Array, b: Array) -> int:
        return values.size * max(b.shape, default=1)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return inputs[1].size * outputs[0].size_of(1)


@op("SparseConcat")
class SparseConcat(Op):
    allocates = True
    N: int
    concat_dim: int

    def infer(self, *inputs: Fact) -> Inferred:
        counts, ranks = zip(*[entry_counts(*inputs[index :: self.N]) for index in range(self.N)], strict=True)
        rank = reduce(same, ranks)
        return (total(counts), rank), (total(counts),), (rank,)

    def run(self, *inputs: Array) -> Value:
        axis = axis_of(self.concat_dim, checked(self, *inputs)[2][0])
        parts, values = inputs[: self.N], inputs[self.N : 2 * self.N]
        shapes = np.stack(inputs[2 * self.N :])
        same_dims(*np.delete(shapes, axis, 1).tolist(), what=f"shapes apart from axis {axis}")
        indices, shape = np.concatenate(parts), shapes[0].copy()
        indices[:, axis] += np.repeat(shapes[:, axis].cumsum() - shapes[:, axis], list(map(len, parts)))
        shape[axis] = shapes[:, axis].sum()
        order = np.lexsort(indices.T[::-1])
        return indices[order], np.concatenate(values)[order], shape


@op("SparseSplit")
class SparseSplit(Op):
    allocates = True
    data_dependent = True
    num_split: int

    def infer(self, axis: Fact, indices: Fact, values: Fact, shape: Fact) -> Inferred:
        axis.with_rank(0)
        _, rank = entry_counts(indices, values, shape)
        return by_component([sparse_dims(rank) for _ in range(self.num_split)])

    def run(self, split_axis: Array, indices: Array, values: Array, shape: Array) -> Value:
        checked(self, split_axis, indices, values, shape)
        axis = axis_of(int(split_axis), len(shape))
        if not 1 <= self.num_split <= shape[axis]:
            raise ValueError(f"an axis of size {shape[axis]} cannot be split into {self.num_split} parts")
        flat_places(indices, shape)
        least, longer = divmod(int(shape[axis]), self.num_split)
        start, parts = 0, []
        for size in [least + 1] * longer + [least] * (self.num_split - longer):
            inside = (indices[:, axis] >= start) & (indices[:, axis] < start + size)
            part_indices, part_shape = indices[inside], shape.copy()
            part_indices[:, axis] -= start
            part_shape[axis] = size
            parts.append((part_indices, values[inside], part_shape))
            start += size
        return by_component(parts)
