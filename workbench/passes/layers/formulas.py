"""Reads elementwise arithmetic as a polynomial, so that all spellings of one formula look alike.

`x * 0.5 * (1 + e)`, `(e + 1) * x / 2` and `x * (0.5 + 0.5 * e)` all come to `{e x: 0.5, x: 0.5}`.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from typing import TypeAlias

from workbench.families import functions
from workbench.graph import node_name
from workbench.passes.layers.reading import REACH, Reader

Term: TypeAlias = tuple[tuple[str, int], ...]
"""Symbols in order, each with its exponent."""
Formula: TypeAlias = Mapping[Term, float]
"""A sum of terms, each with its coefficient. None is ever dropped, since `x * 0` is not 0 for every x."""

_MOST_TERMS = 8
_ROUNDING = 1e-5  # of a constant such as the root of 2, which a model's author may have cut to 0.044715 or 1.41421
_ROUNDING_OF_HALVES = 1e-3
_EXPONENTS = (
    (functions.SQUARE, 2),
    (functions.RECIPROCAL, -1),
    (functions.SQUARE_ROOT, 0.5),
    (functions.INVERSE_SQUARE_ROOT, -0.5),
)


def term(**exponents: int) -> Term:
    return tuple(sorted(exponents.items()))


def symbol(name: str, exponent: int = 1) -> Formula:
    return {((name, exponent),): 1.0}


def exponent_of(reader: Reader, tensor: str) -> float | None:
    """The constant power to which a tensor's node raises its first input, if that is what it does."""
    op = reader.op(tensor)
    if isinstance(op, functions.POWER):
        return reader.number(reader.node(tensor).inputs[1])
    return next((exponent for family, exponent in _EXPONENTS if isinstance(op, family)), None)


class Expansion:
    """A tensor as a `formula` in some known tensors. That is None if anything else goes into it.

    With `has_weights`, a weight may go into it too, as a symbol that is the tensor's name.
    `nodes` are those that compute it from the known tensors.
    """

    def __init__(self, reader: Reader, tensor: str, known: Mapping[str, Formula], has_weights: bool = False) -> None:
        self._reader = reader
        self._formulas: dict[str, Formula | None] = dict(known)
        self._has_weights = has_weights
        self._varying = set(known)
        op = reader.op(tensor)
        is_half = op is not None and op.output_dtype(0) == "float16"
        self._rounding = _ROUNDING_OF_HALVES if is_half else _ROUNDING
        self.nodes: set[str] = set()
        self.formula = self._of(tensor, REACH)

    def equals(self, other: Formula) -> bool:
        """Whether it is this formula, but for the rounding of constants."""
        own = self.formula
        if own is None or own.keys() != other.keys():
            return False
        return all(math.isclose(own[each], other[each], rel_tol=self._rounding) for each in own)

    def _of(self, tensor: str, reach: int) -> Formula | None:
        if tensor not in self._formulas:
            self._formulas[tensor] = self._read(tensor, reach) if reach else None
        return self._formulas[tensor]

    def _read(self, tensor: str, reach: int) -> Formula | None:
        reader = self._reader
        if (number := reader.number(tensor)) is not None:
            return {(): number}
        if reader.is_weight(tensor):
            return symbol(tensor) if self._has_weights else None
        op = reader.op(tensor)
        if op is None or not (op.forwards or op.elementwise):
            return None
        forwarded = reader.forwarded(tensor)
        inputs = [forwarded] if forwarded else reader.node(tensor).inputs
        operands = []
        for source in inputs:
            operand = self._of(source, reach - 1)
            if operand is None:
                return None
            operands.append(operand)
        if not self._varying.isdisjoint(inputs):
            self._varying.add(tensor)
            self.nodes.add(node_name(tensor))
        formula = operands[0] if forwarded else self._applied(tensor, operands)
        return formula if formula is not None and len(formula) <= _MOST_TERMS else None

    def _applied(self, tensor: str, operands: list[Formula]) -> Formula | None:
        op = self._reader.op(tensor)
        dtype = op.output_dtype(0)
        if dtype is None or not dtype.is_float or not operands:
            return None
        first, last = operands[0], operands[-1]
        if (exponent := exponent_of(self._reader, tensor)) is not None:
            return power(first, exponent)
        if isinstance(op, functions.NEGATE):
            return minus({}, first)
        if len(operands) != 2:
            return None
        if isinstance(op, functions.ADD):
            return plus(first, last)
        if isinstance(op, functions.SUBTRACT):
            return minus(first, last)
        if isinstance(op, functions.MULTIPLY):
            return times(first, last)
        if isinstance(op, functions.SQUARED_DIFFERENCE):
            return power(minus(first, last), 2)
        if isinstance(op, functions.Divide) and (inverse := power(last, -1)) is not None:
            return times(first, inverse)
        return None


def plus(a: Formula, b: Formula) -> Formula:
    return {each: a.get(each, 0) + b.get(each, 0) for each in {**a, **b}}


def minus(a: Formula, b: Formula) -> Formula:
    return plus(a, {each: -coefficient for each, coefficient in b.items()})


def times(a: Formula, b: Formula) -> Formula:
    total: Formula = {}
    for left, factor in a.items():
        total = plus(total, {_joined(left, right): factor * other for right, other in b.items()})
    return total


def power(base: Formula, exponent: float) -> Formula | None:
    """None where that is no polynomial."""
    if exponent in (1, 2, 3):
        result = base
        for _ in range(int(exponent) - 1):
            result = times(result, base)
        return result
    if len(base) != 1:
        return None
    [(symbols, coefficient)] = base.items()
    if exponent == -1 and coefficient:
        return {tuple((name, -count) for name, count in symbols): 1 / coefficient}
    is_root_of_a_number = abs(exponent) == 0.5 and not symbols and coefficient > 0
    return {(): coefficient**exponent} if is_root_of_a_number else None


def _joined(left: Term, right: Term) -> Term:
    exponents = Counter(dict(left))
    exponents.update(dict(right))
    return tuple(sorted(exponents.items()))  # `x / x` stays a term in x, since it is not 1 for every x
