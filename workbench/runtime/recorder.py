"""Observes a run, and makes its trace."""

from __future__ import annotations

import itertools
import threading
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from time import perf_counter
from typing import Any

import numpy as np

from workbench.errors import ExecutionError
from workbench.execution import CallStack, Task
from workbench.graph import Array, DType
from workbench.graph.arrays import compact, memory_owner, read_only_copy
from workbench.ops import Role, Value
from workbench.ops.values import Variable, own_copy
from workbench.runtime.log import EventLog
from workbench.runtime.origins import OriginEvent, Origins
from workbench.runtime.plans import Plan
from workbench.runtime.statistics import outlined, summarized, with_value
from workbench.runtime.trace import Event, RunEnds, Summary, Totals, Trace

VALUE_BUDGET = 256 << 20
MOST_EVENTS = 200_000


def _with_own_values(summaries: Sequence[Summary]) -> tuple[Summary, ...]:
    """Summaries that outlast the run, and so must not hold the caller's feeds."""
    return tuple(
        summary if summary.value is None else summary._replace(value=read_only_copy(summary.value))
        for summary in summaries
    )


class Suspicion(IntEnum):
    """How likely a node is to be the origin of a NaN or Inf, likeliest first."""

    MADE_FROM_FINITE_INPUTS = 0
    MADE_NAN_FROM_INF = 1
    CONSTANT_INF = 2  # as in a mask


class Recorder:
    """The observer behind `Session.trace`: makes an `Event` of each task, and a `Trace` of them all.

    It also follows the memory that the run's arrays take, and notes where a NaN or Inf may have come from.
    `memo` lasts from run to run, and holds each constant with its summary, by the constant's id.
    `fetches` has the tensor for each name that the run was asked for.
    """

    reads_values = True
    _summarized = staticmethod(summarized)

    def __init__(
        self,
        memo: dict[int, tuple[Array, Summary]],
        value_budget: int,
        max_events: int,
        fetches: Mapping[str, str] | None = None,
    ) -> None:
        self.memo = memo
        self.fetches = fetches or {}
        self.budget = value_budget
        self.began = perf_counter()
        self.indices = itertools.count()
        self.log = EventLog(max_events)
        self.lock = threading.Lock()
        self.live = 0
        self.freed: deque[int] = deque()  # written by the collector, at any moment and from any thread
        self.alive: dict[int, tuple[weakref.ref[Array], Summary | None]] = {}  # by the array's id
        self.suspects: dict[Suspicion, Event] = {}  # the first event of each kind
        self.origins = Origins()
        self.fetched = set(self.fetches.values())
        self.reaching: dict[str, OriginEvent] = {}  # by fetched tensor

    def _begin(self, task: Task, call_stack: CallStack) -> Event:
        name, thread = task.node.name, threading.current_thread().name
        event = Event(next(self.indices), name, task.node.op, *call_stack, thread, perf_counter() - self.began)
        self.log.add(event)
        return event

    def skip(self, task: Task, call_stack: CallStack) -> None:
        event = self._begin(task, call_stack)
        event.dead, event.memory = True, self.live

    def visit(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        event = self._begin(task, call_stack)
        try:
            outputs = compute()
        except Exception:
            event.duration = perf_counter() - self.began - event.start
            event.failed, event.inputs = True, _with_own_values(self.snapshot(inputs))
            with self.lock:
                self._count(event)
            raise
        event.duration = perf_counter() - self.began - event.start
        with self.lock:
            summaries = []
            for value, dtype in zip(outputs, task.op.output_dtypes, strict=False):
                summaries.append(self._known(value) or self._summary(task, value, dtype, inputs))
            event.outputs = tuple(summaries)
            self._count(event)
            for summary in summaries:
                if summary.nonfinite and Suspicion.MADE_FROM_FINITE_INPUTS not in self.suspects:
                    self._suspect(event, task, inputs, outputs)
            if self.suspects or any(summary.nonfinite for summary in summaries):
                outputs = self._follow(event, task, call_stack, inputs, outputs)
        return outputs

    def _count(self, event: Event) -> None:
        """Notes the memory as an event ends, and adds the event to the totals."""
        while self.freed:
            self.live -= self.freed.popleft()
        event.memory = self.live
        self.log.count(event)

    def _follow(
        self, event: Event, task: Task, call_stack: CallStack, inputs: Sequence[Value], outputs: Sequence[Value]
    ) -> Sequence[Value]:
        """Notes the origin of each NaN or Inf among a node's outputs, and gives the outputs to go on with."""
        outputs = self.origins.follow(task, call_stack, event, inputs, outputs, self.snapshot)
        found = []
        for tensor, value, summary in zip(task.outputs, outputs, event.outputs, strict=False):
            is_fetched = tensor in self.fetched and not call_stack.callers
            origin = self.origins.origin_of(value) if summary.nonfinite or is_fetched else None
            found.append(origin.event if origin else None)
            if origin and is_fetched:
                self.reaching[tensor] = origin
        event.origins = tuple(found) if any(found) else ()
        if event in found:
            self.log.keep_around(event)
        return outputs

    def snapshot(self, values: Sequence[Value]) -> tuple[Summary, ...]:
        return tuple(with_value(self._known(value) or summarized(value), value) for value in values)

    def _known(self, value: Value) -> Summary | None:
        seen = self.memo.get(id(value)) or self.alive.get(id(value))
        return seen[1] if seen else None

    def _summary(self, task: Task, value: Value, dtype: DType | None, inputs: Sequence[Value]) -> Summary:
        """That of a value which is new to the trace."""
        if not isinstance(value, np.ndarray):
            return self._keep(self._summarized(value, dtype), value.value if isinstance(value, Variable) else value)
        if task.role is Role.CONSTANT and not task.custom:
            summary = with_value(self._summarized(value, dtype), value)
            self.memo[id(value)] = value, summary
            return summary
        before = self._known(inputs[0]) if task.op.view and not task.custom else None
        summary = self._keep(
            before._replace(shape=value.shape, value=None) if before else self._summarized(value, dtype), value
        )
        is_state = bool(inputs) and isinstance(inputs[0], Variable) and value is inputs[0].value
        owner = memory_owner(value)
        given = task.is_source or is_state or (owner is not value and not value.flags.writeable)  # a weight's view
        self._watch(value, summary, value.nbytes if owner is value and not given else 0)
        if owner is not value:
            self._watch(owner, None, 0 if given else owner.nbytes)
        return summary

    def _watch(self, array: Array, summary: Summary | None, size: int) -> None:
        """Counts an array's bytes, and remembers its summary, for as long as it lives."""
        key, alive, freed = id(array), self.alive, self.freed

        def forget(_: object) -> None:
            alive.pop(key, None)
            freed.append(size)

        if key not in alive:
            alive[key] = weakref.ref(array, forget), summary
            self.live += size

    def _keep(self, summary: Summary, value: Value) -> Summary:
        """A copy is kept, so that the run frees its own values as it always does, and the memory curve is true."""
        if summary.shape is None or (cost := value.nbytes + 128) > self.budget:
            return summary
        self.budget -= cost
        return with_value(summary, np.array(value))

    def _suspect(self, event: Event, task: Task, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        def has_nan(values: Sequence[Value]) -> bool:
            arrays = (np.asarray(v) for v in values if isinstance(v, np.ndarray | np.generic) and v.dtype != object)
            return any(np.isnan(compact(array)).any() for array in arrays)

        if task.role in (Role.ARGUMENT, Role.CALL) or task.op.forwards or task.op.view:
            return
        seen = self.snapshot(inputs)
        if task.role is Role.CONSTANT:
            suspicion = Suspicion.MADE_FROM_FINITE_INPUTS if has_nan(outputs) else Suspicion.CONSTANT_INF
        elif not any(summary.nonfinite for summary in seen):
            suspicion = Suspicion.MADE_FROM_FINITE_INPUTS
        elif Suspicion.MADE_NAN_FROM_INF not in self.suspects and has_nan(outputs) and not has_nan(inputs):
            suspicion = Suspicion.MADE_NAN_FROM_INF
        else:
            return
        if suspicion not in self.suspects:
            event.inputs = _with_own_values(seen)
            self.suspects[suspicion] = event

    def trace(self, plan: Plan, feeds: Sequence[Any], outputs: Any, error: ExecutionError | None = None) -> Trace:
        culprit = self.suspects[min(self.suspects)] if self.suspects else None
        for origin in self.reaching.values():
            origin.event.inputs = _with_own_values(origin.inputs)
        reaching = {name: self.reaching[t].event if t in self.reaching else None for name, t in self.fetches.items()}
        events = self.log.events(also=filter(None, [culprit, *reaching.values()]))
        self.alive.clear()
        self.origins.trails.clear()
        totals = Totals(next(self.indices), self.log.tallies, self.log.peak_memory)
        fed = {f"{name}:0": own_copy(value) for name, value in zip(plan.arguments, feeds, strict=True)}
        ends = RunEnds(fed, self.fetches)
        return Trace(plan.graph, ends, events, totals, outputs, error, culprit, self.reads_values, reaching)


class Timer(Recorder):
    """Records shapes, times and memory, and reads no value."""

    reads_values = False
    _summarized = staticmethod(outlined)

    def __init__(self, max_events: int, fetches: Mapping[str, str]) -> None:
        super().__init__({}, 0, max_events, fetches)
