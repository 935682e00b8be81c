"""Floats that are sizes, scaled: what a graph computes when it casts a shape to float, to halve it and round it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from workbench.graph import UNKNOWN, Array, Dim, Size
from workbench.graph.dim import at_least, maximum, minimum, truncate_divide
from workbench.ops.elements import each_element
from workbench.ops.fact import SMALL, Fact

_FINEST = 64
_LARGEST_FACTOR = 256


@dataclass(frozen=True)
class Ratio:
    """`numerator / denominator`, with a denominator above 0. Its operators give None where floats would round.

    What is worked out holds in float32 while each numerator is below 2**24. A quotient that is not `is_exact` was
    rounded, but never across a whole number, so it can still be rounded up or down.
    """

    numerator: Size
    denominator: int = 1

    @staticmethod
    def of(number: object) -> Ratio | None:
        """A size, or a float that is a small multiple of 1/64."""
        if isinstance(number, Dim):
            return None if number is UNKNOWN else Ratio(number)
        if not isinstance(number, int | float) or not math.isfinite(number) or abs(number) >= 1 << 24:
            return None
        numerator, denominator = number.as_integer_ratio() if isinstance(number, float) else (int(number), 1)
        return Ratio(numerator, denominator) if denominator <= _FINEST else None

    @property
    def is_exact(self) -> bool:
        return self.denominator <= _FINEST**2 and self.denominator.bit_count() == 1

    def plus(self, other: Ratio) -> Ratio | None:
        return self._combined(other, operator.add)

    def minus(self, other: Ratio) -> Ratio | None:
        return self.plus(other.negated())

    def negated(self) -> Ratio:
        return Ratio(-self.numerator, self.denominator)

    def larger(self, other: Ratio) -> Ratio | None:
        return self._combined(other, maximum)

    def smaller(self, other: Ratio) -> Ratio | None:
        return self._combined(other, minimum)

    def _combined(self, other: Ratio, combine: Callable[[Size, Size], Size]) -> Ratio | None:
        """Combines the numerators over a common denominator."""
        if not (self.is_exact and other.is_exact):
            return None
        common = max(self.denominator, other.denominator)
        first, second = (each.numerator * (common // each.denominator) for each in (self, other))
        return _ratio(combine(first, second), common)

    def times(self, other: Ratio) -> Ratio | None:
        factor, size = (self, other) if isinstance(self.numerator, int) else (other, self)
        if not (self.is_exact and other.is_exact and isinstance(factor.numerator, int)):
            return None
        if isinstance(size.numerator, Dim) and abs(factor.numerator) > _LARGEST_FACTOR:
            return None
        return _ratio(self.numerator * other.numerator, self.denominator * other.denominator)

    def over(self, other: Ratio) -> Ratio | None:
        if not (self.is_exact and other.is_exact and isinstance(other.numerator, int) and other.numerator > 0):
            return None
        return _ratio(self.numerator * other.denominator, self.denominator * other.numerator)

    def floor(self) -> Ratio | None:
        return _ratio(self.numerator // self.denominator, 1)

    def ceil(self) -> Ratio | None:
        return _ratio(-(-self.numerator // self.denominator), 1)

    def truncated(self) -> Size:
        """The integer that a cast makes of it."""
        return truncate_divide(self.numerator, self.denominator)


def ratios_of(x: Fact) -> Array | None:
    """For a small tensor, an object array with a `Ratio` for each element that is a scaled size, and else None."""
    if x.static is None or math.prod(x.static) > SMALL:
        return None
    if x.ratios is not None:
        return x.ratios
    numbers = x.elements if x.is_small else x.value
    return np.full(x.static, None) if numbers is None else each_element(Ratio.of, np.asarray(numbers).astype(object))


def ratio_of(x: Fact) -> Ratio | None:
    """The only element."""
    ratios = ratios_of(x)
    return ratios.item() if ratios is not None and ratios.size == 1 else None


def steps_between(start: Ratio | None, limit: Ratio | None, step: Ratio | None) -> Size:
    """The length of a range of floats."""
    distance = limit.minus(start) if start and limit else None
    if distance is None or step is None:
        return UNKNOWN
    if at_least(0, step.numerator):
        distance = distance.negated()
        step = step.negated()
    steps = distance.over(step)
    count = steps and steps.ceil()
    return UNKNOWN if count is None else maximum(count.numerator, 0)


def _ratio(numerator: Size, denominator: int) -> Ratio | None:
    if numerator is UNKNOWN or (isinstance(numerator, int) and abs(numerator) >= 1 << 24):
        return None
    return Ratio(numerator, denominator)
