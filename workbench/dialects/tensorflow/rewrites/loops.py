"""Turns each While into a frame, so that its body is compiled for that loop's shapes. Only sessions do this."""

from __future__ import annotations

from workbench.construct.body import pruned_body
from workbench.dialects.tensorflow.lowering import Lowerer
from workbench.errors import WorkbenchError
from workbench.families.control import While
from workbench.passes.editor import Editor
from workbench.passes.guards import Guards
from workbench.passes.inline import callers, in_order, keeps_its_state, put_in_place


def lower_loops(editor: Editor) -> None:
    loops = [(node, op) for node, op in callers(editor) if isinstance(op, While)]
    if not loops:
        return
    graph, guards, shapes = editor.graph, Guards(editor), editor.shapes
    for node, op in loops:
        if node.name in guards.conditional or node.name not in editor.nodes or shapes.problem(node.name):
            continue
        functions = [op.cond, op.body]
        try:
            if not all(keeps_its_state(editor, graph, function) for function in functions):
                continue
            cond = shapes.inside(node.name).get(op.cond.name)
            results = pruned_body(editor.context, op.cond).results
            scalar = cond is not None and all(cond.facts[tensor].dims == () for tensor in results)
            caller = in_order(editor, guards, editor.node(node.name), functions)
            nodes = Lowerer(caller, editor.context, editor.namer, scalar_predicate=scalar).loop(op.cond, op.body)
        except (WorkbenchError, KeyError):
            continue
        put_in_place(editor, nodes, "lower", f"{node.name} becomes a frame")
