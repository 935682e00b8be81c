"""What a node must still wait for when a pass cuts it off from its inputs.

An edge carries more than a value: it can put a node in a branch or a loop, make it follow an assertion, or keep a
write behind a read.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from workbench.construct.references import sharing_a_variable
from workbench.construct.state import draws_in_order, touches_state, writes_state
from workbench.graph import Node, node_name, split_tensor
from workbench.ops import Op, Role
from workbench.passes.editor import Editor

Guard = str | tuple[str, int]
"""A node's name, or one output of a switch or a call."""

_FLOW = (Role.SWITCH, Role.MERGE, Role.ENTER, Role.EXIT, Role.NEXT, Role.CONDITION, Role.TRIGGER)
_MOST = 64


def needs_a_pivot(op: Op) -> bool:
    """Whether waiting for the node is less than taking one of its outputs.

    A switch runs for either branch. TensorFlow inlines a call, and then runs only what the outputs in use need.
    """
    return op.role in (Role.SWITCH, Role.CALL)


class Guards:
    """The guards of each node as it is now. Waiting for one of `constants` means waiting for its guards."""

    def __init__(self, editor: Editor, constants: Iterable[str] = ()) -> None:
        self._editor = editor
        self._graph = editor.graph
        self._sharing = sharing_a_variable(editor.graph)
        self._constants = set(constants)
        self._own: dict[str, tuple[Guard, ...]] = {}  # what a node waits for; left out where that is nothing
        self._barriers: dict[str, Op] = {}  # the nodes that are guards themselves
        self._pivots: dict[Guard, str] = {}
        self.conditional: set[str] = set()
        """The nodes that may be dead, or lie in a loop."""
        has_waits = any(node.control_inputs for node in editor.nodes.values())
        if has_waits or self._sharing or editor.has_op(lambda op: op.stateful or op.role in _FLOW):
            self._find()

    def _find(self) -> None:
        for node in self._graph.topology.order:
            op = self._editor.ops[node.name]
            if op.role in _FLOW or (self.conditional and not self.conditional.isdisjoint(node.sources())):
                self.conditional.add(node.name)
            if node.control_inputs or self._own or self._barriers:
                self._gather(node)
            if op.role in _FLOW or self._is_an_event(node, op) or self.is_crowded(node.name):
                self._barriers[node.name] = op

    @property
    def are_none(self) -> bool:
        """Whether the graph's edges carry nothing but values."""
        return not self._own and not self._barriers

    @cached_property
    def state_is_written(self) -> bool:
        """Whether anything writes to a variable or a resource, so that it matters when one is read."""
        return self._editor.surroundings.writes_state or writes_state(self._graph)

    def shares_a_variable(self, node: Node) -> bool:
        """Whether a node takes the memory of a reference variable that is written to."""
        return bool(self._sharing) and not self._sharing.isdisjoint(map(node_name, node.inputs))

    def _is_an_event(self, node: Node, op: Op) -> bool:
        if not (op.stateful or self._sharing) or node.name in self._constants:
            return False
        if op.role is Role.ARGUMENT:  # which may follow an effect outside
            return self._editor.surroundings.has_effects
        if op.has_effect or draws_in_order(op) or self.shares_a_variable(node):
            return True
        return touches_state(op) and self.state_is_written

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
        return (split_tensor(tensor) if needs_a_pivot(self._barriers[name]) else name,)

    def waits(self, guards: Iterable[Guard]) -> tuple[str, ...]:
        """Guards as control inputs. A control edge cannot start at one output, so such a guard gets an identity."""
        return tuple(guard if isinstance(guard, str) else self._pivot(guard) for guard in guards)

    def waits_for(self, tensors: Iterable[str]) -> tuple[str, ...]:
        """Control inputs that do all for a node that taking these tensors did, but give it their values."""
        guarded = [tensor for tensor in tensors if self.of_tensor(tensor)]
        return self.waits(dict.fromkeys(guard_at(self._editor, tensor) for tensor in guarded))

    def _pivot(self, guard: tuple[str, int]) -> str:
        editor, (source, port) = self._editor, guard
        if self._pivots.get(guard) not in editor.nodes:
            name = self._pivots[guard] = editor.namer(f"{source}/pivot_{port}")
            tensor = f"{source}:{port}"
            editor.put(editor.dialect.identity(name, tensor, editor.type(tensor)))
        return self._pivots[guard]


def guard_at(editor: Editor, tensor: str) -> Guard:
    """The guard that is as good as taking this tensor."""
    return split_tensor(tensor) if needs_a_pivot(editor.source_op(tensor)) else node_name(tensor)


def guard_node(guard: Guard) -> str:
    return guard if isinstance(guard, str) else guard[0]
