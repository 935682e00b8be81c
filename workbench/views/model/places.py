"""Finds the diagram and the node that a path through calls leads to."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from workbench.graph import node_name
from workbench.graph.path import TOP
from workbench.views.model.diagram import Diagram
from workbench.views.model.diagrams import Diagrams

_LookUp: TypeAlias = Callable[[Diagram, str], str | None]


class NodePlace(NamedTuple):
    """A node in its diagram."""

    diagram: Diagram
    node: int

    def with_callers(self) -> list[NodePlace]:
        """The calls that lead to the node, and then the node."""
        return [*(NodePlace(call.diagram, call.node) for call in self.diagram.trail()), self]


class Places:
    """The places of one model's nodes and tensors, by the paths that costs, requirements and comparisons give them."""

    def __init__(self, diagrams: Diagrams, root: Diagram) -> None:
        self._diagrams = diagrams
        self._root = root
        self._bodies: dict[Diagram, dict[str, tuple[int, int]]] = {}

    def of_node(self, path: str) -> NodePlace | None:
        found = self._find(self._root, path, _node_called)
        if found is None:
            return None
        diagram, name = found
        return NodePlace(diagram, diagram.outline.index[name])

    def of_tensor(self, path: str) -> NodePlace | None:
        """The node that gives a tensor."""
        found = self.tensor_at(path)
        if found is None:
            return None
        diagram, tensor = found
        return NodePlace(diagram, diagram.outline.index[node_name(tensor)])

    def tensor_at(self, path: str) -> tuple[Diagram, str] | None:
        """The diagram in which a tensor lies, and its name there."""
        return self._find(self._root, path, _tensor_called)

    def is_unused(self, path: str) -> bool:
        """Whether a tensor is known to be one that no node takes."""
        found = self.tensor_at(path)
        if found is None:
            return False
        diagram, tensor = found
        users = diagram.outline.users(diagram.outline.index[node_name(tensor)])
        return all(tensor not in diagram.node(user).inputs for user in users)

    def _find(self, diagram: Diagram, path: str, look_up: _LookUp) -> tuple[Diagram, str] | None:
        """The diagram that a path ends in, and the name that its end has there."""
        name = look_up(diagram, path)
        if name is not None:
            return diagram, name
        bodies = self._bodies_of(diagram)
        for end in (position + 1 for position, character in enumerate(path) if character == "/"):
            if path[:end] in bodies:
                body = self._diagrams.enter(diagram, *bodies[path[:end]])
                if found := self._find(body, path[end:], look_up):
                    return found
        return None

    def _bodies_of(self, diagram: Diagram) -> dict[str, tuple[int, int]]:
        """The calling node and the callee's position, by the prefix of the body."""
        if diagram not in self._bodies:
            bodies = self._bodies[diagram] = {}
            for node in range(diagram.outline.root):
                for position, callee in enumerate(diagram.callees(node)):
                    _, label = diagram.callee_path(node, callee.function).calls[-1]
                    bodies[str(TOP.at(diagram.node(node).name).into(label))] = node, position
        return self._bodies[diagram]


def _node_called(diagram: Diagram, name: str) -> str | None:
    return name if name in diagram.outline.index else None


def _tensor_called(diagram: Diagram, name: str) -> str | None:
    tensor = diagram.graph.find_tensor(name, fetched=True)
    return tensor if tensor and node_name(tensor) in diagram.outline.index else None
