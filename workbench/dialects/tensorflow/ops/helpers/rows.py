"""Rows of uneven lengths, as row splits or as a sparse matrix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.graph import Array


def row_splits(rows: Sequence[Sequence[Any]], dtype: Any = np.int64) -> Array:
    """Where each row starts in the rows laid end to end, and where the last ends."""
    return np.cumsum([0, *map(len, rows)], dtype=dtype)


def check_splits(splits: Array, count: int) -> None:
    """Refuses row splits that do not divide this many values."""
    if splits.ndim != 1 or not splits.size or splits[0] or splits[-1] != count or (np.diff(splits) < 0).any():
        raise ValueError(f"its row splits must be a vector that rises from 0 to the number of values, {count}")


def sparse_rows(rows: Sequence[Sequence[Any]], dtype: Any = object) -> tuple[Array, Array, Array]:
    """Rows of any lengths as the indices, values and shape of a sparse matrix."""
    splits = row_splits(rows)
    counts = np.diff(splits)
    owners = np.repeat(np.arange(len(rows)), counts)
    indices = np.stack([owners, np.arange(len(owners)) - splits[owners]], 1)
    return indices, np.array([v for row in rows for v in row], dtype), np.array([len(rows), counts.max(initial=0)])


def splits_of(lengths: Array, dtype: Any = np.int64) -> Array:
    """The row splits for rows of these lengths."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(dtype)


def row_owners(splits: Array) -> Array:
    """The row of each value."""
    if splits.ndim != 1 or not splits.size or splits[0]:
        raise ValueError("row splits must be a vector that starts at 0")
    return np.repeat(np.arange(len(splits) - 1), np.diff(splits))


def places_in_rows(owners: Array) -> Array:
    """Each value's place in its row."""
    return np.asarray(np.arange(len(owners)) - np.searchsorted(owners, owners))
