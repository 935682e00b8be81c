"""Judges each node on another side's own inputs, so that an error which is only handed on is not blamed."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from workbench.comparison.draws import Draws
from workbench.comparison.flow import Computed, Flow
from workbench.comparison.measuring import Measurement, error_between, is_array
from workbench.comparison.noise import is_real
from workbench.comparison.precision import works_with_codes
from workbench.comparison.real_numbers import real
from workbench.comparison.steadiness import is_accounted_for, nudged
from workbench.comparison.watching import Runs
from workbench.errors import ExecutionError, ShapeError
from workbench.ops import Value
from workbench.ops.base import Category

_ROUNDED_INSIDE = 0.02  # the error of a few values that were rounded to 8 bits the other way
_SHORT_FLOATS = {"float16": 0.01, "bfloat16": 0.05}


class Judgement(NamedTuple):
    measurement: Measurement
    is_wrong: bool


def rounds_its_inputs(tensor: Computed) -> bool:
    """Whether its node quantizes floats by a scale that it chooses in each run."""
    op = tensor.op
    has_codes = bool(op.code_operands) or any(parent.kind.quantization for parent in tensor.parents)
    takes_floats = any(source.kind.dtype and source.kind.dtype.is_float for source in tensor.sources)
    return op.gives_scale_at is not None or (op.category is Category.LAYER and has_codes and takes_floats)


def _holds_codes(tensor: Computed) -> bool:
    dtype = tensor.kind.dtype
    is_small_integer = dtype is not None and dtype.is_integer and dtype.bits <= 16
    return is_small_integer and (tensor.kind.quantization is not None or works_with_codes(tensor.op))


def is_off(
    nodes: Sequence[Computed], ours: Value, theirs: Value, tolerance: float, when_nudged: Callable[[], Value]
) -> bool:
    """Whether rounding cannot account for two results of the last of these nodes, made from the same inputs.

    `when_nudged` gives ours again, from inputs that were changed in their last bit.
    """
    if any(node.is_random for node in nodes):
        return False
    if _holds_codes(nodes[-1]) and np.shape(ours) == np.shape(theirs) and not is_real(theirs):
        return bool(np.abs(np.int64(ours) - np.int64(theirs)).max(initial=0) > 1)
    allowed = max(tolerance, *(_SHORT_FLOATS.get(str(node.kind.dtype), 0) for node in nodes))
    if any(map(rounds_its_inputs, nodes)) or any(map(_holds_codes, nodes[:-1])):
        allowed = max(allowed, _ROUNDED_INSIDE)
    error = error_between(ours, theirs)
    if error <= allowed:
        return False
    again = when_nudged()
    return again is None or not is_accounted_for(error, error_between(ours, again))


def stretch(flow: Flow, last: Computed, ends: Container[Computed]) -> list[Computed]:
    """What is computed between `ends` and a tensor, in running order."""
    behind = [each for each in flow.before(last, ends.__contains__)[1:] if each not in ends and each.parents]
    return [*sorted(behind, key=lambda each: each.number), last]


class Judge:
    """Runs a graph with `theirs` in place of its own tensors. They have our layout, and hold codes where ours do."""

    def __init__(self, flow: Flow, feeds: Mapping[str, Any], theirs: Mapping[Computed, Value]) -> None:
        self._flow = flow
        self._feeds = feeds
        self.theirs = theirs
        self._nudged: dict[Computed, Value] | None = None

    def without(self, tensor: Computed) -> Judge:
        return Judge(
            self._flow, self._feeds, {each: value for each, value in self.theirs.items() if each is not tensor}
        )

    def ours(self, *, nudges: bool = False) -> dict[Computed, Value]:
        """What each node makes of their inputs, as far as the graph runs on those."""
        found: dict[Computed, Value] = {}

        def exchange(tensor: Computed, value: Value) -> Value:
            found[tensor] = value
            given = self.theirs[tensor]
            if not (is_array(value) and is_array(given)) or value.shape != given.shape or value.dtype == object:
                return value
            given = np.asarray(given, value.dtype)
            return nudged(given) if nudges else given

        feeds = {name: nudged(value) for name, value in self._feeds.items()} if nudges else self._feeds
        with suppress(ExecutionError, ShapeError):
            Runs(self._flow.runner, feeds, Draws()).run({each.path: partial(exchange, each) for each in self.theirs})
        return found

    def judgements(self, tolerance: float) -> dict[Computed, Judgement]:
        """For each of their tensors, in running order."""
        judged = {}
        for tensor, ours in self.ours().items():
            theirs = self.theirs[tensor]
            a, b = real(ours, tensor.kind), real(theirs, tensor.kind)
            measurement = Measurement(error_between(a, b)).with_noise(a, b)
            is_wrong = measurement.error > tolerance and is_off(
                stretch(self._flow, tensor, self.theirs), ours, theirs, tolerance, partial(self._when_nudged, tensor)
            )
            judged[tensor] = Judgement(measurement, is_wrong)
        return judged

    def _when_nudged(self, tensor: Computed) -> Value:
        if self._nudged is None:
            self._nudged = self.ours(nudges=True)
        return self._nudged.get(tensor)
