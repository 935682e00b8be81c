"""Removes the branches that a Switch with a constant predicate never takes."""

from __future__ import annotations

import numpy as np

from workbench.construct.nodes import constant_node, identity_node
from workbench.dialects.tensorflow.ops.control.control import Switch
from workbench.errors import counted, listing
from workbench.graph import Node
from workbench.ops import Role
from workbench.passes.editor import Editor
from workbench.passes.guards import Guards
from workbench.passes.stranded import Effects


def remove_dead_branches(editor: Editor) -> None:
    if not any(editor.bind(node).role is Role.SWITCH for node in editor.nodes.values()):
        return
    decided: dict[str, int] = {}
    dead: set[str] = set()
    merges: list[Node] = []

    def is_dead(tensor: str) -> bool:
        name, _, port = tensor.rpartition(":")
        return name in dead or decided.get(name, int(port)) != int(port)

    for node, op in editor.sweep():
        if op.role is Role.MERGE:
            entering = [t for t in node.inputs if editor.source_op(t).role is not Role.NEXT]
            if all(map(is_dead, entering)):
                dead.add(node.name)
            else:
                merges.append(node)
        elif op.role is Role.TRIGGER:
            merges.append(node)
        elif any(map(is_dead, node.inputs)) or not dead.isdisjoint(node.control_inputs):
            dead.add(node.name)
        elif isinstance(op, Switch) and node.op != "RefSwitch":
            pred = editor.constant(node.inputs[1])
            if pred is not None and not pred.shape and node.name not in editor.kept:
                decided[node.name] = op.port(pred)
    survivors = {node: [tensor for tensor in node.inputs if not is_dead(tensor)] for node in merges}
    if not decided or not dead.isdisjoint(editor.kept):  # fetching a dead tensor is an error, and has to stay one
        return
    if not all(_can_lose_inputs(editor, node, live, dead) for node, live in survivors.items()):
        return
    effects, guards = Effects(editor, dead), Guards(editor)
    stranded = {node: effects.stranded(node, is_dead) for node in merges}
    if None in stranded.values():
        return
    for node, live in survivors.items():
        if len(live) < len(node.inputs):
            waits = (*node.control_inputs, *guards.waits(stranded[node] or ()))
            _merge_the_rest(editor, node._replace(control_inputs=waits), live)
    for name in dead:
        editor.remove(name)
    for name, port in decided.items():
        node = editor.node(name)
        waits = editor.source(node.inputs[1]).control_inputs
        taken = identity_node(
            node._replace(name=editor.namer(f"{name}/taken")), node.inputs[0], editor.bind(node).output_dtypes[0], waits
        )
        editor.put(taken)
        editor.redirect(f"{name}:{port}", f"{taken.name}:0")
        editor.redirect_waiters(name, [taken.name])
    reason = f"the predicate of {listing(decided, 3)} is constant, so {counted(len(dead), 'node')} can never run"
    editor.commit("branch", reason, [*decided, *sorted(dead)])


def _can_lose_inputs(editor: Editor, node: Node, live: list[str], dead: set[str]) -> bool:
    """A Merge that keeps several inputs renumbers them, and one that waits for a dead node may leave its loop."""
    if not dead.isdisjoint(node.control_inputs):
        return False
    renumbered = 1 in editor.fetched.get(node.name, ()) or (len(live) > 1 and editor.uses(f"{node.name}:1"))
    return len(live) == len(node.inputs) or not (renumbered or node.op == "RefMerge")


def _merge_the_rest(editor: Editor, node: Node, live: list[str]) -> None:
    if len(live) > 1:
        editor.put(node._replace(inputs=tuple(live), attrs={**node.attrs, "N": len(live)}))
        return
    if editor.uses(f"{node.name}:1"):
        index = constant_node(editor.namer(f"{node.name}/index"), np.int32(node.inputs.index(live[0])), [node.name])
        editor.put(index)
        editor.redirect(f"{node.name}:1", f"{index.name}:0")
    if node.control_inputs:  # unlike an Identity, a Merge runs even if what it waits for is dead
        editor.put(node._replace(inputs=tuple(live), attrs={**node.attrs, "N": 1}))
    else:
        editor.put(identity_node(node, live[0], editor.bind(node).output_dtypes[0]))
