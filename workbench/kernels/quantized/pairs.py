"""Elementwise functions of two arrays of bytes, by a table of what each pair of codes gives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.graph import Array
from workbench.kernels.threads import PASS, Index, blocks, expect, share

_WORTH_A_TABLE = 1 << 12
_BLOCK = 1 << 17


def suits_a_table(a: Array, b: Array) -> bool:
    return a.size >= _WORTH_A_TABLE and a.shape == b.shape and a.dtype.char in "bB" and b.dtype.char in "bB"


def table_of_pairs(function: Callable[[Array, Array], Array], first: np.dtype[Any], second: np.dtype[Any]) -> Array:
    codes = np.arange(256, dtype=np.uint8)
    return function(codes.view(first)[:, None], codes.view(second)).ravel()


def looked_up(table: Array, a: Array, b: Array) -> Array:
    result = np.empty(a.shape, table.dtype)

    def look_up(index: Index) -> None:
        places = a[index].view(np.uint8).astype(np.uint16)
        places <<= 8
        places += b[index].view(np.uint8)
        table.take(places, out=result[index], mode="wrap")

    expect(a.size)
    cost = a.size * 8 * PASS
    share(look_up, blocks(a.shape, cost, _BLOCK), cost)
    return result
