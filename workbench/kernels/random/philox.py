"""The Philox 4x32-10 generator, and the ways in which TensorFlow turns its bits into samples."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from workbench.graph import Array, DType
from workbench.graph.dtypes import FLOAT64

_WORD = 0xFFFFFFFF
_LONG = (1 << 64) - 1
RESERVED_BLOCKS = 256
"""How far the counter moves for each sample that a stateful op draws."""


class Stream(NamedTuple):
    """A key of 64 bits and a counter of 128."""

    key: int
    counter: int

    @staticmethod
    def seeded(seed: int, seed2: int) -> Stream:
        """The stream of a stateful op."""
        return Stream(seed & _LONG, (seed2 & _LONG) << 64)

    @staticmethod
    def scrambled(seed: Array) -> Stream:
        """The stream of a stateless op."""
        if seed.shape != (2,):
            raise ValueError(f"its seed must have the shape [2], but has {list(seed.shape)}")
        first, second = seed.tolist()
        a, b, c, d = Stream(0x02461E293EC8F720, first & _LONG | (second & _LONG) << 64).words(4).tolist()
        return Stream(a | b << 32, (c | d << 32) << 64)

    def blocks(self, offsets: Array) -> Array:
        """Four words, along a new last axis, for each offset from the counter."""
        low = offsets.astype(np.uint64) + np.uint64(self.counter & _LONG)
        high = (low < np.uint64(self.counter & _LONG)) + np.uint64(self.counter >> 64 & _LONG)
        a, b, c, d = low & _WORD, low >> 32, high & _WORD, high >> 32
        first, second = self.key & _WORD, self.key >> 32
        for _ in range(10):
            left, right = a * 0xD2511F53, c * 0xCD9E8D57
            a, b, c, d = right >> 32 ^ b ^ first, right & _WORD, left >> 32 ^ d ^ second, left & _WORD
            first, second = (first + 0x9E3779B9) & _WORD, (second + 0xBB67AE85) & _WORD
        return np.stack([a, b, c, d], -1).astype(np.uint32)

    def skipped(self, blocks: int) -> Stream:
        """The stream from a later block on."""
        return Stream(self.key, self.counter + blocks)

    def uniform_pairs(self, offsets: Array) -> Array:
        """The two uniform float64 samples of the block at each offset."""
        return _unit(self.blocks(offsets).reshape(-1), FLOAT64).reshape(-1, 2)

    def normal_pairs(self, offsets: Array) -> Array:
        """The two normal float64 samples of the block at each offset."""
        return _normal(self.blocks(offsets).reshape(-1), FLOAT64).reshape(-1, 2)

    def permutation(self, count: int) -> Array:
        """The order that a Fisher-Yates shuffle gives. It takes a word for each place but the last."""
        places = np.arange(max(count - 1, 0))
        partners = places + self.words(len(places)) % (count - places)
        order = list(range(count))
        for place, partner in enumerate(partners.tolist()):
            order[place], order[partner] = order[partner], order[place]
        return np.array(order, np.int64)

    def words(self, count: int) -> Array:
        return self.blocks(np.arange(-(-count // 4))).reshape(-1)[:count]

    def bits(self, count: int, dtype: DType) -> Array:
        """Unsigned integers as wide as the dtype."""
        return self.words(2 * count).view(np.uint64) if dtype.numpy.itemsize == 8 else self.words(count)

    def uniform(self, count: int, dtype: DType) -> Array:
        return _unit(self.words(count * _width(dtype)), dtype).astype(dtype.numpy)

    def normal(self, count: int, dtype: DType) -> Array:
        return _normal(self.words((count + count % 2) * _width(dtype)), dtype)[:count].astype(dtype.numpy)

    def truncated_normal(self, count: int, dtype: DType) -> Array:
        """Each few samples have a stretch of the stream to themselves, and are the first there within 2 of zero."""
        group = 4 // _width(dtype)
        starts = np.arange(-(-count // group)) * (group * RESERVED_BLOCKS // 4)
        drawn = _normal(self.blocks(starts[:, None] + np.arange(16 // group)).reshape(-1), dtype).reshape(-1, 16)
        kept = np.take_along_axis(drawn, np.argsort(np.abs(drawn) >= 2, 1, "stable")[:, :group], 1)
        return kept.reshape(-1)[:count].astype(dtype.numpy)


def _width(dtype: DType) -> int:
    """How many words one sample takes."""
    return 2 if dtype == "float64" else 1


def _unit(words: Array, dtype: DType) -> Array:
    """Floats in [0, 1), whose mantissas are the low bits."""
    if dtype == "float64":
        return np.asarray(((words[::2] & 0xFFFFF) * 2.0**32 + words[1::2]) / 2.0**52)
    steps = 1 << {"float16": 10, "bfloat16": 7}.get(dtype.name, 23)
    return np.asarray((words & (steps - 1)).astype(np.float32) / steps)


def _normal(words: Array, dtype: DType) -> Array:
    """The Box-Muller transform."""
    unit = _unit(words, dtype if dtype == "float64" else DType.of("float32"))
    radius = np.sqrt(-2 * np.log(np.maximum(unit[::2], 1e-7)))
    angle = (2 * math.pi * unit[1::2].astype(np.float64)).astype(unit.dtype)
    return np.stack([np.sin(angle) * radius, np.cos(angle) * radius], -1).reshape(-1)


def pick_classes(logits: Array, unit: Array) -> Array:
    """For each row of logits, the classes on which that row's numbers from [0, 1) fall."""
    if not logits.shape[1]:
        raise ValueError("it needs at least one class")
    finite = np.where(np.isfinite(logits), logits.astype(np.float64), -np.inf)
    totals = np.nan_to_num(np.exp(finite - finite.max(1, keepdims=True))).cumsum(1)
    return np.array([row.searchsorted(u * row[-1], "right") for row, u in zip(totals, unit, strict=True)])
