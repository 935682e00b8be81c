"""Codes that are stored in less than a byte each."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from workbench.errors import WorkbenchError
from workbench.graph import Array, Size
from workbench.graph.dim import ceil_divide


class Packing(NamedTuple):
    """Each `group` of codes is one number in base `radix`. These follow one another, with their lowest bits first."""

    radix: int
    group: int

    @property
    def width(self) -> int:
        """The bits that a group takes."""
        combinations: int = self.radix**self.group
        return (combinations - 1).bit_length()

    def word_count(self, count: Size, word: np.dtype[Any]) -> Size:
        """The words that so many codes take."""
        return ceil_divide(ceil_divide(count, self.group) * self.width, 8 * word.itemsize)

    def packed(self, codes: Array, word: np.dtype[Any]) -> Array:
        """The words for the codes along the last axis."""
        if codes.size and int(codes.max()) >= self.radix:
            raise ValueError(f"its codes must be below {self.radix}, but one is {codes.max()}")
        *rows, count = codes.shape
        groups = -(-count // self.group)
        digits = _lengthened(codes, groups * self.group).reshape(*rows, groups, self.group)
        numbers = (digits * self._place_values).sum(-1, self._place_values.dtype, keepdims=True)
        bits = np.unpackbits(numbers.view(np.uint8), -1, self.width, "little")
        return _as_words(bits.reshape(*rows, groups * self.width), word)

    def unpacked(self, words: Array, count: int) -> Array:
        """The first `count` codes in the words along the last axis."""
        rows, groups = words.shape[:-1], -(-count // self.group)
        bits = np.unpackbits(np.ascontiguousarray(words).view(np.uint8), -1, groups * self.width, "little")
        numbers = _as_words(bits.reshape(*rows, groups, self.width), self._place_values.dtype)
        if numbers.size and int(numbers.max()) >= self.radix**self.group:
            raise ValueError(f"{numbers.max()} is not a group of {self.group} codes below {self.radix}")
        digits: Array = numbers // self._place_values % np.uint16(self.radix)
        return digits.astype(np.uint8).reshape(*rows, groups * self.group)[..., :count]

    @property
    def _place_values(self) -> Array:
        narrowest = np.min_scalar_type(2**self.width - 1)
        return np.array([self.radix**place for place in range(self.group)], narrowest)


def _lengthened(x: Array, length: int) -> Array:
    result = np.zeros((*x.shape[:-1], length), x.dtype)
    result[..., : x.shape[-1]] = x
    return result


def _as_words(bits: Array, word: np.dtype[Any]) -> Array:
    octets = np.packbits(bits, -1, "little")
    words = -(-octets.shape[-1] // word.itemsize)
    return _lengthened(octets, words * word.itemsize).view(word)


class BlockFormat(NamedTuple):
    """One of GGUF's formats for weights. `decode` takes a row of bytes for each block, and gives float32."""

    elements: int
    bytes: int
    decode: Callable[[Array], Array]


def _scales(blocks: Array, dtype: type[np.generic]) -> Array:
    """The number with which each block begins."""
    return blocks[:, : np.dtype(dtype).itemsize].copy().view(dtype).astype(np.float32)


def _q8_1(blocks: Array) -> Array:
    return np.asarray(_scales(blocks, np.float16) * blocks[:, 4:].view(np.int8))


def _q8_k(blocks: Array) -> Array:
    return np.asarray(_scales(blocks, np.float32) * blocks[:, 4:260].view(np.int8))


def _q1_0(blocks: Array) -> Array:
    scales = _scales(blocks, np.float16)
    return np.where(Packing(2, 1).unpacked(blocks[:, 2:], 128), scales, -scales)


def _q2_0(blocks: Array) -> Array:
    codes = Packing(4, 1).unpacked(blocks[:, 2:], 64).astype(np.float32)
    return np.asarray(_scales(blocks, np.float16) * (codes - 1))


_NOT_DECODED_BY_GGUF = {
    "Q1_0": BlockFormat(128, 18, _q1_0),
    "Q2_0": BlockFormat(64, 18, _q2_0),
    "Q8_1": BlockFormat(32, 36, _q8_1),
    "Q8_K": BlockFormat(256, 292, _q8_k),
}


_DECODED_BY_GGUF = {  # the elements and the bytes of a block, so that shapes and costs need no such package
    "Q4_0": (32, 18), "Q4_1": (32, 20), "Q5_0": (32, 22), "Q5_1": (32, 24), "Q8_0": (32, 34),
    "Q2_K": (256, 84), "Q3_K": (256, 110), "Q4_K": (256, 144), "Q5_K": (256, 176), "Q6_K": (256, 210),
    "IQ1_S": (256, 50), "IQ1_M": (256, 56), "IQ2_XXS": (256, 66), "IQ2_XS": (256, 74), "IQ2_S": (256, 82),
    "IQ3_XXS": (256, 98), "IQ3_S": (256, 110), "IQ4_NL": (32, 18), "IQ4_XS": (256, 136),
    "TQ1_0": (256, 54), "TQ2_0": (256, 66), "MXFP4": (32, 17), "NVFP4": (64, 36),
}  # fmt: skip


def _decoded_by_gguf(name: str, blocks: Array) -> Array:
    try:
        import gguf
    except ImportError:
        advice = 'Run `pip install ".[gguf]"` in a checkout of the workbench, or `pip install gguf`.'
        raise WorkbenchError(f"decoding {name} needs the extra gguf. {advice}") from None
    return gguf.dequantize(blocks, gguf.GGMLQuantizationType[name])


def block_format(name: str) -> BlockFormat:
    """The format with a name such as "Q4_K". Raises KeyError if there is none."""
    if name in _NOT_DECODED_BY_GGUF:
        return _NOT_DECODED_BY_GGUF[name]
    elements, size = _DECODED_BY_GGUF[name]
    return BlockFormat(elements, size, partial(_decoded_by_gguf, name))
