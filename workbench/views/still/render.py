"""Writes a display list as SVG, or has Graphviz's rasterizer make a PNG of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape

from workbench.views.layout.engine import ENGINE
from workbench.views.still.figures import Arrow, DisplayList, Figure, Label, Point, Rectangle
from workbench.views.text import text_width
from workbench.views.theme import FONT

_LONGEST_SIDE = 30_000  # of a bitmap; cairo refuses a little more


def to_svg(display_list: DisplayList) -> str:
    width, height = display_list.width, display_list.height
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="{FONT}" xml:space="preserve">'
    return "\n".join([opening, *map(_element, display_list.figures), "</svg>\n"])


def _element(figure: Figure) -> str:
    if isinstance(figure, Label):
        return _svg_text(figure)
    if isinstance(figure, Arrow):
        return _svg_arrow(figure)
    return _svg_rectangle(figure)


def _svg_text(label: Label) -> str:
    attributes = f'x="{label.x:.1f}" y="{label.y:.1f}" font-size="{label.size:g}" fill="{label.colour}"'
    if label.bold:
        attributes += ' font-weight="bold"'
    if label.anchor != "start":
        attributes += f' text-anchor="{label.anchor}"'
    return f"<text {attributes}>{escape(label.text)}</text>"


def _svg_arrow(arrow: Arrow) -> str:
    path = f"M{_pairs(arrow.curve[:1])}C{_pairs(arrow.curve[1:])}"
    line = f'<path d="{path}" fill="none" {_svg_stroke(arrow.colour, 1.2, arrow.dashed)}/>'
    return f'{line}<polygon points="{_pairs(arrow.head)}" fill="{arrow.colour}"/>'


def _svg_rectangle(box: Rectangle) -> str:
    attributes = f'x="{box.x:.1f}" y="{box.y:.1f}" width="{box.width:.1f}" height="{box.height:.1f}"'
    attributes += f' rx="{box.radius:g}" fill="{box.fill or "none"}"'
    if box.stroke:
        attributes += f" {_svg_stroke(box.stroke, box.thickness, box.dashed)}"
    if box.tooltip:
        return f"<rect {attributes}><title>{escape(box.tooltip)}</title></rect>"
    return f"<rect {attributes}/>"


def _svg_stroke(colour: str, thickness: float, dashed: bool) -> str:
    stroke = f'stroke="{colour}" stroke-width="{thickness:g}"'
    return f'{stroke} stroke-dasharray="4 3"' if dashed else stroke


def _pairs(points: Sequence[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def to_png(display_list: DisplayList, *, scale: float, most_pixels: int) -> bytes:
    """Nothing is laid out: shapes go in as the graph's background, in the xdot language, and text as pinned nodes."""
    width, height = display_list.width, display_list.height
    scale = min(scale, math.sqrt(most_pixels / (width * height)), _LONGEST_SIDE / max(width, height))
    lines = [
        f'graph {{ pad=0 notranslate=true bgcolor=transparent dpi={72 * scale:.3f} bb="0,0,{width},{height}"',
        "node [shape=plaintext fixedsize=true margin=0 height=.1]",
        f'page [label="" pos="{width / 2},{height / 2}" width={width / 72:.4f} height={height / 72:.4f}]',
        *(f"t{n} [{_text_node(f, height)}]" for n, f in enumerate(display_list.figures) if isinstance(f, Label)),
        "}",
    ]
    shapes = " ".join(_operations(figure, height) for figure in display_list.figures if not isinstance(figure, Label))
    return ENGINE.run("\n".join(lines), "png", engine="nop2", attributes={"_background": shapes})


def _text_node(label: Label, height: float) -> str:
    room = text_width(label.text, label.size, bold=label.bold) + 4  # the text is justified within this
    shift, ending = {"start": (room / 2, "\\l"), "middle": (0, ""), "end": (-room / 2, "\\r")}[label.anchor]
    text = label.text.replace("&", "&amp;").replace("\\", "\\\\").replace('"', "&quot;")
    font = f'fontname="{"Arial Bold" if label.bold else "Arial"}" fontsize={label.size:g} fontcolor="{label.colour}"'
    place = f'pos="{label.x + shift:.1f},{height - label.y + label.size * 0.35:.1f}" width={room / 72:.4f}'
    return f'label="{text}{ending}" {font} {place}'


def _operations(figure: Rectangle | Arrow, height: float) -> str:
    """A figure in the xdot language, whose y axis points up."""

    def word(text: str) -> str:
        return f"{len(text.encode())} -{text}"

    def points(listed: Sequence[Point]) -> str:
        return f"{len(listed)} " + " ".join(f"{x:.2f} {height - y:.2f}" for x, y in listed)

    def pen(colour: str, thickness: float, dashed: bool) -> str:
        return f"S {word('dashed' if dashed else 'solid')} S {word(f'setlinewidth({thickness:g})')} c {word(colour)}"

    if isinstance(figure, Arrow):
        line = f"{pen(figure.colour, 1.2, figure.dashed)} B {points(figure.curve)}"
        return f"{line} {pen(figure.colour, 0.5, False)} C {word(figure.colour)} P {points(figure.head)}"
    outline = pen(figure.stroke or "#00000000", figure.thickness, figure.dashed)
    path = f"C {word(figure.fill)} b" if figure.fill else "B"
    return f"{outline} {path} {points(_outline(figure))}"


def _outline(box: Rectangle) -> list[Point]:
    """A rounded rectangle as one Bézier path."""
    left, right = box.x, box.x + box.width
    top, bottom = box.y, box.y + box.height
    r = box.radius
    corners = (
        ((right - r, top), (right, top), (right, top + r)),
        ((right, bottom - r), (right, bottom), (right - r, bottom)),
        ((left + r, bottom), (left, bottom), (left, bottom - r)),
        ((left, top + r), (left, top), (left + r, top)),
    )
    path = [(left + r, top)]
    for start, corner, end in corners:
        near = [(0.45 * x + 0.55 * corner[0], 0.45 * y + 0.55 * corner[1]) for x, y in (start, end)]
        path += [path[-1], start, start, *near, end]
    return path
