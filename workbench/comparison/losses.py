"""Finds where most of the signal is lost between a model and its quantized form, which differ a little everywhere."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping

from workbench.comparison.blame import DifferenceFinder, as_pair
from workbench.comparison.causes import attribute_cause
from workbench.comparison.flow import Computed, Flow, Match
from workbench.comparison.measuring import Measurement, arranged
from workbench.comparison.precision import has_coarse_part, is_rounding, is_widening
from workbench.comparison.result import Cause, Difference

_HEADROOM = 20  # decibels above the usual pair. A fall from still higher does no harm
_LOWEST = -100.0  # decibels
_MOST_EXAMINED = 3  # places in float at which more is lost than at any quantized one


class LossFinder:
    """`measurements` has the pairs of an `Alignment`, and those of the outputs."""

    def __init__(self, first: Flow, second: Flow, measurements: Mapping[Match, Measurement], tolerance: float) -> None:
        self._first = first
        self._second = second
        self._measurements = measurements
        self._tolerance = tolerance
        self._paired = {tensor for match in measurements for tensor in match}
        self._levels: dict[Computed, float] = {}
        for (a, _), each in measurements.items():
            if each.noise is not None:
                self._levels.setdefault(a, max(each.noise.sqnr, _LOWEST))
        finite = [level for level in self._levels.values() if level < math.inf]
        self._ceiling = statistics.median(finite) + _HEADROOM if finite else 0.0

    def difference(self) -> Difference | None:
        """At the quantized layer with the steepest fall, unless a steeper one has a plainer cause. None if neither."""
        differing = [match for match, each in self._measurements.items() if each.error and match[0] in self._levels]
        finder = DifferenceFinder(self._first, self._second, self._measurements, self._tolerance)
        examined = 0
        for match in sorted(differing, key=lambda match: self._levels[match[0]] - self._level_before(match[0])):
            ours = self._stretch(self._first, match[0])
            theirs = self._stretch(self._second, match[1])
            if is_widening(match[1]) and len(theirs) == 1:
                continue
            if has_coarse_part(self._first, ours) or has_coarse_part(self._second, theirs):
                return self._at(match, ours, theirs)
            examined += 1
            if examined <= _MOST_EXAMINED and (found := finder.plain_difference(match)):
                return found
        return None

    def _level_before(self, tensor: Computed) -> float:
        behind = self._first.before(tensor, self._levels.__contains__)[1:]
        return min([self._ceiling, *(self._levels[each] for each in behind if each in self._levels)])

    def _stretch(self, flow: Flow, last: Computed) -> list[Computed]:
        behind = [each for each in flow.before(last, self._paired.__contains__)[1:] if each not in self._paired]
        return sorted([*behind, last], key=lambda each: each.number)

    def _at(self, match: Match, ours: list[Computed], theirs: list[Computed]) -> Difference:
        a, b = match
        measurement = self._measurements[match]
        own = self._first.values([a])[a]
        other = arranged(self._second.values([b])[b], measurement.layout, own)
        cause = _other_attribute(ours, theirs) or Cause("quantization", a.type, b.type)
        names = [tuple(each.name for each in side) for side in (ours, theirs)]
        return Difference(as_pair(match, measurement), cause, names[0], names[1], (own, other))


def _other_attribute(ours: list[Computed], theirs: list[Computed]) -> Cause | None:
    """Between a node and its namesake, where the rounding around it is not all that was changed."""
    namesakes = {each.node: each for each in theirs if not (is_rounding(each) or is_widening(each))}
    twins = ((a, namesakes[a.node]) for a in ours if a.node in namesakes)
    causes = (attribute_cause(a, b) for a, b in twins if a.op_name == b.op_name and not a.op.unpacks)
    return next(filter(None, causes), None)
