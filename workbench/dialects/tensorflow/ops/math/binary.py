"""Arithmetic, comparison, logic and selection, with broadcasting."""

from __future__ import annotations

from functools import reduce

import numpy as np

from workbench.dialects.tensorflow.registry import op, register_families, register_variant
from workbench.errors import ShapeError
from workbench.families import functions
from workbench.families.checks import SameShape, checked
from workbench.families.elementwise import elementwise
from workbench.graph import Array
from workbench.graph.dim import equal, maximum, minimum, total, truncate_divide
from workbench.kernels.arrays import narrowed, widened
from workbench.kernels.elementwise.arithmetic import (
    truncated_quotient,
)
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.elements import each_element
from workbench.ops.fact import Fact
from workbench.ops.rules import broadcast_dims, same, same_dims, tolerating
from workbench.ops.tensor_list import added


def _zero_where_x_is(function: Kernel) -> Kernel:
    return lambda x, y: np.where(x == 0, x.dtype.type(0), function(x, y))


def _zero_where_y_is(function: Kernel) -> Kernel:
    return lambda x, y: np.where(y == 0, x.dtype.type(0), function(x, y))


def _complex(real: Array, imag: Array) -> Value:
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result


register_families(
    {
        "AddV2 Add": functions.ADD,
        "Sub": functions.SUBTRACT,
        "Mul": functions.MULTIPLY,
        "RealDiv Div": functions.Divide,
        "TruncateDiv": elementwise(truncated_quotient, truncate_divide, keeps_sign=True),
        "FloorDiv": functions.FLOOR_DIVIDE,
        "FloorMod": functions.FLOORED_REMAINDER,
        "Mod TruncateMod": functions.TruncatedRemainder,
        "Pow": functions.POWER,
        "Maximum": functions.MAXIMUM,
        "Minimum": functions.MINIMUM,
        "SquaredDifference": functions.SQUARED_DIFFERENCE,
        "Select": functions.SelectRows,
        "DivNoNan": elementwise(_zero_where_y_is(np.divide)),
        "MulNoNan": elementwise(_zero_where_y_is(np.multiply)),
        "Xdivy": elementwise(_zero_where_x_is(np.divide)),
        "Xlogy": elementwise(_zero_where_x_is(lambda x, y: x * np.log(y))),
        "Xlog1py": elementwise(_zero_where_x_is(lambda x, y: x * np.log1p(y))),
        "Atan2": functions.ARCTAN2,
        "NextAfter": elementwise(np.nextafter),
        "Complex": elementwise(_complex),
        "Less": functions.LESS,
        "LessEqual": functions.LESS_OR_EQUAL,
        "Greater": functions.GREATER,
        "GreaterEqual": functions.GREATER_OR_EQUAL,
        "LogicalAnd": functions.AND,
        "LogicalOr": functions.OR,
        "BitwiseAnd": functions.BITWISE_AND,
        "BitwiseOr": functions.BITWISE_OR,
        "BitwiseXor": functions.BITWISE_XOR,
        "LeftShift": functions.SHIFT_LEFT,
        "RightShift": functions.SHIFT_RIGHT,
        "SelectV2": functions.SELECT,
    }
)


@op("Equal")
class Equal(functions.Equal):
    """Without `incompatible_shape_error`, inputs that do not broadcast give a scalar that says they are unequal."""

    incompatible_shape_error: bool

    def setup(self) -> None:
        self.elementwise = self.incompatible_shape_error

    def shapes(self, *operands: Fact) -> Inferred:
        if self.incompatible_shape_error:
            return super().shapes(*operands)
        try:
            with tolerating():
                dims = super().shapes(*operands)
        except ShapeError:
            return ()
        x, y = (fact.dims or () for fact in operands)
        sure = all(1 in (a, b) or equal(a, b) for a, b in zip(reversed(x), reversed(y), strict=False))
        return dims if sure else None  # shapes that turn out not to broadcast give a scalar

    def _do_not_broadcast(self, *operands: Fact) -> bool:
        return not self.incompatible_shape_error and self.shapes(*operands) == () and any(x.dims for x in operands)

    def compute_sizes(self, *operands: Fact) -> Value:
        if self._do_not_broadcast(*operands):
            return np.array(self.operator == "!=", object)
        return super().compute_sizes(*operands)

    def compute(self, *operands: Array) -> Value:
        if self._do_not_broadcast(*map(Fact.of, operands)):
            return np.array(self.operator == "!=")
        return super().compute(*operands)

    def prepared(self, *operands: Fact) -> Kernel:
        return super().prepared(*operands) if self.incompatible_shape_error else self.compute


register_variant(Equal, "NotEqual", function=np.not_equal, operator="!=")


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
