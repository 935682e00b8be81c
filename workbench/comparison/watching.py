"""Runs a graph as written, and shows or changes the tensors at some paths on the way."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

from workbench.comparison.draws import Draws, is_draw
from workbench.construct.state import keeps_state
from workbench.execution import CallStack, Task
from workbench.graph.path import NodePath
from workbench.ops import Role, Value
from workbench.ops.values import DEAD
from workbench.runtime.trials import Rerunner

Hooks: TypeAlias = Mapping[NodePath, Callable[[Value], Value]]
"""For a tensor, a function that gets its value and gives the one to go on with."""


class SeenAll(BaseException):
    """Unwinds a run that has nothing more to show."""


class Runs:
    """The runs of one graph on one set of feeds. A hook inside a loop is called in the first iteration only.

    If it `remembers`, it keeps every result of its first run. Later runs then compute only the nodes that a hook has
    given other inputs.
    """

    def __init__(self, runner: Rerunner, feeds: Mapping[str, Any], draws: Draws, *, remembers: bool = False) -> None:
        self._runner = runner
        self._feeds = feeds
        self._draws = draws
        self._hooks: Hooks = {}
        self._memory: dict[Hashable, tuple[Sequence[Value], Sequence[Value]]] = {}
        self._is_recording = remembers
        self._has_state = False

    def run(self, hooks: Hooks) -> list[Value]:
        plan = self._runner.plan(self._feeds)
        self._has_state = plan.graph.derived(keeps_state)
        self._hooks = hooks
        self._draws.begin_run()
        try:
            return plan.run(list(self._feeds.values()), self)
        finally:
            self._is_recording = False
            self._hooks = {}

    def run_keeping(self, paths: Iterable[NodePath]) -> tuple[list[Value], dict[NodePath, Value]]:
        """The outputs, and those of these tensors that the run computed."""
        kept: dict[NodePath, Value] = {}
        return self.run({path: partial(kept.setdefault, path) for path in paths}), kept

    def value(self, path: NodePath, hooks: Hooks) -> Value:
        """Runs only as far as one tensor. None if the run does not compute it."""
        found = [None]

        def stop(value: Value) -> Value:
            found[0] = value
            raise SeenAll

        with suppress(SeenAll):
            self.run({**hooks, path: stop})
        return found[0]

    def skip(self, task: Task, call_stack: CallStack) -> None:
        pass

    def visit(
        self, task: Task, inputs: Sequence[Value], call_stack: CallStack, compute: Callable[[], Sequence[Value]]
    ) -> Sequence[Value]:
        key = call_stack, task.node.name
        before = self._memory.get(key)
        if before is not None and all(map(operator.is_, before[0], inputs)):
            outputs = before[1]
        else:
            outputs = compute()
            if task.op.stateful and is_draw(task.op, inputs, outputs):
                outputs = self._draws.shared(task, call_stack, inputs, outputs)[0]
            if self._is_recording and self._can_remember(task, call_stack):
                self._memory[key] = inputs, outputs
        if call_stack.iteration and is_later_iteration(task, call_stack):
            return outputs
        for port, name in enumerate(task.outputs):
            hook = self._hooks.get(call_stack.path(name) if call_stack.callers else NodePath((), name))
            if hook is not None and outputs[port] is not DEAD:
                outputs = [*outputs[:port], hook(outputs[port]), *outputs[port + 1 :]]
        return outputs

    def _can_remember(self, task: Task, call_stack: CallStack) -> bool:
        if call_stack.iteration:
            return False
        if task.is_source:
            return not call_stack.callers
        return task.role in (None, Role.CONSTANT) and not (self._has_state and task.op.stateful)


def is_later_iteration(task: Task, call_stack: CallStack) -> bool:
    """The result of a loop belongs to none of its iterations."""
    return any(call_stack.iteration[:-1] if task.role is Role.EXIT else call_stack.iteration)
