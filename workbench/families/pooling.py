"""Pools: each channel's maximum or mean over windows."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from workbench.families.windows import Windowed, numbers
from workbench.graph import Array, Quantization
from workbench.kernels.arrays import lowest
from workbench.kernels.windows.geometry import Ints, Windows
from workbench.kernels.windows.planes import as_images
from workbench.kernels.windows.pooling import average_pool, max_pool
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.codes import shared_quantization
from workbench.ops.fact import Dims, Fact


class Pool(Windowed):
    """Reduces each window of each channel to one element. A format's `setup` sets the `window`."""

    category = Category.REDUCE

    def setup(self) -> None:
        self.window: Ints = ()

    def pooled_dims(self, x: Fact) -> Dims:
        batch, *sizes, channels = self.last(x.with_rank(len(self.window) + 2))
        return self.laid_out((batch, *self.counts(sizes, self.window), channels))

    @cached_property
    def pooled_shape(self) -> Callable[[Ints], Ints]:
        """`pooled_dims` for an array, worked out once for each shape."""
        return lru_cache(maxsize=64)(lambda shape: numbers(self.pooled_dims(Fact(None, shape))))

    def shapes(self, x: Fact) -> Inferred:
        return self.pooled_dims(x)

    def as_images(self, x: Array) -> tuple[Windows, Array]:
        """The windows, and the array with its channels last. If they came first, each is an image of its own."""
        x = self.from_first_window(x, self.window)
        images = as_images(x) if self.channels_first else x
        return self.geometry(images.shape[1:-1], self.window), images

    def compute(self, x: Array) -> Value:
        shape = self.pooled_shape(x.shape)
        return np.empty(shape, x.dtype) if 0 in shape else self.pooled(*self.as_images(x)).reshape(shape)

    def pooled(self, geometry: Windows, images: Array) -> Array:
        """The kernel, for images with their channels last, and a result that has elements."""
        raise NotImplementedError

    def cost(self, *inputs: Array) -> int:
        return max(x.size for x in inputs) * sum(self.window)


class MaxPool(Pool):
    def result_quantization(self, *inputs: Fact) -> Quantization | None:
        return shared_quantization(inputs[:1])

    def border(self, dtype: np.dtype[Any]) -> Any:
        """What the padding counts as."""
        return -np.inf if dtype.kind == "f" else lowest(dtype)

    def pooled(self, geometry: Windows, images: Array) -> Array:
        return max_pool(geometry, images, self.border(images.dtype))


class AveragePool(Pool):
    """The padding does not count."""

    def pooled(self, geometry: Windows, images: Array) -> Array:
        return average_pool(geometry, images)
