"""How far a tensor is from its counterpart over any number of samples, kept as a few sums."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from workbench.graph import Array, DType
from workbench.ops import Value


class Noise(NamedTuple):
    """Sums over the elements of a tensor `a` and its counterpart `b`, and counts of their rows along the last axis."""

    signal: float = 0.0
    """The sum of a²."""
    noise: float = 0.0
    """The sum of (a - b)²."""
    other: float = 0.0
    """The sum of b²."""
    rows: int = 0
    same_rows: int = 0
    """Those whose largest element has the same place in both."""

    @staticmethod
    @np.errstate(all="ignore")
    def between(a: Value, b: Value) -> Noise | None:
        """None unless both are floats of one shape. A NaN or an Inf that both have does not count."""
        if not (is_real(a) and is_real(b)) or a.shape != b.shape:
            return None
        a, b = _widened(a), _widened(b)
        rows, same_rows = _top_classes(a, b)
        noise = energy(a - b)
        if not math.isfinite(noise):
            counts = np.isfinite(a) | ((a != b) & ~(np.isnan(a) & np.isnan(b)))
            a, b = a[counts].astype(np.float64), b[counts].astype(np.float64)
            noise = energy(a - b)
        return Noise(energy(a), math.inf if math.isnan(noise) else noise, energy(b), rows, same_rows)

    def plus(self, more: Noise) -> Noise:
        return Noise._make(x + y for x, y in zip(self, more, strict=True))

    @property
    def sqnr(self) -> float:
        """The signal-to-noise ratio in decibels."""
        return decibels(self.signal, self.noise)

    @property
    def cosine(self) -> float:
        if not self.noise:
            return 1.0
        lengths = math.sqrt(self.signal) * math.sqrt(self.other)
        if not 0 < lengths < math.inf:
            return 0.0
        return max(min((self.signal + self.other - self.noise) / (2 * lengths), 1.0), -1.0)

    @property
    def same_top_class(self) -> float | None:
        return self.same_rows / self.rows if self.rows else None


def is_real(value: Value) -> bool:
    return isinstance(value, np.ndarray | np.generic) and DType.of(value.dtype).is_float


def energy(array: Array) -> float:
    """The sum of squares."""
    flat = np.ravel(array, "K")
    with np.errstate(all="ignore"):
        quick = float(flat @ flat) if flat.dtype.char in "fd" else math.inf
    return quick if 1e-20 < quick < math.inf else float(np.square(flat, dtype=np.float64).sum())


def decibels(signal: float, noise: float) -> float:
    """Infinite if there is no noise."""
    if not noise:
        return math.inf
    return 10 * (math.log10(signal) - math.log10(noise)) if signal and noise < math.inf else -math.inf


def _widened(array: Array) -> Array:
    return np.asarray(array if array.dtype.char in "fd" else array.astype(np.float32))


def _top_classes(a: Array, b: Array) -> tuple[int, int]:
    """Axes of size 1 at the end, as after a global pooling, are passed over."""
    classes = next((size for size in reversed(a.shape) if size != 1), 1)
    if classes < 2 or not a.size:
        return 0, 0
    is_same = a.reshape(-1, classes).argmax(1) == b.reshape(-1, classes).argmax(1)
    return is_same.size, int(is_same.sum())
