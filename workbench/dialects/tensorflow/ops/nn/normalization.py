"""Ops with one parameter for each channel: bias and normalization."""

from __future__ import annotations

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import checked, length, narrowed, widened
from workbench.dialects.tensorflow.ops.helpers.elementwise import along_rows
from workbench.dialects.tensorflow.registry import op
from workbench.graph import UNKNOWN, Array
from workbench.kernels.summation import summed
from workbench.ops.base import Category, Inferred, Kernel, Op, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import replaced, same, same_dims

_add = along_rows(np.add)
_multiply = along_rows(np.multiply)


class _PerChannel(Op):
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
        return vector if self.axis == -1 else vector.reshape((len(vector),) + (1,) * (x.ndim - 2))

    def other_axes(self, x: Array) -> tuple[int, ...]:
        return tuple(axis for axis in range(x.ndim) if axis != self.axis % x.ndim)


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


@op("BiasAddGrad")
class BiasAddGrad(_PerChannel):
    def infer(self, dy: Fact) -> Inferred:
        return self.with_channels(dy.with_min_rank(2))[1]

    def run(self, dy: Array) -> Value:
        checked(self, dy)
        return narrowed(summed(widened(dy), self.other_axes(dy)), dy)


class _BatchNorm(_PerChannel):
    epsilon: float
    is_training: bool

    def image_dims(self, x: Fact) -> Dims:
        return x.with_rank(len(self.attrs["data_format"]))


@op("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
class FusedBatchNorm(_BatchNorm):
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
        values, used = widened(x), (mean.copy(), variance.copy())
        reported = mean.copy(), variance.copy()
        if self.is_training:
            axes, count = self.other_axes(x), x.size // max(len(scale), 1)
            centre = (values.sum(axes, np.float64) / count).astype(scale.dtype)
            values = values - self.aligned(centre, x)
            used = centre, (np.square(values).sum(axes, np.float64) / count).astype(scale.dtype)
            reported, share = (centre.copy(), used[1] * (count / max(count - 1, 1))), self.exponential_avg_factor
            if share != 1:
                reported = (1 - share) * mean + share * reported[0], (1 - share) * variance + share * reported[1]
        else:
            values = along_rows(np.subtract)(values, self.aligned(mean, x))
        _multiply(values, self.aligned(scale / np.sqrt(used[1] + self.epsilon), x), values)
        _add(values, self.aligned(offset, x), values)
        return [narrowed(values, x), *reported, *used, np.zeros((), scale.dtype)][: len(self.output_dtypes)]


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
    category = Category.REDUCE
    allocates = True
    depth_radius: int
    bias: float
    alpha: float
    beta: float

    def infer(self, *inputs: Fact) -> Inferred:
        return same_dims(*[x.with_rank(4) for x in inputs])

    def neighbourhood(self, x: Array) -> Array:
        """The sums over nearby channels."""
        sums = x.copy()
        for shift in range(1, min(self.depth_radius + 1, x.shape[-1])):
            sums[..., shift:] += x[..., :-shift]
            sums[..., :-shift] += x[..., shift:]
        return sums

    def norm(self, x: Array) -> Array:
        checked(self, x)
        return self.bias + self.alpha * self.neighbourhood(np.square(widened(x)))


@op("LRN")
class LocalResponseNorm(_LocalResponse):
    def run(self, x: Array) -> Value:
        return narrowed(x * self.norm(x) ** -self.beta, x)


@op("LRNGrad")
class LocalResponseNormGrad(_LocalResponse):
    def run(self, dy: Array, x: Array, y: Array) -> Value:
        norm = self.norm(x)
        return narrowed(dy * norm**-self.beta - 2 * self.alpha * self.beta * x * self.neighbourhood(dy * y / norm), x)
