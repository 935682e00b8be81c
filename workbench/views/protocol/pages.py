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
