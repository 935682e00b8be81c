"""The values of a tensor over many samples, held against the type to which they are rounded."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from workbench.comparison.noise import energy
from workbench.graph import Array, DType, TensorType

_MOST_BINS = 128


def largest_float(dtype: np.dtype[Any]) -> float:
    return float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]


class Histogram(NamedTuple):
    """`counts[i]` values lie from `(start + i) * width` to the next multiple. The width is a power of two."""

    width: float
    start: int
    counts: Array

    @staticmethod
    def of(values: Array, low: float, high: float) -> Histogram:
        """For finite values, of which the least and the greatest are known."""
        span = max(high - low, abs(high) / 1024, abs(low) / 1024, 1e-30)
        width = 2.0 ** math.ceil(math.log2(span / (_MOST_BINS - 1)))
        start = math.floor(low / width)
        places = np.floor(values.ravel("K") * values.dtype.type(1 / width)).astype(np.intp)
        return Histogram(width, start, np.bincount((places - start).clip(min=0)))

    @property
    def edges(self) -> Array:
        return (self.start + np.arange(len(self.counts) + 1)) * self.width

    def plus(self, more: Histogram) -> Histogram:
        lefts = np.concatenate([self.edges[:-1], more.edges[:-1]])
        width = max(self.width, more.width)
        while np.ptp(np.floor(lefts / width)) >= _MOST_BINS:
            width *= 2
        places = np.floor(lefts / width).astype(np.intp)
        counts = np.bincount(places - places.min(), np.concatenate([self.counts, more.counts]))
        return Histogram(width, int(places.min()), counts.astype(np.int64))


class Values(NamedTuple):
    """What a tensor held, and what rounding does to that. NaNs and Infs do not count."""

    tensor: str
    needed: tuple[float, float]
    """The least and the greatest value."""
    held: tuple[float, float] | None
    """The least and the greatest that its type can hold. None if no scale is fixed for it."""
    step: float | None
    """The largest of its scales."""
    histogram: Histogram
    size: int
    clipped: int
    """How many values lie beyond what is held by more than half a step."""
    signal: float
    clipping_noise: float
    step_noise: float

    @staticmethod
    @np.errstate(all="ignore")
    def of(tensor: str, array: Array, kind: TensorType | None) -> Values | None:
        """None if the array has no finite value."""
        array = np.asarray(array, np.float32)
        finite = array if np.isfinite(array).all() else array[np.isfinite(array)]
        if not finite.size:
            return None
        needed = float(finite.min()), float(finite.max())
        plain = Values(tensor, needed, None, None, Histogram.of(finite, *needed), finite.size, 0, energy(finite), 0, 0)
        if kind is None or kind.dtype is None:
            return plain
        return plain._rounded(array if finite is array else np.where(np.isfinite(array), array, 0), kind, kind.dtype)

    def _rounded(self, array: Array, kind: TensorType, dtype: DType) -> Values:
        if kind.quantization is None:
            high = np.float32(largest_float(dtype.numpy))
            low, scales = -high, np.float32(0)
            inside = array.clip(low, high)
            rounded = inside.astype(dtype.numpy).astype(np.float32)
        else:
            scales, zero_points = (np.float32(each) for each in kind.quantization.along(array.ndim))
            low, high = ((np.float32(limit) - zero_points) * scales for limit in dtype.limits)
            inside = array.clip(low, high)
            rounded = np.rint(inside / scales) * scales
        beyond = np.abs(array - inside)
        return self._replace(
            held=(float(low.min()), float(high.max())),
            step=float(scales.max()) or None,
            clipped=int(np.count_nonzero(beyond > scales / 2)),
            clipping_noise=energy(beyond),
            step_noise=energy(inside - rounded),
        )

    def plus(self, more: Values) -> Values:
        return self._replace(
            needed=(min(self.needed[0], more.needed[0]), max(self.needed[1], more.needed[1])),
            histogram=self.histogram.plus(more.histogram),
            size=self.size + more.size,
            clipped=self.clipped + more.clipped,
            signal=self.signal + more.signal,
            clipping_noise=self.clipping_noise + more.clipping_noise,
            step_noise=self.step_noise + more.step_noise,
        )

    @property
    def clipping_share(self) -> float:
        """The noise from clipping, as a share of the signal."""
        return self.clipping_noise / self.signal if self.signal else 0.0

    @property
    def step_share(self) -> float:
        return self.step_noise / self.signal if self.signal else 0.0
