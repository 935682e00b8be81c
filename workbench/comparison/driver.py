"""`compare`: its steps in order."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from numbers import Real
from typing import Any

from workbench.analysis.ends import likely_outputs
from workbench.analysis.shapes.inference import InputShapes
from workbench.comparison.evidence import Evidence, EvidenceSearch
from workbench.comparison.inquiry import Inquiry
from workbench.comparison.measuring import TOLERANCE
from workbench.comparison.result import Comparison
from workbench.comparison.setup import PAIRS_IN_PYTHON, Setup, Wording
from workbench.comparison.sides import Recording, RunBy, Side
from workbench.comparison.sides.driver import RuntimeInquiry, check_same_model, with_recording
from workbench.comparison.sides.pieces import flattened
from workbench.comparison.spreading import check_executor, naming
from workbench.comparison.tallying import tally, worst_sample
from workbench.construct.extract import Names, as_list
from workbench.errors import ArgumentError, ExecutionError, ShapeError
from workbench.feeds.options import IN_PYTHON, FeedOptions
from workbench.feeds.samples import Samples, SampleSource, as_samples
from workbench.feeds.sharing import SharedFeeds
from workbench.graph import Graph
from workbench.ops.dialect import typed
from workbench.runtime.trials import runnable_recipe


def compare(
    first: Graph,
    second: Graph | Side,
    feeds: SampleSource = None,
    *,
    outputs: Names | None = None,
    input_shapes: InputShapes | None = None,
    tolerance: float = TOLERANCE,
    pairs: Mapping[str, str] | None = None,
    executor: Executor | None = None,
) -> Comparison:
    """Runs two graphs as written on the same feeds. If their outputs differ, it finds where they part, and why.

    The graphs may have other names, layouts and formats, and quantized tensors count as the real numbers that they
    stand for. Inputs and outputs are matched by `pairs`, which maps names of the first to those of the second; else by
    name; else by type and shape. In place of the second graph may stand what `run_by` or `recorded` gives.

    `feeds` is one set of them, by the names of either graph, a list of such samples, or a folder with a file for each.
    An `executor` of `concurrent.futures` shares out the samples. Without `feeds`, several sets are made up.
    `input_shapes` is for the feeds that are made up or read from pictures and sounds; sizes of one name there are kept
    equal. `outputs` are the tensors to judge by; by default all outputs of the first graph.

    Floats agree if they differ by at most `tolerance` times the tensor's scale, which a few huge elements, such as a
    mask's -1e9, do not set. An output that the second graph has lost does not agree, and neither does one that is
    empty or all NaN.
    """
    return compare_for(
        IN_PYTHON,
        first,
        second,
        feeds,
        outputs=outputs,
        input_shapes=input_shapes,
        tolerance=tolerance,
        pairs=pairs,
        executor=executor,
    )


def compare_for(
    options: FeedOptions,
    first: Graph,
    second: Graph | Side,
    feeds: Any = None,
    *,
    outputs: Names | None = None,
    input_shapes: InputShapes | None = None,
    tolerance: float = TOLERANCE,
    pairs: Mapping[str, str] | None = None,
    executor: Executor | None = None,
    pairs_option: str = PAIRS_IN_PYTHON,
    makes_up_the_rest: bool = False,
    tell: Callable[[str], None] = lambda sentence: None,
) -> Comparison:
    """`compare` for a user who gives shapes, feeds and pairs by other options, which its messages then name.

    With `makes_up_the_rest`, `feeds` need not have every input. `tell` hears what was made of each file.
    """
    wanted = None if outputs is None else as_list(outputs)
    if isinstance(first, Side):
        raise ArgumentError("Give the graph first, and then the runtime or the recording.")
    check_arguments("compare", [first] if isinstance(second, Side) else [first, second], wanted, pairs)
    check_executor(executor)
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < math.inf:
        raise ArgumentError(f"The tolerance must be a number of 0 or more, such as 1e-4, not {tolerance!r}.")
    samples = as_samples(feeds)
    makes_up = feeds is None or makes_up_the_rest
    side = None
    if isinstance(second, Side):
        side = second
        _check_side(first, side, feeds, samples, pairs, executor)
        first = second = flattened(typed(first), wanted or likely_outputs(first)) if isinstance(side, RunBy) else first
    setup = Setup(
        first,
        second,
        feeds if samples is None else samples[0],
        Wording(options, pairs_option, tell),
        outputs=wanted,
        input_shapes=input_shapes,
        pairs=pairs,
        makes_up=makes_up,
    )
    comparison = _compared(setup, side, samples, makes_up, tolerance, executor)
    return replace(comparison, input_shapes=dict(input_shapes or {}))


def _compared(
    setup: Setup,
    side: Side | None,
    samples: Samples | None,
    makes_up: bool,
    tolerance: float,
    executor: Executor | None,
) -> Comparison:
    if side is not None:
        shared = _runnable_feeds(setup) if makes_up else setup.shared(setup.given)
        if isinstance(side, Recording):
            return with_recording(setup, shared, side, tolerance)
        return RuntimeInquiry(setup, side, tolerance).comparison(shared, samples)
    if samples is not None:
        return _on_samples(setup, samples, tolerance, executor)
    maker = setup.feeder.maker(setup.runners.first.fetches, setup.given) if makes_up else None
    if maker is None or not maker.names:
        evidence = Evidence(setup.shared(setup.given))
    else:
        runners = setup.runners
        evidence = EvidenceSearch(runners.first, runners.second, setup.feeder, maker, setup.given, tolerance).run()
    return Inquiry(setup, evidence, tolerance).comparison()


def check_arguments(function: str, graphs: Sequence[object], outputs: Sequence[str] | None, pairs: object) -> None:
    for graph in graphs:
        if not isinstance(graph, Graph):
            given = type(graph).__name__
            raise ArgumentError(f"{function} takes graphs, not a {given}. Open a file with wb.load first.")
    if not isinstance(pairs, Mapping | None):
        raise ArgumentError(f"Give {PAIRS_IN_PYTHON}, not a {type(pairs).__name__}.")
    if outputs is not None and not outputs:
        raise ArgumentError("outputs= is empty. Name at least one tensor, or leave it out.")


def _check_side(
    graph: Graph, side: Side, feeds: object, samples: Samples | None, pairs: object, executor: Executor | None
) -> None:
    if pairs or executor is not None:
        raise ArgumentError(f"Pairs and an executor are for two graphs. With {side.name}, leave them out.")
    if isinstance(side, RunBy):
        check_same_model(graph, side)
    elif feeds is None or (samples is not None and len(samples) > 1):
        raise ArgumentError("A recording is of one run. Give the one set of feeds on which it was made.")


def _runnable_feeds(setup: Setup) -> SharedFeeds:
    """The given feeds, and made-up ones on which the first graph runs, if there are any such."""
    runner = setup.runners.first
    maker = setup.feeder.maker(runner.fetches, setup.given)
    shared = setup.feeder.shared(setup.given, maker.make())
    try:
        runner.run(shared.first, None)
    except (ExecutionError, ShapeError):
        if recipe := runnable_recipe(maker, runner, setup.given):
            return setup.feeder.shared(setup.given, maker.make(recipe))
    return shared


def _on_samples(setup: Setup, samples: Samples, tolerance: float, executor: Executor | None) -> Comparison:
    """Pairs the tensors on the first sample, measures them on all, and looks for the cause on the worst."""

    def inquiry_into(number: int) -> Inquiry:
        evidence = Evidence(setup.feeds_of(samples, number))
        with naming(samples.label(number)):
            return Inquiry(setup, evidence, tolerance)

    inquiry = inquiry_into(0)
    total = tally(setup, samples, inquiry.pairs, executor)
    if worst := worst_sample([total.measurements[position] for position in inquiry.outputs]):
        inquiry = inquiry_into(worst)
        if missing := inquiry.missing_from(total):  # as in another branch
            total.measurements.update(tally(setup, samples, missing, executor).measurements)
    return inquiry.comparison(total, len(samples))
