"""A sensitivity: the float model coloured by what each layer costs, and a step for each layer, the worst first."""

from __future__ import annotations

import math
from collections import defaultdict

from workbench.comparison.sensitivity import Layer, Sensitivity
from workbench.errors import counted
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import Diagrams
from workbench.views.model.picture import Picture
from workbench.views.model.places import Places
from workbench.views.protocol.stories import RangeChart
from workbench.views.protocol.words import Measure
from workbench.views.stories.base import MOST_ROWS, Details, Heat, Quantity, StepTable, Story, StoryStep, TableRow
from workbench.views.text import clipped, printable

_LONGEST_NAME = 80
_BEYOND_ALL = 1e9  # decibels, by which an infinite figure sorts, since JSON has no number for it


def decibels_text(sqnr: float) -> str:
    if math.isinf(sqnr):
        return "no loss" if sqnr > 0 else "all lost"
    return f"{sqnr:.1f} dB"


def sentence(clause: str) -> str:
    return printable(f"{clause[0].upper()}{clause[1:]}.")


class SensitivityStory(Story):
    """Step 0 is the whole model. A group and a call have the figure of the worst layer in them."""

    def __init__(self, diagrams: Diagrams, sensitivity: Sensitivity) -> None:
        super().__init__(diagrams)
        self._layers = dict(enumerate(sensitivity.layers, 1))
        self._places = Places(diagrams, diagrams.top)
        self._steps_within: defaultdict[str, dict[int, list[int]]] = defaultdict(dict)  # by diagram, then by node
        self._worst = next((layer.sqnr for layer in sensitivity.layers if math.isfinite(layer.sqnr)), 0.0)
        self.measures = ("error",)
        self.usual_heat = "error"
        self.headline = sentence(sensitivity.headline)
        whole = f"The outputs have {decibels_text(sensitivity.sqnr)} on {counted(sensitivity.samples, 'sample')}"
        meaning = "Each figure is the outputs' signal-to-noise ratio with only that layer quantized. Lower is worse."
        self.steps = [StoryStep(self.home.key, whole, meaning)]
        self.steps += [self._step(step, layer) for step, layer in self._layers.items()]
        self.totals = {
            "With all layers quantized": decibels_text(sensitivity.sqnr),
            "Samples": f"{sensitivity.samples:,}",
        }
        self.notable = 1 if self._layers else None
        rows = [TableRow(step, _cells(layer)) for step, layer in self._layers.items()][:MOST_ROWS]
        self.tables = [StepTable("With one layer quantized", ("Layer", "Outputs", "Cause"), rows)]

    def _step(self, step: int, layer: Layer) -> StoryStep:
        places = list(filter(None, map(self._places.of_node, layer.nodes)))
        for place in places:
            for diagram, node in place.with_callers():
                self._steps_within[diagram.key].setdefault(node, []).append(step)
        diagram = places[-1].diagram if places else self.home
        return StoryStep(
            diagram.key,
            clipped(layer.name, _LONGEST_NAME),
            _why(layer),
            nodes=[place.node for place in places if place.diagram is diagram],
            status=f"alone: {decibels_text(layer.sqnr)}",
            chart=_chart(layer),
        )

    def _layers_in(self, diagram: Diagram, item: int) -> list[Layer]:
        """The worst first."""
        by_node = self._steps_within[diagram.key]
        steps = {step for node in diagram.outline.members(item) for step in by_node.get(node, ())}
        return [self._layers[step] for step in sorted(steps)]

    def heat(self, picture: Picture, measure: Measure) -> dict[int, Heat]:
        found = {}
        for box in picture.boxes:
            if box.kind != "outside" and (layers := self._layers_in(picture.diagram, box.item)):
                sqnr = layers[0].sqnr
                share = 10 ** (min(self._worst - sqnr, 0) / 20)  # of the worst layer's noise, as an amplitude
                label = decibels_text(sqnr) if len(layers) == 1 else f"worst {decibels_text(sqnr)}"
                found[box.item] = Heat(round(share, 3), label, "error")
        return found

    def details(self, diagram: Diagram, node: int, step: int) -> Details:
        return self.group_details(diagram, node)

    def group_details(self, diagram: Diagram, group: int) -> Details:
        layers = self._layers_in(diagram, group)
        if not layers:
            return Details()
        worst = layers[0]
        title = "Quantization" if len(layers) == 1 else f"The worst of {counted(len(layers), 'layer')}"
        name = "this layer" if len(layers) == 1 else printable(worst.name)
        figures = f"outputs {decibels_text(worst.sqnr)}, its own result {decibels_text(worst.own_sqnr)}"
        return Details({title: f"With only {name} quantized: {figures}.\n{_why(worst)}"})


def _why(layer: Layer) -> str:
    return sentence(str(layer.cause))


def _cells(layer: Layer) -> list[str | Quantity]:
    level = max(min(layer.sqnr, _BEYOND_ALL), -_BEYOND_ALL)
    return [layer.name, Quantity(decibels_text(layer.sqnr), level), layer.cause.kind]


def _chart(layer: Layer) -> RangeChart | None:
    values = layer.cause.values
    if values is None:
        return None
    edges = values.histogram.edges
    return RangeChart(
        title="Its result" if layer.cause.is_of_result else "What it takes",
        tensor=clipped(values.tensor, _LONGEST_NAME),
        counts=values.histogram.counts.tolist(),
        low=float(edges[0]),
        high=float(edges[-1]),
        needed=list(values.needed),
        held=None if values.held is None else list(values.held),
    )
