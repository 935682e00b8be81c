"""The rules for sequences that are only packed and unpacked again, and for what subgraphs read from outside."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from workbench.construct.body import function_body
from workbench.dialects.onnx.ops.containers import length_of
from workbench.errors import listing
from workbench.graph import Node
from workbench.graph.node import shared
from workbench.passes.laws.matching import Law, Matcher, Same, Simpler

_MOST_COPIED = 64
"""How far a rule looks into a sequence that others need too. A loop may read its sequence after each append."""


def _is_append(node: Node) -> bool:
    return node.op == "SequenceInsert" and len(node.inputs) == 2


def appended(matcher: Matcher, node: Node) -> Simpler | None:
    """The last of a chain of appends makes the whole sequence."""
    chain = [node]
    own = 1  # how many of the chain nothing else needs
    while _is_append(chain[-1]) and len(chain) - own <= _MOST_COPIED:
        inner = matcher.producer(chain[-1].inputs[0], "SequenceInsert", "SequenceEmpty", "SequenceConstruct")
        if inner is None:
            break
        if own == len(chain) and matcher.editor.has_one_user(inner.name):
            own += 1
        chain.append(inner)
    *appends, start = chain
    copied = len(chain) - own + len(start.inputs) if own < len(chain) else 0
    if start.op == "SequenceInsert" or copied > _MOST_COPIED:
        matcher.settled.update(each.name for each in chain[:own])
        return None
    parts = [*start.inputs, *(each.inputs[1] for each in reversed(appends))]
    reason = f"makes its sequence without {listing((each.name for each in chain[1:]), 3)}"
    return matcher.instead(node, reason, chain[1:], "SequenceConstruct", *parts)


def appended_element(matcher: Matcher, node: Node) -> Same | None:
    """An element that was appended a few steps ago."""
    sequence = node.inputs[0]
    positions = matcher.ints(node.inputs[1])
    if positions is None or len(positions) != 1:
        return None
    from_the_end = -positions[0] if positions[0] < 0 else length_of(matcher.fact(sequence)) - positions[0]
    if not isinstance(from_the_end, int) or not 0 < from_the_end <= _MOST_COPIED:
        return None
    skipped = []
    for _ in range(from_the_end):
        inner = matcher.producer(sequence, "SequenceInsert")
        if inner is None or not _is_append(inner):
            return None
        skipped.append(inner)
        sequence = inner.inputs[0]
    return Same(skipped[-1].inputs[1], f"does not need {skipped[0].name}", tuple(skipped))


def element(matcher: Matcher, node: Node) -> Same | Simpler | None:
    inner = matcher.producer(node.inputs[0], "SequenceConstruct", "SplitToSequence")
    positions = matcher.ints(node.inputs[1])
    if inner is None or positions is None or len(positions) != 1:
        return None
    (position,), reason = positions, f"does not need {inner.name}"
    if inner.op == "SequenceConstruct":
        is_inside = -len(inner.inputs) <= position < len(inner.inputs)
        return Same(inner.inputs[position], reason, (inner,)) if is_inside else None
    attrs, split = matcher.op(inner).attrs, matcher.operand_facts(inner, 2)[1]
    if split is None:
        index = np.array([position] if attrs["keepdims"] else position, np.int64)
        return matcher.instead(node, reason, [inner], "Gather", inner.inputs[0], index, np.array(attrs["axis"]))
    if (
        split.ints is None
        or position < 0
        or not (split.rank or attrs["keepdims"])
        or (split.rank and position >= len(split.ints))
    ):
        return None
    start = sum(split.ints[:position]) if split.rank else split.ints[0] * position
    end = start + split.ints[position if split.rank else 0]
    return matcher.instead(node, reason, [inner], "Slice", inner.inputs[0], [start], [end], [attrs["axis"]])


def joined(matcher: Matcher, node: Node) -> Simpler | None:
    inner = matcher.producer(node.inputs[0], "SequenceConstruct")
    if inner is None or node.attrs.get("new_axis"):
        return None
    axis = np.array(node.attrs["axis"])
    return matcher.instead(node, f"does not need {inner.name}", [inner], "Concat", axis, *inner.inputs)


def unread_captures(matcher: Matcher, node: Node) -> Simpler | None:
    """A value from outside that no subgraph reads any more is left out, so that what computes it can go."""
    ports, context = node.whole_ports, matcher.editor.context
    tensors = ports.in_position(node.inputs)
    read: set[int] = set()
    for called in matcher.op(node).functions:
        body, arguments = function_body(context, called).graph, context.functions[called.name].signature.inputs
        from_the_end = enumerate(reversed(arguments), 1)
        read.update(
            len(tensors) - back
            for back, arg in from_the_end
            if arg.name in body.nodes and body.topology.users(arg.name)
        )
    unread = {p for p in range(len(tensors) - ports.captured, len(tensors)) if tensors[p] and p not in read}
    if not unread:
        return None
    pairs = enumerate(zip(tensors, ports.in_position(ports.input_dtypes), strict=True))
    kept = [(tensor, dtype) for position, (tensor, dtype) in pairs if tensor and position not in unread]
    absent = tuple(sorted({*ports.absent_inputs, *unread}))
    ports = ports._replace(input_dtypes=tuple(dtype for _, dtype in kept), absent_inputs=absent)
    simpler = node._replace(inputs=tuple(tensor for tensor, _ in kept), ports=shared(ports))
    return Simpler(simpler, "has subgraphs that no longer read some values from outside")


LAWS: Sequence[Law] = (
    (appended_element, ["SequenceAt"]),
    (element, ["SequenceAt"]),
    (joined, ["ConcatFromSequence"]),
    (unread_captures, ["If", "Loop", "Scan"]),
)
CHAIN_LAWS: Sequence[Law] = ((appended, ["SequenceInsert"]),)
