"""Tries made-up feeds on a graph, within limits: a number that was meant for a pixel may turn out to be a count."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from workbench.analysis.constants.budget import check_size
from workbench.construct.state import keeps_state
from workbench.errors import ArgumentError, ExecutionError, ShapeError
from workbench.execution import CallStack, Observer, Task
from workbench.feeds.made_up import FIRST_TRIES, FeedMaker, MadeUp, Recipe
from workbench.graph import Graph
from workbench.graph.arrays import fingerprint
from workbench.ops import Value
from workbench.runtime.plans import Plan
from workbench.runtime.session import Session

_MOST_NODES = 200_000  # more than the graph has
_LARGE = 1 << 12  # elements, of which two may broadcast to a large result


class Limits:
    """An observer that fails a run which does not end, or whose tensors grow huge.

    It is `lenient` where another version of the graph has kept to the limits: then only an endless run fails.
    """

    def __init__(self, graph: Graph, *, lenient: bool = False) -> None:
        self._most = _MOST_NODES * (10 if lenient else 1) + len(graph.nodes)
        self._is_lenient = lenient
        self._count = 0

    def visit(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        self._count += 1
        try:
            if self._count > self._most:
                raise ValueError(f"the run was stopped after {self._most:,} nodes")
            may_grow = not task.op.elementwise or any(getattr(value, "size", 0) > _LARGE for value in inputs)
            if may_grow and not self._is_lenient:
                check_size(task.op, inputs)
        except ValueError as error:
            raise task.failure(error, inputs) from None
        return compute()

    def skip(self, task: Task, call_stack: CallStack) -> None:
        pass


class Rerunner:
    """Runs a graph as written on feeds of the same names, each time from the state after its `initializers`."""

    def __init__(self, graph: Graph, fetches: Sequence[str], initializers: Sequence[str] = ()) -> None:
        self.graph = graph
        self.fetches = fetches
        self._initializers = initializers
        self._plan: Plan | None = None

    def plan(self, feeds: Iterable[str]) -> Plan:
        """The plan for the next run."""
        if self._plan is not None:
            return self._plan
        session = Session(self.graph, optimize=False)
        for name in self._initializers:
            session.run([], targets=name)
        plan = session.plan(list(self.fetches), list(feeds), ())
        if not plan.graph.derived(keeps_state):
            self._plan = plan
        return plan

    def run(self, feeds: Mapping[str, Any], observer: Observer | None) -> list[Value]:
        return self.plan(feeds).run(list(feeds.values()), observer)


def new_feeds(maker: FeedMaker, recipes: Iterable[Recipe], seen: set[Hashable]) -> Iterator[tuple[Recipe, MadeUp]]:
    """The feeds of each recipe, unless they were `seen` before or would be too large."""
    for recipe in recipes:
        try:
            made_up = maker.make(recipe)
        except ArgumentError:
            if not seen:
                raise
            continue
        key = tuple(map(fingerprint, made_up.feeds.values()))
        if key not in seen:
            seen.add(key)
            yield recipe, made_up


def runnable_recipe(maker: FeedMaker, runner: Rerunner, given: Mapping[str, Any]) -> Recipe | None:
    """For a graph that fails on the usual made-up feeds: another recipe by which it runs with the `given`, or None."""
    for recipe, made_up in islice(new_feeds(maker, FIRST_TRIES, set()), 1, None):
        with suppress(ExecutionError, ShapeError):
            runner.run({**given, **made_up.feeds}, Limits(runner.graph))
            return recipe
    return None
