"""Times the workbench against itself: its scaling, a report, a trace, and a model against its products on one thread.

    python benchmarks/costs.py DIR [scaling] [control_flow] [growth] [report] [trace] [products]

DIR is a folder that models.py and onnx_models.py filled. Every figure is a ratio of two times from this one run.
"""

from __future__ import annotations

import argparse
import gc
import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import growing
import numpy as np
from threadpoolctl import threadpool_limits

import workbench as wb

HEAVY = ("resnet50", "bert_small", "mobilenet_v2", "efficientnet_b0")
MOST_GROWTH, MOST_FOR_A_TRACE = 13, 1.5
MOST_FOR_A_REPORT = 3
Row = tuple[str, float, float, float]  # what, seconds, the seconds to compare with, the most that the ratio may be


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    result = work()
    elapsed = time.perf_counter() - start
    del result  # freeing it is not part of the work
    return elapsed


def in_turns(first: Callable[[], Any], second: Callable[[], Any], rounds: int = 21) -> tuple[float, float]:
    times = np.median([(seconds(first), seconds(second)) for _ in range(rounds)], axis=0)
    return times[0], times[1]


def model(folder: Path) -> tuple[wb.Graph, list[str], dict[str, np.ndarray]]:
    case, arrays = json.loads((folder / "case.json").read_text()), np.load(folder / "case.npz")
    feeds = {name: arrays[f"feed_{index}"] for index, name in enumerate(case["feeds"])}
    return wb.load(folder / "frozen.pb"), case["fetches"], feeds


def scaling(root: Path) -> Iterator[Row]:
    def best(task: Callable[..., Any], name: str) -> float:
        times = []
        for _ in range(3):
            arguments = model(root / name)  # anew, since a graph remembers what was worked out about it
            gc.collect()
            times.append(seconds(lambda arguments=arguments: task(root / name, *arguments)))
        return min(times)

    tasks = {
        "load": lambda folder, *_: wb.load(folder / "frozen.pb"),
        "infer": lambda _, graph, *__: wb.infer_shapes(graph),
        "fold": lambda _, graph, fetches, feeds: wb.fold_constants(graph, fetches),
        "compile": lambda _, graph, fetches, feeds: wb.Session(graph).run(fetches, feeds),
        "draw": lambda _, graph, *__: wb.draw(graph).svg,
    }
    for name, task in tasks.items():
        yield f"{name}: deep_100k / deep_10k", best(task, "deep_100k"), best(task, "deep_10k"), MOST_GROWTH


def shrunk(x: Any) -> Any:
    return x[: wb.op.Sum(x, [0, 1]).astype("int32")]


def nested_loops(x: Any, depth: int) -> Any:
    return wb.while_loop(lambda x: True, lambda x: nested_loops(x, depth - 1), x)[0] if depth else shrunk(x)


def loop_variables(x: Any, count: int) -> Any:
    """Each variable takes on the one before it, so a change of shape needs as many iterations to reach the last."""
    return wb.while_loop(lambda *xs: True, lambda *xs: (shrunk(xs[0]), *map(wb.op.Neg, xs[:-1])), *[x] * count)[-1]


def chained_branches(x: Any, count: int) -> Any:
    for _ in range(count):
        x = x + wb.cond(wb.op.Sum(x, [0, 1]) > 0.0, shrunk, wb.op.Neg, x)
    return x


def control_flow(_: Path) -> Iterator[Row]:
    def best(build: Callable[[Any, int], Any], size: int) -> float:
        builders = [wb.Builder() for _ in range(3)]
        graphs = [b.graph(y=build(b.placeholder("x", shape=(None, 2)), size)) for b in builders]
        return min(seconds(partial(wb.infer_shapes, graph)) for graph in graphs)

    for build, size in ((nested_loops, 4), (loop_variables, 30), (chained_branches, 100)):
        label = f"infer: {10 * size} / {size} {build.__name__.replace('_', ' ')}"
        yield label, best(build, 10 * size), best(build, size), math.inf


def growth(_: Path) -> Iterator[Row]:
    def best(case: growing.Case, size: int) -> float:
        return min(seconds(partial(case.work, case.graph(size))) for _ in range(3))

    for case in growing.CASES:
        yield f"{case}, 800 / 80", best(case, 800), best(case, 80), MOST_GROWTH


def report(root: Path) -> Iterator[Row]:
    def command(*arguments: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            whole = [sys.executable, "-m", "workbench", *arguments, (root / "piper" / "model.onnx").resolve()]
            subprocess.run(whole, cwd=folder, capture_output=True, check=True)

    times = in_turns(partial(command, "report"), partial(command, "fold", "--optimize", "-o", "folded.onnx"), rounds=3)
    yield "report / fold --optimize: piper", *times, MOST_FOR_A_REPORT


def trace(root: Path) -> Iterator[Row]:
    graph, fetches, feeds = model(root / "resnet50")
    for form, optimized in (("as written", False), ("optimized", True)):
        session = wb.Session(graph, optimize=optimized)
        for kind, values in (("trace", False), ("with statistics", True)):
            traced = partial(session.trace, fetches, feeds, optimized=optimized, values=values, value_budget=0)
            yield f"{kind} / run: {form}", *in_turns(traced, partial(session.run, fetches, feeds)), MOST_FOR_A_TRACE


def product_shapes(graph: wb.Graph, run: wb.Trace) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """The operands of each matrix product in a run. A depthwise convolution is none."""
    shapes = {f"{event.node}:{i}": output.shape for event in run.events for i, output in enumerate(event.outputs)}
    for node in graph.nodes.values():
        if node.op in ("Conv2D", "MatMul"):
            weights, result = shapes[node.inputs[1]], shapes[f"{node.name}:0"]
            inner = math.prod(weights) // result[-1]
            yield (math.prod(result[:-1]), inner), (inner, result[-1])
        elif node.op == "Einsum":
            *terms, result = node.attrs["equation"].replace("->", ",").split(",")
            sizes = {
                k: v for term, t in zip(terms, node.inputs, strict=True) for k, v in zip(term, shapes[t], strict=True)
            }
            left, right, kept = set(terms[0]), set(terms[1]), set(result)
            groups = left & right & kept, left - right, (left & right) - kept, right - left
            batch, rows, inner, columns = (math.prod(sizes[label] for label in group) for group in groups)
            yield (batch, rows, inner), (batch, inner, columns)


def products(root: Path) -> Iterator[Row]:
    for name in HEAVY:
        graph, fetches, feeds = model(root / name)
        session = wb.Session(graph)
        shapes = product_shapes(graph, session.trace(fetches, feeds, value_budget=0))
        operands = [[np.ones(shape, np.float32) for shape in (a, b, (*a[:-1], b[-1]))] for a, b in shapes]
        with threadpool_limits(1):
            times = in_turns(
                lambda session=session, fetches=fetches, feeds=feeds: session.run(fetches, feeds),
                lambda operands=operands: [np.matmul(*arrays) for arrays in operands],
            )
        yield f"run / its products: {name}", *times, math.inf


def main() -> int:
    parts = {part.__name__: part for part in (scaling, control_flow, growth, report, trace, products)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", type=Path)
    parser.add_argument("parts", nargs="*", help=f"default: {' '.join(parts)}")
    args = parser.parse_args()
    print(f"{'':48}{'ms':>10}{'ms':>10}{'ratio':>8}{'target':>8}")
    missed = 0
    for part in args.parts or parts:
        for label, ours, base, most in parts[part](args.models):
            print(f"{label:48}{ours * 1000:10.1f}{base * 1000:10.1f}{ours / base:8.2f}{most:8.1f}", flush=True)
            missed += ours / base > most
    return int(missed > 0)


if __name__ == "__main__":
    raise SystemExit(main())
