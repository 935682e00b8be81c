"""The ops that move blocks of an image into the batch, and back."""

from __future__ import annotations

import math

import numpy as np

from workbench.errors import ShapeError
from workbench.families.checks import checked, length, padding_pairs, sizes_or_unknown
from workbench.graph import Array, Size
from workbench.graph.dim import at_least, product
from workbench.kernels.layout.padding import padded
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import (
    divides,
    non_negative,
    unknown,
)


def _divided(size: Size, by: Size) -> Size:
    if not divides(by, size):
        raise ShapeError(f"the size {size} is no multiple of the block's {by}")
    return size // by


class _BatchBlocks(Op):
    """Moves blocks between the batch and the axes after it. The block is an input, or else a square."""

    side = 0

    def block(self, given: tuple[Fact, ...]) -> Dims | None:
        if len(given) == 1:
            block: Dims = (self.side,) * 2
        else:
            count = length(given[0])
            if not isinstance(count, int) or unknown(count) is None:
                return None
            block = sizes_or_unknown(given[0], count, "the block")
        if any(at_least(size, 1) is False for size in block):
            raise ShapeError(f"the block {list(block)} must have positive sizes")
        return block

    def moved_dims(self, batch: Size, sizes: Dims, block: Dims, margins: list[Size]) -> Dims:
        """The new sizes of the batch and of the block's axes. A margin is all that one axis is padded or cropped by."""
        raise NotImplementedError

    def infer(self, x: Fact, *given: Fact) -> Inferred:
        block = self.block(given)
        if block is None:
            return unknown(x.rank)
        dims = x.with_min_rank(len(block) + 1) if len(given) == 2 else x.with_rank(4)
        margins = [before + after for before, after in padding_pairs(given[-1], len(block)) or ()]
        if dims is None:
            return None
        end = len(block) + 1
        return self.moved_dims(dims[0], dims[1:end], block, margins) + dims[end:]

    def block_of(self, given: tuple[Array, ...]) -> list[int]:
        return list(given[0].tolist()) if len(given) == 2 else [self.side] * 2


class SpaceToBatch(_BatchBlocks):
    def moved_dims(self, batch: Size, sizes: Dims, block: Dims, margins: list[Size]) -> Dims:
        axes = zip(sizes, block, margins, strict=True)
        return (batch * product(block), *[_divided(size + margin, by) for size, by, margin in axes])

    def run(self, x: Array, *given: Array) -> Value:
        shape, block = checked(self, x, *given), self.block_of(given)
        count, rest = len(block), x.shape[len(block) + 1 :]
        whole = padded(x, [(0, 0), *given[-1].tolist(), *[(0, 0)] * len(rest)], self.zero)
        split = [size for pair in zip(shape[1:], block, strict=False) for size in pair]
        order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2))
        return whole.reshape(len(x), *split, math.prod(rest)).transpose(order).reshape(shape)


class BatchToSpace(_BatchBlocks):
    def moved_dims(self, batch: Size, sizes: Dims, block: Dims, margins: list[Size]) -> Dims:
        axes = zip(sizes, block, margins, strict=True)
        return (_divided(batch, product(block)), *[non_negative(size * by - margin) for size, by, margin in axes])

    def run(self, x: Array, *given: Array) -> Value:
        shape, block = checked(self, x, *given), self.block_of(given)
        count = len(block)
        sizes, rest = x.shape[1 : count + 1], x.shape[count + 1 :]
        order = (count, *[axis for i in range(count) for axis in (count + 1 + i, i)], 2 * count + 1)
        whole = x.reshape(*block, shape[0], *sizes, math.prod(rest)).transpose(order)
        kept = [slice(start, start + size) for (start, _), size in zip(given[-1].tolist(), shape[1:], strict=False)]
        return whole.reshape(shape[0], *np.multiply(sizes, block), *rest)[(slice(None), *kept)]
