"""Draws the numbers of one made-up feed."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from workbench.feeds.pixels import Pixels
from workbench.graph import Array, DType

_WIDEST = 20.0  # past the limits of the usual activations


class Spread(IntEnum):
    """How far the numbers go. Bolder ones find more faults, and fewer models can run on them."""

    LEAST = 0  # integers are 0 or 1, whatever they select from
    GENTLE = 1  # floats are positive, and masks hide nothing
    SIGNED = 2
    WIDE = 3
    LARGE = 4  # floats lie between 1 and 255, for a model that finds nothing in smaller ones


class Known(NamedTuple):
    """What the numbers of an input stand for."""

    indices: range | None = None
    is_mask: bool = False
    landmarks: tuple[float, ...] = ()
    pixels: Pixels | None = None


def drawn(dtype: DType, shape: tuple[int, ...], known: Known, spread: Spread, random: np.random.Generator) -> Array:
    """An array of numbers or flags."""
    if dtype == "bool":
        values = _mask(shape, spread, random) if known.is_mask else random.random(shape) < 0.5
    elif known.indices is not None:
        values = _spanning(known.indices[:2] if spread is Spread.LEAST else known.indices, dtype, shape, random)
    elif known.is_mask:
        values = _mask(shape, spread, random)
    elif dtype.is_complex:
        values = _floats(shape, known, spread, random) + 1j * _floats(shape, known, spread, random)
    elif dtype.is_float:
        import ml_dtypes

        largest = float(ml_dtypes.finfo(dtype.numpy).max)  # type: ignore[no-untyped-call]
        values = np.clip(_floats(shape, known, spread, random), -largest, largest)
    else:
        values = _integers(dtype, shape, spread, random)
    array = np.array(values).astype(dtype.numpy)
    landmarks = [each for each in known.landmarks if can_hold(dtype, known, each)]
    return _planted(array, landmarks, random) if spread is Spread.WIDE else array


def can_hold(dtype: DType, known: Known, number: float) -> bool:
    """Whether a number is among those that an input may have."""
    if known.is_mask and known.indices is None:
        return number in (0, 1)
    if known.indices is not None or not (dtype.is_float or dtype.is_complex):
        return number == int(number) and int(number) in (known.indices or _whole_range(dtype))
    return abs(number) < 1e4  # a larger one is a guard against overflow, and no number to expect


def _whole_range(dtype: DType) -> range:
    import ml_dtypes

    if dtype.is_float:
        return range(2 ** (ml_dtypes.finfo(dtype.numpy).nmant + 1))  # type: ignore[no-untyped-call]
    limits = ml_dtypes.iinfo(dtype.numpy)  # type: ignore[no-untyped-call]
    return range(int(limits.min), int(limits.max) + 1)


def _spanning(numbers: range, dtype: DType, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """Whole numbers from all of a range, as far as the type holds it, with its two ends among them."""
    held = _whole_range(dtype)
    low = max(numbers.start, held.start)
    high = max(min(numbers.stop, held.stop) - 1, low)
    return _planted(np.asarray(random.integers(low, high, shape, endpoint=True)), [low, high], random)


def _planted(array: Array, numbers: list[float], random: np.random.Generator) -> Array:
    """The array with each of these numbers at some place, if that leaves it others."""
    if array.size > len(numbers):
        array.flat[random.choice(array.size, len(numbers), replace=False)] = numbers
    return array


def _mask(shape: tuple[int, ...], spread: Spread, random: np.random.Generator) -> Array:
    """Each row starts with ones, as when texts of different lengths are padded."""
    if spread <= Spread.GENTLE or not shape or not shape[-1]:
        return np.ones(shape)
    lengths = random.integers(1, max(shape[-1], 2), (*shape[:-1], 1))
    return np.asarray(np.arange(shape[-1]) < lengths)


def _floats(shape: tuple[int, ...], known: Known, spread: Spread, random: np.random.Generator) -> Array:
    if spread <= Spread.GENTLE:
        if known.pixels is not None:
            black, white = known.pixels.ends.mean(1)
            return np.asarray(random.uniform(black, white, shape))
        return np.asarray(random.uniform(0.1, 0.9, shape))
    if spread is Spread.LARGE:
        return np.asarray(random.uniform(1, 255, shape))
    is_wide = spread is Spread.WIDE
    magnitudes = _WIDEST ** random.uniform(-1, 1, shape) if is_wide else np.abs(random.normal(size=shape))
    is_negative = random.permutation(np.size(magnitudes)).reshape(shape) % 2 == is_wide  # a lone one gets each sign
    values = np.where(is_negative, -magnitudes, magnitudes)
    if not is_wide:
        return values
    return _planted(values, [_WIDEST, -_WIDEST], random) if values.size > 2 else np.copysign(_WIDEST, values)


def _integers(dtype: DType, shape: tuple[int, ...], spread: Spread, random: np.random.Generator) -> Array:
    """Integers of which nothing is known. They may be counts or lengths, so only the widest spread has large ones."""
    size = dtype.numpy.itemsize
    if spread > Spread.LEAST and (size == 1 or (size == 2 and spread > Spread.GENTLE)):
        return _spanning(_whole_range(dtype), dtype, shape, random)
    if spread is Spread.WIDE:
        return _spanning(range(-300, 301), dtype, shape, random)
    if spread is Spread.SIGNED:
        return _spanning(range(1, 25), dtype, shape, random)
    if not shape:
        return np.array(3)
    counts = random.integers(0, 2, shape)
    counts.flat[:1] = 1
    return counts
