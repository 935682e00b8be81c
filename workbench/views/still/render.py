"""Writes a painting as SVG, or has Graphviz's rasterizer make a PNG of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape

from workbench.views.layout.engine import ENGINE
from workbench.views.still.paint import Arrow, Figure, Label, Painting, Point, Rectangle
from workbench.views.text import text_width
from workbench.views.theme import FONT

_LONGEST_SIDE = 30_000  # of a bitmap; cairo refuses a little more


def to_svg(painting: Painting) -> str:
    size = f'width="{painting.width}" height="{painting.height}" viewBox="0 0 {painting.width} {painting.height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="{FONT}" xml:space="preserve">'
    return "\n".join([opening, *map(_element, painting.figures), "</svg>\n"])


def _element(figure: Figure) -> str:
    if isinstance(figure, Label):
        style = ' font-weight="bold"' * figure.bold + f' text-anchor="{figure.anchor}"' * (figure.anchor != "start")
        place = f'x="{figure.x:.1f}" y="{figure.y:.1f}" font-size="{figure.size:g}" fill="{figure.colour}"'
        return f"<text {place}{style}>{escape(figure.text)}</text>"
    dashes = ' stroke-dasharray="4 3"' * figure.dashed
    if isinstance(figure, Arrow):
        path = f"M{_pairs(figure.curve[:1])}C{_pairs(figure.curve[1:])}"
        line = f'<path d="{path}" fill="none" stroke="{figure.colour}" stroke-width="1.2"{dashes}/>'
        return f'{line}<polygon points="{_pairs(figure.head)}" fill="{figure.colour}"/>'
    place = f'x="{figure.x:.1f}" y="{figure.y:.1f}" width="{figure.width:.1f}" height="{figure.height:.1f}"'
    stroke = f' stroke="{figure.stroke}" stroke-width="{figure.thickness:g}"{dashes}' if figure.stroke else ""
    ending = f"><title>{escape(figure.tooltip)}</title></rect>" if figure.tooltip else "/>"
    return f'<rect {place} rx="{figure.radius:g}" fill="{figure.fill or "none"}"{stroke}{ending}'


def _pairs(points: Sequence[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def to_png(painting: Painting, *, scale: float, most_pixels: int) -> bytes:
    """Nothing is laid out: shapes go in as the graph's background, in the xdot language, and text as pinned nodes."""
    width, height = painting.width, painting.height
    scale = min(scale, math.sqrt(most_pixels / (width * height)), _LONGEST_SIDE / max(width, height))
    lines = [
        f'graph {{ pad=0 notranslate=true bgcolor=transparent dpi={72 * scale:.3f} bb="0,0,{width},{height}"',
        "node [shape=plaintext fixedsize=true margin=0 height=.1]",
        f'page [label="" pos="{width / 2},{height / 2}" width={width / 72:.4f} height={height / 72:.4f}]',
        *(f"t{n} [{_text_node(f, height)}]" for n, f in enumerate(painting.figures) if isinstance(f, Label)),
        "}",
    ]
    shapes = " ".join(_operations(figure, height) for figure in painting.figures if not isinstance(figure, Label))
    return ENGINE.run("\n".join(lines), "png", engine="nop2", attributes={"_background": shapes})


def _text_node(label: Label, height: float) -> str:
    room = text_width(label.text, label.size, bold=label.bold) + 4  # the text is justified within this
    shift, ending = {"start": (room / 2, "\\l"), "middle": (0, ""), "end": (-room / 2, "\\r")}[label.anchor]
    text = label.text.replace("&", "&amp;").replace("\\", "\\\\").replace('"', "&quot;")
    font = f'fontname="{"Arial Bold" if label.bold else "Arial"}" fontsize={label.size:g} fontcolor="{label.colour}"'
    place = f'pos="{label.x + shift:.1f},{height - label.y + label.size * 0.35:.1f}" width={room / 72:.4f}'
    return f'label="{text}{ending}" {font} {place}'


def _operations(figure: Rectangle | Arrow, height: float) -> str:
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
    return f"{outline} {f'C {word(figure.fill)} b' if figure.fill else 'B'} {points(_outline(figure))}"


def _outline(box: Rectangle) -> list[Point]:
    """A rounded rectangle as one Bézier path."""
    left, top, right, bottom, r = box.x, box.y, box.x + box.width, box.y + box.height, box.radius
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
