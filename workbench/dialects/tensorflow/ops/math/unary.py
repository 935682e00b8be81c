"""Elementwise functions of one tensor, and changes of type."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import SameShape, checked
from workbench.dialects.tensorflow.registry import op, register_families
from workbench.errors import ShapeError
from workbench.families import casts, functions
from workbench.families.elementwise import elementwise
from workbench.graph import Array, DType
from workbench.kernels.arrays import widened
from workbench.kernels.elementwise.arithmetic import rsqrt
from workbench.kernels.elementwise.special import digamma, erfc, erfinv, lgamma, ndtri
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same

register_families(
    {
        "Abs": functions.ABSOLUTE,
        "Neg": functions.NEGATE,
        "Sign": functions.SIGN,
        "Square": elementwise(np.square, lambda a: a * a, keeps_sign=True),
        "Sqrt": functions.SQUARE_ROOT,
        "Rsqrt": elementwise(rsqrt, takes_out=True),
        "Reciprocal Inv": functions.RECIPROCAL,
        "Exp": functions.EXP,
        "Expm1": functions.EXPM1,
        "Log": functions.LOG,
        "Log1p": functions.LOG1P,
        "Sin": functions.SIN,
        "Cos": functions.COS,
        "Tan": functions.TAN,
        "Asin": functions.ARCSIN,
        "Acos": functions.ARCCOS,
        "Atan": functions.ARCTAN,
        "Sinh": functions.SINH,
        "Cosh": functions.COSH,
        "Tanh": functions.TANH,
        "Asinh": functions.ARCSINH,
        "Acosh": functions.ARCCOSH,
        "Atanh": functions.ARCTANH,
        "Erf": functions.ERF,
        "Erfc": elementwise(erfc, takes_out=True, effort=30),
        "Erfinv": elementwise(erfinv),
        "Ndtri": elementwise(ndtri),
        "Lgamma": elementwise(lgamma),
        "Digamma": elementwise(digamma),
        "Floor": functions.FLOOR,
        "Ceil": functions.CEILING,
        "Round Rint": functions.ROUND,
        "IsNan": functions.IS_NAN,
        "IsInf": elementwise(np.isinf),
        "IsFinite": elementwise(np.isfinite),
        "LogicalNot": functions.NOT,
        "Invert": functions.BITWISE_NOT,
        "PopulationCount": elementwise(lambda x: np.bitwise_count(x.astype(f"u{x.dtype.itemsize}"))),
        "Real": elementwise(lambda x: x.real.copy()),
        "Imag": elementwise(lambda x: x.imag.copy()),
        "Angle": elementwise(lambda x: np.arctan2(x.imag, x.real)),
        "ComplexAbs": elementwise(np.abs),
        "Conj": elementwise(np.conjugate, is_own_inverse=True),
    }
)


@op("Cast")
class Cast(casts.Cast):
    SrcT: DType
    DstT: DType
    Truncate: bool

    def setup(self) -> None:
        if self.SrcT is not self.DstT and "string" in (self.SrcT, self.DstT):
            raise ValueError(f"{self.SrcT} cannot be cast to {self.DstT}; use AsString or StringToNumber")
        super().setup()
        self.rounds_to_nearest = not self.Truncate

    def converted(self, x: Array, dtype: DType) -> Array:
        if x.dtype.kind == "c" and not dtype.is_complex:
            x = x.real
        if self.Truncate and dtype.is_float and x.dtype.kind == "f" and x.itemsize > dtype.numpy.itemsize:
            kept = {"float32": 23, "float16": 10}.get(dtype.name, 7)
            dropped = np.finfo(x.dtype).nmant - kept
            cut = (np.asarray(x).view(f"u{x.itemsize}") >> dropped << dropped).view(x.dtype)
            x = np.where(np.isnan(x), x, cut)
        return widened(x).astype(dtype.numpy)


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
