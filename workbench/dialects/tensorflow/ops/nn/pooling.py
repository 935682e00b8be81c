"""Pooling and its gradients."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import checked
from workbench.dialects.tensorflow.ops.helpers.spatial import Spatial
from workbench.dialects.tensorflow.ops.helpers.variants import register_variant
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, DType
from workbench.kernels.arrays import lowest, widened
from workbench.kernels.pooling import at_maxima, average_pool, average_pool_gradient, max_pool, max_pool_gradient
from workbench.kernels.windows import Windows, windows
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import dims_from, same_dims


class _Pools(Spatial):
    """A pooling op or its gradient. The window and the strides are attributes, or else the last two inputs."""

    category = Category.REDUCE

    across = 1
    """How many channels are pooled into one."""

    def geometry(self, shape: Sequence[int], given: Sequence[Array] = ()) -> Windows:
        if given:
            ksize, sliding = given[0].tolist(), self.slide(given[1].tolist())
        else:
            ksize, sliding = self.attrs["ksize"], self.sliding
        return windows(sliding, tuple(shape[1:-1]), self.spatial(ksize, "window sizes"))

    def pooled_dims(self, x: Fact, given: Sequence[Fact] = ()) -> Dims:
        batch, *sizes, channels = self.last(x.with_rank(self.rank))
        ksize, strides = [fact.ints for fact in given] or (self.attrs["ksize"], self.attrs["strides"])
        if ksize is None or strides is None:
            return self.laid_out((batch, *[UNKNOWN] * len(sizes), UNKNOWN))
        if isinstance(channels, int) and channels % self.across:
            raise ShapeError(f"its {channels} channels do not split into groups of {self.across}")
        counts = self.slide(strides).counts(sizes, self.spatial(ksize, "window sizes"))
        return self.laid_out((batch, *counts, channels // self.across))

    def cost(self, *inputs: Array) -> int:
        return max(x.size for x in inputs) * math.prod(self.attrs.get("ksize", (9,)))


@op("MaxPoolV2")
class MaxPool(_Pools):
    def infer(self, x: Fact, *given: Fact) -> Inferred:
        return self.pooled_dims(x, given)

    def run(self, x: Array, *given: Array) -> Value:
        images = widened(self.enter(x))
        return self.leave(max_pool(self.geometry(images.shape, given), images, lowest(x.dtype)), x)


register_variant(MaxPool, "MaxPool3D", rank=5)


@op("MaxPool")
class MaxPoolAcrossChannels(MaxPool):
    """This op alone may take its maximum over groups of channels, in place of a spatial window."""

    def setup(self) -> None:
        ksize, strides = self.attrs.get("ksize", ()), self.attrs.get("strides", ())
        if self.attrs["data_format"] == "NHWC" and ksize == strides and ksize[:3] == (1, 1, 1):
            self.across = ksize[3]
            self.attrs = {**self.attrs, "ksize": (1, 1, 1, 1), "strides": (1, 1, 1, 1)}
        super().setup()

    def run(self, x: Array, *given: Array) -> Value:
        if self.across > 1:
            return x.reshape(*checked(self, x), self.across).max(-1)
        return super().run(x)


@op("AvgPool")
class AvgPool(_Pools):
    def infer(self, x: Fact) -> Inferred:
        return self.pooled_dims(x)

    def run(self, x: Array) -> Value:
        images = widened(self.enter(x))
        return self.leave(average_pool(self.geometry(images.shape), images), x)


register_variant(AvgPool, "AvgPool3D", rank=5)


@op("MaxPoolWithArgmax")
class MaxPoolWithArgmax(_Pools):
    Targmax: DType
    include_batch_in_index: bool

    def infer(self, x: Fact) -> Inferred:
        return [self.pooled_dims(x)] * 2

    def run(self, x: Array) -> Value:
        images, geometry = widened(self.enter(x)), self.geometry(x.shape)
        numbered = x.shape if self.include_batch_in_index else (1, *x.shape[1:])
        indices = at_maxima(geometry, images, np.arange(math.prod(numbered)).reshape(numbered))
        return self.leave(max_pool(geometry, images, lowest(x.dtype)), x), indices.astype(self.Targmax.numpy)


@op("MaxPoolGrad", "MaxPoolGradV2")
class MaxPoolGrad(_Pools):
    def infer(self, x: Fact, *rest: Fact) -> Inferred:
        return x.with_rank(self.rank)

    def run(self, x: Array, y: Array, dy: Array, *given: Array) -> Value:
        same_dims(self.pooled_dims(Fact.of(x), list(map(Fact.of, given))), y.shape, dy.shape)
        images, grads = widened(self.enter(x)), widened(self.enter(dy))
        return self.leave(max_pool_gradient(self.geometry(images.shape, given), images, grads), dy)


register_variant(MaxPoolGrad, "MaxPool3DGrad", rank=5)


@op("AvgPoolGrad")
class AvgPoolGrad(_Pools):
    host_memory = ("orig_input_shape",)

    def infer(self, shape: Fact, dy: Fact) -> Inferred:
        return Fact(None, dims_from(shape)).with_rank(self.rank)

    def run(self, shape: Array, dy: Array) -> Value:
        same_dims(self.pooled_dims(Fact(None, shape.tolist())), dy.shape, what="output's and gradient's shapes")
        grads, geometry = widened(self.enter(dy)), self.geometry(self.last(shape.tolist()))
        return self.leave(average_pool_gradient(geometry, grads), dy)


register_variant(AvgPoolGrad, "AvgPool3DGrad", rank=5)
