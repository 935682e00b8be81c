"""Gives up formulas that a graph's integers may not hold. A formula is exact, where int32 arithmetic wraps around."""

from __future__ import annotations

import math

import numpy as np

from workbench.graph import UNKNOWN, Dim, DType, Size
from workbench.graph.dim import Atom, alternatives
from workbench.ops import Fact

MOST_ELEMENTS = 1 << 27
"""What rests on a formula is exact while no tensor whose shape the graph reads has more elements than this."""
SHOWN_SIZE = 128
"""A formula that is only shown is kept if it fits for sizes up to this."""


class Wrapping:
    """Knows the element counts of the tensors whose shape is read, and holds formulas against their type's range.

    With `strict` a formula must fit for all that `MOST_ELEMENTS` allows; that is what folding and running rely on.
    """

    def __init__(self, *, strict: bool) -> None:
        self.strict = strict
        self.was_lenient = False
        self._counts: set[Dim] = set()
        self._proved: set[tuple[Dim, DType]] = set()

    def shape_is_read(self, fact: Fact) -> None:
        count = fact.size
        if isinstance(count, Dim) and count is not UNKNOWN:
            self._counts.add(count)

    def within_range(self, fact: Fact) -> Fact:
        """The fact without the elements that may have wrapped around."""
        dtype, elements = fact.dtype, fact.partial
        if elements is None or dtype is None or not dtype.is_integer:
            return fact
        kept = [size if self._fits(size, dtype) else UNKNOWN for size in elements.flat]
        if all(new is old or new == old for new, old in zip(kept, elements.flat, strict=True)):
            return fact
        if all(size is UNKNOWN for size in kept):
            return fact.but(partial=None, signed=False)
        return fact.but(partial=np.array(kept, object).reshape(elements.shape))

    def _fits(self, size: Size, dtype: DType) -> bool:
        if size is UNKNOWN or (size, dtype) in self._proved:
            return True
        if _is_within(_extent(size, MOST_ELEMENTS), dtype):
            if isinstance(size, Dim):
                self._proved.add((size, dtype))
            return True
        if not isinstance(size, Dim):
            return False
        if _is_within(self._extent_by_counts(size), dtype):
            self._proved.add((size, dtype))
            return True
        if self.strict or not _is_within(_extent(size, SHOWN_SIZE), dtype):
            return False
        self.was_lenient = True
        return True

    def _extent_by_counts(self, size: Dim) -> tuple[float, float]:
        """The range of a formula that is a multiple of some of one tensor's sizes, or a sum of such."""
        if (most := self._most_by_counts(size)) < math.inf:
            return 0, most
        low = high = 0.0
        for monomial, coefficient in size.terms.items():
            term = Dim({monomial: abs(coefficient)}) if monomial else abs(coefficient)
            most = _extent(term, MOST_ELEMENTS)[1]
            if isinstance(term, Dim):
                most = min(most, self._most_by_counts(term))
            if coefficient > 0:
                high += most
            else:
                low -= most
        return low, high

    def _most_by_counts(self, size: Dim) -> float:
        factor, most = math.gcd(*size.terms.values()), math.inf
        for count in self._counts:
            if size.symbols <= count.symbols:
                others = count * factor // size
                terms = others.terms if isinstance(others, Dim) else {(): others}
                if others * size == count * factor and next(iter(terms.values())) > 0:
                    most = min(most, MOST_ELEMENTS * factor / math.gcd(*terms.values()))
        return most


def _is_within(extent: tuple[float, float], dtype: DType) -> bool:
    if dtype.numpy.kind not in "iu":  # narrower than a byte
        return False
    limits = np.iinfo(dtype.numpy)
    return limits.min <= extent[0] and extent[1] <= limits.max


def _extent(size: Size, largest: int) -> tuple[int, int]:
    """Two numbers between which a formula lies while no symbol exceeds `largest`."""
    if not isinstance(size, Dim):
        return size, size
    low = high = 0
    for monomial, coefficient in size.terms.items():
        ends = [coefficient]
        for atom in monomial:
            corners = [end * factor for end in ends for factor in _atom_extent(atom, largest)]
            ends = [min(corners), max(corners)]
        low, high = low + min(ends), high + max(ends)
    return low, high


def _atom_extent(atom: Atom, largest: int) -> tuple[int, int]:
    if atom.kind == "symbol":
        return 0, largest
    operands = atom.args if atom.kind == "//" else alternatives(atom)
    lows, highs = zip(*(_extent(operand, largest) for operand in operands), strict=True)
    if atom.kind == "//":
        divisor = atom.args[1]
        if isinstance(divisor, int):
            return lows[0] // divisor, highs[0] // divisor
        most = max(-lows[0], highs[0])
        return (0 if min(lows) >= 0 else -most), most
    if atom.kind == "min":
        return min(lows), min(highs)
    return (max(lows) if atom.kind == "max" else min(lows)), max(highs)
