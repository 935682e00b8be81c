"""Ops that make images: from encoded data, from patches or maxima, and from other images."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.nn.common import Windowed, check_choice, check_shape
from workbench.dialects.onnx.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import product
from workbench.kernels.images.pictures import converted_samples
from workbench.kernels.layout.indexing import check_indices
from workbench.kernels.layout.padding import padded_or_cropped
from workbench.kernels.windows.geometry import Ints
from workbench.kernels.windows.planes import overlap_patches
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import dims_from, distinct_axes, divided, non_negative, same, same_dims, unknown

_FORMATS = ("BMP", "JPEG", "JPEG2000", "TIFF", "PNG", "WEBP", "PPM")


@op("ImageDecoder")
class ImageDecoder(OnnxOp):
    """Data that cannot be decoded gives an empty image, as the specification asks."""

    data_dependent = True

    pixel_format: str

    def setup(self) -> None:
        check_choice("pixel_format", self.pixel_format, ("RGB", "BGR", "Grayscale"))
        self.channels = 1 if self.pixel_format == "Grayscale" else 3

    def shapes(self, data: Fact) -> Inferred:
        data.with_rank(1)
        return UNKNOWN, UNKNOWN, self.channels

    def compute(self, data: Array) -> Value:
        self.checked(data)
        samples = converted_samples(data.tobytes(), _FORMATS, grey=self.channels == 1)
        if samples is None:
            return np.zeros((0, 0, self.channels), np.uint8)
        return samples[..., ::-1].copy() if self.pixel_format == "BGR" else samples


@op("CenterCropPad")
class CenterCropPad(OnnxOp):
    allocates = True

    axes: Ints = ()

    def shapes(self, x: Fact, shape: Fact) -> Inferred:
        (count,) = shape.with_rank(1)
        known = unknown(count) if x.dims is None and not self.axes else x.dims
        if known is None:
            return None
        dims, axes = list(known), distinct_axes(self.axes or range(len(known)), len(known))
        same(count, len(axes), "numbers of sizes and axes")
        for axis, size in zip(axes, dims_from(shape) or [UNKNOWN] * len(axes), strict=True):
            dims[axis] = size
        return dims

    def compute(self, x: Array, shape: Array) -> Value:
        borders = []
        for old, new in zip(x.shape, self.checked(x, shape), strict=True):
            before = (new - old) // 2 if new > old else -((old - new) // 2)
            borders.append((before, new - old - before))
        return padded_or_cropped(x, borders, "" if x.dtype == object else 0)


@op("Col2Im")
class Col2Im(Windowed):
    """Adds up columns [batch, channels * taps, windows], each at its window's place."""

    category = Category.GENERAL

    def shapes(self, columns: Fact, image: Fact, block: Fact) -> Inferred:
        batch, rows, count = columns.with_rank(3)
        rank = same(image.with_rank(1)[0], block.with_rank(1)[0], "numbers of image and block sizes")
        sizes, window = dims_from(image) or unknown(rank), dims_from(block) or unknown(rank)
        if sizes is None or window is None:
            return None
        taps = product(window)
        if not sizes or taps == 0:
            raise ShapeError("its blocks are empty")
        same(count, product(self.counts(sizes, window)), "numbers of columns and of blocks in the image")
        return (batch, divided(rows, taps, "rows") if isinstance(taps, int) else rows // taps, *sizes)

    def compute(self, columns: Array, image: Array, block: Array) -> Value:
        batch, channels, *sizes = self.checked(columns, image, block)
        geometry = self.geometry(tuple(sizes), tuple(block.tolist()))
        patches = columns.reshape(batch, channels, math.prod(geometry.window), *geometry.counts)
        return overlap_patches(geometry, patches)

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return 0


@op("MaxUnpool")
class MaxUnpool(Windowed):
    category = Category.GENERAL

    def shapes(self, x: Fact, indices: Fact, shape: Fact | None = None) -> Inferred:
        rank = len(self.kernel_shape)
        batch, channels, *counts = (
            same_dims(x.with_rank(rank + 2), indices.dims, what="values' and indices' shapes") or ()
        )
        if shape is not None:
            check_shape("output_shape", shape, rank + 2)
            return dims_from(shape) or unknown(rank + 2)
        sizes: list[Size] = []
        axes = zip(counts, self.kernel_shape, self.sliding(rank).strides, self.explicit_pads(rank), strict=True)
        for count, taps, stride, pair in axes:
            sizes.append(non_negative((count - 1) * stride + taps - sum(pair), "a size of its result"))
        return (batch, channels, *sizes)

    def compute(self, x: Array, indices: Array, shape: Array | None = None) -> Value:
        result = np.zeros(self.checked(x, indices, shape), x.dtype)
        check_indices(indices, result.size)
        result.put(indices, x)
        return result

    def multiply_adds(self, inputs: Sequence[Fact], outputs: Sequence[Fact]) -> Size:
        return 0
