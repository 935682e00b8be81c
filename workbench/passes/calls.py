"""Inlines function calls, and functional branches whose choice is constant."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.construct.body import pruned_body, reachable_bodies
from workbench.construct.calls import call_mismatch
from workbench.construct.inline import Inliner
from workbench.dialects.tensorflow.ops.control.calls import Branching, Call, While
from workbench.errors import WorkbenchError
from workbench.graph import FunctionRef, Graph, Node
from workbench.ops import Op, Role
from workbench.passes.editor import Editor
from workbench.passes.guards import Guards
from workbench.passes.state import call_sites, ops_of, ops_under, touches_state

MOST_NODES = 300_000
"""Inlining stops at this size: a few nested functions can stand for billions of nodes."""


def inline_calls(editor: Editor) -> None:
    while _inline(editor):
        pass


def _callers(editor: Editor) -> list[tuple[Node, Op]]:
    return [(node, op) for node, op in editor.sweep() if op.role is Role.CALL] if editor.context.functions else []


def _inline(editor: Editor) -> bool:
    before, callers = editor.changes, _callers(editor)
    if not callers:
        return False
    graph, guards = editor.graph, Guards(editor)
    allowed: dict[FunctionRef, bool] = {}
    for node, op in callers:
        if node.name not in editor.nodes or len(editor.nodes) > MOST_NODES:
            continue
        node = editor.node(node.name)
        try:
            if isinstance(op, Call):
                rule, function, arguments, reason = "inline", op.f, node.inputs, "calls"
            elif isinstance(op, Branching) and (selector := editor.constant(node.inputs[0])) is not None:
                rule, function, arguments, reason = "branch", op.choose(selector), node.inputs[1:], "always takes"
                node = _also_after(node, editor.source(node.inputs[0]).control_inputs)
            else:
                continue
            if function not in allowed:
                allowed[function] = not _is_recursive(editor, function) and _keeps_its_state(editor, graph, function)
            if not allowed[function] or call_mismatch(op):
                continue
            conditional = node.name in guards.conditional
            if not conditional:
                awaited = arguments
                if not _starts_after_all_arguments(editor, guards, node, [function]):
                    awaited = _unused_arguments(editor, function, arguments)
                node = _also_after(node, guards.waits_for(awaited))
            nodes = Inliner(node, editor.context, editor.namer).call(function, arguments, conditional=conditional)
        except (WorkbenchError, ValueError):
            continue  # a malformed call stays, and says what is wrong if it is run
        _put(editor, nodes, rule, f"{node.name} {reason} {function.name}")
    return editor.changes > before


def _also_after(node: Node, waits: Sequence[str]) -> Node:
    return node._replace(control_inputs=tuple(dict.fromkeys([*node.control_inputs, *waits])))


def _starts_after_all_arguments(editor: Editor, guards: Guards, node: Node, functions: list[FunctionRef]) -> bool:
    """Whether a body must not start early, because it touches state: an argument may follow a read or a write."""
    ops = [op for function in functions for op in ops_of(editor.context, function)]
    if guards.shares_a_variable(node) or any(op.has_effect for op in ops):
        return True
    return any(map(touches_state, ops)) and guards.state_is_written


def _unused_arguments(editor: Editor, function: FunctionRef, arguments: Sequence[str]) -> tuple[str, ...]:
    body = pruned_body(editor.context, function)
    consumers = body.graph.consumers()
    return tuple(tensor for tensor, name in zip(arguments, body.arguments, strict=True) if not consumers[name])


def _keeps_its_state(editor: Editor, graph: Graph, function: FunctionRef) -> bool:
    """Whether a copy of the body does as the function does, all of whose calls share a stream or a private table.

    For a graph that TensorFlow may run, that goes for the branches and loops in the body too, since it inlines them.
    """
    own = ops_of(editor.context, function)
    if any(op.shares_state_by_name for op in own):
        return False
    if editor.is_partial:
        return not any(op.owns_state for op in own)
    if any(op.owns_state for op in ops_under(editor.context, function)):
        return graph.derived(call_sites)[function] == 1
    return True


def _is_recursive(editor: Editor, function: FunctionRef) -> bool:
    return any(other.name == function.name for other in reachable_bodies(pruned_body(editor.context, function).graph))


def _put(editor: Editor, nodes: list[Node], rule: str, reason: str) -> None:
    for new in nodes:
        editor.put(new)
    editor.commit(rule, reason, [nodes[-1].name])


def lower_loops(editor: Editor) -> None:
    """Turns each While into a frame, so that its body is compiled for this loop's shapes. Only sessions do this."""
    loops = [(node, op) for node, op in _callers(editor) if isinstance(op, While)]
    if not loops:
        return
    graph, guards, shapes = editor.graph, Guards(editor), editor.shapes
    for node, op in loops:
        if node.name in guards.conditional or node.name not in editor.nodes or shapes.problem(node.name):
            continue
        node = editor.node(node.name)
        try:
            if not all(_keeps_its_state(editor, graph, function) for function in (op.cond, op.body)):
                continue
            cond = shapes.inside(node.name).get(op.cond.name)
            results = pruned_body(editor.context, op.cond).results
            scalar = cond is not None and all(cond.facts[tensor].dims == () for tensor in results)
            if _starts_after_all_arguments(editor, guards, node, [op.cond, op.body]):
                node = _also_after(node, guards.waits_for(node.inputs))
            nodes = Inliner(node, editor.context, editor.namer, scalar_predicate=scalar).loop(op.cond, op.body)
        except (WorkbenchError, KeyError):
            continue
        _put(editor, nodes, "lower", f"{node.name} becomes a frame")
