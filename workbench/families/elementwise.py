"""Ops that apply a function to each element of their broadcast operands."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any, ClassVar

import numpy as np

from workbench.graph import Array
from workbench.kernels.elementwise.arithmetic import along_rows
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.elements import each_element
from workbench.ops.fact import Fact
from workbench.ops.operands import OperandOp
from workbench.ops.ratios import Ratio, ratios_of
from workbench.ops.registry import variant
from workbench.ops.rules import broadcast_dims, same_dims


class Elementwise(OperandOp):
    """Applies `function` to each element. A subclass whose function has settings defines that as a method."""

    category = Category.MATH
    allocates = True
    elementwise = True
    in_float32 = True

    function: ClassVar[Kernel]
    """Takes the operands, and returns a new array of the right dtype."""
    takes_out: ClassVar[bool] = False
    """Whether `function` has an `out` argument, as a ufunc has, which may be one of its operands."""
    on_integers: ClassVar[Kernel | None] = None
    """The function for integers, if that is another."""
    on_scalars: ClassVar[Kernel | None] = None
    """The same function, quicker for numpy's scalars."""
    on_sizes: ClassVar[Kernel | None] = None
    """The same function on symbolic sizes."""
    on_ratios: ClassVar[Callable[..., Ratio | None] | None] = None
    """The same function on floats that are scaled sizes."""

    takes_any_number: ClassVar[bool] = False
    """The functions are of two operands, and are applied to all from the left. One operand is given as it is."""
    broadcasts: ClassVar[bool] = True
    """If not, the operands must have one shape."""
    most_broadcast_axes: ClassVar[int | None] = None
    """The highest rank at which the format's runtimes broadcast, if there is one. A pass asks no more of them."""
    has_shape_of_first: ClassVar[bool] = False
    """Only the other operands are broadcast."""

    neutral: ClassVar[int | None] = None
    """The second operand for which it gives the first. If it is `commutative`, also the other way round."""
    is_idempotent: ClassVar[bool] = False
    """Applying it a second time changes nothing."""
    is_own_inverse: ClassVar[bool] = False
    """Applying it a second time undoes it."""

    @cached_property
    def kernel(self) -> Kernel:
        """The function for this node's type and number of operands."""
        function = self._for_the_count(self.function)
        on_integers, dtype = type(self).on_integers, self.input_dtypes[0]
        if on_integers is None or (dtype is not None and not dtype.is_integer):
            return function
        return lambda x, *others: (on_integers if x.dtype.kind in "iu" else function)(x, *others)

    def _for_the_count(self, function: Kernel) -> Kernel:
        if not self.takes_any_number or len(self.input_dtypes) == 2:
            return function
        return lambda first, *others: reduce(function, others, first) if others else _copy(first)

    def shapes(self, *operands: Any, **_: Any) -> Inferred:
        if len(operands) == 1 or self.has_shape_of_first:
            return operands[0].dims
        shapes = [x.dims for x in operands if x is not None]
        return broadcast_dims(*shapes) if self.broadcasts else same_dims(*shapes)

    def compute_sizes(self, *operands: Any, **_: Any) -> Value:
        rule = type(self).on_sizes
        return None if rule is None else each_element(self._for_the_count(rule), *[x.elements for x in operands])

    def ratios(self, *inputs: Fact) -> Value:
        rule = type(self).on_ratios
        if rule is None:
            return None
        if_known = self._for_the_count(lambda *ratios: None if None in ratios else rule(*ratios))
        return each_element(if_known, *map(ratios_of, inputs))

    def compute(self, *operands: Any, **_: Any) -> Value:
        if not self.broadcasts:
            same_dims(*[x.shape for x in operands])
        return self.kernel(*operands)

    def prepared(self, *operands: Any, **_: Any) -> Kernel:
        if not self.broadcasts:
            return self.compute
        on_scalars = type(self).on_scalars
        if on_scalars and all(x.dims == () and x.dtype not in (None, "string") for x in operands):
            return on_scalars
        return along_rows(self.kernel) if self._has_short_rows(operands) else self.kernel

    def overwriting(self, *inputs: Fact) -> Kernel | None:
        function = self.kernel
        if not (self.takes_out and self.broadcasts and self.is_plain and function == self.function):
            return None
        if self._has_short_rows(inputs):
            return along_rows(function)
        if function is np.maximum or function is np.minimum:  # these two take `out` only by name
            return lambda x, y, out: function(x, y, out=out)
        return function

    def _has_short_rows(self, operands: tuple[Fact, ...]) -> bool:
        """Whether the second operand has one value for each channel of the first."""
        if len(operands) != 2 or not isinstance(self.kernel, np.ufunc):
            return False
        x = operands[0].dims or ()
        y = operands[1].dims or ()
        return len(x) >= 3 and 0 < len(y) <= len(x) and y[-2:-1] in ((), (1,)) and x[-1] == y[-1] != 1


def elementwise(function: Kernel, on_sizes: Kernel | None = None, **traits: object) -> type[Elementwise]:
    """The family of the ops that apply this function."""
    traits.setdefault("takes_out", isinstance(function, np.ufunc))
    return variant(Elementwise, function=function, on_sizes=on_sizes, **traits)


def _copy(value: Array) -> Value:
    return value.copy() if isinstance(value, np.ndarray) else value
