"""Strings as Unicode code points."""

from __future__ import annotations

import codecs
import re

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import one_of
from workbench.dialects.tensorflow.ops.helpers.rows import check_splits, row_splits
from workbench.dialects.tensorflow.registry import op
from workbench.families.checks import checked, length
from workbench.graph import Array, DType
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import fresh, non_negative

_CODECS = {
    "utf8": "utf-8",
    "utf16": "utf-16-be",
    "utf16be": "utf-16-be",
    "utf16le": "utf-16-le",
    "utf32": "utf-32-be",
    "utf32be": "utf-32-be",
    "utf32le": "utf-32-le",
    "ascii": "ascii",
    "usascii": "ascii",
    "latin1": "latin-1",
    "iso88591": "latin-1",
}
"""Python's codec for each encoding, whose name counts without its case and punctuation."""
_BYTE_ORDER_MARKS = {
    "utf16": {codecs.BOM_UTF16_BE: "utf-16-be", codecs.BOM_UTF16_LE: "utf-16-le"},
    "utf32": {codecs.BOM_UTF32_BE: "utf-32-be", codecs.BOM_UTF32_LE: "utf-32-le"},
}


class _Unicode(Op):
    """An op between bytes and code points, whose attributes say what becomes of invalid input."""

    category = Category.TEXT
    allocates = True
    errors: str
    replacement_char: int

    def setup(self) -> None:
        one_of(self.errors, ("strict", "replace", "ignore"), "errors")
        if not 0 <= self.replacement_char <= 0x10FFFF:
            raise ValueError(f"its replacement_char {self.replacement_char} is no code point")

    def replacement(self, what: str) -> list[int]:
        """What stands for a piece of input that is not valid."""
        if self.errors == "strict":
            raise ValueError(f"its input is not valid {what}")
        return [self.replacement_char] if self.errors == "replace" else []


@op("UnicodeDecode", "UnicodeDecodeWithOffsets")
class UnicodeDecode(_Unicode):
    data_dependent = True
    input_encoding: str
    replace_control_characters: bool
    Tsplits: DType

    def infer(self, x: Fact) -> Inferred:
        count = fresh()
        return [(x.size + 1,), (count,), (count,)][: len(self.output_dtypes)]

    def _points(self, value: bytes, encoding: str) -> list[tuple[int, int]]:
        """Each code point with the offset of its first byte."""
        points: list[tuple[int, int]] = []
        codec, mark_length = _CODECS[encoding], 0
        for mark, marked_codec in _BYTE_ORDER_MARKS.get(encoding, {}).items():
            if value.startswith(mark):
                codec, mark_length = marked_codec, len(mark)
        start = mark_length
        while start < len(value):
            try:
                text, resume = value[start:].decode(codec), None
            except UnicodeDecodeError as error:
                text, resume = value[start : start + error.start].decode(codec), start + error.end
            for character in text:
                if character >= " " or not self.replace_control_characters:
                    points.append((ord(character), start))
                elif self.errors != "ignore":
                    points.append((self.replacement_char, start))
                start += len(character.encode(codec))
            if resume is not None:
                points += [(point, start) for point in self.replacement(codec)]
                start = resume
        if points and points[0][1] == mark_length:  # the mark counts as a part of the first character
            points[0] = points[0][0], 0
        return points

    def run(self, x: Array) -> Value:
        encoding = re.sub("[-_ ]", "", self.input_encoding.lower())
        if encoding not in _CODECS:
            raise ValueError(
                f"the encoding {self.input_encoding!r} is not supported. Use UTF-8, UTF-16, UTF-32, ASCII or Latin-1"
            )
        rows = [self._points(value, encoding) for value in x.flat]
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
        check_splits(splits, len(points))
        texts = ("".join(map(self._text, row.tolist())) for row in np.split(points, splits)[1:-1])
        return np.array([text.encode(self.output_encoding) for text in texts], object)
