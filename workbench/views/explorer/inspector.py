"""Everything that the inspector shows of one node or group, as plain data."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from workbench.analysis import Explanation, evaluate_constant
from workbench.analysis.kinds import kind_of
from workbench.errors import WorkbenchError, counted
from workbench.graph import Array, node_name
from workbench.graph.arrays import format_bytes, stored_bytes
from workbench.graph.attributes import format_attr
from workbench.views.model.boxes import describe_fact
from workbench.views.model.diagram import Sheet
from workbench.views.model.values import preview
from workbench.views.stories.base import Story
from workbench.views.text import clipped, printable

_MOST_LINKS, _LONGEST_CHAIN, _MOST_EXPLAINED = 40, 400, 4


def describe(story: Story, sheet: Sheet, item: int, step: int, *, explain: bool = True) -> dict[str, Any]:
    """`links` are lists of (item, name, role, type); each of `reasons` has the chain of nodes to light up."""
    if sheet.outline.is_group(item):
        return _describe_group(sheet, item)
    outline, node, op = sheet.outline, sheet.node(item), sheet.op(item)
    roles, told = dict(enumerate(sheet.input_names(item))), story_details(story, sheet, item, step)
    inputs = enumerate(node.inputs[:_MOST_LINKS])
    links = {
        "Inputs": [_tensor_link(sheet, tensor, roles.get(position, "")) for position, tensor in inputs],
        "Waits for": [_node_link(sheet, number) for number in outline.awaited(item)[:_MOST_LINKS]],
        "Consumers": [_node_link(sheet, number) for number in list(dict.fromkeys(outline.users[item]))[:_MOST_LINKS]],
        "Awaited by": [_node_link(sheet, number) for number in outline.waiters.get(item, [])[:_MOST_LINKS]],
    }
    totals = (node.inputs, node.control_inputs, set(outline.users[item]), outline.waiters.get(item, []))
    outputs = list(sheet.outputs(item).items())[:_MOST_LINKS]
    hinted = sheet.shapes.hinted if outputs and not op.has_rule else frozenset()
    values = _own_values(sheet, item, roles)
    reasons = _reasons(sheet, [tensor for tensor, _ in outputs[:_MOST_EXPLAINED]], values) if explain else []
    problem = sheet.contradictions.get(item, "")
    if kind_of(op) == "missing":
        problem += f"\nThis op cannot run: {op.refusal or getattr(op, 'problem', '') or 'it has no kernel'}."
    attributes = {key: format_attr(value) for key, value in sorted(node.attrs.items())}
    return {
        "name": clipped(node.name, 400),
        "op": printable(node.op),
        "kind": kind_of(op),
        "problem": problem.strip(),
        "outputs": [
            (f":{n}", describe_fact(fact) + " (a hint)" * (t in hinted)) for n, (t, fact) in enumerate(outputs)
        ],
        "attributes": attributes | ({"device": node.device} if node.device else {}),
        "links": {
            title if len(total) <= _MOST_LINKS else f"{title} ({_MOST_LINKS} of {len(total):,})": listed
            for (title, listed), total in zip(links.items(), totals, strict=True)
        },
        "functions": [(key, printable(function.name)) for key, function in sheet.functions(item)],
        "notes": told["notes"],
        "values": told["values"] | {title: preview(value) for title, value in values.items()},
        "reasons": reasons,
    }


def story_details(story: Story, sheet: Sheet, node: int, step: int) -> dict[str, Any]:
    """The part of a description that depends on the mode and the step."""
    details = story.details(sheet, node, step)
    return {"notes": details.notes, "values": {title: preview(value) for title, value in details.values.items()}}


def _own_values(sheet: Sheet, item: int, roles: dict[int, str]) -> dict[str, Array]:
    """A weight's value; for another node, the values of its larger weights."""
    outline = sheet.outline
    if (value := sheet.stored_value(outline.origin(item) if outline.is_weight[item] else item)) is not None:
        return {"Value": value}
    weights = [
        (n, source) for n, source in enumerate(outline.sources[item][:8]) if source >= 0 and outline.is_weight[source]
    ]
    found = {f"Weight: {roles.get(n, n)}": sheet.stored_value(outline.origin(source)) for n, source in weights}
    return dict([(title, value) for title, value in found.items() if value is not None and value.size > 4][:2])


def _reasons(sheet: Sheet, tensors: list[str], values: dict[str, Array]) -> list[dict[str, Any]]:
    def constant(tensor: str) -> tuple[str, Explanation]:
        result = evaluate_constant(sheet.graph, tensor, shapes=sheet.shapes)
        if result.value is not None and "Value" not in values:
            values["Value"] = result.value
        return f"Why is this {'not ' * (result.value is None)}constant?", result.why

    def shape(tensor: str) -> tuple[str, Explanation]:
        return "Why this shape?" + f" (:{tensor.rpartition(':')[2]})" * (len(tensors) > 1), sheet.shapes.why(tensor)

    asked: list[tuple[Callable[[str], tuple[str, Explanation]], str]] = [(shape, tensor) for tensor in tensors]
    found = []
    for answer, tensor in [*asked, *((constant, tensor) for tensor in tensors[:1])]:
        try:
            question, why = answer(tensor)
        except WorkbenchError as error:
            question, why = "Why is there no answer?", Explanation([str(error)])
        half = _LONGEST_CHAIN // 2
        names = why.nodes if len(why.nodes) <= _LONGEST_CHAIN else (*why.nodes[:half], *why.nodes[-half:])
        chain = [sheet.outline.index[name] for name in names if name in sheet.outline.index]
        found.append({"question": question, "answer": why.text, "chain": chain})
    return found


def _tensor_link(sheet: Sheet, tensor: str, role: str) -> tuple[int, str, str, str]:
    fact, number = sheet.facts.get(tensor), sheet.outline.index.get(node_name(tensor), -1)
    return (
        number,
        clipped(tensor.removesuffix(":0"), 200),
        role,
        describe_fact(fact) if fact else "missing" * (number < 0),
    )


def _node_link(sheet: Sheet, number: int) -> tuple[int, str, str, str]:
    return number, clipped(sheet.outline.name(number), 200), "", sheet.node(number).op


def _describe_group(sheet: Sheet, item: int) -> dict[str, Any]:
    outline = sheet.outline
    members, crossing = outline.members(item), [link for link in outline.crossing(item) if link.tensor]
    size = sum(stored_bytes(value) for value in map(sheet.stored_value, members) if value is not None)
    ends = {
        title: list(dict.fromkeys(link.tensor for link in crossing if outline.holds(item, link.source) == leaving))
        for title, leaving in (("Takes", False), ("Gives", True))
    }
    ops = Counter(outline.nodes[number].op for number in members)
    return {
        "name": clipped(outline.name(item), 400),
        "op": f"{counted(len(members), 'node')} · {format_bytes(size)} of weights",
        "kind": "group",
        "problem": "\n".join([text for n, text in sheet.contradictions.items() if outline.holds(item, n)][:3]),
        "ops": dict(ops.most_common(_MOST_LINKS)),
        "links": {
            title: [_tensor_link(sheet, t, "") for t in tensors[:_MOST_LINKS]] for title, tensors in ends.items()
        },
    }
