"""What random ops draw, and where their streams come from."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from workbench.graph import Array, DType
from workbench.graph.dtypes import FLOAT64
from workbench.kernels.random.distributions import binomial, bounded_normal, gamma, poisson
from workbench.kernels.random.philox import Stream, pick_classes
from workbench.ops.base import Category, Inferred, Op, RunContext
from workbench.ops.fact import Dims, Fact
from workbench.ops.rules import broadcast_dims, dims_from, non_negative, same_dims

PHILOX, _AUTOMATIC = 1, 3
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


class Distribution(NamedTuple):
    """What a random op draws."""

    sample: Callable[[Stream, int, DType, Sequence[Array]], Array]
    """From a stream, the number of samples, their type and the op's inputs."""
    dims: Callable[[Sequence[Fact]], Dims | None] = _asked_dims


UNIFORM = Distribution(lambda stream, count, dtype, _: stream.uniform(count, dtype))
NORMAL = Distribution(lambda stream, count, dtype, _: stream.normal(count, dtype))
TRUNCATED_NORMAL = Distribution(lambda stream, count, dtype, _: stream.truncated_normal(count, dtype))
BITS = Distribution(lambda stream, count, dtype, _: stream.bits(count, dtype))
INTEGERS = Distribution(_integers)
CLASSES = Distribution(_classes, _class_dims)


def _with_parameters(sample: Callable[..., Array], arity: int) -> Distribution:
    """A distribution whose parameters are the op's last inputs. The shape that is asked for ends with theirs."""

    def dims(inputs: Sequence[Fact]) -> Dims | None:
        asked, last = _asked_dims(inputs), broadcast_dims(*[fact.dims for fact in inputs[-arity:]])
        if asked is not None and last:
            same_dims(asked[-len(last) :], last, what="last sizes and its parameters' shape")
        return asked

    def draw(stream: Stream, count: int, dtype: DType, inputs: Sequence[Array]) -> Array:
        parameters = [np.ravel(parameter) for parameter in np.broadcast_arrays(*inputs[-arity:])]
        return sample(stream, count // max(len(parameters[0]), 1), *parameters)

    return Distribution(draw, dims)


GAMMA = _with_parameters(gamma, 1)
POISSON = _with_parameters(poisson, 1)
BINOMIAL = _with_parameters(binomial, 2)
BOUNDED_NORMAL = _with_parameters(bounded_normal, 4)


def dims_for_each(inputs: Sequence[Fact]) -> Dims | None:
    """The shape that is asked for, and then that of the parameter."""
    asked, parameter = _asked_dims(inputs), inputs[1].dims
    return None if asked is None or parameter is None else asked + parameter


def check_algorithm(algorithm: Array) -> None:
    """Refuses any generator but Philox."""
    if algorithm.item() not in (PHILOX, _AUTOMATIC):
        raise ValueError(f"only the Philox algorithm ({PHILOX}) is supported, not {algorithm.item()}")


def keyed_stream(key: Array, counter: Array, algorithm: Array) -> Stream:
    """The stream for a key of one word and a counter of two."""
    check_algorithm(algorithm)
    low, high = counter[:2].tolist()
    return Stream(key.item(), low | high << 64)


class Draws(Op):
    """An op that draws from its `distribution`. A subclass says where the stream comes from."""

    category = Category.STATE
    allocates = True
    host_memory = ("shape",)
    distribution: ClassVar[Distribution]

    def infer(self, *inputs: Fact) -> Inferred:
        return self.distribution.dims(inputs)

    def shape(self, inputs: Sequence[Array]) -> Inferred:
        """The shape of the result for these values."""
        return self.distribution.dims(list(map(Fact.of, inputs)))

    def draw(self, stream: Stream, inputs: Sequence[Array]) -> Array:
        dtype, shape = DType.of(self.output_dtypes[0]), self.shape(inputs)
        samples = self.distribution.sample(stream, math.prod(shape), dtype, inputs)
        return samples.astype(dtype.numpy, copy=False).reshape(shape)

    def cost(self, *inputs: Array) -> int:
        return 30 * math.prod(self.shape(inputs))


class Seeded(Op):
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

    def reserve(self, context: RunContext, blocks: int) -> Stream:
        """The stream, of which this many blocks are the caller's."""
        state = context.own_state(self.node, self._start)
        with _counters:
            stream = state[0]
            state[0] = stream.skipped(blocks)
        return stream
