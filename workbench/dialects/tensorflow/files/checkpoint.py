"""Reads tensors from a checkpoint: a bundle of an index and data shards, or the older format of whole tables."""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError

from workbench.dialects.tensorflow.files import tensors
from workbench.dialects.tensorflow.files.schema import message
from workbench.dialects.tensorflow.files.table import checksum, read_table
from workbench.dialects.tensorflow.files.versions import CHECKPOINT_VERSION, version_fault
from workbench.errors import FileError, did_you_mean
from workbench.formats.locations import Location
from workbench.formats.wire import DamagedError, Span
from workbench.graph import Array

Extents: TypeAlias = tuple[tuple[int, int], ...]
"""A part of a tensor: the start and length on each axis, where a length of -1 is the whole axis."""

_LFS_POINTER = b"version https://git-lfs"


class Checkpoint(ABC):
    """Tensors by key, each read when first asked for. `entries` has a message with a `shape` for each."""

    entries: Mapping[str, Any]

    def __init__(self, prefix: Location, folder: Location) -> None:
        self.prefix, self._folder = prefix, folder
        self._read: dict[str, Array] = {}

    def read(self, key: str, extents: Extents = ()) -> Array:
        """A tensor or a part of it, read-only."""
        if key not in self.entries:
            raise FileError(
                f"the checkpoint {self.prefix} has no tensor {key!r}{did_you_mean(key, self.entries)}. "
                "It may belong to another model"
            )
        with _blaming(self.prefix):
            if key not in self._read:
                self._read[key] = self._read_whole(key)
            whole = self._read[key]
            if not extents:
                return whole
            part = whole[_region(extents, list(whole.shape))]
            return tensors.shaped(np.ascontiguousarray(part), list(part.shape))

    @abstractmethod
    def _read_whole(self, key: str) -> Array: ...

    def _check_version(self, versions: Any) -> None:
        if fault := version_fault(versions, CHECKPOINT_VERSION):
            raise FileError(f"the checkpoint {self.prefix} {fault}. Save it again with an older TensorFlow")

    @contextmanager
    def _open(self, name: str) -> Iterator[Span]:
        location = (self.prefix.parent / name).confined_to(self._folder)
        if not location.is_file():
            raise FileError(f"the checkpoint's file {location} is missing. Copy the model again, with all of its files")
        with location.open() as span, _blaming(location):
            if span.peek(0, len(_LFS_POINTER)) == _LFS_POINTER:
                raise FileError(f"{location} is a Git LFS pointer, not the weights. Fetch them with `git lfs pull`")
            yield span


class _Bundle(Checkpoint):
    def __init__(self, prefix: Location, folder: Location) -> None:
        super().__init__(prefix, folder)
        with self._open(f"{prefix.name}.index") as span:
            table = dict(read_table(span))
            header = message("BundleHeader").FromString(table.pop(b"", b""))
            self._all = {key: message("BundleEntry").FromString(value) for key, value in table.items()}
        if header.endianness:
            raise FileError(
                f"the checkpoint {prefix} is from a big-endian machine. "
                "Restore it with TensorFlow on a little-endian one, and save it again"
            )
        self._check_version(header.version)
        self._shards = header.num_shards
        self.entries = {key.decode(errors="surrogateescape"): e for key, e in self._all.items() if key[0] != 0}

    def _read_whole(self, key: str) -> Array:
        entry = self.entries[key]
        if not entry.slices:
            return self._read_entry(key, entry)
        parts = {}
        for extents in dict.fromkeys(map(_extents, entry.slices)):
            part = self._all.get(_part_key(key, extents))
            if part is None:
                raise DamagedError(f"a part of {key!r} is missing")
            parts[extents] = self._read_entry(key, part)
        return _assemble(key, tensors.known_shape(entry.shape), parts)

    def _read_entry(self, key: str, entry: Any) -> Array:
        dtype, shape = tensors.numpy_type(entry.dtype), tensors.known_shape(entry.shape)
        with self._open(f"{self.prefix.name}.data-{entry.shard_id:05}-of-{self._shards:05}") as shard:
            span = shard.part(entry.offset, entry.size)
            if dtype.hasobject:  # lengths, a checksum of those, and the strings
                data = span.read()
                lengths, at = tensors.read_lengths(data, math.prod(shape))
                packed_lengths = b"".join(n.to_bytes(8 if n >> 32 else 4, "little") for n in lengths)
                _verify(key, entry, checksum(packed_lengths, data[at:]))
                return tensors.shaped(tensors.cut_strings(data, at + 4, lengths), shape)
            content = span.read_array()
            _verify(key, entry, checksum(content))
            return tensors.shaped(tensors.from_bytes(content, dtype), shape)


def _verify(key: str, entry: Any, found: int) -> None:
    if found != entry.crc32c:
        raise DamagedError(f"the tensor {key!r} fails its checksum")


class _Tables(Checkpoint):
    def __init__(self, prefix: Location, folder: Location, files: list[str]) -> None:
        super().__init__(prefix, folder)
        entries: dict[str, Any] = {}
        self._parts: dict[str, dict[Extents, Array]] = {}
        for name in files:
            with self._open(name) as span:
                for _, value in read_table(span):
                    record = message("SavedSlices").FromString(value)
                    self._check_version(record.meta.versions)
                    entries |= {tensor.name: tensor for tensor in record.meta.tensor}
                    if record.HasField("data") and (key := record.data.name) in entries:
                        values = tensors.listed_values(record.data.data, entries[key].type)
                        self._parts.setdefault(key, {})[_extents(record.data.slice)] = values
        self.entries = entries

    def _read_whole(self, key: str) -> Array:
        return _assemble(key, tensors.known_shape(self.entries[key].shape), self._parts.get(key, {}))


def open_checkpoint(prefix: Location, folder: Location) -> Checkpoint | None:
    """The checkpoint whose files start with `prefix` and lie in `folder`; None if there is no such file."""
    endings = {
        location.name.removeprefix(prefix.name): location.name
        for location in prefix.parent.children()
        if location.name.startswith(prefix.name) and not location.is_folder()
    }
    if any(re.fullmatch(r"\.index|\.data-\d{5}-of-\d{5}", ending) for ending in endings):
        return _Bundle(prefix, folder)
    files = [name for ending, name in endings.items() if re.fullmatch(r"(-\d{5}-of-\d{5})?", ending)]
    return _Tables(prefix, folder, files) if files else None


@contextmanager
def _blaming(location: Location) -> Iterator[None]:
    try:
        yield
    except (DamagedError, DecodeError) as error:
        raise FileError(f"{location} is cut off or damaged ({error}). Copy or download it again") from None


def _extents(part: Any) -> Extents:
    return tuple((extent.start, extent.length if extent.HasField("length") else -1) for extent in part.extent)


def _region(extents: Extents, shape: list[int]) -> tuple[Any, ...]:
    if extents and len(extents) != len(shape):
        raise DamagedError(f"a part of rank {len(extents)} is not within the shape {shape}")
    region = []
    for (start, length), size in zip(extents, shape, strict=False):
        stop = size if length == -1 else start + length
        if not 0 <= start <= stop <= size:
            raise DamagedError(f"a part from {start} to {stop} is not within the shape {shape}")
        region.append(slice(start, stop))
    return (*region, ...)


def _assemble(key: str, shape: list[int], parts: Mapping[Extents, Array]) -> Array:
    if not parts or sum(part.size for part in parts.values()) < math.prod(shape):
        raise DamagedError(f"a part of {key!r} is missing")
    first = next(iter(parts.values()))
    if len(parts) == 1:
        return tensors.shaped(first, shape)
    whole = tensors.shaped(np.empty(math.prod(shape), first.dtype), shape)
    whole.setflags(write=True)
    filled = np.zeros(shape, bool)
    for extents, part in parts.items():
        region = _region(extents, shape)
        if part.dtype != whole.dtype:
            raise DamagedError(f"the parts of {key!r} differ in type")
        whole[region] = tensors.shaped(part, list(whole[region].shape))
        filled[region] = True
    if not filled.all():
        raise DamagedError(f"a part of {key!r} is missing")
    return tensors.shaped(whole, shape)


def _part_key(key: str, extents: Extents) -> bytes:
    """The key of a part: a zero, the name, the rank and the extents, each in an encoding that keeps their order."""
    escapes = {b"\0": b"\0\xff", b"\xff": b"\xff\0"}
    name = re.sub(rb"[\0\xff]", lambda match: escapes[match[0]], key.encode(errors="surrogateescape"))
    rank = len(extents).to_bytes((len(extents).bit_length() + 7) // 8)
    numbers = b"".join(_ordered(number) for extent in extents for number in extent)
    return b"\0" + name + b"\0\1" + bytes([len(rank)]) + rank + numbers


def _ordered(number: int) -> bytes:
    """A signed number in n bytes, of which the first n bits are flipped."""
    size = max(number, ~number).bit_length() // 7 + 1
    return (number % (1 << 8 * size) ^ ((1 << size) - 1) << 7 * size).to_bytes(size)
