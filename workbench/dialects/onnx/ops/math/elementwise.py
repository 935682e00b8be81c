"""Arithmetic, comparison and logic, with broadcasting."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op, register_variant
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.graph.dim import at_least, equal, maximum, minimum
from workbench.kernels.arrays import highest, lowest
from workbench.kernels.elementwise import floored_remainder, truncated_quotient, truncated_remainder
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.elements import (
    answer,
    chosen_size,
    decided_by,
    each_element,
    is_a_size,
    size_mod,
    size_power,
    truncated_quotients,
    truncated_remainders,
)
from workbench.ops.fact import Fact
from workbench.ops.rules import broadcast_dims


class Elementwise(OnnxOp):
    """An op that applies `function` to each element of its broadcast inputs."""

    category = Category.MATH
    allocates = True
    elementwise = True
    in_float32 = True
    function: ClassVar[Kernel]
    """Takes the inputs and returns a new array of the right dtype."""
    takes_out: ClassVar[bool] = False
    """Whether `function` has an `out` argument, which may be one of its inputs."""
    on_sizes: ClassVar[Kernel | None] = None
    """The same function on symbolic sizes."""

    def shapes(self, *operands: Fact | None) -> Inferred:
        return broadcast_dims(*(x.dims for x in operands if x is not None))

    def compute_sizes(self, *operands: Any, **_: Any) -> Value:
        rule = type(self).on_sizes
        return None if rule is None else each_element(rule, *[x.elements for x in operands])

    def compute(self, *operands: Any, **_: Any) -> Value:
        return type(self).function(*operands)

    def prepared(self, *operands: Fact | None) -> Kernel:
        return type(self).function if type(self).compute is Elementwise.compute else self.compute

    def overwriting(self, *inputs: Fact) -> Kernel | None:
        if not (self.takes_out and self.is_plain):
            return None
        function = self.prepared(*inputs)
        return lambda *arrays: function(*arrays[:-1], out=arrays[-1])


def elementwise(
    names: str, function: Kernel, sizes: Callable[..., Any] | None = None, **traits: bool | int | str
) -> None:
    """Registers ops, named with spaces between them. `sizes` becomes `on_sizes`."""
    traits.setdefault("takes_out", isinstance(function, np.ufunc))
    register_variant(Elementwise, names, function=function, on_sizes=sizes, **traits)


def _of_all(function: Kernel) -> Kernel:
    """A function of two operands, made one of any number. Of one array it gives a copy."""

    def of_all(first: Any, *others: Any) -> Value:
        return reduce(function, others, first) if others or not hasattr(first, "copy") else first.copy()

    return of_all


def _mean(*arrays: Array) -> Value:
    return reduce(np.add, arrays) / len(arrays)


def _not(truth: Size) -> Size:
    return UNKNOWN if truth is UNKNOWN else not truth


def _either_alone(a: Size, b: Size) -> Size:
    return UNKNOWN if UNKNOWN in (a, b) else a != b


elementwise("Add", np.add, operator.add, keeps_sign=True, commutative=True, operator="+")
elementwise("Sub", np.subtract, operator.sub, operator="-")
elementwise("Mul", np.multiply, operator.mul, keeps_sign=True, commutative=True, operator="*")
elementwise("Max", _of_all(np.maximum), _of_all(maximum), keeps_sign=True)
elementwise("Min", _of_all(np.minimum), _of_all(minimum), keeps_sign=True)
elementwise("Sum", _of_all(np.add))
elementwise("Mean", _mean)
elementwise("Less", np.less, lambda a, b: answer(at_least(a, b), False), operator="<")
elementwise("LessOrEqual", np.less_equal, lambda a, b: answer(at_least(b, a)), operator="<=")
elementwise("Greater", np.greater, lambda a, b: answer(at_least(b, a), False), operator=">")
elementwise("GreaterOrEqual", np.greater_equal, lambda a, b: answer(at_least(a, b)), operator=">=")
elementwise("And", np.logical_and, lambda a, b: decided_by(False, (a, b)), commutative=True, operator="and")
elementwise("Or", np.logical_or, lambda a, b: decided_by(True, (a, b)), commutative=True)
elementwise("Xor", np.logical_xor, _either_alone, commutative=True)
elementwise("Not", np.logical_not, _not)
elementwise("BitwiseAnd", np.bitwise_and, commutative=True)
elementwise("BitwiseOr", np.bitwise_or, commutative=True)
elementwise("BitwiseXor", np.bitwise_xor, commutative=True)
elementwise("BitwiseNot", np.invert)
elementwise("Where", np.where, chosen_size, keeps_sign=True, in_float32=False)
elementwise("Neg", np.negative, operator.neg)
elementwise("Abs", np.abs, lambda size: maximum(size, -size), keeps_sign=True)
elementwise("Sign", np.sign)
elementwise("Ceil", np.ceil)
elementwise("Floor", np.floor)
elementwise("Round", np.rint)
elementwise("Reciprocal", np.reciprocal)
elementwise("Sqrt", np.sqrt)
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
elementwise("IsNaN", np.isnan)


@op("Equal")
class Equal(Elementwise):
    operator = "=="
    commutative = True
    function = np.equal

    def compute_sizes(self, *operands: Fact) -> Value:
        a, b = operands

        def are_equal(x: Size, y: Size) -> Size:
            if (is_a_size(x, a.signed) and at_least(-1, y)) or (is_a_size(y, b.signed) and at_least(-1, x)):
                return False
            return answer(equal(x, y))

        return each_element(are_equal, a.elements, b.elements)


@op("Div")
class Div(Elementwise):
    """Integers are divided towards zero."""

    keeps_sign = True
    takes_out = True
    operator = "/"

    def compute_sizes(self, *operands: Fact) -> Value:
        return truncated_quotients(*operands)

    def compute(self, a: Array, b: Array, out: Array | None = None) -> Value:
        if a.dtype.kind not in "iu":
            return np.divide(a, b, out=out)
        return np.positive(truncated_quotient(a, b), out=out)


@op("Mod")
class Mod(Elementwise):
    keeps_sign = True
    fmod: int

    def compute_sizes(self, *operands: Fact) -> Value:
        if self.fmod:
            return truncated_remainders(*operands)
        return each_element(size_mod, *[x.elements for x in operands])

    def compute(self, a: Array, b: Array) -> Value:
        return truncated_remainder(a, b) if self.fmod else floored_remainder(a, b)


@op("Pow")
class Pow(Elementwise):
    """The result has the type of the base, whatever the exponent's."""

    keeps_sign = True
    on_sizes = size_power

    def compute(self, base: Array, exponent: Array) -> Value:
        if exponent.ndim == 0 and exponent == 2:
            return np.square(base)
        if exponent.ndim == 0 and exponent == 3:
            return base * base * base
        if base.dtype.kind in "iu" and exponent.dtype.kind in "iu" and (exponent >= 0).all():
            return np.power(base, exponent.astype(base.dtype))
        if base.dtype == exponent.dtype and base.dtype.kind == "f":
            return np.power(base, exponent)
        return np.power(base.astype(np.float64), exponent.astype(np.float64)).astype(base.dtype)


@op("BitShift")
class BitShift(Elementwise):
    """A shift that is negative, or as wide as the type, leaves only what the sign fills in. numpy's does so too."""

    direction: str

    def setup(self) -> None:
        if self.direction not in ("LEFT", "RIGHT"):
            raise ValueError(f"its direction must be LEFT or RIGHT, not {self.direction!r}")

    def compute(self, x: Array, by: Array) -> Value:
        return np.left_shift(x, by) if self.direction == "LEFT" else np.right_shift(x, by)


@op("IsInf")
class IsInf(Elementwise):
    detect_negative: int
    detect_positive: int

    def compute(self, x: Array) -> Value:
        return np.isinf(x) & np.where(x > 0, bool(self.detect_positive), bool(self.detect_negative))


@op("Clip")
class Clip(Elementwise):
    """If the bounds cross, every element becomes the upper one. A bound that is left out is the last finite value."""

    became_inputs: ClassVar = {"min": 1, "max": 2}

    def shapes(self, *operands: Fact | None) -> Inferred:
        return operands[0] and operands[0].dims

    def compute_sizes(self, x: Fact, low: Fact | None = None, high: Fact | None = None) -> Value:
        elements = x.elements
        if low is not None:
            elements = each_element(lambda size: maximum(size, low.scalar), elements)
        if high is not None:
            elements = each_element(lambda size: minimum(size, high.scalar), elements)
        return elements

    def compute(self, x: Array, low: Array | None = None, high: Array | None = None) -> Value:
        dtype = (self.input_dtypes[0] or DType.of(x.dtype)).numpy  # `x` may have been widened
        least = np.asarray(lowest(dtype), x.dtype) if low is None else low.reshape(())
        most = np.asarray(highest(dtype), x.dtype) if high is None else high.reshape(())
        return x.clip(least, most)
