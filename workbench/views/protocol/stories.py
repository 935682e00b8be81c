"""The steps and the tables of a mode."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from workbench.views.protocol.words import JumpKind, Measure, Wording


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


class RangeChart(TypedDict):
    """A histogram of a tensor's values, in bins of one width from `low` to `high`."""

    title: str
    tensor: str
    counts: list[int]
    low: float
    high: float
    needed: list[float]
    """The least and the greatest value."""
    held: list[float] | None
    """The least and the greatest that its quantized type can hold."""


class StepData(SceneData):
    title: str
    text: Wording
    status: str
    counterpart: NotRequired[SceneData]
    """Where it happens in the second graph of a comparison."""
    chart: NotRequired[RangeChart]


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
