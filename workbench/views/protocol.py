"""Everything that passes between Python and the browser, as JSON.

`static/protocol.d.ts` says the same to the JavaScript's type checker; `make protocol` writes it from this file.
An *item* is the number of a node or a group within a diagram, and a diagram goes by its key.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NotRequired, TypeAlias, TypedDict, final

Mode: TypeAlias = Literal["graph", "shapes", "costs", "folding", "execution", "functions", "compare"]
Measure: TypeAlias = Literal["time", "multiply_adds", "parameters", "memory", "error"]
Tone: TypeAlias = Literal["lit", "added", "error"]
Side: TypeAlias = Literal["before", "difference", "after", "result"]
RowKind: TypeAlias = Literal["name", "weight", "function", "end", "shape", "unknown"]
EdgeKind: TypeAlias = Literal["data", "control", "loop"]
JumpKind: TypeAlias = Literal[
    "unknown", "evaluation", "contradiction", "fold", "failure", "NaN", "dead", "function", "difference", "largest"
]
Operation: TypeAlias = Literal["//", "min", "max", "broadcast", "if"]
State: TypeAlias = Literal[
    "plain", "faded", "absent", "error",
    "waiting", "active", "ready", "started", "running", "dead",
    "added", "changed", "removed", "leaving",
]  # fmt: skip


# Formulas


class Formula(TypedDict):
    """A size, as a sum of terms."""

    terms: list[Term]


class Term(TypedDict):
    coefficient: str
    """In decimal digits, since it may be more than a JavaScript number holds."""
    factors: list[Factor]


class SymbolFactor(TypedDict):
    kind: Literal["symbol"]
    name: str


class OperationFactor(TypedDict):
    kind: Operation
    operands: list[Formula]
    """For `if`: the usual size, the test, and the size for when the test is 0."""


Factor: TypeAlias = SymbolFactor | OperationFactor


class TextWithFormulas(TypedDict):
    """Only a report has these, since only there does the browser put numbers into formulas."""

    plain: str
    parts: list[str | int]
    """Words, and the positions of formulas in `Report.formulas`."""


Wording: TypeAlias = str | TextWithFormulas


# Diagrams and pictures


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
    can_cut: bool
    """Whether its nodes have one value in a run of the model, and so can be outputs or inputs."""
    root: int
    """The outermost group. The items below it are nodes."""
    names: list[str]
    parent: list[int]
    ops: list[str]
    values: list[list[str]]
    """For each node, the other names of its tensors: as values, inputs or outputs. Empty if no node has any."""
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


class EdgeData(TypedDict):
    source: int
    target: int
    kind: EdgeKind
    route: Route | None
    """None for an edge that is drawn only while one of its ends is selected."""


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


# Stories


class Labelled(TypedDict):
    label: str
    text: str


class PlaceData(TypedDict):
    diagram: str
    node: int


class SceneData(TypedDict):
    """Where a step happens."""

    diagram: str
    nodes: Sequence[int]
    lit: Sequence[int]


class StepData(SceneData):
    title: str
    text: Wording
    status: str
    counterpart: NotRequired[SceneData]
    """Where it happens in the second graph of a comparison."""


class JumpData(TypedDict):
    kind: JumpKind
    steps: list[int]


class CellData(TypedDict):
    text: str
    value: float | None
    """The number to sort by, in a column of numbers."""


class TableRowData(TypedDict):
    target: int | PlaceData | None
    """The step or the node to which it leads."""
    cells: list[CellData]


class TableData(TypedDict):
    title: str
    columns: Sequence[str]
    rows: list[TableRowData]
    measure: Measure | None
    """If given, the table shows only while this measure is chosen."""


class TimelineData(TypedDict):
    """The lists after `threads` have an entry for each step from 1 on. Times are in microseconds."""

    peak: str
    total: str
    threads: list[str]
    lane: list[int]
    start: list[int]
    duration: list[int]
    memory: list[int]


class StoryData(TypedDict):
    home: str
    second: str | None
    """The diagram that stands beside it, in a comparison."""
    result: str | None
    opening: int
    measures: Sequence[Measure]
    """What its heat can show."""
    heat: Measure | None
    """What that shows at first."""
    totals: list[Labelled]
    problem: str
    steps: list[StepData]
    jumps: list[JumpData]
    tables: list[TableData]
    timeline: TimelineData | None


# The side panel


class Histogram(TypedDict):
    counts: list[int]
    minimum: str
    maximum: str


class Thumbnail(TypedDict):
    width: int
    height: int
    channels: int
    pixels: str
    """A byte for each channel of each pixel, in base64."""
    caption: str


class Corner(TypedDict):
    """The first few elements of a value."""

    rows: list[list[str]]
    slice: str
    """Which elements these are; empty if they are all."""


class Preview(TypedDict):
    """A tensor's value in a few kilobytes."""

    title: str
    type: str
    statistics: list[Labelled]
    corner: Corner
    histogram: Histogram | None
    thumbnail: Thumbnail | None


class NodeLink(TypedDict):
    item: int | None
    """None if the graph lacks the node."""
    name: str
    role: str
    detail: Wording


class LinkSection(TypedDict):
    title: str
    links: list[NodeLink]


class OutputData(TypedDict):
    label: str
    type: Wording


class Reason(TypedDict):
    question: str
    answer: str
    chain: list[int]
    """The nodes to light up."""


class CalleeData(TypedDict):
    label: str
    name: str


class OpCount(TypedDict):
    op: str
    count: int


class StoryDetails(TypedDict):
    """The part of a node's description that depends on the mode and the step."""

    notes: list[Labelled]
    values: list[Preview]


class Description(StoryDetails):
    """What the inspector shows of a node or a group."""

    name: str
    heading: str
    kind: str
    problem: str
    outputs: list[OutputData]
    reasons: list[Reason]
    callees: list[CalleeData]
    links: list[LinkSection]
    attributes: list[Labelled]
    ops: list[OpCount]


class EndData(TypedDict):
    """An input or an output of the model."""

    name: str
    node: int | None
    type: Wording
    likely: bool
    shape: str | None
    """As a user would type it; None for an unknown rank."""
    value: str
    """The value to which the user has fixed it, if any."""


class EndList(TypedDict):
    first: list[EndData]
    total: int


class RequirementData(TypedDict):
    """Something that the input sizes must meet, and the node that demands it."""

    statement: str
    reason: str
    place: PlaceData | None


class Refusal(TypedDict):
    reason: str
    ops: list[str]


class Overview(TypedDict):
    """The model's summary."""

    source: str
    modes: list[Mode]
    nodes: int
    functions: int
    parameters: int
    weights: str
    problems: list[str]
    inputs: EndList
    outputs: EndList
    signatures: list[str]
    signature: str | None
    call: str
    ops: list[OpCount]
    cannot_run: list[Refusal]
    blocking: list[str]


class Choices(TypedDict):
    """What the user has chosen in the widget."""

    passes: str
    pipeline: str
    """The passes that the folding mode shows, also when none are chosen."""
    has_given_passes: bool
    executor: str
    has_given_trace: bool
    code: str
    edit_count: int
    file_name: str
    """Where the result is saved unless the user says otherwise."""
    can_save_a_folder: bool


class FeedData(TypedDict):
    name: str
    type: str
    """What the tensor takes."""
    origin: str
    is_given: bool
    text: str
    """What the user typed for it, if anything."""
    value: Preview | None


class FeedList(TypedDict):
    feeds: list[FeedData]
    total: int
    problem: str


class PaneData(TypedDict):
    diagram: DiagramData
    picture: MarkedPicture


class Opening(PaneData):
    """All that the first picture needs."""

    look: Look
    overview: Overview
    mode: Mode
    story: StoryData
    second: PaneData | None
    """For a comparison."""


# Requests that a kernel and a report both answer


class StoryRequest(TypedDict):
    method: Literal["story"]
    mode: Mode


class DiagramRequest(TypedDict):
    method: Literal["diagram"]
    key: str


class PictureRequest(TypedDict):
    """A view of a diagram, by default the first, after focusing on nodes, closing a group or revealing some items."""

    method: Literal["picture"]
    mode: Mode
    diagram: str
    view: ViewData | None
    focus: NotRequired[list[int]]
    close: NotRequired[int]
    reveal: NotRequired[list[int]]


class InspectRequest(TypedDict):
    method: Literal["inspect"]
    mode: Mode
    diagram: str
    item: int
    step: int


class BodiesRequest(TypedDict):
    """A diagram with the bodies of the functions that it calls, directly or not, to search in."""

    method: Literal["bodies"]
    key: str


class FeedsRequest(TypedDict):
    method: Literal["feeds"]


class RequirementsRequest(TypedDict):
    method: Literal["requirements"]


LastingQuery: TypeAlias = (
    StoryRequest | DiagramRequest | BodiesRequest | PictureRequest | FeedsRequest | RequirementsRequest
)
Query: TypeAlias = LastingQuery | InspectRequest


# Requests that need a kernel


class PairRequest(TypedDict):
    """The two values of the pair that a step of a comparison shows, and their difference."""

    method: Literal["pair"]
    step: int


class CheckRequest(TypedDict):
    method: Literal["check"]


class SaveRequest(TypedDict):
    method: Literal["save"]
    path: str
    insists: bool
    """Whether to save in spite of an old file, or of what is wrong with the graph."""


class CodeRequest(TypedDict):
    """The Python that saves the result under this path."""

    method: Literal["code"]
    path: str


class ExportRequest(TypedDict):
    method: Literal["export"]
    format: str
    theme: str


class CutRequest(TypedDict):
    method: Literal["cut"]
    diagram: str
    node: int
    side: Literal["output", "input"]


class FixRequest(TypedDict):
    method: Literal["fix"]
    name: str
    shape: NotRequired[str]
    value: NotRequired[str]


class ChooseRequest(TypedDict):
    method: Literal["choose"]
    passes: NotRequired[str]
    executor: NotRequired[str]


class Upload(TypedDict):
    name: str
    base64: str


class FeedRequest(TypedDict):
    """Feeds the tensor `name`, or with an empty one those that a file has. With nothing to feed, it is generated."""

    method: Literal["feed"]
    name: str
    text: NotRequired[str]
    path: NotRequired[str]
    upload: NotRequired[Upload]


class UndoRequest(TypedDict):
    method: Literal["undo"]


EditRequest: TypeAlias = CutRequest | FixRequest | ChooseRequest | FeedRequest | UndoRequest
Question: TypeAlias = Query | PairRequest | CheckRequest | SaveRequest | CodeRequest
KernelRequest: TypeAlias = Question | ExportRequest | EditRequest


class Verdict(TypedDict):
    """How a check or a save went. If nothing was saved but could be, `way_on` is the label of the button for that."""

    good: bool
    text: str
    way_on: NotRequired[str]


class ExportedFile(TypedDict):
    base64: str


class Replies(TypedDict):
    """The reply to each method. An edit has none: the widget's state changes instead."""

    story: StoryData
    diagram: DiagramData
    bodies: list[DiagramData]
    picture: MarkedPicture
    inspect: Description
    feeds: FeedList
    requirements: list[RequirementData]
    pair: StoryDetails
    code: str
    check: Verdict
    save: Verdict
    export: ExportedFile
    cut: None
    fix: None
    choose: None
    feed: None
    undo: None


AnyReply: TypeAlias = (
    StoryData
    | DiagramData
    | list[DiagramData]
    | MarkedPicture
    | Description
    | FeedList
    | list[RequirementData]
    | StoryDetails
    | str
    | Verdict
    | ExportedFile
    | None
)


# The widget's messages and traits


@final
class RequestMessage(TypedDict):
    id: str
    request: KernelRequest


@final
class NoticeMessage(TypedDict):
    """What does not wait for its turn: to cancel all work, or that a view has come or the last one gone."""

    notice: Literal["cancel", "shown", "gone"]


class ReplyMessage(TypedDict):
    """Its buffer is a `Success` or a `Failure`, gzipped."""

    id: str


class ProgressMessage(TypedDict):
    progress: str


class Success(TypedDict):
    reply: AnyReply


class Failure(TypedDict):
    error: str


class WidgetState(TypedDict):
    """What the trait `_state` holds, gzipped. It is sent ahead, so that it shows even while the kernel is busy."""

    opening: Opening
    choices: Choices


class ShownPane(TypedDict):
    diagram: str
    view: ViewData


class Shown(TypedDict):
    """What the browser shows, as the trait `_shown` has it, so that Python can draw the same."""

    mode: Mode
    selection: str
    side: Side
    heat: Measure | None
    panes: list[ShownPane]


# Reports


class StoredPicture(PictureData):
    """Marks are by mode. Those of items are the same in every picture, so the diagram has them."""

    edge_marks: dict[Mode, dict[int, list[MarkData]]]
    heat: dict[Mode, dict[Measure, dict[int, HeatData]]]


class StoredDiagram(DiagramData):
    """A diagram with every answer that can be asked of it."""

    pictures: list[StoredPicture]
    """The first view comes first."""
    opened: dict[int, int]
    """For a group that is closed at first, the position of the picture in which it is open."""
    closed: dict[int, int]
    """The same for closing a group that is open at first."""
    item_marks: dict[Mode, dict[int, list[MarkData]]]
    descriptions: list[Description]
    story_details: dict[Mode, dict[int, StoryDetails]]


class Report(TypedDict):
    look: Look
    overview: Overview
    symbols: list[str]
    """The sizes of the inputs, for which a reader can give numbers."""
    formulas: list[Formula]
    feeds: FeedList
    requirements: list[RequirementData]
    stories: dict[Mode, StoryData]
    diagrams: dict[str, StoredDiagram]
