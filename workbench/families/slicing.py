"""The ops that take a slice of a tensor, or write one."""

from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np

from workbench.errors import ShapeError
from workbench.families.checks import checked, length, sizes_or_unknown
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import at_least, maximum
from workbench.ops.base import Inferred, Kernel, Op, Value
from workbench.ops.elements import is_a_size
from workbench.ops.fact import Fact
from workbench.ops.rules import (
    non_negative,
    reaches,
    same,
    unknown,
)
from workbench.ops.slices import slice_length

Index: TypeAlias = tuple[Size | slice | EllipsisType | None, ...]


class Strided(Op):
    """An op on the part of a tensor that begin, end, strides and five bit masks pick, as a Python index would."""

    begin_mask: int
    end_mask: int
    ellipsis_mask: int
    new_axis_mask: int
    shrink_axis_mask: int

    def setup(self) -> None:
        if self.ellipsis_mask & (self.ellipsis_mask - 1):
            raise ValueError("a slice may have only one ellipsis")

    def index(self, begin: Sequence[Size], end: Sequence[Size], strides: Sequence[Size]) -> Index:
        """The numpy index that the masks spell. It always has an ellipsis, so it never gives a scalar."""
        if not len(begin) == len(end) == len(strides):
            raise ShapeError("its begin, end and strides must have the same length")
        parts: list[Size | slice | EllipsisType | None] = []
        for position, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
            bit = 1 << position
            if self.ellipsis_mask & bit:
                parts.append(...)
            elif self.new_axis_mask & bit:
                parts.append(None)
            elif step == 0 or (self.shrink_axis_mask & bit and at_least(step, 0) is False):
                raise ShapeError(f"stride {position} cannot be {step}")
            elif self.shrink_axis_mask & bit:
                parts.append(start)
            else:
                first = None if self.begin_mask & bit else start
                last = None if self.end_mask & bit else stop
                parts.append(slice(first, last, step))
        return tuple(parts) if ... in parts else (*parts, ...)

    def index_of(self, begin: Array, end: Array, strides: Array) -> Any:
        if not begin.ndim == end.ndim == strides.ndim == 1:
            raise ValueError("its begin, end and strides must be vectors")
        return self.index(begin.tolist(), end.tolist(), strides.tolist())


class StridedSlice(Strided):
    moves = slice(0, 1)

    def infer(self, x: Fact, begin: Fact, end: Fact, strides: Fact) -> Inferred:
        count = same(same(length(begin), length(end)), length(strides), "bounds' and strides' lengths")
        if x.dims is None or not isinstance(count, int) or unknown(count) is None:
            return None
        index = self.index(*[sizes_or_unknown(fact, count, "each bound") for fact in (begin, end, strides)])
        spare = len(x.dims) - sum(part is not None and part is not ... for part in index)
        if spare < 0:
            raise ShapeError(f"it indexes {len(x.dims) - spare} axes, but {x} has {len(x.dims)}")
        sizes = iter(x.dims)
        dims: list[Size] = []
        for part in index:
            if part is None:
                dims.append(1)
            elif part is ...:
                dims += [next(sizes) for _ in range(spare)]
            elif isinstance(part, slice):
                dims.append(slice_length(part, next(sizes), begin, end))
            else:
                size = next(sizes)
                if not (reaches(size, part + 1) and reaches(size, -part)):
                    raise ShapeError(f"index {part} is out of range for an axis of size {size}")
        return dims

    def run(self, x: Array, begin: Array, end: Array, strides: Array) -> Value:
        return x[self.index_of(begin, end, strides)]

    def specialize(self, x: Fact, begin: Fact, end: Fact, strides: Fact) -> Kernel:
        bounds = [fact.value for fact in (begin, end, strides) if fact.value is not None]
        try:
            index = self.index_of(*bounds) if len(bounds) == 3 else None
        except ValueError:  # the error belongs to the run that reaches this node
            index = None
        return self.run if index is None else lambda x, _begin, _end, _strides: x[index]


class Slice(Op):
    moves = slice(0, 1)

    def infer(self, x: Fact, begin: Fact, size: Fact) -> Inferred:
        count = same(length(begin), length(size))
        rank = same(count, UNKNOWN if x.rank is None else x.rank, "bounds' lengths and rank")
        if not isinstance(rank, int) or unknown(rank) is None:
            return None
        starts, counts = sizes_or_unknown(begin, rank, "begin"), sizes_or_unknown(size, rank, "size")
        axes = zip(x.with_rank(rank), starts, counts, strict=True)
        return tuple(self._length(whole, start, asked, size.signed) for whole, start, asked in axes)

    @staticmethod
    def _length(whole: Size, start: Size, count: Size, signed: bool) -> Size:
        rest = non_negative(whole - non_negative(start, "a slice's start"), "what is left of an axis after the start")
        if count == -1:
            return rest
        non_negative(count + 1 if signed and not isinstance(count, int) else count)
        if not reaches(rest, count):
            raise ShapeError(f"{count} elements from {start} on do not fit in an axis of size {whole}")
        if is_a_size(count, signed):
            return count
        return count + (rest + 1) * maximum(-count, 0)  # a formula may turn out to be the -1

    def run(self, x: Array, begin: Array, size: Array) -> Value:
        counts = checked(self, x, begin, size)
        index: Any = (*[slice(start, start + n) for start, n in zip(begin.tolist(), counts, strict=True)], ...)
        return x[index]


class DynamicUpdateSlice(Op):
    allocates = True

    def infer(self, x: Fact, update: Fact, starts: Fact) -> Inferred:
        if x.rank is not None:
            update.with_rank(x.rank)
            same(length(starts), x.rank, "number of starts and rank")
        return x.dims

    def run(self, x: Array, update: Array, starts: Array) -> Value:
        checked(self, x, update, starts)
        result = np.array(x)
        result[block_at(x.shape, starts, update.shape)] = update
        return result


def block_at(shape: Sequence[int], starts: Array, sizes: Sequence[int]) -> Any:
    """The index of a block, which is moved as far as it must be to lie inside the shape."""
    room = np.subtract(shape, sizes)
    if (room < 0).any():
        raise ShapeError(f"a block of the shape {list(sizes)} does not fit into {list(shape)}")
    moved = np.clip(starts.astype(np.int64), 0, room).tolist()
    return (*[slice(start, start + size) for start, size in zip(moved, sizes, strict=True)], ...)
