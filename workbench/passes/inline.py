"""Inlines function calls, and functional branches whose choice is constant."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from workbench.construct.body import pruned_body, reachable_bodies
from workbench.construct.calls import call_mismatch
from workbench.construct.inline import Inliner
from workbench.construct.state import call_sites, ops_of, touches_state, with_own_state
from workbench.errors import WorkbenchError
from workbench.graph import FunctionRef, Graph, Node
from workbench.ops import Op, Role
from workbench.ops.roles import BranchOp, CallOp
from workbench.passes.dead_ends import DeadEnds
from workbench.passes.dialect import rewrites_of
from workbench.passes.editor import Editor
from workbench.passes.guards import Guards

MOST_NODES = 300_000
"""Inlining stops at this size: a few nested functions can stand for billions of nodes."""


def inline_calls(editor: Editor) -> None:
    while _inline(editor):
        pass


def callers(editor: Editor) -> list[tuple[Node, Op]]:
    """The nodes that run library functions."""
    return list(editor.sweep(lambda op: op.role is Role.CALL)) if editor.context.functions else []


def _inline(editor: Editor) -> bool:
    """One round, which leaves the calls inside the inlined bodies for the next. Returns whether anything changed."""
    before, found = editor.changes, callers(editor)
    if not found:
        return False
    graph, guards = editor.graph, Guards(editor)
    has_branches = any(isinstance(op, BranchOp) for _, op in found)
    may_try = has_branches and rewrites_of(editor.context).runs_every_node and not editor.is_for_a_run
    dead_ends = DeadEnds(editor) if may_try else None

    @cache
    def may_inline(function: FunctionRef) -> bool:
        return not _is_recursive(editor, function) and keeps_its_state(editor, graph, function)

    for node, op in found:
        if node.name not in editor.nodes or len(editor.nodes) > MOST_NODES:
            continue
        node = editor.node(node.name)
        try:
            if isinstance(op, CallOp):
                rule, function, reason = "inline", op.callee, "calls"
            elif isinstance(op, BranchOp) and (selector := editor.constant(node.inputs[0])) is not None:
                rule, function, reason = "branch", op.choose(selector), "always takes"
                node = _also_after(node, editor.source(node.inputs[0]).control_inputs)
            elif isinstance(op, BranchOp) and dead_ends and (way := dead_ends.only_way(node, op)):
                rule, function, reason = "branch", way.function, f"would make {way.failing} fail unless it takes"
            else:
                continue
            if not may_inline(function) or call_mismatch(op):
                continue
            arguments, conditional = node.inputs[op.first_argument :], node.name in guards.conditional
            if not conditional:
                node = in_order(editor, guards, node, [function])
                node = _also_after(node, guards.waits_for(_unused_arguments(editor, function, arguments)))
            body = pruned_body(editor.context, function)
            nodes = Inliner(node, editor.context, editor.namer).call(body, arguments, conditional=conditional)
        except (WorkbenchError, ValueError):
            continue  # a malformed call stays, and says what is wrong if it is run
        put_in_place(editor, nodes, rule, f"{node.name} {reason} {function.name}")
    return editor.changes > before


def _also_after(node: Node, waits: Sequence[str]) -> Node:
    return node._replace(control_inputs=tuple(dict.fromkeys([*node.control_inputs, *waits])))


def in_order(editor: Editor, guards: Guards, node: Node, functions: Sequence[FunctionRef]) -> Node:
    """The caller, made to wait for all its inputs if its functions touch state: one may follow a read or a write."""
    ops = [op for function in functions for op in ops_of(editor.context, function)]
    reads_what_is_written = any(map(touches_state, ops)) and guards.state_is_written
    if reads_what_is_written or guards.shares_a_variable(node) or any(op.has_effect for op in ops):
        return _also_after(node, guards.waits_for(node.inputs))
    return node


def _unused_arguments(editor: Editor, function: FunctionRef, arguments: Sequence[str]) -> list[str]:
    body = pruned_body(editor.context, function)
    users = body.graph.topology.users
    return [tensor for tensor, name in zip(arguments, body.arguments, strict=True) if not users(name)]


def keeps_its_state(editor: Editor, graph: Graph, function: FunctionRef) -> bool:
    """Whether a copy of the body is sure to do as the function does.

    Which calls share a seeded stream or a private table depends on where they lie. So a function that has such state,
    or calls one that does, is inlined only if there is just one way to reach that state, and never in a session.
    """
    stateful = with_own_state(editor.context, function)
    if not stateful:
        return True
    if editor.is_partial or any(op.shares_state_by_name for op in ops_of(editor.context, function)):
        return False
    return all(graph.derived(call_sites)[called] == 1 for called in stateful)


def _is_recursive(editor: Editor, function: FunctionRef) -> bool:
    return any(other.name == function.name for other in reachable_bodies(pruned_body(editor.context, function).graph))


def put_in_place(editor: Editor, nodes: list[Node], rule: str, reason: str) -> None:
    """Replaces a caller by an inliner's nodes, as one step."""
    for new in nodes:
        editor.put(new)
    editor.commit(rule, reason, [nodes[-1].name])
