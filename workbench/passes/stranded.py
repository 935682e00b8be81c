"""Finds the effects that would be lost with a branch that is never taken.

A write or an assertion outside the branch runs whenever the merge after the branch does, even if only the branch takes
its result. So that merge has to wait for it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence

from workbench.construct.loops import loops_around
from workbench.graph import Node, node_name
from workbench.ops import Op, Role
from workbench.passes.editor import Editor
from workbench.passes.guards import Guard, guard_at, guard_node

_NONE: frozenset[Guard] = frozenset()


class Effects:
    """The nearest effects before each node, among the nodes that are not `dead`.

    Nothing can wait across the edge of a loop, so the nodes on that edge stand for the effects behind it.
    """

    def __init__(self, editor: Editor, dead: Collection[str]) -> None:
        self._editor = editor
        self._frames = loops_around(editor.graph)
        self._before: dict[str, frozenset[Guard]] = {}
        self._events: set[str] = set()
        effects = {node.name for node, op in editor.sweep() if op.has_effect and node.name not in dead}
        if not effects:
            return
        in_a_loop = any(self._frames[name] for name in effects)
        for node, op in editor.sweep():
            found = self._of(node.inputs, node.control_inputs)
            hides_effects = bool(found or in_a_loop) and node.name not in dead and self._is_on_a_loops_edge(node, op)
            if node.name in effects or hides_effects:
                self._events.add(node.name)
            elif found:
                self._before[node.name] = found

    def _is_on_a_loops_edge(self, node: Node, op: Op) -> bool:
        return op.role in (Role.ENTER, Role.EXIT) or (op.role is Role.MERGE and self._starts_an_iteration(node))

    def _starts_an_iteration(self, merge: Node) -> bool:
        return any(self._editor.source_op(tensor).role is Role.NEXT for tensor in merge.inputs)

    def _of(self, tensors: Iterable[str], waits: Iterable[str] = ()) -> frozenset[Guard]:
        sets = [self._through(node_name(tensor), guard_at(self._editor, tensor)) for tensor in tensors]
        sets += [self._through(name, name) for name in waits]
        distinct = {id(found): found for found in sets if found}
        return distinct.popitem()[1] if len(distinct) == 1 else _NONE.union(*distinct.values())

    def _through(self, name: str, guard: Guard) -> frozenset[Guard]:
        return frozenset([guard]) if name in self._events else self._before.get(name, _NONE)

    def stranded(self, merge: Node, is_dead: Callable[[str], bool]) -> Sequence[Guard] | None:
        """The effects that a merge reaches only through dead inputs; None if it could not wait for them."""
        lost = self._of(tensor for tensor in merge.inputs if is_dead(tensor))
        lost -= self._of((tensor for tensor in merge.inputs if not is_dead(tensor)), merge.control_inputs)
        if lost and self._starts_an_iteration(merge):
            return None
        if any(self._frames[guard_node(guard)] != self._frames[merge.name] for guard in lost):
            return None
        return sorted(lost, key=str)
