"""Strings: joining, cutting, and conversion to and from numbers."""

from __future__ import annotations

import base64
import math
import re
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import one_of
from workbench.dialects.tensorflow.ops.helpers.rows import check_splits, row_splits, sparse_rows
from workbench.dialects.tensorflow.ops.helpers.text import encoded, mapped, parsed_number
from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.families.checks import SameShape, checked, length
from workbench.graph import UNKNOWN, Array, DType
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import broadcast_dims, fresh, non_negative, same_dims

_WIDEST = 1 << 16
_CHARACTER = re.compile(rb"[^\x80-\xbf][\x80-\xbf]*|[\x80-\xbf]+")


class _Maps(SameShape):
    """An op that applies `one` to each element."""

    category = Category.TEXT
    allocates = True
    elementwise = True

    def one(self, value: Any) -> Any:
        raise NotImplementedError

    def run(self, x: Array) -> Value:
        return mapped(self.one, x, dtype=DType.of(self.output_dtypes[0]).numpy)


@op("StringJoin")
class StringJoin(Op):
    category = Category.TEXT
    allocates = True
    separator: str

    def infer(self, *xs: Fact) -> Inferred:
        shapes = [x.dims for x in xs if x.dims != ()]
        return same_dims(*shapes) if shapes else ()

    def run(self, *xs: Array) -> Value:
        shape, separator = checked(self, *xs), encoded(self.separator)
        rows = np.stack([np.broadcast_to(x, shape).reshape(-1) for x in xs], 1)
        return np.array([separator.join(row) for row in rows.tolist()], object).reshape(shape)


@op("AsString")
class AsString(_Maps):
    T: DType
    precision: int
    scientific: bool
    shortest: bool
    width: int
    fill: str

    def setup(self) -> None:
        real = self.T.is_float or self.T.is_complex
        if not real and self.T != "string" and (self.scientific or self.shortest or self.precision >= 0):
            raise ValueError(f"precision and notation do not apply to {self.T}")
        if (self.scientific and self.shortest) or max(self.width, self.precision) > _WIDEST:
            raise ValueError(f"it takes one notation, and a width and a precision of at most {_WIDEST}")
        one_of(self.fill, ("", " ", "+", "-", "0", "#"), "fill")
        is_unsigned = self.T.numpy.kind == "u"
        flag = "" if is_unsigned and self.fill in (" ", "+") else self.fill
        width = str(self.width) if self.width > 0 else ""
        precision = f".{self.precision}" if self.precision >= 0 else ""
        self.format = encoded(f"%{flag}{width}{precision}{self._conversion()}")

    def _conversion(self) -> str:
        """The last letter of the printf format."""
        if self.T == "string":
            return "s"
        if not (self.T.is_float or self.T.is_complex):
            return "d"
        if self.shortest:
            return "g"
        return "e" if self.scientific else "f"

    def one(self, value: Any) -> bytes:
        if self.T == "bool":
            return b"true" if value else b"false"
        if self.T == "string":
            return bytes(self.format % value if self.width > 0 else value)
        if self.T.is_complex:
            return b"(%s,%s)" % (self.format % value.real, self.format % value.imag)
        finite = not self.T.is_float or math.isfinite(value)
        return bytes((self.format if finite else self.format.replace(b"%0", b"%")) % value)


@op("StringToNumber")
class StringToNumber(_Maps):
    out_type: DType

    def one(self, value: bytes) -> float:
        return parsed_number(value, self.out_type)


@op("StringLength")
class StringLength(_Maps):
    unit: str

    def one(self, value: bytes) -> int:
        return len(value) if self.unit == "BYTE" else sum(not 0x80 <= byte < 0xC0 for byte in value)


class ChangeCase(_Maps):
    """Lower or upper case, of ASCII letters or of UTF-8 text."""

    upper: ClassVar[bool]
    encoding: str

    def setup(self) -> None:
        if self.encoding not in ("", "utf-8"):
            raise ValueError(f"its encoding is {self.encoding!r}, but must be 'utf-8', or empty for ASCII")

    def one(self, value: bytes) -> bytes:
        if not self.encoding:
            return value.upper() if self.upper else value.lower()
        text = value.partition(b"\0")[0].decode(errors="replace")  # TensorFlow reads it as a C string
        return (text.upper() if self.upper else text.lower()).encode()


register_variant(ChangeCase, "StringLower", upper=False)
register_variant(ChangeCase, "StringUpper", upper=True)


@op("StringStrip")
class StringStrip(_Maps):
    def one(self, value: bytes) -> bytes:
        return value.strip()


@op("EncodeBase64")
class EncodeBase64(_Maps):
    pad: bool

    def one(self, value: bytes) -> bytes:
        text = base64.urlsafe_b64encode(value)
        return text if self.pad else text.rstrip(b"=")


@op("DecodeBase64")
class DecodeBase64(_Maps):
    def one(self, value: bytes) -> bytes:
        if b"+" in value or b"/" in value:
            raise ValueError("it reads web-safe base64, which has - and _ in place of + and /")
        return base64.b64decode(value + b"=" * (-len(value) % 4), b"-_", validate=True)


@op("Substr")
class Substr(Op):
    category = Category.TEXT
    allocates = True
    unit: str

    def infer(self, x: Fact, start: Fact, count: Fact) -> Inferred:
        return broadcast_dims(x.dims, same_dims(start.dims, count.dims))

    def _cut(self, value: bytes, start: int, count: int) -> bytes:
        units = value if self.unit == "BYTE" else _CHARACTER.findall(value)
        if abs(start) > len(units):
            raise IndexError(f"position {start} is outside the string {value[:80]!r}")
        takes_the_rest = count < 0 and self.unit == "BYTE"
        part = units[start:] if takes_the_rest else units[start:][: max(count, 0)]
        return part if isinstance(part, bytes) else b"".join(part)

    def run(self, x: Array, start: Array, count: Array) -> Value:
        checked(self, x, start, count)
        return mapped(self._cut, x, start, count)


class _Splits(Op):
    """An op that splits each string of a vector, and gives the parts as a sparse matrix."""

    category = Category.TEXT
    allocates = True
    data_dependent = True

    def infer(self, x: Fact, separator: Fact) -> Inferred:
        x.with_rank(1)
        separator.with_rank(0)
        count = fresh()
        return (count, 2), (count,), (2,)

    def symbolic(self, x: Fact, separator: Fact) -> Value:
        return None, None, np.array([length(x), UNKNOWN], object)

    def split(self, value: bytes, separator: bytes) -> list[bytes]:
        raise NotImplementedError

    def run(self, x: Array, separator: Array) -> Value:
        checked(self, x, separator)
        return sparse_rows([self.split(value, separator.item()) for value in x])


@op("StringSplit")
class SplitAtBytes(_Splits):
    """Each byte of the separator splits. An empty one gives single bytes."""

    skip_empty: bool

    def split(self, value: bytes, separator: bytes) -> list[bytes]:
        if not separator or not value:
            return [value[at : at + 1] for at in range(len(value))]
        parts = re.split(b"[%s]" % re.escape(separator), value)
        return [part for part in parts if part or not self.skip_empty]


@op("StringSplitV2")
class SplitAtString(_Splits):
    """The whole separator splits. An empty one stands for any run of white space."""

    maxsplit: int

    def split(self, value: bytes, separator: bytes) -> list[bytes]:
        if self.maxsplit == 0:
            return [value]
        parts = value.split(separator or None, self.maxsplit)
        if not separator and len(parts) == self.maxsplit:  # the rest counts even if it is empty
            parts.append(b"")
        return parts


@op("StringNGrams")
class StringNGrams(Op):
    category = Category.TEXT
    allocates = True
    data_dependent = True
    separator: str
    ngram_widths: tuple[int, ...]
    left_pad: str
    right_pad: str
    pad_width: int
    preserve_short_sequences: bool

    def setup(self) -> None:
        if not all(0 < width <= 1024 for width in self.ngram_widths):
            raise ValueError("its widths must be from 1 to 1024")

    def infer(self, data: Fact, splits: Fact) -> Inferred:
        data.with_rank(1)
        return (UNKNOWN,), splits.with_rank(1)

    def _grams(self, words: list[bytes], width: int) -> list[bytes]:
        pad = width - 1 if self.pad_width < 0 else min(self.pad_width, width - 1)
        words = [encoded(self.left_pad)] * pad + words + [encoded(self.right_pad)] * pad
        return [encoded(self.separator).join(words[at : at + width]) for at in range(len(words) - width + 1)]

    def run(self, data: Array, splits: Array) -> Value:
        checked(self, data, splits)
        if data.size or not splits.size:
            check_splits(splits, len(data))
        rows = []
        for part in np.split(data, splits)[1:-1]:
            words = part.tolist()
            grams = [gram for width in self.ngram_widths for gram in self._grams(words, width)] if data.size else []
            if not grams and words and self.preserve_short_sequences:
                grams = self._grams(words, len(words) + 2 * min(max(self.pad_width, 0), 1024))
            rows.append(grams)
        return sparse_rows(rows)[1], row_splits(rows, splits.dtype)


@op("DecodeRaw", "DecodePaddedRaw")
class DecodeRaw(Op):
    """Reads each string as numbers. The padded op first cuts or pads it to a fixed length."""

    category = Category.TEXT
    allocates = True
    data_dependent = True
    out_type: DType
    little_endian: bool

    def infer(self, x: Fact, *size: Fact) -> Inferred:
        count = non_negative(size[0].scalar) // self.out_type.numpy.itemsize if size else UNKNOWN
        return None if x.dims is None else (*x.dims, count)

    def run(self, x: Array, *size: Array) -> Value:
        rows, fixed_length = list(x.flat), 0
        if size:
            fixed_length = int(size[0])
            if fixed_length <= 0:
                raise ValueError(f"its fixed_length must be positive, but is {fixed_length}")
            rows = [value[:fixed_length].ljust(fixed_length, b"\0") for value in rows]
        lengths = set(map(len, rows)) or {fixed_length}
        count, spare = divmod(max(lengths), self.out_type.numpy.itemsize)
        if len(lengths) > 1 or spare:
            raise ValueError(f"its strings must have one length, that of a whole number of {self.out_type} values")
        values = np.frombuffer(b"".join(rows), self.out_type.numpy).reshape(*x.shape, count)
        return values.copy() if self.little_endian else values.byteswap()


@op("ShardedFilename", "ShardedFilespec")
class ShardedFilename(Op):
    category = Category.TEXT
    allocates = True

    def infer(self, *inputs: Fact) -> Inferred:
        return ()

    def run(self, base: Array, *numbers: Array) -> Value:
        shard = b"%05d" % numbers[0].item() if len(numbers) == 2 else b"?????"
        return np.array(b"%s-%s-of-%05d" % (base.item(), shard, numbers[-1].item()), object)
