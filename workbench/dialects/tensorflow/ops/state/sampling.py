"""Random numbers. Given the same seeds, the uniform and normal ops draw what TensorFlow draws on a CPU."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import SameShape, checked
from workbench.dialects.tensorflow.ops.helpers.variants import register_variant
from workbench.dialects.tensorflow.registry import op
from workbench.graph import Array, DType
from workbench.graph.dtypes import FLOAT64
from workbench.kernels.philox import RESERVED_BLOCKS, Stream, pick_classes
from workbench.ops.base import Category, Inferred, Kernel, Op, RunContext, Value
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import dims_from, non_negative

_PHILOX, _AUTOMATIC = 1, 3
_counters = threading.Lock()


def _asked_dims(inputs: Sequence[Fact]) -> Dims | None:
    inputs[0].with_rank(1)
    return dims_from(inputs[0])


def _class_dims(inputs: Sequence[Fact]) -> Dims:
    logits, count = inputs[:2]
    count.with_rank(0)
    return logits.with_rank(2)[0], non_negative(count.scalar, "the number of samples")


def _integers(stream: Stream, count: int, dtype: DType, inputs: Sequence[Array]) -> Array:
    low, high = (limit.item() for limit in inputs[-2:])
    if count and low >= high:
        raise ValueError(f"there is no integer from {low} to below {high}")
    return np.asarray((stream.bits(count, dtype) % max(high - low, 1)).astype(dtype.numpy) + inputs[-2])


def _classes(stream: Stream, count: int, dtype: DType, inputs: Sequence[Array]) -> Array:
    logits, per_row = inputs[:2]
    return pick_classes(logits, stream.uniform(count, FLOAT64).reshape(len(logits), int(per_row)))


class _Distribution(NamedTuple):
    """What a random op draws."""

    sample: Callable[[Stream, int, DType, Sequence[Array]], Array]
    """From a stream, the number of samples, their type and the op's inputs."""
    dims: Callable[[Sequence[Fact]], Dims | None] = _asked_dims


_UNIFORM = _Distribution(lambda stream, count, dtype, _: stream.uniform(count, dtype))
_NORMAL = _Distribution(lambda stream, count, dtype, _: stream.normal(count, dtype))
_TRUNCATED_NORMAL = _Distribution(lambda stream, count, dtype, _: stream.truncated_normal(count, dtype))
_BITS = _Distribution(lambda stream, count, dtype, _: stream.bits(count, dtype))
_INTEGERS = _Distribution(_integers)
_CLASSES = _Distribution(_classes, _class_dims)


class _Draws(Op):
    """An op that draws from its `distribution`. A subclass says where the stream comes from."""

    category = Category.STATE
    allocates = True
    host_memory = ("shape",)
    distribution: ClassVar[_Distribution]

    def infer(self, *inputs: Fact) -> Inferred:
        return self.distribution.dims(inputs)

    def draw(self, stream: Stream, inputs: Sequence[Array]) -> Array:
        dtype, shape = DType.of(self.output_dtypes[0]), checked(self, *inputs)
        samples = self.distribution.sample(stream, math.prod(shape), dtype, inputs)
        return samples.astype(dtype.numpy, copy=False).reshape(shape)

    def cost(self, *inputs: Array) -> int:
        return 30 * math.prod(checked(self, *inputs))


class _Seeded(Op):
    """Each node has its own stream in a session, and moves along it from run to run."""

    category = Category.STATE
    allocates = True
    needs_context = True
    skippable = True
    seed: int
    seed2: int

    @property
    def owns_state(self) -> bool:
        return bool(self.seed or self.seed2)  # without seeds, any stream is as good as another

    def _start(self) -> list[Stream]:
        seeds = (self.seed, self.seed2) if self.seed or self.seed2 else (int.from_bytes(os.urandom(8)), 0)
        return [Stream.seeded(*seeds)]

    def reserve(self, context: RunContext, samples: int) -> Stream:
        state = context.own_state(self.node, self._start)
        with _counters:
            stream = state[0]
            state[0] = Stream(stream.key, stream.counter + samples * RESERVED_BLOCKS)
        return stream

    def generator(self, context: RunContext) -> np.random.Generator:
        """For ops that follow TensorFlow's distribution but not its bits."""
        return np.random.default_rng(list(self.reserve(context, 1)))


class Random(_Seeded, _Draws):
    """Draws from the node's own stream."""

    def run(self, context: RunContext, *inputs: Array) -> Value:
        return self.draw(self.reserve(context, math.prod(checked(self, *inputs))), inputs)


register_variant(Random, "RandomUniform", distribution=_UNIFORM)
register_variant(Random, "RandomUniformInt", distribution=_INTEGERS)
register_variant(Random, "RandomStandardNormal", distribution=_NORMAL)
register_variant(Random, "TruncatedNormal", distribution=_TRUNCATED_NORMAL)
register_variant(Random, "Multinomial", distribution=_CLASSES)


@op("RandomShuffle")
class RandomShuffle(_Seeded, SameShape):
    category = Category.STATE

    def run(self, context: RunContext, x: Array) -> Value:
        return x[self.generator(context).permutation(len(x))] if x.ndim else x.copy()


def _gamma(generator: np.random.Generator, alpha: Array, shape: Sequence[int]) -> Array:
    return generator.standard_gamma(alpha, shape)


def _poisson(generator: np.random.Generator, rate: Array, shape: Sequence[int]) -> Array:
    return generator.poisson(rate, shape)


class RandomWithParameter(_Seeded):
    """Draws a tensor of the given shape for each element of a parameter."""

    sample: ClassVar[Kernel]

    def infer(self, shape: Fact, parameter: Fact) -> Inferred:
        dims = dims_from(shape)
        return None if dims is None or parameter.dims is None else dims + parameter.dims

    def run(self, context: RunContext, shape: Array, parameter: Array) -> Value:
        dims = checked(self, shape, parameter)
        samples = type(self).sample(self.generator(context), parameter.astype(np.float64), dims)
        return np.array(samples, DType.of(self.output_dtypes[0]).numpy)


register_variant(RandomWithParameter, "RandomGamma", sample=_gamma)
register_variant(RandomWithParameter, "RandomPoisson RandomPoissonV2", sample=_poisson)


class Stateless(_Draws):
    """Its stream is made from a seed of two numbers."""

    seed_input: ClassVar[int] = 1

    def run(self, *inputs: Array) -> Value:
        return self.draw(Stream.scrambled(inputs[self.seed_input]), inputs)


class StatelessWithKey(_Draws):
    """Its stream is given as a key and a counter."""

    def run(self, shape: Array, key: Array, counter: Array, algorithm: Array, *limits: Array) -> Value:
        if algorithm.item() not in (_PHILOX, _AUTOMATIC):
            raise ValueError(f"only the Philox algorithm ({_PHILOX}) is supported, not {algorithm.item()}")
        low, high = counter[:2].tolist()
        return self.draw(Stream(key.item(), low | high << 64), (shape, *limits))


def _stateless(name: str, distribution: _Distribution) -> None:
    register_variant(Stateless, name, distribution=distribution)
    register_variant(StatelessWithKey, f"{name}V2", distribution=distribution)


_stateless("StatelessRandomUniform", _UNIFORM)
_stateless("StatelessRandomUniformInt", _INTEGERS)
_stateless("StatelessRandomUniformFullInt", _BITS)
_stateless("StatelessRandomNormal", _NORMAL)
_stateless("StatelessTruncatedNormal", _TRUNCATED_NORMAL)
register_variant(Stateless, "StatelessMultinomial", distribution=_CLASSES, seed_input=2)


@op("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg")
class KeyAndCounter(Op):
    category = Category.STATE
    allocates = True

    def infer(self, seed: Fact) -> Inferred:
        return [(1,), (2,), ()][: len(self.output_dtypes)]

    def run(self, seed: Array) -> Value:
        key, counter = Stream.scrambled(seed)
        parts = [np.array([key], np.uint64), np.array([0, counter >> 64], np.uint64), np.int32(_PHILOX)]
        return parts[: len(self.output_dtypes)]


@op("StatelessRandomGetAlg")
class Algorithm(Op):
    category = Category.STATE
    skippable = True

    def infer(self) -> Inferred:
        return ()

    def run(self) -> Value:
        return np.int32(_PHILOX)
