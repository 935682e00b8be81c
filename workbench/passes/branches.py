"""Removes the branches that a switch with a constant predicate never takes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.errors import counted, listing
from workbench.graph import Node, split_tensor
from workbench.ops import Op, Role
from workbench.ops.roles import MergeOp, SwitchOp
from workbench.passes.editor import Editor
from workbench.passes.guards import Guards
from workbench.passes.stranded import Effects


class _Liveness:
    """What can never run, given the switches whose predicate is constant."""

    def __init__(self, editor: Editor) -> None:
        self.decided: dict[str, int] = {}
        """Those switches, each with its live output."""
        self.dead: set[str] = set()
        self.survivors: list[Node] = []
        """The nodes that run although an input may be dead."""
        for node, op in editor.sweep():
            if op.role is Role.MERGE:
                entering = [tensor for tensor in node.inputs if editor.source_op(tensor).role is not Role.NEXT]
                if all(map(self.is_dead, entering)):
                    self.dead.add(node.name)
                else:
                    self.survivors.append(node)
            elif op.role is Role.TRIGGER:
                self.survivors.append(node)
            elif any(map(self.is_dead, node.inputs)) or not self.dead.isdisjoint(node.control_inputs):
                self.dead.add(node.name)
            elif isinstance(op, SwitchOp) and not _carries_a_reference(op) and node.name not in editor.kept:
                predicate = editor.constant(node.inputs[1])
                if predicate is not None and not predicate.shape:
                    self.decided[node.name] = op.port(predicate)

    def is_dead(self, tensor: str) -> bool:
        name, port = split_tensor(tensor)
        return name in self.dead or self.decided.get(name, port) != port

    def live_inputs(self, node: Node) -> list[str]:
        return [tensor for tensor in node.inputs if not self.is_dead(tensor)]


def _carries_a_reference(op: Op) -> bool:
    return any(dtype and dtype.is_ref for dtype in op.output_dtypes)


def remove_dead_branches(editor: Editor) -> None:
    if not editor.has_op(lambda op: op.role is Role.SWITCH):
        return
    liveness = _Liveness(editor)
    decided, dead = liveness.decided, liveness.dead
    if not decided or not dead.isdisjoint(editor.kept):  # fetching a dead tensor is an error, and has to stay one
        return
    if not all(_can_lose_inputs(editor, node, liveness) for node in liveness.survivors):
        return
    effects, guards = Effects(editor, dead), Guards(editor)
    stranded = {node: effects.stranded(node, liveness.is_dead) for node in liveness.survivors}
    if None in stranded.values():
        return
    for node in liveness.survivors:
        op, live = editor.bind(node), liveness.live_inputs(node)
        if isinstance(op, MergeOp) and len(live) < len(node.inputs):
            waits = (*node.control_inputs, *guards.waits(stranded[node] or ()))
            _merge_the_rest(editor, node._replace(control_inputs=waits), op, live)
    for name in dead:
        editor.remove(name)
    for name, port in decided.items():
        _bypass_switch(editor, editor.node(name), port)
    reason = f"the predicate of {listing(decided, 3)} is constant, so {counted(len(dead), 'node')} can never run"
    editor.commit("branch", reason, [*decided, *sorted(dead)])


def _can_lose_inputs(editor: Editor, node: Node, liveness: _Liveness) -> bool:
    """A merge that keeps several inputs renumbers them, and one that waits for a dead node may leave its loop."""
    if not liveness.dead.isdisjoint(node.control_inputs):
        return False
    live = liveness.live_inputs(node)
    renumbered = 1 in editor.fetched.get(node.name, ()) or (len(live) > 1 and editor.uses(f"{node.name}:1"))
    return len(live) == len(node.inputs) or not (renumbered or _carries_a_reference(editor.bind(node)))


def _merge_the_rest(editor: Editor, node: Node, op: MergeOp, live: Sequence[str]) -> None:
    if len(live) == 1 and editor.uses(f"{node.name}:1"):
        position = np.int32(node.inputs.index(live[0]))
        index = editor.dialect.constant(editor.namer(f"{node.name}/index"), position, [node.name])
        editor.put(index)
        editor.redirect(f"{node.name}:1", f"{index.name}:0")
    if len(live) > 1 or node.control_inputs:  # unlike an identity, a merge runs even if what it waits for is dead
        editor.put(op.with_inputs(node, live))
    else:
        editor.put(editor.dialect.identity_in_place_of(node, live[0], op.type_of_output(0)))


def _bypass_switch(editor: Editor, switch: Node, port: int) -> None:
    data, predicate = switch.inputs
    renamed = switch._replace(name=editor.namer(f"{switch.name}/taken"))
    waits = editor.source(predicate).control_inputs
    editor.put(editor.dialect.identity_in_place_of(renamed, data, editor.bind(switch).type_of_output(0), waits))
    editor.redirect(f"{switch.name}:{port}", f"{renamed.name}:0")
    editor.redirect_waiters(switch.name, [renamed.name])
