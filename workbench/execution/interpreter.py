"""Walks a program's regions one node at a time. The compiled executor uses it when a run is observed."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

from workbench.errors import ExecutionError
from workbench.execution.context import CallContext
from workbench.execution.program import Program, Step
from workbench.execution.regions import Region
from workbench.ops import Role, Value
from workbench.ops.values import DEAD

_LEAVING = (Role.NEXT, Role.EXIT)


def is_dead(step: Step, inputs: Sequence[Value], after_dead: bool) -> bool:
    """Whether a node is skipped, given its inputs and whether it waits for a dead node."""
    dead = [value is DEAD for value in inputs]
    if step.role is Role.MERGE:
        return False not in dead
    return (after_dead or True in dead) and step.role is not Role.TRIGGER


class Interpreter:
    def __init__(self, program: Program, root: Region) -> None:
        self.program = program
        self.root = root
        self._freed_after: dict[Step | Region, list[str]] = {}
        self._find_last_uses(root)

    def _find_last_uses(self, region: Region) -> None:
        kept = set(self.program.results)
        kept.update(step.outputs[0] for step in (*region.enters, *region.with_role(Role.NEXT)))
        kept.update(step.outputs[0] for step in region.with_role(Role.EXIT))
        for item in reversed(region.items):
            if isinstance(item, Region):
                self._find_last_uses(item)
                touched = [step.outputs[0] for step in (*item.enters, *item.with_role(Role.EXIT))]
            else:
                touched = [*item.inputs, *item.outputs]
            self._freed_after[item] = [tensor for tensor in dict.fromkeys(touched) if tensor not in kept]
            kept.update(touched)

    def run(self, arguments: Sequence[Value], context: CallContext) -> Sequence[Value]:
        walk = _Walk(self._freed_after, dict(zip(self.program.arguments, arguments, strict=True)))
        walk.region(self.root, context)
        return self.program.checked([walk.values[tensor] for tensor in self.program.results])


class _Walk:
    def __init__(self, freed_after: dict[Step | Region, list[str]], arguments: dict[str, Value]) -> None:
        self.freed_after = freed_after
        self.arguments = arguments
        self.values: dict[str, Value] = {}
        self.dead: set[str] = set()
        self.branches = False  # until a Switch or a loop is met, nothing can be dead
        self.leaving: dict[Step, Value] = {}  # what NextIteration and Exit nodes gave, until it is handed on

    def region(self, region: Region, context: CallContext) -> None:
        for item in region.items:
            if isinstance(item, Region):
                self.loop(item, context)
            else:
                self.step(item, context)
            for tensor in self.freed_after[item]:
                del self.values[tensor]

    def step(self, step: Step, context: CallContext) -> None:
        name = step.node.name
        inputs = [self.arguments[name]] if step.is_source else [self.values[tensor] for tensor in step.inputs]
        dead = self.branches and is_dead(step, inputs, not self.dead.isdisjoint(step.node.control_inputs))
        self.branches |= step.role is Role.SWITCH
        if dead and context.run.observer:
            context.run.observer.skip(step, context.place)
        outputs = [DEAD] * len(step.outputs) if dead else step.execute(inputs, context)
        if step.role in _LEAVING:
            if not dead:
                self.leaving[step] = outputs[0]
            return
        self.values.update(zip(step.outputs, outputs, strict=True))
        (self.dead.add if dead else self.dead.discard)(name)

    def loop(self, loop: Region, context: CallContext) -> None:
        nexts = loop.with_role(Role.NEXT)
        once = [enter for enter in loop.enters if not enter.op.attrs["is_constant"]]
        self.branches = True
        self.hand_on(nexts)
        for iteration in count():
            try:
                self.region(loop, context.in_iteration(loop.frame[-1], iteration))
            except ExecutionError as error:
                error.iteration = (iteration, *error.iteration)
                raise
            if not any(step in self.leaving for step in nexts):
                break
            self.hand_on([*once, *nexts])
        self.hand_on(loop.with_role(Role.EXIT))

    def hand_on(self, steps: Sequence[Step]) -> None:
        """Makes each step's output what it left, or dead if it left nothing."""
        for step in steps:
            value = self.values[step.outputs[0]] = self.leaving.pop(step, DEAD)
            (self.dead.add if value is DEAD else self.dead.discard)(step.node.name)
