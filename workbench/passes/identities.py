"""Bypasses the nodes that only hand their input on."""

from __future__ import annotations

from workbench.construct.references import sharing_a_variable
from workbench.graph import Node, node_name
from workbench.ops import Op
from workbench.passes.editor import Editor
from workbench.passes.guards import Guards, needs_a_pivot


def remove_identities(editor: Editor) -> None:
    guards = Guards(editor) if editor.has_op(lambda op: op.forwards and len(op.node.inputs) > 1) else None
    sharing = sharing_a_variable(editor.graph)
    for node, op in editor.sweep(lambda op: op.forwards or op.only_waits):
        if op.copies and not sharing.isdisjoint(map(node_name, node.inputs)):
            continue
        if op.only_waits and len(node.control_inputs) <= 1:
            editor.redirect_waiters(node.name, node.control_inputs)
            editor.commit("identity", f"waiting for {node.name} adds nothing", [node.name])
        elif op.forwards and (len(node.inputs) == 1 or (guards and not guards.of_node(node.name))):
            bypass(editor, node, op)


def bypass(editor: Editor, node: Node, op: Op) -> None:
    """Connects the users of a forwarding node to its inputs, if that changes nothing else."""
    sources = [editor.nodes[node_name(tensor)] for tensor in node.inputs]  # their own edges do not matter
    if node.control_inputs or any(source.device and node.device not in ("", source.device) for source in sources):
        return
    for tensor in node.inputs:
        dtype = editor.dtype(tensor)
        if dtype is not None and (dtype.is_ref or dtype not in op.input_dtypes):
            return  # it reads a variable, or is malformed
    for index, tensor in enumerate(node.inputs):
        editor.redirect(f"{node.name}:{index}", tensor)
    if not any(needs_a_pivot(editor.ops[source.name]) for source in sources):
        editor.redirect_waiters(node.name, list(dict.fromkeys(map(node_name, node.inputs))))
    editor.commit("identity", f"{node.name} only hands its input on", [node.name])
