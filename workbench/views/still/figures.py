"""The few kinds of figure of which a still picture is made."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from workbench.views.model.boxes import ROW_SIZE

Point: TypeAlias = tuple[float, float]


class Rectangle(NamedTuple):
    """A rectangle with rounded corners."""

    x: float
    y: float
    width: float
    height: float
    radius: float
    fill: str | None
    stroke: str | None = None
    thickness: float = 1
    dashed: bool = False
    tooltip: str = ""


class Arrow(NamedTuple):
    """A cubic Bézier path, and the triangle at its end."""

    curve: Sequence[Point]
    head: Sequence[Point]
    colour: str
    dashed: bool


class Label(NamedTuple):
    """One line of text, on the baseline `y`."""

    x: float
    y: float
    text: str
    colour: str
    size: float = ROW_SIZE
    bold: bool = False
    anchor: str = "start"


Figure: TypeAlias = Rectangle | Arrow | Label


class DisplayList(NamedTuple):
    """A whole image as figures, from back to front."""

    width: int
    height: int
    figures: list[Figure]
