"""Sorting and searching. Of equal elements the first comes first."""

from __future__ import annotations

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import widened


def top_k(x: Array, count: int) -> tuple[Array, Array]:
    """The largest elements along the last axis, in falling order, and their indices."""
    rising_from_the_end = np.argsort(widened(x)[..., ::-1], -1, "stable")
    indices = x.shape[-1] - 1 - rising_from_the_end[..., ::-1][..., :count]
    return np.take_along_axis(x, indices, -1), indices


def unique_in_order(x: Array, axis: int) -> tuple[Array, Array, Array]:
    """The distinct slices along an axis as they first appear, each slice's place among them, and their counts."""
    keys = np.unique(widened(x).ravel(), return_inverse=True, equal_nan=False)[1].reshape(x.shape)
    _, first, places, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True, axis=axis if x.ndim > 1 else None
    )
    order = np.argsort(first)
    return x.take(first[order], axis), np.argsort(order)[places.ravel()], counts[order]


def search_rows(rows: Array, values: Array, *, after_equal: bool) -> Array:
    """Where each row of values would go in its sorted row, by one binary search for all at once."""
    width = rows.shape[1]
    low = np.zeros(values.shape, np.int64)
    count = np.full_like(low, width)
    for _ in range(width.bit_length()):
        half = count // 2
        middle = np.take_along_axis(rows, np.minimum(low + half, width - 1), 1)
        is_beyond = ~(values < middle) if after_equal else middle < values
        goes_right = (count > 0) & is_beyond
        low = np.where(goes_right, low + half + 1, low)
        count = np.where(goes_right, count - half - 1, half)
    return low
