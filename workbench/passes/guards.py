"""What a node must still wait for when a pass cuts it off from its inputs.

An edge carries more than a value: it can put a node in a branch or a loop, and it can make it follow an assertion.
"""

from __future__ import annotations

from collections.abc import Iterable

from workbench.construct.nodes import identity_node
from workbench.construct.order import topological
from workbench.graph import Node, node_name, split_tensor
from workbench.ops import Op, Role
from workbench.passes.editor import Editor

Guard = str | tuple[str, int]
"""A node's name, or one output of a Switch."""

_FLOW = (Role.SWITCH, Role.MERGE, Role.ENTER, Role.EXIT, Role.NEXT, Role.CONDITION, Role.TRIGGER)
_MOST = 64


def has_effect(op: Op) -> bool:
    return op.stateful and not op.harmless and op.role is not Role.ARGUMENT


class Guards:
    """The guards of each node as it is now. Waiting for one of `constants` means waiting for its guards."""

    def __init__(self, editor: Editor, constants: Iterable[str] = ()) -> None:
        self._editor = editor
        self._constants = set(constants)
        self._own: dict[str, tuple[Guard, ...]] = {}  # what a node waits for; left out where that is nothing
        self._barriers: dict[str, Op] = {}  # the nodes that are guards themselves
        self._pivots: dict[Guard, str] = {}
        self.conditional: set[str] = set()
        """The nodes that may be dead, or lie in a loop."""
        for node in topological(editor.graph):
            op = editor.bind(node)
            if op.role in _FLOW or (self.conditional and not self.conditional.isdisjoint(node.sources())):
                self.conditional.add(node.name)
            if node.control_inputs or self._own or self._barriers:
                self._gather(node)
            if op.role in _FLOW or (node.name not in self._constants and has_effect(op)) or self.is_crowded(node.name):
                self._barriers[node.name] = op

    def _gather(self, node: Node) -> None:
        found = [guard for tensor in node.inputs for guard in self.of_tensor(tensor)]
        for name in node.control_inputs:
            found += self._own.get(name, ()) if name in self._constants and name not in self._barriers else (name,)
        if found:
            self._own[node.name] = tuple(dict.fromkeys(found))

    def is_crowded(self, name: str) -> bool:
        """Whether a node waits for so much that others had better wait for the node."""
        return len(self._own.get(name, ())) > _MOST

    def of_node(self, name: str) -> tuple[Guard, ...]:
        """What a constant in this node's place must wait for."""
        return self._own.get(name, ())

    def of_tensor(self, tensor: str) -> tuple[Guard, ...]:
        """What a node must wait for if it no longer takes this tensor."""
        name = node_name(tensor)
        if name not in self._barriers:
            return self._own.get(name, ())
        return (split_tensor(tensor) if self._barriers[name].role is Role.SWITCH else name,)

    def waits(self, guards: Iterable[Guard]) -> tuple[str, ...]:
        """Guards as control inputs. A control edge cannot start at one output, so a Switch gets an Identity."""
        return tuple(guard if isinstance(guard, str) else self._pivot(guard) for guard in guards)

    def _pivot(self, guard: tuple[str, int]) -> str:
        editor, (switch, port) = self._editor, guard
        if self._pivots.get(guard) not in editor.nodes:
            name = self._pivots[guard] = editor.namer(f"{switch}/pivot_{port}")
            editor.put(identity_node(Node(name, ""), f"{switch}:{port}", self._barriers[switch].output_dtypes[0]))
        return self._pivots[guard]


def guard_node(guard: Guard) -> str:
    return guard if isinstance(guard, str) else guard[0]
