"""Where the rows of a batch lie in a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.graph import Array, DType
from workbench.kernels.arrays import widened

_NOISE = 1e-4  # of a tensor's largest number; the order of a sum depends on the batch
_NOISE_OF_16_BITS = 2e-2


class Rows(NamedTuple):
    """The batch runs along `axis`, so many `times` over. Heads merged after it leave that at 1, steps before it not."""

    axis: int
    times: int = 1

    def stacked(self, parts: Sequence[Array]) -> Array:
        """What one run gives for the rows of several."""
        return self._merged(np.concatenate([self._split(part, 1) for part in parts], self.axis + 1), parts[0].shape)

    def last(self, whole: Array, count: int, batch: int) -> Array:
        """The last `count` rows of a tensor that has `batch`."""
        return self._merged(self._split(whole, batch).take(range(batch - count, batch), self.axis + 1), whole.shape)

    def _split(self, x: Array, batch: int) -> Array:
        inner = x.shape[self.axis] // self.times // batch
        return x.reshape(*x.shape[: self.axis], self.times, batch, inner, *x.shape[self.axis + 1 :])

    def _merged(self, x: Array, like: tuple[int, ...]) -> Array:
        size = self.times * x.shape[self.axis + 1] * x.shape[self.axis + 2]
        return x.reshape(*like[: self.axis], size, *like[self.axis + 1 :])


def rows_in(whole: Array, parts: Sequence[Array], batch: int) -> Rows | None:
    """How a tensor is made of the results of single runs, of `batch` rows each; None if it is not."""
    shape = parts[0].shape
    if whole.ndim != len(shape) or any(part.shape != shape for part in parts):
        return None
    grown = [axis for axis, size in enumerate(shape) if whole.shape[axis] != size]
    if len(grown) != 1 or whole.shape[grown[0]] != len(parts) * shape[grown[0]]:
        return None
    size = shape[grown[0]]
    layouts = (Rows(grown[0], times) for times in range(1, size + 1) if size % (times * batch) == 0)
    return next((rows for rows in layouts if are_close(whole, rows.stacked(parts))), None)


def are_close(found: Array, expected: Array) -> bool:
    if found.shape != expected.shape:
        return False
    if np.array_equal(found, expected):
        return True
    dtype = DType.of(expected.dtype)
    if not (dtype.is_float or dtype.is_complex):
        return False
    found, expected = widened(found), widened(expected)
    largest = np.abs(expected).max(initial=0, where=np.isfinite(expected))
    noise = _NOISE_OF_16_BITS if dtype.bits <= 16 else _NOISE
    return np.allclose(found, expected, 0, noise * float(largest), equal_nan=True)
