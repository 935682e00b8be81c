"""Measures the pairs, and walks back from the outputs that differ to the first pair that does."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from workbench.comparison.causes import Stretch, Values, cause_of
from workbench.comparison.flow import Computed, Flow, Match
from workbench.comparison.measuring import Measurement, arranged, error_between, is_array, is_inexact, measured
from workbench.comparison.pairing import resemble
from workbench.comparison.result import Cause, Difference, TensorPair
from workbench.errors import ExecutionError
from workbench.ops import Value

Layouts = Mapping[Match, tuple[int, ...] | None]

HELD_BYTES = 256 << 20
"""How much of the first run is kept for the second to be held against. Past that, both run once more."""
_JUMP, _HEALED = 3, 10  # the factors by which an error must grow to be suspect, and shrink to be gone
_MOST_TRIED = 12


def measure_all(
    first: Flow, second: Flow, matches: Sequence[Match], tolerance: float, layouts: Layouts | None = None
) -> dict[Match, Measurement]:
    """Each pair in the layout that suits it best, unless the `layouts` are known."""
    found: dict[Match, Measurement] = {}
    for batch in batches(matches):
        found |= _measure_batch(first, second, batch, tolerance, layouts or {})
    return {match: found[match] for match in matches if match in found}


def batches(matches: Iterable[Match]) -> Iterator[list[Match]]:
    """The pairs in running order, as many at a time as may be held."""
    batch: list[Match] = []
    size = 0
    for match in sorted(matches, key=lambda match: match[0].number):
        if batch and size + match[0].nbytes > HELD_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(match)
        size += match[0].nbytes
    if batch:
        yield batch


def _measure_batch(
    first: Flow, second: Flow, batch: Sequence[Match], tolerance: float, layouts: Layouts
) -> dict[Match, Measurement]:
    held = first.values(a for a, _ in batch)
    partners = defaultdict(list)
    for a, b in batch:
        partners[b].append(a)
    found = {}

    def measure(b: Computed, value: Value) -> None:
        for a in partners[b]:
            if (a, b) in layouts:
                error = error_between(held[a], arranged(value, layouts[a, b], held[a]))
                found[a, b] = Measurement(error, layouts[a, b]).with_noise(held[a], value)
            else:
                found[a, b] = measured(held[a], value, tolerance).with_noise(held[a], value)

    second.replay(partners, measure)
    return found


def as_pair(match: Match, measurement: Measurement) -> TensorPair:
    a, b = match
    error, layout, noise, worst_sample = measurement
    pair = TensorPair(a.name, b.name, a.op_name, b.op_name, a.type, b.type, a.depth, error, layout, worst_sample)
    return pair._replace(sqnr=noise.sqnr, cosine=noise.cosine, same_top_class=noise.same_top_class) if noise else pair


def _is_reordered(match: Match) -> bool:
    a, b = match
    return bool(a.is_move and b.is_move and a.sketch and b.sketch and a.sketch.has_same_elements(b.sketch))


class DifferenceFinder:
    """Looks for the place that accounts for outputs that differ. A difference that later heals is none."""

    def __init__(self, first: Flow, second: Flow, measurements: Mapping[Match, Measurement], tolerance: float) -> None:
        self.first, self.second = first, second
        self.measurements = measurements
        self.tolerance = tolerance
        self._matches: defaultdict[Computed, list[Match]] = defaultdict(list)  # for both runs, the best first
        for match in measurements:
            for tensor in match:
                self._matches[tensor].append(match)
        self._errors = {
            tensor: min(measurements[match].error for match in matches) for tensor, matches in self._matches.items()
        }
        self._agreeing = {tensor for tensor, error in self._errors.items() if error <= tolerance}

    def difference(self, outputs: Mapping[Match, Measurement], *, is_unsteady: bool) -> Difference:
        """The first difference on the way to these outputs. One with a cause goes before one from mere rounding.

        If the first graph `is_unsteady`, rounding is enough to part the two, and no pair that agrees is blamed.
        """
        sides = (side for match in outputs for side in self._stretches(match, self._agreeing))
        reached = {tensor for side in sides for tensor in side.nodes}
        suspects = {match: each for match, each in self.measurements.items() if reached.issuperset(match)}
        suspects |= outputs
        first, *later = sorted(suspects, key=lambda match: (match[0].number, match[1].number))
        if _is_reordered(first) and (behind := self._weight_behind_reordering(first, later, suspects)):
            return behind
        earliest = self._examined(first, suspects[first], self._agreeing)
        if earliest.cause.kind not in ("rounding", "state"):
            return earliest
        jumps = [match for match in later if self._jumps(match[0], suspects[match].error)]
        faint = [] if is_unsteady else self._faint_differences(first[0])
        for match in [*jumps[:_MOST_TRIED], *faint[:_MOST_TRIED]]:
            found = self._examined(match, suspects.get(match) or self.measurements[match], self._errors)
            if found.cause.kind in ("weight", "attribute", "op"):
                return found
        return earliest

    def plain_difference(self, match: Match) -> Difference | None:
        """That of one pair, if a weight, an attribute or an op accounts for it."""
        found = self._examined(match, self.measurements[match], self._errors)
        return found if found.cause.kind in ("weight", "attribute", "op") else None

    def _weight_behind_reordering(
        self, reordered: Match, later: Sequence[Match], suspects: Mapping[Match, Measurement]
    ) -> Difference | None:
        """Two layouts flatten in two orders, which the next weight makes up for. If that differs, it is to blame."""
        ends = {*self._agreeing, *reordered}
        for match in later:
            if not _is_reordered(match):
                found = self._examined(match, suspects[match], ends)
                return found if found.cause.kind == "weight" else None
            ends.update(match)
        return None

    def _jumps(self, tensor: Computed, error: float) -> bool:
        """Whether a tensor's error is well above those of the paired tensors that it is made from."""
        behind = self.first.before(tensor, self._errors.__contains__)[1:]
        return error > _JUMP * max((self._errors.get(each, 0.0) for each in behind), default=0.0)

    def _faint_differences(self, tensor: Computed) -> list[Match]:
        """Earlier pairs of one op that passed as equal: only in another layout, or with an error that grows later."""
        behind = set(self.first.before(tensor, lambda _: False)[1:])
        twins = {(a, b): each for (a, b), each in self.measurements.items() if a in behind and a.op_name == b.op_name}
        moved = [(a, b) for (a, b), each in twins.items() if a.is_move and (each.layout or a.type != b.type)]
        faint = [match for match, each in twins.items() if each.error and self._jumps(match[0], each.error)]
        return [*reversed(moved), *sorted(faint, key=lambda match: -twins[match].error)]

    def _stretches(self, match: Match, ends: Container[Computed]) -> tuple[Stretch, Stretch]:
        """What each graph computes between `ends` and a pair. If one only goes a step further, the other has none."""

        def stretch(flow: Flow, last: Computed) -> Stretch:
            behind = sorted(flow.before(last, ends.__contains__)[1:], key=lambda tensor: tensor.number)
            nodes = [tensor for tensor in behind if tensor not in ends]
            return Stretch(flow, last, [*nodes, last], [tensor for tensor in behind if tensor in ends])

        a, b = match
        own, other = stretch(self.first, a), stretch(self.second, b)
        is_behind, is_ahead = self._agrees_with_any(a, other.inputs), self._agrees_with_any(b, own.inputs)
        if is_behind and not is_ahead and not resemble(a, b):
            own = own._replace(nodes=[], inputs=[a])
        if is_ahead and not is_behind and not resemble(a, b):
            other = other._replace(nodes=[], inputs=[b])
        return own, other

    def _agrees_with_any(self, tensor: Computed, others: Sequence[Computed]) -> bool:
        matches = (match for match in self._matches.get(tensor, ()) if match[0] in others or match[1] in others)
        return any(self.measurements[match].error <= self.tolerance for match in matches)

    def _examined(self, match: Match, measurement: Measurement, ends: Container[Computed]) -> Difference:
        own, other = self._stretches(match, ends)
        inputs = [min(self._matches[a], key=lambda each: self.measurements[each].error) for a in own.inputs]
        values = own.values([a for a, _ in inputs]) | other.values([b for _, b in inputs])
        a, b = match
        values[b] = arranged(values[b], measurement.layout, values[a])
        if self._is_inherited(match, measurement.error, inputs, values):
            cause = Cause("rounding")
        else:
            cause = cause_of(own, other, values)
        if cause.kind == "rounding":
            cause = self._other_inputs(own, other) or cause
        names = [tuple(tensor.name for tensor in side.nodes) for side in (own, other)]
        return Difference(as_pair(match, measurement), cause, names[0], names[1], (values[a], values[b]))

    def _is_inherited(self, match: Match, error: float, inputs: Sequence[Match], values: Values) -> bool:
        """Whether a pair only magnifies an error of its inputs: given the second's very inputs, the first agrees."""
        replaced = {
            a: arranged(values[b], self.measurements[a, b].layout, values[a])
            for a, b in inputs
            if 0 < self.measurements[a, b].error < math.inf and is_array(values[a]) and is_inexact(values[a])
        }
        if not replaced or match[0] in replaced:
            return False
        try:
            again = self.first.values([match[0]], replaced).get(match[0])
        except ExecutionError:
            return False
        return error_between(again, values[match[1]]) < error / _HEALED

    def _other_inputs(self, own: Stretch, other: Stretch) -> Cause | None:
        """The cause if the same ops take other tensors, or the same ones in another order."""
        for a, b in zip(own.steps, other.steps, strict=False):
            if a.op_name != b.op_name:
                continue
            for x, y in zip(a.parents, b.parents, strict=False):
                allowed = b.parents if a.op.commutative else [y]
                if x in own.inputs and y in other.inputs and not self._agrees_with_any(x, allowed):
                    return Cause("input", *(", ".join(parent.name for parent in each.parents) for each in (a, b)))
        return None
