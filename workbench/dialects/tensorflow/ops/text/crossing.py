"""Crosses of features: for each row of a batch, every way to pick one value from each column, joined or hashed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import scalar
from workbench.dialects.tensorflow.ops.helpers.rows import check_splits, places_in_rows, row_owners, splits_of
from workbench.dialects.tensorflow.ops.helpers.sparse import entry_counts, sparse_dims
from workbench.dialects.tensorflow.ops.helpers.text import mapped
from workbench.dialects.tensorflow.registry import op
from workbench.families.checks import checked, length
from workbench.graph import UNKNOWN, Array, DType, Size
from workbench.kernels.layout.indexing import check_indices
from workbench.kernels.text.hashing import farm_fingerprint, sip_hash
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import same

_SEPARATOR = b"_X_"
_MULTIPLIER = np.uint64(0xC6A4A7935BD1E995)


class _Column(NamedTuple):
    """A feature's values for the whole batch, and where each row starts."""

    values: Array
    splits: Array


def _dense_column(matrix: Array) -> _Column:
    rows, width = matrix.shape
    return _Column(matrix.ravel(), np.arange(rows + 1) * width)


def _sparse_column(indices: Array, values: Array, shape: Array) -> _Column:
    owners = indices[:, 0]
    check_indices(owners, shape[0], "row")
    if (np.diff(owners) < 0).any():
        raise ValueError("the rows of a sparse input are out of order")
    return _Column(values, splits_of(np.bincount(owners, minlength=shape[0])))


def _ragged_column(values: Array, splits: Array) -> _Column:
    check_splits(splits, len(values))
    return _Column(values, splits.astype(np.int64))


def _crossed(columns: Sequence[_Column], convert: Callable[[Array], Array]) -> tuple[list[Array], Array]:
    """Each column's converted value in each cross, and the crosses' row splits. The last column varies fastest."""
    batch_sizes = {len(column.splits) - 1 for column in columns}
    if len(batch_sizes) != 1:
        raise ValueError(f"its inputs must have one batch size, but have {sorted(batch_sizes)}")
    splits = splits_of(np.prod([np.diff(column.splits) for column in columns], 0))
    owners = row_owners(splits)
    remaining, picks = places_in_rows(owners), []
    for column in reversed(columns):
        remaining, place = np.divmod(remaining, np.diff(column.splits)[owners])
        picks.append(convert(column.values)[column.splits[owners] + place])
    return picks[::-1], splits


def _joined(columns: Sequence[_Column], separator: bytes) -> _Column:
    def as_text(values: Array) -> Array:
        return values if values.dtype == object else mapped(lambda number: b"%d" % number, values)

    picks, splits = _crossed(columns, as_text)
    return _Column(np.array([separator.join(cross) for cross in zip(*picks, strict=True)], object), splits)


def _as_words(values: Array, hash_of: Callable[[bytes], int] = farm_fingerprint) -> Array:
    """Strings are hashed, and an integer stands for itself."""
    return mapped(hash_of, values, dtype=np.uint64) if values.dtype == object else values.astype(np.uint64)


def _chained(state: Array, word: Array) -> Array:
    """TensorFlow's fingerprint of two fingerprints."""

    def mixed(x: Array) -> Array:
        return np.asarray(x ^ x >> 47)

    state = (state ^ _MULTIPLIER ^ mixed(word * _MULTIPLIER) * _MULTIPLIER) * _MULTIPLIER
    return mixed(mixed(state) * _MULTIPLIER)


def _bucketed(words: Sequence[Array], buckets: int) -> Array:
    """The words of each cross, chained into one and put into a bucket. 0 buckets stands for as many as there can be."""
    limit = buckets if buckets > 0 else np.iinfo(np.int64).max
    return np.asarray(reduce(_chained, words) % np.uint64(limit)).astype(np.int64)


class _Crosses(Op):
    category = Category.TEXT
    allocates = True
    data_dependent = True


class _HashesOrJoins(_Crosses):
    """An op whose attributes say what becomes of a cross."""

    hashed_output: bool
    num_buckets: int
    hash_key: int

    def combined(self, columns: Sequence[_Column], *settings: Array) -> _Column:
        if not self.hashed_output:
            return _joined(columns, _SEPARATOR)
        words, splits = _crossed(columns, _as_words)
        key = np.array([self.hash_key % 2**64], np.uint64)
        return _Column(_bucketed([key, *words], self.num_buckets), splits)


class _SparseCrosses(_Crosses):
    """Its inputs are the sparse columns' indices, values and shapes, the dense columns, and then any settings."""

    N: int
    dense_types: tuple[DType, ...]

    def setup(self) -> None:
        self.sparse_inputs = [slice(index, 3 * self.N, self.N) for index in range(self.N)]
        self.dense_inputs = slice(3 * self.N, 3 * self.N + len(self.dense_types))

    def infer(self, *inputs: Fact) -> Inferred:
        for parts in self.sparse_inputs:
            same(entry_counts(*inputs[parts])[1], 2, "sparse input's rank and 2")
        for dense in inputs[self.dense_inputs]:
            dense.with_rank(2)
        return sparse_dims(2)

    def combined(self, columns: Sequence[_Column], *settings: Array) -> _Column:
        raise NotImplementedError

    def run(self, *inputs: Array) -> Value:
        checked(self, *inputs)
        columns = [_sparse_column(*inputs[parts]) for parts in self.sparse_inputs]
        columns += map(_dense_column, inputs[self.dense_inputs])
        values, splits = self.combined(columns, *inputs[self.dense_inputs.stop :])
        owners = row_owners(splits)
        shape = np.array([len(splits) - 1, np.diff(splits).max(initial=0)], np.int64)
        return np.column_stack([owners, places_in_rows(owners)]), values, shape


@op("SparseCross")
class SparseCross(_HashesOrJoins, _SparseCrosses):
    pass


@op("SparseCrossV2")
class JoinedSparseCross(_SparseCrosses):
    def combined(self, columns: Sequence[_Column], *settings: Array) -> _Column:
        return _joined(columns, scalar(settings[0], "the separator"))


@op("SparseCrossHashed")
class SaltedSparseCross(_SparseCrosses):
    def combined(self, columns: Sequence[_Column], *settings: Array) -> _Column:
        buckets, strong, salt = settings
        if salt.shape != (2,):
            raise ValueError(f"its salt must have the shape [2], but has {list(salt.shape)}")
        is_strong = scalar(strong, "strong_hash")
        hash_of = partial(sip_hash, key=tuple(salt.tolist())) if is_strong else farm_fingerprint
        if is_strong and any(column.values.dtype != object for column in columns[self.N :]):
            raise ValueError("it has no strong hash for dense integers")
        columns = [*map(_low_bytes, columns[: self.N]), *columns[self.N :]]
        words, splits = _crossed(columns, partial(_as_words, hash_of=hash_of))
        return _Column(_bucketed(words, scalar(buckets, "the number of buckets")), splits)


def _low_bytes(column: _Column) -> _Column:
    """A column with each integer as its lowest four bytes, which are all that TensorFlow hashes of a sparse one."""
    if column.values.dtype == object:
        return column
    return column._replace(values=mapped(lambda number: (number % 2**32).to_bytes(4, "little"), column.values))


@op("RaggedCross")
class RaggedCross(_HashesOrJoins):
    """`input_order` has a letter for each column: R for a ragged one, S for a sparse one and D for a dense one."""

    input_order: str
    Nsparse: int
    ragged_values_types: tuple[DType, ...]
    dense_types: tuple[DType, ...]

    def setup(self) -> None:
        ragged, sparse = len(self.ragged_values_types), self.Nsparse
        letters = "D" * len(self.dense_types) + "R" * ragged + "S" * sparse
        if sorted(self.input_order) != list(letters):
            raise ValueError(f"its input_order must have the letters {letters!r}, but is {self.input_order!r}")
        first_sparse, first_dense = 2 * ragged, 2 * ragged + 3 * sparse
        self.ragged_inputs = [slice(index, first_sparse, ragged) for index in range(ragged)]
        self.sparse_inputs = [slice(first_sparse + index, first_dense, sparse) for index in range(sparse)]
        self.dense_inputs = slice(first_dense, None)

    def infer(self, *inputs: Fact) -> Inferred:
        for parts in self.sparse_inputs:
            same(entry_counts(*inputs[parts])[1], 2, "sparse input's rank and 2")
        counts: list[Size] = [UNKNOWN, *[dense.with_rank(2)[0] + 1 for dense in inputs[self.dense_inputs]]]
        for values, splits in (inputs[parts] for parts in self.ragged_inputs):
            values.with_rank(1)
            counts.append(length(splits))
        return (UNKNOWN,), (reduce(same, counts),)

    def run(self, *inputs: Array) -> Value:
        checked(self, *inputs)
        columns: dict[str, Iterator[_Column]] = {
            "R": (_ragged_column(*inputs[parts]) for parts in self.ragged_inputs),
            "S": (_sparse_column(*inputs[parts]) for parts in self.sparse_inputs),
            "D": map(_dense_column, inputs[self.dense_inputs]),
        }
        values, splits = self.combined([next(columns[letter]) for letter in self.input_order])
        return values, splits.astype(DType.of(self.output_dtypes[1]).numpy)
