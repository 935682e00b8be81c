"""How often a loop runs, where that follows from the sizes: from a length, or from a counter and its limit."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from workbench.analysis.calls.sites import CallSite, SiteTensor
from workbench.graph import UNKNOWN, Dim, Node, Size
from workbench.graph.dim import ceil_divide, maximum, minimum
from workbench.ops import Role
from workbench.ops.roles import LoopOp

_DEEPEST = 8  # conditions that are joined by "and"
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class _Counter(NamedTuple):
    """A value that is `start` when a condition is first tested, and grows by `step` from one test to the next."""

    start: Size
    step: int


_Finder = Callable[[SiteTensor], _Counter | None]


def trips_of_call(site: CallSite, node: Node, op: LoopOp) -> Size:
    """The iterations of a node that repeats a function; UNKNOWN if the sizes do not decide them."""
    body = site.inside(node, op.repeated)
    if body is None or node.name in site.refiner.problems:
        return UNKNOWN
    most = op.most_trips(*map(site.refiner.fact, node.inputs))
    if op.condition is None:
        return UNKNOWN if most is None else _settled(most)
    function, position = op.condition
    tester = site.inside(node, function)
    if tester is None:
        return UNKNOWN
    condition = tester.result(position)
    if most is not None and condition.fact.scalar == 1 and op.starts(*map(site.refiner.fact, node.inputs)):
        return _settled(most)
    count = _passed_tests(condition, lambda value: _carried_counter(value, tester, body, op))
    if tester is body:  # the first iteration comes before the first test
        count = count + 1 if op.starts(*map(site.refiner.fact, node.inputs)) else UNKNOWN
    return _settled(count if most is None else minimum(count, most))


def trips_of_frame(condition: SiteTensor) -> Size:
    """The iterations of a loop of switches and merges that goes on while this tensor is true."""
    return _settled(_passed_tests(condition, _merged_counter))


def _settled(count: Size) -> Size:
    return UNKNOWN if isinstance(count, Dim) and count.has_unknowns else count


def _passed_tests(condition: SiteTensor, counter_of: _Finder, depth: int = _DEEPEST) -> Size:
    """How often a condition holds before it first fails."""
    if condition.fact.scalar == 0:
        return 0
    condition = condition.source(within=condition.site)
    op, operands = condition.op, condition.operands
    if op is None or len(operands) != 2 or not depth:
        return UNKNOWN
    if op.operator == "and":
        counts = [_passed_tests(part, counter_of, depth - 1) for part in operands if part.fact.scalar != 1]
        return minimum(counts[0], counts[-1]) if counts else UNKNOWN
    if op.operator not in _MIRRORED:
        return UNKNOWN
    left, right = operands
    for value, operator, limit in ((left, op.operator, right), (right, _MIRRORED[op.operator], left)):
        counter = counter_of(value)
        if counter is not None and counter.step and (counter.step > 0) == operator.startswith("<"):
            way = limit.fact.scalar - counter.start if counter.step > 0 else counter.start - limit.fact.scalar
            if operator.endswith("="):
                way += 1
            return maximum(ceil_divide(way, abs(counter.step)), 0)
    return UNKNOWN


def _shifted(value: SiteTensor) -> tuple[SiteTensor, int]:
    """A value as another one plus a number, which may be 0."""
    site = value.site
    value = value.source(within=site)
    op, operands = value.op, value.operands
    if op is not None and op.operator in ("+", "-") and len(operands) == 2:
        left, right = (operand.fact.scalar for operand in operands)
        if isinstance(right, int):
            return operands[0].source(within=site), right if op.operator == "+" else -right
        if isinstance(left, int) and op.operator == "+":
            return operands[1].source(within=site), left
    return value, 0


def _carried_counter(value: SiteTensor, tester: CallSite, body: CallSite, op: LoopOp) -> _Counter | None:
    variable, offset = _shifted(value)
    position = variable.argument_of(tester)
    if position is None:
        return None
    first, following = tester.passed(position), op.carried_by(position)
    if first is None or following is None:
        return None
    previous, step = _shifted(body.result(following))
    return _Counter(first.fact.scalar + offset, step) if previous.argument_of(body) == position else None


def _merged_counter(value: SiteTensor) -> _Counter | None:
    variable, offset = _shifted(value)
    by_role = {operand.op.role: operand for operand in variable.operands if operand.op}
    if variable.op is None or variable.op.role is not Role.MERGE or by_role.keys() != {Role.ENTER, Role.NEXT}:
        return None
    previous, step = _shifted(by_role[Role.NEXT])
    return _Counter(by_role[Role.ENTER].fact.scalar + offset, step) if previous == variable else None
