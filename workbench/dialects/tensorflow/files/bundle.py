"""Writes a checkpoint: an index, and one shard of data."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from workbench.dialects.tensorflow.files.dtypes import code_of
from workbench.dialects.tensorflow.files.schema import message
from workbench.dialects.tensorflow.files.table import checksum, write_table
from workbench.dialects.tensorflow.files.versions import CHECKPOINT_VERSION
from workbench.formats.wire import Chunks, varint
from workbench.graph import Array, DType


def write_bundle(prefix: str, tensors: Mapping[str, Array]) -> dict[str, Chunks]:
    """The files of a checkpoint, by path. The data refers to the arrays and does not copy them."""
    header = message("BundleHeader")(num_shards=1, version={"producer": CHECKPOINT_VERSION})
    entries = {b"": header.SerializeToString()}
    data: Chunks = []
    offset = 0
    for key, array in tensors.items():
        content, crc = _strings(array) if array.dtype.hasobject else _numbers(array)
        shape = {"dim": [{"size": size} for size in array.shape]}
        entry = message("BundleEntry")(
            dtype=code_of(DType.of(array.dtype)), shape=shape, offset=offset, size=len(content), crc32c=crc
        )
        entries[key.encode()] = entry.SerializeToString()
        data.append(content)
        offset += len(content)
    return {f"{prefix}.index": [write_table(entries)], f"{prefix}.data-00000-of-00001": data}


def _numbers(array: Array) -> tuple[bytes | memoryview, int]:
    content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return content.data, checksum(content)


def _strings(array: Array) -> tuple[bytes | memoryview, int]:
    """The lengths, a checksum of those, and the strings. Checksums see each length as four bytes."""
    strings = array.reshape(-1).tolist()
    lengths = b"".join(len(string).to_bytes(4, "little") for string in strings)
    rest = checksum(lengths).to_bytes(4, "little") + b"".join(strings)
    return b"".join(varint(len(string)) for string in strings) + rest, checksum(lengths, rest)
