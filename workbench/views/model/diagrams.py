"""All the diagrams of one explorer, by key."""

from __future__ import annotations

import contextlib

from workbench.analysis import Shapes
from workbench.analysis.shapes.inference import refine
from workbench.errors import UnknownNameError, WorkbenchError
from workbench.ops import Op, Role
from workbench.ops.roles import CallOp
from workbench.views.model.diagram import Caller, Diagram

MODEL = "graph"
"""The key of the model's own diagram."""
_ENDS = (Role.INPUT, Role.DEFAULT, Role.ARGUMENT, Role.RETURN)
_MOST_WRAPPERS = 8
_MOST_BODIES = 200


class Diagrams:
    """The model's diagram, and those made from it as they are asked for.

    The model has the key `graph`. The second callee of its node 12 has the key `graph/12.1`, and so on down.
    """

    def __init__(self, shapes: Shapes, title: str = "") -> None:
        self.top = Diagram(MODEL, title or shapes.graph.context.source or "graph", shapes, is_model=True)
        self._diagrams = {self.top.key: self.top}

    def add(self, diagram: Diagram) -> Diagram:
        self._diagrams[diagram.key] = diagram
        return diagram

    def __getitem__(self, key: str) -> Diagram:
        base, *calls = key.split("/")
        if base not in self._diagrams:
            raise UnknownNameError(f"There is no diagram {key!r}. The graph may have been edited since it was drawn.")
        diagram = self._diagrams[base]
        for call in calls:
            node, position = call.split(".")
            diagram = self.enter(diagram, int(node), int(position))
        return diagram

    def enter(self, diagram: Diagram, node: int, position: int) -> Diagram:
        """The body of one of a node's callees."""
        key = f"{diagram.key}/{node}.{position}"
        if key not in self._diagrams:
            function = diagram.callees(node)[position].function
            shapes = diagram.callee_shapes(node, function)
            overlay = diagram.overlay and diagram.overlay.inside(function.name, shapes.graph)
            if overlay is not None and overlay.union is not shapes.graph:
                shapes = refine(overlay.union, shapes.given, for_show=True)
            title = diagram.function_title(function.name)
            path = diagram.callee_path(node, function)
            self.add(Diagram(key, title, shapes, caller=Caller(diagram, node), path=path, overlay=overlay))
        return self._diagrams[key]

    def with_bodies(self, root: Diagram) -> list[Diagram]:
        """A diagram, and the bodies of the functions that it calls, directly or not; the nearest ones, if many."""
        found = [root]
        for diagram in found:
            for number in range(diagram.outline.root) if diagram.graph.functions else ():
                if len(found) >= _MOST_BODIES:
                    return found
                for position in range(len(diagram.callees(number))):
                    with contextlib.suppress(WorkbenchError):  # a malformed function; the call can still be shown
                        found.append(self.enter(diagram, number, position))
        return found

    def opening(self, root: Diagram | None = None) -> Diagram:
        """Where there is something to see: a SavedModel's signature is often one call, which only makes another."""
        diagram = root or self.top
        if diagram.graph.context.signature is None:
            return diagram
        for _ in range(_MOST_WRAPPERS):
            call = _lone_call(diagram)
            if call is None:
                break
            try:
                diagram = self.enter(diagram, call, 0)
            except ValueError:  # a malformed function; the call can still be shown
                break
        return diagram


def _lone_call(diagram: Diagram) -> int | None:
    """The node that does all of a diagram's work, if there is one and it is a plain call."""
    outline = diagram.outline
    shown = (number for number in range(outline.root) if not outline.is_weight[number] and number not in outline.aside)
    work = [number for number in shown if _does_work(diagram.op(number))]
    if len(work) == 1 and isinstance(diagram.op(work[0]), CallOp) and diagram.callees(work[0]):
        return work[0]
    return None


def _does_work(op: Op) -> bool:
    return not (op.forwards or op.only_waits or op.role in _ENDS)
