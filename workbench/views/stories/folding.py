"""A rewrite, step by step, in one diagram that holds every node and edge that ever exists."""

from __future__ import annotations

import itertools
from collections import defaultdict
from functools import cached_property

from workbench.analysis import infer_shapes
from workbench.analysis.kinds import kind_of
from workbench.analysis.shapes.inference import InputShapes
from workbench.construct.body import functions_in_use
from workbench.graph import Array, Graph, Node, node_name
from workbench.graph.arrays import format_bytes
from workbench.ops import Binder, Role
from workbench.ops.roles import constant_value
from workbench.passes import Rewrite, Step
from workbench.passes.rewrite import constant_bytes
from workbench.views.model.diagram import Diagram, Lifetime, Overlay
from workbench.views.model.diagrams import Diagrams
from workbench.views.model.picture import Edge
from workbench.views.model.values import brief_statistics, brief_value
from workbench.views.stories.base import MOST_ROWS, Details, Mark, Quantity, StepTable, Story, StoryStep, TableRow
from workbench.views.stories.history import RewriteHistory, control_edge

_MOST_LIT = 200


class FoldingStory(Story):
    """A step for each of a rewrite's. Nothing moves between them: marks say what is there, new or gone."""

    def __init__(self, diagrams: Diagrams, rewrite: Rewrite, input_shapes: InputShapes | None = None) -> None:
        super().__init__(diagrams)
        self.rewrite = rewrite
        self.headline = rewrite.headline.replace("->", "→")
        self._history = RewriteHistory(rewrite)
        self.home = diagrams.add(self._overlay(input_shapes or {}))
        title = f"{diagrams.top.title}, rewritten"
        self.result = diagrams.add(Diagram("result", title, infer_shapes(rewrite.graph), is_model=True))
        self._add_steps()
        self._add_table()
        self.jumps = {"fold": [number for number, step in enumerate(rewrite.steps, 1) if step.value is not None]}

    @property
    def opening(self) -> int:
        return next(iter(self.jumps["fold"]), min(1, self.last))

    def _overlay(self, input_shapes: InputShapes) -> Diagram:
        original = self.rewrite.original
        nodes = self._history.first.values()
        union = original.with_nodes(nodes, functions={**original.functions, **self.rewrite.graph.functions})
        wiring = Graph(map(self._history.wired, nodes), union.context)
        given = {name: shape for name, shape in input_shapes.items() if union.find_tensor(name)}
        overlay = Overlay(wiring, self._history.lifetimes, original)
        return Diagram("folding", self.diagrams.top.title, infer_shapes(union, given), is_model=True, overlay=overlay)

    def _add_steps(self) -> None:
        key, index = self.home.key, self.home.outline.index
        nodes = len(self.rewrite.original.nodes)
        size = constant_bytes(self.rewrite.original.nodes.values())
        status = f"{nodes:,} nodes · {format_bytes(size)}"
        self.steps = [StoryStep(key, "The graph as written", f"{self.headline}.", status=status)]
        for step in self.rewrite.steps:
            if step.function:
                self.steps.append(self._step_inside(step))
                continue
            nodes_left, size_left = nodes - step.nodes_saved, size - step.bytes_saved
            status = f"{nodes:,} → {nodes_left:,} nodes · {format_bytes(size)} → {format_bytes(size_left)}"
            nodes, size = nodes_left, size_left
            name = _main_node(step)
            current = [index[name]] if name in index else []
            title = f"{step.rule}: {_subject(step)}"
            self.steps.append(StoryStep(key, title, _text(step), current, self._lit(step), status))

    def _step_inside(self, step: Step) -> StoryStep:
        """A body is not drawn here, so the nodes that call its function stand for it."""
        status = f"in {self.home.function_title(step.function)}: {-step.nodes_saved:+,} nodes"
        callers = self._callers.get(step.function, [])
        return StoryStep(self.home.key, f"{step.title}: {_subject(step)}", _text(step), callers[:1], callers, status)

    @cached_property
    def _callers(self) -> dict[str, list[int]]:
        """By function, the nodes of the result that call it, directly or not."""
        graph, found = self.rewrite.graph, defaultdict(list)
        for name, node in graph.nodes.items():
            if Binder.of(graph)(node).role is Role.CALL:
                for function in functions_in_use(graph.with_nodes([node])):
                    found[function].append(self.home.outline.index[name])
        return found

    def _lit(self, step: Step) -> list[int]:
        index = self.home.outline.index
        names = itertools.chain(step.subgraph, (node.name for node in step.removed))
        first = dict.fromkeys(itertools.islice(names, _MOST_LIT))
        return [index[name] for name in first if name in index]

    def _add_table(self) -> None:
        steps = dict(enumerate(self.rewrite.steps, 1))
        rows = []
        for number in sorted(steps, key=lambda number: -steps[number].nodes_saved)[:MOST_ROWS]:
            step = steps[number]
            size = Quantity(format_bytes(step.bytes_saved), step.bytes_saved)
            rows.append(TableRow(number, [_subject(step), step.title, Quantity.of_count(step.nodes_saved), size]))
        self.tables = [StepTable("Steps, by what they save", ("Node", "Rule", "Nodes", "Bytes"), rows)]

    def _is_new(self, name: str) -> bool:
        return name not in self.rewrite.original.nodes

    def _settling(self, step: int) -> list[Mark]:
        """A whole function body, once inlined, stops looking new. Later changes would be lost in it otherwise."""
        return [Mark(step + 1)] if self.rewrite.steps[step - 1].rule == "inline" else []

    def marks(self, diagram: Diagram, item: int) -> list[Mark]:
        if diagram is not self.home:
            return []
        if diagram.outline.is_group(item):
            return self._group_marks([diagram.outline.name(number) for number in diagram.outline.members(item)])
        return self._node_marks(diagram.outline.name(item))

    def weight_marks(self, diagram: Diagram, node: int) -> list[Mark]:
        return self.marks(diagram, node)

    def _node_marks(self, name: str) -> list[Mark]:
        is_new = self._is_new(name)
        marks = [Mark(0, "absent")] if is_new else []
        for position, (step, node) in enumerate(self._history.versions.get(name, ())):
            if node is None:
                marks.append(Mark(step, "removed", "removed"))
                continue
            value = self._constant_value(node)
            kind = kind_of(Binder.of(self.home.graph)(node))
            if is_new and position == 0:
                marks += [Mark(step, "added", "new", node.op, kind), *self._settling(step)]
            else:
                note = "changed" if value is None else f"= {brief_value(value)}"
                marks.append(Mark(step, "changed", note, node.op, kind))
        return marks

    def _group_marks(self, names: list[str]) -> list[Mark]:
        growth: defaultdict[int, int] = defaultdict(int)  # in nodes, by step
        for name in names:
            present = 0 if self._is_new(name) else 1
            for step, node in self._history.versions.get(name, ()):
                remaining = 0 if node is None else 1
                growth[step] += remaining - present
                present = remaining
        count = start = sum(not self._is_new(name) for name in names)
        marks = [] if start else [Mark(0, "absent")]
        for step in sorted(growth):
            count += growth[step]
            start = start or count  # a group that is new counts from its first size
            marks.append(Mark(step, "changed" if count else "removed", f"{start:,} → {count:,} nodes"))
        return marks

    def edge_marks(self, diagram: Diagram, edge: Edge) -> list[Mark]:
        if diagram is not self.home:
            return []
        lifetimes = []
        for link in edge.links:
            tensor = link.tensor or control_edge(diagram.outline.name(link.source))
            lifetimes.append(self._history.lifetimes[diagram.outline.name(link.target)].get(tensor, Lifetime()))
        born = min(lifetime.born for lifetime in lifetimes)
        deaths = [lifetime.died for lifetime in lifetimes if lifetime.died is not None]
        marks = [Mark(0, "absent"), Mark(born, "added"), *self._settling(born)] if born else []
        if len(deaths) < len(lifetimes):
            return marks
        died = max(deaths)
        marks = [mark for mark in marks if mark.step < died]
        return [*marks, Mark(died, "removed" if born < died else "absent")]

    def details(self, diagram: Diagram, node: int, step: int) -> Details:
        versions = self._history.versions.get(diagram.outline.name(node))
        if diagram is not self.home or not versions:
            return Details()
        lines = []
        values = {}
        for version in versions:
            change = self.rewrite.steps[version.step - 1]
            lines.append(f"Step {version.step} ({change.rule}): {change.reason}.")
            value = None if version.node is None else self._constant_value(version.node)
            if value is not None:
                values[f"Value after step {version.step}"] = value
        return Details({"What became of it": "\n".join(lines)}, values)

    def _constant_value(self, node: Node) -> Array | None:
        return constant_value(Binder.of(self.rewrite.original)(node))


def _main_node(step: Step) -> str:
    """The name of the node that a step is about; nothing if it touches none."""
    if step.added:
        return step.added[-1].name
    if step.removed:
        return step.removed[0].name
    return next(map(node_name, step.rewired), "")


def _subject(step: Step) -> str:
    if len(step.removed) > 1 and not step.added:
        return f"{_main_node(step)} and {len(step.removed) - 1:,} more"
    return _main_node(step)


def _text(step: Step) -> str:
    statistics = "" if step.value is None else brief_statistics(step.value)
    return f"{step.reason}.{statistics}"
