"""A rewrite, step by step, in diagrams that hold every node and edge that ever exists in the graph or in a body."""

from __future__ import annotations

import contextlib
import itertools
from bisect import insort
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from workbench.analysis import infer_shapes
from workbench.analysis.kinds import kind_of
from workbench.analysis.shapes.inference import InputShapes
from workbench.errors import WorkbenchError
from workbench.graph import Graph, node_name
from workbench.graph.arrays import format_bytes
from workbench.ops import Binder
from workbench.ops.roles import constant_value
from workbench.passes import Rewrite, Step
from workbench.passes.rewrite import constant_bytes, node_count
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import Diagrams
from workbench.views.model.meanings import value_of
from workbench.views.model.overlay import Lifetime, Overlay, control_edge
from workbench.views.model.picture import Edge
from workbench.views.model.values import brief_statistics, brief_value
from workbench.views.stories.base import (
    MOST_ROWS,
    Details,
    Mark,
    Quantity,
    StepTable,
    Story,
    StoryStep,
    TableRow,
    mark_at,
)

_MOST_LIT = 200


class _Size(NamedTuple):
    """The nodes of a graph or a body, and the bytes of its constants."""

    nodes: int
    bytes: int

    @staticmethod
    def of(graph: Graph) -> _Size:
        return _Size(len(graph.nodes), constant_bytes(graph.nodes.values()))


class FoldingStory(Story):
    """A step for each of a rewrite's. Nothing moves between them: marks say what is there, new or gone.

    `preparation` says what was done to the model before the first step, if anything.
    """

    def __init__(self, diagrams: Diagrams, rewrite: Rewrite, input_shapes: InputShapes, preparation: str) -> None:
        super().__init__(diagrams)
        self.rewrite = rewrite
        self.headline = rewrite.headline.replace("->", "→")
        self._by_function: dict[str, list[tuple[int, Step]]] = {}
        for number, step in enumerate(rewrite.steps, 1):
            self._by_function.setdefault(step.function, []).append((number, step))
        self.home = diagrams.add(self._overlay(input_shapes))
        self._bodies = self._find_bodies()
        title = f"{diagrams.top.title}, rewritten"
        self.result = diagrams.add(Diagram("result", title, infer_shapes(rewrite.graph), is_model=True))
        self._add_steps(preparation)
        self._add_table()
        self.jumps = {"fold": [number for number, step in enumerate(rewrite.steps, 1) if step.value is not None]}

    @property
    def opening(self) -> int:
        return next(iter(self.jumps["fold"]), min(1, self.last))

    def _overlay(self, input_shapes: InputShapes) -> Diagram:
        """The model's diagram. Its functions are as they are before any step inside them."""
        rewrite = self.rewrite
        functions = {**rewrite.graph.functions, **rewrite.original.functions}
        first_inside = next((number for number, step in enumerate(rewrite.steps) if step.function), None)
        if first_inside is not None:
            functions |= rewrite.graph_at(first_inside).functions
        overlay = Overlay(
            rewrite.original.with_nodes(rewrite.original.nodes.values(), functions=functions), self._by_function
        )
        given = {name: shape for name, shape in input_shapes.items() if overlay.union.find_tensor(name)}
        shapes = infer_shapes(overlay.union, given)
        return Diagram("folding", self.diagrams.top.title, shapes, is_model=True, overlay=overlay)

    def _find_bodies(self) -> dict[str, Diagram]:
        """The diagram for the steps in each function: if it can be, one that is reached by calls which last."""
        found = {"": self.home}
        for only_lasting in (False, True):
            missing = set(self._by_function)
            for function, body in self._reachable(only_lasting=only_lasting):
                found[function] = body
                missing.discard(function)
                if not missing:
                    break
        return found

    def _reachable(self, *, only_lasting: bool) -> Iterator[tuple[str, Diagram]]:
        """The model, and the nearest body of each function."""
        yield "", self.home
        seen: set[str] = set()
        queue = [self.home]
        for diagram in queue:
            for number in range(diagram.outline.root):
                if only_lasting and not _overlay_of(diagram).lasts(diagram.outline.name(number)):
                    continue
                for position, (_, function) in enumerate(diagram.callees(number)):
                    if function.name not in seen:
                        seen.add(function.name)
                        with contextlib.suppress(WorkbenchError):  # a malformed function has no steps
                            queue.append(self.diagrams.enter(diagram, number, position))
                            yield function.name, queue[-1]

    def _add_steps(self, preparation: str) -> None:
        """The figures are those of the graph or the function in which a step is taken."""
        sizes = {"": _Size.of(self.rewrite.original)}
        sizes |= {function: _Size.of(_overlay_of(body).original) for function, body in self._bodies.items()}
        status = f"{node_count(self.rewrite.original)} nodes · {format_bytes(sizes[''].bytes)}"
        title = "The graph with its variables frozen" if preparation else "The graph as written"
        self.steps = [StoryStep(self.home.key, title, f"{preparation} {self.headline}.".strip(), status=status)]
        for step in self.rewrite.steps:
            title = f"{step.title}: {_subject(step)}"
            diagram = self._bodies.get(step.function)
            if diagram is None:  # only a later version of some node calls it
                self.steps.append(StoryStep(self.home.key, title, _text(step)))
                continue
            before = sizes[step.function]
            after = sizes[step.function] = _Size(before.nodes - step.nodes_saved, before.bytes - step.bytes_saved)
            status = (
                f"{before.nodes:,} → {after.nodes:,} nodes · {format_bytes(before.bytes)} → {format_bytes(after.bytes)}"
            )
            if step.function:
                status = f"in this function: {status}"
            index = diagram.outline.index
            current = [index[name] for name in [_main_node(step)] if name in index]
            self.steps.append(StoryStep(diagram.key, title, _text(step), current, _lit(diagram, step), status))

    @cached_property
    def _first_steps_inside(self) -> dict[tuple[str, int], int]:
        """For each call that leads to steps, by its diagram and its node, the first of them."""
        found: dict[tuple[str, int], int] = {}
        for function, ((number, _), *_) in self._by_function.items():
            for call in self._bodies[function].trail() if function in self._bodies else ():
                found.setdefault((call.diagram.key, call.node), number)
        return found

    def _add_table(self) -> None:
        steps = dict(enumerate(self.rewrite.steps, 1))
        rows = []
        for number in sorted(steps, key=lambda number: -steps[number].nodes_saved)[:MOST_ROWS]:
            step = steps[number]
            size = Quantity(format_bytes(step.bytes_saved), step.bytes_saved)
            rows.append(TableRow(number, [_subject(step), step.title, Quantity.of_count(step.nodes_saved), size]))
        self.tables = [StepTable("Steps, by what they save", ("Node", "Rule", "Nodes", "Bytes"), rows)]

    def _settling(self, step: int) -> list[Mark]:
        """A whole function body, once inlined, stops looking new. Later changes would be lost in it otherwise."""
        return [Mark(step + 1)] if self.rewrite.steps[step - 1].rule in ("inline", "branch") else []

    def marks(self, diagram: Diagram, item: int) -> list[Mark]:
        if diagram.overlay is None:
            return []
        if diagram.outline.is_group(item):
            return _group_marks(diagram.overlay, [diagram.outline.name(each) for each in diagram.outline.members(item)])
        marks = self._node_marks(diagram, diagram.outline.name(item))
        inside = self._first_steps_inside.get((diagram.key, item))
        if inside is not None and (before := mark_at(marks, inside)).state not in ("absent", "removed"):
            insort(
                marks, before._replace(step=inside, state="changed", note="changed inside"), key=lambda mark: mark.step
            )
        return marks

    def weight_marks(self, diagram: Diagram, node: int) -> list[Mark]:
        return self.marks(diagram, node)

    def _node_marks(self, diagram: Diagram, name: str) -> list[Mark]:
        overlay = _overlay_of(diagram)
        is_new = name not in overlay.original.nodes
        marks = [Mark(0, "absent")] if is_new else []
        for position, (step, node) in enumerate(overlay.versions.get(name, ())):
            if node is None:
                marks.append(Mark(step, "removed", "removed"))
                continue
            op = Binder.of(diagram.graph)(node)
            value = constant_value(op)
            if is_new and position == 0:
                marks += [Mark(step, "added", "new", node.op, kind_of(op)), *self._settling(step)]
            else:
                note = "changed" if value is None else f"= {brief_value(value)}"
                marks.append(Mark(step, "changed", note, node.op, kind_of(op)))
        return marks

    def edge_marks(self, diagram: Diagram, edge: Edge) -> list[Mark]:
        if diagram.overlay is None:
            return []
        lifetimes = []
        for link in edge.links:
            tensor = link.tensor or control_edge(diagram.outline.name(link.source))
            lifetimes.append(diagram.overlay.lifetimes[diagram.outline.name(link.target)].get(tensor, Lifetime()))
        born = min(lifetime.born for lifetime in lifetimes)
        deaths = [lifetime.died for lifetime in lifetimes if lifetime.died is not None]
        marks = [Mark(0, "absent"), Mark(born, "added"), *self._settling(born)] if born else []
        if len(deaths) < len(lifetimes):
            return marks
        died = max(deaths)
        marks = [mark for mark in marks if mark.step < died]
        return [*marks, Mark(died, "removed" if born < died else "absent")]

    def details(self, diagram: Diagram, node: int, step: int) -> Details:
        name = diagram.outline.name(node)
        versions = diagram.overlay and diagram.overlay.versions.get(name)
        if not versions:
            return Details()
        lines = []
        values = {}
        for version in versions:
            change = self.rewrite.steps[version.step - 1]
            lines.append(f"Step {version.step} ({change.rule}): {change.reason}.")
            value = None if version.node is None else constant_value(Binder.of(diagram.graph)(version.node))
            if value is not None:
                values[f"Value after step {version.step}"] = value_of(diagram, f"{name}:0", value)
        return Details({"What became of it": "\n".join(lines)}, values)


def _overlay_of(diagram: Diagram) -> Overlay:
    assert diagram.overlay is not None
    return diagram.overlay


def _group_marks(overlay: Overlay, names: list[str]) -> list[Mark]:
    growth: defaultdict[int, int] = defaultdict(int)  # in nodes, by step
    for name in names:
        present = int(name in overlay.original.nodes)
        for step, node in overlay.versions.get(name, ()):
            remaining = 0 if node is None else 1
            growth[step] += remaining - present
            present = remaining
    count = start = sum(name in overlay.original.nodes for name in names)
    marks = [] if start else [Mark(0, "absent")]
    for step in sorted(growth):
        count += growth[step]
        start = start or count  # a group that is new counts from its first size
        marks.append(Mark(step, "changed" if count else "removed", f"{start:,} → {count:,} nodes"))
    return marks


def _lit(diagram: Diagram, step: Step) -> list[int]:
    index = diagram.outline.index
    names = itertools.chain(step.subgraph, (node.name for node in step.removed))
    first = dict.fromkeys(itertools.islice(names, _MOST_LIT))
    return [index[name] for name in first if name in index]


def _main_node(step: Step) -> str:
    """The name of the node that a step is about; nothing if it touches none."""
    if step.added:
        return step.added[-1].name
    if step.removed:
        return step.removed[0].name
    return next(map(node_name, step.rewired), step.subgraph[0] if step.subgraph else "")


def _subject(step: Step) -> str:
    if len(step.removed) > 1 and not step.added:
        return f"{_main_node(step)} and {len(step.removed) - 1:,} more"
    return _main_node(step)


def _text(step: Step) -> str:
    statistics = "" if step.value is None else brief_statistics(step.value)
    return f"{step.reason}.{statistics}"
