"""The elementwise functions that formats have in common."""

from __future__ import annotations

import operator
from typing import Any, ClassVar

import numpy as np

from workbench.families.checks import checked
from workbench.families.elementwise import Elementwise, elementwise
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import at_least, equal, floor_divide, maximum, minimum
from workbench.kernels.elementwise import activations, arithmetic
from workbench.kernels.elementwise.special import erf, erfc
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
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
from workbench.ops.ratios import Ratio
from workbench.ops.rules import same, same_dims


def _exact(function: Kernel, python: Kernel, **traits: object) -> type[Elementwise]:
    """A function that one of Python's operators gives for scalars and for sizes too."""
    return elementwise(function, python, on_scalars=python, **traits)


def _comparison(function: Kernel, python: Kernel, sign: str, on_sizes: Kernel) -> type[Elementwise]:
    return elementwise(function, on_sizes, on_scalars=python, operator=sign)


def _rounding(function: Kernel, **traits: object) -> type[Elementwise]:
    return elementwise(function, lambda size: size, keeps_sign=True, is_idempotent=True, **traits)


def _extreme(function: Kernel, on_sizes: Kernel, on_ratios: Kernel) -> type[Elementwise]:
    traits = {"keeps_sign": True, "commutative": True, "takes_any_number": True}
    return elementwise(function, on_sizes, on_ratios=on_ratios, **traits)


def _shift(function: Kernel) -> type[Elementwise]:
    """A shift by more than the bits of the type counts as the longest one."""
    return elementwise(lambda x, count: function(x, np.clip(count, 0, 8 * x.dtype.itemsize - 1)))


# Arithmetic

ADD = _exact(np.add, operator.add, on_ratios=Ratio.plus, keeps_sign=True, commutative=True, operator="+", neutral=0)
SUBTRACT = _exact(np.subtract, operator.sub, on_ratios=Ratio.minus, operator="-", neutral=0)
MULTIPLY = _exact(
    np.multiply, operator.mul, on_ratios=Ratio.times, keeps_sign=True, commutative=True, operator="*", neutral=1
)
NEGATE = _exact(np.negative, operator.neg, on_ratios=Ratio.negated, is_own_inverse=True)
MAXIMUM = _extreme(np.maximum, maximum, Ratio.larger)
MINIMUM = _extreme(np.minimum, minimum, Ratio.smaller)
FLOOR_DIVIDE = elementwise(arithmetic.floored_quotient, floor_divide, keeps_sign=True)
FLOORED_REMAINDER = elementwise(arithmetic.floored_remainder, size_mod, keeps_sign=True)
POWER = elementwise(arithmetic.power, size_power, keeps_sign=True, neutral=1)
SQUARE = elementwise(np.square, lambda size: size * size, keeps_sign=True)
SQUARED_DIFFERENCE = elementwise(
    arithmetic.squared_difference, lambda a, b: (a - b) * (a - b), takes_out=True, commutative=True
)
ABSOLUTE = elementwise(np.abs, lambda size: maximum(size, -size), keeps_sign=True, is_idempotent=True)
SIGN = elementwise(np.sign, lambda size: maximum(minimum(size, 1), -1), keeps_sign=True, is_idempotent=True)
FLOOR = _rounding(np.floor, on_ratios=Ratio.floor)
CEILING = _rounding(np.ceil, on_ratios=Ratio.ceil)
ROUND = _rounding(np.rint, on_integers=np.copy)


class Divide(Elementwise):
    """True division of floats, and division towards zero of integers."""

    function: ClassVar[Kernel] = np.divide
    on_integers = staticmethod(arithmetic.truncated_quotient)
    on_ratios = staticmethod(Ratio.over)
    takes_out = True
    keeps_sign = True
    operator = "/"
    neutral: ClassVar[int | None] = 1

    def compute_sizes(self, a: Fact, b: Fact) -> Value:
        return truncated_quotients(a, b)


class TruncatedRemainder(Elementwise):
    """The remainder that has the sign of the dividend."""

    function = staticmethod(arithmetic.truncated_remainder)
    keeps_sign = True

    def compute_sizes(self, a: Fact, b: Fact) -> Value:
        return truncated_remainders(a, b)


# Functions of real numbers

RECIPROCAL = elementwise(np.reciprocal)
SQUARE_ROOT = elementwise(np.sqrt)
INVERSE_SQUARE_ROOT = elementwise(arithmetic.rsqrt, takes_out=True)
EXP = elementwise(np.exp, effort=5)
EXPM1 = elementwise(np.expm1)
LOG = elementwise(np.log, effort=5)
LOG1P = elementwise(np.log1p)
SIN = elementwise(np.sin)
COS = elementwise(np.cos)
TAN = elementwise(np.tan)
ARCSIN = elementwise(np.arcsin)
ARCCOS = elementwise(np.arccos)
ARCTAN = elementwise(np.arctan)
ARCTAN2 = elementwise(np.arctan2)
SINH = elementwise(np.sinh)
COSH = elementwise(np.cosh)
TANH = elementwise(np.tanh, effort=5)
ARCSINH = elementwise(np.arcsinh)
ARCCOSH = elementwise(np.arccosh)
ARCTANH = elementwise(np.arctanh)
ERF = elementwise(erf, on_integers=lambda x: erf(np.asarray(x, np.float64)).astype(x.dtype), takes_out=True, effort=16)
ERFC = elementwise(erfc, takes_out=True, effort=30)
IS_NAN = elementwise(np.isnan)

# Activations

RELU = elementwise(activations.relu, lambda size: maximum(size, 0), takes_out=True, keeps_sign=True, is_idempotent=True)
RELU6 = elementwise(activations.relu6, takes_out=True, keeps_sign=True, is_idempotent=True)
SIGMOID = elementwise(activations.sigmoid, takes_out=True, effort=8)
PARAMETRIC_RELU = elementwise(lambda x, slope: np.where(x < 0, x * slope, x), effort=10)
SOFTPLUS = elementwise(activations.softplus, effort=16)
SOFTSIGN = elementwise(activations.softsign)


class LeakyRelu(Elementwise):
    effort = 2
    takes_out = True
    slope = 0.0

    def function(self, x: Array, out: Array | None = None) -> Value:
        return activations.leaky_relu(x, self.slope, out)


class Elu(Elementwise):
    """`gain * x` above 0. Below, it falls towards `-gain * depth`."""

    effort = 16
    depth = 1.0
    gain = 1.0

    def function(self, x: Array) -> Value:
        return activations.elu(x, self.depth, self.gain)


# Comparisons and logic

LESS = _comparison(np.less, operator.lt, "<", lambda a, b: answer(at_least(a, b), False))
LESS_OR_EQUAL = _comparison(np.less_equal, operator.le, "<=", lambda a, b: answer(at_least(b, a)))
GREATER = _comparison(np.greater, operator.gt, ">", lambda a, b: answer(at_least(b, a), False))
GREATER_OR_EQUAL = _comparison(np.greater_equal, operator.ge, ">=", lambda a, b: answer(at_least(a, b)))
AND = elementwise(
    np.logical_and,
    lambda a, b: decided_by(False, (a, b)),
    on_scalars=operator.and_,
    commutative=True,
    operator="and",
    neutral=1,
)
OR = elementwise(
    np.logical_or, lambda a, b: decided_by(True, (a, b)), on_scalars=operator.or_, commutative=True, neutral=0
)
NOT = elementwise(np.logical_not, lambda truth: UNKNOWN if truth is UNKNOWN else not truth, is_own_inverse=True)
BITWISE_AND = elementwise(np.bitwise_and, commutative=True)
BITWISE_OR = elementwise(np.bitwise_or, commutative=True, neutral=0)
BITWISE_XOR = elementwise(np.bitwise_xor, commutative=True, neutral=0)
BITWISE_NOT = elementwise(np.invert, is_own_inverse=True)
SHIFT_LEFT = _shift(np.left_shift)
SHIFT_RIGHT = _shift(np.right_shift)
SELECT = elementwise(np.where, chosen_size, keeps_sign=True, in_float32=False)


class Equal(Elementwise):
    function: ClassVar[Kernel] = np.equal
    operator = "=="
    commutative = True

    def compute_sizes(self, *operands: Any, **_: Any) -> Value:
        a, b = operands

        def compared(x: Size, y: Size) -> Size:
            are_apart = (is_a_size(x, a.signed) and at_least(-1, y)) or (is_a_size(y, b.signed) and at_least(-1, x))
            return answer(False if are_apart else equal(x, y), self.operator == "==")

        return each_element(compared, a.elements, b.elements)


class SelectRows(Op):
    """A selection whose condition is a scalar, a vector along the first axis, or of the branches' shape."""

    category = Category.MATH
    allocates = True
    keeps_sign = True

    def infer(self, condition: Fact, a: Fact, b: Fact) -> Inferred:
        dims = same_dims(a.dims, b.dims)
        if not condition.dims:
            return dims
        if len(condition.dims) > 1 or dims == ():
            return same_dims(dims, condition.dims)
        return dims and (same(dims[0], condition.dims[0], "first sizes"), *dims[1:])

    def symbolic(self, condition: Fact, a: Fact, b: Fact) -> Value:
        chosen = condition.elements
        if chosen is None or a.rank is None:
            return None
        return each_element(chosen_size, self._aligned(chosen, a.rank), a.elements, b.elements)

    @staticmethod
    def _aligned(condition: Array, rank: int) -> Array:
        return condition.reshape(condition.shape + (1,) * (rank - condition.ndim))

    def run(self, condition: Array, a: Array, b: Array) -> Value:
        if a.shape != b.shape or condition.shape not in (a.shape, a.shape[:1], ()):
            checked(self, condition, a, b)
        return np.where(self._aligned(condition, a.ndim), a, b)
