"""What a user has asked for in the explorer: cuts, fixed inputs and passes. It gives a graph, and the Python for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from workbench.analysis.ends import ranked_ends
from workbench.analysis.shapes import InputShapes
from workbench.construct.extract import extract
from workbench.graph import Graph
from workbench.passes import Rewrite, fold_constants, optimize
from workbench.views.summary import opening_line

PASSES = {"fold": fold_constants, "optimize": optimize}


@dataclass(frozen=True)
class Edits:
    """`outputs` and `feeds` are where the graph is cut. `passes` is a key of `PASSES`, or `none`."""

    outputs: tuple[str, ...] = ()
    feeds: tuple[str, ...] = ()
    input_shapes: InputShapes = field(default_factory=dict)
    input_values: Mapping[str, Any] = field(default_factory=dict)
    passes: str = "none"

    @property
    def rewrites(self) -> bool:
        """Whether the result goes through a pass. Only a pass writes a fixed shape or value into the graph."""
        return self.passes != "none" or bool(self.input_shapes or self.input_values)

    def pipeline(self, graph: Graph) -> str:
        """The passes to run. A SavedModel's work lies inside calls, where only the optimizer reaches."""
        if self.passes != "none":
            return self.passes
        return "optimize" if graph.functions and graph.context.signature is not None else "fold"

    def fetches(self, graph: Graph) -> list[str]:
        return list(self.outputs or ranked_ends(graph).likely)

    def cut(self, graph: Graph) -> Graph:
        return extract(graph, self.fetches(graph), self.feeds) if self.outputs or self.feeds else graph

    def options(self, part: Graph) -> dict[str, Any]:
        """The fixed shapes and values of the inputs that the cut has left."""
        shapes = {name: shape for name, shape in self.input_shapes.items() if part.find_tensor(name)}
        values = {name: value for name, value in self.input_values.items() if part.find_tensor(name)}
        return {"input_shapes": shapes, "input_values": values}

    def rewrite(self, graph: Graph, part: Graph) -> Rewrite:
        return PASSES[self.pipeline(graph)](part, self.fetches(graph) or None, **self.options(part))

    def code(self, graph: Graph, part: Graph, path: str = "edited.pb") -> str:
        lines, fetches = ["import workbench as wb", "", opening_line(graph)], self.fetches(graph)
        if part is not graph:
            lines.append(f"g = wb.extract(g, {fetches!r}{f', feeds={list(self.feeds)!r}' * bool(self.feeds)})")
        if self.rewrites:
            options = "".join(f", {key}={value!r}" for key, value in self.options(part).items() if value)
            lines.append(f"g = wb.{PASSES[self.pipeline(graph)].__name__}(g, {fetches or None!r}{options}).graph")
        if part.context.variables:
            lines.append("g = wb.freeze(g)")
        return "\n".join([*lines, f"wb.save(g, {path!r})"])
