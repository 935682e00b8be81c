"""Ops that move blocks of an image into the batch or the channels, and back."""

from __future__ import annotations

import math

import numpy as np

from workbench.dialects.tensorflow.ops.arrays.layout import padded, padding_pairs
from workbench.dialects.tensorflow.ops.helpers.common import checked, length, one_of, sizes_or_unknown
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import at_least, product
from workbench.ops.base import Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import non_negative, unknown


def _divided(size: Size, by: Size) -> Size:
    if isinstance(size, int) and isinstance(by, int) and size % by:
        raise ShapeError(f"the size {size} is no multiple of the block's {by}")
    return size // by


class _BatchBlocks(Op):
    """The block's shape is an input, or in the older ops an attribute."""

    host_memory = ("block_shape", "paddings", "crops")

    def block(self, given: tuple[Fact, ...]) -> Dims | None:
        count = length(given[0]) if len(given) == 2 else 2
        if not isinstance(count, int) or unknown(count) is None:
            return None
        block = sizes_or_unknown(given[0], count, "the block") if len(given) == 2 else (self.attrs["block_size"],) * 2
        if any(at_least(size, 1) is False for size in block):
            raise ShapeError(f"the block {list(block)} must have positive sizes")
        return block

    def infer(self, x: Fact, *given: Fact) -> Inferred:
        block = self.block(given)
        if block is None:
            return unknown(x.rank)
        dims = x.with_min_rank(len(block) + 1) if len(given) == 2 else x.with_rank(4)
        margins = [before + after for before, after in padding_pairs(given[-1], len(block)) or ()]
        if dims is None:
            return None
        axes, rest = zip(dims[1:], block, margins, strict=False), dims[len(block) + 1 :]
        if self.node.op.startswith("Space"):
            return (dims[0] * product(block), *[_divided(size + margin, by) for size, by, margin in axes], *rest)
        return (_divided(dims[0], product(block)), *[non_negative(size * by - cut) for size, by, cut in axes], *rest)

    def block_of(self, given: tuple[Array, ...]) -> list[int]:
        return list(given[0].tolist()) if len(given) == 2 else [self.attrs["block_size"]] * 2


@op("SpaceToBatchND", "SpaceToBatch")
class SpaceToBatch(_BatchBlocks):
    def run(self, x: Array, *given: Array) -> Value:
        shape, block = checked(self, x, *given), self.block_of(given)
        count, rest = len(block), x.shape[len(block) + 1 :]
        whole = padded(x, [(0, 0), *given[-1].tolist(), *[(0, 0)] * len(rest)])
        split = [size for pair in zip(shape[1:], block, strict=False) for size in pair]
        order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2))
        return whole.reshape(len(x), *split, math.prod(rest)).transpose(order).reshape(shape)


@op("BatchToSpaceND", "BatchToSpace")
class BatchToSpace(_BatchBlocks):
    def run(self, x: Array, *given: Array) -> Value:
        shape, block = checked(self, x, *given), self.block_of(given)
        count = len(block)
        sizes, rest = x.shape[1 : count + 1], x.shape[count + 1 :]
        order = (count, *[axis for i in range(count) for axis in (count + 1 + i, i)], 2 * count + 1)
        whole = x.reshape(*block, shape[0], *sizes, math.prod(rest)).transpose(order)
        kept = [slice(start, start + size) for (start, _), size in zip(given[-1].tolist(), shape[1:], strict=False)]
        return whole.reshape(shape[0], *np.multiply(sizes, block), *rest)[(slice(None), *kept)]


@op("DepthToSpace", "SpaceToDepth")
class DepthBlocks(Op):
    view = True
    block_size: int
    data_format: str

    def setup(self) -> None:
        one_of(self.data_format, ("NHWC", "NCHW"), "layout")
        if self.block_size < 2:
            raise ValueError(f"its block size must be 2 or more, but is {self.block_size}")

    def infer(self, x: Fact) -> Inferred:
        sizes, block = dict(zip(self.data_format, x.with_rank(4), strict=True)), self.block_size
        if self.node.op == "DepthToSpace":
            sizes.update(H=sizes["H"] * block, W=sizes["W"] * block, C=_divided(sizes["C"], block * block))
        else:
            sizes.update(H=_divided(sizes["H"], block), W=_divided(sizes["W"], block), C=sizes["C"] * block * block)
        return [sizes.get(axis, UNKNOWN) for axis in self.data_format]

    def run(self, x: Array) -> Value:
        shape, block, order = checked(self, x), self.block_size, [self.data_format.index(axis) for axis in "NHWC"]
        images, (batch, height, width, depth) = x.transpose(order), (shape[axis] for axis in order)
        if self.node.op == "DepthToSpace":
            split = images.reshape(*images.shape[:3], block, block, depth)
        else:
            split = images.reshape(batch, height, block, width, block, images.shape[3])
        return split.swapaxes(2, 3).reshape(batch, height, width, depth).transpose(np.argsort(order))
