"""Arithmetic on sparse tensors, which flow as three: indices, values and a dense shape."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.sparse import distinct_indices, entry_counts, flat_places, sparse_dims
from workbench.dialects.tensorflow.registry import op, register_variant, standalone
from workbench.errors import ShapeError
from workbench.families.checks import checked
from workbench.families.reductions import reduced_dims
from workbench.graph import UNKNOWN, Array
from workbench.kernels.arrays import narrowed, widened
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import axis_of, dims_from, same, same_dims


def _reduce_groups(ufunc: np.ufunc, values: Array, groups: Array) -> Array:
    """The reduction of the values of each group. The groups are numbered from 0, and none is empty."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    return narrowed(ufunc.reduceat(widened(values)[order], starts), values)


class _Pairwise(Op):
    """An op on two sparse tensors of one shape."""

    category = Category.MATH
    allocates = True
    data_dependent = True

    def infer(self, *inputs: Fact) -> Inferred:
        rank = same(entry_counts(*inputs[:3])[1], entry_counts(*inputs[3:6])[1], "ranks")
        return sparse_dims(rank)[: len(self.output_dtypes)]

    def aligned(self, *inputs: Array) -> tuple[Array, Array, Array]:
        """The indices that either has, a row of values there for each, and whether both have an index."""
        checked(self, *inputs)
        a_indices, a_values, a_shape, b_indices, b_values, b_shape = inputs[:6]
        same_dims(a_shape.tolist(), b_shape.tolist())
        indices, places = distinct_indices(np.concatenate([a_indices, b_indices]))
        values = np.zeros((2, len(indices)), a_values.dtype)
        np.add.at(values[0], places[: len(a_values)], a_values)
        np.add.at(values[1], places[len(a_values) :], b_values)
        return indices, values, np.bincount(places) > 1


@op("SparseAdd")
class SparseAdd(_Pairwise):
    """A sum of two entries is dropped if its magnitude is below the threshold."""

    def run(self, *inputs: Array) -> Value:
        indices, (a, b), in_both = self.aligned(*inputs)
        sums = a + b
        kept = ~in_both | (np.abs(sums) >= inputs[6].item())
        return indices[kept], sums[kept], inputs[2].copy()


class SparseExtreme(_Pairwise):
    function: ClassVar[np.ufunc]

    def run(self, *inputs: Array) -> Value:
        indices, (a, b), _ = self.aligned(*inputs)
        return indices, self.function(a, b)


register_variant(SparseExtreme, "SparseSparseMaximum", function=np.maximum)
register_variant(SparseExtreme, "SparseSparseMinimum", function=np.minimum)


class SparseWithDense(Op):
    """Applies the op named `dense_op` to each entry and the element of a dense tensor that broadcasts to its place."""

    category = Category.MATH
    allocates = True
    dense_op: ClassVar[str]

    def setup(self) -> None:
        self.combine = standalone(self.dense_op, T=self.attrs["T"])

    def infer(self, indices: Fact, values: Fact, shape: Fact, dense: Fact) -> Inferred:
        return entry_counts(indices, values, shape)[:1]

    def run(self, indices: Array, values: Array, shape: Array, dense: Array) -> Value:
        checked(self, indices, values, shape, dense)
        flat_places(indices, shape)
        return self.combine.run(values, np.broadcast_to(dense, shape.tolist())[tuple(indices.T)])


register_variant(SparseWithDense, "SparseDenseCwiseAdd", dense_op="AddV2")
register_variant(SparseWithDense, "SparseDenseCwiseMul", dense_op="Mul")
register_variant(SparseWithDense, "SparseDenseCwiseDiv", dense_op="Div")


@op("SparseSoftmax")
class SparseSoftmax(Op):
    """The softmax of the entries along the last axis, in the order of their indices."""

    category = Category.MATH
    allocates = True

    def infer(self, indices: Fact, values: Fact, shape: Fact) -> Inferred:
        count, rank = entry_counts(indices, values, shape)
        if rank in (0, 1):
            raise ShapeError(f"it needs a sparse tensor of rank 2 or more, not {rank}")
        return (count,)

    def run(self, indices: Array, values: Array, shape: Array) -> Value:
        checked(self, indices, values, shape)
        order = np.lexsort(indices.T[::-1])
        logits, rows = widened(values)[order], distinct_indices(indices[order, :-1])[1]
        powers = np.exp(logits - _reduce_groups(np.maximum, logits, rows)[rows])
        return narrowed(powers / _reduce_groups(np.add, powers, rows)[rows], values)


class SparseReduction(Op):
    """Reduces the entries along some axes, and gives a sparse tensor. What is no entry takes no part."""

    category = Category.REDUCE
    allocates = True
    data_dependent = True
    function: ClassVar[np.ufunc]
    keep_dims: bool

    def infer(self, indices: Fact, values: Fact, shape: Fact, axes: Fact) -> Inferred:
        entry_counts(indices, values, shape)
        dims = reduced_dims(Fact(None, dims_from(shape)), axes, self.keep_dims)
        return sparse_dims(UNKNOWN if dims is None else len(dims))

    def run(self, indices: Array, values: Array, shape: Array, axes: Array) -> Value:
        checked(self, indices, values, shape, axes)
        flat_places(indices, shape)
        stays = np.full(len(shape), True)
        stays[[axis_of(axis, len(shape)) for axis in np.ravel(axes)]] = False
        left, groups = distinct_indices(indices * stays)
        reduced = _reduce_groups(self.function, values, groups)
        if self.keep_dims:
            return left, reduced, np.where(stays, shape, 1)
        return left[:, stays], reduced, shape[stays]


class SparseReductionToDense(SparseReduction):
    """The result is 0 where there was no entry to reduce."""

    data_dependent = False

    def infer(self, indices: Fact, values: Fact, shape: Fact, axes: Fact) -> Inferred:
        entry_counts(indices, values, shape)
        return reduced_dims(Fact(None, dims_from(shape)), axes, self.keep_dims)

    def run(self, indices: Array, values: Array, shape: Array, axes: Array) -> Value:
        left, reduced, sizes = super().run(indices, values, shape, axes)
        result = np.zeros(sizes, values.dtype)
        result.reshape(-1)[flat_places(left, sizes)] = reduced
        return result


register_variant(SparseReduction, "SparseReduceSumSparse", function=np.add)
register_variant(SparseReduction, "SparseReduceMaxSparse", function=np.maximum)
register_variant(SparseReductionToDense, "SparseReduceSum", function=np.add)
register_variant(SparseReductionToDense, "SparseReduceMax", function=np.maximum)
