"""What the ops on sparse tensors share. Such a tensor flows as three: indices, values and a dense shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.families.checks import length
from workbench.graph import Array, Size
from workbench.kernels.layout.indexing import element_strides
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import fresh, same, same_dims


def flat_places(indices: Array, shape: Array) -> Array:
    """Each index as a position in the flattened dense tensor."""
    same_dims(indices.shape[1:], shape.shape, what="indices' width and the rank")
    outside = ((indices < 0) | (indices >= shape)).any(1)
    if outside.any():
        raise IndexError(f"the index {indices[outside][0].tolist()} is outside the shape {shape.tolist()}")
    return np.asarray(indices @ element_strides(shape.tolist()))


def entry_counts(indices: Fact, values: Fact, shape: Fact) -> tuple[Size, Size]:
    """The number of entries, and the rank."""
    count, rank = indices.with_rank(2)
    return same(count, length(values), "counts of indices and values"), same(rank, length(shape), "ranks")


def sparse_dims(rank: Size) -> tuple[Dims, Dims, Dims]:
    """The shapes of the three parts of a result whose number of entries is not known."""
    count = fresh()
    return (count, rank), (count,), (rank,)


def check_order(places: Array) -> None:
    """Refuses flat places that do not rise."""
    if (np.diff(places) <= 0).any():
        raise ValueError("its indices are repeated or out of order")


def distinct_indices(indices: Array) -> tuple[Array, Array]:
    """The distinct rows of a matrix in rising order, and the place of each row among them."""
    distinct, places = np.unique(indices, axis=0, return_inverse=True)
    return distinct, places.reshape(-1)


def by_component(tensors: Sequence[Sequence[Any]]) -> list[Any]:
    """Several sparse tensors in the order of an op's outputs: all indices, then all values, then all shapes."""
    return [part for component in zip(*tensors, strict=True) for part in component]
