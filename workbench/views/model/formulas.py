"""Text that remembers the size formulas in it, so that a report can put numbers in their place."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from workbench.graph import Dim, Size
from workbench.ops import Dims, Fact
from workbench.views.text import clipped


class FormulaText(str):
    """A string that also keeps the words and formulas it was made of. Only `joined` carries those over."""

    _pieces: Sequence[str | Size] = ()
    _separator = ""

    @staticmethod
    def of(text: str, pieces: Sequence[str | Size], separator: str = "") -> FormulaText:
        made = FormulaText(text)
        made._pieces = pieces
        made._separator = separator
        return made

    @cached_property
    def parts(self) -> tuple[str | Dim, ...]:
        """The words and the formulas, in order."""
        parts: list[str | Dim] = []
        for position, piece in enumerate(self._pieces):
            if position and self._separator:
                parts.append(self._separator)
            if isinstance(piece, FormulaText):
                parts += piece.parts
            else:
                parts.append(piece if isinstance(piece, Dim) else str(piece))
        return tuple(parts)


def joined(pieces: Iterable[str | Size], separator: str = "") -> str:
    """The pieces as one string, which is a `FormulaText` if any of them holds a formula."""
    listed = list(pieces)
    text = separator.join(map(str, listed))
    for piece in listed:
        if isinstance(piece, (FormulaText, Dim)):
            return FormulaText.of(text, listed, separator)
    return text


def clipped_with_formulas(text: str, most: int) -> str:
    """`clipped`, with the formulas kept whole: they may well fit once they are numbers."""
    short = clipped(text, most)
    return FormulaText.of(short, [text]) if isinstance(text, FormulaText) else short


@lru_cache(maxsize=4096)
def shape_text(prefix: str, dims: Dims | None) -> str:
    """`float32[batch, 3]`, or `float32[...]` for an unknown rank."""
    if dims is None:
        return f"{prefix}[...]"
    return joined([f"{prefix}[", joined(dims, ", "), "]"])


def type_text(fact: Fact) -> str:
    """A tensor's dtype and shape."""
    return shape_text(str(fact.dtype or "unknown"), fact.dims)


def describe_fact(fact: Fact) -> str:
    """A tensor's dtype and shape; for a handle, the shape of what it refers to."""
    if fact.held and fact.held.dims is not None:
        return shape_text(f"{fact.dtype} of ", fact.held.dims)
    return type_text(fact)


def is_unknown(fact: Fact) -> bool:
    """Whether the inputs' shapes leave this shape open."""
    return fact.dims is None or any(isinstance(size, Dim) and size.has_unknowns for size in fact.dims)
