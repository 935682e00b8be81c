"""Arithmetic, comparison, logic and selection, with broadcasting."""

from __future__ import annotations

import operator
from functools import reduce
from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import SameShape, checked
from workbench.dialects.tensorflow.ops.helpers.elementwise import Elementwise, elementwise
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import Array
from workbench.graph.dim import at_least, equal, floor_divide, maximum, minimum, total, truncate_divide
from workbench.kernels.arrays import narrowed, widened
from workbench.kernels.elementwise import (
    floored_quotient,
    floored_remainder,
    power,
    squared_difference,
    truncated_quotient,
    truncated_remainder,
)
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.elements import answer, chosen_size, decided_by, each_element, size_mod, size_power
from workbench.ops.fact import Fact
from workbench.ops.rules import broadcast_dims, same, same_dims, tolerating
from workbench.ops.tensor_list import added


def _zero_where_x_is(function: Kernel) -> Kernel:
    return lambda x, y: np.where(x == 0, x.dtype.type(0), function(x, y))


def _zero_where_y_is(function: Kernel) -> Kernel:
    return lambda x, y: np.where(y == 0, x.dtype.type(0), function(x, y))


def _shift(ufunc: Kernel) -> Kernel:
    return lambda x, y: ufunc(x, np.clip(y, 0, 8 * x.dtype.itemsize - 1))


def _complex(real: Array, imag: Array) -> Value:
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result


elementwise(
    "Add", np.add, operator.add, operator.add, keeps_sign=True, operator="+"
)  # joins strings, so it does not commute
elementwise("AddV2", np.add, operator.add, operator.add, keeps_sign=True, commutative=True, operator="+")
elementwise("Sub", np.subtract, operator.sub, operator.sub, operator="-")
elementwise("Mul", np.multiply, operator.mul, operator.mul, keeps_sign=True, commutative=True, operator="*")
elementwise("Maximum", np.maximum, maximum, keeps_sign=True, commutative=True)
elementwise("Minimum", np.minimum, minimum, keeps_sign=True, commutative=True)
elementwise("SquaredDifference", squared_difference, lambda a, b: (a - b) * (a - b), takes_out=True, commutative=True)
elementwise("FloorDiv", floored_quotient, floor_divide, keeps_sign=True)
elementwise("TruncateDiv", truncated_quotient, truncate_divide, keeps_sign=True)
elementwise("FloorMod", floored_remainder, size_mod, keeps_sign=True)
elementwise("Mod TruncateMod", truncated_remainder, lambda a, b: a - truncate_divide(a, b) * b, keeps_sign=True)
elementwise("DivNoNan", _zero_where_y_is(np.divide))
elementwise("MulNoNan", _zero_where_y_is(np.multiply))
elementwise("Xdivy", _zero_where_x_is(np.divide))
elementwise("Xlogy", _zero_where_x_is(lambda x, y: x * np.log(y)))
elementwise("Xlog1py", _zero_where_x_is(lambda x, y: x * np.log1p(y)))
elementwise("Pow", power, size_power, keeps_sign=True)
elementwise("Atan2", np.arctan2)
elementwise("NextAfter", np.nextafter)
elementwise("Complex", _complex)
elementwise("Less", np.less, lambda a, b: answer(at_least(a, b), False), operator.lt, operator="<")
elementwise("LessEqual", np.less_equal, lambda a, b: answer(at_least(b, a)), operator.le, operator="<=")
elementwise("Greater", np.greater, lambda a, b: answer(at_least(b, a), False), operator.gt, operator=">")
elementwise("GreaterEqual", np.greater_equal, lambda a, b: answer(at_least(a, b)), operator.ge, operator=">=")
elementwise(
    "LogicalAnd",
    np.logical_and,
    lambda a, b: decided_by(False, (a, b)),
    operator.and_,
    commutative=True,
    operator="and",
)
elementwise("LogicalOr", np.logical_or, lambda a, b: decided_by(True, (a, b)), operator.or_, commutative=True)
elementwise("BitwiseAnd", np.bitwise_and, commutative=True)
elementwise("BitwiseOr", np.bitwise_or, commutative=True)
elementwise("BitwiseXor", np.bitwise_xor, commutative=True)
elementwise("LeftShift", _shift(np.left_shift))
elementwise("RightShift", _shift(np.right_shift))
elementwise("SelectV2", np.where, chosen_size, keeps_sign=True)


@op("Div", "RealDiv")
class Divide(Elementwise):
    """True division for floats, and division towards zero for integers."""

    keeps_sign = True
    takes_out = True
    operator = "/"
    function = np.divide
    on_sizes = truncate_divide

    def setup(self) -> None:
        super().setup()
        if self.attrs["T"].is_integer:
            self.compute = truncated_quotient
            self.can_overwrite = False


@op("Equal")
class Equal(Elementwise):
    """Without `incompatible_shape_error`, inputs that do not broadcast give a scalar that says they are unequal."""

    operator = "=="
    commutative = True
    function: ClassVar[Kernel] = np.equal
    when_equal: ClassVar[bool] = True
    """The result for equal elements."""
    incompatible_shape_error: bool

    def setup(self) -> None:
        super().setup()
        self.elementwise = self.incompatible_shape_error

    def infer(self, *inputs: Fact) -> Inferred:
        if self.incompatible_shape_error:
            return super().infer(*inputs)
        try:
            with tolerating():
                dims = super().infer(*inputs)
        except ShapeError:
            return ()
        x, y = (fact.dims or () for fact in inputs)
        sure = all(1 in (a, b) or equal(a, b) for a, b in zip(reversed(x), reversed(y), strict=False))
        return dims if sure else None  # shapes that turn out not to broadcast give a scalar

    def symbolic(self, *inputs: Fact) -> Value:
        if not self.incompatible_shape_error and self.infer(*inputs) == () and any(x.dims for x in inputs):
            return np.array(not self.when_equal, object)
        return each_element(lambda a, b: answer(equal(a, b), self.when_equal), *[x.elements for x in inputs])

    def run(self, *inputs: Array) -> Value:
        if not self.incompatible_shape_error and checked(self, *inputs) == () and any(x.ndim for x in inputs):
            return np.array(not self.when_equal)
        return super().run(*inputs)

    def specialize(self, *inputs: Fact) -> Kernel:
        return super().specialize(*inputs) if self.incompatible_shape_error else self.run


@op("NotEqual")
class NotEqual(Equal):
    operator = "!="
    function = np.not_equal
    when_equal = False


@op("ApproximateEqual")
class ApproximateEqual(Op):
    category = Category.MATH
    allocates = True
    tolerance: float

    def infer(self, x: Fact, y: Fact) -> Inferred:
        return same_dims(x.dims, y.dims)

    def run(self, x: Array, y: Array) -> Value:
        checked(self, x, y)
        return np.abs(x - y) < self.tolerance


@op("AddN", "AccumulateNV2")
class AddN(Op):
    category = Category.MATH
    allocates = True
    keeps_sign = True

    def infer(self, *xs: Fact) -> Inferred:
        return same_dims(*[x.dims for x in xs])

    def symbolic(self, *xs: Fact) -> Value:
        return each_element(lambda *sizes: total(sizes), *[x.elements for x in xs]) if len(xs) < 32 else None

    def run(self, *xs: Array) -> Value:
        if self.output_dtypes[0] == "variant":
            return reduce(added, xs)
        same_dims(*{x.shape for x in xs})
        return reduce(np.add, xs) if len(xs) > 1 else xs[0].copy()


@op("Select")
class Select(Op):
    """The old form: the condition is a scalar, a vector along the first axis, or of the branches' shape."""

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


@op("ClipByValue")
class ClipByValue(SameShape):
    category = Category.MATH
    allocates = True
    keeps_sign = True

    def symbolic(self, *inputs: Fact) -> Value:
        return each_element(lambda x, low, high: maximum(minimum(x, high), low), *[x.elements for x in inputs])

    def run(self, x: Array, low: Array, high: Array) -> Value:
        same_dims(x.shape, low.shape or None, high.shape or None)
        return np.maximum(np.minimum(x, high), low)


@op("Cross")
class Cross(Op):
    category = Category.MATH
    allocates = True

    def infer(self, a: Fact, b: Fact) -> Inferred:
        dims = same_dims(a.with_min_rank(1), b.dims)
        return dims and (*dims[:-1], same(dims[-1], 3, "last size and 3"))

    def run(self, a: Array, b: Array) -> Value:
        checked(self, a, b)
        return narrowed(np.cross(widened(a), widened(b)), a)


@op("Betainc", "Igamma", "Igammac", "Polygamma", "Zeta")
class _RuleOnly(Op):
    """Special functions that have no kernel here."""

    category = Category.MATH
    elementwise = True

    def infer(self, *xs: Fact) -> Inferred:
        return broadcast_dims(*[x.dims for x in xs])
