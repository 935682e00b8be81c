"""The ops that change a tensor's type."""

from __future__ import annotations

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op
from workbench.dialects.onnx.types import required_dtype
from workbench.families import casts
from workbench.graph import Array, DType
from workbench.kernels.elementwise.casting import cast
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Fact


class Converting(OnnxOp, casts.Cast):
    saturate: int = 1
    round_mode: str = "up"

    def setup(self) -> None:
        if self.round_mode not in ("up", "down", "nearest"):
            raise ValueError(f"round_mode must be 'up', 'down' or 'nearest', not {self.round_mode!r}")
        super().setup()

    def converted(self, x: Array, dtype: DType) -> Array:
        result = cast(x, dtype, saturate=bool(self.saturate), rounding=self.round_mode)
        if self.version < 24 and dtype.name.endswith("fnuz") and x.dtype != object:  # infinity did not saturate then
            result[np.isinf(x)] = np.nan
        return result


@op("Cast")
class Cast(Converting):
    to: int

    def setup(self) -> None:
        self.gives(required_dtype(self.to))
        super().setup()


@op("CastLike")
class CastLike(Converting):
    elementwise = False


@op("BitCast")
class BitCast(OnnxOp):
    category = Category.MATH
    to: int

    def setup(self) -> None:
        self.target = required_dtype(self.to)
        self.gives(self.target)
        source = self.input_dtypes[0]
        if self.target == "string" or (source is not None and _bits(source) != _bits(self.target)):
            raise ValueError(f"{source} and {self.target} do not have the same number of bits")

    def shapes(self, x: Fact) -> Inferred:
        return x.dims

    def compute(self, x: Array) -> Value:
        return np.asarray(x).view(self.target.numpy)


def _bits(dtype: DType) -> int:
    digits = "".join(filter(str.isdigit, dtype.name.partition("_")[0]))
    return int(digits or 8)
