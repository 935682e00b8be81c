"""inspect, run and report. Each prints its result, as text or as JSON, and gives the exit status."""

from __future__ import annotations

import atexit
import gc
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np

from workbench.analysis import Shapes, evaluate_constant, infer_shapes
from workbench.analysis.summary import summarize
from workbench.cli import feeding, values
from workbench.cli.feeding import FLAGS
from workbench.cli.outputs import check_outputs
from workbench.cli.printing import show
from workbench.errors import ArgumentError, ExecutionError, MissingFeedError, ShapeError, listing
from workbench.feeds.made_up import FeedMaker, MadeUp
from workbench.formats.arrays import write_arrays
from workbench.formats.examples import example_feeds
from workbench.graph import Array, Graph
from workbench.runtime.session import Session
from workbench.runtime.statistics import summarized
from workbench.runtime.trace import Trace
from workbench.runtime.trials import Rerunner, runnable_recipe
from workbench.views.summary import summary_json, summary_text
from workbench.views.text import printable

T = TypeVar("T")

_MOST_VALUES = 1000  # of an output, in JSON


def inspect(args: Namespace) -> int:
    graph = values.open_model(args, any_signature=True)
    shapes = infer_shapes(graph, values.shapes(args.shape))
    summary = summarize(graph, shapes, only_needed=True)
    data = summary_json(graph, summary, shapes)
    if args.why:
        why = {name: _why(graph, shapes, name) for name in args.why}
        show(args, data | {"why": why}, ["\n\n".join(why.values())])
    else:
        show(args, data, [summary_text(graph, summary, shapes)])
    return 0


def _why(graph: Graph, shapes: Shapes, name: str) -> str:
    """The reason for a tensor's shape, and for its being constant or not."""
    shape = shapes.why(name)
    try:
        return f"{shape}\n{evaluate_constant(graph, name, shapes=shapes).why}"
    except ArgumentError as error:  # inside a loop or a branch, a tensor has a shape but no one value
        return f"{shape}\n{error}"


def run(args: Namespace) -> int:
    check_outputs(args, {"-o": args.output, "--trace": args.trace})
    outputs, _ = run_as_asked(args, partial(_outputs, trace_path=args.trace))
    arrays = dict(pair for name, value in outputs.items() for pair in _arrays_in(name, value))
    if args.output:
        write_arrays(args.output, arrays)
    with np.printoptions(precision=4, suppress=True, threshold=200, linewidth=120):
        lines = [f"{name}: {summarized(array)}\n{array}" for name, array in arrays.items()]
    show(args, {name: _array_json(array) for name, array in arrays.items()}, lines)
    return 0


def run_as_asked(args: Namespace, action: Callable[[Session, list[str], dict[str, Array]], T]) -> tuple[T, MadeUp]:
    """Calls `action` with the session, fetches and feeds that the options ask for. An error names those options."""
    graph = values.open_model(args)
    fetches = values.likely_outputs(graph, args)
    given = feeding.feeds(graph, args) | feeding.literals(graph, args)
    if args.file is None and not given and not args.random:
        given = example_feeds()

    def attempt(made_up: MadeUp) -> tuple[T, MadeUp]:
        try:
            session = Session(graph)
            for name in args.init:
                session.run([], targets=name)
            with made_up.explaining():
                return action(session, fetches, {**given, **made_up.feeds}), made_up
        except MissingFeedError as error:
            raise MissingFeedError.of(error.inputs, "Give --feed NAME=PATH, --value NAME=VALUE or --random.") from None

    if not args.random:
        return attempt(MadeUp({}, FLAGS))
    maker = FeedMaker(graph, fetches, given=given, input_shapes=values.shapes(args.shape), options=FLAGS)
    try:
        return attempt(maker.make())
    except (ExecutionError, ShapeError):
        recipe = runnable_recipe(maker, Rerunner(graph, fetches, args.init), given)
        if recipe is None:
            raise
    return attempt(maker.make(recipe))


def _arrays_in(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """An output as named arrays. A sequence gives `name[0]` and so on, and maps give a column for each key."""
    if isinstance(value, np.ndarray):
        yield name, value
    elif isinstance(value, dict):
        yield from ((f"{name}[{key}]", np.asarray(item)) for key, item in value.items())
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield from ((f"{name}[{key}]", np.array([row[key] for row in value])) for key in value[0])
    elif isinstance(value, list):
        yield from (pair for index, item in enumerate(value) for pair in _arrays_in(f"{name}[{index}]", item))


def _outputs(session: Session, fetches: list[str], feeds: dict[str, Array], trace_path: str | None) -> dict[str, Any]:
    if trace_path is None:
        outputs = dict(zip(fetches, session.run(fetches, feeds), strict=True))
        if spoilt := [repr(name) for name, value in outputs.items() if summarized(value).nonfinite]:
            print(
                f"workbench: there is a NaN or Inf in {listing(spoilt)}; --trace PATH finds its origin", file=sys.stderr
            )
        return outputs
    try:
        trace = session.trace(fetches, feeds, value_budget=0)
    except ExecutionError as error:
        if error.trace is not None:
            error.trace.save_chrome(trace_path)
        raise
    trace.save_chrome(trace_path)
    _report_nonfinite(trace)
    return dict(zip(fetches, trace.outputs, strict=True))


def _report_nonfinite(trace: Trace) -> None:
    for name in trace.fetches:
        if event := trace.first_nonfinite(reaching=name):
            print(printable(f"workbench: the NaN or Inf in {name!r} first appears at {event.place}"), file=sys.stderr)


def _array_json(array: Array) -> dict[str, Any]:
    summary = summarized(array)
    return {
        "dtype": str(summary.dtype),
        "shape": summary.shape,
        "minimum": summary.minimum,
        "maximum": summary.maximum,
        "mean": summary.mean,
        "nonfinite": summary.nonfinite,
        "values": _values_json(array.tolist()) if array.size <= _MOST_VALUES else None,
    }


def _values_json(value: Any) -> Any:
    """JSON has no NaN, bytes or complex numbers, so those become text."""
    if isinstance(value, list):
        return list(map(_values_json, value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    return str(value)


def report(args: Namespace) -> int:
    from workbench.views.explorer.report import write_report

    check_outputs(args, {"-o": args.output})
    atexit.register(gc.freeze)  # or Python would search all that was worked out for cycles, only to end
    graph = values.open_model(args)
    feeds = feeding.feeds(graph, args)
    if args.file is None and not feeds and not args.shape:
        feeds = example_feeds()
    write_report(graph, args.output, feeds=feeds, input_shapes=values.shapes(args.shape), outputs=args.fetch or None)
    show(args, {"saved": args.output}, [f"Saved {args.output}"])
    return 0
