"""The values of a node in a run, for the inspector. Those that the trace did not keep are computed again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from workbench.errors import ArgumentError, WorkbenchError, counted
from workbench.runtime.trace import Event, Summary
from workbench.views.model.diagram import Diagram
from workbench.views.model.meanings import TensorValue, value_of
from workbench.views.stories.base import Details

IN_THIS_RUN = "In this run"
MOST_VALUES = 8  # of a node's inputs, and of its outputs

Replay: TypeAlias = Callable[[Event, tuple[int, ...]], Sequence[Summary]]
"""Gives the outputs of an event's node in some iteration, with their values. It raises if they cannot be had."""


def in_iteration(iteration: tuple[int, ...]) -> str:
    return f", in iteration {' > '.join(map(str, iteration))}" if iteration else ""


def event_details(
    diagram: Diagram, event: Event, lines: Sequence[str], replay: Replay | None, *, when: str = "", is_fed: bool = False
) -> Details:
    """These lines about an event, and its values. `when` follows the title of each."""
    outputs: Sequence[Summary] = event.outputs
    if any(each.value is None and each.shape is not None for each in outputs[:MOST_VALUES]):
        if replay is None:
            lines = [*lines, "The trace kept only statistics here, since its budget for values was spent."]
        else:
            try:
                outputs = replay(event, event.iteration)
            except WorkbenchError as error:
                lines = [*lines, f"The trace did not keep its values. {error}"]
    values = _outputs(diagram, event, outputs, ("Fed value" if is_fed else "Output {}") + when)
    node = diagram.nodes.get(event.node)
    for position, (tensor, taken) in enumerate(
        zip(node.inputs if node else (), event.inputs[:MOST_VALUES], strict=False)
    ):
        if taken.value is not None:
            values[f"Input {position}{when}"] = value_of(diagram, tensor, taken.value)
    return Details({IN_THIS_RUN: "\n".join(lines)}, values, len(event.iteration))


def iteration_details(diagram: Diagram, events: Sequence[Event], iteration: tuple[int, ...], replay: Replay) -> Details:
    """A node's values in any iteration. `events` are those of its events that the trace has."""
    loops = len(events[0].iteration)
    if len(iteration) != loops:
        raise ArgumentError(f"It lies in {counted(loops, 'loop')}. Give a number for each, the outermost first.")
    when = in_iteration(iteration)
    event = next((event for event in events if event.iteration == iteration), None)
    if event is not None:
        lines = ["It is dead in that iteration."] if event.dead else [_outcome(event.op, event.outputs)]
        return event_details(diagram, event, lines, replay, when=when)
    try:
        outputs = replay(events[0], iteration)
    except WorkbenchError as error:
        return Details({IN_THIS_RUN: str(error)}, loops=loops)
    values = _outputs(diagram, events[0], outputs, "Output {}" + when)
    return Details({IN_THIS_RUN: _outcome(events[0].op, outputs)}, values, loops)


def _outcome(op: str, outputs: Sequence[Summary]) -> str:
    return f"{op} → {'; '.join(map(str, outputs[:MOST_VALUES])) or 'nothing'}."


def _outputs(diagram: Diagram, event: Event, outputs: Sequence[Summary], title: str) -> dict[str, TensorValue]:
    return {
        title.format(index): value_of(diagram, f"{event.node}:{index}", output.value)
        for index, output in enumerate(outputs[:MOST_VALUES])
        if output.value is not None
    }
