"""Ops with one parameter for each channel: bias and normalization."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects.tensorflow.registry import op
from workbench.families.checks import checked, length
from workbench.graph import UNKNOWN, Array
from workbench.kernels.arrays import along_axis, narrowed, widened
from workbench.kernels.elementwise.arithmetic import along_rows
from workbench.kernels.reductions.normalization import batch_norm, channel_moments, neighbour_sums, other_axes
from workbench.kernels.reductions.summation import summed
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import replaced, same, same_dims

_add = along_rows(np.add)


class _PerChannel(Op):
    """An op whose `data_format` puts the channels second or last."""

    category = Category.REDUCE
    allocates = True

    def setup(self) -> None:
        self.axis = 1 if self.attrs.get("data_format", "NHWC").startswith("NC") else -1

    def with_channels(self, dims: Dims | None, *vectors: Fact) -> tuple[Dims | None, Dims]:
        """The dims of an input and of the vectors that go with it."""
        channels = dims[self.axis] if dims else UNKNOWN
        for vector in vectors:
            channels = same(channels, length(vector), "channel counts")
        return dims and replaced(dims, self.axis % len(dims), [channels]), (channels,)

    def aligned(self, vector: Array, x: Array) -> Array:
        return vector if self.axis == -1 else along_axis(vector, 1, x.ndim)

    def other_axes(self, x: Array) -> tuple[int, ...]:
        return other_axes(self.axis % x.ndim, x.ndim)


@op("BiasAdd", "BiasAddV1")
class BiasAdd(_PerChannel):
    def infer(self, x: Fact, bias: Fact) -> Inferred:
        return self.with_channels(x.with_min_rank(2), bias)[0]

    def run(self, x: Array, bias: Array, out: Array | None = None) -> Value:
        if x.ndim < 2 or bias.shape != (x.shape[self.axis],):
            checked(self, x, bias)
        return _add(x, self.aligned(bias, x), out)

    def specialize(self, x: Fact, bias: Fact) -> Kernel:
        if not x.dims or len(x.dims) < 2 or self.axis != -1 or bias.static != x.dims[-1:]:
            return self.run
        if len(x.dims) > 2:
            return _add
        if bias.known is None:
            return np.add
        row = bias.known[None]  # for a batch of one the shapes are then equal, and numpy skips its iterator
        return lambda x, _, out=None: np.add(x, row, out)

    def overwriting(self, x: Fact, bias: Fact) -> Kernel | None:
        return self.specialize(x, bias)

    def works_by_rows(self, rank: int, inputs: Sequence[Fact]) -> bool:
        return self.axis == -1


@op("BiasAddGrad")
class BiasAddGrad(_PerChannel):
    def infer(self, dy: Fact) -> Inferred:
        return self.with_channels(dy.with_min_rank(2))[1]

    def run(self, dy: Array) -> Value:
        checked(self, dy)
        return narrowed(summed(widened(dy), self.other_axes(dy)), dy)


class _BatchNorm(_PerChannel):
    """A batch norm or its gradient, with the batch's own statistics if `is_training`."""

    epsilon: float
    is_training: bool

    def image_dims(self, x: Fact) -> Dims:
        return x.with_rank(len(self.attrs["data_format"]))


@op("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
class FusedBatchNorm(_BatchNorm):
    """Gives the result, the moving mean and variance, those that it used, and in V3 scratch space."""

    exponential_avg_factor: float

    def infer(self, x: Fact, scale: Fact, offset: Fact, mean: Fact, variance: Fact) -> Inferred:
        moving = (mean, variance) if not self.is_training or self.exponential_avg_factor != 1 else ()
        for statistic in (mean, variance):
            statistic.with_rank(1)
        dims, vector = self.with_channels(self.image_dims(x), scale, offset, *moving)
        return [dims, vector, vector, vector, vector, None][: len(self.output_dtypes)]

    def run(self, x: Array, scale: Array, offset: Array, mean: Array, variance: Array) -> Value:
        vectors = {scale.shape, offset.shape, mean.shape, variance.shape}
        if x.ndim != len(self.attrs["data_format"]) or vectors != {(x.shape[self.axis],)}:
            checked(self, x, scale, offset, mean, variance)
        values, axis = widened(x), self.axis % x.ndim
        if self.is_training:
            used = channel_moments(values, axis, scale.dtype)
            reported = self._averaged(mean, variance, *used, count=x.size // max(len(scale), 1))
        else:
            used = mean.copy(), variance.copy()
            reported = mean.copy(), variance.copy()
        y = narrowed(batch_norm(values, axis, *used, scale, offset, self.epsilon), x)
        return [y, *reported, *used, np.zeros((), scale.dtype)][: len(self.output_dtypes)]

    def _averaged(
        self, old_mean: Array, old_variance: Array, mean: Array, variance: Array, count: int
    ) -> tuple[Array, Array]:
        """The moving statistics after a batch with `count` values for each channel."""
        unbiased, share = variance * (count / max(count - 1, 1)), self.exponential_avg_factor
        if share == 1:  # the old ones may then be empty
            return mean.copy(), unbiased
        return (1 - share) * old_mean + share * mean, (1 - share) * old_variance + share * unbiased


@op("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
class FusedBatchNormGrad(_BatchNorm):
    def infer(self, dy: Fact, x: Fact, scale: Fact, mean: Fact, variance: Fact, *_: Fact) -> Inferred:
        dims = tuple(map(same, self.image_dims(dy), self.image_dims(x)))
        result, vector = self.with_channels(dims, scale, mean, variance)
        return result, vector, vector, (0,), (0,)

    def run(self, dy: Array, x: Array, scale: Array, mean: Array, variance: Array, *_: Array) -> Value:
        checked(self, dy, x, scale, mean, variance)
        axes, count, grads = self.other_axes(x), x.size // max(len(scale), 1), widened(dy)
        inverse = 1 / np.sqrt(variance + self.epsilon)
        normal = (widened(x) - self.aligned(mean, x)) * self.aligned(inverse, x)
        d_scale, d_offset = summed(grads * normal, axes), summed(grads, axes)
        if self.is_training:
            grads = grads - self.aligned(d_offset / count, x) - normal * self.aligned(d_scale / count, x)
        dx = narrowed(grads * self.aligned(scale * inverse, x), x)
        return dx, d_scale, d_offset, np.zeros(0, scale.dtype), np.zeros(0, scale.dtype)


@op("BatchNormWithGlobalNormalization")
class GlobalBatchNorm(_PerChannel):
    """Retired in 2016, but the first Inception graphs hold it."""

    variance_epsilon: float
    scale_after_normalization: bool

    def infer(self, x: Fact, *vectors: Fact) -> Inferred:
        return self.with_channels(x.with_rank(4), *vectors)[0]

    def run(self, x: Array, mean: Array, variance: Array, beta: Array, gamma: Array) -> Value:
        checked(self, x, mean, variance, beta, gamma)
        factor = (gamma if self.scale_after_normalization else 1) / np.sqrt(variance + self.variance_epsilon)
        return narrowed((x - mean) * factor + beta, x)


class _LocalResponse(Op):
    """Local response normalization, which divides by a power of the sum of squares in nearby channels."""

    category = Category.REDUCE
    allocates = True
    depth_radius: int
    bias: float
    alpha: float
    beta: float

    def infer(self, *inputs: Fact) -> Inferred:
        return same_dims(*[x.with_rank(4) for x in inputs])

    def norm(self, x: Array) -> Array:
        checked(self, x)
        return self.bias + self.alpha * neighbour_sums(np.square(widened(x)), self.depth_radius)


@op("LRN")
class LocalResponseNorm(_LocalResponse):
    def run(self, x: Array) -> Value:
        return narrowed(x * self.norm(x) ** -self.beta, x)


@op("LRNGrad")
class LocalResponseNormGrad(_LocalResponse):
    def run(self, dy: Array, x: Array, y: Array) -> Value:
        norm = self.norm(x)
        from_neighbours = neighbour_sums(dy * y / norm, self.depth_radius)
        return narrowed(dy * norm**-self.beta - 2 * self.alpha * self.beta * x * from_neighbours, x)
