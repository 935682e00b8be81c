"""How one tensor was evaluated, or the path from what blocks it."""

from __future__ import annotations

from workbench.analysis import Constant
from workbench.graph import node_name
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import Diagrams
from workbench.views.stories.base import Mark, StepTable, Story, StoryStep, TableRow


class ConstantStory(Story):
    """A step for each node in the explanation of a constant, cause first. `chain` has the step of each node."""

    def __init__(self, diagrams: Diagrams, constant: Constant) -> None:
        super().__init__(diagrams)
        self.home = diagrams.top
        self.headline = constant.why.text
        outline = self.home.outline
        chain = [outline.index[name] for name in constant.why.nodes]
        self.chain = {number: step for step, number in enumerate(chain, 1)}

        stops = dict.fromkeys(constant.from_shapes, "from shapes") | dict.fromkeys(constant.from_cache, "cached")
        self._notes = {outline.index[node_name(tensor)]: note for tensor, note in stops.items()}
        if constant.value is None and chain:
            self._notes[chain[0]] = "blocks"

        self.steps = [StoryStep(self.home.key, constant.tensor, self.headline)]
        self.steps += [StoryStep(self.home.key, outline.name(number), self.headline, (number,)) for number in chain]
        rows = []
        for number, step in self.chain.items():
            node = self.home.node(number)
            rows.append(TableRow(step, [node.name, self._notes.get(number, node.op)]))
        self.tables = [StepTable("Nodes, cause first", ("Node", "Part"), rows)]

    def marks(self, diagram: Diagram, item: int) -> list[Mark]:
        members = [number for number in diagram.outline.members(item) if number in self.chain]
        if diagram is not self.home or not members:
            return [Mark(0, "faded")]
        note = next((self._notes[number] for number in members if number in self._notes), "")
        return [Mark(0, "faded"), Mark(min(self.chain[number] for number in members), "changed", note)]
