"""Pooling and its gradients."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np

from workbench.dialects.tensorflow.ops.arrays.layout import padded
from workbench.dialects.tensorflow.ops.helpers.common import checked, finite_range, widened
from workbench.dialects.tensorflow.ops.helpers.windows import Spatial, Windows, windows
from workbench.dialects.tensorflow.registry import op
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, DType
from workbench.kernels.summation import summed
from workbench.ops.base import Category, Inferred, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import dims_from, same_dims


class _Pools(Spatial):
    """The window and the strides are attributes, or else the last two inputs."""

    category = Category.REDUCE

    def setup(self) -> None:
        self.across = 1  # MaxPool may take its maximum over groups of channels instead
        ksize, strides = self.attrs.get("ksize", ()), self.attrs.get("strides", ())
        if (
            self.node.op == "MaxPool"
            and self.attrs["data_format"] == "NHWC"
            and ksize == strides == (1, 1, 1, *ksize[3:])
        ):
            self.across = ksize[3]
            self.attrs = {**self.attrs, "ksize": (1,) * 4, "strides": (1,) * 4}
        super().setup()

    def geometry(self, shape: Sequence[int], given: Sequence[Array] = ()) -> Windows:
        ksize, strides = [value.tolist() for value in given] or (self.attrs["ksize"], ())
        sliding = self.slide(strides) if given else self.sliding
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


def _pool(ufunc: np.ufunc, geometry: Windows, x: Array, border: Value) -> Array:
    """Pools along one axis after another, so a window costs the sum of its sides and not their product."""
    result = padded(x, geometry.pads, border) if geometry.is_padded else x
    axes = zip(geometry.window, geometry.counts, geometry.sliding.strides, strict=True)
    for axis, (window, count, stride) in enumerate(axes, 1):
        before = (slice(None),) * axis
        if count == 1:
            part = result[(*before, slice(window))]
            result = summed(part, (axis,), True) if ufunc is np.add else ufunc.reduce(part, axis, keepdims=True)
            continue
        first, *taps = (
            result[(*before, slice(start, start + (count - 1) * stride + 1 if count else 0, stride))]
            for start in range(window)
        )
        result = ufunc(first, taps.pop()) if taps else first.copy()
        for tap in taps:
            ufunc(result, tap, out=result)
    return result


def _lowest(x: Array) -> Value:
    return finite_range(x.dtype)[0]


def _population(geometry: Windows, like: Array) -> Array | int:
    """How many elements of each window are no padding."""
    if not geometry.is_padded:
        return math.prod(geometry.window)
    return _pool(np.add, geometry, np.ones((1, *geometry.sizes, 1), like.dtype), 0)


def _winners(geometry: Windows, x: Array) -> Iterator[Array]:
    """For each tap, the windows whose first maximum it holds."""
    best = _pool(np.maximum, geometry, x, -np.inf if x.dtype.kind == "f" else _lowest(x))
    inside = geometry.taps(geometry.over(np.ones((1, *geometry.sizes, 1), bool)))
    open_ = np.ones(best.shape, bool)
    for tap, real in zip(geometry.taps(geometry.over(x)), inside, strict=True):
        wins = open_ & real & (tap == best)
        open_ ^= wins
        yield wins


@op("MaxPool", "MaxPoolV2", "MaxPool3D")
class MaxPool(_Pools):
    def infer(self, x: Fact, *given: Fact) -> Inferred:
        return self.pooled_dims(x, given)

    def run(self, x: Array, *given: Array) -> Value:
        if self.across > 1:
            return x.reshape(*checked(self, x), self.across).max(-1)
        images = widened(self.enter(x))
        return self.leave(_pool(np.maximum, self.geometry(images.shape, given), images, _lowest(x)), x)


@op("AvgPool", "AvgPool3D")
class AvgPool(_Pools):
    def infer(self, x: Fact) -> Inferred:
        return self.pooled_dims(x)

    def run(self, x: Array) -> Value:
        images = widened(self.enter(x))
        geometry = self.geometry(images.shape)
        result = _pool(np.add, geometry, images, 0)
        result /= _population(geometry, images)
        return self.leave(result, x)


@op("MaxPoolWithArgmax")
class MaxPoolWithArgmax(_Pools):
    Targmax: DType
    include_batch_in_index: bool

    def infer(self, x: Fact) -> Inferred:
        return [self.pooled_dims(x)] * 2

    def run(self, x: Array) -> Value:
        images = widened(self.enter(x))
        geometry, shape = self.geometry(x.shape), x.shape if self.include_batch_in_index else (1, *x.shape[1:])
        places = geometry.taps(geometry.over(np.arange(math.prod(shape)).reshape(shape)))
        indices = np.asarray(sum(map(np.multiply, _winners(geometry, images), places)), self.Targmax.numpy)
        return self.leave(_pool(np.maximum, geometry, images, _lowest(x)), x), indices


@op("MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad")
class MaxPoolGrad(_Pools):
    def infer(self, x: Fact, *rest: Fact) -> Inferred:
        return x.with_rank(self.rank)

    def run(self, x: Array, y: Array, dy: Array, *given: Array) -> Value:
        same_dims(self.pooled_dims(Fact.of(x), list(map(Fact.of, given))), y.shape, dy.shape)
        images, grads = widened(self.enter(x)), widened(self.enter(dy))
        geometry = self.geometry(images.shape, given)
        parts = (np.where(wins, grads, 0) for wins in _winners(geometry, images))
        return self.leave(geometry.spread(grads, images.shape[-1], parts), dy)


@op("AvgPoolGrad", "AvgPool3DGrad")
class AvgPoolGrad(_Pools):
    host_memory = ("orig_input_shape",)

    def infer(self, shape: Fact, dy: Fact) -> Inferred:
        return Fact(None, dims_from(shape)).with_rank(self.rank)

    def run(self, shape: Array, dy: Array) -> Value:
        same_dims(self.pooled_dims(Fact(None, shape.tolist())), dy.shape, what="output's and gradient's shapes")
        grads, geometry = widened(self.enter(dy)), self.geometry(self.last(shape.tolist()))
        shares = repeat(grads / _population(geometry, grads), math.prod(geometry.window))
        return self.leave(geometry.spread(grads, grads.shape[-1], shares), dy)
