"""Diagrams, their laid-out pictures, and the marks on those."""

from __future__ import annotations

from typing import NotRequired, TypedDict

from workbench.views.protocol.words import EdgeKind, Measure, RowKind, State, Tone, Wording


class Look(TypedDict):
    """The measures with which boxes were sized, and what each kind of op means."""

    header: int
    row: int
    padding: int
    longest_shape: int
    kinds: dict[str, str]


class CallerData(TypedDict):
    diagram: str
    title: str
    node: int


class DiagramData(TypedDict):
    """What the browser needs to search a graph, to walk its edges, and to find the box in which a node lies."""

    key: str
    title: str
    trail: list[CallerData]
    """The calls that lead here, outermost first."""
    path: str
    """What comes before the name of a node in its full name."""
    can_cut: bool
    """Whether its nodes have one value in a run of the model, and so can be outputs or inputs."""
    root: int
    """The outermost group. The items below it are nodes."""
    names: list[str]
    parent: list[int]
    ops: list[str]
    aliases: list[list[str]]
    """For each node, its other names: of its tensors, and those that its box shows. Empty if no node has any."""
    sources: list[list[int]]


class ViewData(TypedDict):
    """Which groups are open. With `root`, only that group is shown; with `only`, those nodes."""

    open: list[int]
    root: int | None
    only: list[int] | None
    stored: NotRequired[int]
    """In a report, the position of its picture in `StoredDiagram.pictures`."""


class PointData(TypedDict):
    x: float
    y: float


class Area(PointData):
    width: float
    height: float


class FrameData(Area):
    item: int
    title: str


class RowData(TypedDict):
    kind: RowKind
    text: Wording
    key: str
    weight: int | None
    callee: int | None
    born: int
    died: int | None
    """The steps at which the node starts and stops taking the weight."""
    is_succeeded: bool
    """Whether another row shows the same weight from then on."""


class BoxData(FrameData):
    kind: str
    rows: list[RowData]
    stripes: list[str]
    hidden_edges: int
    main_callee: int | None


class Route(TypedDict):
    curve: list[PointData]
    """The points of a cubic Bezier path."""
    tip: PointData


class CodesData(PointData):
    """The mark of a quantized edge, by its middle. `item` is the node that quantizes."""

    item: int
    text: str
    width: float


class EdgeData(TypedDict):
    source: int
    target: int
    kind: EdgeKind
    route: Route | None
    """None for an edge that is drawn only while one of its ends is selected."""
    codes: NotRequired[CodesData]


class PictureData(TypedDict):
    view: ViewData
    width: float
    height: float
    frames: list[FrameData]
    boxes: list[BoxData]
    edges: list[EdgeData]


class MarkData(TypedDict):
    """How a box, a weight or an edge looks from a step on. Empty text leaves a box its own title or kind."""

    step: int
    state: State
    note: str
    title: str
    kind: str


class HeatData(TypedDict):
    share: float
    label: str
    tone: Tone


class MarksData(TypedDict):
    """A story's marks on one picture: by item, and by the position of the edge."""

    items: dict[int, list[MarkData]]
    edges: dict[int, list[MarkData]]
    heat: dict[Measure, dict[int, HeatData]]


class MarkedPicture(PictureData):
    marks: MarksData
