"""Pooling over windows and over whole planes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.nn.common import Windowed, check_choice, check_least
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.families import pooling
from workbench.graph import Array, Dim, Size
from workbench.graph.dim import at_least, maximum, truncate_divide
from workbench.kernels.layout.padding import padded
from workbench.kernels.reductions.normalization import mean_over
from workbench.kernels.reductions.summation import summed
from workbench.kernels.windows.geometry import Ints, Sliding, Windows, windows
from workbench.kernels.windows.pooling import at_maxima, sum_pool
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import ignores_empty_tensors


class Pools(Windowed, pooling.Pool):
    """Pools each plane. With `ceil_mode` the last window may hang over the end, which is taken as more padding."""

    ceil_mode: int = 0

    def setup(self) -> None:
        super().setup()
        if not self.kernel_shape:
            raise ValueError("its kernel_shape is empty")
        self.window = self.kernel_shape
        stated = super().sliding(len(self.window))
        if any(max(pair) >= taps for pair, taps in zip(stated.pads or (), self.kernel_shape, strict=False)):
            raise ValueError(f"its pads {list(self.pads)} must be smaller than its window {list(self.kernel_shape)}")
        self.stated_pads = stated.pads
        self._sliding = self._with_overhang(stated) if self.ceil_mode else stated

    def _with_overhang(self, stated: Sliding) -> Sliding:
        """Pads for a window that only partly fits, unless it would start after the input's end."""
        if stated.pads is None:
            return stated
        axes = zip(stated.pads, self.kernel_shape, stated.strides, stated.dilations, strict=True)
        pads = [
            (before, min(after + stride - 1, (taps - 1) * dilation)) for (before, after), taps, stride, dilation in axes
        ]
        return stated._replace(pads=tuple(pads))

    def sliding(self, rank: int) -> Sliding:
        return self._sliding

    def counts(self, sizes: Sequence[Size], window: Sequence[Size]) -> Dims:
        """As in ONNX Runtime, an axis that is shorter than the window by less than a stride still has one window."""
        if self.ceil_mode or self.pads_evenly:
            return super().counts(sizes, window)
        counts = []
        for size, least, stride in zip(sizes, self._least_sizes(), self._sliding.strides, strict=True):
            moves = truncate_divide(size - least, stride)
            if isinstance(size, Dim) and least <= stride and ignores_empty_tensors():
                moves = (size - least) // stride
                counts.append(moves + 1 if least <= 1 else maximum(moves + 1, 1))
            elif at_least(moves, -1) is False:
                raise ShapeError(f"its window {list(window)} does not fit in an axis of size {size}")
            else:
                counts.append(moves + 1)
        return tuple(counts)

    def _least_sizes(self) -> list[int]:
        """For each axis, the size at which it holds a whole window once it is padded."""
        axes = zip(self.kernel_shape, self._sliding.dilations, self._sliding.pads or (), strict=True)
        return [(taps - 1) * dilation + 1 - sum(pads) for taps, dilation, pads in axes]

    def windows_over(self, sizes: Ints, window: Ints) -> Windows:
        """Where the one window is longer than its axis, it hangs over the end."""
        if self._sliding.pads is None:
            return super().windows_over(sizes, window)
        axes = zip(self._sliding.pads, self._least_sizes(), sizes, strict=True)
        pads = tuple((before, after + max(least - size, 0)) for (before, after), least, size in axes)
        return windows(self._sliding._replace(pads=pads), sizes, window)


@op("MaxPool")
class MaxPool(Pools, pooling.MaxPool):
    storage_order: int = 0

    def setup(self) -> None:
        super().setup()
        check_choice("storage_order", self.storage_order, (0, 1))

    def shapes(self, x: Fact) -> Inferred:
        dims = self.pooled_dims(x)
        return (dims, dims) if self.gives_several else dims

    def compute(self, x: Array) -> Value:
        maxima = super().compute(x)
        if self.output_count == 1:
            return [maxima] if self.gives_several else maxima
        if not maxima.size:
            return maxima, maxima.astype(np.int64)
        geometry, images = self.as_images(x)
        _, positions = self.as_images(self._positions(x))
        comparable = np.where(np.isnan(images), np.inf, images) if x.dtype.kind == "f" else images
        return maxima, at_maxima(geometry, comparable, positions).reshape(maxima.shape)

    def _positions(self, x: Array) -> Array:
        """Each element's index. The storage order is that within a plane."""
        plane = math.prod(x.shape[2:])
        within = np.arange(plane, dtype=np.int64).reshape(x.shape[2:], order="F" if self.storage_order else "C")
        starts = np.arange(x.shape[0] * x.shape[1]) * plane
        return np.add.outer(starts.reshape(x.shape[:2]), within)


@op("AveragePool")
class AveragePool(Pools, pooling.AveragePool):
    count_include_pad: int = 0
    counts_overhang = False
    """Whether, if the padding counts, so does all that a window hangs over it."""

    def pooled(self, geometry: Windows, images: Array) -> Array:
        if self.count_include_pad and geometry.is_padded:
            geometry, images = self._with_counted_border(geometry, images)
        return super().pooled(geometry, images)

    def _with_counted_border(self, geometry: Windows, images: Array) -> tuple[Windows, Array]:
        """Makes the stated padding a part of the images. What hangs over even that still does not count.

        In a dilated window it does: ONNX's own tests say so, against ONNX Runtime. Before opset 19 it also does in a
        window that is longer than its axis, as in ONNX Runtime.
        """
        border, overhang = [], []
        needed = geometry.pads[1:-1]
        counts_all = max(geometry.sliding.dilations) > 1 or (self.version < 19 and not self.ceil_mode)
        counted = needed if counts_all or self.counts_overhang else self.stated_pads or needed
        for (before, after), (_, stated) in zip(needed, counted, strict=True):
            border.append((before, min(after, stated)))
            overhang.append((0, max(after - stated, 0)))
        images = padded(images, [(0, 0), *border, (0, 0)])
        return windows(geometry.sliding._replace(pads=tuple(overhang)), images.shape[1:-1], geometry.window), images


@op("LpPool")
class LpPool(Pools):
    p: int

    def setup(self) -> None:
        super().setup()
        check_least("p", self.p, 1)

    def pooled(self, geometry: Windows, images: Array) -> Array:
        return sum_pool(geometry, np.abs(images) ** self.p) ** (1 / self.p)


class GlobalPool(OnnxOp):
    """Reduces each plane to one element."""

    category = Category.REDUCE
    allocates = True
    in_float32 = True

    def shapes(self, x: Fact) -> Inferred:
        dims = x.with_min_rank(2)
        return None if dims is None else (*dims[:2], *[1] * len(self.plane_axes(dims)))

    def plane_axes(self, dims: Sequence[Size]) -> Ints:
        if len(dims) < 2:
            raise ValueError("its input needs axes for the batch and the channels")
        return tuple(range(2, len(dims)))


@op("GlobalMaxPool")
class GlobalMaxPool(GlobalPool):
    def compute(self, x: Array) -> Value:
        return x.max(self.plane_axes(x.shape), keepdims=True)


@op("GlobalAveragePool")
class GlobalAveragePool(GlobalPool):
    def compute(self, x: Array) -> Value:
        return mean_over(x, self.plane_axes(x.shape))


@op("GlobalLpPool")
class GlobalLpPool(GlobalPool):
    p: int

    def setup(self) -> None:
        check_least("p", self.p, 1)

    def compute(self, x: Array) -> Value:
        return summed(np.abs(x) ** self.p, self.plane_axes(x.shape), keep_dims=True) ** (1 / self.p)
