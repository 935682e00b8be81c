"""Samples that are drawn by rejection, from the same bits of a Philox stream as TensorFlow's.

The parameters are vectors, and each result has `repeats` rows with a sample for each parameter.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from workbench.graph import Array, DType
from workbench.kernels.elementwise.special import lgamma
from workbench.kernels.random.philox import RESERVED_BLOCKS, Stream

_INVERSION_BLOCKS = 42
"""How much of the stream a binomial sample with a small mean has to itself."""
_LARGE_MEAN = 10
_WIDE_BOUND = 1.3
_MOST_REJECTIONS = 1000


class _Supply:
    """Random numbers for many samples at once. Each sample reads on from its own place in `cursors`.

    A block holds two numbers. The second is handed out first, and the first is kept for the next draw.
    """

    def __init__(self, pairs: Callable[[Array], Array], cursors: Array) -> None:
        self._pairs = pairs
        self._cursors = cursors
        self._kept = np.full(len(cursors), np.nan)

    def draw(self, samples: Array) -> Array:
        """The next number for each of these samples."""
        numbers: Array = self._kept[samples]
        is_spent = np.isnan(numbers)
        refilled = samples[is_spent]
        pairs = self._pairs(self._cursors[refilled])
        self._cursors[refilled] += 1
        self._kept[samples] = np.nan
        self._kept[refilled] = pairs[:, 0]
        numbers[is_spent] = pairs[:, 1]
        return numbers


def _each_repeated(parameter: Array, repeats: int) -> Array:
    """The parameter of each sample, in the order in which the samples lie in the stream."""
    return np.repeat(parameter.astype(np.float64), repeats)


def gamma(stream: Stream, repeats: int, alpha: Array) -> Array:
    """Gamma samples, by the method of Marsaglia and Tsang."""
    shapes = _each_repeated(alpha, repeats)
    cursors = np.arange(len(shapes)) * RESERVED_BLOCKS
    normal, uniform = _Supply(stream.normal_pairs, cursors), _Supply(stream.uniform_pairs, cursors)
    result = np.empty(len(shapes))
    exponential, pending = np.flatnonzero(shapes == 1), np.flatnonzero(shapes != 1)
    result[exponential] = -np.log1p(-uniform.draw(exponential))
    scales = np.where(shapes < 1, shapes + 1, shapes) - 1 / 3
    while pending.size:
        x = normal.draw(pending)
        cube = (1 + x / np.sqrt(9 * scales[pending])) ** 3
        is_tried = ~(cube <= 0)
        tried, x, cube = pending[is_tried], x[is_tried], cube[is_tried]
        u = uniform.draw(tried)
        accepted = (u < 1 - 0.0331 * x**4) | (np.log(u) < x * x / 2 + scales[tried] * (1 - cube + np.log(cube)))
        result[tried] = scales[tried] * cube
        pending = np.concatenate([pending[~is_tried], tried[~accepted]])
    small = np.flatnonzero(shapes < 1)
    result[small] *= uniform.draw(small) ** (1 / shapes[small])
    return result.reshape(len(alpha), repeats).T


def poisson(stream: Stream, repeats: int, rate: Array) -> Array:
    """Poisson samples: by Knuth's product for a small rate, and else by Hörmann's transformed rejection."""
    rates = _each_repeated(rate, repeats)
    uniform = _Supply(stream.uniform_pairs, np.arange(len(rates)) * RESERVED_BLOCKS)
    result = np.where(rates < _LARGE_MEAN, 0, rates)  # infinity and NaN stay
    pending = np.flatnonzero(rates < _LARGE_MEAN)
    products = np.ones(len(rates))
    while pending.size:
        products[pending] *= uniform.draw(pending)
        pending = pending[products[pending] > np.exp(-rates[pending])]
        result[pending] += 1
    pending = np.flatnonzero((rates >= _LARGE_MEAN) & np.isfinite(rates))
    while pending.size:
        result[pending], accepted = _try_poisson(rates[pending], uniform.draw(pending) - 0.5, uniform.draw(pending))
        pending = pending[~accepted]
    return result.reshape(len(rate), repeats).T


def _try_poisson(rate: Array, u: Array, v: Array) -> tuple[Array, Array]:
    """Candidates, and which are accepted. The letters and constants are those of Hörmann's algorithm PTRS."""
    b = 0.931 + 2.53 * np.sqrt(rate)
    a = 0.02483 * b - 0.059
    margin = 0.5 - np.abs(u)
    k = np.floor((2 * a / margin + b) * u + rate + 0.43)
    surely = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
    never = (k < 0) | ((margin < 0.013) & (v > margin))
    height = np.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b))
    return k, surely | (~never & (height <= k * np.log(rate) - rate - lgamma(k + 1)))


def binomial(stream: Stream, repeats: int, count: Array, chance: Array) -> Array:
    """Binomial samples: by adding up waiting times for a small mean, and else by Hörmann's transformed rejection."""
    rarer = np.minimum(chance, 1 - chance)  # the rarer outcome is the one that is counted
    counts, chances = _each_repeated(count, repeats), _each_repeated(rarer, repeats)
    is_large = np.repeat(count * rarer >= _LARGE_MEAN, repeats)
    cursors = np.arange(len(counts)) * np.where(is_large, RESERVED_BLOCKS, _INVERSION_BLOCKS)
    uniform = _Supply(stream.uniform_pairs, cursors)
    is_defined = np.isfinite(counts) & ~np.isnan(chances)
    result = np.where(is_defined, 0, np.nan)
    pending = np.flatnonzero(is_defined & ~is_large & (counts > 0) & (chances > 0))
    waited = np.zeros(len(counts))
    while pending.size:
        waited[pending] += np.ceil(np.log(uniform.draw(pending)) / np.log1p(-chances[pending]))
        pending = pending[waited[pending] <= counts[pending]]
        result[pending] += 1
    pending = np.flatnonzero(is_defined & is_large & (counts > 0))
    while pending.size:
        u, v = uniform.draw(pending) - 0.5, uniform.draw(pending)
        result[pending], accepted = _try_binomial(counts[pending], chances[pending], u, v)
        pending = pending[~accepted]
    result = np.where(np.repeat(chance > 0.5, repeats), np.maximum(counts, 0) - result, result)
    return result.reshape(len(count), repeats).T


def _try_binomial(n: Array, p: Array, u: Array, v: Array) -> tuple[Array, Array]:
    """Candidates, and which are accepted. The letters and constants are those of Hörmann's algorithm BTRS."""
    deviation = np.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * deviation
    a = 0.0248 * b + 0.01 * p - 0.0873
    margin = 0.5 - np.abs(u)
    k = np.floor((2 * a / margin + b) * u + n * p + 0.5)
    mode = np.floor((n + 1) * p)
    surely = (margin >= 0.07) & (v <= 0.92 - 4.2 / b)
    height = np.log(v * (2.83 + 5.1 / b) * deviation / (a / margin**2 + b))
    ways = lgamma(mode + 1) + lgamma(n - mode + 1) - lgamma(k + 1) - lgamma(n - k + 1)
    return k, surely | ((k >= 0) & (k <= n) & (height <= ways + (k - mode) * np.log(p / (1 - p))))


def bounded_normal(stream: Stream, repeats: int, means: Array, deviations: Array, lows: Array, highs: Array) -> Array:
    """Normal samples between bounds. Each set of parameters reads on in the stream where the one before stopped."""
    if not ((deviations > 0) & (lows < highs) & (np.isfinite(lows) | np.isfinite(highs))).all():
        raise ValueError("it needs positive deviations, and rising bounds of which at least one is finite")
    is_mirrored = np.isinf(lows) | (highs < means)
    scales = np.where(is_mirrored, -deviations, deviations)
    starts = (np.where(is_mirrored, highs, lows) - means) / scales
    stops = (np.where(is_mirrored, lows, highs) - means) / scales
    result = np.empty((repeats, len(means)), means.dtype)
    for column in range(len(means) if repeats else 0):
        result[:, column], stream = _standard_between(stream, repeats, starts[column], stops[column])
    return np.asarray(result * scales + means)


def _standard_between(stream: Stream, count: int, low: Array, high: Array) -> tuple[Array, Stream]:
    """Standard normal samples between bounds, and the stream after them."""
    rounds = count + 8
    while True:
        candidates, accepted, blocks_per_round = _propose(stream, rounds, low, high)
        places = np.flatnonzero(accepted)[:count]
        if len(places) == count:
            used_rounds = int(places[-1]) // candidates.shape[1] + 1
            return candidates.reshape(-1)[places], stream.skipped(used_rounds * blocks_per_round)
        if rounds > _MOST_REJECTIONS * (len(places) + 1):
            raise ValueError(f"it finds no samples between {low} and {high} deviations from the mean")
        rounds *= 4


def _propose(stream: Stream, rounds: int, low: Array, high: Array) -> tuple[Array, Array, int]:
    """A row of candidates for each round, which are accepted, and the blocks that a round takes (Robert, 1995)."""
    dtype = DType.of(low.dtype)
    per_block = 2 if dtype == "float64" else 4
    if (low < -_WIDE_BOUND and high >= 0) or (high > _WIDE_BOUND and low <= 0):
        z = stream.normal(rounds * per_block, dtype).reshape(rounds, per_block)
        return z, (low <= z) & (z <= high), 1
    root = np.sqrt(low * low + 4)
    if high - low < 2 * np.exp(0.5 + low * (low - root) / 4) / (low + root):
        position, u = stream.uniform(rounds * 2 * per_block, dtype).reshape(rounds, 2, per_block).swapaxes(0, 1)
        z = position * (high - low) + low
        return z, u <= np.exp((np.maximum(low, 0) ** 2 - z * z) / 2), 2
    pairs = stream.uniform(rounds * per_block, dtype).reshape(rounds, per_block)
    decay = (low + root) / 2
    z = low - np.log(pairs[:, ::2]) / decay
    return z, (pairs[:, 1::2] <= np.exp(-((decay - z) ** 2) / 2)) & (z < high), 1
