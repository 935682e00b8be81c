"""Finds the branches that no run can take and succeed, because the shapes after them would not fit."""

from __future__ import annotations

from typing import NamedTuple

from workbench.analysis.shapes.inference import Shapes, refine
from workbench.construct.body import function_body
from workbench.graph import FunctionRef, Node
from workbench.ops import Fact
from workbench.ops.roles import BranchOp
from workbench.passes.editor import Editor

_MOST_NODES_TRIED = 100_000


class OnlyWay(NamedTuple):
    """The one branch that can succeed, and the node that fails after any other."""

    function: FunctionRef
    failing: str


class DeadEnds:
    """Tries branches out on an editor's graph as it is now. Each trial is an inference, so their number is limited.

    An exporter writes `squeeze` as a branch on whether a size is 1, although what follows works only if it is.
    """

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._shapes = editor.shapes
        self._trials_left = _MOST_NODES_TRIED // len(editor.nodes)
        self._fails_anyway = self._shapes.failing_node() is not None

    def only_way(self, node: Node, op: BranchOp) -> OnlyWay | None:
        bodies = self._shapes.inside(node.name)
        if len(bodies) < 2 or self._fails_anyway:
            return None
        failing = {branch: bodies[branch.name].failing_node() for branch in op.choices}
        results = {branch: self._results(branch, bodies[branch.name]) for branch in op.choices}
        ranks = {tuple(fact.rank for fact in facts) for facts in results.values()}
        if not any(failing.values()) and len(ranks) > 1:
            failing = {branch: self._failing_after(node, facts) for branch, facts in results.items()}
        viable = [branch for branch, name in failing.items() if name is None]
        return OnlyWay(viable[0], next(filter(None, failing.values()))) if len(viable) == 1 else None

    def _results(self, branch: FunctionRef, body: Shapes) -> list[Fact]:
        return [body.facts[tensor].shape_only() for tensor in function_body(self._editor.context, branch).results]

    def _failing_after(self, node: Node, results: list[Fact]) -> str | None:
        if self._trials_left <= 0:
            return None
        self._trials_left -= 1
        given = {f"{node.name}:{index}": fact for index, fact in enumerate(results)}
        return refine(self._shapes.graph, {**self._editor.given, **given}).failing_node()
