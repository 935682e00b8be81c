"""Elementwise functions of one tensor, and changes of type."""

from __future__ import annotations

import operator

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import SameShape, checked
from workbench.dialects.tensorflow.ops.helpers.elementwise import elementwise
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.graph.dim import maximum, minimum
from workbench.kernels.arrays import is_half, widened
from workbench.kernels.elementwise import round_half_even, rsqrt
from workbench.kernels.special import digamma, erf, erfc, erfinv, lgamma, ndtri
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.elements import each_element
from workbench.ops.fact import Fact
from workbench.ops.rules import same


def _sign(size: Size) -> Size:
    return maximum(minimum(size, 1), -1)


def _is_nonzero(size: Size) -> Size:
    sign = _sign(size)
    return bool(sign) if isinstance(sign, int) else UNKNOWN


elementwise("Abs", np.abs, lambda a: maximum(a, -a), keeps_sign=True)
elementwise("Neg", np.negative, operator.neg, operator.neg)
elementwise("Sign", np.sign, _sign, keeps_sign=True)
elementwise("Square", np.square, lambda a: a * a, keeps_sign=True)
elementwise("Sqrt", np.sqrt)
elementwise("Rsqrt", rsqrt, takes_out=True)
elementwise("Reciprocal Inv", np.reciprocal)
elementwise("Exp", np.exp, effort=5)
elementwise("Expm1", np.expm1)
elementwise("Log", np.log, effort=5)
elementwise("Log1p", np.log1p)
elementwise("Sin", np.sin)
elementwise("Cos", np.cos)
elementwise("Tan", np.tan)
elementwise("Asin", np.arcsin)
elementwise("Acos", np.arccos)
elementwise("Atan", np.arctan)
elementwise("Sinh", np.sinh)
elementwise("Cosh", np.cosh)
elementwise("Tanh", np.tanh, effort=5)
elementwise("Asinh", np.arcsinh)
elementwise("Acosh", np.arccosh)
elementwise("Atanh", np.arctanh)
elementwise("Erf", erf, takes_out=True, effort=16)
elementwise("Erfc", erfc, takes_out=True, effort=30)
elementwise("Erfinv", erfinv)
elementwise("Ndtri", ndtri)
elementwise("Lgamma", lgamma)
elementwise("Digamma", digamma)
elementwise("Floor", np.floor)
elementwise("Ceil", np.ceil)
elementwise("Round", round_half_even, lambda a: a, keeps_sign=True)
elementwise("Rint", np.rint)
elementwise("IsNan", np.isnan)
elementwise("IsInf", np.isinf)
elementwise("IsFinite", np.isfinite)
elementwise("LogicalNot", np.logical_not, lambda a: a if a is UNKNOWN else not a)
elementwise("Invert", np.invert)
elementwise("PopulationCount", lambda x: np.bitwise_count(x.astype(f"u{x.dtype.itemsize}")))
elementwise("Real", lambda x: x.real.copy())
elementwise("Imag", lambda x: x.imag.copy())
elementwise("Angle", lambda x: np.arctan2(x.imag, x.real))
elementwise("ComplexAbs", np.abs)
elementwise("Conj", np.conjugate)


@op("Cast")
class Cast(SameShape):
    category = Category.MATH
    allocates = True
    elementwise = True
    unpacks = True
    SrcT: DType
    DstT: DType
    Truncate: bool

    def setup(self) -> None:
        if self.SrcT is not self.DstT and "string" in (self.SrcT, self.DstT):
            raise ValueError(f"{self.SrcT} cannot be cast to {self.DstT}; use AsString or StringToNumber")
        self.keeps_sign = self.SrcT.is_integer and self.DstT.name in ("int32", "int64")

    def symbolic(self, x: Fact) -> Value:
        if self.DstT == "bool":
            return each_element(_is_nonzero, x.elements)
        return each_element(self._converted, x.elements) if self.DstT.is_integer else None

    def _converted(self, size: Size) -> Size:
        if isinstance(size, int):
            return int(np.array(size).astype(self.DstT.numpy))
        return size if self.DstT.name in ("int32", "int64") else UNKNOWN  # any other type may wrap around

    def run(self, x: Array) -> Value:
        if self.SrcT.is_complex and not self.DstT.is_complex:
            x = x.real
        if self.Truncate and self.DstT.is_float and x.dtype.kind == "f" and x.itemsize > self.DstT.numpy.itemsize:
            kept = {"float32": 23, "float16": 10}.get(self.DstT.name, 7)
            dropped = np.finfo(x.dtype).nmant - kept
            cut = (np.asarray(x).view(f"u{x.itemsize}") >> dropped << dropped).view(x.dtype)
            x = np.where(np.isnan(x), x, cut)
        return widened(x).astype(self.DstT.numpy)

    def specialize(self, x: Fact) -> Kernel:
        if self.Truncate or self.SrcT.is_complex or is_half(self.SrcT):
            return self.run
        return operator.methodcaller("astype", self.DstT.numpy)


@op("Bitcast")
class Bitcast(Op):
    category = Category.MATH
    T: DType
    type: DType

    def infer(self, x: Fact) -> Inferred:
        before, after = self.T.numpy.itemsize, self.type.numpy.itemsize
        if x.dims is None or before == after:
            return x.dims
        if before > after:
            return (*x.dims, before // after)
        if not x.dims:
            raise ShapeError(f"a {self.T} scalar has too few bytes for a {self.type}")
        same(x.dims[-1], after // before, "last size and the ratio of the types' sizes")
        return x.dims[:-1]

    def run(self, x: Array) -> Value:
        return np.ravel(x).view(self.type.numpy).reshape(checked(self, x))


@op("Bucketize")
class Bucketize(SameShape):
    category = Category.MATH
    allocates = True
    elementwise = True
    boundaries: tuple[float, ...]

    def setup(self) -> None:
        if list(self.boundaries) != sorted(self.boundaries):
            raise ValueError("its boundaries are not sorted")

    def run(self, x: Array) -> Value:
        common = np.float64 if x.dtype == np.float64 else np.float32
        return np.searchsorted(np.array(self.boundaries, common), x.astype(common), "right").astype(np.int32)
