"""Where a write to a variable makes it matter when a value is taken."""

from __future__ import annotations

from workbench.construct.body import reachable_bodies
from workbench.errors import WorkbenchError
from workbench.graph import node_name
from workbench.ops import Binder, Op, Role
from workbench.passes.editor import Editor
from workbench.passes.guards import has_effect

_HANDS_ON = (Role.SWITCH, Role.MERGE, Role.ENTER, Role.EXIT)


def _writes(op: Op, *, resources: bool) -> bool:
    if op.role is not None or not has_effect(op):
        return False
    return any(dtype and (dtype.is_ref or (resources and dtype == "resource")) for dtype in op.input_dtypes)


def writes_state(editor: Editor) -> bool:
    """Whether the graph, or a function that it may call, changes a variable or another resource."""
    try:
        graphs = [editor.graph, *(body.graph for body in reachable_bodies(editor.graph).values())]
    except WorkbenchError:
        return True
    return any(_writes(op, resources=True) for graph in graphs for op in map(Binder.of(graph), graph.nodes.values()))


def sharing_a_variable(editor: Editor) -> set[str]:
    """The nodes whose result may be the very memory of a reference variable, in a graph that writes to one.

    An op that computes nothing from such a result still copies it, which is how `v + 0` keeps the value before a write.
    """
    found: set[str] = set()
    if any(_writes(editor.bind(node), resources=False) for node in editor.nodes.values()):
        for node, op in editor.sweep():
            shares = (op.forwards or op.view or op.role in _HANDS_ON) and not found.isdisjoint(
                map(node_name, node.inputs)
            )
            if shares or any(dtype and dtype.is_ref for dtype in op.output_dtypes):
                found.add(node.name)
    return found
