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

    def real_rows(self, rows: slice) -> Array:
        """Some rows, as a new array of float32."""
        values = unpacked_codes(self.packed[rows], self.bits)
        count, blocks, block_size = values.shape
        columns = values.reshape(count, blocks * block_size)[:, : self.width]
        if self.groups is None:
            values -= self.zeros[rows, :, None]
            values *= self.scales[rows, :, None]
        else:
            columns -= self.zeros[rows][:, self.groups]
            columns *= self.scales[rows][:, self.groups]
        return columns

    def real(self) -> Array:
        """The whole matrix, as float32."""
        result = np.empty((len(self.packed), self.width), np.float32)
        for rows in self._slabs():
            result[rows] = self.real_rows(rows)
        return result

    def applied_to(self, x: Array) -> Array:
        """`x @ self.real().T`, for which only a few rows are unpacked at a time."""
        result = np.empty((*x.shape[:-1], len(self.packed)), np.float32)
        for rows in self._slabs():
            result[..., rows] = stacked_product(x, self.real_rows(rows).T)
        return result

    def _slabs(self) -> list[slice]:
        step = max(_SLAB // max(self.width, 1), 1)
        return [slice(start, start + step) for start in range(0, len(self.packed), step)]
