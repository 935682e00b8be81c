"""`tf.random.Generator`, whose stream is kept in a variable: two words of the counter, and then the key."""

from __future__ import annotations

import math
import os

import numpy as np

from workbench.dialects.tensorflow.ops.helpers.common import scalar
from workbench.dialects.tensorflow.ops.helpers.random import (
    BINOMIAL,
    BITS,
    INTEGERS,
    NORMAL,
    TRUNCATED_NORMAL,
    UNIFORM,
    Draws,
    check_algorithm,
    keyed_stream,
)
from workbench.dialects.tensorflow.registry import op, register_variant
from workbench.graph import Array
from workbench.kernels.random.philox import RESERVED_BLOCKS, Stream
from workbench.ops.base import Category, Inferred, Op, Value
from workbench.ops.fact import Fact
from workbench.ops.values import Variable

_STATE_SIZE = 3
_WORD = 1 << 64


def _advance(variable: Variable, algorithm: Array, samples: int) -> Array:
    """Moves a generator past this many samples, and gives the state that it had."""
    check_algorithm(algorithm)
    with variable.lock:
        state = variable.read()
        if state.dtype != np.int64 or state.ndim != 1 or len(state) < _STATE_SIZE:
            raise ValueError(f"a generator's state must be a vector of {_STATE_SIZE} int64, and {variable} is not")
        words = state.astype(np.uint64)
        high, low = divmod(int(words[0]) + int(words[1]) * _WORD + samples * RESERVED_BLOCKS % _WORD, _WORD)
        words[:2] = np.array([low, high % _WORD], np.uint64)
        variable.assign(words.astype(np.int64))
    return state[:_STATE_SIZE]


@op("RngReadAndSkip", "RngSkip")
class Skip(Op):
    category = Category.STATE

    def infer(self, handle: Fact, algorithm: Fact, samples: Fact) -> Inferred:
        return (_STATE_SIZE,) if self.output_dtypes else ()

    def run(self, variable: Variable, algorithm: Array, samples: Array) -> Value:
        state = _advance(variable, algorithm, scalar(samples, "the number of samples"))
        return state if self.output_dtypes else ()


class FromGenerator(Draws):
    """Its inputs are the variable, the algorithm, the shape and the distribution's parameters."""

    def infer(self, *inputs: Fact) -> Inferred:
        return super().infer(*inputs[2:])

    def reserved(self, count: int, parameters: tuple[Array, ...]) -> int:
        """How many samples the generator moves on when `count` are drawn."""
        return count

    def run(self, variable: Variable, algorithm: Array, *inputs: Array) -> Value:
        count = math.prod(self.shape(inputs))
        words = _advance(variable, algorithm, self.reserved(count, inputs[1:])).astype(np.uint64)
        return self.draw(keyed_stream(words[2:], words[:2], algorithm), inputs)

    def cost(self, *inputs: Value) -> int:
        return super().cost(*inputs[2:])


register_variant(FromGenerator, "StatefulUniform", distribution=UNIFORM)
register_variant(FromGenerator, "StatefulUniformInt", distribution=INTEGERS)
register_variant(FromGenerator, "StatefulUniformFullInt", distribution=BITS)
register_variant(FromGenerator, "StatefulStandardNormalV2", distribution=NORMAL)
register_variant(FromGenerator, "StatefulTruncatedNormal", distribution=TRUNCATED_NORMAL)


@op("StatefulRandomBinomial")
class Binomial(FromGenerator):
    distribution = BINOMIAL

    def reserved(self, count: int, parameters: tuple[Array, ...]) -> int:
        return 50 * (count + 3 * np.broadcast(*parameters).size)


@op("NonDeterministicInts")
class Entropy(Draws):
    """The seed of a generator that was given none."""

    skippable = True
    distribution = BITS

    def run(self, shape: Array) -> Value:
        return self.draw(Stream(int.from_bytes(os.urandom(8)), int.from_bytes(os.urandom(16))), [shape])
