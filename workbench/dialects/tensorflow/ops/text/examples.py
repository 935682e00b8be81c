"""Parsing of serialized `tf.train.Example` records, the usual input of an exported estimator."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from workbench.dialects.tensorflow.ops.text.strings import encoded, row_splits, sparse_rows
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, DType, Shape
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Dims, Fact, declared
from workbench.ops.rules import fresh

_LISTS = {1: "string", 2: "float32", 3: "int64"}
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_MALFORMED = "a record is not a serialized Example"

Record = dict[bytes, list[bytes]]
"""The serialized `Feature`s for each name. Records that were joined may give a name several, and the last counts."""


def _varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise ValueError(_MALFORMED)


def _fields(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each field's number and bytes. A number stays encoded, so packed and plain lists read alike."""
    end = 0
    while end < len(data):
        tag, start = _varint(data, end)
        if tag & 7 == _DELIMITED:
            size, start = _varint(data, start)
        else:
            size = _varint(data, start)[1] - start if tag & 7 == _VARINT else _FIXED_SIZES.get(tag & 7, len(data))
        end = start + size
        if end > len(data):
            raise ValueError(_MALFORMED)
        yield tag >> 3, data[start:end]


def _record(example: bytes) -> Record:
    features = b"".join(body for number, body in _fields(example) if number == 1)
    entries = (dict(_fields(entry)) for number, entry in _fields(features) if number == 1)
    record: Record = {}
    for entry in entries:
        record.setdefault(entry.get(1, b""), []).append(entry.get(2, b""))
    return record


def _values(record: Record, key: bytes, dtype: DType, *, skip_blank: bool = True) -> list[Any] | None:
    """A feature's values, or None. With `skip_blank`, a feature of no kind does not hide an earlier one."""
    features = [feature for feature in record.get(key, ()) if feature or not skip_blank]
    kind, body = next(_fields(features[-1] if features else b""), (0, b""))
    if not kind:
        return None
    if _LISTS.get(kind) != dtype:
        raise ValueError(f"the feature {key!r} holds {_LISTS.get(kind)}, not {dtype}")
    parts = [part for _, part in _fields(body)]
    if dtype == "string":
        return parts
    data, numbers, start = b"".join(parts), [], 0
    if dtype == "float32":
        return list(np.frombuffer(data, "<f4"))
    while start < len(data):
        number, start = _varint(data, start)
        numbers.append((number + 2**63) % 2**64 - 2**63)
    return numbers


def _dense(records: Sequence[Record], key: bytes, dims: Dims, default: Array) -> Array:
    rows = [_values(record, key, DType.of(default.dtype)) for record in records]
    shape = [size for size in dims if isinstance(size, int)]
    count = math.prod(shape)
    if len(shape) == len(dims):
        if default.size and default.shape != dims:
            raise ValueError(f"the default of the feature {key!r} must have the shape {shape}")
        if None in rows and count and not default.size:
            raise ValueError(f"the feature {key!r} is required, but a record lacks it")
        filled = [np.ravel(default).tolist() if row is None else row for row in rows]
    else:  # the first axis is as long as the longest record needs
        longest = max((len(row or ()) for row in rows), default=0)
        if not count or any(len(row or ()) % count for row in rows):
            raise ValueError(f"the number of values of the feature {key!r} is no multiple of {count}")
        filled = [(row or []) + [default.item()] * (longest - len(row or ())) for row in rows]
        shape, count = [longest // count, *shape], longest
    if any(len(row) != count for row in filled):
        raise ValueError(f"the feature {key!r} must have {count} values")
    return np.array(filled, default.dtype).reshape(len(rows), *shape)


@op("ParseExample", "ParseExampleV2", "ParseSingleExample")
class ParseExample(Op):
    category = Category.TEXT
    allocates = True
    data_dependent = True
    sparse_types: tuple[DType, ...]
    dense_shapes: tuple[Shape, ...]

    def setup(self) -> None:
        self.ragged_types = self.attrs.get("ragged_value_types", ())

    def infer(self, serialized: Fact, *rest: Fact) -> Inferred:
        batch = serialized.dims
        if self.node.op != "ParseExampleV2":
            batch = serialized.with_rank(int(self.node.op == "ParseExample"))
        if batch and len(batch) > 1:
            raise ShapeError(f"its records must be a scalar or a vector, not {serialized}")
        rank, counts = UNKNOWN if batch is None else len(batch) + 1, [fresh() for _ in self.sparse_types]
        dense = [None if batch is None or (dims := declared(s)) is None else batch + dims for s in self.dense_shapes]
        ragged = len(self.ragged_types)
        splits = [(batch[0] + 1 if batch else UNKNOWN,)] * ragged  # a single record has none
        sparse = [(count, rank) for count in counts] + [(count,) for count in counts] + [(rank,)] * len(counts)
        return [*sparse, *dense, *[(UNKNOWN,)] * ragged, *splits]

    def _keys(self, inputs: Sequence[Array]) -> Iterator[bytes]:
        """The names of the sparse, the dense and the ragged features."""
        if self.node.op == "ParseSingleExample":
            return map(encoded, self.attrs["sparse_keys"] + self.attrs["dense_keys"])
        return (key for keys in inputs[1:] for key in keys.flat)

    def run(self, serialized: Array, *rest: Array) -> Value:
        self.infer(Fact.of(serialized))
        records, cut = [_record(example) for example in serialized.flat], len(rest) - len(self.dense_shapes)
        keys, skipped = self._keys(rest[:cut]), 1 - serialized.ndim

        def rows(dtype: DType) -> list[list[Any]]:
            key = next(keys)
            return [_values(record, key, dtype, skip_blank=not serialized.ndim) or [] for record in records]

        sparse = [sparse_rows(rows(dtype), dtype.numpy) for dtype in self.sparse_types]
        shapes = zip(self.dense_shapes, rest[cut:], strict=True)
        dense = [_dense(records, next(keys), declared(shape) or (), default) for shape, default in shapes]
        ragged = [(rows(dtype), dtype) for dtype in self.ragged_types]
        split_types = self.attrs.get("ragged_split_types", ())
        return [
            *[indices[:, skipped:] for indices, _, _ in sparse],
            *[values for _, values, _ in sparse],
            *[shape[skipped:] for _, _, shape in sparse],
            *[values.reshape(values.shape[skipped:]) for values in dense],
            *[sparse_rows(lists, dtype.numpy)[1] for lists, dtype in ragged],
            *[
                row_splits(lists, dtype.numpy)[2 * skipped :]
                for (lists, _), dtype in zip(ragged, split_types, strict=True)
            ],
        ]
