"""Pooling and its gradients."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.spatial import Spatial
from workbench.dialects.tensorflow.registry import op, register_variant, standalone
from workbench.families import pooling
from workbench.graph import UNKNOWN, Array, DType
from workbench.kernels.arrays import lowest
from workbench.kernels.windows.geometry import Windows
from workbench.kernels.windows.pooling import at_maxima, average_pool_gradient, max_pool_gradient
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import dims_from, divided, same_dims


class _Pools(Spatial, pooling.Pool):
    """A pooling op or its gradient."""

    def setup(self) -> None:
        super().setup()
        self.window = self.spatial(self.attrs.get("ksize", ()), "window sizes")

    def windows_of_gradient(self, x: Sequence[int], *results: Array) -> Windows:
        """The windows over an input of this shape, whose result must have the shape of these arrays."""
        same_dims(self.pooled_shape(tuple(x)), *[y.shape for y in results], what="output's and gradient's shapes")
        return self.geometry(self.last(x)[1:-1], self.window)


class MaxPool(_Pools, pooling.MaxPool):
    def border(self, dtype: np.dtype[Any]) -> Any:
        return lowest(DType.of(self.input_dtypes[0] or dtype).numpy)


register_variant(MaxPool, "MaxPool3D", rank=5)


@op("MaxPool")
class MaxPoolAcrossChannels(MaxPool):
    """This op alone may take its maximum over groups of channels, in place of a spatial window."""

    across = 1
    """How many channels are pooled into one."""

    def setup(self) -> None:
        ksize, strides = self.attrs.get("ksize", ()), self.attrs.get("strides", ())
        if self.attrs["data_format"] == "NHWC" and ksize == strides and ksize[:3] == (1, 1, 1):
            self.across = ksize[3]
            self.attrs = {**self.attrs, "ksize": (1, 1, 1, 1), "strides": (1, 1, 1, 1)}
        super().setup()

    def pooled_dims(self, x: Fact) -> Dims:
        *others, last = super().pooled_dims(x)
        return (*others, divided(last, self.across, "channels"))

    def pooled(self, geometry: Windows, images: Array) -> Array:
        return images.reshape(-1, self.across).max(-1) if self.across > 1 else super().pooled(geometry, images)


@op("AvgPool")
class AvgPool(_Pools, pooling.AveragePool):
    pass


register_variant(AvgPool, "AvgPool3D", rank=5)


@op("MaxPoolWithArgmax")
class MaxPoolWithArgmax(MaxPool):
    Targmax: DType
    include_batch_in_index: bool

    def shapes(self, x: Fact) -> Inferred:
        return [self.pooled_dims(x)] * 2

    def compute(self, x: Array) -> Value:
        maxima = super().compute(x)
        numbered = x.shape if self.include_batch_in_index else (1, *x.shape[1:])
        indices = at_maxima(*self.as_images(x), np.arange(math.prod(numbered)).reshape(numbered))
        return maxima, indices.astype(self.Targmax.numpy)


@op("MaxPoolGrad")
class MaxPoolGrad(_Pools):
    def shapes(self, x: Fact, *rest: Fact) -> Inferred:
        return x.with_rank(self.rank)

    def compute(self, x: Array, *results: Array) -> Value:
        geometry = self.windows_of_gradient(x.shape, *results)
        images, grads = map(self.with_channels_last, (x, results[1]))
        return self.in_own_layout(max_pool_gradient(geometry, images, grads))


register_variant(MaxPoolGrad, "MaxPool3DGrad", rank=5)


@op("AvgPoolGrad")
class AvgPoolGrad(_Pools):
    host_memory = ("orig_input_shape",)

    def shapes(self, shape: Fact, *dy: Fact) -> Inferred:
        return Fact(None, dims_from(shape)).with_rank(self.rank)

    def compute(self, shape: Array, *dy: Array) -> Value:
        geometry = self.windows_of_gradient(shape.tolist(), *dy)
        return self.in_own_layout(average_pool_gradient(geometry, self.with_channels_last(*dy)))


register_variant(AvgPoolGrad, "AvgPool3DGrad", rank=5)


@op("MaxPoolV2")
class WithWindowInputs(Spatial):
    """Its last two inputs are what the op without "V2" has as attributes: the window and the strides."""

    category = Category.REDUCE
    in_float32 = False
    older_name: ClassVar[str] = "MaxPool"

    def _older_op(self, window: Sequence[int], strides: Sequence[int]) -> Op:
        attrs = {**self.attrs, "ksize": tuple(window), "strides": tuple(strides)}
        return standalone(self.older_name, **attrs)

    def shapes(self, *operands: Fact) -> Inferred:
        *tensors, window, strides = operands
        if window.ints is not None and strides.ints is not None:
            return self._older_op(window.ints, strides.ints).infer(*tensors)
        dims = tensors[0].with_rank(self.rank)
        return dims if len(tensors) > 1 else (dims[0], *[UNKNOWN] * (self.rank - 1))

    def compute(self, *operands: Array) -> Value:
        *tensors, window, strides = operands
        return self._older_op(window.tolist(), strides.tolist()).run(*tensors)


register_variant(WithWindowInputs, "MaxPoolGradV2", older_name="MaxPoolGrad")
