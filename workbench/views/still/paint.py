"""Turns a still into a flat list of figures, which `render` writes as SVG or PNG."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from workbench.views.layout.placing import MARGIN
from workbench.views.model.boxes import HEADER, PADDING, ROW, ROW_SIZE, TITLE_SIZE, Box
from workbench.views.model.picture import Edge
from workbench.views.still.snapshot import Still
from workbench.views.stories.base import Mark
from workbench.views.text import clipped, printable, text_width
from workbench.views.theme import KINDS, THEMES

Point: TypeAlias = tuple[float, float]


class Rectangle(NamedTuple):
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
    curve: Sequence[Point]
    head: Sequence[Point]
    colour: str
    dashed: bool


class Label(NamedTuple):
    x: float
    y: float
    text: str
    colour: str
    size: float = ROW_SIZE
    bold: bool = False
    anchor: str = "start"


Figure: TypeAlias = Rectangle | Arrow | Label


class Painting(NamedTuple):
    width: int
    height: int
    figures: list[Figure]


STATE_COLOURS = {
    "error": "error",
    "removed": "error",
    "added": "added",
    "changed": "added",
    "ready": "accent",
    "running": "accent",
    "leaving": "lit",
}
_FAINT = {"waiting": 0.4, "faded": 0.4, "dead": 0.4, "removed": 0.45}
_ROW_COLOURS = {"name": "muted", "weight": "muted", "function": "accent", "end": "accent", "unknown": "unknown"}
_NARROWEST, _MOST_CAPTION_LINES, _LINE = 440, 8, 16


def mixed(colour: str, background: str, share: float) -> str:
    """`share` of a colour over a background."""
    parts = (int(colour[i : i + 2], 16) * share + int(background[i : i + 2], 16) * (1 - share) for i in (1, 3, 5))
    return "#" + "".join(f"{round(part):02x}" for part in parts)


def paint(still: Still, theme: str) -> Painting:
    return _Painter(still, theme).paint()


class _Painter:
    def __init__(self, still: Still, theme: str) -> None:
        self.still = still
        self.colours = THEMES[theme]
        self.figures: list[Figure] = []
        self.width = max(math.ceil(still.scene.width), _NARROWEST)
        self.left = (self.width - still.scene.width) // 2
        self.top = 0.0

    def colour(self, name: str, strength: float = 1) -> str:
        return mixed(self.colours.get(name, name), self.colours["canvas"], strength)

    def paint(self) -> Painting:
        scene = self.still.scene
        self.top = self._caption()
        for frame in scene.frames:
            x, y = frame.x + self.left, frame.y + self.top
            self.figures.append(
                Rectangle(x, y, frame.width, frame.height, 8, self.colour("frame"), self.colour("border", 0.55))
            )
        for position, edge in enumerate(scene.edges):
            self._edge(edge, self.still.edge_mark(position))
        for frame in scene.frames:
            x, y, width = frame.x + self.left + 10, frame.y + self.top, text_width(frame.title, TITLE_SIZE, bold=True)
            self.figures.append(Rectangle(x - 2, y + 4, width + 4, 15, 3, self.colour("frame")))
            self.figures.append(Label(x, y + 16, frame.title, self.colour("muted"), TITLE_SIZE, bold=True))
        for box in scene.boxes:
            self._box(box, self.still.mark(box.item))
        self._edge_values()
        height = math.ceil(self._legend(self.top + scene.height))
        ground = Rectangle(0.5, 0.5, self.width - 1, height - 1, 6, self.colours["canvas"], self.colours["line"])
        return Painting(self.width, height, [ground, *self.figures])

    def _caption(self) -> float:
        columns = int((min(self.width, 1000) - 2 * MARGIN) / 6.2)
        lines = [part for line in self.still.caption.split("\n") for part in textwrap.wrap(clipped(line, 600), columns)]
        if len(lines) > _MOST_CAPTION_LINES:
            lines[_MOST_CAPTION_LINES - 1 :] = ["…"]
        title = clipped(self.still.title, int(columns * 0.85))
        self.figures.append(Label(MARGIN, 24, title, self.colour("ink"), 13, bold=True))
        self.figures += [Label(MARGIN, 42 + _LINE * n, line, self.colour("muted"), 12) for n, line in enumerate(lines)]
        return 28 + _LINE * len(lines)

    def _edge(self, edge: Edge, mark: Mark) -> None:
        if edge.hidden or mark.state == "absent":
            return
        *curve, tip = [(x + self.left, y + self.top) for x, y in edge.points]
        name = STATE_COLOURS.get(mark.state, "loop" if edge.kind == "loop" else "edge")
        dashed = edge.kind != "data" or mark.state in ("dead", "removed")
        self.figures.append(Arrow(curve, _head(curve[-1], tip), self.colour(name, _FAINT.get(mark.state, 1)), dashed))

    def _edge_values(self) -> None:
        boxes, labelled = {box.item: box for box in self.still.scene.boxes}, set()
        for position, edge in enumerate(self.still.scene.edges):
            if (note := self.still.edge_mark(position).note) and not edge.hidden and edge.source not in labelled:
                labelled.add(edge.source)
                box, width = boxes[edge.source], text_width(note, 10) + 8
                x = min(max(edge.points[0][0], box.x), box.x + box.width) - 4 - width / 2 + self.left
                y = box.y + box.height + self.top
                self.figures.append(Rectangle(x - width / 2, y + 1, width, 13, 4, self.colour("canvas")))
                self.figures.append(Label(x, y + 11, note, self.colour("accent"), 10, anchor="middle"))

    def _box(self, box: Box, mark: Mark) -> None:
        if mark.state == "absent":
            return
        x, y, add = box.x + self.left, box.y + self.top, self.figures.append
        strength = 1 if box.item in self.still.current else _FAINT.get(mark.state, 1)
        border = self.colour(STATE_COLOURS.get(mark.state, "border"), max(strength, 0.6))
        if ring := "accent" if box.item in self.still.current else "lit" if box.item in self.still.lit else None:
            add(Rectangle(x - 4, y - 4, box.width + 8, box.height + 8, 8, None, self.colour(ring), 2.5))
        if box.kind == "group":
            add(Rectangle(x + 3, y + 3, box.width, box.height, 5, self.colour("scope", strength), border))
        fill = self.colour({"group": "scope", "outside": "canvas"}.get(box.kind, "card"), strength)
        share, seconds = self.still.heat.get(box.item, (0, ""))
        add(Rectangle(x, y, box.width, box.height, 5, mixed(self.colours["lit"], fill, share * 0.6), tooltip=box.name))
        ink = self.colour("muted" if box.kind == "outside" else "ink", strength)
        if box.kind in KINDS:
            kind = KINDS["constant" if mark.title == "Const" else box.kind]
            add(Rectangle(x, y, box.width, HEADER, 5, self.colour(kind.fill, strength)))
            add(Rectangle(x, y + 10, box.width, HEADER - 10 if box.rows else 0, 0, self.colour(kind.fill, strength)))
            ink = kind.ink if strength == 1 else self.colour("ink", 0.7)
        for position, stripe in enumerate(box.stripes):
            height = (box.height - 8) / len(box.stripes)
            add(Rectangle(x + 1, y + 4 + position * height, 3, height, 0, self.colour(KINDS[stripe].fill, strength)))
        dashed = box.kind == "outside" or mark.state in ("dead", "removed", "ready", "leaving")
        add(Rectangle(x, y, box.width, box.height, 5, None, border, 2 if mark.state in STATE_COLOURS else 1, dashed))
        add(Label(x + PADDING, y + 14.5, mark.title or box.title, ink, TITLE_SIZE, bold=True))
        self._rows(box, mark, strength)
        if note := seconds or mark.note or (f"+{box.hidden_edges:,} edges" if box.hidden_edges > 1 else ""):
            colour, width = self.colour(STATE_COLOURS.get(mark.state, "muted")), text_width(note, 10) + 10
            add(Rectangle(x + box.width - width + 6, y - 9, width, 14, 7, self.colour("panel"), colour))
            add(Label(x + box.width - width / 2 + 6, y + 1.5, note, colour, 10, anchor="middle"))

    def _rows(self, box: Box, mark: Mark, strength: float) -> None:
        for position, row in enumerate(box.rows):
            state = self.still.mark(row.item).state if row.kind == "weight" else ""
            if state == "absent" or (row.kind in ("shape", "unknown") and mark.state in ("waiting", "active")):
                continue
            name = STATE_COLOURS.get(state) or _ROW_COLOURS.get(row.kind, "ink")
            colour = self.colour(name, max(strength, 0.55) * _FAINT.get(state, 1))
            x, y = box.x + self.left + PADDING, box.y + self.top + HEADER + ROW * position + 13
            self.figures.append(Label(x, y, row.key or row.text, colour))
            if row.key:
                self.figures.append(Label(x + box.width - 2 * PADDING, y, row.text, colour, anchor="end"))

    def _legend(self, y: float) -> float:
        scene, x = self.still.scene, float(MARGIN)
        kinds = {kind for box in scene.boxes for kind in (box.kind, *box.stripes)}
        entries = [(kind.fill, kind.meaning, False) for key, kind in KINDS.items() if key in kinds]
        edges, states = {e.kind for e in scene.edges if not e.hidden}, {m.state for m in self.still.marks.values()}
        lines = (("control", "edge", "control edge"), ("loop", "loop", "next iteration"))
        entries += [(self.colour(name), meaning, True) for kind, name, meaning in lines if kind in edges]
        entries += [(self.colour(STATE_COLOURS[s]), s, True) for s in ("removed", "added", "changed") if s in states]
        for colour, meaning, is_line in entries:
            width = text_width(meaning, 10) + 28
            x, y = (MARGIN, y + _LINE) if x + width > self.width else (x, y)
            self.figures.append(Rectangle(x, y + 4 * is_line, 10, 2 if is_line else 10, 0 if is_line else 2, colour))
            self.figures.append(Label(x + 14, y + 9, printable(meaning), self.colour("muted"), 10))
            x += width
        return y + _LINE + 6


def _head(base: Point, tip: Point) -> list[Point]:
    length = math.dist(base, tip) or 1
    across, along = (tip[1] - base[1]) / length * 3, (tip[0] - base[0]) / length * 3
    return [tip, (base[0] + across, base[1] - along), (base[0] - across, base[1] + along)]
