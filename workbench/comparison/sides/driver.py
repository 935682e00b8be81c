"""`compare` with a side in place of the second graph: its steps in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.comparison.draws import Draws
from workbench.comparison.evidence import blankness, outputs_of
from workbench.comparison.flow import Computed, Flow
from workbench.comparison.measuring import Measurement, arranged, error_between, is_handle
from workbench.comparison.noise import is_real
from workbench.comparison.real_numbers import real, real_outputs, stored
from workbench.comparison.result import Comparison, Difference
from workbench.comparison.setup import Setup
from workbench.comparison.sides.judging import Judge, rounds_its_inputs
from workbench.comparison.sides.narrowing import Fault, Narrowing
from workbench.comparison.sides.pieces import Piece
from workbench.comparison.sides.recordings import Recording, matched
from workbench.comparison.sides.runtimes import RunBy
from workbench.comparison.sides.verdict import Judged, SideValues, runtime_cause
from workbench.comparison.spreading import naming, spread
from workbench.comparison.tallying import Measured, add_to, worst_sample
from workbench.errors import ArgumentError, counted, listing
from workbench.feeds.samples import Samples
from workbench.feeds.sharing import SharedFeeds
from workbench.graph import Graph
from workbench.graph.attributes import attr_key
from workbench.ops import Value
from workbench.runtime.parameters import accepted

_EXPOSED = "Inner tensors were made outputs for this, which switches a runtime's fusions off."


def check_same_model(graph: Graph, runtime: RunBy) -> None:
    def contents(each: Graph) -> list[object]:
        return [
            (node.name, node.op, node.inputs, node.ports, attr_key(dict(node.attrs))) for node in each.nodes.values()
        ]

    if graph is not runtime.graph and contents(graph) != contents(runtime.graph):
        raise ArgumentError(
            f"A runtime is compared with our kernels on one model, but {runtime.name} was given another. "
            "Compare the two models with each other, and then the second with run_by of itself."
        )


def _measured(a: Value, b: Value) -> Measurement:
    return Measurement(error_between(a, b)).with_noise(a, b)


def _comparison(
    setup: Setup,
    feeds: SharedFeeds,
    judged: Judged,
    outputs: Mapping[tuple[str, str], tuple[Computed, Measurement, Sequence[Value]]],
) -> Comparison:
    """`outputs` has for the names of each its tensor, its measurement and both its values."""
    pairs = judged.pairs
    ends = tuple(judged.pair(tensor, each)._replace(first=a, second=b) for (a, b), (tensor, each, _) in outputs.items())
    differs = any(pair.error > judged.tolerance for pair in ends)
    difference = judged.difference() if differs and judged.judgements else None
    blank = {names[0]: blankness(values[0]) for names, (_, _, values) in outputs.items()}
    return Comparison(
        first_difference=difference.pair.first if difference else ends[0].first if differs else None,
        errors={pair.first: pair.error for pair in (*pairs, *ends)},
        detail=_detail(difference, judged) if difference else "",
        note=f"{_harmless_fault(judged) if not differs else ''} {feeds.made_up.note}".strip(),
        difference=difference,
        inputs={name: name for name in feeds.first},
        outputs=ends,
        pairs=pairs,
        tolerance=judged.tolerance,
        unseen={name: reason for name, reason in blank.items() if reason},
        made_up=tuple(feeds.made_up.feeds),
        side=judged.side,
        graphs=(setup.first, setup.first),
        feeds=(feeds.first, feeds.first),
        _reruns=SideValues(judged, {names: values for names, (_, _, values) in outputs.items()}),
    )


def _harmless_fault(judged: Judged) -> str:
    names = listing((tensor.name for tensor in judged.wrong), 3)
    return f"On the same inputs, {judged.side} differs at {names}, although that does not show here." if names else ""


def _detail(difference: Difference, judged: Judged) -> str:
    if difference.cause.kind == "rounding":
        return f"each of {counted(len(judged.judgements), 'tensor')} is right, given the inputs that it was made from"
    return f"{difference.cause} (error {difference.pair.error:.2g})"


def with_recording(setup: Setup, feeds: SharedFeeds, recording: Recording, tolerance: float) -> Comparison:
    """If the recording has none of the outputs, its last tensors stand for them."""
    flow = Flow(setup.first, setup.runners.first.fetches, feeds.first, (), Draws())
    found = matched(flow, recording)
    computed = [tensor for tensor in found if tensor.parents]
    if not computed:
        raise ArgumentError(
            f"No array of {recording.name} ({listing(map(repr, recording.arrays), 4)}) is like a tensor that the graph "
            "computes. Give compare the very feeds on which it was recorded."
        )
    ours = flow.values(found)
    theirs = {}
    for tensor, (name, layout) in found.items():
        array = arranged(recording.arrays[name], layout, ours[tensor])
        theirs[tensor] = stored(array, tensor.kind) if tensor.kind.quantization and is_real(array) else array
    names = {tensor: each.name for tensor, each in found.items()}
    judged = Judged(flow, Judge(flow, feeds.first, theirs), recording.name, tolerance, names).without_false_matches()
    found = {tensor: each for tensor, each in found.items() if tensor in judged.names}
    computed = [tensor for tensor in computed if tensor in found]
    own_outputs = dict(zip(flow.outputs, flow.runner.fetches, strict=True))
    followed = {each for tensor in computed for each in flow.before(tensor, found.__contains__)[1:]}
    outputs = {}
    for tensor in computed:
        if tensor in own_outputs or tensor not in followed:
            values = ours[tensor], real(theirs[tensor], tensor.kind)
            outputs[own_outputs.get(tensor, tensor.name), names[tensor]] = tensor, _measured(*values), values
    unrecorded = [name for tensor, name in own_outputs.items() if tensor not in found]
    unmatched = [name for name in recording.arrays if name not in judged.names.values()]
    return replace(_comparison(setup, feeds, judged, outputs), left_out=(*unrecorded, *unmatched))


class RuntimeInquiry:
    """Holds a runtime to the outputs on every sample, and each of its nodes to its own inputs on the worst."""

    def __init__(self, setup: Setup, runtime: RunBy, tolerance: float) -> None:
        self._setup = setup
        self._graph = setup.first
        self._runner = setup.runners.first
        self._runtime = runtime
        self._tolerance = tolerance

    def comparison(self, feeds: SharedFeeds, samples: Samples | None) -> Comparison:
        """`feeds` are those of the first sample, or the only ones."""
        graph = self._graph
        results = [graph.find_tensor(name, fetched=True) or name for name in self._runner.fetches]
        ends = list(dict.fromkeys(results))
        with Piece(graph, ends, list(self._arrays(feeds.first))).in_runtime(self._runtime) as run:

            def both(given: Mapping[str, Any]) -> tuple[list[Value], list[Value], Measured]:
                ours = outputs_of(self._runner, Draws(), given)
                by_tensor = dict(zip(ends, run(self._arrays(given)), strict=True))
                theirs = [by_tensor[tensor] for tensor in results]
                pairs = enumerate(zip(ours, real_outputs(graph, self._runner.fetches, theirs), strict=True))
                return ours, theirs, {position: _measured(a, b) for position, (a, b) in pairs if not is_handle(a)}

            def measure(number: int) -> Measured:
                assert samples is not None
                given = self._setup.feeds_of(samples, number).first
                with naming(samples.label(number)):
                    return {key: each._replace(worst_sample=number) for key, each in both(given)[2].items()}

            totals: Measured = {}
            if samples is not None:
                for more in spread(measure, range(len(samples)), len(samples), None, "Comparing"):
                    add_to(totals, more)
                feeds = self._setup.feeds_of(samples, worst_sample(totals.values()))
            with feeds.made_up.explaining():
                ours, theirs, measured = both(feeds.first)
        found = self._looked_into(feeds, ours, theirs, totals or measured)
        return replace(found, samples=len(samples) if samples else 1)

    def _arrays(self, feeds: Mapping[str, Any]) -> dict[str, Value]:
        """The feeds as the graph takes them, by tensor."""
        values = accepted("This run", self._runner.plan(feeds).parameters, list(feeds.values()))
        return dict(zip(map(self._graph.tensor, feeds), values, strict=True))

    def _exposed(self, flow: Flow, feeds: SharedFeeds, tensors: Sequence[Computed]) -> Judged:
        arrays = self._arrays(feeds.first)
        values: list[Value] = []
        if tensors:
            with Piece(self._graph, [each.path.name for each in tensors], list(arrays)).in_runtime(
                self._runtime
            ) as run:
                values = run(arrays)
        return self._judged(flow, feeds, dict(zip(tensors, values, strict=True)))

    def _judged(self, flow: Flow, feeds: SharedFeeds, theirs: Mapping[Computed, Value]) -> Judged:
        return Judged(flow, Judge(flow, feeds.first, theirs), self._runtime.name, self._tolerance)

    def _looked_into(
        self, feeds: SharedFeeds, ours: list[Value], theirs: list[Value], measured: Measured
    ) -> Comparison:
        flow = Flow(self._graph, self._runner.fetches, feeds.first, (), Draws())
        inner = [each for each in flow.tensors if _is_worth_exposing(flow, each)]
        judged = self._exposed(flow, feeds, inner)
        shown = real_outputs(self._graph, self._runner.fetches, theirs)
        outputs = {
            (name, name): (flow.outputs[at], measured[at], (ours[at], shown[at]))
            for at, name in enumerate(self._runner.fetches)
            if at in measured
        }
        found = _comparison(self._setup, feeds, judged, outputs)
        found = replace(found, note=f"{_EXPOSED} {found.note}".strip())
        if found.difference is None or found.difference.cause.kind == "random":
            return found
        if judged.wrong:
            narrowing = Narrowing(flow, feeds.first, self._runtime, judged.judge.theirs, self._tolerance)
            fault = narrowing.fault(judged.wrong[0], inner) or narrowing.fault(judged.wrong[0], ())
            return replace(found, _reproduction=fault.reproduction if fault else None)
        ends = {tensor: value for tensor, value in zip(flow.outputs, theirs, strict=True) if tensor in inner}
        return self._with_hidden_fault(found, flow, feeds, inner, ends)

    def _with_hidden_fault(
        self,
        found: Comparison,
        flow: Flow,
        feeds: SharedFeeds,
        inner: Sequence[Computed],
        ends: Mapping[Computed, Value],
    ) -> Comparison:
        """Exposes only the tensors at which rounding would spread, so that the runtime may fuse the nodes between."""
        rounded = {source for each in inner if rounds_its_inputs(each) for source in each.sources}
        rounded |= {each for each in inner if each.kind.quantization}
        exposed = [each for each in inner if each in rounded or each in ends]
        judged = self._exposed(flow, feeds, exposed) if rounded else self._judged(flow, feeds, ends)
        if not judged.wrong:
            return found
        narrowing = Narrowing(flow, feeds.first, self._runtime, judged.judge.theirs, self._tolerance)
        fault = narrowing.fault(judged.wrong[0], exposed)
        difference = self._difference_at(fault, judged) if fault else judged.difference()
        hidden = "but only while no tensor between is an output"
        return replace(
            found,
            first_difference=difference.pair.first,
            detail=f"{difference.cause}, {hidden} (error {difference.pair.error:.2g})",
            difference=difference,
            _reproduction=fault.reproduction if fault else None,
        )

    def _difference_at(self, fault: Fault, judged: Judged) -> Difference:
        last = fault.tensors[-1]
        answers = fault.reproduction.expected, fault.reproduction.got
        a, b = (real(np.asarray(next(iter(each.values()))), last.kind) for each in answers)
        names = tuple(each.name for each in fault.tensors)
        cause = runtime_cause(fault.tensors, self._runtime.name)
        return Difference(judged.pair(last, _measured(a, b)), cause, names, names, (a, b))


def _is_worth_exposing(flow: Flow, tensor: Computed) -> bool:
    """Whether it is a computed array that a file can have as an output. One that nothing takes may hold anything."""
    is_used = flow.structure.out_degree(tensor) > 0 or tensor in flow.outputs
    is_computed = tensor.sketch is not None and tensor not in flow.inputs.values()
    return is_used and is_computed and not tensor.path.calls and not tensor.is_in_loop
