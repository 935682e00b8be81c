"""Reads the condition of a branch as a test of sizes, where it is one."""

from __future__ import annotations

from typing import NamedTuple

from workbench.analysis.calls.sites import SiteTensor
from workbench.graph import UNKNOWN
from workbench.ops.demands import Demand, Relation

_FURTHEST = 8  # nodes that only give the condition another shape


class SizeTest(NamedTuple):
    """A branch is taken exactly if it is `wanted` that the sizes meet this demand."""

    demand: Demand
    wanted: bool


def size_test(condition: SiteTensor, truth: bool) -> SizeTest | None:
    """The test that says when a condition has this truth; None unless it compares two formulas."""
    for _ in range(_FURTHEST):
        condition = condition.source()
        op, operands = condition.op, condition.operands
        if op is None or not operands or condition.fact.dtype != "bool":
            return None
        if not (op.view or (op.unpacks and op.elementwise)):
            break
        condition = operands[0]
    sizes = [operand.fact.scalar for operand in operands]
    if op is None or len(sizes) != 2 or UNKNOWN in sizes:
        return None
    left, right = sizes
    if op.operator in ("==", "!="):
        return SizeTest(Demand(Relation.EQUAL, left, right), truth == (op.operator == "=="))
    if op.operator in (">=", "<"):
        return SizeTest(Demand(Relation.AT_LEAST, left, right), truth == (op.operator == ">="))
    if op.operator in ("<=", ">"):
        return SizeTest(Demand(Relation.AT_LEAST, right, left), truth == (op.operator == "<="))
    return None
