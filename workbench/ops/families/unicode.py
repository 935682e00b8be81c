"""Strings as Unicode code points."""

from __future__ import annotations

import numpy as np

from workbench.graph import Array, DType
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.families.common import checked, length, one_of
from workbench.ops.families.strings import row_splits
from workbench.ops.registry import op
from workbench.ops.rules import fresh, non_negative


class _Unicode(Op):
    fresh = True
    errors: str
    replacement_char: int

    def replacement(self, what: str) -> list[int]:
        if self.errors == "strict":
            raise ValueError(f"its input is not valid {what}")
        return [self.replacement_char] * (self.errors == "replace")


@op("UnicodeDecode", "UnicodeDecodeWithOffsets")
class UnicodeDecode(_Unicode):
    data_dependent = True
    input_encoding: str
    replace_control_characters: bool
    Tsplits: DType

    def infer(self, x: Fact) -> Inferred:
        return [(x.size + 1,), *[(fresh(),)] * (len(self.output_dtypes) - 1)]

    def _points(self, value: bytes) -> list[tuple[int, int]]:
        """Each code point with the offset of its first byte."""
        points: list[tuple[int, int]] = []
        start, codec = 0, self.input_encoding
        while start < len(value):
            try:
                text, resume = value[start:].decode(codec), None
            except UnicodeDecodeError as error:
                text, resume = value[start : start + error.start].decode(codec), start + error.end
            for character in text:
                control = self.replace_control_characters and character < " "
                points.append((self.replacement_char if control else ord(character), start))
                start += len(character.encode(codec))
            if resume is not None:
                points += [(point, start) for point in self.replacement(codec)]
                start = resume
        return points

    def run(self, x: Array) -> Value:
        known = ("UTF-8", "UTF8", "UTF-16-BE", "UTF-16-LE", "UTF-32-BE", "UTF-32-LE", "ASCII", "US-ASCII", "ISO-8859-1")
        one_of(self.input_encoding.upper(), known, "encoding")
        rows = [self._points(value) for value in x.flat]
        points, starts = np.array([pair for row in rows for pair in row], np.int64).reshape(-1, 2).T
        return [row_splits(rows, self.Tsplits.numpy), points.astype(np.int32), starts][: len(self.output_dtypes)]


@op("UnicodeEncode")
class UnicodeEncode(_Unicode):
    output_encoding: str

    def infer(self, points: Fact, splits: Fact) -> Inferred:
        points.with_rank(1)
        return (non_negative(length(splits) - 1),)

    def _text(self, point: int) -> str:
        valid = 0 <= point <= 0x10FFFF and not 0xD800 <= point <= 0xDFFF
        return chr(point) if valid else "".join(map(chr, self.replacement("Unicode")))

    def run(self, points: Array, splits: Array) -> Value:
        checked(self, points, splits)
        one_of(self.output_encoding, ("UTF-8", "UTF-16-BE", "UTF-32-BE"), "encoding")
        if splits[0] or splits[-1] != len(points) or (np.diff(splits) < 0).any():
            raise ValueError("its splits must rise from 0 to the number of code points")
        texts = ("".join(map(self._text, row.tolist())) for row in np.split(points, splits)[1:-1])
        return np.array([text.encode(self.output_encoding) for text in texts], object)
