"""What a user has asked for in the explorer: cuts, fixed inputs and passes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from workbench.analysis.ends import ranked_ends
from workbench.analysis.shapes.inference import InputShapes
from workbench.construct.extract import extract
from workbench.graph import Graph
from workbench.passes import Rewrite, fold_constants, optimize

PASSES: dict[str, Callable[..., Rewrite]] = {"fold": fold_constants, "optimize": optimize, "given": optimize}
"""`given` stands for the list of passes with which the user made a rewrite."""


@dataclass(frozen=True)
class Edits:
    """The changes that a user has made to a graph, kept apart from it so that they can be undone and printed.

    `outputs` and `feeds` are where the graph is cut. `passes` is a key of `PASSES`, or `none`.
    """

    outputs: tuple[str, ...] = ()
    feeds: tuple[str, ...] = ()
    input_shapes: InputShapes = field(default_factory=dict)
    input_values: Mapping[str, Any] = field(default_factory=dict)
    passes: str = "none"
    asked_for: tuple[str, ...] = ()
    """The outputs of a rewrite or a trace that the user gave. They stand in for the likely ones, and cut nothing."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The other arguments of a rewrite that the user gave."""
    freezes: bool = True
    """Whether variables become constants before the passes."""
    size_names: Mapping[tuple[str, int], str] = field(default_factory=dict)
    """By input and axis, the name that a size had before it was given a number."""

    def pipeline(self, graph: Graph) -> str:
        """The passes that Folding shows. Only the optimizer reaches into functions, and drops a decided branch."""
        if self.passes != "none":
            return self.passes
        return "optimize" if graph.functions or self.input_values else "fold"

    def fetches(self, graph: Graph) -> list[str]:
        """The outputs that the user chose, or else the likely ones."""
        return list(self.outputs or self.asked_for or ranked_ends(graph).likely)

    def cut(self, graph: Graph) -> Graph:
        return extract(graph, self.fetches(graph), self.feeds) if self.outputs or self.feeds else graph

    def shapes_in(self, part: Graph) -> InputShapes:
        """The fixed shapes of the inputs that the cut has left."""
        return {name: shape for name, shape in self.input_shapes.items() if part.find_tensor(name)}

    def values_in(self, part: Graph) -> dict[str, Any]:
        """The fixed values of the inputs that the cut has left."""
        return {name: value for name, value in self.input_values.items() if part.find_tensor(name)}

    def pins(self, part: Graph) -> dict[str, Any]:
        """The keyword arguments that fix inputs; none if no input is fixed."""
        fixed = {"input_shapes": self.shapes_in(part), "input_values": self.values_in(part)}
        return {name: value for name, value in fixed.items() if value}

    def arguments(self, part: Graph) -> dict[str, Any]:
        """The keyword arguments for the passes."""
        options = {name: value for name, value in self.options.items() if name != "passes" or self.passes == "given"}
        return {**self.pins(part), **options}
