"""Finds the nodes that cannot run, and tells those that stop every run from those in a branch that may not be taken."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TypeAlias

from workbench.analysis.calls.execution_order import ExecutionOrder, NodeInstance, PathCondition, unavoidable
from workbench.analysis.calls.sites import CallSite
from workbench.analysis.requirements.indices import index_demands
from workbench.analysis.requirements.solving import proved
from workbench.analysis.shapes.refiner import Refiner
from workbench.analysis.shapes.why import explain_problem
from workbench.errors import ShapeError
from workbench.graph import Dim

_MOST_IN_A_CALL = 8

_Way: TypeAlias = tuple[tuple[str, str], ...]
"""The calls that lead to a body, outermost first: each as the calling node and the function."""


class Contradictions(NamedTuple):
    """In the order in which they were met. One inside a function is laid at its outermost caller."""

    certain: list[ShapeError]
    conditional: list[ShapeError]
    """Those that count only if a branch is taken which the inputs leave open. Each says which."""


class _Fault(NamedTuple):
    way: _Way
    node: str
    text: str

    @property
    def outermost(self) -> str:
        return self.way[0][0] if self.way else self.node


def find_contradictions(execution_order: ExecutionOrder) -> Contradictions:
    """One in a branch that is never taken is none."""
    failing = [each for each in execution_order.instances if each.node.name in each.site.refiner.problems]
    out_of_range = [each for each in execution_order.instances if _has_bad_indices(each)]
    conditions = {
        (_way_to(each.site), each.node.name): _without_loops(each.condition, execution_order)
        for each in (*failing, *out_of_range)
    }
    certain = set(unavoidable((condition, place) for place, condition in conditions.items()))
    dead = {(_way_to(site), node.name) for site, node in execution_order.dead}

    found = Contradictions([], [])
    for fault in (*_faults_in(execution_order.top.refiner, {}), *map(_index_fault, out_of_range)):
        place = fault.way, fault.node
        if _lies_in(dead, fault):
            continue
        if place in certain or place not in conditions:  # the outputs do not need it, but something else may
            found.certain.append(ShapeError(fault.text, fault.outermost))
        else:
            when = " and ".join(execution_order.descriptions[branch] for branch in conditions[place])
            found.conditional.append(ShapeError(f"Only where {when}: {fault.text}", fault.outermost))
    return found


def _way_to(site: CallSite) -> _Way:
    if site.call is None:
        return ()
    return (*_way_to(site.call.site), (site.call.node.name, site.call.function.name))


def _without_loops(condition: PathCondition, execution_order: ExecutionOrder) -> PathCondition:
    """A loop is there to be run, so a fault in its body is not excused."""
    return tuple(branch for branch in condition if branch not in execution_order.skippable_loops)


def _lies_in(nodes: set[tuple[_Way, str]], fault: _Fault) -> bool:
    """Whether it is at one of these nodes, or inside a call that one of them makes."""
    callers = [(fault.way[:depth], caller) for depth, (caller, _) in enumerate(fault.way)]
    return not nodes.isdisjoint([*callers, (fault.way, fault.node)])


def _faults_in(refiner: Refiner, found: dict[Refiner, list[_Fault]]) -> list[_Fault]:
    """`found` has the answer for each body that was looked at, since many calls may share one."""
    if refiner not in found:
        found[refiner] = list(_walk(refiner, found)) if refiner.problems or refiner.calls else []
    return found[refiner]


def _walk(refiner: Refiner, found: dict[Refiner, list[_Fault]]) -> Iterator[_Fault]:
    for node in refiner.order:
        if node.name in refiner.problems:
            yield _Fault((), node.name, explain_problem(refiner, node))
        for function, inner in refiner.calls.get(node.name, {}).items():
            opening = f"In the function {function}, called by {node.name!r}:"
            outermost_first = sorted(_faults_in(inner, found), key=lambda fault: len(fault.way))
            for fault in islice(outermost_first, _MOST_IN_A_CALL):
                yield _Fault(((node.name, function), *fault.way), fault.node, f"{opening} {fault.text}")


def _has_bad_indices(instance: NodeInstance) -> bool:
    """Whether a node's indices lie outside their axis, whatever the open sizes are."""
    return any(
        not any(isinstance(size, Dim) and size.has_unknowns for size in demand.sizes) and proved(demand) is False
        for demand in index_demands(instance)
    )


def _index_fault(instance: NodeInstance) -> _Fault:
    too_high, too_low = index_demands(instance)
    index = too_high.right - 1 if proved(too_high) is False else -too_low.right
    cause = f"its indices reach {index}, but the axis that they pick from has the size {too_high.left}"
    text = f"The {instance.node.op} node {instance.path!r} cannot run: {cause}."
    return _Fault(_way_to(instance.site), instance.node.name, text)
