"""Follows which tensors lie behind a switch that is known never to go their way."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.graph import Node, split_tensor
from workbench.ops import Fact, Op, Role
from workbench.ops.roles import SwitchOp


class Deadness:
    """The dead tensors of one graph, as far as the refiner has come. A merge takes its facts from the others."""

    def __init__(self) -> None:
        self.nodes: set[str] = set()
        self.live_ports: dict[str, int] = {}
        """For each switch whose predicate is known, the one output that is not dead."""

    def visit(self, node: Node, op: Op, inputs: list[Fact]) -> list[Fact]:
        """Notes what is dead at a node, and gives the facts to apply its rule to."""
        if op.role is Role.SWITCH:
            self._note_port(node, op, inputs)
        if not self.live_ports and not self.nodes:
            return inputs
        are_dead = list(map(self._is_dead, node.inputs))
        if op.role is Role.MERGE:
            is_dead = all(are_dead)
        else:
            is_dead = op.role is not Role.TRIGGER and (any(are_dead) or not self.nodes.isdisjoint(node.control_inputs))
        if is_dead:
            self.nodes.add(node.name)
        else:
            self.nodes.discard(node.name)
        if op.role is not Role.MERGE or is_dead:
            return inputs
        live = inputs[are_dead.index(False)]
        return [live if is_dead_input else fact for fact, is_dead_input in zip(inputs, are_dead, strict=True)]

    def state(self, name: str) -> tuple[bool, int | None]:
        """All that it holds of a node."""
        return name in self.nodes, self.live_ports.get(name)

    def _note_port(self, node: Node, op: Op, inputs: Sequence[Fact]) -> None:
        predicate = inputs[1].known if len(inputs) == 2 else None
        if isinstance(op, SwitchOp) and predicate is not None and predicate.shape == () and predicate.dtype == bool:
            self.live_ports[node.name] = op.port(predicate)
        else:
            self.live_ports.pop(node.name, None)

    def _is_dead(self, tensor: str) -> bool:
        name, port = split_tensor(tensor)
        return name in self.nodes or self.live_ports.get(name, port) != port
