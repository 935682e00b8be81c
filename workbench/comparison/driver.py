"""`compare`: its steps in order."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from workbench.analysis.shapes.inference import InputShapes, infer_shapes
from workbench.comparison.blame import DifferenceFinder, Match, as_pair, measure_all
from workbench.comparison.ends import EndMatcher, OutputNames
from workbench.comparison.evidence import Evidence, EvidenceSearch, blankness, outputs_of
from workbench.comparison.flow import Flow
from workbench.comparison.measuring import Measurement, between_outputs, is_handle
from workbench.comparison.pairing import Pairing
from workbench.comparison.reruns import Reruns
from workbench.comparison.result import Comparison, Difference, TensorPair
from workbench.comparison.steadiness import rounding_error
from workbench.construct.extract import Names, as_list
from workbench.construct.opening import opened
from workbench.errors import ArgumentError, counted
from workbench.feeds.files import FeedSource, with_files_read
from workbench.feeds.made_up import MadeUp
from workbench.feeds.options import IN_PYTHON, FeedOptions
from workbench.feeds.sharing import Feeder
from workbench.graph import Graph
from workbench.ops.dialect import typed
from workbench.runtime.trials import Rerunner

TOLERANCE = 1e-4
_PAIRS_IN_PYTHON = "pairs={name in the first: name in the second}"


def compare(
    first: Graph,
    second: Graph,
    feeds: FeedSource = None,
    *,
    outputs: Names | None = None,
    input_shapes: InputShapes | None = None,
    tolerance: float = TOLERANCE,
    pairs: Mapping[str, str] | None = None,
) -> Comparison:
    """Runs two graphs as written on the same feeds. If their outputs differ, it finds where they part, and why.

    The graphs may have other names, layouts and formats. Their inputs and outputs are matched by `pairs`, which maps
    names of the first to those of the second; else by name; else by type and shape. Without `feeds`, several sets of
    them are made up. Floats agree if they differ by at most `tolerance` times the tensor's scale, which a few huge
    elements, such as a mask's -1e9, do not set. An output that the second graph has lost does not agree, and neither
    does one that is empty or all NaN.
    """
    return compare_for(
        IN_PYTHON, first, second, feeds, outputs=outputs, input_shapes=input_shapes, tolerance=tolerance, pairs=pairs
    )


def compare_for(
    options: FeedOptions,
    first: Graph,
    second: Graph,
    feeds: FeedSource = None,
    *,
    outputs: Names | None = None,
    input_shapes: InputShapes | None = None,
    tolerance: float = TOLERANCE,
    pairs: Mapping[str, str] | None = None,
    pairs_option: str = _PAIRS_IN_PYTHON,
    makes_up_the_rest: bool = False,
    tell: Callable[[str], None] = lambda sentence: None,
) -> Comparison:
    """`compare` for a user who gives shapes, feeds and pairs by other options, which its messages then name.

    With `makes_up_the_rest`, `feeds` need not have every input. `tell` hears what was made of each file.
    """
    wanted = None if outputs is None else as_list(outputs)
    _check_arguments(first, second, wanted, tolerance, pairs)
    graphs = first, second
    first = typed(first)
    second = typed(second)
    pairs = pairs or {}
    given = with_files_read(first, feeds)
    makes_up = feeds is None or makes_up_the_rest
    fed = [*given, *(input_shapes or ())] if makes_up else list(given)
    names = EndMatcher(first, second, pairs, pairs_option).outputs(wanted, fed)
    ours, theirs = zip(*names.pairs, strict=True)
    first = opened(first, [*ours, *fed, *pairs, *(input_shapes or ())])
    second = opened(second, [*theirs, *fed, *pairs.values()])
    inputs = EndMatcher(first, second, pairs, pairs_option).inputs(names.pairs, fed)

    feeder = Feeder(first, second, inputs, input_shapes or {}, options)
    given = feeder.prepared(given, tell)
    maker = feeder.maker(ours, given) if makes_up else None
    if maker is None or not maker.names:
        evidence = Evidence(feeder.shared(given, MadeUp({}, options)))
    else:
        search = EvidenceSearch(Rerunner(first, ours), Rerunner(second, theirs), feeder, maker, given, tolerance)
        evidence = search.run()
    shared = evidence.feeds
    with shared.made_up.explaining():
        own = Flow(first, ours, shared.first, shared.pinned, evidence.draws)
        other = Flow(second, theirs, shared.second, (), evidence.draws)
    inputs = [(a, b) for a, b in inputs if a in own.inputs and b in other.inputs]
    comparison = _comparison(own, other, dict(inputs), names, tolerance, graphs, evidence)
    return replace(comparison, input_shapes=dict(input_shapes or {}))


def _check_arguments(
    first: object, second: object, outputs: Sequence[str] | None, tolerance: Any, pairs: object
) -> None:
    for graph in (first, second):
        if not isinstance(graph, Graph):
            raise ArgumentError(f"compare takes graphs, not a {type(graph).__name__}. Open a file with wb.load first.")
    if not isinstance(pairs, Mapping | None):
        raise ArgumentError(f"Give {_PAIRS_IN_PYTHON}, not a {type(pairs).__name__}.")
    if outputs is not None and not outputs:
        raise ArgumentError("outputs= is empty. Name at least one tensor, or leave it out.")
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < math.inf:
        raise ArgumentError(f"The tolerance must be a number of 0 or more, such as 1e-4, not {tolerance!r}.")


def _comparison(
    own: Flow,
    other: Flow,
    inputs: Mapping[str, str],
    names: OutputNames,
    tolerance: float,
    graphs: tuple[Graph, Graph],
    evidence: Evidence,
) -> Comparison:
    is_one_format = own.graph.context.dialect == other.graph.context.dialect
    outputs: list[TensorPair] = []
    differing: dict[Match, Measurement] = {}
    errors: dict[str, float] = {}
    too_far: dict[int, float] = {}
    numbers: dict[tuple[str, str], tuple[int, int]] = {}
    left_out = [*names.lost, *names.added]
    for position, (a, b) in enumerate(names.pairs):
        results = own.results[position], other.results[position]
        if all(map(is_handle, results)):
            left_out.append(a)
            continue
        match = own.outputs[position], other.outputs[position]
        measurement = between_outputs(*results, is_one_format=is_one_format)
        outputs.append(as_pair(match, measurement)._replace(first=a, second=b))
        numbers[a, b] = match[0].number, match[1].number
        errors[own.graph.label(own.graph.find_tensor(a, fetched=True) or a)] = measurement.error
        if measurement.error > tolerance:
            differing[match] = measurement
            too_far[position] = measurement.error

    pairing = Pairing(own, other, [(own.inputs[a], other.inputs[b]) for a, b in inputs.items()])
    measurements = measure_all(own, other, pairing.pairs, tolerance)
    best = {match[0]: (match, each) for match, each in reversed([*measurements.items()])}
    best |= {match[0]: (match, each) for match, each in differing.items()}
    pairs = tuple(as_pair(*best[tensor]) for tensor in own.tensors if tensor in best)
    difference = None
    own_error = None
    if differing:
        run = partial(outputs_of, own.runner, evidence.draws)
        own_error = rounding_error(run, evidence.feeds.first, own.results, too_far)
        finder = DifferenceFinder(own, other, measurements, tolerance)
        difference = finder.difference(differing, is_unsteady=own_error is not None)
    numbers = {(a.name, b.name): (a.number, b.number) for a, b in (*measurements, *differing)} | numbers
    return Comparison(
        first_difference=difference.pair.first if difference else None,
        errors={pair.first: pair.error for pair in pairs} | errors,
        detail=_detail(difference, own_error) if difference else "",
        note=_note(evidence),
        difference=difference,
        inputs=inputs,
        outputs=tuple(outputs),
        pairs=pairs,
        left_out=tuple(left_out),
        tolerance=tolerance,
        lost=tuple(names.lost),
        unseen=_unseen(own, names, evidence),
        made_up=tuple(evidence.feeds.made_up.feeds),
        graphs=graphs,
        feeds=(evidence.feeds.first, evidence.feeds.second),
        _reruns=Reruns(own, other, numbers),
    )


def _unseen(own: Flow, names: OutputNames, evidence: Evidence) -> dict[str, str]:
    """Why each output that never held anything to compare did not. One that no feed can fill is no such output."""
    reasons = {
        name: blankness(value)
        for position, ((name, _), value) in enumerate(zip(names.pairs, own.results, strict=True))
        if position not in evidence.shown and not is_handle(value)
    }
    unseen = {name: reason for name, reason in reasons.items() if reason}
    if "empty" in unseen.values() and (evidence.shown or len(unseen) < len(reasons)):
        shapes = infer_shapes(own.graph)
        return {name: reason for name, reason in unseen.items() if shapes[name].size != 0}
    return unseen


def _note(evidence: Evidence) -> str:
    note = evidence.feeds.made_up.note
    if evidence.compared + evidence.set_aside < 2:
        return note
    tried = f"Compared on {counted(evidence.compared, 'set')} of feeds"
    if evidence.set_aside:
        tried += f"; {evidence.set_aside:,} more did not suit the first graph"
    return f"{tried}. {note}"


def _detail(difference: Difference, own_error: float | None) -> str:
    pair = difference.pair
    if own_error is not None:
        unsteady = f"the first's own outputs move by {own_error:.2g} when the feeds change in their last bit"
        return f"{difference.cause} (error {pair.error:.2g}; {unsteady})"
    if math.isfinite(pair.error):
        return f"{difference.cause} (error {pair.error:.2g})"
    if pair.first_type != pair.second_type:
        return f"{difference.cause} (it is {pair.first_type} in the first and {pair.second_type} in the second)"
    return str(difference.cause)
