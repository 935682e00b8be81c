"""Computes a value that a trace did not keep, by running the graph again as far as its node."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from workbench.errors import ArgumentError, ExecutionError
from workbench.execution import CallStack, Observer, Task
from workbench.graph import node_name
from workbench.ops import Value
from workbench.ops.values import Variable
from workbench.runtime.statistics import summarized, with_value
from workbench.runtime.trace import Event, Summary, Trace

_REMEMBERED = 4
_TOLERANCE = 1e-5  # of a value's scale. Another executor may add in another order

_Moment: TypeAlias = tuple[tuple[str, ...], tuple[str, ...], str, tuple[int, ...]]
"""One execution of a node, in any run: its callers, their functions, its name and its iteration."""


class _Enough(BaseException):
    """Ends a run that has nothing more to tell."""


class Replayer:
    """Gives values of one trace. `run` starts the same run anew, under an observer.

    A value is given only if the new run is seen to go as the old one did: at the node itself, or where the trace has
    dropped that event, at the outputs.
    """

    def __init__(self, trace: Trace, run: Callable[[Observer], object]) -> None:
        self._trace = trace
        self._run = run
        self.outputs = lru_cache(_REMEMBERED)(self._outputs)
        """The outputs of an event's node in some iteration, with their values."""

    def _outputs(self, event: Event, iteration: tuple[int, ...]) -> Sequence[Summary]:
        witnesses = [event] if iteration == event.iteration else self._final_events()
        watcher = _Watcher((event.stack, event.functions, event.node, iteration), witnesses, self._trace.totals.events)
        with contextlib.suppress(_Enough, ExecutionError):  # the first run may have failed too
            self._run(watcher)
        if watcher.has_strayed:
            raise ArgumentError(
                "A second run gave other values, as random numbers or state do, so they cannot be shown."
            )
        if watcher.outputs is None:
            raise ArgumentError("It does not run in that iteration." if iteration else "A second run did not reach it.")
        return watcher.outputs

    def _final_events(self) -> list[Event]:
        fetched = set(map(node_name, self._trace.ends.fetches.values()))
        return [event for event in self._trace.events if not event.stack and event.node in fetched and event.outputs]


class _Watcher:
    """Copies the outputs at one moment, and holds the run to the `witnesses`. It stops after `most` nodes."""

    def __init__(self, wanted: _Moment, witnesses: Iterable[Event], most: int) -> None:
        self.outputs: list[Summary] | None = None
        self.has_strayed = False
        self._wanted = wanted
        self._unseen = {(each.stack, each.functions, each.node, each.iteration): each for each in witnesses}
        self._left = most

    def skip(self, task: Task, call_stack: CallStack) -> None:
        pass

    def visit(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        self._left -= 1
        if self._left < 0:
            raise _Enough
        outputs = compute()
        moment = call_stack.callers, call_stack.functions, task.node.name, call_stack.iteration
        if moment == self._wanted and self.outputs is None:
            self.outputs = list(map(_copied, outputs))
        witness = self._unseen.pop(moment, None)
        if witness is not None:
            self.has_strayed = not all(map(_is_alike, witness.outputs, map(summarized, outputs)))
        if self.has_strayed or (self.outputs is not None and not self._unseen):
            raise _Enough
        return outputs


def _copied(value: Value) -> Summary:
    value = value.value if isinstance(value, Variable) else value
    summary = summarized(value)
    return summary if summary.shape is None else with_value(summary, np.array(value))


def _is_alike(recorded: Summary, new: Summary) -> bool:
    """As far as the trace has figures."""
    if recorded.shape is None or new.shape is None:
        return True
    if recorded.minimum is None or recorded.maximum is None:
        return recorded.shape == new.shape
    margin = _TOLERANCE * max(abs(recorded.minimum), abs(recorded.maximum))
    figures = zip(
        (recorded.minimum, recorded.maximum, recorded.mean), (new.minimum, new.maximum, new.mean), strict=True
    )
    are_close = all(a is not None and b is not None and math.isclose(a, b, abs_tol=margin) for a, b in figures)
    return are_close and (recorded.shape, recorded.nonfinite) == (new.shape, new.nonfinite)
