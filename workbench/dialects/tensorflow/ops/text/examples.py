"""Parsing of serialized `tf.train.Example` records, the usual input of an exported estimator."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.example_records import SerializedFeatures, feature_values, read_features
from workbench.dialects.tensorflow.ops.helpers.rows import row_splits, sparse_rows
from workbench.dialects.tensorflow.ops.helpers.text import encoded
from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.errors import ShapeError
from workbench.families.checks import checked
from workbench.graph import UNKNOWN, Array, DType, Shape
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Dims, Fact, declared
from workbench.ops.rules import fresh


def _dense(records: Sequence[SerializedFeatures], key: bytes, dims: Dims, default: Array) -> Array:
    """One feature of all records as a tensor. `dims` is the shape of one record's values."""
    rows = [feature_values(record, key, DType.of(default.dtype)) for record in records]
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


@op("ParseExampleV2")
class ParseExample(Op):
    """Gives the sparse features' indices, values and shapes, the dense features, and the ragged values and splits."""

    category = Category.TEXT
    allocates = True
    data_dependent = True
    records_rank: ClassVar[int | None] = None
    """1 for a batch of records, 0 for a single one, None for either."""
    sparse_types: tuple[DType, ...]
    dense_shapes: tuple[Shape, ...]

    def setup(self) -> None:
        self.ragged_types = self.attrs.get("ragged_value_types", ())
        self.split_types = self.attrs.get("ragged_split_types", ())

    def infer(self, serialized: Fact, *rest: Fact) -> Inferred:
        batch = serialized.dims if self.records_rank is None else serialized.with_rank(self.records_rank)
        if batch and len(batch) > 1:
            raise ShapeError(f"its records must be a scalar or a vector, not {serialized}")
        rank = UNKNOWN if batch is None else len(batch) + 1
        counts = [fresh() for _ in self.sparse_types]
        dense = [declared(shape) for shape in self.dense_shapes]
        split_count = batch[0] + 1 if batch else UNKNOWN  # a single record has no splits
        return [
            *[(count, rank) for count in counts],
            *[(count,) for count in counts],
            *[(rank,) for _ in counts],
            *[None if batch is None or dims is None else batch + dims for dims in dense],
            *[(UNKNOWN,) for _ in self.ragged_types],
            *[(split_count,) for _ in self.ragged_types],
        ]

    def keys(self, inputs: Sequence[Array]) -> Iterator[bytes]:
        """The names of the sparse, the dense and the ragged features, from the inputs before the defaults."""
        _record_names, *key_tensors = inputs
        return (key for tensor in key_tensors for key in tensor.flat)

    def run(self, serialized: Array, *rest: Array) -> Value:
        checked(self, serialized)
        is_single = serialized.ndim == 0
        records = [read_features(example) for example in serialized.flat]
        first_default = len(rest) - len(self.dense_shapes)
        keys = self.keys(rest[:first_default])

        def rows(key: bytes, dtype: DType) -> list[list[Any]]:
            return [feature_values(record, key, dtype, skip_blank=is_single) or [] for record in records]

        sparse = [sparse_rows(rows(next(keys), dtype), dtype.numpy) for dtype in self.sparse_types]
        dense = [
            _dense(records, next(keys), declared(shape) or (), default)
            for shape, default in zip(self.dense_shapes, rest[first_default:], strict=True)
        ]
        ragged_values, splits = [], []
        for dtype, split_dtype in zip(self.ragged_types, self.split_types, strict=True):
            lists = rows(next(keys), dtype)
            ragged_values.append(sparse_rows(lists, dtype.numpy)[1])
            splits.append(row_splits(lists, split_dtype.numpy))
        if is_single:  # no result has an axis for the batch
            sparse = [(indices[:, 1:], values, shape[1:]) for indices, values, shape in sparse]
            dense = [values[0, ...] for values in dense]
            splits = [part[:0] for part in splits]
        return [
            *[indices for indices, _, _ in sparse],
            *[values for _, values, _ in sparse],
            *[shape for _, _, shape in sparse],
            *dense,
            *ragged_values,
            *splits,
        ]


register_variant(ParseExample, "ParseExample", records_rank=1)


@op("ParseSingleExample")
class ParseSingleExample(ParseExample):
    records_rank = 0
    sparse_keys: tuple[str, ...]
    dense_keys: tuple[str, ...]

    def keys(self, inputs: Sequence[Array]) -> Iterator[bytes]:
        return map(encoded, self.sparse_keys + self.dense_keys)
