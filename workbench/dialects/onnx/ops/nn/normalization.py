"""Normalization."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.ops.nn.common import check_choice, check_least, check_shape
from workbench.dialects.onnx.registry import op
from workbench.dialects.onnx.types import required_dtype
from workbench.errors import ShapeError
from workbench.graph import UNKNOWN, Array, Size
from workbench.graph.dim import equal
from workbench.kernels.arrays import along_axis
from workbench.kernels.reductions.normalization import (
    batch_norm,
    by_root_mean_square,
    centred,
    channel_moments,
    standardized,
)
from workbench.kernels.reductions.summation import summed
from workbench.kernels.windows.geometry import Ints, Sliding, windows
from workbench.kernels.windows.pooling import sum_pool
from workbench.ops.base import Category, Inferred, Kernel, Value
from workbench.ops.fact import Fact, format_dims
from workbench.ops.rules import axis_of, distinct_axes, divided, same_dims


class Normalizes(OnnxOp):
    category = Category.REDUCE
    allocates = True
    in_float32 = True


class Stashes(Normalizes):
    """Its statistics are computed in at least the precision that `stash_type` names."""

    epsilon: float
    stash_type: int = 1

    def setup(self) -> None:
        self.stash = required_dtype(self.stash_type)
        self._is_in_float64 = self.stash == "float64"
        if not self.stash.is_float:
            raise ValueError(f"its stash_type must be a float type, but is {self.stash}")

    def stashed(self, x: Array) -> Array:
        return x.astype(np.float64, copy=False) if self._is_in_float64 else x


@op("BatchNormalization")
class BatchNormalization(Normalizes):
    """In training it uses the batch's own statistics. Before opset 14, asking for more outputs means training."""

    epsilon: float
    momentum: float
    spatial: int = 1
    training_mode: int = 0

    def setup(self) -> None:
        gives_statistics = any(map(self.has_output, range(1, 5)))
        self.is_training = bool(self.training_mode) if self.version >= 14 else gives_statistics
        if gives_statistics and not self.is_training:
            raise ValueError("it gives running statistics only with training_mode=1")

    def _parameter_dims(self, x: Sequence[Size]) -> Sequence[Size]:
        if not x:
            raise ShapeError("its input must have an axis for the batch")
        return (x[1:2] if self.spatial else x[1:]) or (1,)

    def shapes(self, x: Fact, *parameters: Fact) -> Inferred:
        expected = None if x.dims is None else self._parameter_dims(x.dims)
        dims = same_dims(expected, *(each.dims for each in parameters), what="channels' and parameters' shapes")
        if x.dims is None or dims is None or len(x.dims) == 1:
            return x.dims, dims, dims, dims, dims
        return (x.dims[0], *dims, *x.dims[1 + len(dims) :]), dims, dims, dims, dims

    def compute(self, x: Array, scale: Array, offset: Array, mean: Array, variance: Array) -> Value:
        if not scale.shape == offset.shape == mean.shape == variance.shape == self._parameter_dims(x.shape):
            self.checked(x, scale, offset, mean, variance)
        planes = x.reshape(len(x), scale.size, math.prod(x.shape[1 + scale.ndim :]))
        if not self.is_training:
            return [batch_norm(planes, 1, mean.astype(x.dtype), variance, scale, offset, self.epsilon).reshape(x.shape)]
        own_mean, own_variance = (moment.reshape(mean.shape) for moment in channel_moments(planes, 1, x.dtype))
        result = batch_norm(planes, 1, own_mean, own_variance, scale, offset, self.epsilon).reshape(x.shape)
        inverse_deviation = 1 / np.sqrt(own_variance + self.epsilon)  # what ONNX Runtime saves as the variance
        return result, self._running(mean, own_mean), self._running(variance, own_variance), own_mean, inverse_deviation

    def _running(self, old: Array, new: Array) -> Array:
        return np.asarray(old * self.momentum + new * (1 - self.momentum), old.dtype)


def _scaled_by_channel(normal: Array, scale: Array, offset: Array) -> Array:
    normal *= along_axis(scale, 1, normal.ndim)
    normal += along_axis(offset, 1, normal.ndim)
    return normal


@op("InstanceNormalization")
class InstanceNormalization(Normalizes):
    epsilon: float

    def shapes(self, x: Fact, scale: Fact, offset: Fact) -> Inferred:
        dims = x.with_min_rank(3)
        check_shape("the scale", scale, dims[1] if dims else UNKNOWN)
        check_shape("the bias", offset, dims[1] if dims else UNKNOWN)
        return dims

    def compute(self, x: Array, scale: Array, offset: Array) -> Value:
        self.checked(x, scale, offset)
        normal, _, _ = standardized(x, tuple(range(2, x.ndim)), self.epsilon)
        return _scaled_by_channel(normal, scale, offset)


@op("GroupNormalization")
class GroupNormalization(Stashes):
    """Before opset 21 it has a scale and a bias for each group, and since then for each channel."""

    num_groups: int

    def setup(self) -> None:
        super().setup()
        check_least("num_groups", self.num_groups, 1)

    def shapes(self, x: Fact, scale: Fact, offset: Fact) -> Inferred:
        dims = x.with_min_rank(2)
        channels = dims[1] if dims else UNKNOWN
        divided(channels, self.num_groups, "channels")
        count = channels if self.version >= 21 else self.num_groups
        check_shape("the scale", scale, count)
        check_shape("the bias", offset, count)
        return dims

    def compute(self, x: Array, scale: Array, offset: Array) -> Value:
        self.checked(x, scale, offset)
        if not x.size:
            return x.copy()
        normal, _, _ = standardized(self.stashed(x).reshape(len(x), self.num_groups, -1), (2,), self.epsilon)
        result = _scaled_by_channel(normal.reshape(len(x), len(scale), -1), scale, offset)
        return result.astype(x.dtype, copy=False).reshape(x.shape)


class OverLastAxes(Stashes):
    """Normalizes over the axes from `axis` on. Its parameters broadcast to the input."""

    axis: int

    def axes(self, rank: int) -> Ints:
        return tuple(range(axis_of(self.axis, rank), rank))

    def statistics_dims(self, x: Sequence[Size]) -> Sequence[Size]:
        axes = self.axes(len(x))
        return (*x[: axes[0]], *[1] * len(axes))

    def check_parameters(self, x: Sequence[Size], *parameters: Sequence[Size] | None) -> None:
        for dims in parameters:
            if dims is None or dims == x[-1:]:
                continue
            pairs = zip(reversed(x), reversed(dims), strict=False)
            if len(dims) > len(x) or any(equal(own, 1) is False and equal(own, size) is False for size, own in pairs):
                raise ShapeError(f"its parameter {format_dims(dims)} does not broadcast to its input {format_dims(x)}")


@op("LayerNormalization")
class LayerNormalization(OverLastAxes):
    """Before opset 17 it is ONNX Runtime's own, and its result has the type of its scale."""

    def setup(self) -> None:
        super().setup()
        self.gives(None, self.stash, self.stash)

    def shapes(self, x: Fact, scale: Fact, bias: Fact | None = None) -> Inferred:
        if x.dims is None:
            return None, None, None
        self.check_parameters(x.dims, scale.dims, None if bias is None else bias.dims)
        statistics = self.statistics_dims(x.dims)
        return x.dims, statistics, statistics

    def compute(self, x: Array, scale: Array, bias: Array | None = None) -> Value:
        self.check_parameters(x.shape, scale.shape, None if bias is None else bias.shape)
        result, mean, factor = standardized(self.stashed(x), self.axes(x.ndim), self.epsilon)
        result *= scale
        if bias is not None:
            result += bias
        return result.astype(scale.dtype, copy=False), mean.astype(self.stash.numpy), factor.astype(self.stash.numpy)


@op("RMSNormalization")
class RMSNormalization(OverLastAxes):
    def shapes(self, x: Fact, scale: Fact) -> Inferred:
        if x.dims is not None:
            self.axes(len(x.dims))
            self.check_parameters(x.dims, scale.dims)
        return x.dims

    def compute(self, x: Array, scale: Array) -> Value:
        self.check_parameters(x.shape, scale.shape)
        return self._normalized(self.axes(x.ndim), x, scale)

    def prepared(self, x: Fact, scale: Fact) -> Kernel:
        if not x.dims or scale.static != x.dims[-1:]:
            return self.compute
        return partial(self._normalized, self.axes(len(x.dims)))

    def _normalized(self, axes: Ints, x: Array, scale: Array) -> Array:
        result, _ = by_root_mean_square(self.stashed(x), axes, self.epsilon)
        result *= scale
        return result.astype(scale.dtype, copy=False)


@op("LpNormalization")
class LpNormalization(Normalizes):
    axis: int
    p: int

    def setup(self) -> None:
        check_choice("p", self.p, (1, 2))

    def shapes(self, x: Fact) -> Inferred:
        if x.rank is not None:
            axis_of(self.axis, x.rank)
        return x.dims

    def compute(self, x: Array) -> Value:
        norms = summed(np.abs(x) ** self.p, (axis_of(self.axis, x.ndim),), keep_dims=True) ** (1 / self.p)
        return np.where(norms == 0, 0, x / norms)


@op("MeanVarianceNormalization")
class MeanVarianceNormalization(Normalizes):
    axes: Ints
    epsilon: float = 1e-9

    def _axes(self, rank: int) -> Ints:
        return distinct_axes(self.axes or range(rank), rank)

    def shapes(self, x: Fact) -> Inferred:
        if x.rank is not None:
            self._axes(x.rank)
        return x.dims

    def compute(self, x: Array) -> Value:
        deviations, _, variance = centred(x, self._axes(x.ndim))
        return deviations / (np.sqrt(variance) + self.epsilon)


@op("LRN")
class LRN(Normalizes):
    alpha: float
    beta: float
    bias: float
    size: int

    def setup(self) -> None:
        check_least("size", self.size, 1)

    def shapes(self, x: Fact) -> Inferred:
        return x.with_min_rank(2)

    def compute(self, x: Array) -> Value:
        self.checked(x)
        channels = x.shape[1]
        before, after = min((self.size - 1) // 2, channels), min(self.size // 2, channels)
        neighbours = windows(Sliding((1,), (1,), ((before, after),)), (channels,), (before + 1 + after,))
        sums = sum_pool(neighbours, np.square(x).reshape(len(x), channels, math.prod(x.shape[2:])))
        return x / (self.bias + self.alpha / self.size * sums.reshape(x.shape)) ** self.beta
