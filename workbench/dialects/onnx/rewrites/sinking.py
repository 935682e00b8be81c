"""Moves a reshape or a transpose past elementwise work, where it then meets another and the two become one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from workbench.dialects.onnx.registry import builtin_name
from workbench.graph import Node, node_name
from workbench.passes.algebra import Matcher, Rule, Simpler
from workbench.passes.editor import Editor

_RESHAPING = ("Reshape", "Squeeze", "Unsqueeze", "Flatten")
_MOST_NODES = 16


def elementwise_between(matcher: Matcher, node: Node) -> Simpler | None:
    """The work between two moves is done before the first instead, if it takes nothing else but single numbers."""
    editor, kinds = matcher.editor, ("Transpose",) if node.op == "Transpose" else _RESHAPING
    found = _work_before(editor, node, kinds)
    if found is None or (node.op == "Reshape" and editor.constant(node.inputs[1]) is None):
        return None
    first, work = found
    ranks = [matcher.fact(tensor).rank for tensor in (first.inputs[0], f"{first.name}:0")]
    numbers = [value for step in work for value in map(editor.constant, step.inputs) if value is not None]
    if any(rank is None or number.ndim > rank for number in numbers if number.ndim for rank in ranks):
        return None
    renamed, copies = {f"{first.name}:0": first.inputs[0]}, []
    for step in work:
        name = editor.namer(f"{step.name}/moved")
        copies.append(step._replace(name=name, inputs=tuple(renamed.get(tensor, tensor) for tensor in step.inputs)))
        renamed[f"{step.name}:0"] = f"{name}:0"
    if editor.bind(work[-1]).output_dtypes != editor.bind(first).output_dtypes:
        return None
    moved = first._replace(
        name=editor.namer(f"{first.name}/moved"), inputs=(renamed[node.inputs[0]], *first.inputs[1:])
    )
    reason = f"can follow {first.name} at once, since the work between them is elementwise"
    simpler = node._replace(inputs=(f"{moved.name}:0", *node.inputs[1:]))
    return Simpler(simpler, reason, (first, *work), (*copies, moved))


def _work_before(editor: Editor, node: Node, kinds: Sequence[str]) -> tuple[Node, list[Node]] | None:
    """A move of one of these kinds, and in order the elementwise nodes from there to `node`, which alone needs them."""
    taken = Counter([node.inputs[0]])
    waiting = [node.inputs[0]]
    work: list[Node] = []
    while len(work) < _MOST_NODES:
        complete = [tensor for tensor in waiting if taken[tensor] == editor.uses(tensor)]
        step = next((editor.source(tensor) for tensor in complete if editor.source_op(tensor).elementwise), None)
        if step is None:
            break
        if step.name in editor.kept or not builtin_name(editor.bind(step)):
            return None
        waiting.remove(f"{step.name}:0")
        work.insert(0, step)
        for tensor in step.inputs:
            value = editor.constant(tensor)
            if value is None or value.size != 1:
                if tensor not in taken:
                    waiting.append(tensor)
                taken[tensor] += 1
    if not work or len(waiting) != 1 or taken[waiting[0]] != editor.uses(waiting[0]):
        return None
    first = editor.node(node_name(waiting[0]))
    is_a_move = first.op in kinds and builtin_name(editor.bind(first)) and first.name not in editor.kept
    return (first, work) if is_a_move else None


RULES: Sequence[tuple[Rule, str]] = ((elementwise_between, "Reshape Squeeze Unsqueeze Flatten Transpose"),)
