"""Finding values among keys, and counting the n-grams of a vocabulary."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np

from workbench.graph import Array

ABSENT = -1


class Index:
    """The positions of numbers or strings in a vector of keys. Of equal keys the last counts, and NaN equals NaN."""

    def __init__(self, keys: Array) -> None:
        self.holds_text = keys.dtype == object
        if self.holds_text:
            self._by_text = {key: position for position, key in enumerate(keys.tolist())}
        else:
            self._order = np.argsort(keys, kind="stable")
            self._sorted = keys[self._order]

    def positions(self, values: Array) -> Array:
        """Of each value, or `ABSENT`."""
        if self.holds_text != (values.dtype == object):
            raise ValueError("numbers cannot be looked up among strings, nor strings among numbers")
        if self.holds_text:
            found = map(self._by_text.get, values.ravel().tolist(), repeat(ABSENT))
            return np.fromiter(found, np.int64, values.size).reshape(values.shape)
        if not self._sorted.size:
            return np.full(values.shape, ABSENT)
        places = np.searchsorted(self._sorted, values, "right") - 1
        nearest = self._sorted[places]
        is_found = (nearest == values) | (np.isnan(nearest) & np.isnan(values))
        return np.where(is_found, self._order[places], ABSENT)


class RowIndex:
    """The positions of rows in a matrix of integers. A row is given as its columns, which have any one shape."""

    def __init__(self, rows: Array) -> None:
        self._count = len(rows)
        self._steps: list[tuple[Index, Index]] = []
        prefixes = np.zeros(len(rows), np.int64)  # each row's is the last row that begins as it does
        for column in rows.T:
            items = Index(column)
            pairs = prefixes * self._count + items.positions(column)
            longer = Index(pairs)
            self._steps.append((items, longer))
            prefixes = longer.positions(pairs)

    def positions(self, columns: Sequence[Array]) -> Array:
        """Of each row, or `ABSENT`."""
        prefixes = np.zeros(columns[0].shape, np.int64)
        for column, (items, longer) in zip(columns, self._steps, strict=True):
            places = items.positions(column)
            is_lost = (prefixes == ABSENT) | (places == ABSENT)
            prefixes = longer.positions(np.where(is_lost, ABSENT, prefixes * self._count + places))
        return prefixes


class Grams:
    """N-grams of one length, as rows of token numbers, each with a weight and the column in which it is counted."""

    def __init__(self, tokens: Array, columns: Array, weights: Array) -> None:
        self.length = tokens.shape[1]
        self._index = RowIndex(tokens)
        self._columns = columns
        self._weights = weights

    def found_in(self, texts: Array, most_skipped: int) -> Iterator[tuple[Array, Array, Array]]:
        """The rows, columns and weights of all finds, a batch at a time. An n-gram's gaps are all equally long."""
        strides = range(1, 2 if self.length == 1 else most_skipped + 2)
        for stride in strides:
            starts = texts.shape[1] - stride * (self.length - 1)
            if starts <= 0:
                break
            offsets = range(0, stride * self.length, stride)
            found = self._index.positions([texts[:, offset : offset + starts] for offset in offsets])
            rows, places = np.nonzero(found != ABSENT)
            grams = found[rows, places]
            yield rows, self._columns[grams], self._weights[grams]
