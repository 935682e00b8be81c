"""Arithmetic, comparison and logic, with broadcasting."""

from __future__ import annotations

import operator
from functools import reduce
from typing import ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp, register_families
from workbench.dialects.onnx.registry import op
from workbench.families import functions
from workbench.families.elementwise import Elementwise, elementwise
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.graph.dim import maximum, minimum
from workbench.kernels.arrays import highest, lowest
from workbench.kernels.elementwise.arithmetic import floored_remainder, truncated_remainder
from workbench.ops.base import Value
from workbench.ops.elements import (
    each_element,
    size_mod,
    truncated_remainders,
)
from workbench.ops.fact import Fact
from workbench.ops.registry import variant


def _power(base: Array, exponent: Array) -> Value:
    """The result has the type of the base, whatever the exponent's."""
    if exponent.ndim == 0 and exponent == 2:
        return np.square(base)
    if exponent.ndim == 0 and exponent == 3:
        return base * base * base
    if base.dtype.kind in "iu" and exponent.dtype.kind in "iu" and (exponent >= 0).all():
        return np.power(base, exponent.astype(base.dtype))
    if base.dtype == exponent.dtype and base.dtype.kind == "f":
        return np.power(base, exponent)
    return np.power(base.astype(np.float64), exponent.astype(np.float64)).astype(base.dtype)


def _mean(*arrays: Array) -> Value:
    return reduce(np.add, arrays) / len(arrays)


def _either_alone(a: Size, b: Size) -> Size:
    return UNKNOWN if UNKNOWN in (a, b) else a != b


register_families(
    {
        "Add": functions.ADD,
        "Sub": functions.SUBTRACT,
        "Mul": functions.MULTIPLY,
        "Div": functions.Divide,
        "Pow": variant(functions.POWER, function=_power),
        "Max": functions.MAXIMUM,
        "Min": functions.MINIMUM,
        "Sum": elementwise(np.add, operator.add, takes_any_number=True),
        "Mean": elementwise(_mean),
        "Less": functions.LESS,
        "LessOrEqual": functions.LESS_OR_EQUAL,
        "Greater": functions.GREATER,
        "GreaterOrEqual": functions.GREATER_OR_EQUAL,
        "Equal": functions.Equal,
        "And": functions.AND,
        "Or": functions.OR,
        "Xor": elementwise(np.logical_xor, _either_alone, commutative=True, neutral=0),
        "Not": functions.NOT,
        "BitwiseAnd": functions.BITWISE_AND,
        "BitwiseOr": functions.BITWISE_OR,
        "BitwiseXor": functions.BITWISE_XOR,
        "BitwiseNot": functions.BITWISE_NOT,
        "Where": functions.SELECT,
        "Neg": functions.NEGATE,
        "Abs": functions.ABSOLUTE,
        "Sign": functions.SIGN,
        "Ceil": functions.CEILING,
        "Floor": functions.FLOOR,
        "Round": functions.ROUND,
        "Reciprocal": functions.RECIPROCAL,
        "Sqrt": functions.SQUARE_ROOT,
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
        "IsNaN": functions.IS_NAN,
    }
)


@op("Mod")
class Mod(OnnxOp, Elementwise):
    keeps_sign = True
    on_sizes = staticmethod(size_mod)
    fmod: int

    def compute_sizes(self, *operands: Fact) -> Value:
        return truncated_remainders(*operands) if self.fmod else super().compute_sizes(*operands)

    def function(self, a: Array, b: Array) -> Value:
        return truncated_remainder(a, b) if self.fmod else floored_remainder(a, b)


@op("BitShift")
class BitShift(OnnxOp, Elementwise):
    """A shift that is negative, or as wide as the type, leaves only what the sign fills in. numpy's does so too."""

    direction: str

    def setup(self) -> None:
        if self.direction not in ("LEFT", "RIGHT"):
            raise ValueError(f"its direction must be LEFT or RIGHT, not {self.direction!r}")

    def function(self, x: Array, by: Array) -> Value:
        return np.left_shift(x, by) if self.direction == "LEFT" else np.right_shift(x, by)


@op("IsInf")
class IsInf(OnnxOp, Elementwise):
    detect_negative: int
    detect_positive: int

    def function(self, x: Array) -> Value:
        return np.isinf(x) & np.where(x > 0, bool(self.detect_positive), bool(self.detect_negative))


@op("Clip")
class Clip(OnnxOp, Elementwise):
    """If the bounds cross, every element becomes the upper one. A bound that is left out is the last finite value."""

    attribute_operands: ClassVar = {"min": 1, "max": 2}
    has_shape_of_first = True

    def compute_sizes(self, x: Fact, low: Fact | None = None, high: Fact | None = None) -> Value:
        elements = x.elements
        if low is not None:
            elements = each_element(lambda size: maximum(size, low.scalar), elements)
        if high is not None:
            elements = each_element(lambda size: minimum(size, high.scalar), elements)
        return elements

    def function(self, x: Array, low: Array | None = None, high: Array | None = None) -> Value:
        dtype = (self.input_dtypes[0] or DType.of(x.dtype)).numpy  # `x` may have been widened
        least = np.asarray(lowest(dtype), x.dtype) if low is None else low.reshape(())
        most = np.asarray(highest(dtype), x.dtype) if high is None else high.reshape(())
        return x.clip(least, most)
