"""A trace, an event at a time. Weights, arguments and returns get no step, unless something went wrong there."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from workbench.analysis import infer_shapes
from workbench.errors import counted, listing
from workbench.graph import Quantization, node_name, split_tensor
from workbench.graph.arrays import format_bytes
from workbench.ops import Role
from workbench.runtime.trace import Event, Summary, Tally, Trace
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import Diagrams
from workbench.views.model.picture import Edge, Picture
from workbench.views.model.values import brief_value
from workbench.views.protocol.stories import TimelineData
from workbench.views.protocol.words import Measure
from workbench.views.stories.base import MOST_ROWS, Details, Heat, Mark, Quantity, StepTable, Story, StoryStep, TableRow
from workbench.views.stories.run_values import (
    IN_THIS_RUN,
    MOST_VALUES,
    Replay,
    event_details,
    in_iteration,
    iteration_details,
)
from workbench.views.stories.runs import Iterations, NodeRun
from workbench.views.text import format_seconds

_DEEPEST_CALL = 12  # events deeper in a recursion are shown at the call that leads there


class ExecutionStory(Story):
    """A step for each node that ran or was dead, in the diagram of its own function.

    `made_up` names the inputs whose feeds are not the user's.
    """

    def __init__(self, diagrams: Diagrams, trace: Trace, replay: Replay, made_up: Collection[str]) -> None:
        super().__init__(diagrams)
        self.trace = trace
        self.measures = ("time",)
        self.headline = trace.headline + (", on made-up feeds" if made_up else "")
        self._replay = replay
        self._made_up = made_up
        self._root = _diagram_of_the_run(diagrams, trace)
        self.home = diagrams.opening(self._root)
        self._fed = set(map(node_name, trace.ends.feeds))
        self._iterations = Iterations()
        self._seconds: dict[tuple[str, int], float] = {}  # by diagram and item
        self._gaps: list[int] = []
        self._runs: defaultdict[str, dict[int, list[NodeRun]]] = defaultdict(dict)  # by diagram, then by node
        self._diagram_of_calls: dict[tuple[tuple[str, ...], tuple[str, ...]], Diagram | None] = {}
        self._first_nonfinite = trace.culprit
        self._healed = trace.first_nonfinite() if trace.has_statistics and trace.culprit is None else None
        """The first NaN or Inf of a run whose outputs have none."""
        self._failure = next((event for event in reversed(trace.events) if event.failed), None)

        opening = "A node is ready once all of its inputs are done."
        self.steps = [StoryStep(self.home.key, "Nothing has run yet", opening)]
        played: list[NodeRun] = []
        expected = 0
        for event in _with_first_runs(trace):
            if event.index > expected and played:
                self._add_gap(event.index - expected)
                played.append(NodeRun(played[-1].event, 0, 0, 0, is_step=False))  # its place on the timeline
            expected = event.index + 1
            if run := self._add(event):
                played.append(run)
        self._finish(played)

    def _add_gap(self, count: int) -> None:
        self._iterations.lose_track(len(self.steps))
        self._gaps.append(len(self.steps))
        text = "Of a long run, the trace keeps the start, the end, each node's first run, and what lies around a NaN."
        self.steps.append(StoryStep(self.steps[-1].diagram, f"{counted(count, 'event')} left out", text))

    def _diagram_of(self, event: Event) -> Diagram | None:
        key = event.stack[:_DEEPEST_CALL], event.functions[:_DEEPEST_CALL]
        if key not in self._diagram_of_calls:
            self._diagram_of_calls[key] = self._follow_calls(*key)
        return self._diagram_of_calls[key]

    def _follow_calls(self, callers: tuple[str, ...], functions: tuple[str, ...]) -> Diagram | None:
        """The diagram that these calls lead to, or None if one of them is not in the graph as written."""
        diagram = self._root
        for caller, function in zip(callers, functions, strict=True):
            number = diagram.outline.index.get(caller)
            if number is None:
                return None
            names = [callee.function.name for callee in diagram.callees(number)]
            if function not in names:
                return None
            diagram = self.diagrams.enter(diagram, number, names.index(function))
        return diagram

    def _add(self, event: Event) -> NodeRun | None:
        """Notes an event at its node. Gives its run if it became a step."""
        diagram = self._diagram_of(event)
        if diagram is None:
            return None
        outline = diagram.outline
        name = event.stack[_DEEPEST_CALL] if len(event.stack) > _DEEPEST_CALL else event.node
        number = outline.index.get(name)
        if number is None:
            return None

        runs = self._runs[diagram.key]
        step = len(self.steps)
        if event is not self._failure and event is not self._first_nonfinite:
            if outline.is_weight[number]:
                return None
            if 0 < len(event.stack) <= _DEEPEST_CALL and diagram.op(number).role in (Role.ARGUMENT, Role.RETURN):
                passing = NodeRun(event, step, step, step, is_step=False)
                runs.setdefault(number, []).append(passing)
                self._iterations.add(passing)
                return None

        calls = self._calls_under_way(diagram, event)
        before = [number, *outline.sources[number], *outline.awaited(number)]
        waited_for = [runs[node][-1].done for node in before if node in runs] + [call.start for call in calls]
        ready = max(waited_for, default=-1) + 1
        run = NodeRun(event, min(ready, step), step, step)
        runs.setdefault(number, []).append(run)
        self._iterations.reach(event, step)
        self._iterations.add(run)
        for call in calls:
            call.end = step
        self.steps.append(StoryStep(diagram.key, event.node, self._text(event), (number,), status=_status(event)))
        return run

    def _calls_under_way(self, diagram: Diagram, event: Event) -> list[NodeRun]:
        """The run of each call that leads to an event, unless that was dropped."""
        calls = [self._runs[call.diagram.key].get(call.node) for call in diagram.trail()]
        latest = [runs[-1] for runs in calls if runs]
        return [run for run in latest if event.start <= run.event.start + run.event.duration]

    def _is_fed(self, event: Event) -> bool:
        return not event.stack and event.node in self._fed

    def _tally(self, event: Event) -> Tally:
        """Of all the node's events, also those that were dropped."""
        return self.trace.totals.by_node.get((event.stack, event.functions, event.node)) or Tally(event.op)

    def _text(self, event: Event) -> str:
        if event.dead:
            return f"{event.op} is dead: it lies in a branch that was not taken."
        if event is self._failure:
            return str(self.trace.error)
        if event.failed:
            return f"{event.op} failed."
        outputs = "; ".join(map(str, event.outputs[:MOST_VALUES])) or "done"
        text = f"It is fed {outputs}." if self._is_fed(event) else f"{event.op} → {outputs}."
        if event is self._first_nonfinite or event is self._healed:
            fate = ", and does not reach the outputs" if event is self._healed else ""
            text += f" The NaN or Inf begins here{fate}. Its inputs: {'; '.join(map(str, event.inputs)) or 'none'}."
            if self._made_up:
                names = listing(map(repr, self._made_up))
                text += f" The cause may lie in the feeds, which were made up for {names}. Give real ones to be sure."
        return text

    def _finish(self, played: list[NodeRun]) -> None:
        steps = [run for run in played if run.is_step]
        failure = [run.start for run in steps if run.event is self._failure]
        nonfinite = [run.start for run in steps if run.event is self._first_nonfinite]
        healed = [run.start for run in steps if run.event is self._healed]
        dead = [run.start for run in steps if run.event.dead]
        self.jumps = {"failure": failure, "NaN": nonfinite or healed, "dead": dead}
        self.notable = next(iter(failure or nonfinite), None)

        for call in (run for run in steps if run.start < run.end and not run.event.failed):
            self.steps[call.start] = self.steps[call.start]._replace(text=f"{call.event.op} begins.")

        of_nodes = [runs for nodes in self._runs.values() for runs in nodes.values()]
        first_runs = [next((run for run in runs if not run.event.dead), runs[0]) for runs in of_nodes]
        timed = [run for run in first_runs if run.is_timed]
        timed.sort(key=lambda run: self._tally(run.event).seconds, reverse=True)
        rows = [_row(run, self._tally(run.event)) for run in timed[:MOST_ROWS]]
        self.tables = [StepTable("Nodes, by time", ("Node", "Op", "Runs", "Time"), rows)]

        self.timeline = _timeline(self.trace, played)
        title = "Stopped" if self.trace.error else "Done"
        status = f"{self.timeline['total']} traced · peak {self.timeline['peak']}"
        self.steps.append(StoryStep(self.home.key, title, f"{self.headline}.", status=status))

    def _runs_in(self, diagram: Diagram, item: int) -> list[NodeRun]:
        runs = self._runs[diagram.key]
        return [run for number in diagram.outline.members(item) for run in runs.get(number, ())]

    def marks(self, diagram: Diagram, item: int) -> list[Mark]:
        runs = sorted(self._runs_in(diagram, item), key=_start)
        if not runs:
            return [Mark(0, "faded", "" if self.trace.dropped else "not run")]
        own = self._runs[diagram.key].get(item, [])
        marks = _group_marks(runs) if diagram.outline.is_group(item) else _node_marks(sorted(own or runs, key=_start))
        if len(own) == 1 and self._is_fed(own[0].event):
            marks = [mark._replace(note="fed") for mark in marks]
        wrong = next((run for run in runs if run.event.failed or run.event is self._first_nonfinite), None)
        if wrong is None:
            return marks
        note = "failed" if wrong.event.failed else "origin of NaN or Inf"
        if self._made_up:
            note += ", on made-up feeds"
        return [*(mark for mark in marks if mark.step < wrong.end), Mark(wrong.end, "error", note)]

    def edge_marks(self, diagram: Diagram, edge: Edge) -> list[Mark]:
        link = max(edge.links)
        _, output = split_tensor(link.tensor)
        quantization = diagram.facts[link.tensor].quantization if link.tensor in diagram.facts else None
        marks = [Mark(0, "waiting")]
        for run in self._runs[diagram.key].get(link.source, ()):
            event, step = run.event, run.end
            if event.failed:
                continue
            while marks[-1].step > step:  # a later run of this iteration comes before an earlier one is outdated
                marks.pop()
            summary = event.outputs[output] if link.tensor and output < len(event.outputs) else None
            if event.dead or (summary is not None and summary.dead):
                marks.append(Mark(step, "dead"))
            else:
                marks.append(Mark(step, note="" if summary is None else _brief(_as_reals(summary, quantization))))
            if run.outdated is not None:
                marks.append(Mark(max(run.outdated, step), "waiting"))
        return marks

    def heat(self, picture: Picture, measure: Measure) -> dict[int, Heat]:
        items = [box.item for box in picture.boxes if box.kind != "outside"]
        seconds = {item: self._seconds_in(picture.diagram, item) for item in items}
        most = max(seconds.values(), default=0)
        return {item: Heat(round(time / most, 3), format_seconds(time)) for item, time in seconds.items() if time}

    def _seconds_in(self, diagram: Diagram, item: int) -> float:
        key = diagram.key, item
        if key not in self._seconds:
            runs = self._runs[diagram.key]
            firsts = (runs[node][0] for node in diagram.outline.members(item) if node in runs)
            self._seconds[key] = sum(self._tally(run.event).seconds for run in firsts)
        return self._seconds[key]

    def details(self, diagram: Diagram, node: int, step: int) -> Details:
        return self._details(diagram, node, step, None)

    def computed_details(self, diagram: Diagram, node: int, step: int, iteration: tuple[int, ...] | None) -> Details:
        runs = self._runs[diagram.key].get(node)
        if iteration is None or not runs or not runs[0].event.iteration:
            return self._details(diagram, node, step, self._replay)
        return iteration_details(diagram, [run.event for run in runs], iteration, self._replay)

    def _details(self, diagram: Diagram, node: int, step: int, replay: Replay | None) -> Details:
        runs = self._runs[diagram.key].get(node)
        if not runs:
            return Details()
        loops = len(runs[0].event.iteration)
        past = runs[: bisect_right(runs, step, key=lambda run: run.start)]
        if not past:
            return Details({IN_THIS_RUN: "It has not run yet."}, loops=loops)

        run = next((run for run in reversed(past) if not run.event.dead), past[-1])
        event, tally = run.event, self._tally(run.event)
        total = f"{counted(tally.runs, 'run')}, {format_seconds(tally.seconds)} in all."
        if step < run.end:
            return Details({IN_THIS_RUN: f"It is running. Its results come with step {run.end:,}."}, loops=loops)
        is_outdated = run.outdated is not None and run.outdated <= step
        if is_outdated and any(run.start < gap <= step for gap in self._gaps):
            text = f"Its latest run may be among the events that were left out.\n{total}"
            return Details({IN_THIS_RUN: text}, loops=loops)

        lines = [self._text(event), _status(event), total]
        when = ""
        if run is not past[-1] or is_outdated:
            lines.insert(0, f"It {'has not run in this iteration' if run is past[-1] else 'is dead now'}. Earlier:")
            when = in_iteration(event.iteration) or ", earlier"
        return event_details(diagram, event, lines, replay, when=when, is_fed=self._is_fed(event))


def _with_first_runs(trace: Trace) -> Sequence[Event]:
    """The trace's events, and the first of each node, so that one which ran only in the middle has a step too."""
    if not trace.dropped:
        return trace.events
    firsts = filter(None, (tally.first for tally in trace.totals.by_node.values()))
    return sorted({*trace.events, *firsts}, key=lambda event: event.index)


def _diagram_of_the_run(diagrams: Diagrams, trace: Trace) -> Diagram:
    """The model's own, unless a weight or an inner tensor was fed: in the graph that ran, that is an input."""
    top, feeds = diagrams.top, trace.ends.feeds
    fed = [top.outline.index.get(node_name(tensor)) for tensor in feeds]
    if trace.graph is top.graph or all(node is not None and top.op(node).role is Role.INPUT for node in fed):
        return top
    shapes = {tensor: value.shape for tensor, value in feeds.items() if isinstance(value, np.ndarray)}
    return diagrams.add(Diagram("run", top.title, infer_shapes(trace.graph, shapes), is_model=True))


def _node_marks(runs: list[NodeRun]) -> list[Mark]:
    marks = [Mark(0, "waiting")]
    for run in runs:
        ready = max(run.ready, marks[-1].step)
        start = max(run.start, marks[-1].step)
        if run.event.dead:
            marks.append(Mark(start, "dead", "dead"))
        elif not run.is_step:
            marks.append(Mark(start))
        else:
            iteration = f"iteration {run.event.iteration[-1]}" if run.event.iteration else ""
            marks.append(Mark(ready, "ready", "ready"))
            marks.append(Mark(start, "running", "running"))
            marks.append(Mark(max(run.end + 1, start), note=iteration))
    return marks


def _start(run: NodeRun) -> int:
    return run.start


def _group_marks(runs: list[NodeRun]) -> list[Mark]:
    ready = min(run.ready for run in runs)
    end = max(run.end for run in runs) + 1
    dead = sum(run.event.dead for run in runs)
    marks = [Mark(0, "waiting"), Mark(ready, "ready", "ready"), Mark(runs[0].start, "started")]
    if dead == len(runs):
        return [*marks, Mark(end, "dead", "dead")]
    return [*marks, Mark(end, note=f"{dead:,} dead" if dead else "")]


def _timeline(trace: Trace, played: list[NodeRun]) -> TimelineData:
    threads = list(dict.fromkeys(run.event.thread for run in played))
    lanes = {thread: lane for lane, thread in enumerate(threads)}
    return TimelineData(
        peak=format_bytes(trace.totals.peak_memory),
        total=format_seconds(max((event.start + event.duration for event in trace.events), default=0)),
        threads=threads,
        lane=[lanes[run.event.thread] for run in played],
        start=[round(run.event.start * 1e6) for run in played],
        duration=[round(run.event.duration * 1e6) if run.is_timed else 0 for run in played],
        memory=[run.event.memory for run in played],
    )


def _row(first: NodeRun, tally: Tally) -> TableRow:
    time = Quantity(format_seconds(tally.seconds), tally.seconds)
    return TableRow(first.start, [first.event.node, first.event.op, Quantity.of_count(tally.runs), time])


def _status(event: Event) -> str:
    loops = [f"{frame} iteration {count}" for frame, count in zip(event.frame, event.iteration, strict=False)]
    return " · ".join([*loops[-2:], format_seconds(event.duration), f"{format_bytes(event.memory)} live"])


def _as_reals(summary: Summary, quantization: Quantization | None) -> Summary:
    if quantization is None or summary.minimum is None or summary.maximum is None:
        return summary
    if quantization.axis is not None:
        return summary._replace(value=None, minimum=None)  # the extreme codes do not tell the extreme numbers
    low, high = quantization.real(np.array([summary.minimum, summary.maximum])).tolist()
    value = None if summary.value is None or summary.value.size > 3 else quantization.real(summary.value)
    return summary._replace(value=value, minimum=low, maximum=high)


def _brief(summary: Summary) -> str:
    """A value in few enough characters for an edge."""
    if summary.value is not None and 0 < summary.value.size <= 3:
        return brief_value(summary.value)
    if summary.nonfinite:
        return f"{summary.nonfinite:,} NaN or Inf"
    if summary.minimum is None:
        return ""
    if summary.minimum != summary.maximum:
        return f"{summary.minimum:.3g} … {summary.maximum:.3g}"
    return f"all {summary.minimum:.4g}" if summary.shape else f"{summary.minimum:.4g}"
