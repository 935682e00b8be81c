"""The ops that read a shape, or give the same elements another."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import at_least, choose, equal, is_zero_with, product
from workbench.ops.base import Inferred, Kernel, Value
from workbench.ops.elements import is_a_size
from workbench.ops.fact import Dims, Fact, format_dims
from workbench.ops.reshaping import free_size, free_size_beside_zeros
from workbench.ops.roles import ReshapeOp
from workbench.ops.rules import distinct_axes, divides, ignores_empty_tensors, replaced, same, unknown


@op("Shape")
class Shape(OnnxOp):
    allocates = True
    reads_shapes = True
    start: int = 0
    end: int | None = None

    def shapes(self, x: Fact) -> Inferred:
        return [UNKNOWN if x.dims is None else len(x.dims[self.start : self.end])]

    def compute_sizes(self, x: Fact) -> Value:
        return None if x.dims is None else np.array(x.dims[self.start : self.end], object)

    def compute(self, x: Array) -> Value:
        return np.array(x.shape[self.start : self.end], np.int64)


@op("Size")
class SizeOp(OnnxOp):
    allocates = True
    reads_shapes = True

    def shapes(self, x: Fact) -> Inferred:
        return ()

    def compute_sizes(self, x: Fact) -> Value:
        return np.array(x.size, object)

    def compute(self, x: Array) -> Value:
        return np.int64(x.size)


class Reshaping(OnnxOp):
    """An op that gives the same elements in the same order, with another shape."""

    view = True
    moves = slice(0, 1)


@op("Reshape")
class Reshape(Reshaping, ReshapeOp):
    """A 0 in the target copies the input's size on that axis, unless `allowzero`. So does a computed size that is 0."""

    allowzero: int = 0

    def shapes(self, x: Fact, shape: Fact) -> Inferred:
        shape.with_rank(1)
        target = shape.sizes
        if target is None:
            return unknown(shape.size)
        sizes = self._with_copies(target, x.dims)
        free = [axis for axis, size in enumerate(target) if size == -1]
        if len(free) > 1 or any(at_least(size, -1) is False for size in target):
            raise ShapeError(f"{format_dims(target)} is not a shape: only one size may be negative, and only -1")
        doubtful = [axis for axis, size in enumerate(target) if axis not in free and not is_a_size(size, shape.signed)]
        for axis in doubtful:  # each may turn out to be 0 or -1
            sizes[axis] = UNKNOWN
        copying = [axis for axis, size in enumerate(sizes) if self._may_copy(size, x, axis)]
        if copying and not ignores_empty_tensors():
            for axis in copying:
                sizes[axis] = choose(sizes[axis], sizes[axis], x.size_of(axis))
            if (
                len(copying) == 1
                and not free
                and not doubtful
                and at_least(product(replaced(sizes, copying[0], ())), 1)
            ):
                doubtful = copying
        if len(free + doubtful) == 1 and x.dims is not None:
            (axis,) = free or doubtful
            others = replaced(sizes, axis, ())
            if free or at_least(product(others), 1):
                sizes[axis] = self._free_size(x.dims, others)
        elif free:
            sizes[free[0]] = UNKNOWN
        elif not doubtful:
            if equal(x.size, product(sizes)) is False:
                raise ShapeError(f"{x} has {x.size} elements, but {format_dims(sizes)} has {product(sizes)}")
            same(x.size, product(sizes))
        return sizes

    def _may_copy(self, size: Size, x: Fact, axis: int) -> bool:
        """Whether a formula in the target may be 0, and then copy a size that is not."""
        if self.allowzero or isinstance(size, int) or size is UNKNOWN or (x.rank is not None and axis >= x.rank):
            return False
        return not is_zero_with(x.size_of(axis), size)

    def _free_size(self, dims: Sequence[Size], others: Sequence[Size]) -> Size:
        """The -1. Beside a size of 0 it can be solved only with `allowzero`."""
        if self.allowzero:
            return free_size_beside_zeros(dims, others)
        if 0 in others:
            raise ShapeError(f"the -1 in its target cannot be solved for {format_dims(dims)}, beside a size of 0")
        return free_size(dims, others)

    def _with_copies(self, target: Sequence[Size], dims: Sequence[Size] | None) -> list[Size]:
        sizes = list(target)
        for axis, size in enumerate(() if self.allowzero else target):
            if size == 0:
                if dims is not None and axis >= len(dims):
                    raise ShapeError(f"the 0 in {format_dims(target)} copies an axis that {format_dims(dims)} lacks")
                sizes[axis] = UNKNOWN if dims is None else dims[axis]
        return sizes

    def target_for(self, x: Fact, shape: Fact, dims: Dims) -> list[int] | None:
        return constant_target(dims, None if self.allowzero else x.dims, self.never_zero(shape, dims))

    def never_zero(self, shape: Fact, dims: Dims) -> Dims:
        """Those of the result's dims for which the node fails if they are 0: all that stand beside a -1."""
        target = shape.sizes or ()
        if self.allowzero or -1 not in target:
            return ()
        return replaced(dims, target.index(-1), ())

    def compute(self, x: Array, shape: Array) -> Value:
        target = shape.tolist()
        if shape.ndim != 1 or min(target, default=0) < -1:
            raise ValueError(f"{target} is not a shape")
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


def constant_target(dims: Dims, source: Dims | None, never_zero: Collection[Size] = ()) -> list[int] | None:
    """A Reshape's target that makes `dims` of the dims `source`, with 0 for a size that stays, and -1 for one more.

    A -1 cannot be solved beside a size of 0. So each size beside it must be at least 1, or be among `never_zero`.
    """
    if 0 in dims:
        return None
    target = []
    for axis, size in enumerate(dims):
        is_kept = source is not None and source[axis : axis + 1] == (size,)
        target.append(size if isinstance(size, int) else 0 if is_kept else -1)
    if -1 not in target:
        return target
    others = replaced(dims, target.index(-1), ())
    is_solvable = target.count(-1) == 1 and all(size in never_zero or at_least(size, 1) for size in others)
    return target if is_solvable else None


@op("Flatten")
class Flatten(Reshaping):
    axis: int

    def _halves(self, dims: Sequence[Size]) -> tuple[Size, Size]:
        if not -len(dims) <= self.axis <= len(dims):
            raise ShapeError(f"axis {self.axis} is out of range for rank {len(dims)}")
        return product(dims[: self.axis]), product(dims[self.axis :])

    def shapes(self, x: Fact) -> Inferred:
        return (1 if self.axis == 0 else UNKNOWN, UNKNOWN) if x.dims is None else self._halves(x.dims)

    def compute(self, x: Array) -> Value:
        return x.reshape(self._halves(x.shape))


@op("Squeeze")
class Squeeze(Reshaping):
    became_inputs: ClassVar = {"axes": 1}

    def shapes(self, x: Fact, axes: Fact | None = None) -> Inferred:
        listed = () if axes is None or axes.size == 0 else axes.ints
        if x.dims is None or listed is None:
            return unknown(x.rank - 1) if x.rank and axes is not None and axes.size == 1 else None
        if not listed:
            are_ones = [equal(size, 1) for size in x.dims]
            return None if None in are_ones else [size for size in x.dims if size != 1]
        gone = set(self._axes(listed, len(x.dims)))
        for axis in gone:
            same(x.dims[axis], 1, f"size on axis {axis} and 1")
        return [size for axis, size in enumerate(x.dims) if axis not in gone]

    @staticmethod
    def _axes(listed: Sequence[int], rank: int) -> tuple[int, ...]:
        return tuple({distinct_axes([axis], rank)[0] for axis in listed})

    def compute(self, x: Array, axes: Array | None = None) -> Value:
        return x.squeeze() if axes is None or not axes.size else x.squeeze(self._axes(axes.ravel().tolist(), x.ndim))


@op("Unsqueeze")
class Unsqueeze(Reshaping):
    became_inputs: ClassVar = {"axes": 1}

    def shapes(self, x: Fact, axes: Fact) -> Inferred:
        if x.dims is None or axes.ints is None:
            return None if x.rank is None else unknown(x.rank + axes.size)
        return self._widened(x.dims, axes.ints)

    @staticmethod
    def _widened(dims: Sequence[Size], axes: Sequence[int]) -> list[Size]:
        sizes = list(dims)
        for axis in sorted(distinct_axes(axes, len(dims) + len(axes))):
            sizes.insert(axis, 1)
        return sizes

    def compute(self, x: Array, axes: Array) -> Value:
        return x.reshape(self._widened(x.shape, axes.ravel().tolist()))


@op("Transpose")
class Transpose(OnnxOp):
    view = True
    moves = slice(0, 1)
    perm: tuple[int, ...] | None = None

    def setup(self) -> None:
        if self.perm is not None and sorted(self.perm) != list(range(len(self.perm))):
            raise ValueError(f"{list(self.perm)} is no permutation of axes")

    def shapes(self, x: Fact) -> Inferred:
        if self.perm is None:
            return x.dims and x.dims[::-1]
        dims = x.with_rank(len(self.perm))
        return [dims[axis] for axis in self.perm]

    def compute(self, x: Array) -> Value:
        return x.transpose(self.perm)


class Blocks(OnnxOp):
    """Moves blocks between the channels and the picture. In the mode DCR a block's place comes before its channel."""

    blocksize: int
    mode: str = "DCR"

    def setup(self) -> None:
        if self.blocksize < 1 or self.mode not in ("DCR", "CRD"):
            raise ValueError(f"it has the blocksize {self.blocksize} and the mode {self.mode!r}")

    def divided(self, size: Size, by: int) -> Size:
        if not divides(by, size):
            raise ShapeError(f"the size {size} is no multiple of {by}")
        return size // by


@op("DepthToSpace")
class DepthToSpace(Blocks):
    def shapes(self, x: Fact) -> Inferred:
        (batch, channels, height, width), block = x.with_rank(4), self.blocksize
        return batch, self.divided(channels, block * block), height * block, width * block

    def compute(self, x: Array) -> Value:
        shape, block = self.shapes(Fact.of(x)), self.blocksize
        batch, channels, picture = shape[0], shape[1], x.shape[2:]
        if self.mode == "DCR":
            return x.reshape(batch, block, block, channels, *picture).transpose(0, 3, 4, 1, 5, 2).reshape(shape)
        return x.reshape(batch, channels, block, block, *picture).transpose(0, 1, 4, 2, 5, 3).reshape(shape)


@op("SpaceToDepth")
class SpaceToDepth(Blocks):
    def shapes(self, x: Fact) -> Inferred:
        (batch, channels, height, width), block = x.with_rank(4), self.blocksize
        return batch, channels * block * block, self.divided(height, block), self.divided(width, block)

    def compute(self, x: Array) -> Value:
        shape, block = self.shapes(Fact.of(x)), self.blocksize
        blocks = x.reshape(*x.shape[:2], shape[2], block, shape[3], block)
        return blocks.transpose((0, 3, 5, 1, 2, 4) if self.mode == "DCR" else (0, 1, 3, 5, 2, 4)).reshape(shape)
