"""Observes a run, and keeps its events within bounds."""

from __future__ import annotations

import itertools
import math
import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from workbench.errors import ExecutionError
from workbench.execution import Place, Step
from workbench.graph import Array, DType, Graph
from workbench.graph.arrays import compact, read_only
from workbench.ops import Role, Value
from workbench.ops.values import DEAD, Variable
from workbench.runtime.trace import Event, Summary, Trace

VALUE_BUDGET = 256 << 20
MOST_EVENTS = 200_000
_BLOCK = 1 << 17  # elements: the three passes over a block find it in the cache


def summarized(value: Value, dtype: DType | None = None) -> Summary:
    """A value's type, shape and statistics."""
    if value is DEAD:
        return Summary(dtype, dead=True)
    if isinstance(value, Variable) and dtype is not None and dtype.is_ref:
        value = value.value
    if not isinstance(value, np.ndarray | np.generic):
        return Summary(dtype)
    dtype = DType.of(value.dtype)
    if not value.size or dtype == "string":
        return Summary(dtype, value.shape)
    if not value.shape and not dtype.is_complex:
        number = float(value)
        return Summary(dtype, (), number, number, number) if math.isfinite(number) else Summary(dtype, (), nonfinite=1)
    stored = compact(np.asarray(value))
    numbers = stored.ravel("K")
    if numbers.dtype not in (np.float32, np.float64):
        numbers = np.abs(numbers) if dtype.is_complex else numbers.astype(np.float64)
    blocks = [numbers[start : start + _BLOCK] for start in range(0, numbers.size, _BLOCK)]
    lows, highs, sums = zip(*((block.min(), block.max(), np.einsum("i->", block)) for block in blocks), strict=True)
    if math.isfinite(total := sum(map(float, sums))):
        return Summary(dtype, value.shape, float(min(lows)), float(max(highs)), total / numbers.size)
    finite = numbers[np.isfinite(numbers)].astype(np.float64)
    bad = (numbers.size - finite.size) * (value.size // stored.size)
    if not finite.size:
        return Summary(dtype, value.shape, nonfinite=bad)
    return Summary(dtype, value.shape, float(finite.min()), float(finite.max()), float(finite.mean()), bad)


def with_value(summary: Summary, value: Value) -> Summary:
    return (
        summary._replace(value=read_only(np.asarray(value))) if isinstance(value, np.ndarray | np.generic) else summary
    )


def _owner(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


class Recorder:
    """`memo` lasts from run to run, and holds the summaries of constants."""

    def __init__(self, memo: dict[Any, Any], value_budget: int, max_events: int) -> None:
        self.memo = memo
        self.budget = value_budget
        self.began = perf_counter()
        self.indices = itertools.count()
        self.first: list[Event] = []
        self.last: deque[Event] = deque(maxlen=max_events // 2)
        self.room = max_events - max_events // 2
        self.lock = threading.Lock()
        self.live = 0
        self.freed: deque[int] = deque()  # written by the collector, at any moment and from any thread
        self.owners: dict[int, weakref.ref[Array]] = {}
        self.summaries: dict[int, tuple[weakref.ref[Array], Summary]] = {}
        self.suspects: dict[int, Event] = {}  # the first event of each rank of suspicion

    def _begin(self, step: Step, place: Place) -> Event:
        name, thread = step.node.name, threading.current_thread().name
        event = Event(next(self.indices), name, step.node.op, *place, thread, perf_counter() - self.began)
        (self.first if event.index < self.room else self.last).append(event)
        return event

    def skip(self, step: Step, place: Place) -> None:
        event = self._begin(step, place)
        event.dead, event.memory = True, self.live

    def visit(
        self, step: Step, inputs: Sequence[Value], place: Place, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        event = self._begin(step, place)
        try:
            outputs = compute()
        except Exception:
            event.failed, event.inputs = True, self.snapshot(inputs)
            raise
        finally:
            event.duration = perf_counter() - self.began - event.start
        with self.lock:
            pairs = zip(outputs, step.op.output_dtypes, strict=False)
            event.outputs = tuple([self._summary(step, value, dtype, inputs) for value, dtype in pairs])
            while self.freed:
                self.live -= self.freed.popleft()
            event.memory = self.live
            if 0 not in self.suspects and any(output.nonfinite for output in event.outputs):
                self._suspect(event, step, inputs, outputs)
        return outputs

    def snapshot(self, values: Sequence[Value]) -> tuple[Summary, ...]:
        return tuple(with_value(self._known(value) or summarized(value), value) for value in values)

    def _known(self, value: Value) -> Summary | None:
        reference, summary = self.summaries.get(id(value), (None, None))
        return summary if reference is not None and reference() is value else None

    def _summary(self, step: Step, value: Value, dtype: DType | None, inputs: Sequence[Value]) -> Summary:
        if not isinstance(value, np.ndarray):
            return self._keep(summarized(value, dtype), value.value if isinstance(value, Variable) else value)
        is_state = bool(inputs) and isinstance(inputs[0], Variable) and value is inputs[0].value
        self._count(value, 0 if step.role is Role.CONSTANT or step.is_source or is_state else None)
        summary = self._known(value)
        if summary is None:
            if step.role is Role.CONSTANT:
                summary = self.memo.get(step) or self.memo.setdefault(step, with_value(summarized(value), value))
            elif step.op.view and (before := self._known(inputs[0])):
                summary = self._keep(before._replace(shape=value.shape, value=None), value)
            else:
                summary = self._keep(summarized(value), value)
            key = id(value)
            self.summaries[key] = weakref.ref(value, lambda _: self.summaries.pop(key, None)), summary
        return summary

    def _keep(self, summary: Summary, value: Value) -> Summary:
        """A copy is kept, so that the run frees its own values as it always does, and the memory curve is true."""
        if summary.shape is None or (cost := value.nbytes + 128) > self.budget:
            return summary
        self.budget -= cost
        return with_value(summary, np.array(value))

    def _count(self, value: Array, size: int | None) -> None:
        owner = _owner(value)
        key, size = id(owner), owner.nbytes if size is None else size
        if key not in self.owners:

            def forget(_: object) -> None:
                self.owners.pop(key, None)
                self.freed.append(size)

            self.owners[key] = weakref.ref(owner, forget)
            self.live += size

    def _suspect(self, event: Event, step: Step, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        def has_nan(values: Sequence[Value]) -> bool:
            arrays = (np.asarray(v) for v in values if isinstance(v, np.ndarray | np.generic) and v.dtype != object)
            return any(np.isnan(compact(array)).any() for array in arrays)

        if step.role in (Role.ARGUMENT, Role.CALL) or step.op.forwards or step.op.view:
            return
        seen = self.snapshot(inputs)
        if step.role is Role.CONSTANT:
            rank = 0 if has_nan(outputs) else 2
        elif not any(summary.nonfinite for summary in seen):
            rank = 0
        else:
            rank = 1 if 1 not in self.suspects and has_nan(outputs) and not has_nan(inputs) else 3
        if rank < 3 and rank not in self.suspects:
            event.inputs = tuple(s._replace(value=None if s.value is None else read_only(s.value.copy())) for s in seen)
            self.suspects[rank] = event

    def trace(self, graph: Graph, outputs: Any, error: ExecutionError | None = None) -> Trace:
        culprit = self.suspects[min(self.suspects)] if self.suspects else None
        events = sorted({*self.first, *self.last, *filter(None, [culprit])}, key=lambda event: event.index)
        self.owners.clear()
        self.summaries.clear()
        return Trace(graph, events, outputs, error, next(self.indices) - len(events), culprit)
