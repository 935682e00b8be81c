"""The ops that join, split, slice and pad."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp, register_families
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.families import joining, layout
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import maximum
from workbench.ops.base import Inferred, Kernel, Value
from workbench.ops.fact import Fact
from workbench.ops.operands import ints_of
from workbench.ops.rules import (
    distinct_axes,
    unknown,
)
from workbench.ops.slices import slice_length

_ENDS = (2**31 - 1, 2**63 - 1)
"""The largest integers, with which exporters mean "as far as it goes"."""
_BEYOND_ANY_SIZE = 2**62


register_families({"Concat": joining.Concat}, attribute_operands={"axis": 0}, ignores_empty_parts=True)


@op("Split")
class Split(OnnxOp, joining.Split):
    attribute_operands: ClassVar = {"split": 1, "axis": 2}
    num_outputs: int | None = None

    def setup(self) -> None:
        if self.num_outputs not in (None, self.output_count):
            raise ValueError(f"num_outputs is {self.num_outputs}, but it has {self.output_count} outputs")
        self.last_may_be_shorter = self.num_outputs is not None


@op("Slice")
class Slice(OnnxOp):
    """As a Python slice, but going backwards a start before the first element is the first element."""

    moves = slice(0, 1)
    attribute_operands: ClassVar = {"starts": 1, "ends": 2, "axes": 3}

    @staticmethod
    def _parts(
        dims: Sequence[Size], starts: Sequence[Size], ends: Sequence[Size], axes: Any, steps: Any
    ) -> dict[int, slice]:
        """The slice for each axis that has one."""
        axes = range(len(starts)) if axes is None else axes
        steps = [1] * len(starts) if steps is None else steps
        if not len(starts) == len(ends) == len(axes) == len(steps) or 0 in steps:
            raise ShapeError("its starts, ends, axes and steps must be equally many, and no step may be 0")
        parts = {}
        for axis, start, end, step in zip(distinct_axes(axes, len(dims)), starts, ends, steps, strict=True):
            if isinstance(step, int) and step < 0 and isinstance(start, int) and start < -1:
                start = maximum(dims[axis] + start, 0)
            parts[axis] = slice(start, None if _is_open(end, step) else end, step)
        return parts

    def shapes(
        self, x: Fact, starts: Fact, ends: Fact, axes: Fact | None = None, steps: Fact | None = None
    ) -> Inferred:
        if x.dims is None:
            return None
        listed = ints_of(axes)
        if starts.sizes is None or ends.sizes is None or (axes and listed is None) or (steps and steps.sizes is None):
            cut = range(len(x.dims)) if listed is None else distinct_axes(listed, len(x.dims))
            return [UNKNOWN if axis in cut else size for axis, size in enumerate(x.dims)]
        dims = list(x.dims)
        for axis, part in self._parts(x.dims, starts.sizes, ends.sizes, listed, steps and steps.sizes).items():
            is_unclamped = isinstance(part.step, int) and part.step < 0 and starts.signed
            dims[axis] = UNKNOWN if is_unclamped else slice_length(part, dims[axis], starts, ends)
        return dims

    def _index(self, shape: Sequence[int], bounds: Sequence[Fact | Array | None]) -> Any:
        starts, ends, axes, steps = map(ints_of, [*bounds, None, None][:4])
        parts = self._parts(shape, starts or (), ends or (), axes, steps)
        return (*(parts.get(axis, slice(None)) for axis in range(len(shape))), ...)

    def compute(self, x: Array, *bounds: Array | None) -> Value:
        return np.asarray(x)[self._index(x.shape, bounds)]

    def prepared(self, x: Fact, *bounds: Fact | None) -> Kernel:
        if not x.rank or any(bound is not None and bound.value is None for bound in bounds):
            return self.compute
        index = self._index([0] * x.rank, bounds)
        if any(part.step is not None and part.step < 0 for part in index[:-1]):  # then it depends on the sizes
            return self.compute
        return lambda x, *_: x[index]


def _is_open(end: Size, step: Size) -> bool:
    """Whether a slice goes as far as it can."""
    if not isinstance(end, int) or not isinstance(step, int):
        return False
    return end in _ENDS or (abs(end) > _BEYOND_ANY_SIZE and end * step > 0)


@op("Pad")
class Pad(OnnxOp, layout.Pad):
    """Its pads list the sizes before all axes, and then those after."""

    attribute_operands: ClassVar = {"pads": 1, "value": 2}
    attribute_settings: ClassVar = {"mode": "border"}

    def setup(self) -> None:
        if self.border not in ("constant", "reflect", "edge", "wrap"):
            raise ValueError(f"there is no mode {self.border!r}")

    def pairs(self, rank: int | None, pads: Fact, axes: Fact | None = None) -> Sequence[tuple[Size, Size]] | None:
        dims = unknown(pads.size // 2 if rank is None and axes is None else rank)
        if dims is None:
            return None
        if pads.sizes is None or (axes is not None and axes.ints is None):
            return [(UNKNOWN, UNKNOWN)] * len(dims)
        listed = range(len(dims)) if axes is None else distinct_axes(axes.ints or (), len(dims))
        if len(pads.sizes) != 2 * len(listed):
            raise ShapeError(f"it needs {2 * len(listed)} pads, but has {len(pads.sizes)}")
        given = dict(zip(listed, zip(pads.sizes, pads.sizes[len(listed) :], strict=False), strict=True))
        return [given.get(axis, (0, 0)) for axis in range(len(dims))]
