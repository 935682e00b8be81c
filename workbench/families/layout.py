"""The ops that move, repeat or pad the elements of one tensor."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from workbench.errors import ShapeError
from workbench.families.checks import SameShape, padding_pairs
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import at_least, equal
from workbench.kernels.layout.indexing import reverse_sequences
from workbench.kernels.layout.padding import padded
from workbench.ops.base import Inferred, Kernel, Value
from workbench.ops.dialect import dialect_of
from workbench.ops.fact import Dims, Fact, format_dims
from workbench.ops.operands import OperandOp
from workbench.ops.rules import (
    broadcast_dims,
    dims_from,
    distinct_axes,
    divided,
    non_negative,
    reaches,
    replaced,
    same,
    unknown,
)

_broadcast_shapes = lru_cache(maxsize=256)(np.broadcast_shapes)


class Transpose(OperandOp):
    """Puts the axes in another order, or without one reverses them."""

    view = True
    moves = slice(0, 1)

    def order(self, x: Fact, order: Fact | None = None) -> Sequence[int] | None:
        """For each axis of the result, that of the operand; None if that is not known."""
        if order is None:
            return None if x.rank is None else range(x.rank)[::-1]
        return None if order.ints is None else distinct_axes(order.ints, len(order.ints))

    def shapes(self, x: Fact, order: Fact | None = None) -> Inferred:
        axes = self.order(x, order)
        if axes is not None:
            dims = x.with_rank(len(axes))
            return [dims[axis] for axis in axes]
        if x.dims is not None and len(set(x.dims)) <= 1:
            return x.dims
        return unknown(x.rank or (None if order is None else order.size))

    def compute(self, x: Array, order: Array | None = None) -> Value:
        if order is not None and order.ndim != 1:
            raise ValueError(f"its permutation must be a vector, but has the shape {format_dims(order.shape)}")
        return x.transpose(None if order is None else order.tolist())


class Tile(OperandOp):
    """Repeats the whole tensor, so many times along each axis."""

    repeats = True
    moves = slice(0, 1)

    def shapes(self, x: Fact, repeats: Fact) -> Inferred:
        repeats.with_rank(1)
        counts = dims_from(repeats)
        if counts is None:
            return x.dims and [size * UNKNOWN for size in x.dims]
        return [size * count for size, count in zip(x.with_rank(len(counts)), counts, strict=True)]

    def compute(self, x: Array, repeats: Array) -> Value:
        self.checked(x, repeats)
        return np.tile(x, repeats.tolist())


class Broadcast(OperandOp):
    """Broadcasts a tensor to a shape."""

    repeats = True
    moves = slice(0, 1)
    stretches_target = False
    """Whether the target is broadcast too, so that a 1 in it keeps the tensor's size."""

    def shapes(self, x: Fact, shape: Fact) -> Inferred:
        target = unknown(shape.size) if shape.sizes is None else dims_from(shape)
        if self.stretches_target:
            return broadcast_dims(x.dims, target)
        if target is None or x.dims is None:
            return target
        if len(x.dims) > len(target):
            raise ShapeError(f"{x} has more axes than the target shape {format_dims(target)}")
        sizes = (1,) * (len(target) - len(x.dims)) + x.dims
        broadcast_dims(sizes, target)
        return [same(a, b) if equal(a, 1) is False else b for a, b in zip(sizes, target, strict=True)]

    def compute(self, x: Array, shape: Array) -> Value:
        if not self.stretches_target:
            return np.broadcast_to(x, shape.tolist())
        target = _broadcast_shapes(x.shape, tuple(shape.ravel().tolist()))
        return x if target == x.shape else np.broadcast_to(x, target)


class Pad(OperandOp):
    """Makes each axis longer at both ends. A negative pad cuts elements off, before any are added."""

    allocates = True
    keeps_sign = True
    border = "constant"
    """What the new elements are, as `np.pad` calls it. The constant is the third operand, or else 0."""

    def pairs(self, rank: int | None, pads: Fact, axes: Fact | None = None) -> Sequence[tuple[Any, Any]] | None:
        """For each axis of a tensor of this rank, the sizes before and after it; None if not even the rank is known."""
        raise NotImplementedError

    def shapes(self, x: Fact, pads: Fact, value: Fact | None = None, axes: Fact | None = None) -> Inferred:
        pairs = self.pairs(x.rank, pads, axes)
        if pairs is None:
            return None
        return [non_negative(size + sum(pair)) for size, pair in zip(x.with_rank(len(pairs)), pairs, strict=True)]

    def compute_sizes(self, x: Fact, pads: Fact, value: Fact | None = None, axes: Fact | None = None) -> Value:
        if x.elements is None or pads.value is None or (axes is not None and axes.value is None):
            return None
        filler = 0 if value is None else value.scalar
        return self._padded(x.elements, self.pairs(x.rank, pads, axes) or (), filler)

    def compute(self, x: Array, pads: Array, value: Array | None = None, axes: Array | None = None) -> Value:
        self.checked(x, pads, value, axes)
        pairs = self.pairs(x.ndim, Fact.of(pads), None if axes is None else Fact.of(axes)) or ()
        if value is not None and value.size:
            return self._padded(x, pairs, value.reshape(-1)[0])
        return self._padded(x, pairs, dialect_of(self.context).text_type() if x.dtype == object else self.zero)

    def _padded(self, x: Array, pairs: Sequence[tuple[int, int]], filler: object) -> Array:
        axes = list(zip(x.shape, pairs, strict=True))
        kept = [slice(max(-before, 0), max(size + min(after, 0), 0)) for size, (before, after) in axes]
        added = [(max(before, 0), max(after, 0)) for before, after in pairs]
        inner = x[tuple(kept)] if kept else np.asarray(x)
        if self.border != "constant" and x.ndim:
            return np.asarray(np.pad(inner, added, self.border))  # type: ignore[call-overload]
        if not inner.size:
            return np.full([size + sum(pair) for size, pair in axes], filler, x.dtype)
        return padded(inner, added, filler)

    def prepared(self, x: Fact, pads: Fact, value: Fact | None = None, axes: Fact | None = None) -> Kernel:
        is_fixed = all(operand is None or operand.value is not None for operand in (pads, value, axes))
        if not is_fixed or not x.rank or x.dtype in (None, "string") or self.border != "constant":
            return self.compute
        pairs = self.pairs(x.rank, pads, axes) or ()
        filler = self.zero if value is None or value.value is None or not value.size else value.value.flat[0]
        return self.compute if np.min(pairs) < 0 else lambda x, *_: padded(x, pairs, filler)


class PadByPairs(Pad):
    """Its pads are a matrix with a row for each axis."""

    def pairs(self, rank: int | None, pads: Fact, axes: Fact | None = None) -> Sequence[tuple[Size, Size]] | None:
        return padding_pairs(pads, rank)


class MirrorPad(PadByPairs):
    """It mirrors an axis only once."""

    mode: str

    def setup(self) -> None:
        if self.mode not in ("REFLECT", "SYMMETRIC"):
            raise ValueError(f"its mode is {self.mode!r}, but must be one of REFLECT, SYMMETRIC")
        self.border = self.mode.lower()

    def shapes(self, x: Fact, pads: Fact, value: Fact | None = None, axes: Fact | None = None) -> Inferred:
        for size, pair in zip(x.dims or (), self.pairs(x.rank, pads) or (), strict=False):
            available = size if self.mode == "SYMMETRIC" else size - 1
            for count in pair:
                if at_least(count, 1) and not reaches(available, count):
                    raise ShapeError(f"an axis of size {size} is too short to mirror {count} elements")
        return super().shapes(x, pads)


class Reverse(SameShape):
    view = True
    moves = slice(0, 1)

    def run(self, x: Array, axes: Array) -> Value:
        if x.ndim and axes.ndim != 1:
            raise ValueError("its axes must be a vector")
        return np.flip(x, distinct_axes(axes.tolist(), x.ndim)) if x.ndim else x


class ReverseSequence(OperandOp):
    """Reverses the first steps of each item of a batch, as many as its length says."""

    allocates = True
    batch_axis = 0
    time_axis = 1

    def shapes(self, x: Fact, lengths: Fact) -> Inferred:
        (count,) = lengths.with_rank(1)
        if x.dims is None:
            return None
        batch, _ = distinct_axes((self.batch_axis, self.time_axis), len(x.dims))
        return replaced(x.dims, batch, [same(x.dims[batch], count, "batch size and count of lengths")])

    def compute(self, x: Array, lengths: Array) -> Value:
        self.checked(x, lengths)
        return reverse_sequences(x, lengths, self.batch_axis, self.time_axis)


class DepthBlocks(OperandOp):
    """Moves square blocks between the channels of images and their height and width."""

    view = True
    block = 1
    """The side of a block."""
    channels_first = False
    is_channel_outermost = False
    """Whether the channels hold each channel's block together, and not each place's channels."""

    def as_given(self, dims: Sequence[Any]) -> tuple[Any, ...]:
        """The batch, the height, the width and the channels, in the op's own order."""
        return (dims[0], dims[3], dims[1], dims[2]) if self.channels_first else tuple(dims)

    def with_channels_last(self, dims: Sequence[Any]) -> tuple[Any, ...]:
        return (dims[0], *dims[2:], dims[1]) if self.channels_first else tuple(dims)

    def axes(self, *, in_depth: bool) -> str:
        """A letter for each axis of the images once their blocks are split off. A block has the axes y and x."""
        channels = ("cyx" if self.is_channel_outermost else "yxc") if in_depth else "c"
        return "".join(self.as_given(["n", "h", "w", channels] if in_depth else ["n", "hy", "wx", channels]))

    def moved(self, x: Array, deep: Dims, *, to_depth: bool) -> Array:
        """The elements in their new order. `deep` is the shape that has the blocks in its channels."""
        sizes: dict[str, Any] = dict(zip("nhwc", self.with_channels_last(deep), strict=True))
        sizes |= {"c": sizes["c"] // self.block**2, "y": self.block, "x": self.block}
        old, new = self.axes(in_depth=not to_depth), self.axes(in_depth=to_depth)
        return x.reshape([sizes[axis] for axis in old]).transpose([old.index(axis) for axis in new])


class DepthToSpace(DepthBlocks):
    def shapes(self, x: Fact) -> Inferred:
        batch, height, width, channels = self.with_channels_last(x.with_rank(4))
        depth = divided(channels, self.block**2, "channels")
        return self.as_given([batch, height * self.block, width * self.block, depth])

    def compute(self, x: Array) -> Value:
        shape = self.checked(x)
        return self.moved(x, x.shape, to_depth=False).reshape(shape)


class SpaceToDepth(DepthBlocks):
    def shapes(self, x: Fact) -> Inferred:
        batch, height, width, channels = self.with_channels_last(x.with_rank(4))
        rows = divided(height, self.block, "rows")
        columns = divided(width, self.block, "columns")
        return self.as_given([batch, rows, columns, channels * self.block**2])

    def compute(self, x: Array) -> Value:
        shape = self.checked(x)
        return self.moved(x, shape, to_depth=True).reshape(shape)
