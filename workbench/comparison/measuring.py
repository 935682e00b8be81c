"""How far apart two values are, in their own layouts or across them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from workbench.comparison.noise import Noise
from workbench.execution.program import describe
from workbench.feeds.layouts import channel_orders
from workbench.graph import Array, DType
from workbench.ops import Value
from workbench.ops.tensor_list import TensorList

TOLERANCE = 1e-4

_SAMPLED = 128
_MOST_ORDERS = 120
_LEAST_MASK = 1000.0
_MASK_GAP = 50
_ABOVE_USUAL, _BELOW_LARGEST = 10, 100  # the factors that bound a scale
_FOR_A_MEDIAN = 4096  # elements


class Measurement(NamedTuple):
    """An error, and the order of the second value's axes at which it was found; None for their own.

    Over several samples it is the largest error, that of the `worst_sample`, while the `noise` is that of all.
    """

    error: float
    layout: tuple[int, ...] | None = None
    noise: Noise | None = None
    worst_sample: int = 0

    def with_noise(self, a: Value, b: Value) -> Measurement:
        """For the two values that were measured, each in its own layout."""
        return self._replace(noise=Noise.between(a, arranged(b, self.layout, a)))

    def plus(self, later: Measurement) -> Measurement:
        worst = later if later.error > self.error else self
        return worst._replace(noise=self.noise and later.noise and self.noise.plus(later.noise))


def is_array(value: Value) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def is_handle(value: Value) -> bool:
    """Whether a value is a resource, which has no contents to compare."""
    return not is_array(value) and not isinstance(value, list | dict | TensorList | None)


def is_inexact(array: Array) -> bool:
    dtype = DType.of(array.dtype)
    return dtype.is_float or dtype.is_complex


def error_between(a: Value, b: Value) -> float:
    """The largest difference as a share of the values' scale. What is no float is equal, or infinitely far off."""
    if a is b:
        return 0.0
    if isinstance(a, TensorList) and isinstance(b, TensorList):
        a, b = a.items(), b.items()
    if isinstance(a, list | tuple) and isinstance(b, list | tuple) and len(a) == len(b):
        return max(map(error_between, a, b), default=0.0)
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return error_between(np.array(list(a.values())), np.array([b[key] for key in a]))
    if not (is_array(a) and is_array(b)) or a.shape != b.shape or is_inexact(a) != is_inexact(b):
        return math.inf
    if is_inexact(a):
        return _float_error(_widened(a), _widened(b))
    return 0.0 if np.array_equal(_as_bytes(a), _as_bytes(b)) else math.inf


def between_outputs(a: Value, b: Value, *, is_one_format: bool) -> Measurement:
    """An output must have the same shape. Only a conversion may move its channels, or widen its integers."""
    if not (is_array(a) and is_array(b)):
        return Measurement(error_between(a, b))
    if is_one_format:
        is_comparable = describe(a) == describe(b) or is_inexact(a)
        return Measurement(error_between(a, b) if is_comparable else math.inf)
    moved = [Measurement(error_between(a, b.transpose(order)), order) for order in channel_orders(b.ndim)]
    return min([Measurement(error_between(a, b)), *moved], key=lambda measurement: measurement.error)


def _widened(array: Array) -> Array:
    return np.atleast_1d(array if array.dtype.char in "fdFD" else array.astype(np.float32))


def _as_bytes(array: Array) -> Array:
    """One format holds text as `str`, and another as `bytes`."""
    if array.dtype.kind not in "OU":
        return array
    items = [item.encode("utf-8", "surrogateescape") if isinstance(item, str) else item for item in array.flat]
    return np.array(items, object)


@np.errstate(all="ignore")
def _float_error(a: Array, b: Array) -> float:
    magnitudes = np.maximum(np.abs(a), np.abs(b))
    finite = np.isfinite(magnitudes)
    if not finite.all():
        if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
            return math.inf
        a, b, magnitudes = a[finite], b[finite], magnitudes[finite]
    scale = _scale(magnitudes)
    return float((np.abs(a - b) / np.maximum(magnitudes, scale)).max()) if scale else 0.0


def _scale(magnitudes: Array) -> float:
    """The largest magnitude apart from masks, or less if that is far above the usual one.

    It stays large enough that the rounding of the largest elements may spill over into the small ones.
    """
    if magnitudes.max(initial=0) >= _LEAST_MASK:
        magnitudes = _without_masks(magnitudes)
    largest = float(magnitudes.max(initial=0))
    if largest <= 1:
        return largest
    nonzero = magnitudes[magnitudes > 0]
    usual = float(np.quantile(nonzero[:: nonzero.size // _FOR_A_MEDIAN + 1], 0.5, method="lower"))
    return max(min(largest, _ABOVE_USUAL * usual), largest / _BELOW_LARGEST, 1.0)


def _without_masks(magnitudes: Array) -> Array:
    """The magnitudes with 1 in place of the huge ones that lie beyond a wide gap."""
    is_huge = magnitudes >= _LEAST_MASK
    steps = np.unique(magnitudes[is_huge]).astype(np.float64)
    if not is_huge.all():
        steps = np.insert(steps, 0, magnitudes[~is_huge].max())
    beyond_a_gap = steps[1:][steps[1:] / _MASK_GAP >= steps[:-1]]
    return np.where(magnitudes >= beyond_a_gap[0], 1, magnitudes) if beyond_a_gap.size else magnitudes


def measured(a: Value, b: Value, tolerance: float) -> Measurement:
    """The error in the layout that suits best. The values may have other shapes, if they have as many elements."""
    if not (is_array(a) and is_array(b)) or a.size != b.size:
        return Measurement(error_between(a, b))
    plain = error_between(a, b.reshape(a.shape))
    if plain <= tolerance or a.dtype == object or b.dtype == object:
        return Measurement(plain)
    wanted = sampled(a)
    distances = {order: sample_distance(wanted, sampled(b.transpose(order))) for order in _orders(b.shape, a.shape)}
    best = min(distances, key=distances.__getitem__, default=None)
    if best is None:
        return Measurement(plain)
    moved = error_between(a, arranged(b, best, a))
    margin = 2 if np.squeeze(a).shape == np.squeeze(b).shape else 1
    is_nearer = margin * distances[best] < sample_distance(wanted, sampled(b))
    return Measurement(moved, best) if moved <= tolerance or is_nearer else Measurement(plain)


def arranged(value: Value, layout: tuple[int, ...] | None, like: Value) -> Value:
    """A value in the layout and the shape of another one, if it has as many elements."""
    if not (is_array(value) and is_array(like)) or value.size != like.size:
        return value
    return (value if layout is None else value.transpose(layout)).reshape(like.shape)


def _orders(shape: tuple[int, ...], wanted: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """The other orders of a shape's axes that may give the wanted shape, if need be by a reshape."""
    long = [axis for axis, size in enumerate(shape) if size != 1]
    short = [axis for axis, size in enumerate(shape) if size == 1]
    sizes = [size for size in wanted if size != 1]
    has_same_sizes = sorted(sizes) == sorted(shape[axis] for axis in long)
    for order in itertools.islice(itertools.permutations(long), 1, _MOST_ORDERS):
        if not has_same_sizes or [shape[axis] for axis in order] == sizes:
            yield (*short, *order)


@lru_cache(maxsize=256)
def _positions(size: int) -> Array:
    return np.arange(size) if size <= _SAMPLED else np.random.default_rng(size).integers(size, size=_SAMPLED)


def sampled(array: Array) -> Array:
    """Some elements, from the same positions in every array of this size, on the scale of `compressed`."""
    return compressed(np.asarray(array).flat[_positions(array.size)])


@np.errstate(all="ignore")
def compressed(numbers: Any) -> Array:
    """Finite real numbers that keep the order of these, and among which no huge one outweighs the rest."""
    real = np.abs(numbers) if numbers.dtype.kind == "c" else numbers
    result: Array = np.arcsinh(np.nan_to_num(real.astype(np.float64), posinf=1e38, neginf=-1e38))
    return result


def sample_distance(a: Array, b: Array) -> float:
    """From 0 for equal samples to 1 for those that have nothing in common."""
    total = np.abs(a).sum() + np.abs(b).sum()
    return float(np.abs(a - b).sum() / total) if total else 0.0


@np.errstate(all="ignore")
def differs_by_channel(a: Array, b: Array) -> bool:
    """Whether a factor and an offset for each channel turn one array into the other, which has the same shape."""
    a, b = (np.atleast_2d(np.squeeze(x)).astype(np.float64) for x in (a, b))
    for axis in range(a.ndim):
        x, y = (np.moveaxis(each, axis, 0).reshape(a.shape[axis], -1) for each in (a, b))
        if x.shape[1] < 3:  # a line goes through any two points
            continue
        x, y = x - x.mean(1, keepdims=True), y - y.mean(1, keepdims=True)
        factor = np.nan_to_num((x * y).sum(1, keepdims=True) / (x * x).sum(1, keepdims=True))
        if np.abs(y - factor * x).max() <= 1e-4 * np.abs(b).max():
            return True
    return False


def is_rescaled(a: Array, b: Array) -> bool:
    """Whether one weight is the other in some layout, with a factor for each channel, as after folding a norm."""
    layouts = [None, *_orders(b.shape, a.shape)]
    return any(differs_by_channel(a, arranged(b, layout, a)) for layout in layouts)
