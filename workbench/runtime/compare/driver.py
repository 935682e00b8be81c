"""`compare`: its steps in order."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from workbench.analysis.shapes import InputShapes
from workbench.construct.extract import Names, as_list
from workbench.construct.opening import opened
from workbench.errors import ArgumentError
from workbench.execution.program import describe
from workbench.feeds.made_up import IN_PYTHON, FeedOptions, MadeUp
from workbench.feeds.sharing import Feeder, SharedFeeds
from workbench.graph import Graph
from workbench.ops import Value
from workbench.ops.dialect import typed
from workbench.ops.tensor_list import TensorList
from workbench.ops.values import own_copy
from workbench.runtime.compare.blame import DifferenceFinder, Match, as_pair, measure_all
from workbench.runtime.compare.draws import Draws
from workbench.runtime.compare.ends import EndMatcher, OutputNames, channel_orders
from workbench.runtime.compare.flow import Flow
from workbench.runtime.compare.measuring import Measurement, error_between, is_array, is_inexact
from workbench.runtime.compare.pairing import Pairing
from workbench.runtime.compare.reruns import Reruns
from workbench.runtime.compare.result import Comparison, Difference, TensorPair

TOLERANCE = 1e-4
_PAIRS_IN_PYTHON = "pairs={name in the first: name in the second}"


def compare(
    first: Graph,
    second: Graph,
    feeds: Mapping[str, Any] | None = None,
    *,
    outputs: Names | None = None,
    input_shapes: InputShapes | None = None,
    tolerance: float = TOLERANCE,
    pairs: Mapping[str, str] | None = None,
) -> Comparison:
    """Runs two graphs as written on the same feeds. If their outputs differ, it finds where they part, and why.

    The graphs may have other names, layouts and formats. Their inputs and outputs are matched by `pairs`, which maps
    names of the first to those of the second; else by name; else by type and shape. Without `feeds`, they are made up
    from the input shapes. Floats agree if they differ by at most `tolerance` times the tensor's scale, which a few
    huge elements, such as a mask's -1e9, do not set.
    """
    return compare_for(
        IN_PYTHON, first, second, feeds, outputs=outputs, input_shapes=input_shapes, tolerance=tolerance, pairs=pairs
    )


def compare_for(
    options: FeedOptions,
    first: Graph,
    second: Graph,
    feeds: Mapping[str, Any] | None = None,
    *,
    outputs: Names | None = None,
    input_shapes: InputShapes | None = None,
    tolerance: float = TOLERANCE,
    pairs: Mapping[str, str] | None = None,
    pairs_option: str = _PAIRS_IN_PYTHON,
) -> Comparison:
    """`compare` for a user who gives shapes, feeds and pairs by other options, which its messages then name."""
    wanted = None if outputs is None else as_list(outputs)
    _check_arguments(first, second, feeds, wanted, tolerance, pairs)
    graphs = first, second
    first, second, pairs, fed = typed(first), typed(second), pairs or {}, [*(feeds or input_shapes or ())]
    names = EndMatcher(first, second, pairs, pairs_option).outputs(wanted, fed)
    ours, theirs = zip(*names.pairs, strict=True)
    first, second = opened(first, [*ours, *fed, *pairs]), opened(second, [*theirs, *fed, *pairs.values()])
    inputs = EndMatcher(first, second, pairs, pairs_option).inputs(names.pairs, fed)

    feeder, draws = Feeder(first, second, inputs), Draws()
    if feeds is None:
        shared = feeder.made_up(ours, input_shapes or {}, options)
    else:
        shared = feeder.given({name: own_copy(value) for name, value in feeds.items()}, MadeUp({}, options))
    with shared.made_up.explaining():
        own = Flow(first, ours, shared.first, shared.pinned, draws)
        other = Flow(second, theirs, shared.second, (), draws)
    inputs = [(a, b) for a, b in inputs if a in own.inputs and b in other.inputs]
    return _comparison(own, other, dict(inputs), names, tolerance, graphs, shared)


def _check_arguments(
    first: object, second: object, feeds: object, outputs: Sequence[str] | None, tolerance: Any, pairs: object
) -> None:
    for graph in (first, second):
        if not isinstance(graph, Graph):
            raise ArgumentError(f"compare takes graphs, not a {type(graph).__name__}. Open a file with wb.load first.")
    if not isinstance(feeds, Mapping | None):
        raise ArgumentError(f"feeds must map names to arrays, as in {{'x': array}}, but is a {type(feeds).__name__}.")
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
    shared: SharedFeeds,
) -> Comparison:
    is_one_format = own.graph.context.dialect == other.graph.context.dialect
    outputs: list[TensorPair] = []
    differing: dict[Match, Measurement] = {}
    errors: dict[str, float] = {}
    numbers: dict[tuple[str, str], tuple[int, int]] = {}
    left_out = list(names.left_out)
    for position, (a, b) in enumerate(names.pairs):
        results = own.results[position], other.results[position]
        if all(map(_is_handle, results)):
            left_out.append(a)
            continue
        match = own.outputs[position], other.outputs[position]
        measurement = _between_outputs(*results, is_one_format=is_one_format)
        outputs.append(as_pair(match, measurement)._replace(first=a, second=b))
        numbers[a, b] = match[0].number, match[1].number
        errors[own.graph.label(own.graph.find_tensor(a, fetched=True) or a)] = measurement.error
        if measurement.error > tolerance:
            differing[match] = measurement

    pairing = Pairing(own, other, [(own.inputs[a], other.inputs[b]) for a, b in inputs.items()])
    measurements = measure_all(own, other, pairing.pairs, tolerance)
    best = {match[0]: (match, each) for match, each in reversed([*measurements.items()])}
    best |= {match[0]: (match, each) for match, each in differing.items()}
    pairs = tuple(as_pair(*best[tensor]) for tensor in own.tensors if tensor in best)
    difference = DifferenceFinder(own, other, measurements, tolerance).difference(differing) if differing else None
    numbers = {(a.name, b.name): (a.number, b.number) for a, b in (*measurements, *differing)} | numbers
    return Comparison(
        first_difference=difference.pair.first if difference else None,
        errors={pair.first: pair.error for pair in pairs} | errors,
        detail=_detail(difference) if difference else "",
        note=shared.made_up.note,
        difference=difference,
        inputs=inputs,
        outputs=tuple(outputs),
        pairs=pairs,
        left_out=tuple(left_out),
        tolerance=tolerance,
        graphs=graphs,
        feeds=(shared.first, shared.second),
        _reruns=Reruns(own, other, numbers),
    )


def _is_handle(value: Value) -> bool:
    return not is_array(value) and not isinstance(value, list | dict | TensorList | None)


def _between_outputs(a: Value, b: Value, *, is_one_format: bool) -> Measurement:
    """An output must have the same shape. Only a conversion may move its channels, or widen its integers."""
    if not (is_array(a) and is_array(b)):
        return Measurement(error_between(a, b))
    if is_one_format:
        is_comparable = describe(a) == describe(b) or is_inexact(a)
        return Measurement(error_between(a, b) if is_comparable else math.inf)
    moved = [Measurement(error_between(a, b.transpose(order)), order) for order in channel_orders(b.ndim)]
    return min([Measurement(error_between(a, b)), *moved], key=lambda measurement: measurement.error)


def _detail(difference: Difference) -> str:
    pair = difference.pair
    if math.isfinite(pair.error):
        return f"{difference.cause} (error {pair.error:.2g})"
    if pair.first_type != pair.second_type:
        return f"{difference.cause} (it is {pair.first_type} in the first and {pair.second_type} in the second)"
    return str(difference.cause)
