"""Finds the diagram and the node that a path through calls leads to."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from workbench.graph import node_name
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import Diagrams


class Place(NamedTuple):
    """A node in its diagram."""

    diagram: Diagram
    node: int

    def with_callers(self) -> list[Place]:
        """The calls that lead to the node, and then the node."""
        return [*(Place(call.diagram, call.node) for call in self.diagram.trail()), self]


class Places:
    """The places of one model's nodes and tensors, by the paths that costs, requirements and comparisons give them."""

    def __init__(self, diagrams: Diagrams, root: Diagram) -> None:
        self._diagrams = diagrams
        self._root = root
        self._bodies: dict[Diagram, dict[str, tuple[int, int]]] = {}

    def of_node(self, path: str) -> Place | None:
        return self._find(self._root, path, _node_called)

    def of_tensor(self, path: str) -> Place | None:
        """The node that gives a tensor."""
        return self._find(self._root, path, _node_giving)

    def _find(self, diagram: Diagram, path: str, look_up: Callable[[Diagram, str], int | None]) -> Place | None:
        node = look_up(diagram, path)
        if node is not None:
            return Place(diagram, node)
        bodies = self._bodies_of(diagram)
        for end in (position + 1 for position, character in enumerate(path) if character == "/"):
            if path[:end] in bodies:
                body = self._diagrams.enter(diagram, *bodies[path[:end]])
                if place := self._find(body, path[end:], look_up):
                    return place
        return None

    def _bodies_of(self, diagram: Diagram) -> dict[str, tuple[int, int]]:
        """The calling node and the callee's position, by the prefix of the body."""
        if diagram not in self._bodies:
            bodies = self._bodies[diagram] = {}
            for node in range(diagram.outline.root):
                for position, callee in enumerate(diagram.callees(node)):
                    bodies[diagram.callee_prefix(node, callee.function)] = node, position
                    bodies.setdefault(f"{diagram.outline.name(node)}/", (node, position))  # a lone body needs no label
        return self._bodies[diagram]


def _node_called(diagram: Diagram, name: str) -> int | None:
    return diagram.outline.index.get(name)


def _node_giving(diagram: Diagram, name: str) -> int | None:
    tensor = diagram.graph.find_tensor(name, fetched=True)
    return None if tensor is None else diagram.outline.index.get(node_name(tensor))
