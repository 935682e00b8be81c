"""Softmax, hard swish and resizing of quantized numbers, and the rounding of floats before a product with such."""

from __future__ import annotations

import itertools

import numpy as np

from workbench.graph import Array
from workbench.kernels.arrays import along_axis, round_half_away
from workbench.kernels.images.resizing import Grid
from workbench.kernels.quantized.fixed_point import LONG, Multiplier, high_product, saturated, shifted_right
from workbench.kernels.types import Result

_WHOLE_BITS = 5  # of a difference of logits
_SUM_BITS = 12  # before the point, in the sum of a row's powers


def softmax_powers(step: float) -> Array:
    """`exp(-k * step)` with 31 bits after the point, for each distance k between two codes of 8 bits."""
    multiplier = Multiplier.of(min(step * 2 ** (31 - _WHOLE_BITS), 2**31 - 1))
    reach = ((2**_WHOLE_BITS - 1) << (31 - _WHOLE_BITS)) >> np.maximum(multiplier.exponent, 0)
    distances = np.arange(256)
    powers = LONG.exp(multiplier.times(-np.minimum(distances, reach)), _WHOLE_BITS)
    return np.where(distances <= reach, powers, 0)


def softmax_steps(codes: Array, powers: Array, bits: int) -> Result:
    """The softmax along the last axis, in steps of `2**-bits`."""
    each = powers[codes.max(-1, keepdims=True).astype(np.int64) - codes]
    sums = shifted_right(each, _SUM_BITS).sum(-1, keepdims=True)
    length = np.frexp(sums)[1].astype(np.int64)
    reciprocal = LONG.reciprocal_of_one_plus(((sums << 32) >> length) - 2**31)
    return shifted_right(high_product(reciprocal, each), length + _SUM_BITS - 1 - bits)


def hard_swish_steps(steps: Array, scale: np.float32, result_scale: np.float32) -> Result:
    """`x * relu6(x + 3) / 6` in 16 bits, from and to steps from a zero point."""
    fine, fine_scale = steps << 7, scale / np.float32(128)
    to_result, to_gate = Multiplier.of(fine_scale / result_scale), Multiplier.of(fine_scale / np.float32(3 / 32768))
    exponent = int(to_gate.exponent)
    gate = high_product(saturated(fine << max(exponent - 1, 0), 16), to_gate.short_fraction, 16)
    gate = saturated(gate << 1, 16) if exponent > 0 else shifted_right(gate, -exponent)
    product = ((gate + 2**15) >> 1) * high_product(fine, to_result.short_fraction, 16)
    return shifted_right(np.sign(product) * (np.abs(product) >> 15), max(-int(to_result.exponent), 0))


def resized_codes(images: Array, sizes: tuple[int, int], grid: Grid) -> Result:
    """Bilinear resizing, with ten bits for the place of a sample between two pixels."""
    result = images.astype(np.int64)
    for axis, new in enumerate(sizes, 1):
        old, corner = images.shape[axis], int(grid.corners and new > 1)
        step = (1024 * (old - corner) + (new - corner) // 2) // (new - corner)
        places = np.arange(new) * step + (step // 2 - 512 if grid.centres else 0)
        low, high = np.maximum(places, 0) >> 10, np.maximum(places + 1023, 0) >> 10
        share = along_axis(places - 1024 * low, axis, 4)
        result = result.take(low, axis, mode="clip") * (1024 - share) + result.take(high, axis, mode="clip") * share
    return shifted_right(result, 20)


def resized_bytes(images: Array, sizes: tuple[int, int], grid: Grid) -> Result:
    """Bilinear resizing of uint8: in float32, with the four terms in the order that decides how halves round."""
    corners = []
    for axis, new in enumerate(sizes, 1):
        places = grid.sources(images.shape[axis], new)
        low = np.maximum(np.floor(places), 0)
        share = along_axis(places - low, axis, 4)
        corners.append([(low.astype(int), 1 - share), (np.ceil(places).astype(int), share)])
    total = sum(
        images.take(rows, 1, mode="clip").take(columns, 2, mode="clip") * down * across
        for (columns, across), (rows, down) in itertools.product(*reversed(corners))
    )
    return np.floor(total + np.float32(0.5))


def rounded_to_bytes(rows: Array, *, is_symmetric: bool) -> Array:
    """Rows of float32, each with the values that 8 bits over its own range can hold."""
    low = rows.min(-1, keepdims=True, initial=0)
    high = rows.max(-1, keepdims=True, initial=0)
    if is_symmetric:
        reach = np.maximum(-low, high)
        reach[reach == 0] = 1
        return np.asarray(round_half_away(rows * (127 / reach)).clip(-127, 127) * (reach / 127))
    exact_scale = np.where(low == high, 1, (high.astype(np.float64) - low) / 255)
    zero = round_half_away(-128 - low / exact_scale).clip(-128, 127).astype(np.float32)
    scale = exact_scale.astype(np.float32)
    return np.asarray((round_half_away(zero + rows * (1 / scale)).clip(-128, 127) - zero) * scale)
