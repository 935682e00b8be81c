"""The record of one run."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from workbench.construct.extract import Names, as_list
from workbench.construct.paths import find_inside, misspelt
from workbench.display import Displayable
from workbench.errors import ArgumentError, ExecutionError, UnknownNameError
from workbench.formats.writing import write_file
from workbench.graph import Array, DType, Graph, NodePath, split_tensor
from workbench.graph.arrays import format_array
from workbench.ops.fact import format_dims
from workbench.table import Table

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
    `functions` names the function that each call in `stack` ran, and `labels` has the word for it in a path.
    `start` and `duration` are in seconds, and `memory` is the bytes of computed values alive just after it.
    `inputs` is filled in where they matter: at the origin of a NaN or Inf, at a failure, and in a stepper.
    If an output holds a NaN or Inf, `origins` has for each output the event that this came from, or None.
    """

    index: int
    node: str
    op: str
    stack: tuple[str, ...]
    frame: tuple[str, ...]
    iteration: tuple[int, ...]
    functions: tuple[str, ...]
    labels: tuple[str, ...]
    thread: str
    start: float
    duration: float = 0.0
    memory: int = 0
    dead: bool = False
    failed: bool = False
    outputs: tuple[Summary, ...] = ()
    inputs: tuple[Summary, ...] = ()
    origins: tuple[Event | None, ...] = ()

    @property
    def path(self) -> str:
        """The node's name, after those of the calls around it."""
        return str(NodePath(tuple(zip(self.stack, self.labels, strict=True)), self.node))

    @property
    def place(self) -> str:
        """Where and when it ran, for a message."""
        when = f" in iteration {' > '.join(map(str, self.iteration))}" if self.iteration else ""
        return f"{self.path!r} ({self.op}){when}"

    def __repr__(self) -> str:
        where = f" in iteration {' > '.join(map(str, self.iteration))}" if self.iteration else ""
        outcome = "dead" if self.dead else "failed" if self.failed else "; ".join(map(repr, self.outputs)) or "done"
        return f"<Event {self.path} ({self.op}){where}: {outcome}>"


NodeInCalls: TypeAlias = tuple[tuple[str, ...], tuple[str, ...], str]
"""The `stack`, `functions` and `node` that the events of one node share."""


@dataclass(slots=True)
class Tally:
    """How often a node ran, and for how long in all. Its `first` event is here even if the trace has dropped it."""

    op: str
    runs: int = 0
    seconds: float = 0.0
    first: Event | None = field(default=None, repr=False, compare=False)


class Totals(NamedTuple):
    """Figures of a whole run, in which the dropped events count too."""

    events: int
    by_node: Mapping[NodeInCalls, Tally]
    peak_memory: int


class RunEnds(NamedTuple):
    """What a run was asked: a copy of each feed by its tensor, and the tensor for each name that was fetched."""

    feeds: Mapping[str, Any]
    fetches: Mapping[str, str]


class Trace(Displayable):
    """The `events` of a run of `graph`, in the order in which they began, and its `outputs` or its `error`.

    `dropped` counts the events that were left out of the middle of a long run. `fetches` names the outputs.
    """

    def __init__(
        self,
        graph: Graph,
        ends: RunEnds,
        events: Sequence[Event],
        totals: Totals,
        outputs: Any,
        error: ExecutionError | None,
        nonfinite: Event | None,
        has_statistics: bool = True,
        reaching: Mapping[str, Event | None] | None = None,
    ) -> None:
        self.graph = graph
        self.ends = ends
        self.events = tuple(events)
        self.totals = totals
        self.outputs = outputs
        self.error = error
        self.dropped = totals.events - len(events)
        self.has_statistics = has_statistics
        self._nonfinite = nonfinite
        self._reaching = reaching or {}
        self.fetches = tuple(self._reaching)

    def first_nonfinite(self, reaching: Names | None = None) -> Event | None:
        """The event that made the NaN or Inf which the tensor `reaching` holds; None if that is finite.

        One that is masked or dropped on the way is not to blame. Of several names, the earliest origin counts.
        Without `reaching`, it is the first event that made one from finite inputs, whatever became of it.
        A feed or a weight that holds one counts too. A constant Inf, as in a mask, counts only if nothing else does.
        """
        self._check_statistics()
        if reaching is None:
            return self._nonfinite
        origins = filter(None, map(self._origin, as_list(reaching)))
        return min(origins, key=lambda event: event.index, default=None)

    @property
    def culprit(self) -> Event | None:
        """The origin of a NaN or Inf in the outputs. In a run that failed, and so has none, the first one made."""
        if not self.has_statistics:
            return None
        return self.first_nonfinite(None if self.error else self.fetches)

    def _check_statistics(self) -> None:
        if not self.has_statistics:
            raise ArgumentError("This trace read no values, so it cannot tell. Trace again without values=False.")

    def _origin(self, name: str) -> Event | None:
        """For a tensor inside a loop, that in the first iteration in which it is not finite."""
        if isinstance(name, str) and name in self._reaching and not self.error:
            return self._reaching[name]
        tensor = self.graph.find_tensor(name, fetched=True)
        inner = None if tensor else find_inside(self.graph, name)
        hops, tensor = inner or ((), tensor)
        if tensor is None:
            raise UnknownNameError(f"This run has no tensor {misspelt(self.graph, name)}. Fetch it in the trace.")
        node, port = split_tensor(tensor)
        way = tuple(hop.caller for hop in hops), tuple(hop.function.name for hop in hops)
        events = [event for event in self.events if event.node == node and (event.stack, event.functions) == way]
        if not any(port < len(event.outputs) for event in events):
            why = "was dropped from the trace, or never computed" if self.dropped else "was never computed"
            raise ArgumentError(f"{name!r} {why} in this run. first_nonfinite() gives the first NaN or Inf of all.")
        return next(filter(None, (event.origins[port] for event in events if event.origins)), None)

    def out_of_range(self, dtype: Any) -> list[Event]:
        """The events that gave a finite number which would overflow in this type, in running order.

        For a type of floats only floats are looked at, since a conversion to it leaves the rest as they are.
        """
        self._check_statistics()
        wanted = DType.of(dtype)
        below, above = _just_outside(wanted)

        def overflows(output: Summary) -> bool:
            if output.minimum is None or output.maximum is None or output.dtype is None:
                return False
            is_converted = output.dtype.is_float or not wanted.is_float
            return is_converted and (output.minimum <= below or output.maximum >= above)

        return [event for event in self.events if any(map(overflows, event.outputs))]

    def table(self) -> Table:
        """A row for each output of each event, or one for an event that has none, in running order."""
        columns = ["name", "op", "iteration", "output", "dtype", "shape", "minimum", "maximum", "mean", "nonfinite"]
        columns += ["seconds", "memory", "state"]
        return Table(columns, (row for event in self.events for row in self._rows(event)))

    def _rows(self, event: Event) -> list[tuple[object, ...]]:
        """The time is in the first row alone, so that no event counts twice in a sum."""
        state = "dead" if event.dead else "failed" if event.failed else "done"
        start = event.path, event.op, " > ".join(map(str, event.iteration))
        if not event.outputs:
            return [(*start, *[None] * 7, event.duration, event.memory, state)]
        rows: list[tuple[object, ...]] = []
        for port, output in enumerate(event.outputs):
            dtype = None if output.dtype is None else output.dtype.name
            shape = None if output.shape is None else format_dims(output.shape)
            numbers = output.minimum, output.maximum, output.mean, output.nonfinite if self.has_statistics else None
            seconds = None if port else event.duration
            rows.append((*start, port, dtype, shape, *numbers, seconds, event.memory, "dead" if output.dead else state))
        return rows

    def time_by_op(self) -> dict[str, float]:
        """The seconds spent in each kind of op, most first. A call's time goes to the nodes inside it."""
        callers = {(stack[:-1], stack[-1]) for stack, _, _ in self.totals.by_node if stack}
        seconds: dict[str, float] = {}
        for (stack, _, node), tally in self.totals.by_node.items():
            if (stack, node) not in callers:
                seconds[tally.op] = seconds.get(tally.op, 0.0) + tally.seconds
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
        if self.culprit:
            parts.append(f"first NaN or Inf at {self.culprit.node}")
        if self.error:
            parts.append(f"failed at {self.error.node}")
        return f"Trace: {', '.join(parts)}"


def _just_outside(dtype: DType) -> tuple[float, float]:
    """The nearest numbers on either side that no longer round to one of this type."""
    import ml_dtypes  # which knows numpy's types too

    if dtype.is_integer:
        whole = ml_dtypes.iinfo(dtype.numpy)  # type: ignore[no-untyped-call]
        return int(whole.min) - 1, int(whole.max) + 1
    if not dtype.is_float:
        raise ArgumentError(f"{dtype} has no range of numbers. Name a type such as 'float16', 'bfloat16' or 'int32'.")
    floats = ml_dtypes.finfo(dtype.numpy)  # type: ignore[no-untyped-call]
    half_a_step = 2.0 ** (floats.maxexp - 2) * float(floats.eps)
    return float(floats.min) - half_a_step, float(floats.max) + half_a_step
