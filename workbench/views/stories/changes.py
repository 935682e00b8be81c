"""A diff: two graphs side by side, and a step for each change."""

from __future__ import annotations

from collections import defaultdict

from workbench.analysis import infer_shapes
from workbench.errors import counted
from workbench.shipping.changes import Change
from workbench.shipping.diff import Diff
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import Diagrams
from workbench.views.model.places import Places
from workbench.views.protocol.words import State
from workbench.views.stories.base import MOST_ROWS, Details, Mark, Scene, StepTable, Story, StoryStep, TableRow

_MOST_LINES = 8


class DiffStory(Story):
    """Step 0 is the summary. Each later step is one change."""

    def __init__(self, diagrams: Diagrams, diff: Diff, second_title: str) -> None:
        super().__init__(diagrams)
        second = diagrams.add(Diagram("second", second_title, infer_shapes(diff.graphs[1]), is_model=True))
        self.second = diagrams.opening(second)
        self._sides = [(Places(diagrams, diagrams.top), self.home), (Places(diagrams, second), self.second)]
        self._changes: defaultdict[tuple[str, int], list[Change]] = defaultdict(list)  # by diagram and node
        self.headline = diff.headline
        self.steps = [StoryStep(self.home.key, self.headline, counterpart=Scene(self.second.key))]
        self.steps += map(self._step, diff)
        cells = ([each.first or each.second or "", each.kind] for each in diff)
        rows = [TableRow(step, row) for step, row in enumerate(cells, 1)]
        self.tables = [StepTable("Changes", ("Node", "Kind"), rows[:MOST_ROWS])]

    @property
    def opening(self) -> int:
        return 0

    def _step(self, change: Change) -> StoryStep:
        own, other = self._scene(0, change.first, change), self._scene(1, change.second, change)
        title = " and ".join(dict.fromkeys(filter(None, (change.first, change.second)))) or "The model"
        text = f"{change.text[0].upper()}{change.text[1:]}."
        return StoryStep(own.diagram, title, text, own.nodes, (), change.kind, other)

    def _scene(self, side: int, path: str | None, change: Change) -> Scene:
        """The change is noted at its node, and at the calls around that."""
        places, home = self._sides[side]
        place = None if path is None else places.of_node(path)
        if place is None:
            return Scene(home.key)
        for diagram, node in place.with_callers():
            self._changes[diagram.key, node].append(change)
        return Scene(place.diagram.key, (place.node,))

    def _within(self, diagram: Diagram, item: int) -> list[Change]:
        return [each for node in diagram.outline.members(item) for each in self._changes.get((diagram.key, node), ())]

    def marks(self, diagram: Diagram, item: int) -> list[Mark]:
        changes = self._within(diagram, item)
        if len(changes) > 1 or diagram.outline.is_group(item):
            return [Mark(0, "changed", counted(len(changes), "change"))] if changes else []
        states: dict[str, State] = {"added": "added", "removed": "removed"}
        is_a_call = bool(diagram.callees(item))
        return [Mark(0, "changed" if is_a_call else states.get(each.kind, "changed"), each.kind) for each in changes]

    def weight_marks(self, diagram: Diagram, node: int) -> list[Mark]:
        return [Mark(0, "changed")] if self._changes.get((diagram.key, diagram.outline.store(node))) else []

    def details(self, diagram: Diagram, node: int, step: int) -> Details:
        return self.group_details(diagram, node)

    def group_details(self, diagram: Diagram, group: int) -> Details:
        changes = self._within(diagram, group)
        lines = list(map(str, changes[:_MOST_LINES]))
        if len(changes) > _MOST_LINES:
            lines.append(f"and {len(changes) - _MOST_LINES:,} more")
        return Details({"Changes": "\n".join(lines)} if lines else {})
