"""The ops that read or write elements by index."""

from __future__ import annotations

from typing import cast

import numpy as np

from workbench.errors import ShapeError
from workbench.graph import Array, Size
from workbench.kernels.layout.indexing import gather_at, scatter_at, take, take_in_batches
from workbench.ops.base import Inferred, Value
from workbench.ops.demands import Lookup
from workbench.ops.fact import Dims, Fact
from workbench.ops.operands import OperandOp
from workbench.ops.rules import axis_of, same_dims, unknown


class Indexing(OperandOp):
    """Its second operand holds indices into its first."""

    allocates = True
    counts_from_the_end = False
    """Whether a negative index does."""
    batch_axes = 0
    """How many leading axes the tensor and the indices share: each item of that batch has indices of its own."""


class Gather(Indexing):
    """Picks slices along the axis that is its third operand, or else the first."""

    moves = slice(0, 1)

    def _batch_rank(self, index_rank: int) -> int:
        if abs(self.batch_axes) > index_rank:
            raise ShapeError(f"{self.batch_axes} batch axes are out of range for indices of rank {index_rank}")
        return self.batch_axes + index_rank if self.batch_axes < 0 else self.batch_axes

    def shapes(self, x: Fact, indices: Fact, axis: Fact | None = None) -> Inferred:
        dims = x.with_min_rank(1)
        along = 0 if axis is None else axis.scalar
        if dims is None or indices.dims is None:
            return None
        batch = self._batch_rank(len(indices.dims))
        if not isinstance(along, int):
            return unknown(len(dims) + len(indices.dims) - 1 - batch)
        along = axis_of(along, len(dims))
        if along < batch:
            raise ShapeError(f"axis {along} is one of the {batch} batch axes")
        shared = same_dims(dims[:batch], indices.dims[:batch], what="batch shapes") or ()
        return (*shared, *dims[batch:along], *indices.dims[batch:], *dims[along + 1 :])

    def compute(self, x: Array, indices: Array, axis: Array | None = None) -> Value:
        along = axis_of(0 if axis is None else axis.item(), x.ndim)
        if not self.batch_axes:
            return take(x, indices, along, from_the_end=self.counts_from_the_end)
        self.checked(x, indices, axis)
        return take_in_batches(x, indices, along, self._batch_rank(indices.ndim))

    def lookup(self, *inputs: Fact) -> Lookup | None:
        x, _, *axis = self.operands(inputs, Fact.of)
        along = axis[0].scalar if axis else 0
        return Lookup(1, x.size_of(along), self.counts_from_the_end) if isinstance(along, int) else None


class ByCoordinates(Indexing):
    """Its indices hold, along their last axis, coordinates in the leading axes of a tensor."""

    skips_outside = False
    """Whether a point outside the tensor is no error."""

    def addressed(self, dims: Dims | None, indices: Dims | None) -> Dims | None:
        """The shape of what the indices pick from a tensor."""
        if dims is None or indices is None or not isinstance(indices[-1], int):
            return None
        reach = self.batch_axes + indices[-1]
        if self.batch_axes < 0 or reach > len(dims):
            raise ShapeError(f"its indices reach {reach} axes, but the tensor has {len(dims)}")
        return (*indices[:-1], *dims[reach:])

    def points(self, coordinates: Array, shape: tuple[int, ...]) -> Array:
        """The coordinates, each counted from the front."""
        if not self.counts_from_the_end:
            return coordinates
        sizes = np.array(shape[: coordinates.shape[-1]], np.int64)
        return np.where((coordinates < 0) & (coordinates >= -sizes), coordinates + sizes, coordinates)

    def lookup(self, x: Fact, indices: Fact, *_: Fact) -> Lookup | None:
        is_a_list = indices.size_of(-1) == 1 and not self.skips_outside
        return Lookup(1, x.size_of(self.batch_axes), self.counts_from_the_end) if is_a_list else None


class GatherAt(ByCoordinates):
    """Picks the parts at some points."""

    moves = slice(0, 1)

    def shapes(self, x: Fact, indices: Fact) -> Inferred:
        return self.addressed(x.with_min_rank(1), indices.with_min_rank(self.batch_axes + 1))

    def compute(self, x: Array, indices: Array) -> Value:
        self.checked(x, indices)
        if self.batch_axes:
            same_dims(x.shape[: self.batch_axes], indices.shape[: self.batch_axes], what="batch sizes")
            places = np.indices(indices.shape[:-1], sparse=True)[: self.batch_axes]
            items = [np.broadcast_to(place, indices.shape[:-1])[..., None] for place in places]
            indices = np.concatenate([*items, indices], -1)
        return gather_at(x, self.points(indices, x.shape), skip_outside=self.skips_outside)


class ScatterAt(ByCoordinates):
    """A copy of a tensor, in which updates take the place of the parts at some points, or are combined with them."""

    combine = cast("np.ufunc | None", None)
    """What combines an update with the part that is there, if anything."""

    def shapes(self, x: Fact, indices: Fact, updates: Fact) -> Inferred:
        return x.dims

    def compute_sizes(self, x: Fact, indices: Fact, updates: Fact) -> Value:
        if x.elements is None or updates.elements is None or indices.value is None:
            return None
        works_on_sizes = self.combine in (None, np.add, np.subtract)
        return self.compute(x.elements, indices.value, updates.elements) if works_on_sizes else None

    def compute(self, x: Array, indices: Array, updates: Array) -> Value:
        return self.scatter(np.array(x, order="C"), indices, updates)

    def scatter(self, target: Array, indices: Array, updates: Array) -> Array:
        """Puts the updates into an array itself."""
        wanted: tuple[Size, ...] | None = self.addressed(target.shape, Fact.of(indices).with_min_rank(1))
        same_dims(wanted, updates.shape, what="updates' shape and the indexed shape")
        points = self.points(indices, target.shape)
        scatter_at(target, points, np.asarray(updates), self.combine, skip_outside=self.skips_outside)
        return target
