"""Reads the shapes and choices that a user types, in the explorer and on the command line."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TypeVar

from workbench.errors import ArgumentError, listing

Choice = TypeVar("Choice", bound=str)

_NUMBER = re.compile(r"\d{1,19}")
_UNKNOWN = re.compile(r"None|-1|\?\d*")
_INPUT_SYMBOL = re.compile(r"(?!\d+\.)\w+\.\d+")  # `x.0`, but not `8.0`


def one_of(what: str, given: object, allowed: Collection[Choice]) -> Choice:
    """The allowed word that was given. `what` names the argument, for the error."""
    for choice in allowed:
        if isinstance(given, str) and given == choice:
            return choice
    raise ArgumentError(f"{what} must be one of {listing(map(repr, allowed))}, not {given!r}.")


def parse_shape(text: str) -> tuple[int | str | None, ...]:
    """`1, 224, 224, 3` or `[batch, ?, 64]`. A generated symbol such as `x.0` or `?1` stands for an unknown size."""
    words = text.strip().strip("[]()").replace(",", " ").split()
    return tuple(map(_parse_size, words))


def parse_counts(text: str, example: str) -> tuple[int, ...]:
    """Whole numbers, apart by commas, spaces or `>`. `example` is for the error."""
    words = re.split(r"[\s,>]+", text.strip())
    if not all(map(_NUMBER.fullmatch, words)):
        raise ArgumentError(f"{text.strip()!r} is not a whole number. Write one as in: {example}")
    return tuple(map(int, words))


def _parse_size(word: str) -> int | str | None:
    if _UNKNOWN.fullmatch(word) or _INPUT_SYMBOL.fullmatch(word):
        return None
    if _NUMBER.fullmatch(word):
        return int(word)
    if word.isidentifier():
        return word
    raise ArgumentError(f"{word!r} is not a size. Write whole numbers, names or ?, as in: batch, 224, 224, 3")
