"""Runs a graph for a view, and stops a run that does not end or that made-up feeds blow up."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from workbench.analysis.constants.budget import check_size
from workbench.errors import ExecutionError
from workbench.execution import CallStack, Observer, Task
from workbench.graph import Graph, node_name
from workbench.ops import Value
from workbench.runtime.plans import Plan
from workbench.runtime.recorder import VALUE_BUDGET, Recorder
from workbench.runtime.session import Session
from workbench.runtime.statistics import with_value
from workbench.runtime.trace import Trace

Progress: TypeAlias = Callable[[str], None]

_KEPT_EVENTS = 10_000
_MOST_EVENTS = 500_000
_REPORT_EVERY = 5000
_MOST_SECONDS_ON_MADE_UP_FEEDS = 30


class _LimitedRecorder(Recorder):
    """A recorder that reports progress, and makes a node fail once the run is past its limits."""

    def __init__(self, plan: Plan, fetches: list[str], progress: Progress, *, is_made_up: bool) -> None:
        nodes = len(plan.graph.nodes)
        fetched = dict(zip(fetches, plan.results, strict=True))
        super().__init__(plan.memo, VALUE_BUDGET, _KEPT_EVENTS + 2 * nodes, fetched)
        self.progress = progress
        self.is_made_up = is_made_up
        self.count = 0
        self.most = _MOST_EVENTS + nodes

    def visit(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        self.count += 1
        if self.count % _REPORT_EVERY == 0:
            self.progress(f"Running: {self.count:,} nodes so far")
        try:
            self._check_limits(task, inputs)
        except ValueError as error:
            compute = partial(_fail, task.failure(error, inputs))
        return super().visit(task, inputs, call_stack, compute)

    def _check_limits(self, task: Task, inputs: Sequence[Value]) -> None:
        if self.count > self.most:
            raise ValueError(
                f"the run was stopped after {self.most:,} nodes. For a longer one, explore a Session.trace"
            )
        if not self.is_made_up:
            return
        if time.perf_counter() - self.began > _MOST_SECONDS_ON_MADE_UP_FEEDS:
            raise ValueError(f"a run on made-up feeds is stopped after {_MOST_SECONDS_ON_MADE_UP_FEEDS} s")
        if not task.op.elementwise:
            check_size(task.op, inputs)


def _fail(error: Exception) -> Sequence[Value]:
    raise error


def trace_run(
    graph: Graph, fetches: list[str], feeds: Mapping[str, Any], executor: str, progress: Progress, *, is_made_up: bool
) -> Trace:
    """The trace of one run in a session of its own, even if a node fails. `is_made_up` says that some feeds are."""
    plan = Session(graph, executor=executor).plan(fetches, list(feeds), (), as_written=True)
    recorder = _LimitedRecorder(plan, fetches, progress, is_made_up=is_made_up)
    fed = list(feeds.values())
    try:
        outputs = plan.run(fed, recorder)
    except ExecutionError as error:
        return recorder.trace(plan, fed, None, error)
    trace = recorder.trace(plan, fed, outputs)
    _keep_outputs(trace, dict(zip(plan.results, outputs, strict=True)))
    return trace


def _keep_outputs(trace: Trace, outputs: Mapping[str, Value]) -> None:
    """The outputs come last, when the budget for values may be spent. A report has no way to compute them again."""
    nodes = set(map(node_name, outputs))
    for event in trace.events:
        if event.node in nodes and not event.stack:
            values = [outputs.get(f"{event.node}:{index}") for index in range(len(event.outputs))]
            event.outputs = tuple(map(with_value, event.outputs, values))


def run_watched(graph: Graph, fetches: list[str], feeds: Mapping[str, Any], observer: Observer) -> None:
    """One run as written, in a session of its own, a node at a time."""
    plan = Session(graph).plan(fetches, list(feeds), (), as_written=True, executor="compiled")
    plan.run(list(feeds.values()), observer)
