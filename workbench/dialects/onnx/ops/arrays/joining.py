"""The ops that join, split, slice and pad."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp, ints_of
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import at_least, ceil_divide, choose, maximum, total
from workbench.kernels.indexing import split_by_sizes
from workbench.kernels.padding import padded
from workbench.ops.base import Inferred, Kernel, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import (
    axis_of,
    distinct_axes,
    divides,
    ignores_empty_tensors,
    non_negative,
    replaced,
    same,
    same_dims,
    unknown,
)
from workbench.ops.slices import slice_length

_ENDS = (2**31 - 1, 2**63 - 1)
"""The largest integers, with which exporters mean "as far as it goes"."""
_BEYOND_ANY_SIZE = 2**62


@op("Concat")
class Concat(OnnxOp):
    """As in ONNX Runtime, a part that is empty along the axis may have any sizes on the others."""

    allocates = True
    moves = slice(None)
    axis: int

    def shapes(self, *xs: Fact) -> Inferred:
        rank = next((x.rank for x in xs if x.rank is not None), None)
        if rank is None:
            return None
        axis = axis_of(self.axis, rank)
        lengths = [x.with_rank(rank)[axis] for x in xs]
        others = _sizes_beside(lengths, [replaced(x.with_rank(rank), axis, ()) for x in xs])
        return (*others[:axis], total(lengths), *others[axis:])

    def compute(self, *xs: Array) -> Value:
        try:
            return np.concatenate(xs, self.axis)
        except ValueError:
            self.shapes(*map(Fact.of, xs))
            return np.concatenate([x for x in xs if x.shape[self.axis]] or xs[:1], self.axis)


def _sizes_beside(lengths: Sequence[Size], parts: Sequence[Dims]) -> Dims:
    """The sizes of a concatenation on its other axes, given each part's length and its own sizes there."""
    counting = [(length, dims) for length, dims in zip(lengths, parts, strict=True) if length != 0]
    never_empty = [dims for length, dims in counting if at_least(length, 1)]
    if len(never_empty) < len(counting) and len(set(parts)) > 1 and ignores_empty_tensors():
        never_empty = [dims for _, dims in counting]
    if never_empty:
        return same_dims(*never_empty, what="sizes on the other axes") or ()
    sizes = parts[0]
    for length, dims in reversed(counting):
        sizes = tuple(choose(own, length, otherwise) for own, otherwise in zip(dims, sizes, strict=True))
    return sizes


@op("Split")
class Split(OnnxOp):
    """Without sizes the parts are equal. With `num_outputs` the last may be smaller."""

    moves = slice(0, 1)
    became_inputs: ClassVar = {"split": 1}
    axis: int
    num_outputs: int | None = None

    def setup(self) -> None:
        if self.num_outputs not in (None, self.output_count):
            raise ValueError(f"num_outputs is {self.num_outputs}, but it has {self.output_count} outputs")

    def _sizes(self, size: Size, given: Sequence[Size]) -> list[Any]:
        count = self.output_count
        if given:
            if len(given) != count:
                raise ShapeError(f"it is given {len(given)} sizes for {count} outputs")
            same(size, total(map(non_negative, given)), "input's size and the sum of the parts")
            return list(given)
        if self.num_outputs is not None:
            part = ceil_divide(size, count)
            return [*[part] * (count - 1), non_negative(size - part * (count - 1), "the last part")]
        if not divides(count, size):
            raise ShapeError(f"the size {size} cannot be split into {count} equal parts")
        return [size // count] * count

    def shapes(self, x: Fact, split: Fact | None = None) -> Inferred:
        if x.dims is None:
            return [None] * self.output_count
        axis, given = axis_of(self.axis, len(x.dims)), () if split is None else split.sizes
        sizes = self._sizes(x.dims[axis], [UNKNOWN] * self.output_count if given is None else given)
        return [replaced(x.dims, axis, [size]) for size in sizes]

    def compute(self, x: Array, split: Array | None = None) -> Value:
        axis = axis_of(self.axis, x.ndim)
        return split_by_sizes(x, axis, self._sizes(x.shape[axis], [] if split is None else split.ravel().tolist()))


@op("Slice")
class Slice(OnnxOp):
    """As a Python slice, but going backwards a start before the first element is the first element."""

    moves = slice(0, 1)
    became_inputs: ClassVar = {"starts": 1, "ends": 2, "axes": 3}

    @staticmethod
    def _parts(
        dims: Sequence[Size], starts: Sequence[Size], ends: Sequence[Size], axes: Any, steps: Any
    ) -> dict[int, slice]:
        """The slice for each axis that has one."""
        axes = range(len(starts)) if axes is None else axes
        steps = [1] * len(starts) if steps is None else steps
        if not len(starts) == len(ends) == len(axes) == len(steps) or 0 in steps:
            raise ShapeError("its starts, ends, axes and steps must be equally many, and no step may be 0")
        parts = {}
        for axis, start, end, step in zip(distinct_axes(axes, len(dims)), starts, ends, steps, strict=True):
            if isinstance(step, int) and step < 0 and isinstance(start, int) and start < -1:
                start = maximum(dims[axis] + start, 0)
            parts[axis] = slice(start, None if _is_open(end, step) else end, step)
        return parts

    def shapes(
        self, x: Fact, starts: Fact, ends: Fact, axes: Fact | None = None, steps: Fact | None = None
    ) -> Inferred:
        if x.dims is None:
            return None
        listed = ints_of(axes)
        if starts.sizes is None or ends.sizes is None or (axes and listed is None) or (steps and steps.sizes is None):
            cut = range(len(x.dims)) if listed is None else distinct_axes(listed, len(x.dims))
            return [UNKNOWN if axis in cut else size for axis, size in enumerate(x.dims)]
        dims = list(x.dims)
        for axis, part in self._parts(x.dims, starts.sizes, ends.sizes, listed, steps and steps.sizes).items():
            is_unclamped = isinstance(part.step, int) and part.step < 0 and starts.signed
            dims[axis] = UNKNOWN if is_unclamped else slice_length(part, dims[axis], starts, ends)
        return dims

    def _index(self, shape: Sequence[int], bounds: Sequence[Fact | Array | None]) -> Any:
        starts, ends, axes, steps = map(ints_of, [*bounds, None, None][:4])
        parts = self._parts(shape, starts or (), ends or (), axes, steps)
        return (*(parts.get(axis, slice(None)) for axis in range(len(shape))), ...)

    def compute(self, x: Array, *bounds: Array | None) -> Value:
        return np.asarray(x)[self._index(x.shape, bounds)]

    def prepared(self, x: Fact, *bounds: Fact | None) -> Kernel:
        if not x.rank or any(bound is not None and bound.value is None for bound in bounds):
            return self.compute
        index = self._index([0] * x.rank, bounds)
        if any(part.step is not None and part.step < 0 for part in index[:-1]):  # then it depends on the sizes
            return self.compute
        return lambda x, *_: x[index]


def _is_open(end: Size, step: Size) -> bool:
    """Whether a slice goes as far as it can."""
    if not isinstance(end, int) or not isinstance(step, int):
        return False
    return end in _ENDS or (abs(end) > _BEYOND_ANY_SIZE and end * step > 0)


@op("Pad")
class Pad(OnnxOp):
    """A negative pad cuts elements off, before any are added."""

    allocates = True
    became_inputs: ClassVar = {"pads": 1, "value": 2}
    mode: str

    def setup(self) -> None:
        if self.mode not in ("constant", "reflect", "edge", "wrap"):
            raise ValueError(f"there is no mode {self.mode!r}")

    @staticmethod
    def _pairs(rank: int, pads: Sequence[Any], axes: Sequence[int] | None) -> list[tuple[Any, Any]]:
        """The sizes before and after each axis."""
        padded_axes = range(rank) if axes is None else distinct_axes(axes, rank)
        count = len(padded_axes)
        if len(pads) != 2 * count:
            raise ShapeError(f"it needs {2 * count} pads, but has {len(pads)}")
        given = {axis: (pads[place], pads[count + place]) for place, axis in enumerate(padded_axes)}
        return [given.get(axis, (0, 0)) for axis in range(rank)]

    def shapes(self, x: Fact, pads: Fact, value: Fact | None = None, axes: Fact | None = None) -> Inferred:
        dims = unknown(pads.size // 2) if x.dims is None and axes is None else x.dims
        if dims is None:
            return None
        if pads.sizes is None or (axes is not None and axes.ints is None):
            return unknown(len(dims))
        pairs = self._pairs(len(dims), pads.sizes, ints_of(axes))
        return [non_negative(size + before + after) for size, (before, after) in zip(dims, pairs, strict=True)]

    def compute_sizes(self, x: Fact, pads: Fact, value: Fact | None = None, axes: Fact | None = None) -> Value:
        filler = np.array(0, object) if value is None else value.elements
        if x.elements is None or filler is None or pads.value is None or axes is not None:
            return None
        return self.compute(x.elements, pads.value, filler)

    def compute(self, x: Array, pads: Array, value: Array | None = None, axes: Array | None = None) -> Value:
        shape: list[Any] = []
        kept: list[Any] = []
        added = []
        for size, (before, after) in zip(
            x.shape, self._pairs(x.ndim, pads.ravel().tolist(), ints_of(axes)), strict=True
        ):
            shape.append(non_negative(size + before + after))
            kept.append(slice(max(-before, 0), max(size + min(after, 0), 0)))
            added.append((max(before, 0), max(after, 0)))
        inner = np.asarray(x)[tuple(kept)]
        if self.mode != "constant" and x.ndim:
            return np.pad(inner, added, self.mode)  # type: ignore[call-overload]
        blank = "" if x.dtype == object else 0
        filler = blank if value is None or not value.size else value.reshape(-1)[0]
        return padded(inner, added, filler) if inner.size else np.full(shape, filler, x.dtype)
