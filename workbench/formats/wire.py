"""Protobuf's wire format, as far as is needed to step over weights without copying them."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np

from workbench.errors import FileError
from workbench.formats import limits
from workbench.graph import Array

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5

Chunks: TypeAlias = list[bytes | memoryview]
"""An encoding in pieces, so that a weight can go to a file straight from its array."""


class DamagedError(Exception):
    """Bytes do not follow their format. Whoever knows the file's name turns this into a `FileError`."""


class Span(NamedTuple):
    """A stretch of an open file, which is read only when asked."""

    file: BinaryIO
    start: int
    size: int

    @staticmethod
    def of(source: BinaryIO | bytes) -> Span:
        """The whole of a file, or of some bytes."""
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        return Span(file, 0, file.seek(0, io.SEEK_END))

    def part(self, offset: int, size: int) -> Span:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise DamagedError(f"it ends after {self.size:,} bytes, where {offset + size:,} are needed")
        return Span(self.file, self.start + offset, size)

    def peek(self, offset: int, most: int) -> bytes:
        """Up to `most` bytes from `offset` on."""
        self.file.seek(self.start + offset)
        return self.file.read(min(most, self.size - offset))

    def read(self) -> bytes:
        return self.peek(0, self.size)

    def read_array(self) -> Array:
        """The bytes in an aligned allocation of their own."""
        array = np.empty(self.size, np.uint8)
        self.file.seek(self.start)
        if self.file.readinto(array.data) != self.size:  # type: ignore[attr-defined]
            raise DamagedError("it became shorter while it was read")
        return array

    def field(self, offset: int) -> Field:
        """The field that starts at `offset`."""
        head = self.peek(offset, 20)
        tag, used = read_varint(head, 0)
        kind = tag & 7
        if tag < 8 or tag >> 32 or kind not in (VARINT, FIXED64, DELIMITED, FIXED32):
            raise DamagedError(f"no field starts at byte {self.start + offset:,}")
        if kind == DELIMITED:
            size, used = read_varint(head, used)
        else:
            size = read_varint(head, used)[1] - used if kind == VARINT else 8 if kind == FIXED64 else 4
        whole = self.part(offset, used + size)
        return Field(tag >> 3 if kind == DELIMITED else -(tag >> 3), whole, whole.part(used, size))

    def fields(self) -> Iterator[Field]:
        offset = count = 0
        while offset < self.size:
            count += 1
            check_field_count(count)
            field = self.field(offset)
            offset += field.whole.size
            yield field

    def split(self, number: int) -> tuple[list[Span], bytes]:
        """The content of each field with this number, unread, and all the other fields."""
        fields = list(self.fields())
        others = b"".join(field.whole.read() for field in fields if field.number != number)
        return [field.content for field in fields if field.number == number], others


class Field(NamedTuple):
    """One field of a message. `number` is negated for a plain number, which then passes for no message or string."""

    number: int
    whole: Span
    content: Span


def check_field_count(count: int) -> None:
    if count > limits.FIELDS:
        raise FileError(f"a message in it has more than the limit of {limits.FIELDS:,} fields")


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number at a position, and the position after it."""
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, at + count + 1
    raise DamagedError("it ends in the middle of a number")


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def delimited(number: int, content: bytes) -> bytes:
    """A field that holds a string or a message."""
    return varint(number << 3 | DELIMITED) + varint(len(content)) + content


def nested(number: int, content: Chunks) -> Chunks:
    """As `delimited`, for content in pieces."""
    return [varint(number << 3 | DELIMITED) + varint(sum(map(len, content))), *content]
