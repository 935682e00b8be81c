"""Ops that read a shape, or give a tensor another one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import methodcaller

import numpy as np

from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Dim, DType, Size
from workbench.graph.dim import at_least, equal, product
from workbench.ops.base import Inferred, Kernel, Op, Value
from workbench.ops.fact import Dims, Fact, format_dims
from workbench.ops.reshaping import free_size_beside_zeros
from workbench.ops.roles import ReshapeOp
from workbench.ops.rules import axis_of, non_negative, replaced, same, unknown


class _ReadsShapes(Op):
    """An op whose result depends only on the shapes of its inputs."""

    allocates = True
    reads_shapes = True
    host_memory = ("output",)
    out_type: DType

    def fitting(self, sizes: Sequence[Size]) -> Sequence[Size]:
        for size in sizes:
            if isinstance(size, int) and size >= 2**31 and self.out_type == "int32":
                raise ShapeError(f"the size {size:,} is too large for its int32 output; use out_type=int64")
        return sizes


@op("Shape")
class Shape(_ReadsShapes):
    def infer(self, x: Fact) -> Inferred:
        return (UNKNOWN if x.rank is None else x.rank,)

    def symbolic(self, x: Fact) -> Value:
        return None if x.dims is None else np.array(self.fitting(x.dims), object)

    def run(self, x: Array) -> Value:
        return np.array(self.fitting(x.shape), self.out_type.numpy)


@op("ShapeN")
class ShapeN(Shape):
    def infer(self, *xs: Fact) -> Inferred:
        return [Shape.infer(self, x) for x in xs]

    def symbolic(self, *xs: Fact) -> Value:
        return [Shape.symbolic(self, x) for x in xs]

    def run(self, *xs: Array) -> Value:
        return [Shape.run(self, x) for x in xs]


@op("Size")
class SizeOp(_ReadsShapes):
    def infer(self, x: Fact) -> Inferred:
        return ()

    def symbolic(self, x: Fact) -> Value:
        return np.array(self.fitting([x.size])[0], object)

    def run(self, x: Array) -> Value:
        return np.array(self.fitting([x.size])[0], self.out_type.numpy)


@op("Rank")
class Rank(_ReadsShapes):
    def infer(self, x: Fact) -> Inferred:
        return ()

    def symbolic(self, x: Fact) -> Value:
        return None if x.rank is None else np.array(x.rank, object)

    def run(self, x: Array) -> Value:
        return np.array(x.ndim, np.int32)


class _Reshapes(Op):
    """An op that gives the same elements in the same order, with another shape."""

    view = True
    moves = slice(0, 1)


@op("Reshape")
class Reshape(_Reshapes, ReshapeOp):
    host_memory = ("shape",)

    def target_for(self, x: Fact, shape: Fact, dims: Dims) -> list[int] | None:
        target = [size if isinstance(size, int) else -1 for size in dims]
        is_ambiguous = target.count(-1) > 1 or (0 in target and -1 in target)
        return None if is_ambiguous else target

    def infer(self, x: Fact, shape: Fact) -> Inferred:
        target = shape.sizes
        if target is None:
            return None
        free = [axis for axis, size in enumerate(target) if size == -1]
        if len(free) > 1:
            raise ShapeError(f"only one size may be -1, but the target shape is {format_dims(target)}")
        doubtful = [  # each of these may turn out to be the -1
            axis
            for axis, size in enumerate(target)
            if size is UNKNOWN or (isinstance(size, Dim) and shape.signed and not at_least(size, 0))
        ]
        if not free and len(doubtful) > 1:
            return [UNKNOWN if axis in doubtful else size for axis, size in enumerate(target)]
        if not free and not doubtful:
            if equal(x.size, product(map(non_negative, target))) is False:
                raise ShapeError(f"{x} has {x.size} elements, but {format_dims(target)} has {product(target)}")
            same(x.size, product(target))
            return _with_counted_size(target, x.size)
        (axis,) = free or doubtful
        others = [non_negative(size) for size in replaced(target, axis, ())]
        if not free and not at_least(product(others), 1):  # beside a size of 0, any size fits
            return replaced(target, axis, [UNKNOWN])
        return replaced(target, axis, [UNKNOWN if x.dims is None else free_size_beside_zeros(x.dims, others)])

    def run(self, x: Array, shape: Array) -> Value:
        target = shape.reshape(-1).tolist()
        if shape.ndim > 1 or min(target, default=0) < -1:
            raise ValueError(f"{shape.tolist()} is not a shape")
        if x.size == 0 and -1 in target:
            target[target.index(-1)] = free_size_beside_zeros(x.shape, [size for size in target if size != -1])
        return x.reshape(target)

    def specialize(self, x: Fact, shape: Fact) -> Kernel:
        target = shape.ints
        if target is None or shape.rank != 1 or 0 in target or min(target, default=0) < -1:
            return self.run
        return lambda x, _: x.reshape(target)


def _with_counted_size(target: Dims, count: Size) -> Dims:
    """A target whose one formula is a number after all, because the count of elements is."""
    formulas = [axis for axis, size in enumerate(target) if isinstance(size, Dim)]
    if len(formulas) != 1 or not isinstance(count, int):
        return target
    others = product(replaced(target, formulas[0], ()))
    return target if others == 0 else replaced(target, formulas[0], [count // others])


@op("ExpandDims")
class ExpandDims(_Reshapes):
    host_memory = ("dim",)

    def infer(self, x: Fact, dim: Fact) -> Inferred:
        axis = dim.scalar
        if x.dims is None:
            return None
        if not isinstance(axis, int):
            return unknown(len(x.dims) + 1)
        axis = axis_of(axis, len(x.dims) + 1)
        return (*x.dims[:axis], 1, *x.dims[axis:])

    def run(self, x: Array, dim: Array) -> Value:
        axis = axis_of(dim.item(), x.ndim + 1)
        return x.reshape((*x.shape[:axis], 1, *x.shape[axis:]))


@op("Squeeze")
class Squeeze(_Reshapes):
    squeeze_dims: tuple[int, ...]

    def infer(self, x: Fact) -> Inferred:
        if x.dims is None:
            return None
        if not self.squeeze_dims:
            undecided = any(equal(size, 1) is None for size in x.dims)
            return None if undecided else [size for size in x.dims if size != 1]
        axes = {axis_of(axis, len(x.dims)) for axis in self.squeeze_dims}
        for axis in axes:
            same(x.dims[axis], 1, f"size on the squeezed axis {axis} and 1")
        return [size for axis, size in enumerate(x.dims) if axis not in axes]

    def run(self, x: Array) -> Value:
        if not self.squeeze_dims:
            return x.squeeze()
        axes = {axis_of(axis, x.ndim) for axis in self.squeeze_dims}
        if math.prod(x.shape[axis] for axis in axes) != 1:
            raise ValueError(
                f"the axes {sorted(axes)} of {format_dims(x.shape)} cannot be squeezed: they are not all 1"
            )
        return x.squeeze(tuple(axes))

    def specialize(self, x: Fact) -> Kernel:
        if x.rank is None or not self.squeeze_dims:
            return self.run
        return methodcaller("squeeze", tuple({axis_of(axis, x.rank) for axis in self.squeeze_dims}))
