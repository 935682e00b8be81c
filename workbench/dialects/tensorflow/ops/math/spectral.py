"""Fourier transforms over the last one, two or three axes."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.registry import register_variant
from workbench.families.checks import checked, sizes_or_unknown
from workbench.graph import Array, DType
from workbench.graph.dim import minimum
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import non_negative


class Fourier(Op):
    """A transform over the last `rank` axes. The spectrum of a real signal holds half of its last axis."""

    category = Category.LAYER
    allocates = True
    host_memory = ("fft_length",)
    transform: ClassVar[Kernel]
    rank: ClassVar[int]
    from_real: ClassVar[bool]
    to_real: ClassVar[bool]

    def infer(self, x: Fact, *lengths: Fact) -> Inferred:
        dims = x.with_min_rank(self.rank)
        if dims is None or not lengths:
            return dims
        lengths[0].with_rank(1)
        *sizes, last = map(non_negative, sizes_or_unknown(lengths[0], self.rank, "fft_length"))
        return (*dims[: -self.rank], *sizes, last // 2 + minimum(last, 1) if self.from_real else last)

    def run(self, x: Array, *lengths: Array) -> Value:
        shape, dtype = checked(self, x, *lengths), DType.of(self.output_dtypes[0]).numpy
        if not x.size or 0 in shape:
            return np.zeros(shape, dtype)
        sizes = lengths[0].tolist() if lengths else x.shape[-self.rank :]
        needed = [*sizes[:-1], sizes[-1] // 2 + 1 if self.to_real else sizes[-1]]
        if np.less(x.shape[-self.rank :], needed).any():
            raise ValueError(f"its input of the shape {list(x.shape)} is too short for fft_length={list(sizes)}")
        return type(self).transform(x, sizes, range(-self.rank, 0)).astype(dtype, copy=False)

    def cost(self, x: Array, *lengths: Array) -> int:
        return x.size * x.size.bit_length()


def _transforms(name: str, transform: Kernel, *, from_real: bool = False, to_real: bool = False) -> None:
    for rank, suffix in ((1, ""), (2, "2D"), (3, "3D")):
        register_variant(Fourier, name + suffix, transform=transform, rank=rank, from_real=from_real, to_real=to_real)


_transforms("FFT", np.fft.fftn)
_transforms("IFFT", np.fft.ifftn)
_transforms("RFFT", np.fft.rfftn, from_real=True)
_transforms("IRFFT", np.fft.irfftn, to_real=True)
