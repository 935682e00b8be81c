"""The rules for Slice."""

from __future__ import annotations

from collections.abc import Sequence

from workbench.graph import UNKNOWN, Node, Size
from workbench.graph.dim import at_least
from workbench.passes.laws.matching import Law, Matcher, Same, Simpler

_END = 2**63 - 1

Cuts = dict[int, tuple[int, int, int]]
"""The start, the end and the step for each axis that a Slice cuts."""


def _cuts(matcher: Matcher, node: Node) -> Cuts | None:
    """None unless all the bounds are known. An end that is computed as the axis's own size is the open end."""
    x, starts, ends, axes, steps = matcher.operand_facts(node, 5)
    if starts.ints is None or ends.sizes is None or any(fact and fact.ints is None for fact in (axes, steps)):
        return None
    count = len(starts.ints)
    listed, strides = axes.ints if axes else range(count), steps.ints if steps else [1] * count
    if not count == len(ends.sizes) == len(listed) == len(strides) or (x.rank is None and min(listed, default=0) < 0):
        return None
    cuts: Cuts = {}
    for axis, start, end, step in zip(listed, starts.ints, ends.sizes, strides, strict=True):
        if x.rank is not None and not -x.rank <= axis < x.rank:
            return None
        size: Size = UNKNOWN if x.dims is None else x.dims[axis]
        if step > 0 and (end == 2**31 - 1 or (at_least(end, size) and (at_least(end, 0) or end == size))):
            end = _END
        elif step < 0 and end in (2**31 - 1, _END):  # ONNX Runtime takes it so, but onnx's inference does not
            end = -_END
        if not isinstance(end, int):
            return None
        if (start, end, step) != (0, _END, 1):
            cuts[axis % x.rank if x.rank else axis] = start, end, step
    return cuts


def slices(matcher: Matcher, node: Node) -> Same | Simpler | None:
    cuts = _cuts(matcher, node)
    if cuts is None:
        return None
    if not cuts:
        return Same(node.inputs[0], "takes all of its input")
    inner = matcher.producer(node.inputs[0], "Slice")
    earlier = None if inner is None else _cuts(matcher, inner)
    if inner is not None and earlier is not None and earlier.keys().isdisjoint(cuts):
        return _one_slice(matcher, node, inner.inputs[0], earlier | cuts, f"and {inner.name} are one slice", [inner])
    ends, goes_back = matcher.operand_facts(node, 3)[2].ints, any(step < 0 for _, _, step in cuts.values())
    if ends is None or (goes_back and ends != tuple(end for _, end, _ in cuts.values())):
        return _one_slice(matcher, node, node.inputs[0], cuts, "has plainer bounds", [])
    return None


def _one_slice(matcher: Matcher, node: Node, x: str, cuts: Cuts, reason: str, skipped: list[Node]) -> Simpler | None:
    starts, ends, steps = zip(*cuts.values(), strict=True)
    return matcher.instead(
        node, reason, skipped, "Slice", x, starts, ends, list(cuts), None if set(steps) == {1} else steps
    )


LAWS: Sequence[Law] = ((slices, ["Slice"]),)
