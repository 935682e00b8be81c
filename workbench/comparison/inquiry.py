"""A close look at two graphs on one set of feeds: their pairs of tensors, and where and why they part."""

from __future__ import annotations

import math
from functools import partial

from workbench.analysis.shapes.inference import infer_shapes
from workbench.comparison.aligning import Alignment
from workbench.comparison.blame import DifferenceFinder, as_pair, measure_all
from workbench.comparison.evidence import Evidence, blankness, outputs_of
from workbench.comparison.flow import Match
from workbench.comparison.losses import LossFinder
from workbench.comparison.measuring import TOLERANCE, Measurement, between_outputs, is_handle
from workbench.comparison.pairing import Pairing
from workbench.comparison.precision import differ_in_precision
from workbench.comparison.reruns import Reruns
from workbench.comparison.result import Comparison, Difference
from workbench.comparison.setup import Setup
from workbench.comparison.steadiness import rounding_error
from workbench.comparison.tallying import Probe, Tally
from workbench.errors import counted


class Inquiry:
    """`outputs` has the measurement of each output by its position, and `pairs` that of every pair of tensors."""

    def __init__(self, setup: Setup, evidence: Evidence, tolerance: float) -> None:
        self._setup = setup
        self._evidence = evidence
        self._tolerance = tolerance
        self._own, self._other = own, other = setup.flows(evidence.feeds, evidence.draws)
        self._inputs = setup.fed_pairs(own, other)
        is_one_format = own.graph.context.dialect == other.graph.context.dialect
        self.outputs = {
            position: between_outputs(a, b, is_one_format=is_one_format).with_noise(a, b)
            for position, (a, b) in enumerate(zip(own.results, other.results, strict=True))
            if not (is_handle(a) and is_handle(b))
        }
        is_noisy = any(each.error > min(tolerance, TOLERANCE) for each in self.outputs.values())
        self._is_quantized = is_noisy and differ_in_precision(own, other)
        if self._is_quantized:
            layouts = Alignment(own, other, self._inputs.values(), map(self._output, self.outputs)).pairs
            self.pairs = measure_all(own, other, list(layouts), tolerance, layouts)
        else:
            self.pairs = measure_all(own, other, Pairing(own, other, self._inputs.values()).pairs, tolerance)

    def _output(self, position: int) -> Match:
        return self._own.outputs[position], self._other.outputs[position]

    def missing_from(self, tally: Tally) -> dict[Match, Measurement]:
        return {
            match: each for match, each in self.pairs.items() if Probe.of(match, each.layout) not in tally.measurements
        }

    def comparison(self, tally: Tally | None = None, samples: int = 1) -> Comparison:
        """The verdict. With a `tally`, its figures are those over all samples, of which this one is the worst."""
        own = self._own
        names = self._setup.outputs
        totals = tally.measurements if tally else {}
        outputs = {position: totals.get(position, each) for position, each in self.outputs.items()}
        inner = {match: totals.get(Probe.of(match, each.layout), each) for match, each in self.pairs.items()}
        differing = {self._output(at): each for at, each in outputs.items() if each.error > self._tolerance}
        best = {match[0]: (match, each) for match, each in reversed([*inner.items()])}
        best |= {match[0]: (match, each) for match, each in differing.items()}
        pairs = tuple(as_pair(*best[tensor]) for tensor in own.tensors if tensor in best)
        errors = {pair.first: pair.error for pair in pairs}
        numbers = {(a.name, b.name): (a.number, b.number) for a, b in (*inner, *differing)}
        output_pairs = []
        for position, each in outputs.items():
            a, b = names.pairs[position]
            match = self._output(position)
            output_pairs.append(as_pair(match, each)._replace(first=a, second=b))
            numbers[a, b] = match[0].number, match[1].number
            errors[own.graph.label(own.graph.find_tensor(a, fetched=True) or a)] = each.error
        difference, detail = self._difference(inner | differing) if differing else (None, "")
        handles = [a for position, (a, _) in enumerate(names.pairs) if position not in outputs]
        feeds = self._evidence.feeds
        return Comparison(
            first_difference=difference.pair.first if difference else None,
            errors=errors,
            detail=detail,
            note=self._note(),
            difference=difference,
            inputs=dict(self._inputs.keys()),
            outputs=tuple(output_pairs),
            pairs=pairs,
            left_out=(*names.lost, *names.added, *handles),
            tolerance=self._tolerance,
            lost=tuple(names.lost),
            unseen=self._unseen(tally.shown if tally else self._evidence.shown),
            made_up=tuple(feeds.made_up.feeds),
            samples=samples,
            graphs=self._setup.graphs,
            feeds=(feeds.first, feeds.second),
            _reruns=Reruns(own, self._other, numbers),
        )

    def _difference(self, totals: dict[Match, Measurement]) -> tuple[Difference, str]:
        """Where the graphs part, and why in words."""
        too_far = {position: each for position, each in self.outputs.items() if each.error > self._tolerance}
        if self._is_quantized and not any(map(self._has_other_shape, too_far)):
            found = LossFinder(self._own, self._other, totals, self._tolerance).difference()
            if found is not None:
                return found, _detail(found, None)
        run = partial(outputs_of, self._own.runner, self._evidence.draws)
        errors = {position: each.error for position, each in too_far.items()}
        own_error = rounding_error(run, self._evidence.feeds.first, self._own.results, errors)
        finder = DifferenceFinder(self._own, self._other, self.pairs, self._tolerance)
        differing = {self._output(position): each for position, each in too_far.items()}
        found = finder.difference(differing, is_unsteady=own_error is not None)
        return found, _detail(found, own_error)

    def _has_other_shape(self, position: int) -> bool:
        """Then quantization is not what parts the two, unless values decide the shape."""
        a, b = self._output(position)
        return not (a.sketch and b.sketch and sorted(a.sketch.shape) == sorted(b.sketch.shape))

    def _unseen(self, shown: set[int]) -> dict[str, str]:
        """Why each output that never held anything to compare did not. One that no feed can fill is no such output."""
        results = zip(self._setup.outputs.pairs, self._own.results, strict=True)
        reasons = {
            name: blankness(value)
            for position, ((name, _), value) in enumerate(results)
            if position not in shown and not is_handle(value)
        }
        unseen = {name: reason for name, reason in reasons.items() if reason}
        if "empty" in unseen.values() and (shown or len(unseen) < len(reasons)):
            shapes = infer_shapes(self._own.graph)
            return {name: reason for name, reason in unseen.items() if shapes[name].size != 0}
        return unseen

    def _note(self) -> str:
        evidence = self._evidence
        note = evidence.feeds.made_up.note
        if evidence.compared + evidence.set_aside < 2:
            return note
        tried = f"Compared on {counted(evidence.compared, 'set')} of feeds"
        if evidence.set_aside:
            tried += f"; {evidence.set_aside:,} more did not suit the first graph"
        return f"{tried}. {note}"


def _detail(difference: Difference, own_error: float | None) -> str:
    pair = difference.pair
    if difference.cause.kind == "quantization":
        return f"{difference.cause} ({pair.sqnr:.1f} dB)"
    if own_error is not None:
        unsteady = f"the first's own outputs move by {own_error:.2g} when the feeds change in their last bit"
        return f"{difference.cause} (error {pair.error:.2g}; {unsteady})"
    if math.isfinite(pair.error):
        return f"{difference.cause} (error {pair.error:.2g})"
    if pair.first_type != pair.second_type:
        return f"{difference.cause} (it is {pair.first_type} in the first and {pair.second_type} in the second)"
    return str(difference.cause)
