"""Random numbers. ONNX fixes their distributions, but not which numbers a seed gives."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.dialects.onnx.ops.base import OnnxOp
from workbench.dialects.onnx.registry import op
from workbench.dialects.onnx.types import required_dtype
from workbench.graph import Array, DType
from workbench.ops.base import Inferred, RunContext, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import non_negative


class RandomOp(OnnxOp):
    """Each node has a generator of its own, which goes on from one run of a session to the next."""

    allocates = True
    needs_context = True
    skippable = True
    dtype: int | None = None
    seed: float | None = None

    def setup(self) -> None:
        self.stateful = True
        self.asked_dtype = None if self.dtype is None else required_dtype(self.dtype)
        dtype = self.asked_dtype or self.input_dtypes[0]
        if dtype is not None and not self.can_give(dtype):
            raise ValueError(f"it cannot give {dtype}; set its dtype to another")
        self.gives(dtype)

    def can_give(self, dtype: DType) -> bool:
        return dtype.is_float

    @property
    def owns_state(self) -> bool:
        return self.seed is not None

    def generator(self, context: RunContext) -> np.random.Generator:
        bits = None if self.seed is None else int(np.float64(self.seed).view(np.uint64))
        return context.own_state(self.node, lambda: np.random.default_rng(bits))

    def result_dtype(self, like: Array | None) -> DType:
        return self.asked_dtype or DType.of(np.asarray(like).dtype)


class Filling(RandomOp):
    """Fills the shape that its attribute states, or else that of its input."""

    shape: tuple[int, ...] = ()

    def drawn(self, generator: np.random.Generator, shape: Sequence[int], dtype: DType) -> Array:
        raise NotImplementedError

    def shapes(self, like: Fact | None = None) -> Inferred:
        return tuple(map(non_negative, self.shape)) if like is None else like.dims

    def compute(self, context: RunContext, like: Array | None = None) -> Value:
        return self.drawn(self.generator(context), self.shape if like is None else like.shape, self.result_dtype(like))


@op("RandomNormal", "RandomNormalLike")
class RandomNormal(Filling):
    mean: float
    scale: float

    def drawn(self, generator: np.random.Generator, shape: Sequence[int], dtype: DType) -> Array:
        return np.asarray(generator.standard_normal(shape) * self.scale + self.mean, dtype.numpy)


@op("RandomUniform", "RandomUniformLike")
class RandomUniform(Filling):
    low: float
    high: float

    def drawn(self, generator: np.random.Generator, shape: Sequence[int], dtype: DType) -> Array:
        values = np.asarray(generator.random(shape) * (self.high - self.low) + self.low, dtype.numpy)
        low, high = np.array([self.low, self.high], dtype.numpy)
        values[values == high] = np.nextafter(high, low)  # rounding must not reach the open end
        return values


@op("Bernoulli")
class Bernoulli(RandomOp):
    def can_give(self, dtype: DType) -> bool:
        return dtype.is_float or dtype.is_integer or dtype == "bool"

    def shapes(self, chances: Fact) -> Inferred:
        return chances.dims

    def compute(self, context: RunContext, chances: Array) -> Value:
        hits = self.generator(context).random(chances.shape) < chances.astype(np.float64)
        return np.asarray(hits, self.result_dtype(chances).numpy)


@op("Multinomial")
class Multinomial(RandomOp):
    """Draws classes for each row of logits. One whose logit is not finite is never drawn."""

    sample_size: int

    def can_give(self, dtype: DType) -> bool:
        return dtype in ("int32", "int64")

    def shapes(self, logits: Fact) -> Inferred:
        return logits.with_rank(2)[0], non_negative(self.sample_size, "sample_size")

    def compute(self, context: RunContext, logits: Array) -> Value:
        shape, dtype = self.shapes(Fact.of(logits)), self.result_dtype(logits)
        logits = logits.astype(np.float64)
        is_possible = np.isfinite(logits)
        if not is_possible.any(1).all():
            raise ValueError("each row of its input needs a finite logit")
        logits[~is_possible] = -np.inf
        ends = np.exp(logits - logits.max(1, keepdims=True)).cumsum(1)
        points = self.generator(context).random(shape) * ends[:, -1:]
        return _first_beyond(ends, points).astype(dtype.numpy)


def _first_beyond(ends: Array, points: Array) -> Array:
    """For each point, the first of its row's ascending ends that is larger. It halves all ranges at once."""
    low, high = np.zeros(points.shape, np.int64), np.full(points.shape, ends.shape[1] - 1)
    while (low < high).any():
        middle = (low + high) // 2
        is_beyond = np.take_along_axis(ends, middle, 1) > points
        low, high = np.where(is_beyond, low, middle + 1), np.where(is_beyond, middle, high)
    return high
