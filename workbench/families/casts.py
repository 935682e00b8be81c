"""The ops that change a tensor's type."""

from __future__ import annotations

from operator import methodcaller

import numpy as np

from workbench.errors import ShapeError
from workbench.families.checks import checked
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.graph.dim import equal
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.elements import answer, each_element
from workbench.ops.fact import Fact
from workbench.ops.operands import OperandOp
from workbench.ops.ratios import ratios_of
from workbench.ops.rules import same

_HOLD_ANY_SIZE = ("int32", "int64")
_PLAIN = ("bool", "int32", "int64", "float16", "float32", "float64")


class Cast(OperandOp):
    """Gives its operand in the type of its output. Formats agree only on the plain types, so `converted` is theirs."""

    category = Category.MATH
    allocates = True
    elementwise = True
    unpacks = True
    rounds_to_nearest = True
    """Whether a float becomes the nearest one of a narrower type."""

    def setup(self) -> None:
        source, target = self.input_dtypes[0], self.output_dtypes[0]
        self.keeps_sign = source is not None and source.is_integer and target in _HOLD_ANY_SIZE

    def converted(self, x: Array, dtype: DType) -> Array:
        """A new array of another type."""
        raise NotImplementedError

    def shapes(self, x: Fact, *_: Fact) -> Inferred:
        return x.dims

    def compute_sizes(self, x: Fact, *_: Fact) -> Value:
        target = self.output_dtypes[0]
        if x.value is not None and target is not None:
            return self.converted(x.value, target).astype(object)
        if x.ratios is not None and target in _HOLD_ANY_SIZE:
            return each_element(lambda ratio: UNKNOWN if ratio is None else ratio.truncated(), x.ratios)
        return each_element(self._converted_size, x.elements)

    def _converted_size(self, size: Size) -> Size:
        target = self.output_dtypes[0]
        if target == "bool":
            return answer(equal(size, 0), False)
        if isinstance(size, int) and target is not None:
            return int(np.array(size).astype(target.numpy))
        return size if target in _HOLD_ANY_SIZE else UNKNOWN  # any other type may wrap around

    def ratios(self, x: Fact, *_: Fact) -> Value:
        return ratios_of(x)

    def compute(self, x: Array, like: Array | None = None) -> Value:
        return self.converted(x, DType.of(self.output_dtypes[0] if like is None else like.dtype))

    def prepared(self, x: Fact, like: Fact | None = None) -> Kernel:
        target = self.output_dtypes[0]
        is_plain = x.dtype in _PLAIN and target in _PLAIN and self.rounds_to_nearest and like is None
        return methodcaller("astype", target.numpy) if target is not None and is_plain else self.compute


class Dequantize(OperandOp):
    """Gives the real numbers that a quantized tensor stands for. Floats that were stored small are only widened."""

    category = Category.MATH
    allocates = True
    unpacks = True
    dequantizes = True

    def shapes(self, x: Fact) -> Inferred:
        return x.dims

    def compute(self, x: Array) -> Value:
        quantization = self.types_of_inputs[0].quantization
        return np.array(x, np.float32) if quantization is None else quantization.real(x)


class Bitcast(Op):
    """Gives the bytes of its operand as another type. The last axis takes up any difference in their sizes."""

    category = Category.MATH

    def setup(self) -> None:
        self.source = DType.of(self.input_dtypes[0])
        self.target = DType.of(self.output_dtypes[0])

    def infer(self, x: Fact) -> Inferred:
        before, after = self.source.numpy.itemsize, self.target.numpy.itemsize
        if x.dims is None or before == after:
            return x.dims
        if before > after:
            return (*x.dims, before // after)
        if not x.dims:
            raise ShapeError(f"a {self.source} scalar has too few bytes for a {self.target}")
        same(x.dims[-1], after // before, "last size and the ratio of the types' sizes")
        return x.dims[:-1]

    def run(self, x: Array) -> Value:
        return np.ravel(x).view(self.target.numpy).reshape(checked(self, x))
