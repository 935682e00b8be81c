"""What the side panel shows, and all that an explorer opens with."""

from __future__ import annotations

from typing import Literal, TypedDict

from workbench.views.protocol.pictures import DiagramData, Look, MarkedPicture
from workbench.views.protocol.stories import Labelled, PlaceData, StoryData
from workbench.views.protocol.words import Mode, Wording


class Histogram(TypedDict):
    counts: list[int]
    minimum: str
    maximum: str


class Tile(TypedDict):
    """One small picture: a feature map, a filter, a photo or a matrix."""

    number: int
    width: int
    height: int
    channels: int
    pixels: str
    """A byte for each channel of each pixel, in base64."""
    range: str
    """That of its numbers, in words."""


class Sheet(TypedDict):
    """Some of the tiles of one entry of a batch."""

    tiles: list[Tile]
    noun: str
    """What a tile is; empty if there is only one."""
    total: int
    per_sheet: int
    entry: int
    entries: int
    caption: str


class Score(TypedDict):
    index: int
    label: str
    text: str


class Ranking(TypedDict):
    """The best classes of one entry of a batch."""

    title: str
    scores: list[Score]


class Corner(TypedDict):
    """A few elements of a value: the first, or those around one that matters."""

    rows: list[list[str]]
    slice: str
    """Which elements these are; empty if they are all."""
    marked: int | None
    """The one that matters, counted row by row."""


class Preview(TypedDict):
    """A tensor's value in a few kilobytes."""

    title: str
    type: str
    statistics: list[Labelled]
    corner: Corner
    histogram: Histogram | None
    sheet: Sheet | None
    rankings: list[Ranking]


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
    loops: int
    """How many loops lie around the node, if its values can be asked for in any iteration."""


class ItemSummary(TypedDict):
    """What the inspector shows of a node or a group in every mode, but for its values."""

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


class Description(ItemSummary, StoryDetails):
    """What the inspector shows of a node or a group."""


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


class MisfitData(TypedDict):
    """Input sizes at which the model cannot run."""

    text: str
    offer: str
    """The nearest sizes that fit, in words; empty if none were found."""


class SizeRules(TypedDict):
    """What the open sizes must meet; or with a `misfit`, what the fixed or fed ones should."""

    requirements: list[RequirementData]
    misfit: MisfitData | None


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
    sizes: list[Labelled]
    """Each name of an input size, with its number if it has one."""
    executor: str
    has_given_trace: bool
    code: str
    edit_count: int
    file_name: str
    """Where the result is saved unless the user says otherwise."""
    can_save_a_folder: bool


class FeedSetting(TypedDict):
    """What the user may say of a picture or a sound, and has said."""

    kind: Literal["pixels", "rate"]
    text: str


class FeedData(TypedDict):
    name: str
    type: str
    """What the tensor takes."""
    origin: str
    is_given: bool
    text: str
    """What the user typed for it, if anything."""
    setting: FeedSetting | None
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
