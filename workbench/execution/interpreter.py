"""Walks a program's regions one node at a time. The compiled executor uses it when a run is observed."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

from workbench.errors import ExecutionError
from workbench.execution.context import CallContext
from workbench.execution.program import Program, Task
from workbench.execution.regions import Region
from workbench.ops import Role, Value
from workbench.ops.values import DEAD

_LEAVING = (Role.NEXT, Role.EXIT)


def is_dead(task: Task, inputs: Sequence[Value], after_dead: bool) -> bool:
    """Whether a node is skipped, given its inputs and whether it waits for a dead node."""
    dead = [value is DEAD for value in inputs]
    if task.role is Role.MERGE:
        return False not in dead
    return (after_dead or True in dead) and task.role is not Role.TRIGGER


class Interpreter:
    """Runs a program task by task, in the compiled executor's order, so that an observer sees each one."""

    def __init__(self, program: Program, root: Region) -> None:
        self.program = program
        self.root = root
        self._freed_after: dict[Task | Region, list[str]] = {}
        self._find_last_uses(root)

    def _find_last_uses(self, region: Region) -> None:
        kept = set(self.program.results)
        kept.update(task.outputs[0] for task in (*region.enters, *region.with_role(Role.NEXT)))
        kept.update(task.outputs[0] for task in region.with_role(Role.EXIT))
        for item in reversed(region.items):
            if isinstance(item, Region):
                self._find_last_uses(item)
                touched = [task.outputs[0] for task in (*item.enters, *item.with_role(Role.EXIT))]
            else:
                touched = [*item.inputs, *item.outputs]
            self._freed_after[item] = [tensor for tensor in dict.fromkeys(touched) if tensor not in kept]
            kept.update(touched)

    def run(self, arguments: Sequence[Value], context: CallContext) -> Sequence[Value]:
        walk = _Walk(self._freed_after, dict(zip(self.program.arguments, arguments, strict=True)))
        walk.region(self.root, context)
        return self.program.checked([walk.values[tensor] for tensor in self.program.results])


class _Walk:
    """The state of one run of an interpreter."""

    def __init__(self, freed_after: dict[Task | Region, list[str]], arguments: dict[str, Value]) -> None:
        self.freed_after = freed_after
        self.arguments = arguments
        self.values: dict[str, Value] = {}
        self.dead: set[str] = set()
        self.branches = False  # until a switch or a loop is met, nothing can be dead
        self.leaving: dict[Task, Value] = {}  # what the nodes at the end of an iteration gave, until it is handed on

    def region(self, region: Region, context: CallContext) -> None:
        for item in region.items:
            if isinstance(item, Region):
                self.loop(item, context)
            else:
                self.task(item, context)
            for tensor in self.freed_after[item]:
                del self.values[tensor]

    def task(self, task: Task, context: CallContext) -> None:
        name = task.node.name
        inputs = [self.arguments[name]] if task.is_source else [self.values[tensor] for tensor in task.inputs]
        dead = self.branches and is_dead(task, inputs, not self.dead.isdisjoint(task.node.control_inputs))
        self.branches |= task.role is Role.SWITCH
        if dead and context.run.observer:
            context.run.observer.skip(task, context.call_stack)
        outputs = [DEAD] * len(task.outputs) if dead else task.execute(inputs, context)
        if task.role in _LEAVING:
            if not dead:
                self.leaving[task] = outputs[0]
            return
        self.values.update(zip(task.outputs, outputs, strict=True))
        self.mark(name, dead=dead)

    def mark(self, name: str, *, dead: bool) -> None:
        if dead:
            self.dead.add(name)
        else:
            self.dead.discard(name)

    def loop(self, loop: Region, context: CallContext) -> None:
        nexts = loop.with_role(Role.NEXT)
        self.branches = True
        self.hand_on(nexts)
        for iteration in count():
            try:
                self.region(loop, context.in_iteration(loop.frame[-1], iteration))
            except ExecutionError as error:
                error.iteration = (iteration, *error.iteration)
                raise
            if not any(task in self.leaving for task in nexts):
                break
            self.hand_on([*loop.first_iteration_enters, *nexts])
        self.hand_on(loop.with_role(Role.EXIT))

    def hand_on(self, tasks: Sequence[Task]) -> None:
        """Makes each task's output what it left, or dead if it left nothing."""
        for task in tasks:
            value = self.values[task.outputs[0]] = self.leaving.pop(task, DEAD)
            self.mark(task.node.name, dead=value is DEAD)
