"""The ops that change a tensor's type."""

from __future__ import annotations

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op
from workbench.dialects.onnx.scaled_sizes import truncated
from workbench.dialects.onnx.types import required_dtype
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.graph.dim import equal
from workbench.kernels.casting import cast
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.elements import answer, each_element
from workbench.ops.fact import Fact

_HOLD_ANY_SIZE = ("int32", "int64")
_PLAIN = ("bool", "int32", "int64", "float16", "float32", "float64")


class Converting(OnnxOp):
    category = Category.MATH
    allocates = True
    unpacks = True
    saturate: int = 1
    round_mode: str = "up"

    def setup(self) -> None:
        if self.round_mode not in ("up", "down", "nearest"):
            raise ValueError(f"round_mode must be 'up', 'down' or 'nearest', not {self.round_mode!r}")
        source, target = self.input_dtypes[0], self.output_dtypes[0]
        self.keeps_sign = source is not None and source.is_integer and target in _HOLD_ANY_SIZE

    def shapes(self, x: Fact, like: Fact | None = None) -> Inferred:
        return x.dims

    def compute_sizes(self, x: Fact, like: Fact | None = None) -> Value:
        target = self.output_dtypes[0]
        if x.value is not None and target is not None:
            return self.converted(x.value, target).astype(object)
        if x.ratios is not None:
            return truncated(x) if target in _HOLD_ANY_SIZE else None
        return each_element(self._converted_size, x.elements)

    def _converted_size(self, size: Size) -> Size:
        target = self.output_dtypes[0]
        if target == "bool":
            return answer(equal(size, 0), False)
        if isinstance(size, int) and target is not None:
            return int(np.array(size).astype(target.numpy))
        return size if target in _HOLD_ANY_SIZE else UNKNOWN  # any other type may wrap around

    def converted(self, x: Array, dtype: DType) -> Array:
        result = cast(x, dtype, saturate=bool(self.saturate), rounding=self.round_mode)
        if self.version < 24 and dtype.name.endswith("fnuz") and x.dtype != object:  # infinity did not saturate then
            result[np.isinf(x)] = np.nan
        return result


@op("Cast")
class Cast(Converting):
    elementwise = True
    to: int

    def setup(self) -> None:
        self.target = required_dtype(self.to)
        self.gives(self.target)
        super().setup()

    def compute(self, x: Array) -> Value:
        return self.converted(x, self.target)

    def prepared(self, x: Fact) -> Kernel:
        target = self.target.numpy
        return (lambda x: x.astype(target)) if x.dtype in _PLAIN and self.target in _PLAIN else self.compute


@op("CastLike")
class CastLike(Converting):
    def compute(self, x: Array, like: Array) -> Value:
        return self.converted(x, DType.of(like.dtype))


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
