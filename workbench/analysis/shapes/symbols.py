"""The symbols of one inference, with the cause of each, and the equalities that hold among them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from workbench.graph import UNKNOWN, Dim, Size
from workbench.ops import Dims, Fact

if TYPE_CHECKING:
    from workbench.analysis.shapes.refiner import Refiner

Equalities: TypeAlias = Mapping[str, Size]
"""Symbols, each with the size that it is known to have. No symbol on the left occurs on the right."""

NONE: Equalities = {}
_MOST_EQUALITIES = 32
_LONGEST_NAME = 64
NO_NAME = "None"  # what old exporters call every open size


class Origin(NamedTuple):
    """The node at which a symbol arose, in the graph or the function body that `refiner` works on."""

    refiner: Refiner
    node: str


class Symbols:
    """Hands out the symbols of one inference, and keeps the origin of each."""

    def __init__(self, *, merges_names: bool) -> None:
        self.merges_names = merges_names
        """Whether input sizes to which the file gives one name get one symbol."""
        self.has_merged = False
        self.origins: dict[str, Origin] = {}
        self.declared: dict[str, Dim] = {}
        """The symbol for each name that the file gives to a size of an input."""
        self._anonymous = 0

    def fresh(self, origin: Origin, name: str | None = None) -> Dim:
        """A new symbol: `name` if that is free, else `?1`, `?2` and so on."""
        while name is None or name in self.origins:
            self._anonymous += 1
            name = f"?{self._anonymous}"
        self.origins[name] = origin
        return Dim.symbol(name)

    def declare(self, origin: Origin, text: str, otherwise: str) -> Dim:
        """The symbol for a size that the file names. The name is free text: unless it is a word, `otherwise` serves."""
        if text == NO_NAME:
            return self.fresh(origin, otherwise)
        is_a_word = text.isidentifier() and len(text) <= _LONGEST_NAME
        if text in self.declared or (is_a_word and text in self.origins):
            if not self.merges_names:
                return self.fresh(origin, otherwise)
            self.has_merged = True
            return self.declared.setdefault(text, Dim.symbol(text))
        self.declared[text] = self.fresh(origin, text if is_a_word else otherwise)
        return self.declared[text]

    def adopt(self, names: Iterable[str], refiner: Refiner, node: str) -> None:
        """Notes where symbols that the caller named come in."""
        for name in sorted(names):
            self.origins.setdefault(name, Origin(refiner, node))


def input_symbol(name: str, axis: int) -> str:
    """`x.0` for axis 0 of the input `x`. The dot keeps it apart from the names that users give."""
    return f"{re.sub(r'[^0-9A-Za-z_]', '_', name.rpartition('/')[2])[-24:]}.{axis}"


def extended(known: Equalities, more: Iterable[tuple[str, Size]]) -> Equalities:
    """Both sets of equalities. What does not fit in is left out, which loses precision and nothing else."""
    for symbol, size in more:
        size = substituted(size, known)
        circular = size is UNKNOWN or (isinstance(size, Dim) and symbol in size.symbols)
        if symbol not in known and not circular and len(known) < _MOST_EQUALITIES:
            known = {other: substituted(value, {symbol: size}) for other, value in known.items()} | {symbol: size}
    return known


def joined(sets: Sequence[Equalities], *, either: bool) -> Equalities:
    """What holds after all of these; with `either`, after just one of them."""
    result, *others = sets or (NONE,)
    for other in others:
        if other is result:
            continue
        if either:
            result = {symbol: size for symbol, size in result.items() if other.get(symbol) == size}
        else:
            result = extended(result, other.items()) if result else other
    return result


def substituted(size: Size, known: Equalities) -> Size:
    result = size.substitute(known) if isinstance(size, Dim) else size
    return size if result is UNKNOWN else result


def _dims(dims: Dims | None, known: Equalities) -> Dims | None:
    return None if dims is None else tuple(substituted(size, known) for size in dims)


def restated(fact: Fact, known: Equalities) -> Fact:
    """A fact with the equalities put in."""
    if fact.symbols.isdisjoint(known):
        return fact
    fact = fact.but(dims=_dims(fact.dims, known))
    if held := fact.held:
        written = tuple(_dims(dims, known) for dims in held.written)
        length = substituted(held.length, known)
        fact = fact.but(held=held._replace(dims=_dims(held.dims, known), length=length, written=written))
    if fact.partial is None:
        return fact
    elements = np.array([substituted(size, known) for size in fact.partial.flat], object)
    return with_elements(fact, elements.reshape(fact.partial.shape))


def with_elements(fact: Fact, elements: object) -> Fact:
    """A small tensor's fact, with what a symbolic rule says of its elements."""
    array = np.asarray(elements, object)
    if array.shape != fact.static or fact.dtype is None or (array.size and all(size is UNKNOWN for size in array.flat)):
        return fact
    if any(isinstance(size, Dim) for size in array.flat):
        return fact.but(partial=array)
    try:
        return fact.but(known=array.astype(fact.dtype.numpy), partial=None, signed=False)
    except OverflowError:  # the kernel would wrap around
        return fact.but(partial=None)
