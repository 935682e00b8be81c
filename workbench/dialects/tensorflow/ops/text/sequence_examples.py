"""Parsing of serialized `tf.train.SequenceExample` records, the input of a model with sequence feature columns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.example_records import feature_steps, read_feature_lists
from workbench.dialects.tensorflow.ops.helpers.rows import places_in_rows, row_owners, row_splits, sparse_rows
from workbench.dialects.tensorflow.ops.helpers.sparse import by_component, sparse_dims
from workbench.dialects.tensorflow.registry import op, standalone
from workbench.families.checks import checked
from workbench.graph import UNKNOWN, Array, DType, Shape
from workbench.kernels.arrays import zeros
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact, declared

_Steps = Sequence[Sequence[Sequence[Any]]]
"""For each record, the values of one feature at each step."""


def _sparse(steps: _Steps, dtype: DType) -> tuple[Array, Array, Array]:
    splits = row_splits(steps)
    records = row_owners(splits)
    indices, values, (_, widest) = sparse_rows([step for record in steps for step in record], dtype.numpy)
    owners, places = indices.T
    shape = np.array([len(steps), np.diff(splits).max(initial=0), widest])
    return np.column_stack([records[owners], places_in_rows(records)[owners], places]), values, shape


def _dense(steps: _Steps, key: bytes, dtype: DType, shape: Shape) -> tuple[Array, Array]:
    """The steps padded to the longest record's, and how many each record has."""
    sizes = [size or 0 for size in shape.dims or ()]
    flat = [step for record in steps for step in record]
    if any(len(step) != math.prod(sizes) for step in flat):
        raise ValueError(f"each step of the feature list {key!r} must have {math.prod(sizes)} values")
    lengths = np.diff(row_splits(steps))
    present = np.arange(lengths.max(initial=0)) < lengths[:, None]
    padded = zeros([*present.shape, *sizes], dtype.numpy)
    padded[present] = np.array(flat, dtype.numpy).reshape(len(flat), *sizes)
    return padded, lengths


def _ragged(steps: _Steps, dtype: DType, split_dtype: DType) -> tuple[Array, Array, Array]:
    flat = [step for record in steps for step in record]
    return sparse_rows(flat, dtype.numpy)[1], row_splits(steps, split_dtype.numpy), row_splits(flat, split_dtype.numpy)


@op("ParseSequenceExampleV2")
class ParseSequenceExample(Op):
    """Gives the context's features as ParseExampleV2 does, and then the sparse, dense and ragged feature lists."""

    category = Category.TEXT
    allocates = True
    data_dependent = True
    feature_list_sparse_types: tuple[DType, ...]
    feature_list_dense_types: tuple[DType, ...]
    feature_list_dense_shapes: tuple[Shape, ...]
    feature_list_ragged_value_types: tuple[DType, ...]
    feature_list_ragged_split_types: tuple[DType, ...]

    def setup(self) -> None:
        self.parse_context = standalone(
            "ParseExampleV2",
            num_sparse=self.attrs["Ncontext_sparse"],
            Tdense=self.attrs["Tcontext_dense"],
            sparse_types=self.attrs["context_sparse_types"],
            dense_shapes=self.attrs["context_dense_shapes"],
            ragged_value_types=self.attrs["context_ragged_value_types"],
            ragged_split_types=self.attrs["context_ragged_split_types"],
        )

    def infer(self, serialized: Fact, *_: Fact) -> Inferred:
        batch = serialized.dims
        rank = UNKNOWN if batch is None else len(batch) + 2
        dense = [declared(shape) for shape in self.feature_list_dense_shapes]
        outer_splits = (batch[0] + 1 if batch else UNKNOWN,)
        return [
            *self.parse_context.infer(serialized),
            *by_component([sparse_dims(rank) for _ in self.feature_list_sparse_types]),
            *by_component([(None if batch is None else (*batch, UNKNOWN, *(dims or ())), batch) for dims in dense]),
            *by_component([((UNKNOWN,), outer_splits, (UNKNOWN,)) for _ in self.feature_list_ragged_value_types]),
        ]

    def run(self, serialized: Array, names: Array, *rest: Array) -> Value:
        checked(self, serialized)
        sparse_keys, dense_keys, ragged_keys, may_be_missing = rest[3:7]
        records = [read_feature_lists(example) for example in serialized.flat]
        for key, is_optional in zip(dense_keys.flat, may_be_missing.flat, strict=True):
            if not is_optional and any(key not in record for record in records):
                raise ValueError(f"the feature list {key!r} is required, but a record lacks it")

        def steps(key: bytes, dtype: DType) -> _Steps:
            return [feature_steps(record, key, dtype) for record in records]

        sparse_lists = zip(sparse_keys.flat, self.feature_list_sparse_types, strict=True)
        dense_lists = zip(dense_keys.flat, self.feature_list_dense_types, self.feature_list_dense_shapes, strict=True)
        ragged_types = self.feature_list_ragged_value_types, self.feature_list_ragged_split_types
        ragged_lists = zip(ragged_keys.flat, *ragged_types, strict=True)
        sparse = [_sparse(steps(key, dtype), dtype) for key, dtype in sparse_lists]
        dense = [_dense(steps(key, dtype), key, dtype, shape) for key, dtype, shape in dense_lists]
        ragged = [_ragged(steps(key, dtype), dtype, split_dtype) for key, dtype, split_dtype in ragged_lists]
        if not serialized.ndim:  # no result has an axis for the batch
            sparse = [(indices[:, 1:], values, shape[1:]) for indices, values, shape in sparse]
            dense = [(padded[0], lengths[0, ...]) for padded, lengths in dense]
        context = self.parse_context.run(serialized, names, *rest[:3], *rest[7:])
        return [*context, *by_component(sparse), *by_component(dense), *by_component(ragged)]
