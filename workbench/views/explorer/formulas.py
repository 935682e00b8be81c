"""Size formulas as trees, into which a report's JavaScript puts numbers."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TypeAlias, cast

from workbench.graph import Dim, Size
from workbench.graph.dim import Atom, terms_of
from workbench.views.model.formulas import FormulaText
from workbench.views.protocol.words import (
    Factor,
    Formula,
    Operation,
    OperationFactor,
    SymbolFactor,
    Term,
    TextWithFormulas,
    Wording,
)

Worder: TypeAlias = Callable[[str], Wording]
"""Prepares text that may hold formulas for the browser: `str` for the widget, `FormulaTable.word` for a report."""


class FormulaTable:
    """The formulas of one report, and the `texts` that hold them. Each is stored once, and goes by its position."""

    def __init__(self) -> None:
        self.texts: list[TextWithFormulas] = []
        self._positions: dict[Dim, int] = {}
        self._worded: dict[Hashable, int] = {}

    def word(self, text: str) -> Wording:
        if not isinstance(text, FormulaText):
            return text
        key = text, text.parts
        position = self._worded.setdefault(key, len(self.texts))
        if position == len(self.texts):
            parts = [part if isinstance(part, str) else self._position(part) for part in text.parts]
            self.texts.append(TextWithFormulas(plain=text, parts=parts))
        return position

    def _position(self, formula: Dim) -> int:
        return self._positions.setdefault(formula, len(self._positions))

    def trees(self) -> list[Formula]:
        """Every formula that has been worded so far."""
        return list(map(formula_tree, self._positions))


def formula_tree(size: Size) -> Formula:
    terms = [
        Term(coefficient=str(coefficient), factors=list(map(_factor, atoms)))
        for atoms, coefficient in terms_of(size).items()
    ]
    return Formula(terms=terms)


def _factor(atom: Atom) -> Factor:
    if atom.kind == "symbol":
        return SymbolFactor(kind="symbol", name=atom.text)
    return OperationFactor(kind=cast(Operation, atom.kind), operands=list(map(formula_tree, atom.args)))
