"""Applies the laws of the families, and the rules that a dialect has for its own ops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from workbench.graph import Node, node_name
from workbench.ops import Op, Role
from workbench.passes.dialect import rewrites_of
from workbench.passes.editor import Editor
from workbench.passes.guards import guard_at
from workbench.passes.identities import bypass
from workbench.passes.laws import CHAIN_LAWS, LAWS
from workbench.passes.laws.matching import Law, Matcher, Rule, Same, Simpler
from workbench.passes.quantized import is_in_quantized_group


def simplify(editor: Editor) -> None:
    """Applies to each node the first of its op's rules that matches, and then goes back for the chains."""
    matcher = Matcher(editor)
    rewrites = rewrites_of(editor.context)
    laws = _Laws(matcher, [*LAWS, *rewrites.laws])
    chain_laws = _Laws(matcher, [*CHAIN_LAWS, *rewrites.chain_laws])
    links = []
    for node, op in editor.sweep(lambda op: op.role is not Role.CONSTANT):
        if rules := laws[op]:
            _apply(matcher, rules, node, op)
        if chain_laws[op]:
            links.append(node.name)
    for name in reversed(links):
        if name in editor.nodes and name not in matcher.settled:
            node = editor.node(name)
            op = editor.ops[name]
            _apply(matcher, chain_laws[op], node, op)


class _Laws(dict[Op, Sequence[Rule]]):
    """The rules of each op. They are looked up once for each kind of op."""

    def __init__(self, matcher: Matcher, laws: Sequence[Law]) -> None:
        self._matcher = matcher
        self._laws = laws
        self._by_kind: dict[tuple[type[Op], str], Sequence[Rule]] = {}

    def __missing__(self, op: Op) -> Sequence[Rule]:
        if not op.obeys_laws:
            return ()
        kind = type(op), op.node.op
        if kind not in self._by_kind:
            self._by_kind[kind] = [rule for rule, kinds in self._laws if self._matcher.is_of(op, *kinds)]
        self[op] = self._by_kind[kind]
        return self[op]


def _apply(matcher: Matcher, rules: Sequence[Rule], node: Node, op: Op) -> None:
    editor = matcher.editor
    for rule in rules:
        found = rule(matcher, node)
        if found is not None and not (isinstance(found, Same) and editor.needs_later_outputs(node)):
            if not (_loses_a_copy(matcher, node, found) or _changes_a_quantized_group(editor, node, found)):
                _rewrite(matcher, node, op, found)
            return


def _taken(found: Same | Simpler) -> set[str]:
    """The tensors that the new nodes take."""
    if isinstance(found, Same):
        return {found.tensor}
    return {tensor for node in (*found.before, found.node) for tensor in node.inputs}


def _loses_a_copy(matcher: Matcher, node: Node, found: Same | Simpler) -> bool:
    taken = _taken(found) if isinstance(found, Same) else _taken(found) - set(node.inputs)
    return not matcher.sharing.isdisjoint(map(node_name, taken))


def _changes_a_quantized_group(editor: Editor, node: Node, found: Same | Simpler) -> bool:
    """A node of a group may go, or get plainer operands. It may not become another op, or be merged with one."""
    if isinstance(found, Same) or (found.node.op == node.op and not found.skipped):
        return False
    return any(is_in_quantized_group(editor, each) for each in (node, *found.skipped))


def _rewrite(matcher: Matcher, node: Node, op: Op, found: Same | Simpler) -> None:
    editor = matcher.editor
    waits = _waits(matcher, node, found)
    if isinstance(found, Same):
        nodes = [editor.dialect.identity_in_place_of(node, found.tensor, op.type_of_output(0))]
    else:
        nodes = [*found.before, found.node]
    nodes = [new._replace(control_inputs=waits) for new in nodes]
    for new in nodes:
        editor.put(new)
    matcher.rewritten.add(node.name)
    editor.commit("algebra", f"{node.name} {found.reason}", [*(skipped.name for skipped in found.skipped), node.name])
    if isinstance(found, Same) and node.name in editor.nodes:
        bypass(editor, nodes[-1], editor.bind(nodes[-1]))


def _waits(matcher: Matcher, node: Node, found: Same | Simpler) -> tuple[str, ...]:
    """What the new nodes must wait for, so that they run in the same cases as the old ones, and no earlier."""
    if matcher.guards.are_none:
        return ()
    old = (node, *found.skipped)
    still_there = _taken(found) | {f"{skipped.name}:0" for skipped in found.skipped}
    dropped = [tensor for each in old for tensor in each.inputs if tensor not in still_there]
    waits = [*(name for each in old for name in each.control_inputs), *_in_place_of(matcher, dropped)]
    is_unplaced = not waits and node.name in matcher.guards.conditional
    if is_unplaced and isinstance(found, Simpler) and any(not new.inputs for new in found.before):
        # A new constant must lie in the same loop as its user.
        new_names = {new.name for new in found.before}
        source = next(tensor for tensor in found.node.inputs if node_name(tensor) not in new_names)
        waits += matcher.guards.waits([guard_at(matcher.editor, source)])
    return tuple(dict.fromkeys(waits))


def _in_place_of(matcher: Matcher, dropped: Iterable[str]) -> Iterable[str]:
    editor = matcher.editor
    for tensor in dropped:
        if editor.constant(tensor) is not None:
            yield from editor.source(tensor).control_inputs
        else:
            yield from matcher.guards.waits_for([tensor])
