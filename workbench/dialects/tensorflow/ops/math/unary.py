"""Elementwise functions of one tensor, and changes of type."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.registry import op, register_families
from workbench.families import casts, functions
from workbench.families.elementwise import elementwise
from workbench.families.searching import Bucketize
from workbench.graph import Array, DType
from workbench.kernels.arrays import widened
from workbench.kernels.elementwise.special import digamma, erfinv, lgamma, ndtri

register_families(
    {
        "Abs": functions.ABSOLUTE,
        "Neg": functions.NEGATE,
        "Sign": functions.SIGN,
        "Square": functions.SQUARE,
        "Sqrt": functions.SQUARE_ROOT,
        "Rsqrt": functions.INVERSE_SQUARE_ROOT,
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
        "Erfc": functions.ERFC,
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


register_families({"Bitcast": casts.Bitcast, "Bucketize": Bucketize})
