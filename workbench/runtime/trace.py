"""The record of one run."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from workbench.display import Displayable
from workbench.errors import ArgumentError, ExecutionError
from workbench.formats.writing import write_file
from workbench.graph import Array, DType, Graph
from workbench.graph.arrays import format_array
from workbench.ops.fact import format_dims

CHROME_FORMAT_VERSION = 1


class Summary(NamedTuple):
    """One tensor in a run. The statistics are those of its finite numbers; `value` is None past the budget.

    A handle has no shape, and the untaken output of a switch is `dead`.
    """

    dtype: DType | None
    shape: tuple[int, ...] | None = None
    minimum: float | None = None
    maximum: float | None = None
    mean: float | None = None
    nonfinite: int = 0
    value: Array | None = None
    dead: bool = False

    def __repr__(self) -> str:
        if self.dead or self.shape is None:
            return "dead" if self.dead else str(self.dtype)
        text = f"{self.dtype}{format_dims(self.shape)}"
        if self.value is not None and 0 < self.value.size <= 4:
            return f"{text} {format_array(self.value)}"
        text += "" if self.minimum is None else f" from {self.minimum:.4g} to {self.maximum:.4g}"
        return text + (f", {self.nonfinite} not finite" if self.nonfinite else "")


@dataclass(slots=True, eq=False)
class Event:
    """One execution of a node, or its being found dead.

    `stack` names the calls that led to it, `frame` the loops around it and `iteration` their counts, outermost first.
    `functions` names the function that each call in `stack` ran.
    `start` and `duration` are in seconds, and `memory` is the bytes of computed values alive just after it.
    `inputs` is filled in where they matter: at the first NaN or Inf, at a failure, and in a stepper.
    """

    index: int
    node: str
    op: str
    stack: tuple[str, ...]
    frame: tuple[str, ...]
    iteration: tuple[int, ...]
    functions: tuple[str, ...]
    thread: str
    start: float
    duration: float = 0.0
    memory: int = 0
    dead: bool = False
    failed: bool = False
    outputs: tuple[Summary, ...] = ()
    inputs: tuple[Summary, ...] = ()

    def __repr__(self) -> str:
        where = f" in iteration {' > '.join(map(str, self.iteration))}" if self.iteration else ""
        outcome = "dead" if self.dead else "failed" if self.failed else "; ".join(map(repr, self.outputs)) or "done"
        return f"<Event {' > '.join([*self.stack, self.node])} ({self.op}){where}: {outcome}>"


class Trace(Displayable):
    """The `events` of a run of `graph`, in the order in which they began, and its `outputs` or its `error`.

    `dropped` counts the events that were left out of the middle of a long run.
    """

    def __init__(
        self,
        graph: Graph,
        events: Sequence[Event],
        outputs: Any,
        error: ExecutionError | None,
        dropped: int,
        nonfinite: Event | None,
        has_statistics: bool = True,
    ) -> None:
        self.graph = graph
        self.events = tuple(events)
        self.outputs = outputs
        self.error = error
        self.dropped = dropped
        self.has_statistics = has_statistics
        self._nonfinite = nonfinite

    def first_nonfinite(self) -> Event | None:
        """The node that first made a NaN or an Inf from finite inputs, with those as its `.inputs`; or None.

        A feed or a weight that holds one counts too. A constant Inf, as in a mask, counts only if nothing else does.
        """
        if not self.has_statistics:
            raise ArgumentError("This trace read no values, so it cannot tell. Trace again without values=False.")
        return self._nonfinite

    def time_by_op(self) -> dict[str, float]:
        """The seconds spent in each kind of op, most first. A call's time goes to the nodes inside it."""
        callers = {(event.stack[:-1], event.stack[-1]) for event in self.events if event.stack}
        seconds: dict[str, float] = {}
        for event in self.events:
            if not event.dead and (event.stack, event.node) not in callers:
                seconds[event.op] = seconds.get(event.op, 0.0) + event.duration
        return dict(sorted(seconds.items(), key=lambda item: -item[1]))

    def to_chrome(self) -> dict[str, Any]:
        """The run in the Chrome trace format, which Perfetto opens."""
        threads = {name: number for number, name in enumerate(dict.fromkeys(event.thread for event in self.events))}
        entries: list[dict[str, Any]] = [
            {"ph": "M", "name": "thread_name", "pid": 0, "tid": number, "args": {"name": name}}
            for name, number in threads.items()
        ]
        for event in self.events:
            details = {"stack": event.stack, "frame": event.frame, "iteration": event.iteration, "dead": event.dead}
            details |= {"outputs": [repr(output) for output in event.outputs]}
            start, duration = event.start * 1e6, event.duration * 1e6
            where = {"name": event.node, "cat": event.op, "pid": 0, "tid": threads[event.thread]}
            entries.append({"ph": "X", "ts": start, "dur": duration, **where, "args": details})
            entries.append(
                {"ph": "C", "name": "memory", "pid": 0, "ts": start + duration, "args": {"bytes": event.memory}}
            )
        about = {"format": "graph-workbench trace", "version": CHROME_FORMAT_VERSION, "dropped": self.dropped}
        return {"traceEvents": entries, "displayTimeUnit": "ms", "otherData": about}

    def save_chrome(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_chrome()` as JSON."""
        write_file(path, json.dumps(self.to_chrome()).encode())

    def __repr__(self) -> str:
        return f"<{self.headline}>"

    @property
    def headline(self) -> str:
        """The run in one line."""
        dead = sum(event.dead for event in self.events)
        parts = [f"{len(self.events):,} events"]
        if dead:
            parts.append(f"{dead:,} dead")
        if self.dropped:
            parts.append(f"{self.dropped:,} more dropped")
        if self._nonfinite:
            parts.append(f"first NaN or Inf at {self._nonfinite.node}")
        if self.error:
            parts.append(f"failed at {self.error.node}")
        return f"Trace: {', '.join(parts)}"
