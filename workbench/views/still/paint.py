"""Turns a snapshot into a flat list of figures, which `render` writes as SVG or PNG."""

from __future__ import annotations

import math
import textwrap

from workbench.views.layout.placing import MARGIN
from workbench.views.model.boxes import HEADER, PADDING, ROW, TITLE_SIZE, Box
from workbench.views.model.picture import Edge
from workbench.views.still.figures import Arrow, DisplayList, Figure, Label, Point, Rectangle
from workbench.views.still.snapshot import Snapshot
from workbench.views.stories.base import Heat, Mark
from workbench.views.text import clipped, text_width
from workbench.views.theme import KINDS, THEMES

STATE_COLOURS = {
    "error": "error",
    "removed": "error",
    "added": "added",
    "changed": "added",
    "ready": "accent",
    "running": "accent",
    "leaving": "lit",
    "warning": "lit",
}
_FAINT = {"waiting": 0.4, "faded": 0.4, "dead": 0.4, "removed": 0.45}
_ROW_COLOURS = {"name": "muted", "weight": "muted", "function": "accent", "end": "accent", "unknown": "unknown"}
_ERROR_TONES = {"added": "agrees", "error": "differs", "lit": "differs, but heals"}
_FILLS = {"group": "scope", "outside": "canvas"}
_HOTTEST = 0.45  # the share of its colour that a box takes on
_NARROWEST = 440
_LINE = 16
_NOTE_LINE = 11
_MOST_CAPTION_LINES = 8


def mixed(colour: str, background: str, share: float) -> str:
    """`share` of a colour over a background."""
    parts = (int(colour[i : i + 2], 16) * share + int(background[i : i + 2], 16) * (1 - share) for i in (1, 3, 5))
    return "#" + "".join(f"{round(part):02x}" for part in parts)


def paint(snapshot: Snapshot, theme: str) -> DisplayList:
    return _Painter(snapshot, theme).paint()


def caption_lines(caption: str, columns: int) -> list[str]:
    lines = [part for line in caption.split("\n") for part in textwrap.wrap(clipped(line, 600), columns)]
    if len(lines) > _MOST_CAPTION_LINES:
        lines[_MOST_CAPTION_LINES - 1 :] = ["…"]
    return lines


class _Painter:
    """Collects the figures of one snapshot. `left` and `top` are where its picture begins, below the caption."""

    def __init__(self, snapshot: Snapshot, theme: str) -> None:
        self.snapshot = snapshot
        self.colours = THEMES[theme]
        self.figures: list[Figure] = []
        self.boxes = {box.item: snapshot.shrunk(box) for box in snapshot.picture.boxes}
        self.width = max(math.ceil(snapshot.picture.width), _NARROWEST)
        self.left = (self.width - snapshot.picture.width) // 2
        self.top = 0.0

    def colour(self, name: str, strength: float = 1) -> str:
        """A colour of the theme by name, or any other by its code, faded into the canvas."""
        return mixed(self.colours.get(name, name), self.colours["canvas"], strength)

    def paint(self) -> DisplayList:
        picture = self.snapshot.picture
        frames = self.snapshot.frames()
        self.top = self._caption()
        for frame in frames:
            x, y = frame.x + self.left, frame.y + self.top
            self.figures.append(
                Rectangle(x, y, frame.width, frame.height, 8, self.colour("frame"), self.colour("border", 0.55))
            )
        for position, edge in enumerate(picture.edges):
            self._edge(edge, self.snapshot.edge_mark(position))
        for frame in frames:
            x, y = frame.x + self.left + 10, frame.y + self.top
            width = text_width(frame.title, TITLE_SIZE, bold=True)
            self.figures.append(Rectangle(x - 2, y + 4, width + 4, 15, 3, self.colour("frame")))
            self.figures.append(Label(x, y + 16, frame.title, self.colour("muted"), TITLE_SIZE, bold=True))
        for box in self.boxes.values():
            self._box(box, self.snapshot.mark(box.item))
        self._edge_values()
        height = math.ceil(self._legend(self.top + picture.height))
        ground = Rectangle(0.5, 0.5, self.width - 1, height - 1, 6, self.colours["canvas"], self.colours["line"])
        return DisplayList(self.width, height, [ground, *self.figures])

    def _caption(self) -> float:
        columns = int((min(self.width, 1000) - 2 * MARGIN) / 6.2)
        lines = caption_lines(self.snapshot.caption, columns)
        title = clipped(self.snapshot.title, int(columns * 0.85))
        self.figures.append(Label(MARGIN, 24, title, self.colour("ink"), 13, bold=True))
        self.figures += [Label(MARGIN, 42 + _LINE * n, line, self.colour("muted"), 12) for n, line in enumerate(lines)]
        return 28 + _LINE * len(lines)

    def _edge(self, edge: Edge, mark: Mark) -> None:
        if edge.hidden or mark.state == "absent":
            return
        points = [*_stem(self.boxes[edge.source], edge.points[0]), *edge.points]
        *curve, tip = [(x + self.left, y + self.top) for x, y in points]
        name = STATE_COLOURS.get(mark.state, "loop" if edge.kind == "loop" else "edge")
        dashed = edge.kind != "data" or mark.state in ("dead", "removed")
        self.figures.append(Arrow(curve, _head(curve[-1], tip), self.colour(name, _FAINT.get(mark.state, 1)), dashed))
        if codes := edge.codes:
            x, y = codes.x + self.left, codes.y + self.top
            fill, border = self.colour("card"), self.colour("edge")
            self.figures.append(Rectangle(x - codes.width / 2, y - 7, codes.width, 14, 3, fill, border))
            self.figures.append(Label(x, y + 3.5, codes.text, self.colour("ink"), 10, anchor="middle"))

    def _edge_values(self) -> None:
        """Under each box, the note of the first edge from it that has one."""
        picture = self.snapshot.picture
        unlabelled = {box.item: box for box in picture.boxes}
        for position, edge in enumerate(picture.edges):
            note = self.snapshot.edge_mark(position).note
            if not note or edge.hidden or edge.source not in unlabelled:
                continue
            box = unlabelled.pop(edge.source)
            width = text_width(note, 10) + 8
            start, _ = edge.points[0]
            x = min(max(start, box.x), box.x + box.width) - 4 - width / 2 + self.left
            y = box.y + box.height + self.top
            self.figures.append(Rectangle(x - width / 2, y + 1, width, 13, 4, self.colour("canvas")))
            self.figures.append(Label(x, y + 11, note, self.colour("accent"), 10, anchor="middle"))

    def _box(self, box: Box, mark: Mark) -> None:
        if mark.state == "absent":
            return
        add = self.figures.append
        x, y = box.x + self.left, box.y + self.top
        strength = 1 if box.item in self.snapshot.current else _FAINT.get(mark.state, 1)
        border = self.colour(STATE_COLOURS.get(mark.state, "border"), max(strength, 0.6))
        heat = self.snapshot.heat.get(box.item, Heat(0, ""))

        if ring := self.snapshot.ring(box.item):
            add(Rectangle(x - 4, y - 4, box.width + 8, box.height + 8, 8, None, self.colour(ring), 2.5))
        if box.kind == "group":
            add(Rectangle(x + 3, y + 3, box.width, box.height, 5, self.colour("scope", strength), border))
        fill = mixed(
            self.colours[heat.tone], self.colour(_FILLS.get(box.kind, "card"), strength), heat.share * _HOTTEST
        )
        add(Rectangle(x, y, box.width, box.height, 5, fill, tooltip=box.name))

        ink = self.colour("muted" if box.kind == "outside" else "ink", strength)
        if box.kind in KINDS:
            style = KINDS[mark.kind or box.kind]
            header = self.colour(style.fill, strength)
            add(Rectangle(x, y, box.width, HEADER, 5, header))
            add(Rectangle(x, y + 10, box.width, HEADER - 10 if box.rows else 0, 0, header))  # square lower corners
            ink = style.ink if strength == 1 else self.colour("ink", 0.7)
        for position, stripe in enumerate(box.stripes):
            height = (box.height - 8) / len(box.stripes)
            add(Rectangle(x + 1, y + 4 + position * height, 3, height, 0, self.colour(KINDS[stripe].fill, strength)))

        dashed = box.kind == "outside" or mark.state in ("dead", "removed", "ready", "leaving")
        thickness = 2 if mark.state in STATE_COLOURS else 1
        add(Rectangle(x, y, box.width, box.height, 5, None, border, thickness, dashed))
        add(Label(x + PADDING, y + 14.5, mark.title or box.title, ink, TITLE_SIZE, bold=True))
        self._rows(box, mark, strength)

        hidden = f"+{box.hidden_edges:,} edges" if box.hidden_edges > 1 else ""
        if note := heat.label or mark.note or hidden:
            self._note(x + box.width + 6, y, note, self.colour(STATE_COLOURS.get(mark.state, "muted")))

    def _note(self, right: float, y: float, text: str, colour: str) -> None:
        """One of several lines grows upwards."""
        lines = text.split("\n")
        width = max(text_width(line, 10) for line in lines) + 10
        right = max(right, width + 2)  # a long formula stays on the page
        above = _NOTE_LINE * (len(lines) - 1)
        self.figures.append(Rectangle(right - width, y - 9 - above, width, 14 + above, 7, self.colour("panel"), colour))
        for position, line in enumerate(lines):
            baseline = y + 1.5 - above + _NOTE_LINE * position
            self.figures.append(Label(right - width / 2, baseline, line, colour, 10, anchor="middle"))

    def _rows(self, box: Box, mark: Mark, strength: float) -> None:
        for position, row in enumerate(box.rows):
            state = self.snapshot.row_state(row)
            is_not_known_yet = row.kind in ("shape", "unknown") and mark.state in ("waiting", "active")
            if is_not_known_yet:
                continue
            name = STATE_COLOURS.get(state) or _ROW_COLOURS.get(row.kind, "ink")
            colour = self.colour(name, max(strength, 0.55) * _FAINT.get(state, 1))
            x = box.x + self.left + PADDING
            y = box.y + self.top + HEADER + ROW * position + 13
            self.figures.append(Label(x, y, row.key or row.text, colour))
            if row.key:
                self.figures.append(Label(x + box.width - 2 * PADDING, y, row.text, colour, anchor="end"))

    def _legend(self, y: float) -> float:
        """Explains the colours in use, from `y` down. Gives the height of the whole image."""
        x: float = MARGIN
        for meaning, swatch in self._swatches().items():
            width = text_width(meaning, 10) + 28
            if x + width > self.width:
                x, y = MARGIN, y + _LINE
            self.figures.append(swatch._replace(x=x, y=y + swatch.y))
            self.figures.append(Label(x + 14, y + 9, meaning, self.colour("muted"), 10))
            x += width
        return y + _LINE + 6

    def _swatches(self) -> dict[str, Rectangle]:
        """A square for each kind of op and a dash for each kind of line, by meaning."""
        picture = self.snapshot.picture
        kinds = {kind for box in picture.boxes for kind in (box.kind, *box.stripes)}
        edges = {edge.kind for edge in picture.edges if not edge.hidden}
        states = {mark.state for mark in self.snapshot.marks.values()}
        lines = {}
        if "control" in edges:
            lines["control edge"] = "edge"
        if "loop" in edges:
            lines["next iteration"] = "loop"
        lines |= {state: STATE_COLOURS[state] for state in ("removed", "added", "changed") if state in states}
        squares = {
            style.meaning: Rectangle(0, 0, 10, 10, 2, style.fill) for key, style in KINDS.items() if key in kinds
        }
        dashes = {meaning: Rectangle(0, 4, 10, 2, 0, self.colour(name)) for meaning, name in lines.items()}
        return squares | dashes | self._heat_swatches()

    def _heat_swatches(self) -> dict[str, Rectangle]:
        measure, tones = self.snapshot.measure, sorted({heat.tone for heat in self.snapshot.heat.values()})
        meanings = {
            tone: _ERROR_TONES[tone] if measure == "error" else str(measure).replace("_", "-") for tone in tones
        }
        return {text: Rectangle(0, 0, 10, 10, 2, self.colour(tone, _HOTTEST)) for tone, text in meanings.items()}


def _stem(box: Box, start: Point) -> list[Point]:
    """A straight piece of path from a box that has shrunk to where its edge starts."""
    x, y = start
    bottom = box.y + box.height
    if y <= bottom + 1:
        return []
    return [(min(max(x, box.x + PADDING), box.x + box.width - PADDING), bottom), start, start]


def _head(base: Point, tip: Point) -> list[Point]:
    """The corners of an arrow's head, which is 6 wide."""
    (base_x, base_y), (tip_x, tip_y) = base, tip
    length = math.dist(base, tip) or 1
    dx = (tip_y - base_y) / length * 3
    dy = (tip_x - base_x) / length * 3
    return [tip, (base_x + dx, base_y - dy), (base_x - dx, base_y + dy)]
