"""Looks for few layers to leave in float, so that the outputs reach a signal-to-noise ratio.

A layer in float is rid of the error of its weights. Its result is still rounded while a quantized layer takes it.
If its inputs and its result all stay rounded, nothing is gained: a runtime may then quantize its weights itself.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from workbench.comparison.noise import decibels
from workbench.comparison.sensitivity.mixing import Mix, MixedRun
from workbench.comparison.sensitivity.reasons import own_share
from workbench.comparison.sensitivity.stages import Stage
from workbench.comparison.sensitivity.trials import Findings, Loss
from workbench.comparison.setup import Setup
from workbench.comparison.spreading import spread
from workbench.errors import ArgumentError
from workbench.feeds.samples import Samples
from workbench.graph import Array

_STANDARD_ERRORS = 2  # to spare, for other samples
_MOST_DROPS_TRIED = 8
_WORST = 1e6  # noise as a share of the signal, in place of an infinite one


class Exclusion(list[str]):
    """The names of nodes to leave in float. `sqnr` is what the outputs reached in a run without them."""

    def __init__(self, names: Iterable[str], sqnr: float) -> None:
        super().__init__(names)
        self.sqnr = sqnr


class _Reached(NamedTuple):
    """The noise of the worst output as a share of its signal: as measured, and with a margin for other samples."""

    measured: float
    at_most: float


def worst_share(signal: Array, noise: Array) -> float:
    """The largest noise of an output, as a share of its signal."""
    return max((float(n / s) for s, n in zip(signal, noise, strict=True) if s), default=0.0)


class ExclusionSearch:
    """It orders the layers by an estimate, and decides by running the model."""

    def __init__(
        self,
        setup: Setup,
        samples: Samples,
        stages: Sequence[Stage],
        outputs: Sequence[int | None],
        findings: Findings,
    ) -> None:
        self._setup = setup
        self._samples = samples
        self._stages = stages
        self._outputs = outputs
        losses = findings.losses
        self._noise = {n: min(worst_share(findings.signal, loss.at_outputs), _WORST) for n, loss in losses.items()}
        self._from_rounding = {number: _rounding_part(loss) for number, loss in losses.items()}
        self._layers = frozenset(number for number in losses if not stages[number].is_input)
        self._takers = self._quantized_takers()
        self._reached: dict[frozenset[int], _Reached] = {}

    def _quantized_takers(self) -> Mapping[int, frozenset[int]]:
        """For each stage, the layers for which its result is rounded: also behind those that only move codes."""
        takers: dict[int, frozenset[int]] = dict.fromkeys(range(len(self._stages)), frozenset())
        for number, stage in reversed([*enumerate(self._stages)]):
            behind = takers[number] if stage.rounds_result else frozenset()
            for source in stage.inputs:
                if self._stages[source].rounds_result:
                    takers[source] |= {number} if number in self._layers else behind
        return takers

    def find(self, sqnr: float, executor: Executor | None) -> Exclusion:
        allowed = 10 ** (-sqnr / 10)

        def is_enough(layers: frozenset[int]) -> bool:
            return self._run(layers, executor).at_most <= allowed

        choices = list(self._ever_larger_choices())
        low, high = -1, len(choices)  # too few, and enough
        place = next((at for at, layers in enumerate(choices) if self._estimate(layers) <= allowed), high - 1)
        stride = 1
        while high - low > 1:
            if is_enough(choices[place]):
                high = place
                place = max(place - stride, (low + high) // 2)
            else:
                low = place
                place = min(place + stride, (low + high + 1) // 2)
            stride *= 2
        if high == len(choices):
            best = decibels(1, self._run(choices[-1], executor).measured)
            raise ArgumentError(
                f"Even with every quantized layer in float the outputs reach only {best:.1f} dB, not {sqnr:g}. "
                "Ask for less, or see with compare where else the models differ."
            )
        chosen = choices[high]
        for layer in sorted(chosen, key=lambda layer: self._estimate(chosen - {layer}))[:_MOST_DROPS_TRIED]:
            added = self._estimate(chosen - {layer}) - self._estimate(chosen)
            if added <= 2 * (allowed - self._reached[chosen].at_most) and is_enough(chosen - {layer}):
                chosen -= {layer}
        return Exclusion(self._names(chosen), decibels(1, self._reached[chosen].measured))

    def _stays_rounded(self, number: int, layers: frozenset[int]) -> bool:
        is_made_in_float = number in layers or self._stages[number].is_input
        return self._stages[number].rounds_result and not (is_made_in_float and self._takers[number] <= layers)

    def _is_fenced_in(self, number: int, layers: frozenset[int]) -> bool:
        """Whether a layer with weights lies between rounded tensors, as one that runs in integers does."""
        stage = self._stages[number]
        ends = (number, *stage.inputs)
        return stage.has_weights and bool(stage.inputs) and all(self._stays_rounded(end, layers) for end in ends)

    def _left_of(self, number: int, layers: frozenset[int]) -> float:
        """How much of a stage's noise remains with these layers in float."""
        if number in self._layers and (number not in layers or self._is_fenced_in(number, layers)):
            return self._noise[number]
        return 0.0 if self._takers[number] <= layers else self._noise[number] * self._from_rounding[number]

    def _estimate(self, layers: frozenset[int]) -> float:
        """The noise at the outputs, if that of the stages adds up."""
        return sum(self._left_of(number, layers) for number in self._noise)

    def _ever_larger_choices(self) -> Iterator[frozenset[int]]:
        """From no layer to all. Each step adds a layer, perhaps with its takers, that gains most for its nodes."""
        moves = {frozenset([layer]) for layer in self._layers}
        moves |= {self._takers[number] | ({number} & self._layers) for number in self._noise}
        chosen: frozenset[int] = frozenset()

        def gain(move: frozenset[int]) -> float:
            added = move - chosen
            touched = {*added, *(source for layer in added for source in makers[layer])}
            touched |= {taker for number in touched for taker in self._takers[number]}
            saved = sum(self._left_of(number, chosen) - self._left_of(number, chosen | added) for number in touched)
            return saved / sum(len(self._stages[layer].nodes) for layer in added)

        makers: dict[int, list[int]] = {layer: [] for layer in self._layers}
        for number in self._noise:
            for taker in self._takers[number]:
                makers[taker].append(number)
        yield chosen
        while left := sorted((move for move in moves if not move <= chosen), key=sorted):
            chosen |= max(left, key=gain)
            yield chosen

    def _mix(self, layers: frozenset[int]) -> Mix:
        """A stage that loses nothing itself is in float if it takes a result that is no longer rounded."""
        in_float = set()
        unrounded = set()
        for number, stage in enumerate(self._stages):
            freed = [each for each in stage.inputs if each in unrounded and self._stages[each].rounds_result]
            is_excluded = number in layers and not self._is_fenced_in(number, layers)
            if is_excluded or stage.is_input or (number not in self._layers and freed):
                in_float.add(number)
                if self._takers[number] <= layers:
                    unrounded.add(number)
        return Mix(in_float, unrounded)

    def _names(self, layers: frozenset[int]) -> list[str]:
        stages = (self._stages[number] for number in sorted(self._mix(layers).in_float)) if layers else ()
        excluded = (stage for stage in stages if not stage.is_input)
        wanted = {self._stages[number].name for number in layers}
        named = (stage for stage in excluded if stage.name in wanted or stage.is_quantized)
        return list(dict.fromkeys(name for stage in named for name in stage.nodes))

    def _run(self, layers: frozenset[int], executor: Executor | None) -> _Reached:
        if layers not in self._reached:
            work = MixedRun(self._setup.runners, self._stages, self._outputs, self._mix(layers))
            results = spread(work, self._setup.each(self._samples), len(self._samples), executor, "Checking")
            signal, noise = np.array(list(results)).transpose(1, 0, 2)
            self._reached[layers] = _with_margin(signal, noise)
        return self._reached[layers]


def _rounding_part(loss: Loss) -> float:
    """How much of a stage's error comes from the rounding of its result."""
    result = loss.values.get(0)
    total = own_share(loss)
    if result is None or not total:
        return 0.0
    return 1.0 if math.isinf(total) else min((result.clipping_share + result.step_share) / total, 1.0)


@np.errstate(all="ignore")
def _with_margin(signal: Array, noise: Array) -> _Reached:
    """Both have a row for each sample, and a column for each output."""
    total_signal = signal.sum(0)
    total_noise = noise.sum(0)
    measured = worst_share(total_signal, total_noise)
    if len(signal) < 2 or math.isinf(measured):
        return _Reached(measured, measured)
    deviations = noise - signal * np.nan_to_num(total_noise / total_signal)
    margin = _STANDARD_ERRORS * deviations.std(0, ddof=1) * math.sqrt(len(signal))
    return _Reached(measured, worst_share(total_signal, total_noise + margin))
