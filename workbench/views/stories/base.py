"""The parts of a story."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from workbench.errors import ArgumentError
from workbench.graph import Array
from workbench.views.model.diagram import Sheet
from workbench.views.model.diagrams import Atlas
from workbench.views.model.picture import Edge, Scene


class Moment(NamedTuple):
    """One step: the nodes at work, the nodes to outline with them, and what to say."""

    sheet: str
    title: str
    text: str = ""
    nodes: Sequence[int] = ()
    lit: Sequence[int] = ()
    status: str = ""
    """A few figures that stay in one place from step to step."""


class Mark(NamedTuple):
    """How a box, a weight or an edge looks from a step on. `title` replaces the op's name."""

    step: int
    state: str
    note: str = ""
    title: str = ""


Cell: TypeAlias = str | tuple[str, float]
"""Text, or a pair of text and the number to sort it by."""
TableRow: TypeAlias = tuple[int, list[Cell]]


class Table(NamedTuple):
    """Rows, each with the step to which it jumps."""

    title: str
    columns: Sequence[str]
    rows: Sequence[TableRow]


class Tracks(NamedTuple):
    """Every mark of one scene: by item, and by the position of the edge. `heat` is a share of the most, and a label."""

    items: dict[int, list[Mark]]
    edges: dict[int, list[Mark]]
    heat: dict[int, tuple[float, str]]


class Details(NamedTuple):
    """Paragraphs and values, by their headings."""

    notes: Mapping[str, str] = {}
    values: Mapping[str, Array] = {}


MOST_ROWS = 2000


class Story:
    """Step 0 is the start, and step k is the state after k moments. This base class is the story with no steps."""

    def __init__(self, atlas: Atlas) -> None:
        self.atlas = atlas
        self.home = atlas.opening()
        """The sheet to show first."""
        self.moments = [Moment(self.home.key, "")]
        self.headline = ""
        self.notable: int | None = None
        """The step that a user should see first, such as a failure."""
        self.problem = ""
        """Why there are no steps, if something went wrong."""
        self.jumps: dict[str, list[int]] = {}
        self.tables: list[Table] = []
        self._marks: dict[tuple[str, int], list[Mark]] = {}
        self.extras: dict[str, Any] = {}
        """What only this story's stepper shows, as plain data."""

    @property
    def last(self) -> int:
        return len(self.moments) - 1

    @property
    def opening(self) -> int:
        """The step at which the stepper starts."""
        return self.last if self.notable is None else self.notable

    def checked(self, step: int) -> int:
        """A caller's step; a negative one counts from the end."""
        if isinstance(step, bool) or not hasattr(step, "__index__") or not -self.last - 1 <= step <= self.last:
            raise ArgumentError(f"There is no step {step!r}. Give a whole number from 0 to {self.last}.")
        return int(step) % (self.last + 1)

    def marks(self, sheet: Sheet, item: int) -> list[Mark]:
        """The marks of a box, in order."""
        failed = sheet.contradictions
        return [Mark(0, "error", "contradiction")] if any(sheet.outline.holds(item, n) for n in failed) else []

    def weight_marks(self, sheet: Sheet, node: int) -> list[Mark]:
        return []

    def edge_marks(self, sheet: Sheet, edge: Edge) -> list[Mark]:
        return []

    def details(self, sheet: Sheet, node: int, step: int) -> Details:
        """What the inspector should add about a node at a step."""
        return Details()

    def heat(self, scene: Scene) -> dict[int, tuple[float, str]]:
        return {}

    def tracks(self, scene: Scene) -> Tracks:
        sheet = scene.sheet
        weights = {row.item for box in scene.boxes for row in box.rows if row.kind == "weight" and row.item >= 0}
        items = {node: self.weight_marks(sheet, node) for node in weights}
        for item in (box.item for box in scene.boxes if box.kind != "outside"):
            if (sheet.key, item) not in self._marks:
                self._marks[sheet.key, item] = self.marks(sheet, item)
            items[item] = self._marks[sheet.key, item]
        edges = {position: self.edge_marks(sheet, edge) for position, edge in enumerate(scene.edges)}
        return Tracks({k: m for k, m in items.items() if m}, {k: m for k, m in edges.items() if m}, self.heat(scene))


def mark_at(marks: Sequence[Mark], step: int) -> Mark:
    position = bisect_right(marks, step, key=lambda mark: mark.step)
    return marks[position - 1] if position else Mark(0, "")


def seen_from(sheet: Sheet, moment: Moment) -> tuple[Sequence[int], Sequence[int]]:
    """A moment's nodes and outline on some sheet. From outside a function, the call stands for what happens in it."""
    if moment.sheet == sheet.key:
        return moment.nodes, moment.lit
    if moment.sheet.startswith(f"{sheet.key}/"):
        return [int(moment.sheet[len(sheet.key) + 1 :].partition(".")[0])], ()
    return (), ()
