"""Plots a sensitivity: a bar for each of the worst layers, the longer the more noise it alone causes."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence

from workbench.comparison.sensitivity import Layer, Sensitivity
from workbench.errors import counted
from workbench.views.still.figures import DisplayList, Figure, Label, Rectangle
from workbench.views.stories.sensitivity import decibels_text, sentence
from workbench.views.text import printable
from workbench.views.theme import THEMES

_WIDTH, _LEFT, _RIGHT = 720, 270, 130
_LINE, _ROW = 17, 19
_MOST_LAYERS = 15
_LONGEST_NAME = 44
_COLOURS = THEMES["light"]
_BY_CAUSE = {"clipping": _COLOURS["error"], "steps": _COLOURS["lit"], "weights": _COLOURS["accent"]}


def sensitivity_plot(sensitivity: Sensitivity) -> DisplayList:
    title = textwrap.wrap(sentence(sensitivity.headline), 100, max_lines=6)
    layers = sensitivity.layers[:_MOST_LAYERS]
    top = 38 + _LINE * len(title)
    bottom = top + _ROW * len(layers)
    height = bottom + 46 if layers else top - 20
    figures: list[Figure] = [Rectangle(0, 0, _WIDTH, height, 0, _COLOURS["panel"])]
    figures += [Label(12, 22 + _LINE * row, line, _COLOURS["ink"], 13) for row, line in enumerate(title)]
    if not layers:
        return DisplayList(_WIDTH, height, figures)
    axis = _Axis([sensitivity.sqnr, *(layer.sqnr for layer in layers)])
    figures += axis.grid(top, bottom)
    whole = axis.x(sensitivity.sqnr)
    figures.append(Rectangle(whole - 0.5, top - 6, 1, bottom - top + 6, 0, _COLOURS["ink"]))
    figures.append(Label(whole, top - 10, "all layers", _COLOURS["ink"], 10, anchor="middle"))
    for row, layer in enumerate(layers):
        figures += _bar(layer, axis, top + _ROW * row)
    shown = (
        f"The {len(layers)} worst of {counted(len(sensitivity.layers), 'layer')}. "
        if len(layers) < len(sensitivity.layers)
        else ""
    )
    caption = f"{shown}Signal to noise at the outputs in dB, with only that layer quantized"
    figures.append(Label(_WIDTH / 2, bottom + 34, caption, _COLOURS["muted"], 11, anchor="middle"))
    return DisplayList(_WIDTH, height, figures)


def _bar(layer: Layer, axis: _Axis, y: float) -> list[Figure]:
    """Of a long name the end is shown, since that tells layers apart."""
    name = printable(layer.name)
    short = name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}"
    colour = _BY_CAUSE[layer.cause.kind]
    tooltip = printable(f"{layer.name}: {layer.cause}")
    return [
        Label(_LEFT - 8, y + 13, short, _COLOURS["ink"], 11, anchor="end"),
        Rectangle(_LEFT, y + 3, max(axis.x(layer.sqnr) - _LEFT, 1), _ROW - 6, 2, colour, tooltip=tooltip),
        Label(_WIDTH - _RIGHT + 62, y + 13, decibels_text(layer.sqnr), _COLOURS["ink"], 11, anchor="end"),
        Label(_WIDTH - _RIGHT + 70, y + 13, layer.cause.kind, colour, 11),
    ]


class _Axis:
    """Decibels, falling from left to right."""

    def __init__(self, levels: Sequence[float]) -> None:
        finite = [level for level in levels if math.isfinite(level)] or [0.0]
        self._step = 5 * math.ceil((max(finite) - min(finite) + 1) / 40)
        self._best = self._step * math.ceil(max(finite) / self._step + 0.2)
        self._worst = self._step * math.floor(min(finite) / self._step)

    def x(self, level: float) -> float:
        share = (self._best - level) / (self._best - self._worst)
        return _LEFT + (_WIDTH - _LEFT - _RIGHT) * min(max(share, 0), 1)

    def grid(self, top: float, bottom: float) -> list[Figure]:
        figures: list[Figure] = []
        for level in range(self._worst, self._best + 1, self._step):
            figures.append(Rectangle(self.x(level) - 0.5, top, 1, bottom - top, 0, _COLOURS["line"]))
            figures.append(Label(self.x(level), bottom + 13, str(level), _COLOURS["muted"], 10, anchor="middle"))
        return figures
