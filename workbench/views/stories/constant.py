"""How one tensor was evaluated, or the path from what blocks it."""

from __future__ import annotations

from workbench.analysis import Constant
from workbench.views.model.diagram import Sheet
from workbench.views.model.diagrams import Atlas
from workbench.views.stories.base import Mark, Moment, Story, Table, TableRow


class ConstantStory(Story):
    def __init__(self, atlas: Atlas, constant: Constant) -> None:
        super().__init__(atlas)
        self.home = sheet = atlas.top
        self.headline = constant.why.text
        chain = [sheet.outline.index[name] for name in constant.why.nodes]
        self.chain = {number: step for step, number in enumerate(chain, 1)}
        stops = dict.fromkeys(constant.from_shapes, "from shapes") | dict.fromkeys(constant.from_cache, "cached")
        self._notes = {sheet.outline.index[tensor.rpartition(":")[0]]: note for tensor, note in stops.items()}
        if constant.value is None and chain:
            self._notes[chain[0]] = "blocks"
        self.moments = [Moment(sheet.key, constant.tensor, self.headline)]
        self.moments += [Moment(sheet.key, sheet.outline.name(n), self.headline, (n,)) for n in chain]
        rows: list[TableRow] = [
            (step, [sheet.outline.name(n), self._notes.get(n, sheet.node(n).op)]) for n, step in self.chain.items()
        ]
        self.tables = [Table("Nodes, cause first", ("Node", "Part"), rows)]

    def marks(self, sheet: Sheet, item: int) -> list[Mark]:
        members = [number for number in sheet.outline.members(item) if number in self.chain]
        if sheet is not self.home or not members:
            return [Mark(0, "faded")]
        note = next((self._notes[number] for number in members if number in self._notes), "")
        return [Mark(0, "faded"), Mark(min(self.chain[number] for number in members), "changed", note)]
