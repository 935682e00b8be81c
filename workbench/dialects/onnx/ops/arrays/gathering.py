"""The ops that read or write elements by index. A negative index counts from the end."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp, register_families
from workbench.dialects.onnx.registry import op
from workbench.families import indexing, layout
from workbench.graph import UNKNOWN, Array
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.demands import Lookup
from workbench.ops.fact import Fact
from workbench.ops.rules import axis_of, replaced, same_dims

_COMBINED_BY = {"none": None, "add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum, "mean": np.add}


register_families({"Gather": indexing.Gather}, attribute_operands={"axis": 2}, counts_from_the_end=True)
register_families(
    {"GatherND": indexing.GatherAt}, attribute_settings={"batch_dims": "batch_axes"}, counts_from_the_end=True
)


def _places(indices: Array, axis: int) -> list[Array]:
    """For each axis, the coordinates of the points: an index's own place, but along `axis` the index itself."""
    places: list[Array] = list(np.indices(indices.shape, sparse=True))
    places[axis] = indices
    return places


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


@op("ScatterND")
class ScatterND(OnnxOp, indexing.ScatterAt):
    in_float32 = True
    counts_from_the_end = True
    reduction: str = "none"

    def setup(self) -> None:
        if self.reduction not in _COMBINED_BY:
            raise ValueError(f"there is no reduction {self.reduction!r}")
        self.combine = _COMBINED_BY[self.reduction]

    def compute(self, x: Array, indices: Array, updates: Array) -> Value:
        result = super().compute(x, indices, updates)
        if self.reduction != "mean":
            return result
        ones = np.ones(updates.shape, np.uint64 if x.dtype.kind == "u" else np.int64)
        counts = self.scatter(np.ones(x.shape, ones.dtype), indices, ones)
        return (result // counts if x.dtype.kind in "iu" else result / counts).astype(x.dtype)

    def compute_sizes(self, x: Fact, indices: Fact, updates: Fact) -> Value:
        return None if self.reduction == "mean" else super().compute_sizes(x, indices, updates)


@op("ScatterElements", "Scatter")
class ScatterElements(ScatterND):
    """Each index gives one coordinate of its point. The others are those of the index itself."""

    axis: int

    def compute(self, x: Array, indices: Array, updates: Array) -> Value:
        same_dims(indices.shape, updates.shape, Fact.of(indices).with_rank(x.ndim), what="indices' and updates' shapes")
        places = np.broadcast_arrays(*_places(indices, axis_of(self.axis, x.ndim)))
        return super().compute(x, np.stack(places, -1), updates)

    def lookup(self, x: Fact, *others: Fact) -> Lookup | None:
        return Lookup(1, x.size_of(self.axis), from_the_end=True)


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
class ReverseSequence(OnnxOp, layout.ReverseSequence):
    attribute_settings: ClassVar = {"batch_axis": "batch_axis", "time_axis": "time_axis"}

    def setup(self) -> None:
        if {self.batch_axis, self.time_axis} != {0, 1}:
            raise ValueError("its batch_axis and time_axis must be 0 and 1, in either order")
