"""Reading and replacing a block or some rows of a tensor. The result is always a new tensor."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.families.checks import checked, length
from workbench.families.slicing import DynamicUpdateSlice, block_at
from workbench.graph import UNKNOWN, Array, Shape
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Fact, declared
from workbench.ops.rules import dims_from, same, same_dims, unknown


class UpdateRows(Op):
    """Applies updates to rows by `apply`. The row indices wrap around."""

    allocates = True
    apply: ClassVar[Callable[[Array, Array, Array], object]]

    def infer(self, x: Fact, rows: Fact, updates: Fact) -> Inferred:
        dims = x.with_min_rank(1)
        same_dims(dims and (length(rows), *dims[1:]), updates.dims, what="rows' and updates' shapes")
        return dims

    def run(self, x: Array, rows: Array, updates: Array) -> Value:
        checked(self, x, rows, updates)
        result = np.array(x)
        if result.size:
            type(self).apply(result, rows % len(x), updates)
        return result


register_variant(UpdateRows, "InplaceUpdate", apply=operator.setitem)
register_variant(UpdateRows, "InplaceAdd", apply=np.add.at)
register_variant(UpdateRows, "InplaceSub", apply=np.subtract.at)


@op("ParallelConcat")
class ParallelConcat(Op):
    """Each input is one row of the result."""

    allocates = True
    shape: Shape

    def infer(self, *rows: Fact) -> Inferred:
        dims = same_dims(*[row.with_min_rank(1) for row in rows], what="rows' shapes")
        if dims:
            same(dims[0], 1, "rows' first size and 1")
        return same_dims(declared(self.shape), dims and (len(rows), *dims[1:]), what="declared and actual shapes")

    def run(self, *rows: Array) -> Value:
        checked(self, *rows)
        return np.concatenate(rows)


@op("XlaDynamicSlice")
class DynamicSlice(Op):
    def infer(self, x: Fact, starts: Fact, sizes: Fact) -> Inferred:
        rank = same(same(length(starts), length(sizes)), UNKNOWN if x.rank is None else x.rank, "bounds and rank")
        return dims_from(sizes) or unknown(rank)

    def run(self, x: Array, starts: Array, sizes: Array) -> Value:
        return x[block_at(x.shape, starts, checked(self, x, starts, sizes))]


register_variant(DynamicUpdateSlice, "XlaDynamicUpdateSlice")
