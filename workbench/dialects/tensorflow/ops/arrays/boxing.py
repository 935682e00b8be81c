"""Ragged and sparse tensors packed into variants, which is how `tf.map_fn` carries their rows through its loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.rows import check_splits, splits_of
from workbench.dialects.tensorflow.ops.helpers.sparse import check_order, entry_counts, flat_places, sparse_dims
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.families.checks import checked, length
from workbench.graph import UNKNOWN, Array, DType
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import fresh, same, same_dims


@dataclass(frozen=True, eq=False, repr=False)
class Box:
    """An element of a variant tensor: some values, and the row splits of their ragged axes, the outermost first."""

    values: Array
    splits: tuple[Array, ...] = ()

    def __repr__(self) -> str:
        return f"<{self.values.size} packed values>"

    def rows(self, start: int, stop: int) -> Box:
        """The rows of the first axis from one to another."""
        splits = []
        for level in self.splits:
            splits.append(level[start : stop + 1] - level[start])
            start, stop = level[start], level[stop]
        return Box(self.values[start:stop], tuple(splits))


def _unpacked(variants: Value) -> list[Box]:
    if not isinstance(variants, np.ndarray) or not all(isinstance(item, Box) for item in variants.flat):
        raise ValueError("its input holds something other than packed tensors")
    return list(variants.flat)


@op("RaggedTensorToVariant")
class PackRagged(Op):
    batched_input: bool

    def infer(self, *inputs: Fact) -> Inferred:
        *nested, values = inputs
        if not self.batched_input:
            return ()
        return (length(nested[0]) - 1,) if nested else (values.with_min_rank(1) or (UNKNOWN,))[:1]

    def run(self, *inputs: Array) -> Value:
        checked(self, *inputs)
        *nested, values = inputs
        for splits, inner in pairwise(nested):
            check_splits(splits, len(inner) - 1)
        if nested:
            check_splits(nested[-1], len(np.atleast_1d(values)))
        if not self.batched_input:
            return np.array(Box(np.asarray(values), tuple(nested)), object)
        if not nested:
            return np.array([Box(values[row, ...]) for row in range(len(values))], object)
        elements = Box(values, tuple(nested[1:]))
        return np.array([elements.rows(start, stop) for start, stop in pairwise(nested[0])], object)


@op("RaggedTensorFromVariant")
class UnpackRagged(Op):
    """The axes of the variant tensor come before those of its elements."""

    data_dependent = True
    input_ragged_rank: int
    output_ragged_rank: int
    Tvalues: DType
    Tsplits: DType

    def infer(self, variants: Fact) -> Inferred:
        splits: list[Dims] = [(UNKNOWN,)] * self.output_ragged_rank
        if splits and variants.dims:
            splits[0] = (variants.dims[0] + 1,)
        return [*splits, None]

    def run(self, variants: Array) -> Value:
        boxes = _unpacked(variants)
        inner_rank = self.input_ragged_rank
        if inner_rank == -1:
            inner_rank = max(self.output_ragged_rank - variants.ndim, 0)
        stacks_dense = self.output_ragged_rank == inner_rank == 0 and variants.ndim == 1
        if not stacks_dense and self.output_ragged_rank != variants.ndim + inner_rank:
            raise ValueError(f"its output_ragged_rank must be {variants.ndim + inner_rank} for this input")
        for box in boxes:
            if len(box.splits) != inner_rank or DType.of(box.values.dtype) != self.Tvalues:
                raise ValueError(f"each packed tensor must hold {self.Tvalues} and have {inner_rank} ragged axes")
        if not variants.ndim:
            return [*boxes[0].splits, boxes[0].values]
        if stacks_dense:
            return [self._joined([box.values[None] for box in boxes])]
        values = self._joined([box.values for box in boxes])
        shape = variants.shape
        lengths = [np.full(np.prod(shape[:axis]), shape[axis]) for axis in range(1, len(shape))]
        lengths.append(np.array([len(box.splits[0]) - 1 if box.splits else len(box.values) for box in boxes]))
        for level in range(inner_rank):
            lengths.append(np.concatenate([np.zeros(0, np.int64), *[np.diff(box.splits[level]) for box in boxes]]))
        return [*[splits_of(each, self.Tsplits.numpy) for each in lengths], values]

    def _joined(self, parts: Sequence[Array]) -> Array:
        return np.concatenate(parts) if parts else np.zeros(0, self.Tvalues.numpy)


@op("SerializeSparse")
class PackSparse(Op):
    """Gives a variant for each of the three parts. There is no kernel that gives strings instead."""

    @property
    def has_kernel(self) -> bool:
        return self.output_dtypes[0] == "variant"

    def infer(self, indices: Fact, values: Fact, shape: Fact) -> Inferred:
        entry_counts(indices, values, shape)
        return (3,)

    def run(self, indices: Array, values: Array, shape: Array) -> Value:
        checked(self, indices, values, shape)
        return np.array([Box(indices), Box(values), Box(shape)], object)


@op("SerializeManySparse")
class PackSparseRows(PackSparse):
    def infer(self, indices: Fact, values: Fact, shape: Fact) -> Inferred:
        rank = entry_counts(indices, values, shape)[1]
        if rank in (0, 1):
            raise ShapeError(f"it needs a sparse tensor of rank 2 or more, not {rank}")
        return (shape.sizes or (UNKNOWN,))[0], 3

    def run(self, indices: Array, values: Array, shape: Array) -> Value:
        dims = checked(self, indices, values, shape)
        check_order(flat_places(indices, shape))
        bounds = pairwise(np.searchsorted(indices[:, 0], np.arange(shape[0] + 1)))
        rows = [[Box(indices[start:stop, 1:]), Box(values[start:stop]), Box(shape[1:])] for start, stop in bounds]
        return np.array(rows, object).reshape(dims)


@op("DeserializeSparse")
class UnpackSparse(Op):
    """The axes of the variant tensor, but for the last, come before those of its elements."""

    data_dependent = True
    dtype: DType

    @property
    def has_kernel(self) -> bool:
        return self.input_dtypes[0] == "variant"

    def infer(self, variants: Fact) -> Inferred:
        same((variants.with_min_rank(1) or (UNKNOWN,))[-1], 3, "last size and 3")
        return sparse_dims(fresh())

    def run(self, variants: Array) -> Value:
        parts = [box.values for box in _unpacked(variants)]
        if not parts or variants.shape[-1:] != (3,):
            raise ValueError(f"it needs three parts for each of one or more tensors, not {list(variants.shape)}")
        indices, values, shapes = parts[::3], parts[1::3], parts[2::3]
        same_dims(*[shape.shape for shape in shapes], what="tensors' ranks")
        if any(DType.of(part.dtype) != self.dtype for part in values):
            raise ValueError(f"each packed tensor must hold {self.dtype}")
        leading = variants.shape[:-1]
        places = np.repeat(np.argwhere(np.full(leading, True)), list(map(len, values)), 0)
        shape = np.array([*leading, *np.max(shapes, 0)], np.int64)
        return np.hstack([places, np.concatenate(indices)]), np.concatenate(values), shape
