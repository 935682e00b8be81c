"""Applies one op's shape rule, and its rule for small values, to the facts of its operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from workbench.analysis.shapes.symbols import with_elements
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Dim
from workbench.graph.dim import at_least, lower_bound
from workbench.ops import Fact, Op, Role
from workbench.ops.elements import each_element
from workbench.ops.fact import SMALL
from workbench.ops.ratios import Ratio
from workbench.ops.rules import non_negative

_NEVER_CONSTANT = (Role.INPUT, Role.DEFAULT, Role.ARGUMENT, Role.MERGE, Role.ENTER, Role.EXIT, Role.NEXT)
_WIDE_FLOATS = ("float32", "float64")
_CHEAP = 10_000  # arithmetic steps; anything dearer is left to the evaluator, which has a budget


class Operand(Fact):
    """A fact as a rule gets it: asking for its value calls the constant evaluator."""

    __slots__ = ("asked", "evaluate", "fact")

    def __init__(self, fact: Fact, evaluate: Callable[[], Array | None]) -> None:
        self.dtype = fact.dtype
        self.dims = fact.dims
        self.quantization = fact.quantization
        self.held = fact.held
        self.known = fact.known
        self.partial = fact.partial
        self.ratios = fact.ratios
        self.constant = fact.constant
        self.signed = fact.signed
        self._symbols = fact._symbols
        self.fact = fact
        self.evaluate = evaluate
        self.asked = False

    @property
    def value(self) -> Array | None:
        self.asked = True
        if self.known is None and self.constant:
            self.known = self.evaluate()
            self.constant = self.known is not None
        return self.known


def output_shapes(op: Op, inputs: Sequence[Operand], name_unknown: Callable[[int], Dim]) -> list[Fact]:
    """The facts that the shape rule gives, with a symbol for each axis that it leaves unknown."""
    results = op.each(op.infer(*inputs))
    if len(results) != len(op.output_dtypes):
        raise ShapeError(f"it has {len(op.output_dtypes)} outputs, but its shape rule gives {len(results)}")
    hands_on = op.forwards or op.role is not None
    has_codes = op.gives_codes or (not hands_on and any(x.quantization for x in inputs))
    outputs: list[Fact] = []
    for result, (dtype, quantization) in zip(results, op.types_of_outputs, strict=True):
        fact = result.fact if isinstance(result, Operand) else result
        if not isinstance(fact, Fact):
            fact = Fact(dtype, fact)
        if dtype is not None and fact.dtype is not dtype:
            fact = fact.but(dtype=dtype)
        if quantization is None and has_codes and not outputs and dtype is not None and dtype.is_integer:
            quantization = op.result_quantization(*inputs)
        if quantization is not None or (has_codes and fact.quantization is not None):
            fact = fact.but(quantization=quantization)
        outputs.append(with_symbols(fact, name_unknown))
    return outputs


def with_symbols(fact: Fact, name_unknown: Callable[[int], Dim]) -> Fact:
    for size in fact.dims or ():
        if isinstance(size, int):
            non_negative(size)
    if fact.dims is None or not any(size is UNKNOWN for size in fact.dims):
        return fact
    return fact.but(dims=[name_unknown(axis) if size is UNKNOWN else size for axis, size in enumerate(fact.dims)])


def with_values(op: Op, inputs: Sequence[Operand], outputs: list[Fact]) -> list[Fact]:
    """Adds what is known of the outputs' values. Small ones are worked out now; the rest wait for the evaluator."""
    if op.role is Role.CONSTANT:
        return [fact if at_least(SMALL, fact.size) else fact.but(known=None, constant=True) for fact in outputs]
    if op.forwards or op.role is Role.SWITCH or op.role in _NEVER_CONSTANT or op.role is Role.CONDITION:
        return outputs
    pure = op.role is Role.CALL or not (op.stateful or op.needs_context)
    constant = pure and op.has_kernel and bool(inputs) and all(x.fact.constant for x in inputs)
    if constant or op.role is Role.CALL:
        outputs = [fact if fact.constant == constant else fact.but(constant=constant) for fact in outputs]
    if op.role is None and any(x.ratios is not None or x.partial is not None for x in inputs):
        outputs = _with_ratios(op, inputs, outputs)
    if op.role is Role.CALL or not any(fact.is_small or fact.dims == () for fact in outputs):
        return outputs
    if constant and not op.reads_shapes:
        return _computed(op, inputs, outputs)
    if not any(fact.is_small for fact in outputs):
        return outputs
    try:
        results = op.symbolic(*inputs)
    except (ValueError, IndexError, ArithmeticError):
        if op.reads_shapes:
            raise
        return outputs
    if results is None:
        return outputs
    pairs = zip(outputs, op.each(results), strict=True)
    return [_signed(with_elements(f, r), op, inputs) if f.is_small and r is not None else f for f, r in pairs]


def _with_ratios(op: Op, inputs: Sequence[Operand], outputs: list[Fact]) -> list[Fact]:
    """Carries sizes through floats, as in `floor(float(h) * 0.5)`, which exporters write for a scale factor."""
    if not all(
        fact.dtype in _WIDE_FLOATS and fact.static is not None and at_least(SMALL, fact.size) for fact in outputs
    ):
        return outputs
    try:
        results = op.ratios(*inputs)
    except (ValueError, IndexError, ArithmeticError):
        return outputs
    if results is None:
        return outputs
    arrays = (each_element(lambda each: each if isinstance(each, Ratio) else None, r) for r in op.each(results))
    return [fact.but(ratios=ratios) for fact, ratios in zip(outputs, arrays, strict=True)]


def _computed(op: Op, inputs: Sequence[Operand], outputs: list[Fact]) -> list[Fact]:
    if any(x.known is None for x in inputs) or not all(fact.is_small or fact.dims == () for fact in outputs):
        return outputs
    try:
        known = [x.known for x in inputs]
        if op.cost(*known) > _CHEAP:
            return outputs
        values = op.each(op.run(*known))
    except Exception:  # the evaluator will give the reason, if anyone asks
        return outputs
    pairs = zip(outputs, values, strict=True)
    return [f.but(known=np.asarray(v)) if isinstance(v, np.ndarray | np.generic) else f for f, v in pairs]


def _signed(fact: Fact, op: Op, inputs: Sequence[Operand]) -> Fact:
    """Marks formulas that may be negative. One that was read off a shape is not, whatever it looks like."""
    if fact.partial is None or op.reads_shapes:
        return fact
    if all(lower_bound(size) >= 0 for size in fact.partial.flat if isinstance(size, Dim) and size is not UNKNOWN):
        return fact
    kept = op.moves is not None or (op.keeps_sign and not any(map(_has_negative_number, inputs)))
    return fact.but(signed=not kept or any(x.signed for x in inputs))


def _has_negative_number(fact: Fact) -> bool:
    return any(isinstance(size, int) and size < 0 for size in fact.sizes or ())
