"""Paints the two graphs of a comparison side by side, under one caption."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from workbench.views.layout.placing import MARGIN
from workbench.views.still.figures import Arrow, DisplayList, Figure, Label, Point, Rectangle
from workbench.views.still.paint import caption_lines, paint
from workbench.views.still.snapshot import Snapshot
from workbench.views.theme import THEMES

_GAP = 8
_LINE = 17


def titled(snapshots: Sequence[Snapshot]) -> list[Snapshot]:
    """Each with its place in the comparison in its title, and without the caption that they share."""
    sides = zip(("First", "Second"), snapshots, strict=True)
    return [replace(snapshot, title=f"{side}: {snapshot.title}", caption="") for side, snapshot in sides]


def paint_beside(snapshots: Sequence[Snapshot], theme: str) -> DisplayList:
    colours = THEMES[theme]
    halves = [paint(snapshot, theme) for snapshot in titled(snapshots)]
    width = sum(half.width + _GAP for half in halves) + _GAP
    lines = caption_lines(snapshots[0].caption, int((min(width, 1200) - 2 * MARGIN) / 6.8))
    top = 16 + _LINE * len(lines)
    height = top + max(half.height for half in halves) + _GAP
    figures: list[Figure] = [Rectangle(0, 0, width, height, 6, colours["panel"])]
    figures += [Label(MARGIN, 22 + _LINE * row, line, colours["ink"], 13) for row, line in enumerate(lines)]
    left = _GAP
    for half in halves:
        figures += [_moved(figure, left, top) for figure in half.figures]
        left += half.width + _GAP
    return DisplayList(width, height, figures)


def _moved(figure: Figure, across: float, down: float) -> Figure:
    def moved(points: Sequence[Point]) -> list[Point]:
        return [(x + across, y + down) for x, y in points]

    if isinstance(figure, Arrow):
        return figure._replace(curve=moved(figure.curve), head=moved(figure.head))
    return figure._replace(x=figure.x + across, y=figure.y + down)
