"""Measures the same pairs of tensors on one sample after another, and keeps only sums."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

from workbench.comparison.blame import batches
from workbench.comparison.draws import Draws
from workbench.comparison.evidence import blankness
from workbench.comparison.flow import Match
from workbench.comparison.measuring import Measurement, arranged, between_outputs, error_between, is_handle
from workbench.comparison.real_numbers import real, real_outputs
from workbench.comparison.setup import Runners, Sample, Setup
from workbench.comparison.spreading import naming, spread
from workbench.comparison.watching import Runs
from workbench.feeds.samples import Samples
from workbench.graph import TensorType
from workbench.graph.path import NodePath
from workbench.ops import Value


class Probe(NamedTuple):
    """A pair of tensors as any run finds it."""

    first: NodePath
    second: NodePath
    first_kind: TensorType
    second_kind: TensorType
    layout: tuple[int, ...] | None

    @staticmethod
    def of(match: Match, layout: tuple[int, ...] | None) -> Probe:
        a, b = match
        return Probe(a.path, b.path, a.kind, b.kind, layout)


Measured: TypeAlias = dict[Probe | int, Measurement]
"""By probe, or by the position of an output."""


class Tally(NamedTuple):
    """`shown` has the positions of the outputs that held something to compare."""

    measurements: Measured
    shown: set[int]


@dataclass(frozen=True)
class _Measuring:
    """The work for one sample. The first graph's tensors are held one of the `batches` at a time."""

    runners: Runners
    batches: Sequence[Sequence[Probe]]

    def __call__(self, sample: Sample) -> Tally:
        draws = Draws()
        first = Runs(self.runners.first, sample.first, draws)
        second = Runs(self.runners.second, sample.second, draws)
        found: Measured = {}
        with naming(sample.label):
            for batch in self.batches:
                ours, theirs = _measure_batch(first, second, batch, found)
        ours = real_outputs(self.runners.first.graph, self.runners.first.fetches, ours)
        theirs = real_outputs(self.runners.second.graph, self.runners.second.fetches, theirs)
        is_one_format = self.runners.first.graph.context.dialect == self.runners.second.graph.context.dialect
        for position, (a, b) in enumerate(zip(ours, theirs, strict=True)):
            if not (is_handle(a) and is_handle(b)):
                found[position] = between_outputs(a, b, is_one_format=is_one_format).with_noise(a, b)
        shown = {position for position, value in enumerate(ours) if not (is_handle(value) or blankness(value))}
        return Tally({key: each._replace(worst_sample=sample.number) for key, each in found.items()}, shown)


def _measure_batch(
    first: Runs, second: Runs, batch: Sequence[Probe], found: Measured
) -> tuple[list[Value], list[Value]]:
    """Adds to what was `found`, and gives the outputs of both runs."""
    ours, held = first.run_keeping(probe.first for probe in batch)
    by_second = defaultdict(list)
    for probe in batch:
        if probe.first in held:
            by_second[probe.second].append(probe)

    def measure(probes: Iterable[Probe], value: Value) -> Value:
        for probe in probes:
            a = real(held[probe.first], probe.first_kind)
            b = real(value, probe.second_kind)
            error = error_between(a, arranged(b, probe.layout, a))
            found[probe] = Measurement(error, probe.layout).with_noise(a, b)
        return value

    return ours, second.run({path: partial(measure, probes) for path, probes in by_second.items()})


def tally(setup: Setup, samples: Samples, pairs: Mapping[Match, Measurement], executor: Executor | None) -> Tally:
    """The outputs and these pairs over all samples. A pair in a branch counts on those that take it."""
    probes = [[Probe.of(match, pairs[match].layout) for match in batch] for batch in batches(pairs)]
    work = _Measuring(setup.runners, probes or [[]])
    total = Tally({}, set())
    for more in spread(work, setup.each(samples), len(samples), executor, "Comparing"):
        add_to(total.measurements, more.measurements)
        total.shown.update(more.shown)
    return total


def add_to(totals: Measured, more: Measured) -> None:
    for key, each in more.items():
        totals[key] = totals[key].plus(each) if key in totals else each


def worst_sample(outputs: Collection[Measurement]) -> int:
    """The number of the sample on which an output has the largest error."""
    return max(outputs, key=lambda each: each.error).worst_sample if outputs else 0
