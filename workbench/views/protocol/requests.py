"""What the browser asks, and the reply to each request."""

from __future__ import annotations

from typing import Literal, NotRequired, TypeAlias, TypedDict

from workbench.views.protocol.pages import Description, FeedList, Sheet, SizeRules, StoryDetails
from workbench.views.protocol.pictures import DiagramData, MarkedPicture, ViewData
from workbench.views.protocol.stories import StoryData
from workbench.views.protocol.words import Mode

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
    iteration: NotRequired[str]
    """As typed: that in which to show a node of a loop, in place of the step's."""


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


class SheetRequest(TypedDict):
    """Other tiles of a value that came with the reply to `source`. A feed's value goes by the feed's name."""

    method: Literal["sheet"]
    source: InspectRequest | FeedsRequest | PairRequest
    title: str
    entry: int
    first: int
    enlarged: bool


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


class SizeRequest(TypedDict):
    """Gives a named size a number in all inputs. Empty text opens it again."""

    method: Literal["size"]
    name: str
    text: str


class FitRequest(TypedDict):
    """Fixes the inputs' shapes to the nearest that the model takes."""

    method: Literal["fit"]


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


class PrepareRequest(TypedDict):
    """Gives the range of the picture that the tensor `name` is fed, or the rate of its sound."""

    method: Literal["prepare"]
    name: str
    text: str


class UndoRequest(TypedDict):
    method: Literal["undo"]


EditRequest: TypeAlias = (
    CutRequest | FixRequest | SizeRequest | FitRequest | ChooseRequest | FeedRequest | PrepareRequest | UndoRequest
)
Question: TypeAlias = Query | PairRequest | SheetRequest | CheckRequest | SaveRequest | CodeRequest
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
    requirements: SizeRules
    sheet: Sheet
    pair: StoryDetails
    code: str
    check: Verdict
    save: Verdict
    export: ExportedFile
    cut: None
    fix: None
    size: None
    fit: None
    choose: None
    feed: None
    prepare: None
    undo: None


AnyReply: TypeAlias = (
    StoryData
    | DiagramData
    | list[DiagramData]
    | MarkedPicture
    | Description
    | FeedList
    | SizeRules
    | Sheet
    | StoryDetails
    | str
    | Verdict
    | ExportedFile
    | None
)
