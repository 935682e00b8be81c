"""Sets, which lie along the last axis of a dense or a sparse tensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import one_of
from workbench.dialects.tensorflow.ops.helpers.rows import places_in_rows
from workbench.dialects.tensorflow.ops.helpers.sparse import check_order, entry_counts, flat_places, sparse_dims
from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.errors import ShapeError
from workbench.families.checks import checked
from workbench.graph import UNKNOWN, Array, Size
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import dims_from, same, same_dims

_OPERATIONS: dict[str, Callable[[Array, Array], Array]] = {
    "a-b": np.setdiff1d,
    "b-a": lambda a, b: np.setdiff1d(b, a),
    "intersection": np.intersect1d,
    "union": np.union1d,
}


class _Sets(NamedTuple):
    """The shape of a tensor of sets, all of their members, and the flat place of each member's set."""

    shape: tuple[int, ...]
    members: Array
    owners: Array


def _rank(parts: Sequence[Fact]) -> Size:
    """The rank of a dense tensor, or of a sparse one in three parts."""
    rank = entry_counts(*parts)[1] if len(parts) == 3 else parts[0].rank
    if rank in (0, 1):
        raise ShapeError(f"its sets must lie in a tensor of rank 2 or more, not {rank}")
    return UNKNOWN if rank is None else rank


def _read(parts: Sequence[Array], validate: bool) -> _Sets:
    """The sets in a dense tensor, or in a sparse one in three parts."""
    if len(parts) == 1:
        (dense,) = parts
        return _Sets(dense.shape[:-1], dense.ravel(), np.arange(dense.size) // max(dense.shape[-1], 1))
    indices, values, shape = parts
    if validate:
        check_order(flat_places(indices, shape))
    return _Sets(tuple(shape[:-1].tolist()), values, flat_places(indices[:, :-1], shape[:-1]))


class SetOperation(Op):
    """Combines two tensors of sets, place by place. The result is sparse, with each set in rising order."""

    category = Category.REDUCE
    allocates = True
    data_dependent = True
    first_parts: ClassVar[int]
    """How many inputs the first operand has: 1 if it is dense, and 3 if it is sparse."""
    set_operation: str
    validate_indices: bool

    def setup(self) -> None:
        one_of(self.set_operation.lower(), list(_OPERATIONS), "set_operation")

    def infer(self, *inputs: Fact) -> Inferred:
        return sparse_dims(same(_rank(inputs[: self.first_parts]), _rank(inputs[self.first_parts :]), "ranks"))

    def run(self, *inputs: Array) -> Value:
        checked(self, *inputs)
        a = _read(inputs[: self.first_parts], self.validate_indices)
        b = _read(inputs[self.first_parts :], self.validate_indices)
        same_dims(a.shape, b.shape, what="shapes before the last axis")
        members, member_codes = np.unique(np.concatenate([a.members, b.members]), return_inverse=True)
        owners, owner_codes = np.unique(np.concatenate([a.owners, b.owners]), return_inverse=True)
        codes = owner_codes * len(members) + member_codes
        kept = _OPERATIONS[self.set_operation.lower()](codes[: len(a.members)], codes[len(a.members) :])
        kept_owners, kept_members = np.divmod(kept, len(members))
        places = places_in_rows(kept_owners)
        indices = np.column_stack([*np.unravel_index(owners[kept_owners], a.shape), places])
        return indices, members[kept_members], np.array([*a.shape, places.max(initial=-1) + 1], np.int64)


register_variant(SetOperation, "DenseToDenseSetOperation DenseToSparseSetOperation", first_parts=1)
register_variant(SetOperation, "SparseToSparseSetOperation", first_parts=3)


@op("SetSize")
class SetSize(Op):
    category = Category.REDUCE
    allocates = True
    validate_indices: bool

    def infer(self, indices: Fact, values: Fact, shape: Fact) -> Inferred:
        _rank([indices, values, shape])
        dims = dims_from(shape)
        return dims and dims[:-1]

    def run(self, *inputs: Array) -> Value:
        shape, sets = checked(self, *inputs), _read(inputs, self.validate_indices)
        codes = np.unique(sets.members, return_inverse=True)[1]
        owners = np.unique([sets.owners, codes], axis=1)[0]
        return np.bincount(owners, minlength=math.prod(shape)).astype(np.int32).reshape(shape)
