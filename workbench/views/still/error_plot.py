"""Plots a comparison: the error of each pair of tensors, along the depth of the first graph."""

from __future__ import annotations

import base64
import math
import textwrap
from typing import Any

from workbench.comparison import Comparison, TensorPair
from workbench.views.still.figures import DisplayList, Figure, Label, Rectangle
from workbench.views.still.render import to_png, to_svg
from workbench.views.text import clipped, printable
from workbench.views.theme import THEMES

_WIDTH, _HEIGHT = 720, 220  # of the page, and of the axes
_LEFT, _RIGHT, _LINE = 64, 24, 17
_LOWEST, _HIGHEST = -8, 0  # powers of ten. A row below is for no error, and one above for an infinite one
_COLOURS = THEMES["light"]


def plot_bundle(thing: object, plot: DisplayList) -> dict[str, Any]:
    """A result and its plot for a notebook: as text, SVG and PNG."""
    png = base64.b64encode(to_png(plot, scale=1, most_pixels=3_000_000)).decode()
    return {"text/plain": repr(thing), "image/svg+xml": to_svg(plot), "image/png": png}


def error_plot(comparison: Comparison) -> DisplayList:
    verdict = printable(comparison.headline[0].upper() + comparison.headline[1:] + ".")
    title = textwrap.wrap(verdict, 100, max_lines=6)
    axes = _Axes(top=28 + _LINE * len(title), deepest=max((pair.depth for pair in comparison.pairs), default=0))
    height = axes.top + _HEIGHT + 46
    figures: list[Figure] = [Rectangle(0, 0, _WIDTH, height, 0, _COLOURS["panel"])]
    figures += [Label(12, 22 + _LINE * row, line, _COLOURS["ink"], 13) for row, line in enumerate(title)]
    figures += axes.grid()
    limit = axes.y(comparison.tolerance)
    figures.append(Rectangle(_LEFT, limit - 0.5, _WIDTH - _LEFT - _RIGHT, 1, 0, _COLOURS["lit"]))
    figures.append(Label(_WIDTH - _RIGHT, limit - 4, "tolerance", _COLOURS["unknown"], 10, anchor="end"))
    by_spot = {(round(axes.x(pair.depth) / 3), round(axes.y(pair.error) / 3)): pair for pair in comparison.pairs}
    differing = "border" if comparison else "error"  # a difference that heals is no fault
    for pair in by_spot.values():
        colour = _COLOURS["accent" if pair.error <= comparison.tolerance else differing]
        figures.append(axes.dot(pair, 2.5, colour, None))
    if comparison.difference is not None:
        figures += _marked(axes, comparison.difference.pair)
    return DisplayList(_WIDTH, height, figures)


def _marked(axes: _Axes, pair: TensorPair) -> list[Figure]:
    """A ring around the first difference, and its name at the top of a line through it."""
    x, ink = axes.x(pair.depth), _COLOURS["ink"]
    anchor = "start" if x < _WIDTH / 2 else "end"
    return [
        Rectangle(x - 0.25, axes.top - 4, 0.5, _HEIGHT + 4, 0, ink),
        axes.dot(pair, 6, None, ink),
        Label(x, axes.top - 8, clipped(pair.first, 52), ink, 10, bold=True, anchor=anchor),
    ]


class _Axes:
    def __init__(self, top: int, deepest: int) -> None:
        self.top = top
        self.deepest = max(deepest, 1)

    def x(self, depth: int) -> float:
        return _LEFT + 8 + (_WIDTH - _LEFT - _RIGHT - 16) * depth / self.deepest

    def y(self, error: float) -> float:
        if error == 0:
            power: float = _LOWEST - 1
        elif math.isinf(error):
            power = _HIGHEST + 1
        else:
            power = min(max(math.log10(error), _LOWEST), _HIGHEST + 0.5)
        return self.top + 8 + (_HEIGHT - 16) * (_HIGHEST + 1 - power) / (_HIGHEST - _LOWEST + 2)

    def dot(self, pair: TensorPair, radius: float, fill: str | None, stroke: str | None) -> Rectangle:
        tooltip = printable(f"{pair.first} and {pair.second}: {pair.error:.2g}")
        x, y = self.x(pair.depth) - radius, self.y(pair.error) - radius
        return Rectangle(x, y, 2 * radius, 2 * radius, radius, fill, stroke, 1.5, tooltip=tooltip)

    def grid(self) -> list[Figure]:
        muted, bottom = _COLOURS["muted"], self.top + _HEIGHT
        levels = {0.0: "equal", math.inf: "unlike"}
        levels |= {10.0**power: f"1e{power}" if power else "1" for power in range(_LOWEST, _HIGHEST + 1, 2)}
        figures: list[Figure] = []
        for error, text in levels.items():
            figures.append(Rectangle(_LEFT, self.y(error) - 0.5, _WIDTH - _LEFT - _RIGHT, 1, 0, _COLOURS["line"]))
            figures.append(Label(_LEFT - 8, self.y(error) + 3.5, text, muted, 10, anchor="end"))
        steps = (factor * 10**power for power in range(9) for factor in (1, 2, 5))
        step = next(step for step in steps if self.deepest <= 10 * step)
        for depth in range(0, self.deepest + 1, step):
            figures.append(Label(self.x(depth), bottom + 12, f"{depth:,}", muted, 10, anchor="middle"))
        caption = "The error of each pair of tensors, by its depth in the first graph"
        return [*figures, Label((_LEFT + _WIDTH - _RIGHT) / 2, bottom + 32, caption, muted, 11, anchor="middle")]
