"""Ops that move, repeat or pad the elements of one tensor."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.registry import op, register_variant, standalone
from workbench.families import layout
from workbench.families.checks import SameShape
from workbench.graph import Array
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import (
    axis_of,
    same_dims,
    unknown,
)

register_variant(layout.Transpose, "Transpose", host_memory=("perm",))
register_variant(layout.Tile, "Tile", host_memory=("multiples",))
register_variant(layout.Broadcast, "BroadcastTo", host_memory=("shape",))
register_variant(
    layout.ReverseSequence, "ReverseSequence", attribute_settings={"batch_dim": "batch_axis", "seq_dim": "time_axis"}
)


@op("ConjugateTranspose")
class ConjugateTranspose(Op):
    moves = slice(0, 1)
    host_memory = ("perm",)

    def setup(self) -> None:
        self.transpose = standalone("Transpose")

    def infer(self, x: Fact, perm: Fact) -> Inferred:
        return self.transpose.infer(x, perm)

    def run(self, x: Array, perm: Array) -> Value:
        return self.transpose.run(x.conj() if x.dtype.kind == "c" else x, perm)


@op("InvertPermutation")
class InvertPermutation(Op):
    allocates = True

    def infer(self, x: Fact) -> Inferred:
        return x.with_rank(1)

    def run(self, x: Array) -> Value:
        if x.ndim != 1 or not np.array_equal(np.sort(x), np.arange(x.size)):
            raise ValueError("its input is not a permutation")
        return np.argsort(x).astype(x.dtype)


@op("Reverse")
class Reverse(layout.Reverse):
    """The old form, with a flag for each axis."""

    host_memory = ("axis",)

    def infer(self, x: Fact, axes: Fact) -> Inferred:
        return same_dims(x.dims, unknown(axes.size))

    def run(self, x: Array, axes: Array) -> Value:
        same_dims(axes.shape, (x.ndim,))
        return super().run(x, np.flatnonzero(axes))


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


register_variant(layout.PadByPairs, "Pad PadV2", scalar_operands=(2,), host_memory=("paddings",))
register_variant(layout.MirrorPad, "MirrorPad", host_memory=("paddings",))
register_variant(layout.Reverse, "ReverseV2", host_memory=("axis",))
