"""Regular expressions, which run on RE2 as they do in TensorFlow."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import scalar
from workbench.dialects.tensorflow.ops.helpers.text import encoded, mapped
from workbench.dialects.tensorflow.registry import op
from workbench.families.checks import SameShape
from workbench.graph import Array
from workbench.kernels.text.patterns import compiled
from workbench.ops.base import Category, Value

_REWRITE_TOKEN = re.compile(rb"\\(?P<group>\d)|\\(?P<backslash>\\)|(?P<stray>\\)|[^\\]+")


class _Replacement(NamedTuple):
    r"""A replacement, in which `\0` to `\9` stand for groups and `\\` for a backslash."""

    pieces: list[bytes | int]
    """The texts and group numbers, up to the first backslash that is neither."""
    is_valid: bool
    highest_group: int

    @staticmethod
    def parse(text: bytes) -> _Replacement:
        pieces: list[bytes | int] = []
        is_valid, highest_group = True, 0
        for token in _REWRITE_TOKEN.finditer(text):
            if token["group"]:
                highest_group = max(highest_group, int(token["group"]))
            if token["stray"]:
                is_valid = False
            elif is_valid and token["group"]:
                pieces.append(int(token["group"]))
            elif is_valid:
                pieces.append(token["backslash"] or token[0])
        return _Replacement(pieces, is_valid, highest_group)

    def expanded(self, match: Any) -> bytes:
        return b"".join([piece if isinstance(piece, bytes) else match[piece] or b"" for piece in self.pieces])


def _character_length(text: bytes, start: int) -> int:
    """The number of bytes of the UTF-8 character at `start`, or 1 if there is none."""
    for length in range(1, 5):
        try:
            text[start : start + length].decode(errors="surrogatepass")
        except UnicodeDecodeError:
            continue
        return length
    return 1


def _replace_first(pattern: Any, rewrite: _Replacement, text: bytes) -> bytes:
    match = pattern.search(text)
    if match is None or not rewrite.is_valid:
        return text
    return text[: match.start()] + rewrite.expanded(match) + text[match.end() :]


def _replace_all(pattern: Any, rewrite: _Replacement, text: bytes) -> bytes:
    """Unlike the binding's `sub`, which follows Python, this takes no empty match right after another match."""
    parts, position, previous_end = [], 0, -1
    while position <= len(text) and (match := pattern.search(text, position)):
        start, end = match.span()
        if end == previous_end:
            end += _character_length(text, end)
            parts.append(text[position:end])
        else:
            parts += [text[position:start], rewrite.expanded(match)]
            previous_end = end
        position = end
    return b"".join([*parts, text[position:]])


class _Matches(SameShape):
    """An op with a pattern. That and any rewrite are inputs, or in the static ops attributes."""

    category = Category.TEXT
    allocates = True
    pattern: str

    def compiled(self, given: Sequence[Array]) -> Any:
        return compiled(scalar(given[0], "its pattern") if given else encoded(self.pattern))

    def cost(self, x: Array, *given: Array) -> int:
        """At worst, each byte passes through the whole of the compiled pattern."""
        try:
            steps = int(self.compiled(given).programsize)
        except ValueError:  # the kernel reports it
            return 0
        return steps * (x.size + sum(map(len, x.flat)))


@op("RegexFullMatch", "StaticRegexFullMatch")
class RegexFullMatch(_Matches):
    def run(self, x: Array, *given: Array) -> Value:
        pattern = self.compiled(given)
        return mapped(lambda text: pattern.fullmatch(text) is not None, x, dtype=np.bool_)


@op("RegexReplace", "StaticRegexReplace")
class RegexReplace(_Matches):
    rewrite: str
    replace_global: bool

    def run(self, x: Array, *given: Array) -> Value:
        pattern = self.compiled(given)
        rewrite = _Replacement.parse(scalar(given[1], "its rewrite") if given else encoded(self.rewrite))
        if rewrite.highest_group > pattern.groups:  # RE2 then replaces nothing
            return np.array(x, object)
        replace = _replace_all if self.replace_global else _replace_first
        return mapped(lambda text: replace(pattern, rewrite, text), x)

    def cost(self, x: Array, *given: Array) -> int:
        """Each of a string's matches may take a search through all the rest of it."""
        searches = max(map(len, x.flat), default=0) + 1 if self.replace_global else 1
        return super().cost(x, *given) * searches
