"""One graph to draw, with what is known about it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from workbench.analysis import Shapes
from workbench.analysis.ends import ranked_ends
from workbench.construct.body import function_body
from workbench.graph import Array, FunctionRef, Graph, Node, node_name
from workbench.graph.bulk import bulk_work
from workbench.ops import Binder, Fact, Op
from workbench.views.model.outline import Outline


class Caller(NamedTuple):
    """The node through which a function's body was entered."""

    sheet: Sheet
    node: int


class Sheet:
    """The model itself, a function's body, or a stage of either. `key` tells it from the others of an explorer.

    `wiring` is the same nodes with other edges, for a sheet that shows several versions of a graph at once.
    """

    def __init__(
        self, key: str, title: str, shapes: Shapes, caller: Caller | None = None, wiring: Graph | None = None
    ) -> None:
        self.key = key
        self.title = title
        self.shapes = shapes
        self.graph = shapes.graph
        self.caller = caller
        self.facts: Mapping[str, Fact] = shapes.facts
        self.nodes: Mapping[str, Node] = self.graph.nodes
        self.is_overlay = wiring is not None
        self._wiring = wiring or self.graph
        self._bind = Binder.of(self.graph)

    @cached_property
    def outline(self) -> Outline:
        with bulk_work():
            return self._wiring.derived(Outline)

    @cached_property
    def end_names(self) -> dict[str, tuple[str, str]]:
        """For each node that is one of the model's ends: `input` or `output`, and the name that it goes by."""
        if self.caller or not self.key.startswith(("graph", "folding", "result")):
            return {}
        ends = ranked_ends(self.graph)
        found = {node_name(t): ("input", name) for name, t in ends.inputs.items() if name != node_name(t)}
        return found | {node_name(ends.outputs[name]): ("output", name) for name in ends.likely}

    @cached_property
    def contradictions(self) -> dict[int, str]:
        """The message for each node at which shapes contradict each other."""
        return {self.outline.index[error.node]: str(error) for error in self.shapes.errors}

    def node(self, number: int) -> Node:
        return self.nodes[self.outline.nodes[number].name]

    def op(self, number: int) -> Op:
        return self._bind(self.node(number))

    def outputs(self, number: int) -> dict[str, Fact]:
        name = self.node(number).name
        found: dict[str, Fact] = {}
        while (tensor := f"{name}:{len(found)}") in self.facts:
            found[tensor] = self.facts[tensor]
        return found

    def stored_value(self, number: int) -> Array | None:
        """The value of a constant, or the restored value of a variable."""
        node = self.node(number)
        value = node.attrs.get("value") if node.op == "Const" else self.graph.context.variables.get(node.name)
        return value if isinstance(value, np.ndarray) else None

    def input_names(self, number: int) -> list[str]:
        """What the op calls each of its inputs, as far as it says."""
        op, names = self.op(number), []
        for arg in op.signature.inputs:
            count = len(arg.dtypes(op.attrs))
            names += [f"{arg.name} {position}" for position in range(count)] if arg.is_list else [arg.name]
        return names

    def functions(self, number: int) -> list[tuple[str, FunctionRef]]:
        """The library functions that a node calls, each with the attribute that names it."""
        node, library = self.node(number), self.graph.functions
        if not library:
            return []
        if node.op in library:
            return [("calls", FunctionRef(node.op, {k: v for k, v in node.attrs.items() if not k.startswith("_")}))]
        named = [(key, f) for key, v in node.attrs.items() for f in (v if isinstance(v, tuple) else (v,))]
        return [(key, f) for key, f in named if isinstance(f, FunctionRef) and f.name in library]

    def body(self, number: int, position: int) -> tuple[Graph, Shapes | None]:
        """The body of one of a node's functions, and its shapes for this call if the refiner went in."""
        name, function = self.node(number).name, self.functions(number)[position][1]
        shapes = self.shapes.inside(name).get(function.name) if name in self.graph.nodes else None
        return (shapes.graph if shapes is not None else function_body(self.graph.context, function).graph), shapes

    def trail(self) -> list[Caller]:
        """The calls that lead here, outermost first."""
        calls, sheet = [], self
        while sheet.caller:
            calls.append(sheet.caller)
            sheet = sheet.caller.sheet
        return calls[::-1]
