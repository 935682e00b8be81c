"""Finds where most of the signal is lost between a model and its quantized form, which differ a little everywhere."""

from __future__ import annotations

import statistics
from collections.abc import Mapping

from workbench.comparison.blame import DifferenceFinder, as_pair
from workbench.comparison.causes import attribute_cause
from workbench.comparison.flow import Computed, Flow, Match
from workbench.comparison.measuring import Measurement, arranged
from workbench.comparison.precision import has_coarse_part, is_rounding, is_widening
from workbench.comparison.result import Cause, Difference

_HARMLESS = 0.1  # times the usual pair's noise. It does no harm to multiply less than that
_WORST = 1e10  # noise as a share of the signal, in place of an infinite one
_MOST_EXAMINED = 3  # places in float at which more is lost than at any quantized one


class LossFinder:
    """`measurements` has the pairs of an `Alignment`, and those of the outputs."""

    def __init__(self, first: Flow, second: Flow, measurements: Mapping[Match, Measurement], tolerance: float) -> None:
        self._first = first
        self._second = second
        self._measurements = measurements
        self._tolerance = tolerance
        self._paired = {tensor for match in measurements for tensor in match}
        self._shares: dict[Computed, float] = {}  # the noise as a share of the signal
        for (a, _), each in measurements.items():
            if each.noise is not None:
                self._shares.setdefault(a, min(10 ** min(-each.noise.sqnr / 10, 100), _WORST))
        self._harmless = _HARMLESS * statistics.median([share for share in self._shares.values() if share] or [1])

    def difference(self) -> Difference | None:
        """At the quantized layer where noise grows most, unless it grows more for a plainer cause. Or else None."""
        differing = [match for match, each in self._measurements.items() if each.error and match[0] in self._shares]
        finder = DifferenceFinder(self._first, self._second, self._measurements, self._tolerance)
        examined = 0
        for match in sorted(differing, key=self._growth, reverse=True):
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

    def _growth(self, match: Match) -> float:
        """How much noise a stretch adds, against what it is given."""
        behind = self._first.before(match[0], self._shares.__contains__)[1:]
        given = max((self._shares.get(each, 0.0) for each in behind), default=0.0)
        return (self._shares[match[0]] - given) / (given + self._harmless)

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
