"""Resampling of some axes to other sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

import numpy as np

from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array
from workbench.kernels.images.resizing import Grid, Taps, blend, nearest_indices
from workbench.ops.base import Inferred, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.operands import OperandOp
from workbench.ops.rules import reaches, same


class Resize(OperandOp):
    """Resamples one axis after another. Where the new samples lie, to the last bit, is each format's own."""

    allocates = True

    def resampled(self, x: Array, steps: Iterable[tuple[int, Taps | Array]]) -> Array:
        """The array after each step: an axis, and the taps to blend along it or the indices to pick."""
        for axis, step in steps:
            x = blend(x, axis, step) if isinstance(step, Taps) else x.take(step, axis, mode="clip")
        return x


class ResizeImages(Resize):
    """Gives images [batch, height, width, channels] the height and the width that are its second operand."""

    taps: ClassVar[Callable[[Grid, int, int], Taps] | None] = None
    """The weights from an old size to a new one, for a result of float32. Without them it picks the nearest pixels."""
    aligns_corners = False
    has_pixel_centres = False

    def setup(self) -> None:
        self.grid = Grid(self.aligns_corners, self.has_pixel_centres)
        if self.aligns_corners and self.has_pixel_centres:
            raise ValueError("it cannot both align the corners and have pixel centres")

    def shapes(self, images: Fact, size: Fact, *_: Any) -> Inferred:
        batch, height, width, channels = images.with_rank(4)
        if 0 in (height, width, channels):
            raise ShapeError(f"it cannot resize the empty images {images}")
        return (batch, *height_and_width(size), channels)

    def compute(self, images: Array, size: Array, *_: Any) -> Value:
        shape = self.checked(images, size)
        source = images if type(self).taps is None else images.astype(np.float32, copy=False)
        return self.resampled(source, self._steps(images.shape, shape))

    def _steps(self, old: tuple[int, ...], new: tuple[int, ...]) -> Iterator[tuple[int, Taps | Array]]:
        sampling = type(self).taps or nearest_indices
        return ((axis, sampling(self.grid, old[axis], new[axis])) for axis in (2, 1))


def height_and_width(size: Fact) -> Dims:
    """The two sizes in a vector, which must be positive."""
    same(size.with_rank(1)[0], 2, "new size's length and 2")
    sizes = size.sizes or (UNKNOWN, UNKNOWN)
    if not all(reaches(each, 1) for each in sizes):
        raise ShapeError(f"the new size must be positive, but is {list(sizes)}")
    return sizes
