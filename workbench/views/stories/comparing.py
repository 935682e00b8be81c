"""A comparison: two graphs side by side, and a step for each pair of tensors."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from workbench.analysis import infer_shapes
from workbench.comparison import Comparison, TensorPair
from workbench.comparison.measuring import is_array, is_inexact
from workbench.construct.opening import opened
from workbench.errors import counted
from workbench.graph import Array, Graph
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import Diagrams
from workbench.views.model.meanings import Meaning, TensorValue, value_of
from workbench.views.model.picture import Picture
from workbench.views.model.places import Places
from workbench.views.protocol.words import Measure
from workbench.views.stories.base import (
    MOST_ROWS,
    Details,
    Heat,
    Mark,
    Quantity,
    Scene,
    StepTable,
    Story,
    StoryStep,
    TableRow,
)
from workbench.views.text import clipped

_LONGEST_NAME = 80
_FAINTEST = 0.3  # of the colours
_ABOVE_ALL_ERRORS = 1e9  # by which an infinite one sorts, since JSON has no number for it


class ComparisonStory(Story):
    """Step 0 is the verdict. The pairs follow in the first graph's running order, and then the outputs."""

    def __init__(self, diagrams: Diagrams, comparison: Comparison, second_title: str) -> None:
        super().__init__(diagrams)
        self._comparison = comparison
        self._latest_pair: dict[int, Details] = {}
        other = opened(comparison.graphs[1], comparison.feeds[1])
        second = diagrams.add(Diagram("second", second_title, infer_shapes(other), is_model=True))
        self.second = diagrams.opening(second)
        ours, theirs = Places(diagrams, diagrams.top), Places(diagrams, second)
        self._sides = [(ours, self.home), (theirs, self.second)]
        self._pairs = dict(enumerate(_pairs_of(comparison, ours, theirs), 1))
        self._steps_within: defaultdict[str, dict[int, list[int]]] = defaultdict(dict)  # by diagram, then by node
        difference = comparison.difference
        if difference is not None:
            self.notable = next(step for step, pair in self._pairs.items() if pair == difference.pair)

        self.measures = ("error",)
        self.usual_heat = "error"
        self.headline = f"{comparison.headline[0].upper()}{comparison.headline[1:]}."
        count = f"{counted(len(self._pairs), 'pair')} of tensors, with a tolerance of {comparison.tolerance:g}."
        summary = f"{count} {comparison.note}".strip()
        self.steps = [StoryStep(self.home.key, self.headline, summary, counterpart=Scene(self.second.key))]
        self.steps += [self._step(step, pair) for step, pair in self._pairs.items()]
        worst_first = sorted(self._pairs, key=lambda step: -self._pairs[step].error)
        self.jumps = {"difference": [self.notable] if self.notable else [], "largest": worst_first[:1]}
        self.tables = [self._table()]

    @property
    def opening(self) -> int:
        return self.notable or 0

    def _step(self, step: int, pair: TensorPair) -> StoryStep:
        difference = self._comparison.difference if step == self.notable else None
        own = self._scene(0, step, pair.first, difference.first_nodes if difference else ())
        other = self._scene(1, step, pair.second, difference.second_nodes if difference else ())
        names = self._short_name(pair.first, own), self._short_name(pair.second, other)
        title = " and ".join(dict.fromkeys(names))
        status = f"error {pair.error:.2g}" if math.isfinite(pair.error) else "unlike"
        return StoryStep(own.diagram, title, self._verdict(step), own.nodes, own.lit, status, other)

    def _short_name(self, tensor: str, scene: Scene) -> str:
        """Without the calls around it, which the breadcrumb shows."""
        return clipped(tensor.removeprefix(str(self.diagrams[scene.diagram].path)), _LONGEST_NAME)

    def _scene(self, side: int, step: int, tensor: str, leading: Sequence[str]) -> Scene:
        """Where one side of a pair lies. The step is noted at that node, and at the calls around it."""
        places, home = self._sides[side]
        place = places.of_tensor(tensor)
        if place is None:
            return Scene(home.key)
        for diagram, node in place.with_callers():
            self._steps_within[diagram.key].setdefault(node, []).append(step)
        others = filter(None, map(places.of_tensor, leading))
        lit = [other.node for other in others if other.diagram is place.diagram and other != place]
        return Scene(place.diagram.key, (place.node,), lit)

    def _verdict(self, step: int) -> str:
        pair, comparison = self._pairs[step], self._comparison
        if step == self.notable:
            return f"The graphs first part here: {comparison.detail}."
        if pair.error <= comparison.tolerance:
            return "They are equal." if pair.error == 0 else "They agree within the tolerance."
        if pair.first_type != pair.second_type and math.isinf(pair.error):
            return f"They are unlike: {pair.first_type} in the first, {pair.second_type} in the second."
        return "They differ, but the outputs agree all the same." if comparison else "They differ."

    def _table(self) -> StepTable:
        tolerance, rows = self._comparison.tolerance, []
        for step in sorted(self._pairs, key=lambda step: self._pairs[step].error <= tolerance)[:MOST_ROWS]:
            pair = self._pairs[step]
            error = Quantity(_error_text(pair.error), min(pair.error, _ABOVE_ALL_ERRORS))
            rows.append(TableRow(step, [pair.first, pair.first_op, error, Quantity.of_count(step)]))
        return StepTable("Pairs, those that differ first", ("In the first", "Op", "Error", "Step"), rows)

    def _steps_in(self, diagram: Diagram, item: int) -> list[int]:
        by_node = self._steps_within[diagram.key]
        return [step for node in diagram.outline.members(item) for step in by_node.get(node, ())]

    def marks(self, diagram: Diagram, item: int) -> list[Mark]:
        return [Mark(0, "error")] if self.notable in self._steps_in(diagram, item) else []

    def heat(self, picture: Picture, measure: Measure) -> dict[int, Heat]:
        """A group and a call have the largest error in them."""
        found = {}
        for box in picture.boxes:
            steps = self._steps_in(picture.diagram, box.item)
            if steps and box.kind != "outside":
                heat = self._heat_of(max(self._pairs[step].error for step in steps))
                prefix = "first difference · " if self.notable in steps else ""
                found[box.item] = heat._replace(label=prefix + heat.label)
        return found

    def _heat_of(self, error: float) -> Heat:
        if error <= self._comparison.tolerance:
            return Heat(_FAINTEST, _error_text(error), "added")
        strength = min(max(1 + math.log10(error) / 6, _FAINTEST), 1)  # full at an error of 1
        return Heat(round(strength, 2), _error_text(error), "lit" if self._comparison else "error")

    def details(self, diagram: Diagram, node: int, step: int) -> Details:
        steps = self._steps_within[diagram.key].get(node, ())
        own = [each for each in steps if any(scene.diagram == diagram.key for scene in self.steps[each].scenes)]
        if own:
            lines = [f"{self.steps[each].title}: {self.steps[each].status}." for each in own[:4]]
            return Details({"Paired": "\n".join(lines)})
        if steps:
            return Details({"Paired": f"{counted(len(steps), 'tensor')} inside."})
        return Details({"Not paired": "No tensor of the other graph was matched with what it gives."})

    def pair_details(self, step: int) -> Details:
        """The names and the values of a step's pair. Both graphs run again, unless it is the first difference."""
        if step not in self._latest_pair:
            self._latest_pair = {step: self._pair_details(step)}
        return self._latest_pair[step]

    def _pair_details(self, step: int) -> Details:
        pair, difference = self._pairs[step], self._comparison.difference
        a, b = difference.values if difference and step == self.notable else self._comparison.values(pair)
        own, other = self.steps[step].scenes
        notes = {
            "First": f"{self._short_name(pair.first, own)}\n{pair.first_op} → {pair.first_type}",
            "Second": f"{self._short_name(pair.second, other)}\n{pair.second_op} → {pair.second_type}",
        }
        if not (is_array(a) and is_array(b)):
            return Details(notes)
        a, b = np.asarray(a), np.asarray(b)
        if pair.layout is not None:
            notes["Second"] += ", shown in the first's layout"
        differences = _difference(a, b)
        place = _farthest_apart(a, b) if differences else None
        if place is not None:
            notes["Most apart"] = f"at {list(place)}: {a[place]!s} and {b[place]!s}"
        found = self._sides[0][0].tensor_at(pair.first)
        meaning = value_of(*found, a).meaning if found else Meaning()
        values = {
            "First": TensorValue(a, meaning, place),
            "Second": TensorValue(b, meaning if differences else Meaning(), place),
        }
        layout = Meaning() if meaning.kind == "scores" else meaning
        return Details(notes, values | {title: TensorValue(each, layout, place) for title, each in differences.items()})


def pane_titles(first: Graph, second: Graph) -> list[str]:
    """Their files' names. Of two with one name, it has the folders that tell them apart, or says which was changed."""
    graphs = first, second
    names = [graph.context.source or "graph" for graph in graphs]
    if names[0] != names[1] or not first.context.source:
        return names
    if not (first.opened_from and second.opened_from):
        return [name if graph.is_as_loaded else f"{name}, changed" for name, graph in zip(names, graphs, strict=True)]
    paths = [PurePath(graph.opened_from).parts for graph in graphs]
    for length in range(1, max(map(len, paths)) + 1):
        if paths[0][-length:] != paths[1][-length:]:
            return [str(PurePath(*path[-length:])) for path in paths]
    return names


def _pairs_of(comparison: Comparison, ours: Places, theirs: Places) -> list[TensorPair]:
    """Each pair once. A result that nothing takes, such as a batch norm's statistics, says nothing about its node."""
    inner = [pair for pair in comparison.pairs if not (ours.is_unused(pair.first) or theirs.is_unused(pair.second))]
    pairs = {(pair.first, pair.second): pair for pair in (*inner, *comparison.outputs)}
    if comparison.difference is not None:
        pair = comparison.difference.pair
        pairs[pair.first, pair.second] = pair
    order = {pair.first: position for position, pair in enumerate(comparison.pairs)}
    return sorted(pairs.values(), key=lambda pair: order.get(pair.first, len(order)))


def _error_text(error: float) -> str:
    if math.isinf(error):
        return "unlike"
    return f"{error:.2g}" if error else "equal"


@np.errstate(all="ignore")
def _difference(a: Array, b: Array) -> dict[str, Array]:
    """By its title. There is none between tensors of different shapes, or of text."""
    if a.shape != b.shape or a.dtype.kind in "OSU" or b.dtype.kind in "OSU":
        return {}
    if not (is_inexact(a) and is_inexact(b)):
        return {"Unequal": np.asarray(a != b)}
    wide = [each if each.dtype.char in "fdFD" else each.astype(np.float32) for each in (a, b)]
    return {"Second − first": np.asarray(wide[1] - wide[0])}  # noqa: RUF001


@np.errstate(all="ignore")
def _farthest_apart(a: Array, b: Array) -> tuple[int, ...] | None:
    """The index at which two tensors of one shape differ most; None if they are equal, or scalars."""
    if a.size < 2:
        return None
    first, second = (each if each.dtype.kind == "c" else each.astype(np.float64) for each in (a, b))
    agree = (a == b) | (np.isnan(first) & np.isnan(second))
    if agree.all():
        return None
    gaps = np.where(agree, -1, np.nan_to_num(np.abs(second - first), nan=np.inf, posinf=np.inf))
    return tuple(map(int, np.unravel_index(gaps.argmax(), a.shape)))
