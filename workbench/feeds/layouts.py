"""Which axis of an input holds what. A layout has a letter for each: batch (N), channels, height, width and time."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from workbench.graph import Array
from workbench.ops.fact import Dims, format_dims


class Adapted(NamedTuple):
    """A feed, and what was done to the file to make it, as clauses."""

    array: Array
    steps: list[str]


class Layout(NamedTuple):
    """The letters of an input's axes, and the sizes that its shape fixes, by letter."""

    axes: str
    fixed: Mapping[str, int]

    def arranged(self, sample: Array, axes: str, steps: Sequence[str]) -> Adapted:
        """One sample, whose axes have these letters, in this layout."""
        copies = self.fixed.get("N", 1)
        repeated = [f"repeated {copies} times"] if copies > 1 else []
        batch = np.repeat(sample[None], copies, 0)
        present = "N" + axes
        unused = [axis for axis in present if axis not in self.axes]  # each has the size 1
        batch = batch.transpose([present.index(axis) for axis in (*self.axes, *unused)])
        array = np.ascontiguousarray(batch.reshape(batch.shape[: len(self.axes)]))
        return Adapted(array, [*steps, *repeated, f"laid out as {self.axes}"])


def layout_for(dims: Dims | None, choices: Sequence[str], channel_counts: Collection[int]) -> Layout:
    """The layout that suits a shape best, and of equals the earlier. Raises ValueError if none does."""
    if dims is None:
        return Layout(choices[0], {})
    suitable = []
    for axes in choices:
        if len(axes) == len(dims):
            fixed = {axis: size for axis, size in zip(axes, dims, strict=True) if isinstance(size, int)}
            if "C" not in fixed or fixed["C"] in channel_counts:
                suitable.append(Layout(axes, fixed))
    if not suitable or 0 in dims:
        raise ValueError(f"the shape {format_dims(dims)} has none of the layouts {', '.join(choices)}")

    def doubts(layout: Layout) -> int:
        """Channels that the shape does not fix are a guess, as is a side that looks like channels. Four are rare."""
        sides = [size for axis, size in layout.fixed.items() if axis in "HWT"]
        is_guess = "C" in layout.axes and "C" not in layout.fixed and bool(sides)
        return 2 * any(size in channel_counts for size in sides) + int(is_guess or layout.fixed.get("C") == 4)

    return min(suitable, key=doubts)


def channel_orders(rank: int) -> list[tuple[int, ...]]:
    """The orders of axes that bring the channels from last to first, and from first to last."""
    return [(0, rank - 1, *range(1, rank - 1)), (0, *range(2, rank), 1)] if rank > 2 else []


def could_be_equal(a: Dims | None, b: Dims | None) -> bool:
    """Whether one array can have both shapes."""
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(x == y for x, y in zip(a, b, strict=True) if type(x) is type(y) is int)
