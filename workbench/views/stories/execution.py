"""A trace, an event at a time. Weights, arguments and returns get no step, unless something went wrong there."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass

from workbench.errors import counted
from workbench.graph import split_tensor
from workbench.graph.arrays import format_bytes
from workbench.runtime.trace import Event, Summary, Trace
from workbench.views.model.boxes import brief_value
from workbench.views.model.diagram import Sheet
from workbench.views.model.diagrams import Atlas
from workbench.views.model.picture import Edge, Scene
from workbench.views.stories.base import MOST_ROWS, Details, Mark, Moment, Story, Table, TableRow
from workbench.views.text import format_seconds

_DEEPEST_CALL = 12  # events deeper in a recursion are shown at the call that leads there


@dataclass(slots=True)
class _Run:
    """One event of a node, and the steps at which it is ready, starts and ends. Only a call spans several."""

    event: Event
    ready: int
    start: int
    end: int
    is_step: bool = True


class ExecutionStory(Story):
    def __init__(self, atlas: Atlas, trace: Trace) -> None:
        super().__init__(atlas)
        self.trace = trace
        self.headline = trace.headline
        self.moments = [
            Moment(self.home.key, "Nothing has run yet", "A node is ready once all of its inputs are done.")
        ]
        self._runs: defaultdict[str, dict[int, list[_Run]]] = defaultdict(dict)
        self._sheets: dict[tuple[tuple[str, ...], tuple[str, ...]], Sheet | None] = {}
        self._flagged: dict[Event, str] = {}
        if trace.has_statistics and (nonfinite := trace.first_nonfinite()):
            self._flagged[nonfinite] = "first NaN or Inf"
        for event in [event for event in trace.events if event.failed][-1:]:
            self._flagged[event] = "failed"
        played = [run for event in trace.events if (run := self._add(event))]
        self._finish(played)

    def _sheet_of(self, event: Event) -> Sheet | None:
        key = event.stack[:_DEEPEST_CALL], event.functions[:_DEEPEST_CALL]
        if key not in self._sheets:
            sheet: Sheet | None = self.atlas.top
            for caller, function in zip(*key, strict=True):
                number = sheet.outline.index.get(caller) if sheet else None
                names = [f.name for _, f in sheet.functions(number)] if sheet and number is not None else []
                sheet = (
                    self.atlas.enter(sheet, number or 0, names.index(function)) if sheet and function in names else None
                )
            self._sheets[key] = sheet
        return self._sheets[key]

    def _add(self, event: Event) -> _Run | None:
        sheet = self._sheet_of(event)
        number = (
            sheet.outline.index.get([*event.stack, event.node][min(len(event.stack), _DEEPEST_CALL)]) if sheet else None
        )
        if sheet is None or number is None:
            return None
        outline, runs, step = sheet.outline, self._runs[sheet.key], len(self.moments)
        if outline.is_weight[number] and event not in self._flagged:
            return None
        if event.op in ("_Arg", "_Retval") and event.stack and event not in self._flagged:
            runs.setdefault(number, []).append(_Run(event, step - 1, step - 1, step - 1, is_step=False))
            return None
        calls = [self._runs[call.sheet.key].get(call.node, []) for call in sheet.trail()]
        before = [runs.get(source, []) for source in (number, *outline.sources[number], *outline.awaited(number))]
        ready = max([*(r[-1].end + 1 for r in before if r), *(r[-1].start + 1 for r in calls if r)], default=0)
        run = _Run(event, min(ready, step), step, step)
        runs.setdefault(number, []).append(run)
        for call in filter(None, calls):
            call[-1].end = step
        self.moments.append(Moment(sheet.key, event.node, self._text(event), (number,), status=_status(event)))
        return run

    def _text(self, event: Event) -> str:
        if event.dead:
            return f"{event.op} is dead: it lies in a branch that was not taken."
        if event.failed:
            return str(self.trace.error) if event in self._flagged else f"{event.op} failed."
        text = f"{event.op} → {'; '.join(map(repr, event.outputs[:4])) or 'done'}."
        if event in self._flagged:
            text += f" This is the first NaN or Inf. Its inputs: {'; '.join(map(repr, event.inputs)) or 'none'}."
        return text

    def _finish(self, played: list[_Run]) -> None:
        flagged = {self._flagged[run.event]: run.start for run in played if run.event in self._flagged}
        self.notable = flagged.get("failed", flagged.get("first NaN or Inf"))
        self.jumps = {
            "failure": [step for kind, step in flagged.items() if kind == "failed"],
            "NaN": [step for kind, step in flagged.items() if kind != "failed"],
            "dead": [run.start for run in played if run.event.dead],
        }
        timed = [runs for nodes in self._runs.values() for runs in nodes.values() if _is_timed(runs[0])]
        rows = list(map(_row, sorted(timed, key=_seconds, reverse=True)[:MOST_ROWS]))
        self.tables = [Table("Nodes, by time", ("Node", "Op", "Runs", "Time"), rows)]
        threads = {name: lane for lane, name in enumerate(dict.fromkeys(run.event.thread for run in played))}
        peak = max((event.memory for event in self.trace.events), default=0)
        total = max((event.start + event.duration for event in self.trace.events), default=0)
        self.extras = {
            "timeline": {
                "threads": list(threads),
                "lane": [threads[run.event.thread] for run in played],
                "start": [round(run.event.start * 1e6) for run in played],
                "duration": [round(run.event.duration * 1e6) * (run.start == run.end) for run in played],
                "memory": [run.event.memory for run in played],
                "peak": format_bytes(peak),
                "total": format_seconds(total),
            }
        }
        status = f"{format_seconds(total)} traced · peak {format_bytes(peak)}"
        self.moments.append(
            Moment(self.home.key, "Stopped" if self.trace.error else "Done", f"{self.headline}.", status=status)
        )

    def _runs_in(self, sheet: Sheet, item: int) -> list[list[_Run]]:
        runs = self._runs[sheet.key]
        return [runs[number] for number in sheet.outline.members(item) if number in runs]

    def marks(self, sheet: Sheet, item: int) -> list[Mark]:
        runs = sorted((run for runs in self._runs_in(sheet, item) for run in runs), key=lambda run: run.start)
        if not runs:
            return [Mark(0, "faded", "" if self.trace.dropped else "not run")]
        marks = [Mark(0, "waiting")]
        if sheet.outline.is_group(item):
            dead = sum(run.event.dead for run in runs)
            end = max(run.end for run in runs) + 1
            marks += [Mark(min(run.ready for run in runs), "ready", "ready"), Mark(runs[0].start, "started")]
            marks.append(
                Mark(end, "dead", "dead") if dead == len(runs) else Mark(end, "", f"{dead:,} dead" if dead else "")
            )
        else:
            for run in runs:
                count = f"iteration {run.event.iteration[-1]}" if run.event.iteration else ""
                ready, start = max(run.ready, marks[-1].step), max(run.start, marks[-1].step)
                if run.event.dead:
                    marks.append(Mark(start, "dead", "dead"))
                elif not run.is_step:
                    marks.append(Mark(start, ""))
                else:
                    marks += [
                        Mark(ready, "ready", "ready"),
                        Mark(start, "running", "running"),
                        Mark(max(run.end + 1, start), "", count),
                    ]
        for run in (run for run in runs if run.event.failed or run.event in self._flagged):
            wrong = Mark(run.end, "error", self._flagged.get(run.event, "failed"))
            return [*(mark for mark in marks if mark.step < run.end), wrong]
        return marks

    def edge_marks(self, sheet: Sheet, edge: Edge) -> list[Mark]:
        link, marks = max(edge.links), [Mark(0, "waiting")]
        output = split_tensor(link.tensor)[1]
        for run in self._runs[sheet.key].get(link.source, ()):
            summary = run.event.outputs[output] if link.tensor and output < len(run.event.outputs) else None
            if not run.event.failed:
                is_dead = run.event.dead or (summary is not None and summary.dead)
                note = _brief(summary) if summary is not None and not is_dead else ""
                marks.append(Mark(max(run.end, marks[-1].step), "dead" if is_dead else "", note))
        return marks

    def heat(self, scene: Scene) -> dict[int, tuple[float, str]]:
        seconds = {
            box.item: sum(map(_seconds, self._runs_in(scene.sheet, box.item)))
            for box in scene.boxes
            if box.kind != "outside"
        }
        most = max(seconds.values(), default=0)
        return {item: (round(time / most, 3), format_seconds(time)) for item, time in seconds.items() if time}

    def details(self, sheet: Sheet, node: int, step: int) -> Details:
        runs = self._runs[sheet.key].get(node, [])
        past = runs[: bisect_right(runs, step, key=lambda run: run.start)]
        if not past:
            return Details({"In this run": "It has not run yet."} if runs else {})
        event = next((run.event for run in reversed(past) if not run.event.dead), past[-1].event)
        lines = [
            self._text(event),
            _status(event),
            f"{counted(len(runs), 'event')}, {format_seconds(_seconds(runs))} in all.",
        ]
        if event is not past[-1].event:
            lines.insert(0, "It is dead now. When it last ran:")
        tensors = {f"Output {n}": s for n, s in enumerate(event.outputs[:4])} | {
            f"Input {n}": s for n, s in enumerate(event.inputs[:4])
        }
        if any(s.value is None and s.shape is not None for s in tensors.values()):
            lines.append("The trace kept only statistics here, since its budget for values was spent.")
        return Details(
            {"In this run": "\n".join(lines)}, {k: s.value for k, s in tensors.items() if s.value is not None}
        )


def _is_timed(run: _Run) -> bool:
    """A call's time belongs to the nodes inside it."""
    return run.is_step and run.start == run.end


def _row(runs: list[_Run]) -> TableRow:
    event, count, seconds = runs[0].event, sum(not run.event.dead for run in runs), _seconds(runs)
    return runs[0].start, [event.node, event.op, (f"{count:,}", count), (format_seconds(seconds), seconds)]


def _seconds(runs: list[_Run]) -> float:
    return sum(run.event.duration for run in runs)


def _status(event: Event) -> str:
    loops = [f"{frame} iteration {count}" for frame, count in zip(event.frame, event.iteration, strict=False)]
    return " · ".join([*loops[-2:], format_seconds(event.duration), f"{format_bytes(event.memory)} live"])


def _brief(summary: Summary) -> str:
    if summary.value is not None and 0 < summary.value.size <= 3:
        return brief_value(summary.value)
    if summary.nonfinite:
        return f"{summary.nonfinite:,} NaN or Inf"
    if summary.minimum is None or summary.minimum == summary.maximum:
        return "" if summary.minimum is None else f"{'all ' * bool(summary.shape)}{summary.minimum:.4g}"
    return f"{summary.minimum:.3g} … {summary.maximum:.3g}"
