"""What is particular to a host: the widget's messages and traits, and the contents of a report."""

from __future__ import annotations

from typing import Literal, TypedDict, final

from workbench.views.protocol.pages import (
    Choices,
    FeedList,
    ItemSummary,
    Opening,
    Overview,
    Preview,
    SizeRules,
)
from workbench.views.protocol.pictures import DiagramData, HeatData, Look, MarkData, PictureData, ViewData
from workbench.views.protocol.requests import AnyReply, KernelRequest
from workbench.views.protocol.stories import Labelled, StoryData
from workbench.views.protocol.words import Formula, Measure, Mode, Side, TextWithFormulas

# The widget's messages and traits


@final
class RequestMessage(TypedDict):
    id: str
    request: KernelRequest


@final
class NoticeMessage(TypedDict):
    """What does not wait for its turn: to cancel all work, or that a view has come or the last one gone."""

    notice: Literal["cancel", "shown", "gone"]


@final
class PollMessage(TypedDict):
    """Asks for the replies that are ready. The kernel sends nothing unasked, since a host may drop that."""

    poll: str


class ReplyMessage(TypedDict):
    """Its buffer is a `Success` or a `Failure`, gzipped."""

    id: str


class PollEndMessage(TypedDict):
    """Follows the replies to a poll."""

    polled: str
    progress: str
    """What the kernel is working on, if it has said."""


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


class StoredValue(TypedDict):
    title: str
    preview: int
    """A position in `Report.previews`."""


class StoredDescription(ItemSummary):
    values: list[StoredValue]


class StoredDetails(TypedDict):
    """What a story says of an item at its end."""

    notes: list[Labelled]
    values: list[StoredValue]


class StoredDiagram(DiagramData):
    """A diagram with every answer that can be asked of it."""

    pictures: list[StoredPicture]
    """The first view comes first."""
    opened: dict[int, int]
    """For a group that is closed at first, the position of the picture in which it is open."""
    closed: dict[int, int]
    """The same for closing a group that is open at first."""
    item_marks: dict[Mode, dict[int, list[MarkData]]]
    descriptions: list[StoredDescription]
    story_details: dict[Mode, dict[int, StoredDetails]]


class ReportOfTheModel(TypedDict):
    look: Look
    overview: Overview
    symbols: list[str]
    """The sizes of the inputs, for which a reader can give numbers."""
    texts: list[TextWithFormulas]
    formulas: list[Formula]
    previews: list[Preview]
    feeds: FeedList
    requirements: SizeRules
    stories: dict[Mode, StoryData]


class Report(ReportOfTheModel):
    diagrams: dict[str, StoredDiagram]
