"""Ops that move, repeat or pad the elements of one tensor."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import SameShape, checked, one_of
from workbench.dialects.tensorflow.ops.helpers.dims import padding_pairs
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array
from workbench.graph.dim import at_least, equal
from workbench.kernels.indexing import reverse_sequences
from workbench.kernels.padding import mirrored, padded
from workbench.ops.base import Inferred, Kernel, Op, Value
from workbench.ops.fact import Fact, format_dims
from workbench.ops.rules import (
    axis_of,
    broadcast_dims,
    dims_from,
    distinct_axes,
    reaches,
    replaced,
    same,
    same_dims,
    unknown,
)


@op("Transpose")
class Transpose(Op):
    view = True
    moves = slice(0, 1)
    host_memory = ("perm",)

    def infer(self, x: Fact, perm: Fact) -> Inferred:
        order = perm.ints
        if order is None:
            return x.dims if x.dims is not None and len(set(x.dims)) <= 1 else unknown(x.rank or perm.size)
        dims = x.with_rank(len(order))
        return [dims[axis] for axis in distinct_axes(order, len(dims))]

    def run(self, x: Array, perm: Array) -> Value:
        if perm.ndim != 1:
            raise ValueError(f"its permutation must be a vector, but has the shape {format_dims(perm.shape)}")
        return x.transpose(perm.tolist())


@op("ConjugateTranspose")
class ConjugateTranspose(Transpose):
    view = False

    def run(self, x: Array, perm: Array) -> Value:
        return super().run(x.conj() if x.dtype.kind == "c" else x, perm)


@op("InvertPermutation")
class InvertPermutation(Op):
    allocates = True

    def infer(self, x: Fact) -> Inferred:
        return x.with_rank(1)

    def run(self, x: Array) -> Value:
        if x.ndim != 1 or not np.array_equal(np.sort(x), np.arange(x.size)):
            raise ValueError("its input is not a permutation")
        return np.argsort(x).astype(x.dtype)


@op("Tile")
class Tile(Op):
    repeats = True
    moves = slice(0, 1)
    host_memory = ("multiples",)

    def infer(self, x: Fact, multiples: Fact) -> Inferred:
        multiples.with_rank(1)
        counts = dims_from(multiples)
        if counts is None:
            return x.dims and [size * UNKNOWN for size in x.dims]
        return [size * count for size, count in zip(x.with_rank(len(counts)), counts, strict=True)]

    def run(self, x: Array, multiples: Array) -> Value:
        checked(self, x, multiples)
        return np.tile(x, multiples.tolist())


@op("BroadcastTo")
class BroadcastTo(Op):
    repeats = True
    moves = slice(0, 1)
    host_memory = ("shape",)

    def infer(self, x: Fact, shape: Fact) -> Inferred:
        target = dims_from(shape)
        if target is None or x.dims is None:
            return target
        if len(x.dims) > len(target):
            raise ShapeError(f"{x} has more axes than the target shape {format_dims(target)}")
        sizes = (1,) * (len(target) - len(x.dims)) + x.dims
        broadcast_dims(sizes, target)
        return [same(a, b) if equal(a, 1) is False else b for a, b in zip(sizes, target, strict=True)]

    def run(self, x: Array, shape: Array) -> Value:
        return np.broadcast_to(x, shape.tolist())


class _Pads(Op):
    """An op that makes each axis longer, by the sizes in a row of its paddings."""

    host_memory = ("paddings",)

    def infer(self, x: Fact, paddings: Fact, *value: Fact) -> Inferred:
        for scalar in value:
            scalar.with_rank(0)
        pairs = padding_pairs(paddings, x.rank)
        if pairs is None:
            return None
        return [size + before + after for size, (before, after) in zip(x.with_rank(len(pairs)), pairs, strict=True)]


@op("Pad", "PadV2")
class Pad(_Pads):
    allocates = True
    keeps_sign = True

    def symbolic(self, x: Fact, paddings: Fact, *value: Fact) -> Value:
        elements, pairs = x.elements, paddings.value
        if elements is None or pairs is None:
            return None
        return padded(elements, pairs.tolist(), value[0].scalar if value else 0)

    def run(self, x: Array, paddings: Array, *value: Array) -> Value:
        checked(self, x, paddings, *value)
        blank = b"" if x.dtype == object else 0
        return padded(x, paddings.tolist(), value[0] if value else blank)

    def specialize(self, x: Fact, paddings: Fact, *value: Fact) -> Kernel:
        known = paddings.value
        if value or known is None or known.shape != (x.rank, 2) or (known < 0).any() or x.dtype == "string":
            return self.run
        pairs = known.tolist()
        return lambda x, _: padded(x, pairs)


@op("MirrorPad")
class MirrorPad(_Pads):
    moves = slice(0, 1)
    mode: str

    def setup(self) -> None:
        one_of(self.mode, ("REFLECT", "SYMMETRIC"), "mode")

    def infer(self, x: Fact, paddings: Fact, *value: Fact) -> Inferred:
        for size, pair in zip(x.dims or (), padding_pairs(paddings, x.rank) or (), strict=False):
            available = size if self.mode == "SYMMETRIC" else size - 1
            for count in pair:
                if at_least(count, 1) and not reaches(available, count):
                    raise ShapeError(f"an axis of size {size} is too short to mirror {count} elements")
        return super().infer(x, paddings)

    def run(self, x: Array, paddings: Array) -> Value:
        checked(self, x, paddings)
        return mirrored(x, paddings.tolist(), repeat_edge=self.mode == "SYMMETRIC")


@op("ReverseV2")
class ReverseV2(SameShape):
    view = True
    moves = slice(0, 1)
    host_memory = ("axis",)

    def run(self, x: Array, axes: Array) -> Value:
        if x.ndim and axes.ndim != 1:
            raise ValueError("its axes must be a vector")
        return np.flip(x, distinct_axes(axes.tolist(), x.ndim)) if x.ndim else x


@op("Reverse")
class Reverse(ReverseV2):
    """The old form, with a flag for each axis."""

    def infer(self, x: Fact, axes: Fact) -> Inferred:
        return same_dims(x.dims, unknown(axes.size))

    def run(self, x: Array, axes: Array) -> Value:
        same_dims(axes.shape, (x.ndim,))
        return super().run(x, np.flatnonzero(axes))


@op("ReverseSequence")
class ReverseSequence(Op):
    seq_dim: int
    batch_dim: int

    def infer(self, x: Fact, lengths: Fact) -> Inferred:
        (count,) = lengths.with_rank(1)
        if x.dims is None:
            return None
        batch, _ = distinct_axes((self.batch_dim, self.seq_dim), len(x.dims))
        return replaced(x.dims, batch, [same(x.dims[batch], count, "batch sizes")])

    def run(self, x: Array, lengths: Array) -> Value:
        checked(self, x, lengths)
        return reverse_sequences(x, lengths, self.batch_dim, self.seq_dim)


@op("Roll")
class Roll(SameShape):
    moves = slice(0, 1)

    def run(self, x: Array, shift: Array, axes: Array) -> Value:
        same_dims(shift.shape, axes.shape, what="shifts' and axes' shapes")
        return np.roll(x, shift.reshape(-1).tolist(), [axis_of(axis, x.ndim) for axis in axes.reshape(-1).tolist()])


class _ChangesFormat(SameShape):
    """An op from one layout, such as NHWC, to another."""

    allocates = True
    src_format: str
    dst_format: str

    def setup(self) -> None:
        if sorted(self.src_format) != sorted(set(self.dst_format)):
            raise ValueError(f"{self.dst_format!r} is no permutation of {self.src_format!r}")


@op("DataFormatDimMap")
class MapAxes(_ChangesFormat):
    """Gives each axis number's counterpart in the other layout."""

    def run(self, x: Array) -> Value:
        return np.array([self.dst_format.index(axis) for axis in self.src_format], x.dtype).take(x, mode="wrap")


@op("DataFormatVecPermute")
class PermuteSizes(_ChangesFormat):
    """Reorders one value for each axis, or for each spatial axis."""

    moves = slice(0, 1)

    def run(self, x: Array) -> Value:
        source, target = self.src_format, self.dst_format
        if x.shape[:1] == (len(source) - 2,):
            source, target = (layout.replace("N", "").replace("C", "") for layout in (source, target))
        same_dims(x.shape[:1], (len(source),), what="first size and the number of axes")
        return x[[source.index(axis) for axis in target]]
