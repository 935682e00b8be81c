"""What a user has asked for in the explorer: cuts, fixed inputs and passes. It gives a graph, and the Python for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from workbench.analysis.ends import ranked_ends
from workbench.analysis.shapes import InputShapes
from workbench.construct.extract import extract
from workbench.formats.saving import usual_file_name
from workbench.graph import Graph
from workbench.passes import Rewrite, fold_constants, optimize
from workbench.views.summary import opening_line

PASSES: dict[str, Callable[..., Rewrite]] = {"fold": fold_constants, "optimize": optimize}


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
        """The outputs that the user chose, or else the likely ones."""
        return list(self.outputs or ranked_ends(graph).likely)

    def cut(self, graph: Graph) -> Graph:
        return extract(graph, self.fetches(graph), self.feeds) if self.outputs or self.feeds else graph

    def shapes_in(self, part: Graph) -> InputShapes:
        """The fixed shapes of the inputs that the cut has left."""
        return {name: shape for name, shape in self.input_shapes.items() if part.find_tensor(name)}

    def values_in(self, part: Graph) -> dict[str, Any]:
        """The fixed values of the inputs that the cut has left."""
        return {name: value for name, value in self.input_values.items() if part.find_tensor(name)}

    def rewrite(self, graph: Graph, part: Graph) -> Rewrite:
        """Runs the passes on `part`, which is `graph` once it is cut."""
        passes = PASSES[self.pipeline(graph)]
        outputs = self.fetches(graph) or None
        return passes(part, outputs, input_shapes=self.shapes_in(part), input_values=self.values_in(part))

    def code(self, graph: Graph, part: Graph) -> str:
        """The Python that makes these edits, and saves the result."""
        fetches = self.fetches(graph)
        lines = ["import workbench as wb", "", opening_line(graph)]
        if part is not graph:
            lines.append(_call_line("extract", fetches, feeds=list(self.feeds)))
        if self.rewrites:
            passes = PASSES[self.pipeline(graph)].__name__
            shapes, values = self.shapes_in(part), self.values_in(part)
            lines.append(_call_line(passes, fetches or None, input_shapes=shapes, input_values=values) + ".graph")
        if part.context.variables:
            lines.append("g = wb.freeze(g)")
        lines.append(f"wb.save(g, {usual_file_name(graph, 'edited')!r})")
        return "\n".join(lines)


def _call_line(function: str, outputs: list[str] | None, **options: object) -> str:
    """Python that passes `g` through a function. Empty options are left out."""
    given = [f"{name}={value!r}" for name, value in options.items() if value]
    return f"g = wb.{function}({', '.join(['g', repr(outputs), *given])})"
