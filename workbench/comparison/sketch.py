"""A few numbers that stand for a tensor, so that counterparts can be found without keeping any values."""

from __future__ import annotations

import zlib
from typing import NamedTuple

import numpy as np

from workbench.comparison.measuring import compressed, is_array, sample_distance, sampled
from workbench.graph import Array
from workbench.ops import Value

_RANKS = 33
_SAME = 1e-4
_FEW = 8  # elements. So few are often near by chance, and must be nearer to count


class Sketch(NamedTuple):
    """`ranks` has a tensor's quantiles and mean, which no layout changes. `samples` has some elements as they lie,
    and then as they would with the channels last and first."""

    shape: tuple[int, ...]
    size: int
    ranks: Array
    samples: tuple[Array, ...]

    @property
    def key(self) -> float:
        """A number that is nearly the same for tensors with the same elements."""
        return float(np.abs(self.ranks).sum())

    def has_same_elements(self, other: Sketch) -> bool:
        """Whether the two seem to hold the same numbers, in whatever order."""
        if self.size != other.size:
            return False
        scale = min(float(np.abs(self.ranks).max()), 1.0)
        return bool(np.abs(self.ranks - other.ranks).max() <= _SAME * scale)

    def distance(self, other: Sketch) -> float:
        """From 0 for the same values in one of the usual layouts, to 1."""
        if self.size != other.size:
            return 1.0
        nearest = min(sample_distance(self.samples[0], sample) for sample in other.samples)
        return nearest if self.size >= _FEW else min(nearest * _FEW, 1.0)


@np.errstate(all="ignore")
def sketch_of(value: Value) -> Sketch | None:
    """None for a value that is no array."""
    if not is_array(value):
        return None
    numbers = _as_numbers(np.asarray(value))
    if not numbers.size:
        return Sketch(numbers.shape, 0, np.zeros(1), (np.zeros(1),))
    ordered = np.sort(numbers, axis=None)
    quantiles = ordered[np.linspace(0, numbers.size - 1, _RANKS).astype(int)]
    ranks = compressed(np.append(quantiles, ordered.mean(dtype=np.float64)))
    layouts = [numbers]
    if numbers.ndim > 2:
        layouts += [np.moveaxis(numbers, 1, -1), np.moveaxis(numbers, -1, 1)]
    return Sketch(numbers.shape, numbers.size, ranks, tuple(sampled(each).astype(np.float32) for each in layouts))


def _as_numbers(array: Array) -> Array:
    if array.dtype.kind in "OSU":
        texts = (item if isinstance(item, bytes) else str(item).encode("utf-8", "replace") for item in array.flat)
        return np.array([zlib.crc32(text) / 2**31 - 1 for text in texts]).reshape(array.shape)
    if array.dtype.kind == "c":
        return np.asarray(np.abs(array))
    return array if array.dtype.char in "fd" else array.astype(np.float32)
