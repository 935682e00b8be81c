"""Arithmetic on integers that stand for fractions, rounded as gemmlowp rounds. Every array here is of int64."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from workbench.graph import Array
from workbench.kernels.elementwise.arithmetic import along_rows
from workbench.kernels.types import Result

_add = along_rows(np.add)
_multiply = along_rows(np.multiply)
_shift = along_rows(np.right_shift)


def shifted_right(x: Array, places: Result) -> Result:
    """`x / 2**places` to the nearest integer, with halves going away from zero."""
    half = np.left_shift(1, places, dtype=np.int64) >> 1
    return (x + (half - ((x < 0) & (half > 0)))) >> places


def saturated(x: Array, bits: int) -> Result:
    return np.minimum(np.maximum(x, -(1 << (bits - 1))), (1 << (bits - 1)) - 1)


def high_product(a: Result, b: Result, bits: int = 32) -> Result:
    """The product of two fractions of so many bits. Halves go up."""
    return (a * b + (1 << (bits - 2))) >> (bits - 1)


@dataclass(frozen=True)
class Multiplier:
    """Real numbers as `fraction * 2**exponent`, where the fraction has 31 bits after the point."""

    fraction: Array
    exponent: Array

    @staticmethod
    def of(real: Result) -> Multiplier:
        mantissa, exponent = np.frexp(np.asarray(real, np.float64))
        fraction = np.trunc(mantissa * 2**31 + 0.5 * np.sign(mantissa)).astype(np.int64)
        carried = fraction == 2**31
        exponent = exponent.astype(np.int64) + carried
        vanishes = exponent < -31
        return Multiplier(np.where(vanishes, 0, fraction >> carried), np.where(vanishes, 0, exponent))

    @staticmethod
    def of_inverse_root(x: Array) -> Multiplier:
        """`1 / sqrt(x)` for whole numbers, by five steps of Newton's method with three bits before the point."""
        pairs = (29 - np.frexp(x)[1].astype(np.int64)) // 2
        half = shifted_right((x << np.maximum(2 * pairs, 0)) >> np.maximum(-2 * pairs, 0) >> 1, 1)
        root = np.full_like(half, 1 << 28)
        for _ in range(5):
            cube = saturated(high_product(high_product(root, root), root) << 6, 32)
            root = saturated((high_product(3 << 27, root) - high_product(half, cube)) << 3, 32)
        fraction = high_product(root, round(math.sqrt(0.5) * 2**31)) << np.maximum(pairs - 11, 0)
        return Multiplier(np.where(x <= 1, 2**31 - 1, fraction), np.minimum(pairs - 11, 0))

    def doubled(self, times: int) -> Multiplier:
        return Multiplier(self.fraction, self.exponent + times)

    def times(self, x: Array) -> Result:
        """For sums of 32 bits. It rounds twice: the product with the fraction, and then the shift."""
        factor, halves, less_below_zero, places = self._terms
        product = _multiply(np.asarray(x), factor)
        product += (product >> 63) & less_below_zero
        return _shift(_add(product, halves), places)

    def times_unless_negative(self, x: Array) -> Result:
        """`times`, in place and in fewer steps. A result below 0 may be off by one, but is never above 0."""
        factor, halves, _, places = self._terms
        return _shift(_add(_multiply(x, factor, x), halves, x), places, x)

    @cached_property
    def _terms(self) -> tuple[Result, Result, Result, Result]:
        """Both roundings are one shift, once each has had its half added. The second takes halves away from zero."""
        places = np.maximum(-self.exponent, 0).astype(np.int64)
        half = (1 << places) >> 1
        factor = self.fraction << np.maximum(self.exponent, 0)
        less_below_zero = np.int64(-(1 << 31)) if half.all() else np.where(half > 0, -(1 << 31), 0)
        return factor, (1 << 30) + (half << 31), less_below_zero, places + 31

    def times_wide(self, x: Array) -> Result:
        """For sums of 48 bits, beside which the fraction has room for only 15."""
        places = 15 - self.exponent
        return (x * self.short_fraction + (1 << (places - 1))) >> places

    @property
    def short_fraction(self) -> Result:
        return np.minimum((self.fraction + (1 << 15)) >> 16, 0x7FFF)


@cache
def _as_fraction(real: float, whole: int, bits: int) -> Result:
    return shifted_right(np.array(round(real * 2 ** (31 - whole))), 32 - bits)


class Fractions(NamedTuple):
    """Functions of numbers that have so many `bits`. An argument has `whole` bits before the point, a result none."""

    bits: int

    @property
    def one(self) -> int:
        """As near as a result comes."""
        return (1 << (self.bits - 1)) - 1

    def _constant(self, real: float, whole: int = 0) -> Result:
        return _as_fraction(real, whole, self.bits)

    def _times(self, a: Result, b: Result) -> Result:
        return high_product(a, b, self.bits)

    def exp(self, x: Array, whole: int) -> Result:
        """Of numbers up to 0: a series for the part within a quarter, times a constant for each higher bit."""
        point = self.bits - 1 - whole
        quarter = 1 << (point - 2)
        near = (x & (quarter - 1)) - quarter
        result = self._exp_near_zero(saturated(near << whole, self.bits))
        for power in range(-2, min(whole, 5)):
            scaled = self._times(result, self._constant(math.exp(-(2.0**power))))
            result = np.where((near - x) & (1 << (point + power)), scaled, result)
        if whole > 5:
            result = np.where(x < -(32 << point), 0, result)
        return np.where(x == 0, self.one, result)

    def _exp_near_zero(self, x: Array) -> Result:
        """From -1/4 to 0, by Taylor's series around -1/8."""
        offset = x + (1 << (self.bits - 4))
        square = self._times(offset, offset)
        higher = shifted_right(self._times(square, square), 2) + self._times(square, offset)
        series = offset + shifted_right(self._times(higher, self._constant(1 / 3)) + square, 1)
        centre = self._constant(math.exp(-1 / 8))
        return saturated(centre + self._times(centre, series), self.bits)

    def _twice_reciprocal(self, x: Array) -> Result:
        """`2 / (1 + x)` for x from 0 to 1, with two bits before the point: three steps of Newton's method."""
        half = (x + self.one + 1) >> 1
        guess = self._constant(48 / 17, 2) + self._times(half, self._constant(-32 / 17, 2))
        for _ in range(3):
            error = (1 << (self.bits - 3)) - self._times(half, guess)
            guess = guess + saturated(self._times(guess, error) << 2, self.bits)
        return guess

    def reciprocal_of_one_plus(self, x: Array) -> Result:
        return saturated(self._twice_reciprocal(x) << 1, self.bits)

    def sigmoid(self, x: Array, whole: int) -> Result:
        upper = self.reciprocal_of_one_plus(self.exp(-np.abs(x), whole))
        return np.where(x == 0, 1 << (self.bits - 2), np.where(x > 0, upper, self.one - upper))

    def tanh(self, x: Array, whole: int) -> Result:
        shifted = self._twice_reciprocal(self.exp(-np.abs(x), whole + 1)) - (1 << (self.bits - 3))
        return np.sign(x) * saturated(shifted << 2, self.bits)


SHORT = Fractions(16)
LONG = Fractions(32)
