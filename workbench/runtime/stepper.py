"""Runs a graph one node at a time."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any

from workbench.construct.body import reachable_bodies
from workbench.construct.paths import find_inside
from workbench.errors import UnknownNameError, did_you_mean
from workbench.execution import CallStack, Observer, Task
from workbench.graph import Graph, node_name
from workbench.ops import Value
from workbench.runtime.recorder import Recorder
from workbench.runtime.statistics import with_value
from workbench.runtime.trace import Event

Breakpoint = str | Callable[[Event], bool]


class _Abandoned(BaseException):
    """Unwinds a run that nobody will continue."""


class _Pausing(Recorder):
    """Lives on the run's own thread, and stands still after each node until it is told to go on."""

    def __init__(self) -> None:
        super().__init__({}, value_budget=0, max_events=0)
        self.orders: SimpleQueue[bool] = SimpleQueue()
        self.reports: SimpleQueue[Event | tuple[Any] | BaseException] = SimpleQueue()
        self.open: list[Event] = []

    def _begin(self, task: Task, call_stack: CallStack) -> Event:
        self.open.append(super()._begin(task, call_stack))
        return self.open[-1]

    def skip(self, task: Task, call_stack: CallStack) -> None:
        super().skip(task, call_stack)
        self._pause(self.open.pop())

    def visit(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        outputs = super().visit(task, inputs, call_stack, compute)
        event = self.open.pop()
        event.inputs, event.outputs = self.snapshot(inputs), tuple(map(with_value, event.outputs, outputs))
        self._pause(event)
        return outputs

    def _pause(self, event: Event) -> None:
        self.reports.put(event)
        if not self.orders.get():
            raise _Abandoned

    def work(self, run: Callable[[Observer], Any]) -> None:
        try:
            if self.orders.get():
                self.reports.put((run(self),))
        except BaseException as error:
            self.reports.put(error)


class Stepper:
    """A run that stands still between nodes. Each event has the node's inputs and outputs, with their values.

    `breakpoints` holds node names, and functions of an event. Once the run is `done`, `outputs` has its results.
    """

    def __init__(self, graph: Graph, run: Callable[[Observer], Any]) -> None:
        self.breakpoints: list[Breakpoint] = []
        self.event: Event | None = None
        self.outputs: Any = None
        self.done = False
        self._graph = graph
        self._names = {name for g in (graph, *(b.graph for b in reachable_bodies(graph).values())) for name in g.nodes}
        self._observer = _Pausing()
        self._ordered = False
        self._stop = weakref.finalize(self, self._observer.orders.put, False)
        threading.Thread(target=self._observer.work, args=(run,), name="stepper", daemon=True).start()

    def step(self) -> Event | None:
        """Runs one more node and gives its event; None once the run is over. A call comes after the nodes inside it."""
        if self.done:
            return None
        self._graph.check_mapped_files()
        if not self._ordered:  # else Ctrl-C came while the last node ran, and its report is still due
            self._ordered = True
            self._observer.orders.put(True)
        report = self._observer.reports.get()
        self._ordered = False
        self.event = report if isinstance(report, Event) else None
        self.done = self.event is None
        if isinstance(report, BaseException):
            raise report
        if isinstance(report, tuple):
            (self.outputs,) = report
        return self.event

    def run(self, until: Breakpoint | None = None) -> Event | None:
        """Goes on until a breakpoint or `until` is hit, and gives that event; None if the run ended first."""
        stops = list(self.breakpoints)
        if until is not None:
            stops.append(until)
        tests = [self._stop_at(stop) if isinstance(stop, str) else stop for stop in stops]
        while event := self.step():
            if any(test(event) for test in tests):
                return event
        return None

    def _stop_at(self, name: str) -> Callable[[Event], bool]:
        """A node's own name stops at every node of that name, and a path at just that one."""
        if name in self._names:
            return lambda event: event.node == name and not event.dead
        found = find_inside(self._graph, name)
        if found is None:
            raise UnknownNameError(f"This run has no node {name!r}{did_you_mean(name, self._names)}.")
        node = node_name(found.tensor)
        way = tuple(hop.caller for hop in found.hops), tuple(hop.function.name for hop in found.hops)
        return lambda event: event.node == node and (event.stack, event.functions) == way and not event.dead

    def close(self) -> None:
        """Gives the run up."""
        self._stop()
        self.done = True

    def __repr__(self) -> str:
        return f"<Stepper: {'done' if self.done else f'after {self.event.node}' if self.event else 'at the start'}>"
