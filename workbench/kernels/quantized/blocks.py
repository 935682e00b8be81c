"""Codes of 2, 4 or 8 bits that share bytes, the first in the lowest bits, with a scale for each block of them."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from workbench.graph import Array
from workbench.kernels.products.matrices import stacked_product

_SLAB = 1 << 18
"""How many weights are unpacked at once. As floats they fit in a processor's cache."""


@cache
def _codes_by_byte(bits: int) -> Array:
    shifts = np.arange(0, 8, bits)
    return ((np.arange(256)[:, None] >> shifts) % (1 << bits)).astype(np.float32)


def unpacked_codes(packed: Array, bits: int) -> Array:
    """The codes in the bytes along the last axis, as a new array of float32."""
    codes = _codes_by_byte(bits).take(packed, 0)
    return codes.reshape(*packed.shape[:-1], packed.shape[-1] * 8 // bits)


class BlockMatrix(NamedTuple):
    """A matrix [rows, width], each row of which is cut into blocks. The last block may be padded."""

    packed: Array
    """[rows, blocks, bytes]"""
    scales: Array
    """[rows, blocks]"""
    zeros: Array
    """[rows, blocks], as float32."""
    bits: int
    width: int
    groups: Array | None = None
    """For each column, the block whose scale and zero point it has, if that is not the block that it lies in."""

    def _transposed(self, rows: slice) -> Array:
        """Some rows, as the columns of a new array of float32."""
        packed = np.ascontiguousarray(self.packed[rows].transpose(1, 2, 0))
        blocks, length, count = packed.shape
        per_byte = 8 // self.bits
        values = np.empty((blocks, length, per_byte, count), np.float32)
        for place in range(per_byte):
            values[:, :, place] = (packed >> place * self.bits) & ((1 << self.bits) - 1)
        columns = values.reshape(blocks * length * per_byte, count)[: self.width]
        zeros = np.ascontiguousarray(self.zeros[rows].T)
        scales = np.ascontiguousarray(self.scales[rows].T)
        if self.groups is None:
            values -= zeros[:, None, None]
            values *= scales[:, None, None]
        else:
            columns -= zeros[self.groups]
            columns *= scales[self.groups]
        return columns

    def transposed(self) -> Array:
        """The whole matrix as float32 [width, rows], which is how BLAS reads it fastest for one vector."""
        result = np.empty((self.width, len(self.packed)), np.float32)
        for rows in self._slabs():
            result[:, rows] = self._transposed(rows)
        return result

    def applied_to(self, x: Array) -> Array:
        """`x @ self.transposed()`, for which only a few rows are unpacked at a time."""
        result = np.empty((*x.shape[:-1], len(self.packed)), np.float32)
        for rows in self._slabs():
            result[..., rows] = stacked_product(x, self._transposed(rows))
        return result

    def _slabs(self) -> list[slice]:
        step = max(_SLAB // max(self.width, 1), 1)
        return [slice(start, start + step) for start in range(0, len(self.packed), step)]
