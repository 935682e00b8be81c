"""The range of indices that follow from sizes, as positions do, and the demand that they stay in their axis."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from workbench.analysis.calls.execution_order import NodeInstance
from workbench.analysis.calls.sites import SiteTensor
from workbench.graph import UNKNOWN, Size
from workbench.graph.dim import maximum, minimum
from workbench.ops.demands import Demand, Relation

_FURTHEST = 32  # nodes between the indices and where they were made


def index_demands(instance: NodeInstance) -> Iterator[Demand]:
    """For a node that looks up by index: its axis must be at least as long as its indices reach."""
    lookup = None if instance.node.name in instance.site.refiner.problems else instance.op.lookup(*instance.inputs)
    ends = lookup and _extremes(SiteTensor(instance.site, instance.node.inputs[lookup.position]))
    if lookup is None or ends is None:
        return
    lowest, highest = ends
    elements = instance.inputs[lookup.position].size * instance.outputs[0].size
    yield Demand(Relation.AT_LEAST, lookup.size, highest + 1, elements)
    yield Demand(Relation.AT_LEAST, lookup.size if lookup.from_the_end else 0, -lowest, elements)


def _extremes(tensor: SiteTensor, depth: int = _FURTHEST) -> tuple[Size, Size] | None:
    """The least and the greatest element of an integer tensor, given that it has any. Both do occur in it."""
    tensor = tensor.source()
    fact, op, operands = tensor.fact, tensor.op, tensor.operands
    if not depth or fact.dtype is None or not fact.dtype.is_integer:
        return None
    value = tensor.value
    if value is not None:
        return (int(value.min()), int(value.max())) if value.size else None
    if fact.partial is not None and fact.partial.size and UNKNOWN not in fact.partial.flat:
        return reduce(minimum, fact.partial.flat), reduce(maximum, fact.partial.flat)
    if op is None or not operands or tensor.tensor.rpartition(":")[0] in tensor.site.refiner.problems:
        return None
    is_wide_cast = op.unpacks and op.elementwise and fact.dtype in ("int32", "int64")
    is_whole_slice = op.moves == slice(0, 1) and not op.allocates and fact.size == operands[0].fact.size
    if op.view or op.repeats or is_wide_cast or is_whole_slice:
        return _extremes(operands[0], depth - 1)
    if op.operator in ("+", "-") and len(operands) == 2:
        return _shifted(op.operator, operands[0], operands[1], depth - 1)
    progression = op.progression(*(operand.fact for operand in operands))
    first, step = progression or (UNKNOWN, UNKNOWN)
    if not isinstance(step, int):
        return None
    last = first + (fact.size - 1) * step
    return (first, last) if step > 0 else (last, first)


def _shifted(operator: str, left: SiteTensor, right: SiteTensor, depth: int) -> tuple[Size, Size] | None:
    """The extremes of a sum or a difference, one side of which is a single number."""
    if operator == "+" and right.fact.scalar is UNKNOWN:
        left, right = right, left
    if right.fact.scalar is not UNKNOWN:
        ends, shift = _extremes(left, depth), right.fact.scalar if operator == "+" else -right.fact.scalar
        return ends and (ends[0] + shift, ends[1] + shift)
    ends = None if left.fact.scalar is UNKNOWN else _extremes(right, depth)
    return ends and (left.fact.scalar - ends[1], left.fact.scalar - ends[0])
