"""Runs a quantized model with some of its stages taken from the float one."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from workbench.comparison.sensitivity.stages import Stage
from workbench.comparison.sensitivity.trials import Reference
from workbench.comparison.setup import Runners, Sample
from workbench.comparison.spreading import naming
from workbench.graph import Array


class Mix(NamedTuple):
    """The stages that run `in_float`, and those of them whose results stay `unrounded`."""

    in_float: Collection[int]
    unrounded: Collection[int]


@dataclass(frozen=True)
class MixedRun:
    """The work for one sample. It gives the signal and the noise of each output."""

    runners: Runners
    stages: Sequence[Stage]
    outputs: Sequence[int | None]
    mix: Mix

    @np.errstate(all="ignore")
    def __call__(self, sample: Sample) -> tuple[Array, Array]:
        with naming(sample.label):
            reference = Reference(self.runners, self.stages, sample)
            results: dict[int, Array] = {}
            hooks = {
                self.stages[number].result.second: partial(self._mixed, reference, results, number)
                for number in reference.clean
            }
            outputs = reference.as_first(reference.second.run(hooks))
        outputs = [own if at is None else results.get(at, own) for at, own in zip(self.outputs, outputs, strict=True)]
        return reference.signal, reference.noise_of(outputs)

    def _mixed(self, reference: Reference, results: dict[int, Array], number: int, value: Array) -> Array:
        """What the quantized model goes on with. `results` gets the same as real numbers, or else the unrounded."""
        stage = self.stages[number]
        exact = self._in_float(reference, results, number) if number in self.mix.in_float else None
        if exact is not None and exact.size == value.size:
            value = stage.to_second(exact, value)
            if number in self.mix.unrounded:
                results[number] = exact
                return value
        if value.size == reference.clean[number].size:
            results[number] = stage.from_second(value, reference.clean[number])
        return value

    def _in_float(self, reference: Reference, results: dict[int, Array], number: int) -> Array | None:
        """The other stages keep their clean results, so that the float model computes little but this one."""
        given = reference.clean | {each: results[each] for each in self.stages[number].inputs if each in results}
        hooks = {self.stages[each].result.first: partial(_instead, value) for each, value in given.items()}
        found = reference.first.value(self.stages[number].result.first, hooks)
        return None if found is None else np.asarray(found)


def _instead(given: Array, value: Array) -> Array:
    return given
