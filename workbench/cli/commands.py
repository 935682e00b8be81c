"""inspect, fold, run and report. Each prints its result, as text or as JSON, and gives the exit status."""

from __future__ import annotations

import dataclasses
import json
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from workbench.analysis import Shapes, evaluate_constant, infer_shapes
from workbench.analysis.shapes import InputShapes
from workbench.analysis.summary import summarize
from workbench.cli import feeding, values
from workbench.cli.shrinking import Shrunk, cut_at_inner_inputs, is_for_all_signatures, shrink
from workbench.construct.extract import resolve
from workbench.construct.opening import opened
from workbench.errors import ArgumentError, ExecutionError, MissingFeedError, listing
from workbench.formats import save
from workbench.formats.arrays import write_arrays
from workbench.formats.examples import example_feeds
from workbench.formats.saving import check_saving
from workbench.graph import Array, Graph
from workbench.graph.arrays import format_bytes
from workbench.passes.rewrite import constant_bytes, node_count
from workbench.runtime.compare import Comparison, compare_for
from workbench.runtime.samples import FeedOptions, MadeUp, sample_feeds
from workbench.runtime.session import Session
from workbench.runtime.statistics import summarized
from workbench.runtime.trace import Trace
from workbench.views.summary import summary_json, summary_text
from workbench.views.text import printable

_MOST_VALUES = 1000  # of an output, in JSON
_FLAGS = FeedOptions("--shape NAME=SIZES", "--feed NAME=PATH")


def _show(args: Namespace, data: dict[str, Any], lines: Iterable[str]) -> None:
    text = "\n".join(printable(line) for part in lines for line in part.split("\n"))
    print(json.dumps(data, indent=2) if args.json else text)


def inspect(args: Namespace) -> int:
    graph = values.open_model(args, any_signature=True)
    shapes = infer_shapes(graph, values.shapes(args.shape))
    summary = summarize(graph, shapes, only_needed=True)
    data = summary_json(graph, summary, shapes.requirements)
    if args.why:
        why = {name: _why(graph, shapes, name) for name in args.why}
        _show(args, data | {"why": why}, ["\n\n".join(why.values())])
    else:
        _show(args, data, [summary_text(graph, summary, shapes.requirements)])
    return 0


def _why(graph: Graph, shapes: Shapes, name: str) -> str:
    """The reason for a tensor's shape, and for its being constant or not."""
    shape = shapes.why(name)
    try:
        return f"{shape}\n{evaluate_constant(graph, name, shapes=shapes).why}"
    except ArgumentError as error:  # inside a loop or a branch, a tensor has a shape but no one value
        return f"{shape}\n{error}"


def fold(args: Namespace) -> int:
    values.check_outputs(args, {"-o": args.output}, is_graph=True)
    original = values.open_model(args, any_signature=is_for_all_signatures(args))
    if args.output:
        check_saving(args.output, args.format, original.context.dialect)
    original = cut_at_inner_inputs(original, args)
    shapes = values.shapes(args.shape)
    shrunk = shrink(original, args)
    data = _shrunk_json(shrunk)
    lines = [*shrunk.notes, *_shrunk_lines(shrunk)]
    if args.format is None:
        lines += _single_file_lines(shrunk.result)

    if args.check:
        feeds = feeding.feeds(original, args) or None
        try:
            check = compare_for(_FLAGS, original, shrunk.result, feeds, input_shapes=shapes)
        except MissingFeedError as error:
            raise MissingFeedError.of(error.inputs, "Give --feed NAME=PATH for every input, or for none.") from None
        check = _with_other_signatures(check, original, shrunk.result)
        data |= {"first_difference": check.first_difference, "tensors_compared": len(check.errors)}
        if not check:
            _show(args, data | {"saved": None}, lines)
            failure = f"the graphs part at {check.first_difference}: {check.detail}. Nothing was saved. {check.note}"
            print(f"workbench: {failure.rstrip()}", file=sys.stderr)
            return 1
        lines.append(f"Checked:   {check.headline}")

    if args.output:
        save(shrunk.result, args.output, format=args.format, shapes=args.write_shapes)
        lines.append(f"Saved {args.output}")
    else:
        lines.append("Nothing was saved; give -o PATH for that.")
    _show(args, data | {"saved": args.output}, lines)
    return 0


def _with_other_signatures(check: Comparison, original: Graph, result: Graph) -> Comparison:
    """Extends a comparison to the result's other signatures, on made-up feeds."""
    for key in result.context.signatures:
        if check and key != result.context.signature:
            first, second = (graph.with_nodes(graph.nodes.values(), signature=key) for graph in (original, result))
            further = compare_for(_FLAGS, first, second)
            check = dataclasses.replace(
                further, errors={**check.errors, **further.errors}, outputs=check.outputs + further.outputs
            )
    return check


def _shrunk_json(shrunk: Shrunk) -> dict[str, Any]:
    before, after = shrunk.start, shrunk.result
    return {
        "before": {"nodes": len(before.nodes), "bytes": constant_bytes(before.nodes.values())},
        "after": {"nodes": len(after.nodes), "bytes": constant_bytes(after.nodes.values())},
        "steps": dict(Counter(step.rule for step in shrunk.steps)),
        "inputs": dict(after.inputs),
        "outputs": dict(after.outputs),
        "initializers": after.context.initializers,
    }


def _shrunk_lines(shrunk: Shrunk) -> list[str]:
    before, after = shrunk.start, shrunk.result
    sizes = [format_bytes(constant_bytes(graph.nodes.values())) for graph in (before, after)]
    rules = Counter(step.rule for step in shrunk.steps)
    steps = ", ".join(f"{count:,} {rule}" for rule, count in rules.most_common())
    return [
        f"Nodes:     {node_count(before)} -> {node_count(after)}",
        f"Constants: {' -> '.join(sizes)}",
        f"Steps:     {steps or 'none'}",
    ]


def _single_file_lines(graph: Graph) -> list[str]:
    """What whoever serves the file must know, since only a SavedModel can say it."""
    lines = []
    for name, tensor in {**graph.inputs, **graph.outputs}.items():
        if tensor not in (name, f"{name}:0") and not graph.context.value_names:  # else the file names its values
            lines.append(f"In the file, {name} is the tensor {tensor}.")
    defaults = [name for name, node in graph.nodes.items() if graph.is_input(name) and node.inputs]
    if defaults:
        lines.append(f"{listing(defaults, 3)} may be fed, so nothing after it folds. --pin-defaults pins them all.")
    for name in graph.context.initializers:
        lines.append(f"In TensorFlow, its tables are empty until {name} has run.")
    return lines


def run(args: Namespace) -> int:
    values.check_outputs(args, {"-o": args.output, "--trace": args.trace})
    with prepared_run(args) as (session, fetches, feeds):
        outputs = _outputs(session, fetches, feeds, args.trace)
    arrays = dict(pair for name, value in outputs.items() for pair in _arrays_in(name, value))
    if args.output:
        write_arrays(args.output, arrays)
    with np.printoptions(precision=4, suppress=True, threshold=200, linewidth=120):
        lines = [f"{name}: {summarized(array)}\n{array}" for name, array in arrays.items()]
    _show(args, {name: _array_json(array) for name, array in arrays.items()}, lines)
    return 0


@contextmanager
def prepared_run(args: Namespace) -> Iterator[tuple[Session, list[str], dict[str, Array]]]:
    """The session, fetches and feeds that the options ask for. An error in the run then names those options."""
    graph = values.open_model(args)
    fetches = values.likely_outputs(graph, args)
    feeds = feeding.feeds(graph, args) | feeding.literals(graph, args)
    made_up = MadeUp({}, _FLAGS)
    if args.random:
        made_up = _missing_feeds(graph, fetches, feeds, values.shapes(args.shape))
        feeds.update(made_up.feeds)
    elif args.file is None and not feeds:
        feeds = example_feeds()
    try:
        session = Session(graph)
        for name in args.init:
            session.run([], targets=name)
        with made_up.explaining():
            yield session, fetches, feeds
    except MissingFeedError as error:
        raise MissingFeedError.of(error.inputs, "Give --feed NAME=PATH, --value NAME=VALUE or --random.") from None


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


def _missing_feeds(graph: Graph, fetches: list[str], feeds: Iterable[str], shapes: InputShapes) -> MadeUp:
    graph = opened(graph, [*fetches, *feeds, *shapes])
    fed = resolve(graph, (), list(feeds)).feeds
    wanted = {name: shape for name, shape in shapes.items() if graph.find_tensor(name) not in fed}
    wanted |= dict.fromkeys(fed, ())  # only so that nothing is made up for what lies above them
    samples = sample_feeds(graph, wanted, outputs=fetches, options=_FLAGS)
    return MadeUp({name: array for name, array in samples.items() if graph.tensor(name) not in fed}, _FLAGS)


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

    values.check_outputs(args, {"-o": args.output})
    graph = values.open_model(args)
    feeds = feeding.feeds(graph, args)
    if args.file is None and not feeds and not args.shape:
        feeds = example_feeds()
    write_report(graph, args.output, feeds=feeds, input_shapes=values.shapes(args.shape), outputs=args.fetch or None)
    _show(args, {"saved": args.output}, [f"Saved {args.output}"])
    return 0
