"""The parts of a story."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from workbench.errors import ArgumentError
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import Diagrams
from workbench.views.model.meanings import TensorValue
from workbench.views.model.picture import Edge, Picture
from workbench.views.model.places import NodePlace
from workbench.views.protocol.stories import RangeChart, TimelineData
from workbench.views.protocol.words import JumpKind, Measure, State, Tone

MOST_ROWS = 2000
CONDITIONAL_FAULT = "fault in an open branch"


class Scene(NamedTuple):
    """Where a step happens: in which diagram, with which nodes at work, and which outlined."""

    diagram: str
    nodes: Sequence[int] = ()
    lit: Sequence[int] = ()


class StoryStep(NamedTuple):
    """One step of a story: where it happens, and what to say about it."""

    diagram: str
    title: str
    text: str = ""
    nodes: Sequence[int] = ()
    """The nodes at work."""
    lit: Sequence[int] = ()
    """The nodes to outline with them."""
    status: str = ""
    """A few figures that stay in one place from step to step."""
    counterpart: Scene | None = None
    """Where it happens in the second graph of a comparison."""
    chart: RangeChart | None = None

    @property
    def scenes(self) -> list[Scene]:
        """One for each pane."""
        own = Scene(self.diagram, self.nodes, self.lit)
        return [own] if self.counterpart is None else [own, self.counterpart]


class Mark(NamedTuple):
    """How a box, a weight or an edge looks from a step on. `title` and `kind` are for a node that changes its op."""

    step: int
    state: State = "plain"
    note: str = ""
    title: str = ""
    kind: str = ""


class Heat(NamedTuple):
    """How strongly a box is coloured, from 0 to 1, its figure in words, and the colour's name."""

    share: float
    label: str
    tone: Tone = "lit"


class PictureMarks(NamedTuple):
    """All that a story adds to one picture: by item, and by the position of the edge."""

    items: dict[int, list[Mark]]
    edges: dict[int, list[Mark]]
    heat: dict[Measure, dict[int, Heat]]


class Quantity(NamedTuple):
    """A cell of a table that sorts by its value."""

    text: str
    value: float

    @staticmethod
    def of_count(value: int) -> Quantity:
        return Quantity(f"{value:,}", value)


class TableRow(NamedTuple):
    target: int | NodePlace | None
    cells: Sequence[str | Quantity]


class StepTable(NamedTuple):
    """A table in which each row jumps to a step or to a node. With a `measure`, it shows only while that is chosen."""

    title: str
    columns: Sequence[str]
    rows: Sequence[TableRow]
    measure: Measure | None = None


class Details(NamedTuple):
    """Paragraphs and values for the inspector, by their headings."""

    notes: Mapping[str, str] = {}
    values: Mapping[str, TensorValue] = {}
    loops: int = 0
    """How many loops lie around the node, if it has values in each iteration."""


class Story:
    """What one mode plays: a list of steps, and the marks that they leave on boxes and edges.

    Step 0 is the start. This base class is the story with no further step, which marks only contradictions.
    """

    def __init__(self, diagrams: Diagrams) -> None:
        self.diagrams = diagrams
        self.home = diagrams.opening()
        """The diagram to show first."""
        self.second: Diagram | None = None
        """For a comparison, the diagram to show beside it."""
        self.result: Diagram | None = None
        """For a story that changes the graph, the outcome by itself."""
        self.steps = [StoryStep(self.home.key, "")]
        self.headline = ""
        self.notable: int | None = None
        """The step that a user should see first, such as a failure."""
        self.problem = ""
        """Why there are no steps, if something went wrong."""
        self.measures: tuple[Measure, ...] = ()
        """What its heat can show."""
        self.usual_heat: Measure | None = None
        self.totals: dict[str, str] = {}
        self.jumps: dict[JumpKind, list[int]] = {}
        self.tables: list[StepTable] = []
        self.timeline: TimelineData | None = None
        self._box_marks: dict[tuple[str, int], list[Mark]] = {}

    @property
    def last(self) -> int:
        return len(self.steps) - 1

    @property
    def opening(self) -> int:
        """The step at which the stepper starts."""
        return self.last if self.notable is None else self.notable

    def checked(self, step: int) -> int:
        """A caller's step; a negative one counts from the end."""
        is_whole = hasattr(step, "__index__") and not isinstance(step, bool)
        if not is_whole or not -len(self.steps) <= step <= self.last:
            raise ArgumentError(f"There is no step {step!r}. Give a whole number from 0 to {self.last}.")
        return int(step) % len(self.steps)

    def marks(self, diagram: Diagram, item: int) -> list[Mark]:
        """The marks of a box, in order."""
        if any(diagram.outline.holds(item, node) for node in diagram.contradictions):
            return [Mark(0, "error", "contradiction")]
        if any(diagram.outline.holds(item, node) for node in diagram.conditional_faults):
            return [Mark(0, "warning", CONDITIONAL_FAULT)]
        return []

    def weight_marks(self, diagram: Diagram, node: int) -> list[Mark]:
        """The marks of a weight's row, in order."""
        return []

    def edge_marks(self, diagram: Diagram, edge: Edge) -> list[Mark]:
        """The marks of an edge, in order."""
        return []

    def details(self, diagram: Diagram, node: int, step: int) -> Details:
        """What the inspector should add about a node at a step."""
        return Details()

    def computed_details(self, diagram: Diagram, node: int, step: int, iteration: tuple[int, ...] | None) -> Details:
        """`details` with the values that are not at hand, however long they take. They may be of another iteration."""
        return self.details(diagram, node, step)

    def group_details(self, diagram: Diagram, group: int) -> Details:
        """What it should add about a group."""
        return Details()

    def heat(self, picture: Picture, measure: Measure) -> dict[int, Heat]:
        """By one of the story's `measures`, the heat of each box that has any."""
        return {}

    def picture_marks(self, picture: Picture) -> PictureMarks:
        diagram = picture.diagram
        weights = {row.weight for box in picture.boxes for row in box.rows if row.weight is not None}
        items = {weight: self.weight_marks(diagram, weight) for weight in weights}
        for box in picture.boxes:
            if box.kind != "outside":
                items[box.item] = self._remembered_marks(diagram, box.item)
        edges = {position: self.edge_marks(diagram, edge) for position, edge in enumerate(picture.edges)}
        heat = {measure: self.heat(picture, measure) for measure in self.measures}
        return PictureMarks(_without_empty(items), _without_empty(edges), heat)

    def _remembered_marks(self, diagram: Diagram, item: int) -> list[Mark]:
        key = diagram.key, item
        if key not in self._box_marks:
            self._box_marks[key] = self.marks(diagram, item)
        return self._box_marks[key]

    def seen_from(self, diagram: Diagram, step: int) -> tuple[Sequence[int], Sequence[int]]:
        """A step's `nodes` and `lit` in some diagram. From outside a function, the call stands for all inside."""
        for scene in self.steps[step].scenes:
            if scene.diagram == diagram.key:
                return scene.nodes, scene.lit
            for call in self.diagrams[scene.diagram].trail():
                if call.diagram.key == diagram.key:
                    return [call.node], ()
        return (), ()


def _without_empty(marks: dict[int, list[Mark]]) -> dict[int, list[Mark]]:
    return {key: listed for key, listed in marks.items() if listed}


def mark_at(marks: Sequence[Mark], step: int) -> Mark:
    """The mark that holds at a step."""
    position = bisect_right(marks, step, key=lambda mark: mark.step)
    return marks[position - 1] if position else Mark(0)
