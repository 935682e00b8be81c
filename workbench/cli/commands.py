"""inspect, fold, run and report. Each prints its result, as text or as JSON, and gives the exit status."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from workbench.analysis import evaluate_constant, infer_shapes
from workbench.cli import values
from workbench.errors import ArgumentError, ExecutionError
from workbench.formats import save
from workbench.formats.arrays import write_arrays
from workbench.formats.examples import example_feeds
from workbench.graph import Array, Graph
from workbench.graph.arrays import format_bytes
from workbench.passes import fold_constants, freeze, optimize
from workbench.passes.rewrite import constant_bytes, node_count
from workbench.runtime.compare import compare_for
from workbench.runtime.samples import FeedOptions, MadeUp, sample_feeds
from workbench.runtime.session import Session
from workbench.runtime.statistics import summarized
from workbench.views.summary import summarize
from workbench.views.text import printable

_MOST_VALUES = 1000  # of an output, in JSON
_FLAGS = FeedOptions("--shape NAME=SIZES", "--feed NAME=PATH")


def _show(args: Namespace, data: dict[str, Any], lines: Iterable[str]) -> None:
    text = "\n".join(printable(line) for part in lines for line in part.split("\n"))
    print(json.dumps(data, indent=2) if args.json else text)


def inspect(args: Namespace) -> int:
    graph = values.open_model(args)
    shapes = infer_shapes(graph, values.shapes(args.shape))
    summary = summarize(graph, shapes)
    why = {name: f"{shapes.why(name)}\n{evaluate_constant(graph, name, shapes=shapes).why}" for name in args.why}
    _show(args, summary.to_dict() | ({"why": why} if why else {}), ["\n\n".join(why.values()) or str(summary)])
    return 0


def _likely_outputs(graph: Graph, args: Namespace) -> list[str]:
    """A training graph's sinks include its saver and optimizer, which nobody means to run."""
    return args.fetch or [end.name for end in summarize(graph).outputs if end.likely] or list(graph.outputs)


def fold(args: Namespace) -> int:
    values.check_outputs(args, {"-o": args.output}, is_graph=True)
    original = graph = values.open_model(args)
    lines, outputs = [], args.fetch or None
    if graph.context.variables:
        outputs = _likely_outputs(graph, args)
        graph = freeze(graph, outputs)
        lines.append(f"Froze the variables that {', '.join(outputs)} need{'s' * (len(outputs) == 1)}.")
    shapes = values.shapes(args.shape)
    rewrite = optimize if args.optimize else fold_constants
    done = rewrite(graph, outputs, input_shapes=shapes, input_values=values.values(args.value))
    sizes = [{"nodes": len(g.nodes), "bytes": constant_bytes(g.nodes.values())} for g in (graph, done.graph)]
    steps = Counter(step.rule for step in done.steps)
    data: dict[str, Any] = {
        "before": sizes[0],
        "after": sizes[1],
        "steps": dict(steps),
        "inputs": dict(done.graph.inputs),
    }
    data |= {"outputs": dict(done.graph.outputs), "initializers": done.graph.context.initializers}
    lines.append(f"Nodes:     {node_count(graph)} -> {node_count(done.graph)}")
    lines.append(f"Constants: {format_bytes(sizes[0]['bytes'])} -> {format_bytes(sizes[1]['bytes'])}")
    lines.append(f"Steps:     {', '.join(f'{count:,} {rule}' for rule, count in steps.most_common()) or 'none'}")
    ends = {**done.graph.inputs, **done.graph.outputs}
    lines += [f"In the file, {name} is the tensor {t}." for name, t in ends.items() if t not in (name, f"{name}:0")]
    lines += [f"Its tables are empty until {name} has run, as with --init {name}." for name in data["initializers"]]
    check = None
    if args.check:
        feeds = values.feeds(original, args.feed) or None
        check = compare_for(_FLAGS, original, done.graph, feeds, input_shapes=shapes)
        data |= {"first_difference": check.first_difference, "tensors_compared": len(check.errors)}
        lines += [f"Checked:   the same on all {len(check.errors):,} tensors that both compute"] if check else []
    agreed = check is None or bool(check)
    if args.output and agreed:
        save(done.graph, args.output)
    lines += [f"Saved {args.output}" if args.output else "Nothing was saved; give -o PATH for that."] * agreed
    _show(args, data | {"saved": args.output if agreed else None}, lines)
    if check is not None and not agreed:
        failure = f"the graphs part at {check.first_difference}: {check.detail}. Nothing was saved. {check.note}"
        print(f"workbench: {failure.rstrip()}", file=sys.stderr)
    return int(not agreed)


def run(args: Namespace) -> int:
    values.check_outputs(args, {"-o": args.output, "--trace": args.trace})
    graph = values.open_model(args)
    fetches, feeds = _likely_outputs(graph, args), values.feeds(graph, args.feed)
    made_up = MadeUp({}, _FLAGS)
    if args.random:
        fed = {graph.tensor(name) for name in feeds}
        samples = sample_feeds(graph, values.shapes(args.shape), outputs=fetches, options=_FLAGS)
        made_up = MadeUp({name: array for name, array in samples.items() if graph.tensor(name) not in fed}, _FLAGS)
        feeds.update(made_up.feeds)
    elif args.file is None and not feeds:
        feeds = example_feeds()
    try:
        session = Session(graph)
        for name in args.init:
            session.run([], targets=name)
        with made_up.explaining():
            outputs = _outputs(session, fetches, feeds, args.trace)
    except ArgumentError as error:
        advice = "Give --feed NAME=PATH, or --random."
        raise ArgumentError(str(error).replace("Pass it as feeds={name: array}.", advice)) from None
    arrays = {name: value for name, value in outputs.items() if isinstance(value, np.ndarray)}
    if args.output:
        write_arrays(args.output, arrays)
    with np.printoptions(precision=4, suppress=True, threshold=200, linewidth=120):
        lines = [f"{name}: {summarized(array)}\n{array}" for name, array in arrays.items()]
    _show(args, {name: _plain(array) for name, array in arrays.items()}, lines)
    return 0


def _outputs(session: Session, fetches: list[str], feeds: dict[str, Array], trace_path: str | None) -> dict[str, Any]:
    if trace_path is None:
        return dict(zip(fetches, session.run(fetches, feeds), strict=True))
    try:
        trace = session.trace(fetches, feeds, value_budget=0)
    except ExecutionError as error:
        if error.trace is not None:
            error.trace.save_chrome(trace_path)
        raise
    trace.save_chrome(trace_path)
    if event := trace.first_nonfinite():
        print(f"workbench: the first NaN or Inf appears at {event.node!r}", file=sys.stderr)
    return dict(zip(fetches, trace.outputs, strict=True))


def _plain(array: Array) -> dict[str, Any]:
    """JSON has no NaN, bytes or complex numbers, so those become text."""

    def item(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(item, value))
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace")
        return value if isinstance(value, int) or (isinstance(value, float) and np.isfinite(value)) else str(value)

    summary = summarized(array)
    data = {name: getattr(summary, name) for name in ("shape", "minimum", "maximum", "mean", "nonfinite")}
    return {"dtype": str(summary.dtype), **data, "values": item(array.tolist()) if array.size <= _MOST_VALUES else None}


def report(args: Namespace) -> int:
    from workbench.views.report import write_report

    values.check_outputs(args, {"-o": args.output})
    graph = values.open_model(args)
    feeds = values.feeds(graph, args.feed) or (example_feeds() if args.file is None and not args.shape else None)
    write_report(graph, args.output, feeds=feeds, input_shapes=values.shapes(args.shape), outputs=args.fetch or None)
    _show(args, {"saved": args.output}, [f"Saved {args.output}"])
    return 0
