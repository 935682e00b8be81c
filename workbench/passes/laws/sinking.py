"""Moves a reshape or a transpose past elementwise work, where it then meets another and the two become one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from workbench.families.casts import Cast
from workbench.families.elementwise import Elementwise
from workbench.families.layout import Transpose
from workbench.families.reshaping import Reshaping
from workbench.graph import Node
from workbench.ops import Op
from workbench.passes.laws.arithmetic import may_broadcast
from workbench.passes.laws.matching import Law, Matcher, Simpler

_MOST_NODES = 16


def elementwise_between(matcher: Matcher, node: Node) -> Simpler | None:
    """The work between two moves is done before the first instead, if it takes nothing else but single numbers."""
    editor = matcher.editor
    found = _work_before(matcher, node, Transpose if isinstance(matcher.op(node), Transpose) else Reshaping)
    if found is None or any(editor.constant(tensor) is None for tensor in node.inputs[1:]):
        return None
    first, work = found
    if first.name in matcher.rewritten:  # it may have just met another move, and must stay to become one with that
        return None
    ranks = [matcher.fact(first.inputs[0]).rank, matcher.result(first).rank]
    numbers = [value for step in work for value in map(editor.constant, step.inputs) if value is not None]
    if any(rank is None or number.ndim > rank for number in numbers if number.ndim for rank in ranks):
        return None
    if not all(may_broadcast(matcher.op(step), ranks[0]) for step in work if _is_of_several(matcher, step)):
        return None
    if editor.bind(work[-1]).output_dtypes != editor.bind(first).output_dtypes:
        return None
    renamed = {f"{first.name}:0": first.inputs[0]}
    copies = []
    for step in work:
        copies.append(_moved(matcher, step, [renamed.get(tensor, tensor) for tensor in step.inputs]))
        renamed[f"{step.name}:0"] = f"{copies[-1].name}:0"
    copies.append(_moved(matcher, first, [renamed[node.inputs[0]], *first.inputs[1:]]))
    reason = f"can follow {first.name} at once, since the work between them is elementwise"
    simpler = node._replace(inputs=(f"{copies[-1].name}:0", *node.inputs[1:]))
    return Simpler(simpler, reason, (first, *work), tuple(copies))


def _is_of_several(matcher: Matcher, step: Node) -> bool:
    return len(step.inputs) > 1 and isinstance(matcher.op(step), Elementwise)


def _moved(matcher: Matcher, node: Node, inputs: Sequence[str]) -> Node:
    """A copy that takes other inputs. It gives another value, and so has another name."""
    editor = matcher.editor
    return editor.dialect.without_hints(node)._replace(name=editor.namer(f"{node.name}/moved"), inputs=tuple(inputs))


def _work_before(matcher: Matcher, node: Node, family: type[Op]) -> tuple[Node, list[Node]] | None:
    """A move of this family, and in order the elementwise nodes from there to `node`, which alone needs them."""
    editor = matcher.editor
    taken = Counter([node.inputs[0]])
    waiting = [node.inputs[0]]
    work: list[Node] = []
    while len(work) < _MOST_NODES:
        complete = (tensor for tensor in waiting if taken[tensor] == editor.uses(tensor))
        step = next(filter(None, (matcher.producer(tensor, Elementwise, Cast) for tensor in complete)), None)
        if step is None:
            break
        if not _may_move(matcher, step):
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
    first = matcher.producer(waiting[0], family)
    return None if first is None or _is_needed_itself(matcher, first) else (first, work)


def _may_move(matcher: Matcher, step: Node) -> bool:
    op = matcher.op(step)
    return op.elementwise and (isinstance(op, Cast) or op.broadcasts) and not _is_needed_itself(matcher, step)


def _is_needed_itself(matcher: Matcher, node: Node) -> bool:
    return node.name in matcher.editor.kept or matcher.editor.waiters(node.name) > 0


LAWS: Sequence[Law] = ((elementwise_between, [Reshaping, Transpose]),)
