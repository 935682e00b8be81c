"""The ops that give the same elements, in the same order, another shape."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from operator import methodcaller
from typing import Any

import numpy as np

from workbench.errors import ShapeError
from workbench.families.free_size import free_size, free_size_beside_zeros
from workbench.graph import UNKNOWN, Array, Dim, Size
from workbench.graph.dim import at_least, choose, equal, is_zero_with, product
from workbench.ops.base import Inferred, Kernel, Value
from workbench.ops.elements import is_a_size
from workbench.ops.fact import Dims, Fact, format_dims
from workbench.ops.operands import OperandOp
from workbench.ops.roles import ReshapeOp
from workbench.ops.rules import axis_of, distinct_axes, ignores_empty_tensors, non_negative, replaced, same, unknown


class Reshaping(OperandOp):
    view = True
    moves = slice(0, 1)


class Reshape(Reshaping, ReshapeOp):
    """Gives its first operand the shape that the second asks for. One size there may be -1, for whatever fits."""

    copies_zeros = False
    """Whether a 0 in the target, computed or not, stands for the input's size on that axis."""

    def shapes(self, x: Fact, shape: Fact) -> Inferred:
        if (shape.rank or 0) > 1:
            raise ShapeError(f"its target must be a vector, but is {shape}")
        target = shape.sizes
        if target is None:
            return unknown(shape.size)
        if target.count(-1) > 1 or any(at_least(size, -1) is False for size in target):
            raise ShapeError(f"{format_dims(target)} is not a shape: only one size may be -1, and no other negative")
        sizes = self._with_copies(target, x.dims)
        if -1 in target:
            free = target.index(-1)
            others = [non_negative(size) for size in replaced(sizes, free, ())]
            return replaced(sizes, free, [UNKNOWN if x.dims is None else self._free_size(x.dims, others)])
        if doubtful := [axis for axis, size in enumerate(target) if not is_a_size(size, shape.signed)]:
            sizes = [UNKNOWN if axis in doubtful else size for axis, size in enumerate(sizes)]  # each may be the -1
        elif equal(x.size, product(sizes)) is False:
            raise ShapeError(f"{x} has {x.size} elements, but {format_dims(sizes)} has {product(sizes)}")
        else:
            same(x.size, product(sizes))
        return self._with_counted_size(x, sizes, target)

    def _with_copies(self, target: Sequence[Size], dims: Sequence[Size] | None) -> list[Size]:
        """The target, with what its zeros stand for."""
        sizes = list(target)
        for axis, size in enumerate(target if self.copies_zeros else ()):
            if dims is not None and axis >= len(dims):
                if size == 0:
                    raise ShapeError(f"the 0 in {format_dims(target)} copies an axis that {format_dims(dims)} lacks")
                continue
            own = UNKNOWN if dims is None else dims[axis]
            may_copy = isinstance(size, Dim) and size is not UNKNOWN and not is_zero_with(own, size)
            if size == 0 or (may_copy and not ignores_empty_tensors()):
                sizes[axis] = choose(size, size, own)
        return sizes

    def _with_counted_size(self, x: Fact, sizes: Sequence[Size], target: Sequence[Size]) -> Sequence[Size]:
        """If the target settles all sizes but one, that one follows from the number of elements."""
        open_axes = [axis for axis, size in enumerate(sizes) if size is UNKNOWN or target[axis] not in (size, 0)]
        if not open_axes and isinstance(x.size, int):
            open_axes = [axis for axis, size in enumerate(sizes) if isinstance(size, Dim)]
        if len(open_axes) != 1 or x.dims is None:
            return sizes
        others = replaced(sizes, open_axes[0], ())
        return replaced(sizes, open_axes[0], [free_size(x.dims, others)]) if at_least(product(others), 1) else sizes

    def _free_size(self, dims: Sequence[Size], others: Sequence[Size]) -> Size:
        if not self.copies_zeros:
            return free_size_beside_zeros(dims, others)
        if 0 in others:
            raise ShapeError(f"the -1 in its target cannot be solved for {format_dims(dims)}, beside a size of 0")
        return free_size(dims, others)

    def compute(self, x: Array, shape: Array) -> Value:
        target = shape.reshape(-1).tolist()
        if shape.ndim > 1 or min(target, default=0) < -1:
            raise ValueError(f"{shape.tolist()} is not a shape")
        if 0 in target:
            target = self._with_copies(target, x.shape)
        if not x.size and -1 in target:
            target[target.index(-1)] = self._free_size(x.shape, [size for size in target if size != -1])
        return x.reshape(target)

    def prepared(self, x: Fact, shape: Fact) -> Kernel:
        target = shape.ints
        if target is None or shape.rank != 1 or 0 in target or min(target, default=0) < -1:
            return self.compute
        return lambda x, _: x.reshape(target)

    def target_for(self, x: Fact, shape: Fact, dims: Dims) -> list[int] | None:
        return constant_target(dims, x.dims, self.never_zero(shape, dims), copies_zeros=self.copies_zeros)

    def never_zero(self, shape: Fact, dims: Dims) -> Dims:
        """Those of the result's dims for which the node fails if they are 0."""
        target = shape.sizes or ()
        return replaced(dims, target.index(-1), ()) if self.copies_zeros and -1 in target else ()

    def ignores_shape(self, shape: Fact, own: Dims | None, other: Dims | None) -> bool:
        """Whether the target means the same for an input with other dims, and as many elements."""
        target = shape.sizes
        if target is None:
            return False
        may_be_zero = [axis for axis, size in enumerate(target) if size != -1 and not at_least(size, 1)]
        if not self.copies_zeros:
            return not may_be_zero or all(is_a_size(size, shape.signed) for size in target)
        if own is None or other is None:
            return not may_be_zero
        return all(own[axis : axis + 1] == other[axis : axis + 1] for axis in may_be_zero)


def constant_target(
    dims: Dims, source: Dims | None, never_zero: Collection[Size], *, copies_zeros: bool
) -> list[int] | None:
    """A target that makes `dims` of the dims `source`, with -1 for one size, and 0 for those that stay if that copies.

    A -1 cannot be solved beside a size of 0. So each size beside it must be at least 1, or be among `never_zero`.
    """
    if copies_zeros and 0 in dims:
        return None
    target = []
    for axis, size in enumerate(dims):
        is_copied = copies_zeros and source is not None and source[axis : axis + 1] == (size,)
        target.append(size if isinstance(size, int) else 0 if is_copied else -1)
    if -1 not in target:
        return target
    others = replaced(dims, target.index(-1), ())
    is_solvable = target.count(-1) == 1 and all(size in never_zero or at_least(size, 1) for size in others)
    return target if is_solvable else None


class Flatten(Reshaping):
    """Makes a matrix, whose rows are the axes before one."""

    def shapes(self, x: Fact, axis: Fact) -> Inferred:
        (first,) = axis.ints or ()
        if x.dims is None:
            return 1 if first == 0 else UNKNOWN, UNKNOWN
        return _halves(x.dims, first)

    def compute(self, x: Array, axis: Array) -> Value:
        return x.reshape(_halves(x.shape, axis.item()))


def _halves(dims: Sequence[Size], axis: int) -> tuple[Size, Size]:
    if not -len(dims) <= axis <= len(dims):
        raise ShapeError(f"axis {axis} is out of range for rank {len(dims)}")
    return product(dims[:axis]), product(dims[axis:])


class Squeeze(Reshaping):
    """Drops axes of size 1: those that are listed, or else all."""

    def shapes(self, x: Fact, axes: Fact | None = None) -> Inferred:
        listed = () if axes is None or axes.size == 0 else axes.ints
        if x.dims is None or listed is None:
            return unknown(x.rank - 1) if x.rank and axes is not None and axes.size == 1 else None
        if not listed:
            are_ones = [equal(size, 1) for size in x.dims]
            return None if None in are_ones else [size for size in x.dims if size != 1]
        gone = {axis_of(axis, len(x.dims)) for axis in listed}
        for axis in gone:
            same(x.dims[axis], 1, f"size on the squeezed axis {axis} and 1")
        return [size for axis, size in enumerate(x.dims) if axis not in gone]

    def compute(self, x: Array, axes: Array | None = None) -> Value:
        return x.reshape(self.checked(x, axes))

    def prepared(self, x: Fact, axes: Fact | None = None) -> Kernel:
        if x.rank is None or axes is None or not axes.ints:
            return self.compute
        squeeze = methodcaller("squeeze", tuple({axis_of(axis, x.rank) for axis in axes.ints}))
        return lambda x, _: squeeze(x)


class Unsqueeze(Reshaping):
    """Adds axes of size 1, at the places that they are to have in the result."""

    def shapes(self, x: Fact, axes: Fact) -> Inferred:
        if x.dims is None or axes.ints is None:
            return None if x.rank is None else unknown(x.rank + axes.size)
        return _with_ones(x.dims, axes.ints)

    def compute(self, x: Array, axes: Array) -> Value:
        return x.reshape(_with_ones(x.shape, axes.ravel().tolist()))

    def prepared(self, x: Fact, axes: Fact) -> Kernel:
        if not x.rank or axes.ints is None:
            return self.compute
        index = tuple(None if size == 1 else slice(None) for size in _with_ones([0] * x.rank, axes.ints))
        return lambda x, _: x[index]


class AddAxis(Unsqueeze):
    """It adds one axis."""

    @classmethod
    def can_take(cls, *operands: Any) -> bool:
        return np.size(operands[1]) == 1

    def shapes(self, x: Fact, axes: Fact) -> Inferred:
        same(axes.size, 1, "count of axes and 1")
        return super().shapes(x, axes)

    def compute(self, x: Array, axes: Array) -> Value:
        return super().compute(x, axes.reshape(1))


def _with_ones(dims: Sequence[Size], axes: Sequence[int]) -> list[Size]:
    sizes = list(dims)
    for axis in sorted(distinct_axes(axes, len(dims) + len(axes))):
        sizes.insert(axis, 1)
    return sizes
