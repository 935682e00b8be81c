"""The ops that read or write elements by index. A negative index counts from the end."""

from __future__ import annotations

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array
from workbench.kernels.indexing import gather_at, reverse_sequences, scatter_at
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.demands import Lookup
from workbench.ops.fact import Fact
from workbench.ops.rules import axis_of, replaced, same, same_dims

_COMBINED_BY = {"none": None, "add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum, "mean": np.add}


def _from_the_front(coordinates: Array, shape: tuple[int, ...]) -> Array:
    """Points along the last axis of `coordinates`, without negative ones."""
    sizes = np.array(shape[: coordinates.shape[-1]], np.int64)
    return np.where((coordinates < 0) & (coordinates >= -sizes), coordinates + sizes, coordinates)


def _places(indices: Array, axis: int) -> list[Array]:
    """For each axis, the coordinates of the points: an index's own place, but along `axis` the index itself."""
    places: list[Array] = list(np.indices(indices.shape, sparse=True))
    places[axis] = indices
    return places


@op("Gather")
class Gather(OnnxOp):
    allocates = True
    moves = slice(0, 1)
    axis: int

    def shapes(self, x: Fact, indices: Fact) -> Inferred:
        if x.dims is None or indices.dims is None:
            return None
        return replaced(x.dims, axis_of(self.axis, len(x.dims)), indices.dims)

    def compute(self, x: Array, indices: Array) -> Value:
        axis = axis_of(self.axis, x.ndim)
        return x.take(indices.reshape(-1), axis).reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])

    def lookup(self, x: Fact, *others: Fact) -> Lookup | None:
        return Lookup(1, x.size_of(self.axis), from_the_end=True)


@op("GatherElements")
class GatherElements(OnnxOp):
    allocates = True
    moves = slice(0, 1)
    axis: int

    def shapes(self, x: Fact, indices: Fact) -> Inferred:
        return indices.dims if x.rank is None else indices.with_rank(x.rank)

    def compute(self, x: Array, indices: Array) -> Value:
        self.shapes(Fact.of(x), Fact.of(indices))
        return x[tuple(_places(indices, axis_of(self.axis, x.ndim)))]

    def lookup(self, x: Fact, *others: Fact) -> Lookup | None:
        return Lookup(1, x.size_of(self.axis), from_the_end=True)


@op("GatherND")
class GatherND(OnnxOp):
    allocates = True
    moves = slice(0, 1)
    batch_dims: int = 0

    def shapes(self, x: Fact, indices: Fact) -> Inferred:
        points, batch = indices.with_min_rank(self.batch_dims + 1), self.batch_dims
        if x.dims is None or points is None or not isinstance(points[-1], int):
            return None
        if batch < 0 or batch + points[-1] > len(x.dims):
            raise ShapeError(f"its indices reach {batch + points[-1]} axes, but {x} has {len(x.dims)}")
        return (*points[:-1], *x.dims[batch + points[-1] :])

    def compute(self, x: Array, indices: Array) -> Value:
        self.shapes(Fact.of(x), Fact.of(indices))
        same_dims(x.shape[: self.batch_dims], indices.shape[: self.batch_dims], what="batch sizes")
        places = np.indices(indices.shape[:-1], sparse=True)[: self.batch_dims]
        entries = [np.broadcast_to(place, indices.shape[:-1])[..., None] for place in places]
        return gather_at(x, _from_the_front(np.concatenate([*entries, indices], -1), x.shape))

    def lookup(self, x: Fact, indices: Fact) -> Lookup | None:
        return Lookup(1, x.size_of(self.batch_dims), from_the_end=True) if indices.size_of(-1) == 1 else None


class Scattering(OnnxOp):
    """Gives a copy of its first input with updates put in, or combined with what is there."""

    allocates = True
    in_float32 = True
    reduction: str = "none"

    def setup(self) -> None:
        if self.reduction not in _COMBINED_BY:
            raise ValueError(f"there is no reduction {self.reduction!r}")

    def shapes(self, x: Fact, indices: Fact, updates: Fact) -> Inferred:
        return x.with_min_rank(1)

    def compute_sizes(self, x: Fact, indices: Fact, updates: Fact) -> Value:
        if self.reduction != "none" or x.elements is None or updates.elements is None or indices.value is None:
            return None
        return self.compute(x.elements, indices.value, updates.elements)

    def scattered(self, x: Array, coordinates: Array, updates: Array) -> Array:
        result, points = np.array(x, order="C"), _from_the_front(coordinates, x.shape)
        scatter_at(result, points, np.asarray(updates), _COMBINED_BY[self.reduction])
        if self.reduction != "mean":
            return result
        counts = np.ones(x.shape, np.uint64 if x.dtype.kind == "u" else np.int64)
        scatter_at(counts, points, np.ones(updates.shape, counts.dtype), np.add)
        means: Array = result // counts if x.dtype.kind in "iu" else result / counts
        return means.astype(x.dtype)


@op("ScatterElements", "Scatter")
class ScatterElements(Scattering):
    axis: int

    def compute(self, x: Array, indices: Array, updates: Array) -> Value:
        same_dims(indices.shape, updates.shape, Fact.of(indices).with_rank(x.ndim), what="indices' and updates' shapes")
        places = np.broadcast_arrays(*_places(indices, axis_of(self.axis, x.ndim)))
        return self.scattered(x, np.stack(places, -1), updates)

    def lookup(self, x: Fact, *others: Fact) -> Lookup | None:
        return Lookup(1, x.size_of(self.axis), from_the_end=True)


@op("ScatterND")
class ScatterND(Scattering):
    def compute(self, x: Array, indices: Array, updates: Array) -> Value:
        if not indices.ndim or indices.shape[-1] > x.ndim:
            raise ValueError(f"indices of the shape {list(indices.shape)} do not point into {x.ndim} axes")
        wanted = indices.shape[:-1] + x.shape[indices.shape[-1] :]
        same_dims(updates.shape, wanted, what="updates' shape and the one that its indices ask for")
        return self.scattered(x, indices, updates)

    def lookup(self, x: Fact, indices: Fact, updates: Fact) -> Lookup | None:
        return Lookup(1, x.size_of(0), from_the_end=True) if indices.size_of(-1) == 1 else None


@op("Compress")
class Compress(OnnxOp):
    allocates = True
    data_dependent = True
    axis: int | None = None

    def shapes(self, x: Fact, condition: Fact) -> Inferred:
        condition.with_rank(1)
        if self.axis is None:
            return [UNKNOWN]
        return None if x.dims is None else replaced(x.dims, axis_of(self.axis, len(x.dims)), [UNKNOWN])

    def compute(self, x: Array, condition: Array) -> Value:
        size = x.size if self.axis is None else x.shape[axis_of(self.axis, x.ndim)]
        return np.compress(condition[:size], x, self.axis)


@op("NonZero")
class NonZero(OnnxOp):
    category = Category.REDUCE
    allocates = True
    data_dependent = True

    def shapes(self, x: Fact) -> Inferred:
        return [UNKNOWN if x.rank is None else max(x.rank, 1), UNKNOWN]

    def compute(self, x: Array) -> Value:
        return np.array(np.nonzero(np.atleast_1d(x)), np.int64)


@op("ReverseSequence")
class ReverseSequence(OnnxOp):
    allocates = True
    batch_axis: int
    time_axis: int

    def setup(self) -> None:
        if {self.batch_axis, self.time_axis} != {0, 1}:
            raise ValueError("its batch_axis and time_axis must be 0 and 1, in either order")

    def shapes(self, x: Fact, lengths: Fact) -> Inferred:
        dims = x.with_min_rank(2)
        if dims is not None:
            same(dims[self.batch_axis], lengths.with_rank(1)[0], "batch size and count of lengths")
        return dims

    def compute(self, x: Array, lengths: Array) -> Value:
        self.shapes(Fact.of(x), Fact.of(lengths))
        return reverse_sequences(x, lengths, self.batch_axis, self.time_axis)
