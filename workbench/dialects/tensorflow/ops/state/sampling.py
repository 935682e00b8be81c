"""Random numbers. Given the same seeds, these ops draw what TensorFlow draws on a CPU."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.random import (
    BINOMIAL,
    BITS,
    BOUNDED_NORMAL,
    CLASSES,
    GAMMA,
    INTEGERS,
    NORMAL,
    PHILOX,
    POISSON,
    TRUNCATED_NORMAL,
    UNIFORM,
    Distribution,
    Draws,
    Seeded,
    dims_for_each,
    keyed_stream,
)
from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.families.checks import SameShape, checked
from workbench.graph import Array
from workbench.kernels.random.distributions import bounded_normal
from workbench.kernels.random.philox import RESERVED_BLOCKS, Stream
from workbench.ops.base import Category, Inferred, Op, RunContext, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import dims_from


class Random(Seeded, Draws):
    """Draws from the node's own stream."""

    def run(self, context: RunContext, *inputs: Array) -> Value:
        return self.draw(self.reserve(context, math.prod(checked(self, *inputs)) * RESERVED_BLOCKS), inputs)


register_variant(Random, "RandomUniform", distribution=UNIFORM)
register_variant(Random, "RandomUniformInt", distribution=INTEGERS)
register_variant(Random, "RandomStandardNormal", distribution=NORMAL)
register_variant(Random, "TruncatedNormal", distribution=TRUNCATED_NORMAL)
register_variant(Random, "Multinomial", distribution=CLASSES)
register_variant(Random, "RandomGamma", distribution=GAMMA._replace(dims=dims_for_each))
register_variant(Random, "RandomPoisson RandomPoissonV2", distribution=POISSON._replace(dims=dims_for_each))


@op("RandomShuffle")
class RandomShuffle(Seeded, SameShape):
    category = Category.STATE

    def run(self, context: RunContext, x: Array) -> Value:
        if x.size < 2:
            return np.array(x)
        return x[self.reserve(context, math.ceil((len(x) - 1) / 4)).permutation(len(x))]


@op("ParameterizedTruncatedNormal")
class ParameterizedTruncatedNormal(Seeded):
    """Each parameter is one number, or has one for each row of the result."""

    group_size: ClassVar[int] = 100
    """If all samples have the same parameters, they are drawn in groups of this size."""

    def infer(self, shape: Fact, *parameters: Fact) -> Inferred:
        shape.with_rank(1)
        return dims_from(shape)

    def run(self, context: RunContext, shape: Array, *parameters: Array) -> Value:
        dims = checked(self, shape, *parameters)
        if not dims or any(each.shape not in ((), (1,), dims[:1]) for each in parameters):
            raise ValueError(f"each parameter must be one number, or one for each row of the shape {list(dims)}")
        count = math.prod(dims)
        if all(each.size == 1 for each in parameters):
            groups, size = math.ceil(count / self.group_size), self.group_size
        else:
            groups, size = dims[0], math.prod(dims[1:])
        stream = self.reserve(context, groups * 500 * (size + 3))
        samples = bounded_normal(stream, size, *[np.broadcast_to(each, groups) for each in parameters])
        return samples.T.reshape(-1)[:count].reshape(dims)


class Stateless(Draws):
    """Its stream is made from a seed of two numbers."""

    seed_input: ClassVar[int] = 1

    def run(self, *inputs: Array) -> Value:
        return self.draw(Stream.scrambled(inputs[self.seed_input]), inputs)


class StatelessWithKey(Draws):
    """Its stream is given as a key and a counter."""

    def run(self, shape: Array, key: Array, counter: Array, algorithm: Array, *limits: Array) -> Value:
        return self.draw(keyed_stream(key, counter, algorithm), (shape, *limits))


def _stateless(name: str, distribution: Distribution) -> None:
    register_variant(Stateless, name, distribution=distribution)
    register_variant(StatelessWithKey, f"{name}V2", distribution=distribution)


_stateless("StatelessRandomUniform", UNIFORM)
_stateless("StatelessRandomUniformInt", INTEGERS)
_stateless("StatelessRandomUniformFullInt", BITS)
_stateless("StatelessRandomNormal", NORMAL)
_stateless("StatelessTruncatedNormal", TRUNCATED_NORMAL)
register_variant(Stateless, "StatelessMultinomial", distribution=CLASSES, seed_input=2)
register_variant(Stateless, "StatelessRandomGammaV2", distribution=GAMMA)
register_variant(StatelessWithKey, "StatelessRandomGammaV3", distribution=GAMMA)
register_variant(Stateless, "StatelessRandomPoisson", distribution=POISSON)
register_variant(Stateless, "StatelessRandomBinomial", distribution=BINOMIAL)
register_variant(Stateless, "StatelessParameterizedTruncatedNormal", distribution=BOUNDED_NORMAL)


@op("StatelessShuffle")
class StatelessShuffle(SameShape):
    category = Category.STATE
    allocates = True

    def run(self, x: Array, key: Array, counter: Array, algorithm: Array) -> Value:
        stream = keyed_stream(key, counter, algorithm)
        return x[stream.permutation(len(x))] if x.ndim else np.array(x)


@op("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg")
class KeyAndCounter(Op):
    category = Category.STATE
    allocates = True

    def infer(self, seed: Fact) -> Inferred:
        return [(1,), (2,), ()][: len(self.output_dtypes)]

    def run(self, seed: Array) -> Value:
        key, counter = Stream.scrambled(seed)
        parts = [np.array([key], np.uint64), np.array([0, counter >> 64], np.uint64), np.int32(PHILOX)]
        return parts[: len(self.output_dtypes)]


@op("StatelessRandomGetAlg")
class Algorithm(Op):
    category = Category.STATE
    skippable = True

    def infer(self) -> Inferred:
        return ()

    def run(self) -> Value:
        return np.int32(PHILOX)
