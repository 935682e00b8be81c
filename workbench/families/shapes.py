"""The ops that read a tensor's shape."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.errors import ShapeError
from workbench.families.checks import checked, length
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.graph.dim import maximum
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.operands import OperandOp
from workbench.ops.rules import broadcast_dims


class ReadsShapes(OperandOp):
    """An op whose result depends only on the shapes of its operands."""

    allocates = True
    reads_shapes = True

    def fitting(self, sizes: Sequence[Size]) -> Sequence[Size]:
        """The sizes, unless the type of the result cannot hold one."""
        for size in sizes if self.output_dtypes[0] == "int32" else ():
            if isinstance(size, int) and size >= 2**31:
                raise ShapeError(f"the size {size:,} is too large for its int32 output; make that int64")
        return sizes

    def as_result(self, sizes: Sequence[Size]) -> Array:
        return np.array(self.fitting(sizes), DType.of(self.output_dtypes[0]).numpy)


class Shape(ReadsShapes):
    axes = slice(None)
    """Those whose sizes it gives."""

    def shapes(self, x: Fact) -> Inferred:
        return [UNKNOWN if x.dims is None else len(x.dims[self.axes])]

    def compute_sizes(self, x: Fact) -> Value:
        return None if x.dims is None else np.array(self.fitting(x.dims[self.axes]), object)

    def compute(self, x: Array) -> Value:
        return self.as_result(x.shape[self.axes])


class ElementCount(ReadsShapes):
    def shapes(self, x: Fact) -> Inferred:
        return ()

    def compute_sizes(self, x: Fact) -> Value:
        return np.array(self.fitting([x.size])[0], object)

    def compute(self, x: Array) -> Value:
        return self.as_result([x.size]).reshape(())


class Rank(ReadsShapes):
    def shapes(self, x: Fact) -> Inferred:
        return ()

    def compute_sizes(self, x: Fact) -> Value:
        return None if x.rank is None else np.array(x.rank, object)

    def compute(self, x: Array) -> Value:
        return np.array(x.ndim, np.int32)


class BroadcastShapes(Op):
    """The shape to which two others broadcast."""

    allocates = True
    keeps_sign = True

    def infer(self, a: Fact, b: Fact) -> Inferred:
        return [maximum(length(a), length(b))]

    def symbolic(self, a: Fact, b: Fact) -> Value:
        dims = broadcast_dims(a.sizes, b.sizes)
        return None if dims is None else np.array(dims, object)

    def run(self, a: Array, b: Array) -> Value:
        checked(self, a, b)
        return np.array(broadcast_dims(a.tolist(), b.tolist()), a.dtype)
