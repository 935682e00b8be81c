"""Fourier transforms over the last one, two or three axes."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import checked, sizes_or_unknown
from workbench.dialects.tensorflow.registry import op
from workbench.graph import Array, DType
from workbench.graph.dim import minimum
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import non_negative


@op(*[f"{kind}{axes}" for kind in ("FFT", "IFFT", "RFFT", "IRFFT") for axes in ("", "2D", "3D")])
class Fourier(Op):
    category = Category.LAYER
    allocates = True
    host_memory = ("fft_length",)

    def setup(self) -> None:
        self.kind = self.node.op.rstrip("23D")
        self.rank = int(self.node.op[-2]) if self.node.op.endswith("D") else 1

    def infer(self, x: Fact, *lengths: Fact) -> Inferred:
        dims = x.with_min_rank(self.rank)
        if dims is None or not lengths:
            return dims
        lengths[0].with_rank(1)
        *sizes, last = map(non_negative, sizes_or_unknown(lengths[0], self.rank, "fft_length"))
        return (*dims[: -self.rank], *sizes, last // 2 + minimum(last, 1) if self.kind == "RFFT" else last)

    def run(self, x: Array, *lengths: Array) -> Value:
        shape, dtype = checked(self, x, *lengths), DType.of(self.output_dtypes[0]).numpy
        if not x.size or 0 in shape:
            return np.zeros(shape, dtype)
        sizes = lengths[0].tolist() if lengths else x.shape[-self.rank :]
        needed = [*sizes[:-1], sizes[-1] // 2 + 1 if self.kind == "IRFFT" else sizes[-1]]
        if np.less(x.shape[-self.rank :], needed).any():
            raise ValueError(f"its input of the shape {list(x.shape)} is too short for fft_length={list(sizes)}")
        transform = getattr(np.fft, f"{self.kind.lower()}n")
        return transform(x, sizes, range(-self.rank, 0)).astype(dtype, copy=False)

    def cost(self, x: Array, *lengths: Array) -> int:
        return x.size * x.size.bit_length()
