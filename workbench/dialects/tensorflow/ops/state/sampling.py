"""Random numbers. Given the same seeds, the uniform and normal ops draw what TensorFlow draws on a CPU."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Sequence

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import SameShape, checked, narrowed
from workbench.dialects.tensorflow.registry import op
from workbench.graph import Array, DType
from workbench.graph.dtypes import FLOAT64
from workbench.kernels.philox import RESERVED_BLOCKS, Stream
from workbench.ops.base import Category, Inferred, Op, RunContext, Value
from workbench.ops.fact import Fact
from workbench.ops.rules import dims_from, non_negative

_PHILOX, _AUTOMATIC = 1, 3
_counters = threading.Lock()


class _Draws(Op):
    """The op's name says the distribution."""

    category = Category.STATE
    allocates = True
    host_memory = ("shape",)

    def infer(self, *inputs: Fact) -> Inferred:
        if "Multinomial" not in self.node.op:
            inputs[0].with_rank(1)
            return dims_from(inputs[0])
        inputs[1].with_rank(0)
        return inputs[0].with_rank(2)[0], non_negative(inputs[1].scalar, "the number of samples")

    def draw(self, stream: Stream, inputs: Sequence[Array]) -> Array:
        name, dtype, shape = self.node.op, DType.of(self.output_dtypes[0]), checked(self, *inputs)
        count = math.prod(shape)
        if "Multinomial" in name:
            samples = _classes(inputs[0], stream.uniform(count, FLOAT64).reshape(shape))
        elif "FullInt" in name:
            samples = stream.bits(count, dtype)
        elif "Int" in name:
            low, high = (limit.item() for limit in inputs[-2:])
            if count and low >= high:
                raise ValueError(f"there is no integer from {low} to below {high}")
            samples = (stream.bits(count, dtype) % max(high - low, 1)).astype(dtype.numpy) + inputs[-2]
        elif "Truncated" in name:
            samples = stream.truncated_normal(count, dtype)
        else:
            samples = stream.normal(count, dtype) if "Normal" in name else stream.uniform(count, dtype)
        return samples.astype(dtype.numpy, copy=False).reshape(shape)

    def cost(self, *inputs: Array) -> int:
        return 30 * math.prod(checked(self, *inputs))


def _classes(logits: Array, unit: Array) -> Array:
    if not logits.shape[1]:
        raise ValueError("it needs at least one class")
    finite = np.where(np.isfinite(logits), logits.astype(np.float64), -np.inf)
    totals = np.nan_to_num(np.exp(finite - finite.max(1, keepdims=True))).cumsum(1)
    return np.array([row.searchsorted(u * row[-1], "right") for row, u in zip(totals, unit, strict=True)])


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


@op("RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal", "Multinomial")
class Random(_Seeded, _Draws):
    def run(self, context: RunContext, *inputs: Array) -> Value:
        return self.draw(self.reserve(context, math.prod(checked(self, *inputs))), inputs)


@op("RandomShuffle")
class RandomShuffle(_Seeded, SameShape):
    category = Category.STATE

    def run(self, context: RunContext, x: Array) -> Value:
        return x[self.generator(context).permutation(len(x))] if x.ndim else x.copy()


@op("RandomGamma", "RandomPoisson", "RandomPoissonV2")
class RandomWithParameter(_Seeded):
    def infer(self, shape: Fact, parameter: Fact) -> Inferred:
        dims = dims_from(shape)
        return None if dims is None or parameter.dims is None else dims + parameter.dims

    def run(self, context: RunContext, shape: Array, parameter: Array) -> Value:
        generator, values = self.generator(context), parameter.astype(np.float64)
        if self.node.op == "RandomGamma":
            return narrowed(generator.standard_gamma(values, checked(self, shape, parameter)), parameter)
        return np.array(
            generator.poisson(values, checked(self, shape, parameter)), DType.of(self.output_dtypes[0]).numpy
        )


_STATELESS = ("RandomUniform", "RandomUniformInt", "RandomUniformFullInt", "RandomNormal", "TruncatedNormal")


@op("StatelessMultinomial", *[f"Stateless{kind}" for kind in _STATELESS])
class Stateless(_Draws):
    def run(self, *inputs: Array) -> Value:
        return self.draw(Stream.scrambled(inputs[2 if "Multinomial" in self.node.op else 1]), inputs)


@op(*[f"Stateless{kind}V2" for kind in _STATELESS])
class StatelessWithKey(_Draws):
    def run(self, shape: Array, key: Array, counter: Array, algorithm: Array, *limits: Array) -> Value:
        if algorithm.item() not in (_PHILOX, _AUTOMATIC):
            raise ValueError(f"only the Philox algorithm ({_PHILOX}) is supported, not {algorithm.item()}")
        low, high = counter[:2].tolist()
        return self.draw(Stream(key.item(), low | high << 64), (shape, *limits))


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
