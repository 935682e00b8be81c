"""Functions of numbers with 16 bits, by tables and a straight line between each two."""

from __future__ import annotations

from functools import cache

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import round_half_away
from workbench.kernels.quantized.fixed_point import Multiplier, saturated
from workbench.kernels.types import ArrayFunction, Result

_STEPS = 512
_LEAST_LOGIT = -10.0


def table_of(function: ArrayFunction, scale: np.floating, zero: int, result_scale: np.floating) -> Array:
    """513 entries, each moved by half of what the line misses in the middle of its step, in the scales' precision."""
    limits = np.array([-32768, 32767], scale.dtype)
    low, high = scale * (limits - zero)
    step = (high - low) / _STEPS
    result_low, result_high = result_scale * limits
    per_unit = 65536 / (result_high - result_low)
    places = low + np.arange(_STEPS + 1, dtype=scale.dtype) * step
    values = function(places) * per_unit
    starts = round_half_away(values[:-1])
    misses = round_half_away((values[1:] + starts) / 2) - round_half_away(function(places[:-1] + step / 2) * per_unit)
    entries = np.append(starts - round_half_away(misses / 2), round_half_away(function(high[None]) * per_unit))
    return np.asarray(saturated(np.nan_to_num(entries), 16), np.int64)


def interpolated(table: Array, codes: Array) -> Result:
    codes = np.asarray(codes, np.int64)
    index = _STEPS // 2 + (codes >> 7)
    slope = (table[index + 1] - table[index]).astype(np.int16)
    return table[index] + ((slope * (codes & 127) + 64) >> 7)


@cache
def _softmax_tables() -> tuple[Array, Array]:
    """For the powers from exp(-10) to 1, and for the reciprocals of 1 to 2."""
    unit = np.float64(1 / 65535)
    powers = table_of(np.exp, -_LEAST_LOGIT * unit, 32767, 2 * unit)
    return powers, table_of(lambda x: 1 / (1 + x), unit, -32768, 2 * unit)


def softmax_codes(codes: Array, step: float) -> Result:
    """The softmax along the last axis, with 15 bits after the point. `step` is what one code adds to a logit."""
    powers, reciprocals = _softmax_tables()
    below = codes.astype(np.int64) - codes.max(-1, keepdims=True)
    each = interpolated(powers, saturated(Multiplier.of(step / (-_LEAST_LOGIT / 65535)).times(below) + 32767, 16))
    sums = each.sum(-1, keepdims=True)
    length = np.frexp(sums)[1].astype(np.int64)
    reciprocal = interpolated(reciprocals, saturated((((sums << (31 - length)) + 2**13) >> 14) - 3 * 2**15, 16))
    return np.clip((each * reciprocal + (1 << (length - 2))) >> (length - 1), 0, 32767)


@cache
def _sigmoid_table() -> Array:
    """256 entries, 1/24 apart, with 16 bits after the point. Each is moved by half of what the line misses."""
    values = 2**16 / (1 + np.exp(-np.arange(513) / 48))
    starts, middles, ends = values[:-2:2], values[1::2], values[2::2]
    return np.append(np.round(starts + middles / 2 - (starts + ends) / 4)[:-1], 2**16 - 1).astype(np.int64)


def _upper_sigmoid(codes: Array, scale: float, bits: int) -> tuple[Array, Array]:
    """The places of the codes in the table, with so many bits after the point, and the entries for their sizes."""
    multiplier, shift = scale * 3 * 2**12, 0
    while multiplier <= 32767 / 2 and shift <= 30:
        multiplier, shift = multiplier * 2, shift + 1
    places = (codes.astype(np.int64) * int(multiplier) + (1 << shift >> 1)) >> shift
    index, share = np.divmod(np.minimum(np.abs(places), 255 << bits), 1 << bits)
    low, high = _sigmoid_table().take([index, index + 1], mode="clip")
    return places, (low << bits) + share * (high - low)


def sigmoid_codes(codes: Array, scale: float) -> Result:
    places, upper = _upper_sigmoid(codes, scale, 9)
    upper = np.where(np.abs(places) >= 255 << 9, 0x7FFF << 10, upper)
    return (np.where(places >= 0, upper, 2**25 - 1 - upper) + 2**9) >> 10


def tanh_codes(codes: Array, scale: float) -> Result:
    places, upper = _upper_sigmoid(codes, scale, 8)
    return (np.where(places >= 0, upper - 2**23, 2**23 - 1 - upper) + 2**7) >> 8
