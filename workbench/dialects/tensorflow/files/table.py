"""The sorted table, LevelDB's in design, in which a checkpoint keeps its entries."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import google_crc32c

from workbench.dialects.tensorflow.files.kinds import TABLE_MAGIC
from workbench.formats.wire import DamagedError, Span, read_varint, varint
from workbench.graph import Array

_FOOTER = 48
_PLAIN, _SNAPPY = 0, 1
_MOST_KEY_GROWTH = 256
"""Keys share their beginnings, so they can outgrow their block; real ones do so by a factor of ten or less."""


def checksum(*parts: bytes | Array) -> int:
    """CRC-32C, rotated and offset as checkpoints store it."""
    crc = 0
    for part in parts:
        crc = google_crc32c.extend(crc, part)
    return int(((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def read_table(span: Span) -> Iterator[tuple[bytes, bytes]]:
    """Each key with its value."""
    footer = span.peek(max(span.size - _FOOTER, 0), _FOOTER)
    if len(footer) < _FOOTER or not footer.endswith(TABLE_MAGIC):
        raise DamagedError("it lacks the mark with which a checkpoint ends")
    _, _, at = _read_handle(footer, 0)
    offset, size, _ = _read_handle(footer, at)
    end = 0
    for _, handle in _entries(_read_block(span, offset, size)):
        offset, size, _ = _read_handle(handle, 0)
        if offset < end:
            raise DamagedError("its blocks overlap")
        end = offset + size
        yield from _entries(_read_block(span, offset, size))


def _read_handle(data: bytes, at: int) -> tuple[int, int, int]:
    offset, at = read_varint(data, at)
    return offset, *read_varint(data, at)


def _read_block(span: Span, offset: int, size: int) -> bytes:
    block, trailer = span.part(offset, size).read(), span.part(offset + size, 5).read()
    if checksum(block, trailer[:1]) != int.from_bytes(trailer[1:], "little"):
        raise DamagedError("a block fails its checksum")
    if trailer[0] not in (_PLAIN, _SNAPPY):
        raise DamagedError("a block is compressed in an unknown way")
    return unsnap(block) if trailer[0] == _SNAPPY else block


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)  # the rest is an index, which we do not need
    at, key, room = 0, b"", _MOST_KEY_GROWTH * len(block)
    while at < end:
        shared, at = read_varint(block, at)
        fresh, size, at = _read_handle(block, at)
        room -= shared
        if shared > len(key) or at + fresh + size > end or room < 0:
            raise DamagedError("an entry does not fit its block")
        key = key[:shared] + block[at : at + fresh]
        at += fresh + size
        yield key, block[at - size : at]


def write_table(entries: Mapping[bytes, bytes]) -> bytes:
    """A table of one block of entries, an empty block where filters would be, the index and the footer."""
    table = bytearray()

    def add_block(pairs: Mapping[bytes, bytes]) -> bytes:
        block, mark = _block(pairs), bytes([_PLAIN])
        handle = varint(len(table)) + varint(len(block))
        table.extend(block + mark + checksum(block, mark).to_bytes(4, "little"))
        return handle

    data = add_block(entries)
    handles = add_block({}) + add_block({max(entries): data})
    return bytes(table) + handles.ljust(_FOOTER - len(TABLE_MAGIC), b"\0") + TABLE_MAGIC


def _block(entries: Mapping[bytes, bytes]) -> bytes:
    """The entries in order, each with its whole key, and then where each starts."""
    block, starts = bytearray(), []
    for key, value in sorted(entries.items()):
        starts.append(len(block))
        block += varint(0) + varint(len(key)) + varint(len(value)) + key + value
    starts = starts or [0]
    return bytes(block) + b"".join(number.to_bytes(4, "little") for number in (*starts, len(starts)))


def unsnap(data: bytes) -> bytes:
    """Undoes Snappy compression, which only a few early releases applied to their small index."""
    size, at = read_varint(data, 0)
    out = bytearray()
    while at < len(data) and len(out) < size:
        kind, length = data[at] & 3, (data[at] >> 2) + 1
        width = (max(length - 60, 0), 1, 2, 4)[kind]
        number = int.from_bytes(data[at + 1 : at + 1 + width], "little")
        if kind == 1:
            length, number = (data[at] >> 2 & 7) + 4, number | data[at] >> 5 << 8
        at += 1 + width
        if kind == 0:
            length = number + 1 if width else length
            out += data[at : at + length]
            at += length
        elif 0 < number <= len(out):
            start = len(out) - number
            out += (out[start : start + length] * (length // number + 1))[:length]
        else:
            break
    if len(out) != size:
        raise DamagedError("a compressed block is garbled")
    return bytes(out)
