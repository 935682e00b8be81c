"""What each stage alone does to the outputs, on one sample.

Every stage of both models is given the same inputs: the float model's values, as near as the quantized one can hold
them. What the two then make of those differs by the stage's own error. That error is added to the float model's
tensor, and the float model runs on from there.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from workbench.comparison.draws import Draws
from workbench.comparison.measuring import TOLERANCE, arranged, between_outputs, error_between
from workbench.comparison.noise import Noise, energy, is_real
from workbench.comparison.real_numbers import real_outputs
from workbench.comparison.sensitivity.ranges import Values
from workbench.comparison.sensitivity.stages import Stage
from workbench.comparison.setup import Runners, Sample
from workbench.comparison.spreading import naming
from workbench.comparison.watching import Runs
from workbench.errors import ExecutionError
from workbench.graph import Array
from workbench.graph.path import NodePath
from workbench.ops import Value

_STEPS = 255


class Loss(NamedTuple):
    """What was measured of one stage."""

    at_outputs: Array
    """The sum of the squared errors that it alone causes, for each output."""
    own: Noise
    """Between the two results."""
    values: Mapping[int, Values]
    """Of its result, under 0, and of the other tensors that it rounds."""
    lasting: float | None = None
    """The share of its error that stays the same when its inputs are shaken by a step, as that of weights does."""

    def plus(self, more: Loss) -> Loss:
        values = dict(self.values)
        for key, each in more.values.items():
            values[key] = values[key].plus(each) if key in values else each
        return Loss(self.at_outputs + more.at_outputs, self.own.plus(more.own), values, self.lasting)


class Findings(NamedTuple):
    """`signal` and `noise` are sums of squares for each output: of the float model's, and of the other's errors."""

    signal: Array
    noise: Array
    losses: Mapping[int, Loss]

    def plus(self, more: Findings) -> Findings:
        losses = dict(self.losses)
        for number, loss in more.losses.items():
            losses[number] = losses[number].plus(loss) if number in losses else loss
        return Findings(self.signal + more.signal, self.noise + more.noise, losses)


class Reference:
    """The float model's run on one sample, which it remembers. `clean` has the result of each stage that ran."""

    def __init__(self, runners: Runners, stages: Sequence[Stage], sample: Sample) -> None:
        draws = Draws()
        self._runners = runners
        self.first = Runs(runners.first, sample.first, draws, remembers=True)
        self.second = Runs(runners.second, sample.second, draws)
        self.outputs, kept = self.first.run_keeping(stage.result.first for stage in stages)
        paths = (stage.result.first for stage in stages)
        self.clean = {number: np.asarray(kept[path]) for number, path in enumerate(paths) if path in kept}
        self.signal = np.array([_noise_between(each, each).signal for each in self.outputs])

    def noise_of(self, outputs: Sequence[Value]) -> Array:
        """For each output that holds floats, the sum of its squared errors."""
        pairs = zip(self.outputs, outputs, strict=True)
        return np.array([_squared_error(a, b) if is_real(a) else 0.0 for a, b in pairs])

    def as_first(self, outputs: Sequence[Value]) -> list[Value]:
        """The quantized model's outputs as real numbers, in the float model's layout."""
        runner = self._runners.second
        is_one_format = runner.graph.context.dialect == self._runners.first.graph.context.dialect
        pairs = zip(self.outputs, real_outputs(runner.graph, runner.fetches, outputs), strict=True)
        return [arranged(b, between_outputs(a, b, is_one_format=is_one_format).layout, a) for a, b in pairs]


def _noise_between(a: Value, b: Value) -> Noise:
    return Noise.between(a, b) or Noise()


def _squared_error(a: Array, b: Value) -> float:
    if np.shape(b) != a.shape:
        return math.inf
    quick = energy(a - b)
    return quick if math.isfinite(quick) else _noise_between(a, b).noise


class _Results(NamedTuple):
    """What each stage of either model made of the same inputs, and the tensors that were rounded on the way."""

    expected: dict[int, Array]
    got: dict[int, Array]
    rounded_inside: dict[NodePath, Array]

    def error(self, number: int) -> Array:
        return np.ravel(np.nan_to_num(self.got[number] - self.expected[number], posinf=0, neginf=0))


@dataclass(frozen=True)
class Trial:
    """The work for one sample."""

    runners: Runners
    stages: Sequence[Stage]

    @np.errstate(all="ignore")
    def __call__(self, sample: Sample) -> Findings:
        with naming(sample.label):
            reference = Reference(self.runners, self.stages, sample)
            noise = reference.noise_of(reference.as_first(reference.second.run({})))
            results = self._stage_by_stage(reference, reference.clean)
            harmful = [number for number in results.expected if self._differs(number, results)]
            lasting = self._lasting(reference, results, harmful) if sample.number == 0 else {}
            losses = {number: self._loss(number, reference, results, lasting.get(number)) for number in harmful}
        return Findings(reference.signal, noise, losses)

    def _stage_by_stage(self, reference: Reference, given: Mapping[int, Array]) -> _Results:
        """Runs both models with the `given` values in place of the stages' results."""
        results = _Results({}, {}, {})
        rounded: dict[int, Array] = {}

        def in_second(number: int, value: Array) -> Array:
            stage = self.stages[number]
            if value.size != given[number].size:
                return value
            results.got[number] = stage.from_second(value, given[number])
            held = stage.to_second(given[number], value)
            rounded[number] = stage.from_second(held, given[number]) if stage.rounds_result else given[number]
            return held

        def in_first(number: int, value: Array) -> Array:
            if value.shape != rounded[number].shape:
                return value
            results.expected[number] = np.asarray(value)
            return rounded[number]

        def keeping(path: NodePath, value: Array) -> Array:
            results.rounded_inside[path] = value = hooks[path](value) if path in hooks else value
            return value

        hooks = {self.stages[number].result.second: partial(in_second, number) for number in given}
        inside = {each.path: partial(keeping, each.path) for stage in self.stages for each in stage.inner_roundings}
        reference.second.run({**hooks, **inside})
        reference.first.run({self.stages[number].result.first: partial(in_first, number) for number in rounded})
        return results

    def _differs(self, number: int, results: _Results) -> bool:
        """A stage in float counts only if it is plainly off, as with weights that were rounded and stored as floats."""
        expected, got = results.expected[number], results.got[number]
        if self.stages[number].is_quantized:
            return not np.array_equal(expected, got, equal_nan=True)
        return not np.array_equal(expected, got) and error_between(expected, got) > TOLERANCE

    def _loss(self, number: int, reference: Reference, results: _Results, lasting: float | None) -> Loss:
        stage = self.stages[number]
        clean = reference.clean[number]
        expected, got = results.expected[number], results.got[number]
        spoilt = got + np.where(clean == expected, 0, clean - expected)  # in this order, since a mask may be huge
        try:
            at_outputs = reference.noise_of(reference.first.run({stage.result.first: lambda _: spoilt}))
        except ExecutionError:
            at_outputs = np.full(len(reference.outputs), math.inf)
        own = _noise_between(expected, got)
        return Loss(at_outputs, own, self._values(number, reference, results), lasting)

    def _values(self, number: int, reference: Reference, results: _Results) -> dict[int, Values]:
        stage = self.stages[number]
        found = {}
        if stage.rounds_result:
            found[0] = Values.of(stage.name, stage.in_second_order(reference.clean[number]), stage.result.second_kind)
        for key, each in enumerate(stage.inner_roundings, 1):
            if each.path in results.rounded_inside:
                found[key] = Values.of(each.name, results.rounded_inside[each.path], each.kind)
        if not found:  # if anything is rounded, it is an input, by a scale that each run chooses
            shown = next((each for each in stage.inputs if each in reference.clean), number)
            found[-1] = Values.of(self.stages[shown].name, reference.clean[shown], None)
        return {key: values for key, values in found.items() if values is not None}

    def _lasting(self, reference: Reference, results: _Results, harmful: Sequence[int]) -> dict[int, float]:
        """Shaken inputs are rounded anew, so only the error that the weights cause is found again."""
        unclear = [number for number in harmful if not self.stages[number].rounds_result]
        random = np.random.default_rng(0)
        shaken = dict(reference.clean)
        taken = {source for number in unclear for source in self.stages[number].inputs}
        for number in sorted(taken & shaken.keys()):
            clean = shaken[number]
            step = np.ptp(clean[np.isfinite(clean)]) / _STEPS if np.isfinite(clean).any() else 0
            shaken[number] = np.asarray(clean + random.uniform(-1, 1, clean.shape) * step, clean.dtype)
        shares = {}
        with suppress(ExecutionError):
            again = self._stage_by_stage(reference, shaken) if unclear else results
            for number in again.expected.keys() & unclear:
                error = results.error(number)
                shares[number] = float(error @ again.error(number)) / (energy(error) or 1.0)
        return shares
