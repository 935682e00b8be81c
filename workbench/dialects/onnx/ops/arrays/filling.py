"""The ops that make an array, or repeat one."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp, register_families
from workbench.dialects.onnx.registry import op
from workbench.dialects.onnx.types import required_dtype
from workbench.families import filling, layout
from workbench.graph import Array, DType
from workbench.graph.dtypes import FLOAT32
from workbench.kernels.arrays import is_half
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same

register_families({"Expand": layout.Broadcast}, stretches_target=True)
register_families({"Tile": layout.Tile})


@op("ConstantOfShape")
class ConstantOfShape(OnnxOp, filling.Fill):
    attribute_operands: ClassVar = {"value": 1}

    def setup(self) -> None:
        self.attrs = {"value": np.zeros(1, FLOAT32.numpy), **self.attrs}
        value = self.attrs["value"]
        if not isinstance(value, np.ndarray) or value.size != 1:
            raise ValueError("its value must be a tensor of one element")
        self.gives(DType.of(value.dtype))


@op("Range")
class Range(OnnxOp, filling.Range):
    stash_type: int = 1

    def setup(self) -> None:
        if is_half(self.input_dtypes[0]) and required_dtype(self.stash_type) not in ("float32", "float64"):
            raise ValueError("it is to count in a type narrower than float32, which is not supported")


@op("EyeLike")
class EyeLike(OnnxOp):
    allocates = True
    dtype: int | None = None
    k: int

    def setup(self) -> None:
        self.gives(self.input_dtypes[0] if self.dtype is None else required_dtype(self.dtype))

    def shapes(self, x: Fact) -> Inferred:
        return x.with_rank(2)

    def compute(self, x: Array) -> Value:
        rows, columns = self.shapes(Fact.of(x))
        return np.eye(rows, columns, self.k, x.dtype if self.dtype is None else required_dtype(self.dtype).numpy)


@op("Trilu")
class Trilu(OnnxOp):
    allocates = True
    upper: int

    def shapes(self, x: Fact, k: Fact | None = None) -> Inferred:
        return x.with_min_rank(2)

    def compute(self, x: Array, k: Array | None = None) -> Value:
        rows, columns = self.shapes(Fact.of(x))[-2:]
        diagonal, offsets = 0 if k is None else k.item(), np.arange(columns) - np.arange(rows)[:, None]
        kept = offsets >= diagonal if self.upper else offsets <= diagonal
        return np.where(kept, x, np.array("" if x.dtype == object else 0, x.dtype))


@op("OneHot")
class OneHot(OnnxOp, filling.OneHot):
    attribute_settings: ClassVar = {"axis": "axis"}
    counts_from_the_end = True

    def shapes(self, indices: Fact, depth: Fact, *values: Fact) -> Inferred:
        same(values[0].size, 2, "count of values and 2")
        return super().shapes(indices, depth)

    def on_and_off(self, *values: Array) -> tuple[Array, Array]:
        off_and_on = values[0].reshape(-1)
        return off_and_on[1, ...], off_and_on[0, ...]
