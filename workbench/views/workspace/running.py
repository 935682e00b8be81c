"""Runs a graph for a view: finds feeds, and stops a run that does not end."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from workbench.analysis import Shapes
from workbench.analysis.ends import ranked_ends
from workbench.analysis.shapes import InputShapes
from workbench.errors import ArgumentError, ExecutionError
from workbench.execution import Place, Task
from workbench.formats.arrays import read_feeds
from workbench.graph import Graph, node_name
from workbench.ops import Dims, Value
from workbench.runtime.recorder import VALUE_BUDGET, Recorder
from workbench.runtime.samples import FeedOptions, MadeUp, sample_feeds
from workbench.runtime.session import Session
from workbench.runtime.trace import Trace

FeedSource: TypeAlias = Mapping[str, Any] | str | os.PathLike[str] | None
Progress: TypeAlias = Callable[[str], None]

IN_VIEWS = FeedOptions("input_shapes= (--shape on the command line)", "feeds= (--feed)")
"""A report is made by a call or by a command, and may be read by someone who knows of neither."""

_KEPT_EVENTS = 10_000
_MOST_EVENTS = 500_000
_REPORT_EVERY = 5000


def given_feeds(graph: Graph, feeds: FeedSource) -> dict[str, Any]:
    """Feeds by name, as given or from a file."""
    if feeds is None:
        return {}
    if isinstance(feeds, Mapping):
        return dict(feeds)
    if isinstance(feeds, str | os.PathLike):
        return read_feeds(graph, feeds)
    raise ArgumentError(
        f"feeds must map names to arrays, or be the path of an .npz or .npy file, not a {type(feeds).__name__}."
    )


def plain_sizes(dims: Dims | None) -> tuple[int | None, ...] | None:
    """An inferred shape as an input's: its formulas are in symbols that a cut graph does not have."""
    return None if dims is None else tuple(size if isinstance(size, int) else None for size in dims)


def missing_feeds(shapes: Shapes, given: Mapping[str, Any], input_shapes: InputShapes, fetches: list[str]) -> MadeUp:
    """Generated feeds for the inputs that the given ones leave out."""
    graph, ends = shapes.graph, ranked_ends(shapes.graph)
    fed = {graph.tensor(name) for name in given}
    wanted: dict[str, Any] = dict.fromkeys(fed, ())  # only so that nothing is made up for what lies above them
    for tensor in ends.inputs.values():
        if node_name(tensor) in ends.needed and not graph.is_input(node_name(tensor)) and tensor in shapes:
            wanted.setdefault(tensor, plain_sizes(shapes[tensor].dims))
    wanted |= {graph.tensor(name): shape for name, shape in input_shapes.items() if graph.tensor(name) not in fed}
    made = sample_feeds(graph, wanted, outputs=fetches, options=IN_VIEWS)
    return MadeUp({name: value for name, value in made.items() if graph.tensor(name) not in fed}, IN_VIEWS)


class _LimitedRecorder(Recorder):
    """A recorder that reports progress, and makes a node fail once the run has gone on for too long."""

    def __init__(self, memo: dict[Any, Any], nodes: int, progress: Progress, fetches: Mapping[str, str]) -> None:
        super().__init__(memo, VALUE_BUDGET, _KEPT_EVENTS + 2 * nodes, fetches)
        self.progress = progress
        self.count = 0
        self.most = _MOST_EVENTS + nodes

    def visit(
        self, task: Task, inputs: Sequence[Value], place: Place, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        self.count += 1
        if self.count % _REPORT_EVERY == 0:
            self.progress(f"Running: {self.count:,} nodes so far")
        return super().visit(task, inputs, place, compute if self.count <= self.most else self._give_up)

    def _give_up(self) -> Sequence[Value]:
        raise ValueError(f"the run was stopped after {self.most:,} nodes. For a longer one, explore a Session.trace")


def trace_run(graph: Graph, fetches: list[str], feeds: Mapping[str, Any], executor: str, progress: Progress) -> Trace:
    """The trace of one run in a session of its own, even if a node fails."""
    plan = Session(graph, executor=executor).plan(fetches, list(feeds), (), as_written=True)
    recorder = _LimitedRecorder(plan.memo, len(graph.nodes), progress, dict(zip(fetches, plan.results, strict=True)))
    try:
        return recorder.trace(plan.graph, plan.run(list(feeds.values()), recorder))
    except ExecutionError as error:
        return recorder.trace(plan.graph, None, error)
