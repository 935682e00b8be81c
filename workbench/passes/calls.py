"""Inlines function calls, and functional branches whose choice is constant."""

from __future__ import annotations

from workbench.construct.body import pruned_body, reachable_bodies
from workbench.construct.inline import Inliner
from workbench.errors import WorkbenchError
from workbench.graph import FunctionRef, Node
from workbench.ops import Op, Role
from workbench.ops.families.calls import Branching, Call, While
from workbench.passes.editor import Editor
from workbench.passes.guards import Guards
from workbench.passes.state import writes_state

MOST_NODES = 300_000
"""Inlining stops at this size: a few nested functions can stand for billions of nodes."""


def inline_calls(editor: Editor) -> None:
    while _inline(editor):
        pass


def _callers(editor: Editor) -> list[tuple[Node, Op]]:
    return [(node, op) for node, op in editor.sweep() if op.role is Role.CALL] if editor.context.functions else []


def _inline(editor: Editor) -> bool:
    before, callers = editor.changes, _callers(editor)
    conditional = Guards(editor).conditional if callers else set()
    ordered = bool(callers) and writes_state(editor)
    recursive: dict[FunctionRef, bool] = {}
    for node, op in callers:
        if node.name not in editor.nodes or len(editor.nodes) > MOST_NODES:
            continue
        node = editor.node(node.name)
        try:
            if isinstance(op, Call):
                rule, function, arguments, reason = "inline", op.f, node.inputs, "calls"
            elif isinstance(op, Branching) and (selector := editor.constant(node.inputs[0])) is not None:
                rule, function, arguments, reason = "branch", op.choose(selector), node.inputs[1:], "always takes"
            else:
                continue
            if function not in recursive:
                recursive[function] = _is_recursive(editor, function)
            if recursive[function] or len(pruned_body(editor.context, function).returns) != len(op.output_dtypes):
                continue
            if rule == "branch":
                node = node._replace(
                    control_inputs=(*node.control_inputs, *editor.source(node.inputs[0]).control_inputs)
                )
            if ordered and node.name not in conditional:
                node = _after_its_inputs(editor, node, [function])
            nodes = Inliner(node, editor.context, editor.namer).call(
                function, arguments, conditional=node.name in conditional
            )
        except (WorkbenchError, ValueError):
            continue  # a malformed call stays, and says what is wrong if it is run
        _put(editor, nodes, rule, f"{node.name} {reason} {function.name}")
    return editor.changes > before


def _after_its_inputs(editor: Editor, node: Node, functions: list[FunctionRef]) -> Node:
    """A body that touches state starts only when all the arguments are there: one may follow a read or a write."""
    if not any(pruned_body(editor.context, function).effects for function in functions):
        return node
    return node._replace(control_inputs=tuple(dict.fromkeys(node.sources())))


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
    conditional, shapes, ordered = Guards(editor).conditional, editor.shapes, writes_state(editor)
    for node, op in loops:
        if node.name in conditional or node.name not in editor.nodes or shapes.problem(node.name):
            continue
        try:
            cond = shapes.inside(node.name).get(op.cond.name)
            results = pruned_body(editor.context, op.cond).results
            scalar = cond is not None and all(cond.facts[tensor].dims == () for tensor in results)
            if ordered:
                node = _after_its_inputs(editor, node, [op.cond, op.body])
            nodes = Inliner(node, editor.context, editor.namer, scalar_predicate=scalar).loop(op.cond, op.body)
        except (WorkbenchError, KeyError):
            continue
        _put(editor, nodes, "lower", f"{node.name} becomes a frame")
