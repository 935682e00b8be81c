"""Carries sizes through floats, as in `floor(float(h) * 0.5)`, which exporters write for a scale factor."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from workbench.graph import UNKNOWN, Array
from workbench.ops.elements import each_element
from workbench.ops.fact import SMALL, Fact
from workbench.ops.ratios import Ratio

_RULES: Mapping[str, Callable[..., Ratio | None]] = {
    "Add": Ratio.plus,
    "Sub": Ratio.minus,
    "Mul": Ratio.times,
    "Div": Ratio.over,
    "Neg": Ratio.negated,
    "Max": lambda *ratios: Ratio.larger(*ratios) if len(ratios) == 2 else None,
    "Min": lambda *ratios: Ratio.smaller(*ratios) if len(ratios) == 2 else None,
    "Floor": Ratio.floor,
    "Ceil": Ratio.ceil,
    "Cast": lambda ratio: ratio,
}
WIDE_FLOATS = ("float32", "float64")


def ratios_after(op: str, operands: Sequence[Fact | None]) -> Array | None:
    """The elements that an elementwise op makes of scaled sizes, if it is one that keeps them so."""
    rule = _RULES.get(op)
    if rule is None or not any(x is not None and (x.ratios is not None or x.partial is not None) for x in operands):
        return None
    return each_element(lambda *ratios: None if None in ratios else rule(*ratios), *map(ratios_of, operands))


def ratios_moved(compute: Callable[..., Any], moves: slice, operands: Sequence[Fact | None]) -> Array | None:
    """The elements that a kernel which only rearranges some of its operands makes of scaled sizes."""
    if not any(x is not None and x.ratios is not None for x in operands):
        return None
    moved = range(len(operands))[moves]
    values = [x and (ratios_of(x) if position in moved else x.value) for position, x in enumerate(operands)]
    if any(value is None and x is not None for value, x in zip(values, operands, strict=True)):
        return None
    return np.asarray(compute(*values), object)


def truncated(x: Fact) -> Array | None:
    """The integers that a cast makes of scaled sizes."""
    return each_element(lambda ratio: UNKNOWN if ratio is None else ratio.truncated(), x.ratios)


def ratio_of(x: Fact) -> Ratio | None:
    """The only element."""
    ratios = ratios_of(x)
    return ratios.item() if ratios is not None and ratios.size == 1 else None


def ratios_of(x: Fact | None) -> Array | None:
    if x is None or x.static is None or math.prod(x.static) > SMALL:
        return None
    if x.ratios is not None:
        return x.ratios
    numbers = x.elements if x.is_small else x.value
    return np.full(x.static, None) if numbers is None else each_element(Ratio.of, np.asarray(numbers).astype(object))
