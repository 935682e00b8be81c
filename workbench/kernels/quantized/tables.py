"""Functions of numbers with 16 bits, by tables of 513 entries and a straight line between each two."""

from __future__ import annotations

from functools import cache

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import round_half_away
from workbench.kernels.quantized.fixed_point import Multiplier, saturated
from workbench.kernels.types import ArrayFunction, Result

_STEPS = 512
_LEAST_LOGIT = -10.0


def table_of(function: ArrayFunction, scale: float, zero: int, result_scale: float) -> Array:
    """Each entry is moved by half of what the line misses in the middle of its step. All is in float32."""
    low, high = np.float32(scale) * (np.array([-32768, 32767], np.float32) - zero)
    step = (high - low) / _STEPS
    result_low, result_high = np.float32(result_scale) * np.array([-32768, 32767], np.float32)
    per_unit = 65536 / (result_high - result_low)
    places = low + np.arange(_STEPS + 1, dtype=np.float32) * step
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
    powers = table_of(lambda x: np.exp(x.astype(float)).astype(np.float32), -_LEAST_LOGIT / 65535, 32767, 2 / 65535)
    return powers, table_of(lambda x: (1 / (1 + x.astype(float))).astype(np.float32), 1 / 65535, -32768, 2 / 65535)


def softmax_codes(codes: Array, step: float) -> Result:
    """The softmax along the last axis, with 15 bits after the point. `step` is what one code adds to a logit."""
    powers, reciprocals = _softmax_tables()
    below = codes.astype(np.int64) - codes.max(-1, keepdims=True)
    each = interpolated(powers, saturated(Multiplier.of(step / (-_LEAST_LOGIT / 65535)).times(below) + 32767, 16))
    sums = each.sum(-1, keepdims=True)
    length = np.frexp(sums)[1].astype(np.int64)
    reciprocal = interpolated(reciprocals, saturated((((sums << (31 - length)) + 2**13) >> 14) - 3 * 2**15, 16))
    return np.clip((each * reciprocal + (1 << (length - 2))) >> (length - 1), 0, 32767)
