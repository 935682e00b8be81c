"""A model's costs as heat and as tables. Every figure is one of `Costs`; nothing is counted here."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

from workbench.analysis.costs.counting import Costs, NodeCost
from workbench.errors import counted, listing
from workbench.graph import UNKNOWN, Dim, Size
from workbench.graph.arrays import format_bytes
from workbench.views.costs import cost_totals
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import Diagrams
from workbench.views.model.picture import Picture
from workbench.views.model.places import Places
from workbench.views.protocol.words import Measure
from workbench.views.stories.base import MOST_ROWS, Details, Heat, Quantity, StepTable, Story, StoryStep, TableRow
from workbench.views.text import printable

_BATCH, _OTHER_SIZE = 1, 256  # what open sizes count as, where figures must be set against each other
_LONGEST_LINE = 50


class _Column(NamedTuple):
    title: str
    field: str
    """Its name in `NodeCost`, and in `Costs`."""


_COLUMNS: dict[Measure, _Column] = {
    "multiply_adds": _Column("Multiply-adds", "multiply_adds"),
    "parameters": _Column("Parameters", "parameters"),
    "memory": _Column("Memory", "activation_bytes"),
}


class CostsStory(Story):
    """It has no steps. A group and a call have the figures of all that is in them."""

    def __init__(self, diagrams: Diagrams, costs: Costs) -> None:
        super().__init__(diagrams)
        self._costs = costs
        self._places = Places(diagrams, diagrams.top)
        self._figures = {figure for cost in costs.by_node.values() for figure in cost}
        self._sizes = _sizes_for_scaling(diagrams.top, self._figures)
        self._cannot_run = bool(costs.shapes.errors)
        self._numbers: dict[Dim, int | None] = {}
        self._of_items: dict[tuple[str, int], NodeCost] = {}
        self._uncounted: defaultdict[str, dict[int, list[str]]] = defaultdict(dict)  # by diagram, then by node
        for each in costs.uncounted:
            place = self._places.of_node(each.node)
            for diagram, node in place.with_callers() if place else ():
                self._uncounted[diagram.key].setdefault(node, []).append(str(each))

        self.measures = tuple(_COLUMNS)
        self.usual_heat = "multiply_adds"
        self.totals = cost_totals(costs, "the inputs' shapes")
        if self._cannot_run:
            self.totals |= dict.fromkeys(("Multiply-adds", "Peak memory"), "not known, since the shapes contradict")
        self.headline = f"{costs.headline}. {self._scale_note()}".strip()
        self.steps = [StoryStep(self.home.key, "", self._scale_note())]
        nodes = list(costs.table())
        self.tables = [self._uncounted_table(), *(self._table(measure, nodes) for measure in _COLUMNS)]

    def _scale_note(self) -> str:
        given = [f"{name} = {size}" for name, size in self._sizes.items()]
        notes = [f"Colours and shares are scaled at {listing(given, len(given))}."] if given else []
        if any(self._number(figure) is None for figure in self._figures):
            notes.append("What the input sizes do not decide has no colour, and shares are of the rest.")
        return " ".join(notes)

    def _number(self, size: Size) -> int | None:
        """A figure at the sizes for scaling; None if the input sizes do not decide it."""
        if isinstance(size, int):
            return size
        if size is UNKNOWN or size.has_unknowns:
            return None
        if size not in self._numbers:
            number = size.evaluate({name: self._sizes.get(name, _OTHER_SIZE) for name in size.symbols})
            self._numbers[size] = None if number is None else max(number, 0)
        return self._numbers[size]

    def _text(self, figure: Size, measure: Measure) -> str:
        """After a contradiction, a formula of unknowns only says that the shapes are lost."""
        if self._cannot_run and isinstance(figure, Dim) and figure is not UNKNOWN and figure.has_unknowns:
            return "not known"
        return _figure_text(figure, measure)

    def _uncounted_table(self) -> StepTable:
        listed = self._costs.uncounted[:MOST_ROWS]
        rows = [TableRow(self._places.of_node(each.node), [each.node, f"{each.op}: {each.reason}"]) for each in listed]
        return StepTable("Not counted", ("Node", "Why"), rows, "multiply_adds")

    def _table(self, measure: Measure, nodes: list[dict[str, Any]]) -> StepTable:
        title, field = _COLUMNS[measure]
        numbers = {figure: self._number(figure) for figure in {node[field] for node in nodes}}
        total = self._known_total(field, [node for node in nodes if numbers[node[field]]])
        dearest = sorted((node for node in nodes if node[field] != 0), key=lambda node: -(numbers[node[field]] or 0))
        rows = []
        for node in dearest[:MOST_ROWS]:
            figure = node[field]
            number = numbers[figure]
            share = f"{number / total:.1%}" if total and number is not None else "?"
            cells = node["name"], Quantity(self._text(figure, measure), number or 0), Quantity(share, number or 0)
            rows.append(TableRow(self._places.of_node(node["name"]), cells))
        return StepTable(f"Nodes, by {title.lower()}", ("Node", title, "Share"), rows, measure)

    def _known_total(self, field: str, known: list[dict[str, Any]]) -> int | None:
        """The model's total, or if that is no number, the total of the nodes whose figures are."""
        total = self._number(getattr(self._costs, field))
        if total is not None:
            return total
        by_node = self._costs.by_node
        without_calls = [node["name"] for node in known if getattr(by_node[node["name"]], field) == node[field]]
        return self._number(getattr(self._costs.together(without_calls), field))

    def _figure(self, diagram: Diagram, item: int, measure: Measure) -> Size:
        if (diagram.key, item) not in self._of_items:
            paths = [diagram.node_path(node) for node in diagram.outline.members(item)]
            self._of_items[diagram.key, item] = self._costs.together(paths)
        figure: Size = getattr(self._of_items[diagram.key, item], _COLUMNS[measure].field)
        return figure

    def _omissions(self, diagram: Diagram, item: int) -> list[str]:
        """What is missing from an item's multiply-adds."""
        by_node = self._uncounted[diagram.key]
        return [text for node, texts in by_node.items() if diagram.outline.holds(item, node) for text in texts]

    def _label(self, diagram: Diagram, item: int, measure: Measure) -> str:
        figure = self._figure(diagram, item, measure)
        if measure != "multiply_adds" or not self._omissions(diagram, item):
            return self._text(figure, measure)
        return "not counted" if figure == 0 else f"{self._text(figure, measure)} + not counted"

    def heat(self, picture: Picture, measure: Measure) -> dict[int, Heat]:
        diagram = picture.diagram
        items = [box.item for box in picture.boxes if box.kind != "outside"]
        figures = {item: self._figure(diagram, item, measure) for item in items}
        numbers = {item: self._number(figure) or 0 for item, figure in figures.items()}
        most = max([1, *numbers.values()])
        labels = {item: self._label(diagram, item, measure) for item in items}
        nothing = _figure_text(0, measure)
        return {
            item: Heat(round(numbers[item] / most, 3), _in_two_lines(label))
            for item, label in labels.items()
            if label != nothing
        }

    def details(self, diagram: Diagram, node: int, step: int) -> Details:
        return self._details(diagram, node)

    def group_details(self, diagram: Diagram, group: int) -> Details:
        return self._details(diagram, group)

    def _details(self, diagram: Diagram, item: int) -> Details:
        paths = (diagram.node_path(node) for node in diagram.outline.members(item))
        if not any(path in self._costs.by_node for path in paths):
            return Details({"Costs": "None: it only holds or hands on a value, or the outputs do not need it."})
        lines = [f"{title}: {self._label(diagram, item, measure)}" for measure, (title, _) in _COLUMNS.items()]
        notes = {"Costs": "\n".join(lines)}
        if omissions := self._omissions(diagram, item):
            notes[f"Not counted: {counted(len(omissions), 'node')}"] = "\n".join(omissions[:3])
        return Details(notes)


def _sizes_for_scaling(top: Diagram, figures: set[Size]) -> dict[str, int]:
    """A number for each input size in the figures. One that is the first of an input's several axes is a batch."""
    shapes = [top.facts[tensor].dims for tensor in top.graph.inputs.values() if tensor in top.facts]
    batches = {dims[0] for dims in shapes if dims and len(dims) > 1}
    formulas = [figure for figure in figures if isinstance(figure, Dim) and figure is not UNKNOWN]
    symbols = {name for formula in formulas if not formula.has_unknowns for name in formula.symbols}
    return {name: _BATCH if Dim.symbol(name) in batches else _OTHER_SIZE for name in sorted(symbols)}


@lru_cache(maxsize=1024)
def _in_two_lines(label: str) -> str:
    """A long formula, broken between its terms. What does not fit is cut off its end; the inspector has all of it."""
    lines = textwrap.wrap(printable(label), _LONGEST_LINE)
    return "\n".join(lines[:2]) + ("…" if len(lines) > 2 else "")


def _figure_text(figure: Size, measure: Measure) -> str:
    if figure is UNKNOWN:
        return "not known" if measure == "memory" else "not counted"
    if measure == "memory":
        return format_bytes(figure) if isinstance(figure, int) else f"{figure} B"
    return f"{figure:,}" if isinstance(figure, int) else str(figure)
